/* SPDX-License-Identifier: MIT */
/*
 * The transport layer: moving data between endpoints, as docs/protocol.md describes. Its files
 * call only those that come before them here. cell.h, send.h and access.h have the inline paths.
 */
#ifndef XFI_TRANSPORT_H
#define XFI_TRANSPORT_H

#include "core/objects.h"

/* mapping.c */
int xfi_peer_attach(const struct xfi_peer *peer, uint64_t address, size_t size, void **local);
int xfi_window_get(struct xfi_peer *peer, uint64_t address, uint64_t length,
		   struct window **window);
int xfi_mapping_open(struct xfi_peer *peer, const struct fi_rma_iov *target, uint64_t rights);
void xfi_mappings_init(struct xfi_peer *peer);
void xfi_mappings_close(struct xfi_peer *peer);

/* peer.c */
int xfi_peer_get(struct xfi_ep *ep, const struct xfi_name *name, struct xfi_peer **result);
void xfi_peer_put(struct xfi_peer *peer);
void xfi_peer_disconnect(struct xfi_peer *peer);
int xfi_peer_resolve(struct xfi_ep *ep, fi_addr_t address, struct xfi_peer **peer);
fi_addr_t xfi_peer_address(struct xfi_peer *peer);
void xfi_peers_forget_address(struct xfi_ep *ep, fi_addr_t address);
void xfi_peers_close(struct xfi_ep *ep);
bool xfi_segment_is_gone(uint64_t segment);

/* cell.c */
int xfi_sender_join(struct xfi_peer *peer);
struct xfi_cell *xfi_cell_claim_at_home(struct xfi_peer *peer);
struct xfi_cell *xfi_cell_claim_any(struct xfi_peer *peer, size_t body_size);
void xfi_cells_await(struct xfi_peer *peer, bool for_notice);
void xfi_cells_reclaim(struct xfi_inbox *inbox, uint32_t sender_index);

/* pending.c */
bool xfi_pending_reserve(struct xfi_ep *ep, size_t limit);
struct xfi_pending *xfi_pending_start(struct xfi_peer *peer, uint64_t kind, uint64_t flags,
				      void *context);
void xfi_pending_posted(struct xfi_pending *pending);
void xfi_pending_finish(struct xfi_pending *pending, int error);
void xfi_answer(struct xfi_peer *peer, uint32_t number, int error);
void xfi_answers_collect(struct xfi_ep *ep);
void xfi_pendings_fail(struct xfi_peer *peer);
void xfi_pendings_close(struct xfi_ep *ep);

/* send.c */
void xfi_backlog_flush(struct xfi_peer *peer);
void xfi_backlogs_flush(struct xfi_ep *ep);
bool xfi_fence_is_clear(const struct xfi_peer *peer);

/* fetch.c */
int xfi_fetch(struct xfi_peer *peer, const struct xfi_record *record, const void *body,
	      const struct iovec *iov, size_t length);

/* unexpected.c */
bool xfi_unexpected_keep(struct xfi_peer *peer, const struct xfi_record *record, const void *body);
void xfi_unexpected_claim(struct xfi_message *message, const void *claimant);
void xfi_unexpected_forget(struct xfi_message *message);
void xfi_unexpected_refill(struct xfi_ep *ep);
void xfi_unexpected_close(struct xfi_ep *ep);
void xfi_sender_release(struct xfi_peer *peer);

/* match.c */
struct xfi_receive_request {
	const struct iovec *iov;
	size_t iov_count;
	struct xfi_peer *source; /* NULL for any */
	uint64_t tag;
	uint64_t ignore;
	uint64_t flags;
	void *context;
};

void xfi_match_open(struct xfi_ep *ep);
void xfi_match_close(struct xfi_ep *ep);
bool xfi_match_arrival(struct xfi_peer *peer, const struct xfi_record *record, const void *body);
void xfi_match_offer(struct xfi_peer *peer, const struct xfi_record *offer);
int xfi_match_post(struct xfi_ep *ep, enum xfi_record_kind kind,
		   const struct xfi_receive_request *request);
int xfi_match_probe(struct xfi_ep *ep, const struct xfi_receive_request *request);
void xfi_match_cancel(struct xfi_ep *ep, const void *context);
void xfi_match_fail(struct xfi_peer *peer);

/* inbox.c */
bool xfi_inbox_read(struct xfi_ep *ep);
void xfi_inbox_serve(struct xfi_ep *ep);
void xfi_inbox_suspect(struct xfi_ep *ep, const struct xfi_sender *sender);

/* progress.c */
void xfi_handle_losses(struct xfi_domain *domain);
void xfi_ep_progress(struct xfi_ep *ep);
void xfi_progress(struct xfi_domain *domain);

/* blocking.c */
bool xfi_wait(struct xfi_domain *domain, bool (*ready)(void *state), void *state, int timeout);
void xfi_wait_interruptibly(struct xfi_domain *domain, bool (*ready)(void *state), void *state,
			    int timeout);
int xfi_thread_start(struct xfi_domain *domain);
void xfi_thread_stop(struct xfi_domain *domain);

/* misaligned.c */
struct xfi_held_lock {
	struct window *window;
	_Atomic uint64_t *word;
};

uint64_t xfi_misaligned_lock_address(void);
int xfi_misaligned_lock(struct xfi_peer *peer, struct xfi_held_lock *lock);
void xfi_misaligned_unlock(struct xfi_held_lock *lock);

/* After this, no peer or mapping that was lost before the call is still in use. */
static inline void xfi_notice_losses(struct xfi_domain *domain)
{
	if (unlikely(domain->status->losses != domain->losses))
		xfi_handle_losses(domain);
}

/* Gives the peer's endpoint one of XFI_REQUEST_* to do. */
static inline void xfi_peer_request(struct xfi_peer *peer, uint32_t request)
{
	atomic_fetch_or(&peer->inbox->requests, request);
	xfi_peer_wake(peer, XFI_WAKE_INBOX);
}

/* Every peer of this segment is in this list. Segment ids are random. */
static inline struct xfi_peers *xfi_peer_bucket(struct xfi_ep *ep, uint64_t segment)
{
	return &ep->by_segment[segment % count_of(ep->by_segment)];
}

static inline void xfi_bit_set(_Atomic uint64_t *words, uint32_t index)
{
	atomic_fetch_or(&words[index / 64], 1ULL << index % 64);
}

/* Clears a word of a bitmap, and gives what it held. */
static inline uint64_t xfi_bits_take(_Atomic uint64_t *word)
{
	return atomic_load(word) ? atomic_exchange(word, 0) : 0;
}

#endif /* XFI_TRANSPORT_H */
