/* SPDX-License-Identifier: MIT */
/*
 * The linked mode, which reaches other nodes. Each of its objects is a pair: a local half, which
 * is this provider's ordinary object, and a network half, which is another provider's. Both are
 * used through libfabric's calls, and do their own locking.
 *
 * RMA and atomics to a peer on this node go to the local half, and all else to the network's.
 * An fi_addr_t and a descriptor are the network's own, so they need no translation.
 */
#ifndef XFI_LINK_H
#define XFI_LINK_H

#include "core/region_calls.h"
#include "core/unsupported.h"

#define XFI_NETWORK "network" /* a setting, after FI_XRMA_ */
#define XFI_LINK_NAME_MAX 128
#define XFI_LINK_MARK 0x6c78

#define XFI_ATOMIC_ORDERS \
	(FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)

/* An address is this header, and then `length` bytes of the network's. */
struct xfi_link_header {
	uint16_t mark;
	uint8_t protocol; /* of the local half; 0 if fi_getname() did not make the address */
	uint8_t length;
	uint32_t format; /* the network's addr_format */
	struct xfi_name local; /* zero if the endpoint has no local half */
};

struct xfi_link_address {
	struct xfi_link_header header;
	char network[UINT8_MAX + 1];
};

/* A provider for the network, such as "tcp;ofi_rxm", whose core is then "tcp" */
struct xfi_network {
	char name[XFI_LINK_NAME_MAX];
	char core[XFI_LINK_NAME_MAX];
	char alias[2 * XFI_LINK_NAME_MAX]; /* what to open it as: see relay.c */
	bool relayed;
	bool is_rxm;
};

struct xfi_link_fabric {
	struct fid_fabric fid;
	struct fid_fabric *local, *network;
	struct xfi_network provider;
};

struct xfi_link_domain {
	struct fid_domain fid;
	struct xfi_link_fabric *fabric;
	struct fid_domain *local; /* NULL without the module, or without RMA and atomics */
	struct fid_domain *network;
	uint64_t node;
	int mr_mode;
	unsigned int key_shift; /* a key is the network's, shifted left: see mr.c */
	atomic_uint key_serial;
	bool watches_atomics; /* see requests.c */
	pthread_mutex_t lock; /* for the list */
	LIST_HEAD(, xfi_link_ep) watchers; /* the endpoints that have `requests` */
};

enum xfi_link_kind {
	XFI_LINK_RMA = 1,
	XFI_LINK_ATOMIC = 2,
};

struct xfi_route {
	struct xfi_link_header header;
	uint32_t insertions;
	atomic_uchar local; /* the kinds of operation that take the local half */
	atomic_bool gone;
};

/* Data calls take no lock, so a table that is outgrown stays until the vector closes. */
struct xfi_routes {
	struct xfi_routes *outgrown;
	size_t count;
	struct xfi_route at[]; /* by fi_addr_t */
};

struct xfi_link_av {
	struct fid_av fid;
	struct xfi_link_domain *domain;
	struct fid_av *local, *network;
	pthread_mutex_t lock; /* for changes to the routes */
	struct xfi_routes *_Atomic routes;
};

enum xfi_half {
	XFI_LOCAL_HALF,
	XFI_NETWORK_HALF,
	XFI_HALVES
};

/* What queues and counters have in common. See wait.c. */
struct xfi_link_waiter {
	struct xfi_link_domain *domain;
	struct fid *halves[XFI_HALVES];
	int fds[XFI_HALVES]; /* -1 for a half that has none */
	int poll_fd; /* over both, for FI_WAIT_FD */
	enum fi_wait_obj wait_obj;
	atomic_uint local_turns; /* that are left before the network's */
};

/* The peer for which the network keeps answering FI_EAGAIN. See stall.c. */
struct xfi_stall {
	_Atomic fi_addr_t peer; /* FI_ADDR_NOTAVAIL if there is none */
	pthread_mutex_t lock;
	int64_t probe_at, forget_at;
	int patience;
	struct xfi_probe *probe;
};

/* How often a program that polls looks for atomics that will get no answer */
#define XFI_LOOK_MS 100

