/* SPDX-License-Identifier: MIT */
/*
 * The core layer: the provider's objects. shared.h has the part of them that peers see.
 *
 * One lock covers a domain and all that is in it, and is skipped when the application promises
 * to serialize its control calls as well as its transfers. Functions declared here expect it held,
 * except those that libfabric calls. An event queue has a lock of its own, which is taken last.
 *
 * Errors are negative, as -FI_EAGAIN, up to the point where libfabric wants them positive.
 */
#ifndef XFI_OBJECTS_H
#define XFI_OBJECTS_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include <xrma.h>
#include <xrma/md.h>

#include "cache/attach_cache.h"
#include "core/compat.h"
#include "core/shared.h"

#define XFI_NAME "xrma"
#define XFI_IGNORE_COLLECTIVE "ignore_collective" /* a setting, after FI_XRMA_ */
#define XFI_QUEUE_SIZE 1024
#define XFI_POSTED_RECEIVES 65536
#define XFI_MAPPINGS 32
#define XFI_RECENT_BUFFERS 32
#define XFI_PEER_BUCKETS 256

#define XFI_COMPLETION_LEVELS \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define XFI_TX_OP_FLAGS (FI_COMPLETION | FI_INJECT | XFI_COMPLETION_LEVELS)
#define XFI_RX_OP_FLAGS (FI_COMPLETION | FI_MULTI_RECV)
#define XFI_REMOTE_RIGHTS (FI_REMOTE_READ | FI_REMOTE_WRITE)
/* The linked mode's flag for fi_av_insert(): the caller has chosen the free indices to use. */
#define XFI_AV_AT (1ULL << 63)

/* For the shared bodies of data calls: each caller's constants fold most of them away. */
#define XFI_INLINE static inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define XFI_WARN(subsystem, ...) FI_WARN(&xfi_provider, subsystem, __VA_ARGS__)
#define XFI_INFO(subsystem, ...) FI_INFO(&xfi_provider, subsystem, __VA_ARGS__)

struct xfi_fabric {
	struct fid_fabric fid;
	atomic_size_t users;
};

/* A descriptor to sleep on. See wait.c. */
struct xfi_waiter {
	int poll_fd;
	int kick_fd;
	bool armed;
	bool inbox_only; /* completions and counters do not concern it */
	LIST_ENTRY(xfi_waiter) link;
};

/* One of a domain's hash tables of regions. See table.c. */
struct xfi_table {
	struct xfi_region *slots; /* NULL until it is needed */
	uint32_t used;
	uint32_t likely_free;
};

struct xfi_domain {
	struct fid_domain fid;
	struct xfi_fabric *fabric;
	size_t users;
	bool linked; /* it is the local half of a linked domain */
	bool locking;
	pthread_mutex_t lock;
	LIST_HEAD(, xfi_ep) endpoints; /* the enabled ones */

	const volatile struct xrma_status *status;
	uint64_t losses; /* the value of status->losses that has been dealt with */
	uint64_t node;
	struct xrma_settings settings;
	uint64_t unexpected_limit; /* in bytes, for each endpoint */
	struct attach_cache *cache;
	struct xfi_shared_domain *shared;
	bool counter_used[XFI_COUNTERS + 1];

	bool virtual_addresses;
	bool provider_keys;
	struct xfi_table tables[XFI_TABLES];
	size_t region_count;
	uint64_t region_serial;
	struct xfi_eq *eq;
	bool report_registrations;

	int wake_fd;
	uint64_t arm_serial;
	LIST_HEAD(, xfi_waiter) armed;
	size_t listeners; /* armed waiters that are not inbox_only */
	struct xfi_waiter leader;
	bool leader_asleep;
	LIST_HEAD(, xfi_follower) followers;

	bool has_thread;
	bool stop_thread;
	pthread_t thread;
	struct xfi_waiter thread_waiter;
};

struct xfi_av {
	struct fid_av fid;
	struct xfi_domain *domain;
	size_t users;
	struct xfi_name *names; /* by fi_addr_t; a removed one has segment 0 */
	size_t count;
	size_t capacity;
	size_t first_free; /* nothing below it is free */
	uint64_t version; /* rises with every change */
	bool asynchronous;
	struct xfi_eq *eq;
};

