/* SPDX-License-Identifier: MIT */
/* Moving data between endpoints */
#ifndef XFI_TRANSPORT_H
#define XFI_TRANSPORT_H

#include "core/objects.h"

bool xfi_wait(struct xfi_domain *domain, bool (*ready)(void *state), void *state, int timeout);
void xfi_peer_disconnect(struct xfi_peer *peer);

/* peer.c */
int xfi_peer_get(struct xfi_ep *ep, const struct xfi_name *name, struct xfi_peer **result);
void xfi_peer_put(struct xfi_peer *peer);
int xfi_peer_resolve(struct xfi_ep *ep, fi_addr_t address, struct xfi_peer **peer);
fi_addr_t xfi_peer_address(struct xfi_peer *peer);
void xfi_peers_forget_address(struct xfi_ep *ep, fi_addr_t address);
void xfi_peers_check(struct xfi_ep *ep);
void xfi_peers_close(struct xfi_ep *ep);

/* view.c */
int xfi_view_open(struct xfi_peer *peer, const struct fi_rma_iov *target, uint64_t rights);
void xfi_views_close(struct xfi_peer *peer);

/* fetch.c */
int xfi_fetch(struct xfi_peer *peer, const struct xfi_span *spans, size_t span_count,
	      const struct iovec *iov, size_t length);

/* channel.c */
int xfi_channel_make_room(struct xfi_peer *peer, uint64_t size);
void xfi_channels_drain(struct xfi_ep *ep, uint32_t word);
void xfi_channels_flush(struct xfi_ep *ep, const struct xfi_peer *peer);

/* ticket.c */
uint32_t xfi_ticket_issue(struct xfi_peer *peer, uint64_t kind, uint64_t flags, void *context);
void xfi_ticket_answer(struct xfi_peer *peer, uint32_t number, int error);
void xfi_tickets_collect(struct xfi_ep *ep);
void xfi_tickets_fail(struct xfi_peer *peer);

/* match.c */
struct xfi_receive_request {
	const struct iovec *iov;
	size_t iov_count;
	fi_addr_t source;
	uint64_t tag;
	uint64_t ignore;
	uint64_t flags;
	void *context;
};

void xfi_match_open(struct xfi_ep *ep);
void xfi_match_close(struct xfi_ep *ep);
bool xfi_match_arrival(struct xfi_peer *peer, const struct xfi_record *record, const void *body);
int xfi_match_post(struct xfi_ep *ep, enum xfi_record_kind kind,
		   const struct xfi_receive_request *request);
int xfi_match_probe(struct xfi_ep *ep, const struct xfi_receive_request *request);
void xfi_match_cancel(struct xfi_ep *ep, const void *context);
void xfi_match_fail(struct xfi_peer *peer);

/* access.c */
void xfi_access_arrival(struct xfi_peer *peer, const struct xfi_record *record);

/* progress.c */
void xfi_handle_losses(struct xfi_domain *domain);
void xfi_ep_progress(struct xfi_ep *ep);
void xfi_progress(struct xfi_domain *domain);
int xfi_thread_start(struct xfi_domain *domain);
void xfi_thread_stop(struct xfi_domain *domain);

/* After this, no peer or view that was lost before the call is still in use. */
static inline void xfi_notice_losses(struct xfi_domain *domain)
{
	if (unlikely(domain->status->losses != domain->losses))
		xfi_handle_losses(domain);
}

#endif /* XFI_TRANSPORT_H */