/* The atomics that will complete on one queue. See requests.c. */
struct xfi_requests {
	pthread_mutex_t lock;
	struct xfi_cq *local;
	struct fid_cq *network;
	struct xfi_request *pool;
	size_t size, used;
	TAILQ_HEAD(, xfi_request) open, spare;
	int64_t look_at;
};

struct xfi_link_ep {
	struct fid_ep fid;
	struct xfi_link_domain *domain;
	struct fid_ep *local; /* NULL if it has no local half */
	struct fid_ep *network;
	struct fi_info *network_info;
	struct xfi_link_av *av;
	unsigned int local_kinds; /* 0 until it has both a local half and a vector */
	uint64_t op_flags; /* for transmits */
	struct xfi_stall stall;
	struct xfi_requests *requests; /* its queue's; NULL if its atomics are not watched */
	const struct xfi_link_waiter *read_counter, *write_counter;
	LIST_ENTRY(xfi_link_ep) link;
};

/* For provider.c */
bool xfi_link_setting(char name[XFI_LINK_NAME_MAX]);
int xfi_link_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		     const struct fi_info *hints, const char *network, const struct fi_info *local,
		     struct fi_info **info);
bool xfi_link_is_fabric(const char *name);
int xfi_link_fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric *local,
			 struct fid_fabric **fid, void *context);
bool xfi_relaying(void);
int xfi_relay_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		      const struct fi_info *hints, struct fi_info **info);
int xfi_relay_fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric **fid,
			  void *context);

/* address.c */
bool xfi_link_address_read(struct xfi_link_address *address, const void *from, size_t room);
void xfi_link_address_wrap(struct xfi_link_address *address, uint32_t format, size_t length);
void xfi_link_address_write(const struct xfi_link_address *address, void *to, size_t *size);

/* network.c */
unsigned int xfi_network_key_shift(const char *provider);
const char *xfi_network_of_fabric(struct xfi_network *network, const char *fabric_name);
int xfi_network_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
			const struct fi_info *hints, struct fi_info **info);
struct fi_info *xfi_network_info(const struct fi_info *info, const char *provider);

/* relay.c */
void xfi_relay_begin(const struct xfi_network *network);
void xfi_relay_end(void);

/* probe.c */
enum xfi_verdict {
	XFI_NO_ANSWER_YET,
	XFI_NOT_KNOWN_GONE,
	XFI_GONE
};

struct xfi_probe *xfi_probe_start(const struct xfi_link_ep *ep, fi_addr_t peer);
enum xfi_verdict xfi_probe_verdict(struct xfi_probe *probe);
void xfi_probe_close(struct xfi_probe *probe);

/* stall.c */
void xfi_stall_open(struct xfi_stall *stall);
void xfi_stall_close(struct xfi_stall *stall);
ssize_t xfi_stall_note(struct xfi_link_ep *ep, fi_addr_t peer, ssize_t result);
bool xfi_stall_peer_is_gone(struct xfi_link_ep *ep, fi_addr_t peer);

/* requests.c */
void xfi_requests_open(struct xfi_requests *requests, const struct xfi_link_waiter *queue);
void xfi_requests_close(struct xfi_requests *requests);
struct xfi_request *xfi_request_begin(struct xfi_link_ep *ep, const struct fi_msg_atomic *msg,
				      uint64_t kind, uint64_t flags);
void xfi_request_end(struct xfi_link_ep *ep, struct xfi_request *request, bool posted);
void xfi_requests_forget(struct xfi_link_ep *ep);
ssize_t xfi_requests_pass_on(struct xfi_requests *requests);
ssize_t xfi_requests_read_error(struct xfi_requests *requests, struct fi_cq_err_entry *to,
				uint64_t flags);
void xfi_requests_look(struct xfi_requests *requests);

/* wait.c */
typedef int xfi_open_half_fn(struct fid_domain *domain, enum fi_wait_obj wait_obj, void *attr,
			     struct fid **half);

int xfi_link_waiter_open(struct xfi_link_waiter *waiter, struct xfi_link_domain *domain,
			 enum fi_wait_obj wait_obj, xfi_open_half_fn *open_half, void *attr);