struct xfi_completion {
	struct fi_cq_tagged_entry entry; /* every other format is a prefix of this */
	fi_addr_t source;
	size_t overflow;
	int error;
};

struct xfi_cq {
	struct fid_cq fid;
	struct xfi_domain *domain;
	size_t users;
	struct xfi_completion *ring;
	size_t capacity; /* a power of two */
	size_t head;
	size_t tail;
	enum fi_cq_format format;
	bool overrun;
	bool has_threshold;
	atomic_bool signaled;
	enum fi_wait_obj wait_obj;
	struct xfi_waiter waiter;
};

struct xfi_cntr {
	struct fid_cntr fid;
	struct xfi_domain *domain;
	size_t users;
	uint32_t index;
	_Atomic uint64_t *value; /* in the shared part of the domain */
	uint64_t errors;
	uint64_t known_value; /* as the application last saw them */
	uint64_t known_errors;
	enum fi_wait_obj wait_obj;
	struct xfi_waiter waiter;
};

struct xfi_stx {
	struct fid_stx fid;
	struct xfi_domain *domain;
};

struct xfi_mr {
	struct fid_mr fid;
	struct xfi_domain *domain;
	struct xfi_region *region;
	unsigned int level; /* of the table that holds `region` */
	uint64_t pins[XFI_IOV_LIMIT]; /* 0 for a piece that is not pinned */
	struct xfi_cntr *cntr;
	struct xfi_cq *cq;
};

/* The mapped part of a peer's memory region. It serves while the region's serial stays. */
struct xfi_mapping {
	uint64_t key;
	uint64_t start; /* in the region's own addressing */
	uint64_t length;
	uint64_t rights; /* 0 in an empty mapping */
	char *local;
	const struct xfi_region *region;
	uint64_t serial;
	struct window *window; /* of the attach cache */
};

/* An operation that has been accepted, and cannot complete yet. See pending.c. */
struct xfi_pending {
	TAILQ_ENTRY(xfi_pending) link;
	struct xfi_peer *peer;
	uint32_t number;
	bool posted; /* its record has gone to the peer */
	uint64_t kind; /* these three are for its completion */
	uint64_t flags;
	void *context;

	struct xfi_record record;
	void *copy; /* of the data, if the application has its buffer back */
	size_t iov_count;
	union {
		struct iovec iov[XFI_IOV_LIMIT]; /* of a message */
		uint64_t keys[XFI_IOV_LIMIT]; /* of the notice of a write */
	};
};

/* An unexpected message. See unexpected.c. */
struct xfi_message {
	TAILQ_ENTRY(xfi_message) link;
	TAILQ_ENTRY(xfi_message) peer_link;
	union {
		TAILQ_ENTRY(xfi_message) fetch_link;
		const void *claimant;
	};
	struct xfi_peer *peer;
	bool claimed;
	struct xfi_record record;
	alignas(struct xfi_range) char body[];
};

TAILQ_HEAD(xfi_pendings, xfi_pending);
TAILQ_HEAD(xfi_receives, xfi_receive);
TAILQ_HEAD(xfi_messages, xfi_message);
LIST_HEAD(xfi_peers, xfi_peer);

/*
 * A peer's has the receives that name it, and its messages. An endpoint's has the receives for any
 * source, and every peer's messages. Each list is in order of arrival.
 */
struct xfi_match_queue {
	struct xfi_receives posted;
	struct xfi_messages unexpected;
};

/* What an endpoint knows of another */
struct xfi_peer {
	struct xfi_ep *ep;
	struct xfi_name name;
	size_t references;
	LIST_ENTRY(xfi_peer) link;
	fi_addr_t address;
	uint64_t address_version;

	/* The connection. Its pointers are NULL once the peer is gone. */
	uint64_t permit;
	struct xfi_inbox *inbox;
	struct xfi_shared_domain *shared;
	const struct xfi_region *tables[XFI_TABLES]; /* each from its first use on */
	uint64_t wake_socket;
	int error; /* for operations on it, once it is gone */
	struct xfi_mapping *mappings; /* XFI_MAPPINGS of them */