int xfi_link_waiter_close(struct xfi_link_waiter *waiter);
int xfi_link_waiter_control(const struct xfi_link_waiter *waiter, int command, void *argument);
int xfi_link_trywait(struct xfi_link_waiter *waiter);
void xfi_link_wait(struct xfi_link_waiter *waiter, bool (*done)(void *state), void *state,
		   int timeout, bool interruptible);

/* cq.c and cntr.c. The waiter is NULL for an object that is not one of theirs. */
int xfi_link_cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result,
		     void *context);
struct xfi_link_waiter *xfi_link_cq_waiter(struct fid *fid);
struct xfi_requests *xfi_link_cq_requests(struct fid *fid);
int xfi_link_cntr_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **result,
		       void *context);
struct xfi_link_waiter *xfi_link_cntr_waiter(struct fid *fid);

/* av.c */
int xfi_link_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		     void *context);
void xfi_link_av_divert_atomics(struct xfi_link_av *av, fi_addr_t peer);

/* mr.c */
extern struct fi_ops_mr xfi_link_mr_ops;

/* msg.c, rma.c and atomic.c */
extern struct fi_ops_msg xfi_link_msg_ops;
extern struct fi_ops_tagged xfi_link_tagged_ops;
extern struct fi_ops_rma xfi_link_rma_ops;
extern struct fi_ops_atomic xfi_link_atomic_ops;

/* ep.c */
int xfi_link_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		     void *context);

/* domain.c */
int xfi_link_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
			 void *context);

static inline struct xfi_link_domain *xfi_link_domain_of(struct fid_domain *fid)
{
	return container_of(fid, struct xfi_link_domain, fid);
}

static inline struct xfi_link_ep *xfi_link_ep_of(struct fid_ep *fid)
{
	return container_of(fid, struct xfi_link_ep, fid);
}

/* The waiter of a queue or counter that has two halves, or NULL */
static inline struct xfi_link_waiter *xfi_link_waiter_of(struct fid *fid)
{
	return fid->fclass == FI_CLASS_CQ ? xfi_link_cq_waiter(fid) : xfi_link_cntr_waiter(fid);
}

/*
 * Polling the network costs several local operations, so a queue or counter whose local half has
 * the answer does not. It must now and then, for peers that wait for the network's progress.
 */
#define XFI_LOCAL_TURNS 128

static inline bool xfi_link_take_local_turn(struct xfi_link_waiter *waiter)
{
	unsigned int left = atomic_load_explicit(&waiter->local_turns, memory_order_relaxed);

	atomic_store_explicit(&waiter->local_turns, left ? left - 1 : XFI_LOCAL_TURNS,
			      memory_order_relaxed);
	return left;
}

/* NULL beyond the table */
static inline struct xfi_route *xfi_link_route(struct xfi_link_av *av, fi_addr_t peer)
{
	struct xfi_routes *routes = atomic_load_explicit(&av->routes, memory_order_acquire);

	return peer < routes->count ? &routes->at[peer] : NULL;
}

static inline bool xfi_link_is_local(const struct xfi_link_ep *ep, fi_addr_t peer,
				     enum xfi_link_kind kind)
{
	const struct xfi_route *route = ep->local_kinds & kind ? xfi_link_route(ep->av, peer) :
								 NULL;

	return route && atomic_load_explicit(&route->local, memory_order_relaxed) & kind;
}

static inline uint64_t xfi_network_key(const struct xfi_link_ep *ep, uint64_t key)
{
	return key >> ep->domain->key_shift;
}

/* Under FI_MORE the network may wait for a next operation, which could take the local half. */
static inline uint64_t xfi_network_flags(uint64_t flags)
{
	return flags & ~FI_MORE;
}

/* The result of each transmit that was given to the network goes through this. */
static inline ssize_t xfi_link_posted(struct xfi_link_ep *ep, fi_addr_t peer, ssize_t result)
{
	if (unlikely(result == -FI_EAGAIN ||
		     atomic_load_explicit(&ep->stall.peer, memory_order_relaxed) == peer))
		return xfi_stall_note(ep, peer, result);
	return result;
}

#endif /* XFI_LINK_H */