	/* Sending to it */
	struct xfi_sender *our_entry; /* in its inbox; NULL before the first record */
	uint32_t cell_owner; /* what we write in the cells that we claim */
	struct xfi_cell *home; /* the first cell to try */
	const struct xfi_cell *last_message;
	struct xfi_pendings backlog;
	struct xfi_pendings unanswered;
	bool awaits_room;
	LIST_ENTRY(xfi_peer) room_link;

	/* Receiving from it */
	struct xfi_sender *its_entry; /* in our inbox, or NULL */
	struct xfi_match_queue queues[XFI_MESSAGE_KINDS];
	uint64_t unexpected_bytes;
	bool held;
	LIST_ENTRY(xfi_peer) held_link;
	uint64_t recent_buffers[XFI_RECENT_BUFFERS];
};

/* Which tags a receive is for */
struct xfi_selector {
	uint64_t tag;
	uint64_t ignore;
};

/* The transmit or the receive side of an endpoint */
struct xfi_side {
	struct xfi_cq *cq;
	uint64_t op_flags;
	uint64_t forced_flags; /* FI_COMPLETION, unless completion is selective */
};

enum xfi_cntr_role {
	XFI_CNTR_SEND,
	XFI_CNTR_RECV,
	XFI_CNTR_READ,
	XFI_CNTR_WRITE,
	XFI_CNTR_REMOTE_READ,
	XFI_CNTR_REMOTE_WRITE,
	XFI_CNTR_ROLES
};

struct xfi_ep {
	struct fid_ep fid;
	struct xfi_domain *domain;
	LIST_ENTRY(xfi_ep) link;
	uint64_t caps;
	bool enabled;
	struct xfi_name name;
	struct xfi_inbox *inbox;
	struct xfi_service *service; /* NULL unless it has one */

	struct xfi_av *av;
	struct xfi_eq *eq;
	bool has_stx;
	struct xfi_side tx;
	struct xfi_side rx;
	struct xfi_cntr *cntrs[XFI_CNTR_ROLES];

	struct xfi_peer **by_address;
	size_t by_address_count;

	size_t pending_count;
	size_t pendings_made;
	struct xfi_pendings spare_pendings;
	struct xfi_peers awaiting_room;

	struct xfi_match_queue queues[XFI_MESSAGE_KINDS];
	struct xfi_receives spare_receives;
	size_t posted_count;
	size_t posted_limit;
	uint64_t receive_serial;
	size_t min_multi_recv;
	struct {
		bool valid;
		uint64_t source; /* a segment, or 0 for any */
		struct xfi_selector selector;
	} vain_peek; /* the last that found nothing */

	uint64_t unexpected_bytes;
	struct xfi_messages claimed;
	struct xfi_messages unfetched;
	struct xfi_peers held_senders;
	const struct xfi_cq *crowded_cq; /* the reason for inbox->notices_held */

	_Atomic uint64_t suspects[XFI_SENDERS / 64]; /* a bit for each sender that may be dead */
	size_t unread_count;
	struct xfi_cell *unread[XFI_CELLS];
	struct xfi_peers by_segment[XFI_PEER_BUCKETS];
	struct xfi_peer *by_sender[XFI_SENDERS];
	struct xfi_pending *pendings[XFI_MAX_PENDING];
};

extern struct fi_provider xfi_provider;

/* objects.c */
void *xfi_map_shared(size_t size);
void xfi_domain_hold(struct xfi_domain *domain);
int xfi_domain_leave(struct xfi_domain *domain, size_t users);
const struct xfi_name *xfi_av_name(const struct xfi_av *av, fi_addr_t address);
fi_addr_t xfi_av_find(const struct xfi_av *av, const struct xfi_name *name);
int xfi_peer_failure(const struct xfi_peer *peer);

/* settings.c */
void xfi_settings_define(void);
int xfi_settings_read(struct xfi_domain *domain);

/* thread.c */
int xfi_thread_create(pthread_t *thread, void *(*run)(void *argument), void *argument);
void xfi_signals_defer(sigset_t *previous);

/* table.c */
const struct xfi_region *xfi_region_find(const struct xfi_region *table, unsigned int level,
					 uint64_t key, struct xfi_grant *grant, uint64_t *serial);
struct xfi_mr *xfi_mr_find(const struct xfi_domain *domain, uint64_t key);
int xfi_table_insert(struct xfi_mr *mr, struct xfi_grant *grant);
void xfi_table_remove(struct xfi_mr *mr);
void xfi_tables_close(struct xfi_domain *domain);

/* name.c */
int xfi_name_print(const struct xfi_name *name, char *buffer, size_t size);
bool xfi_name_make(uint64_t this_node, const char *node, const char *service, uint64_t flags,
		   struct xfi_name *name);
socklen_t xfi_socket_address(struct sockaddr_un *address, const char *kind, uint64_t id);

/* service.c */
int xfi_service_open(const struct xfi_name *name, const struct xfi_name *endpoint,
		     struct xfi_service **result);
void xfi_service_close(struct xfi_service *service);
int xfi_service_find(struct xfi_name *name);

/* wait.c */
int xfi_wake_socket_open(struct xfi_domain *domain);
void xfi_wake_peer_now(struct xfi_peer *peer, enum xfi_wake_reason reason, uint64_t armed);
int xfi_waiter_open(struct xfi_domain *domain, struct xfi_waiter *waiter);
int xfi_waiter_open_for(struct xfi_domain *domain, struct xfi_waiter *waiter,
			enum fi_wait_obj wait_obj);
void xfi_waiter_close(struct xfi_domain *domain, struct xfi_waiter *waiter);
int xfi_waiter_control(enum fi_wait_obj wait_obj, int fd, int command, void *argument);
void xfi_waiter_arm(struct xfi_domain *domain, struct xfi_waiter *waiter);
void xfi_waiter_disarm(struct xfi_domain *domain, struct xfi_waiter *waiter);
bool xfi_sleep(struct xfi_domain *domain, int fd, int timeout, const sigset_t *signals);
void xfi_waiter_kick(const struct xfi_waiter *waiter);
void xfi_wake_listeners(struct xfi_domain *domain);
int64_t xfi_deadline(int timeout);
int xfi_time_left(int64_t deadline);

/* completion.c */
bool xfi_cq_grow(struct xfi_cq *cq);
const char *xfi_describe_error(int prov_errno, char *buffer, size_t size);

static inline size_t xfi_table_size(unsigned int level)
{
	return XFI_TABLE_SLOTS(level) * sizeof(struct xfi_region);
}

static inline void xfi_lock(struct xfi_domain *domain)
{
	if (domain->locking)
		pthread_mutex_lock(&domain->lock);
}

static inline void xfi_unlock(struct xfi_domain *domain)
{
	if (domain->locking)
		pthread_mutex_unlock(&domain->lock);
}

/*
 * Did the loads and stores so far through this attachment reach the peer's memory? The peer may
 * have left since, perhaps because of what was stored: that is no failure.
 */
static inline bool xfi_reached(const struct xfi_domain *domain, const void *attached)
{
	atomic_thread_fence(memory_order_acquire);
	return !unlikely(domain->status->losses != domain->losses) ||
	       xrma_check_attachment(attached) != -ENXIO;
}

/* Call after a sequentially consistent store of what it is to see, which pairs with xfi_waiter_arm(). */
static inline void xfi_peer_wake(struct xfi_peer *peer, enum xfi_wake_reason reason)
{
	uint64_t armed = atomic_load(&peer->shared->armed[reason]);

	if (unlikely(armed))
		xfi_wake_peer_now(peer, reason, armed);
}

/* NULL unless this address has been used before */
static inline struct xfi_peer *xfi_peer_known(const struct xfi_ep *ep, fi_addr_t address)
{
	return address < ep->by_address_count ? ep->by_address[address] : NULL;
}

static inline struct xfi_ep *xfi_ep_of(struct fid_ep *fid)
{
	return container_of(fid, struct xfi_ep, fid);
}

static inline struct xfi_domain *xfi_domain_of(struct fid_domain *fid)
{
	return container_of(fid, struct xfi_domain, fid);
}

static inline size_t xfi_min(size_t a, size_t b)
{
	return a < b ? a : b;
}

#endif /* XFI_OBJECTS_H */
