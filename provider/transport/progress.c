// SPDX-License-Identifier: MIT
/*
 * Progress: noticing peers that have gone, and reading the inboxes. Reading any queue or counter
 * drives every endpoint of its domain.
 */
#include "transport/transport.h"

static bool is_lost(const struct xfi_peer *peer)
{
	if (xrma_check_attachment(peer->inbox) || xrma_check_attachment(peer->shared))
		return true;
	for (size_t level = 1; level < XFI_TABLES; level++)
		if (peer->tables[level] && xrma_check_attachment(peer->tables[level]))
			return true;
	return false;
}

/* Something of this peer's may have been lost. The caller holds a reference. */
static void check(struct xfi_peer *peer)
{
	/* Mappings are cheaper to open again than to check. */
	xfi_mappings_close(peer);
	if (!peer->inbox || !is_lost(peer))
		return;
	XFI_INFO(FI_LOG_EP_CTRL, "a peer has gone\n");
	xfi_peer_disconnect(peer);
	/* What it sent and answered before it went still counts. */
	xfi_inbox_read(peer->ep);
	if (peer->its_entry)
		xfi_inbox_suspect(peer->ep, peer->its_entry);
	xfi_pendings_fail(peer);
	xfi_match_fail(peer);
	xfi_peer_put(peer); /* the connection's */
}

/* Checks the peers in a bucket that have this segment, or with 0 all of them. */
static void check_bucket(struct xfi_peers *bucket, uint64_t segment)
{
	struct xfi_peer *next;

	for (struct xfi_peer *peer = LIST_FIRST(bucket); peer; peer = next) {
		peer->references++;
		if (!segment || peer->name.segment == segment)
			check(peer);
		next = LIST_NEXT(peer, link);
		xfi_peer_put(peer);
	}
}

static void check_peers(struct xfi_ep *ep, uint64_t segment)
{
	if (segment)
		check_bucket(xfi_peer_bucket(ep, segment), segment);
	else
		for (size_t i = 0; i < count_of(ep->by_segment); i++)
			check_bucket(&ep->by_segment[i], 0);
}

/* The segment of the loss that raised the count from `loss`, or 0 if the module no longer says */
static uint64_t lost_segment(const volatile struct xrma_status *status, uint64_t loss)
{
	uint64_t segment;

	atomic_thread_fence(memory_order_acquire);
	segment = status->recent[loss % XRMA_STATUS_RECENT];
	atomic_thread_fence(memory_order_acquire);
	return status->losses - loss < XRMA_STATUS_RECENT ? segment : 0;
}

void xfi_handle_losses(struct xfi_domain *domain)
{
	uint64_t losses = domain->status->losses;
	struct xfi_ep *ep;

	for (uint64_t loss = domain->losses; loss != losses; loss++) {
		uint64_t segment = lost_segment(domain->status, loss);

		LIST_FOREACH(ep, &domain->endpoints, link)
			check_peers(ep, segment);
		if (!segment)
			break;
	}
	/* Only now: until here an access may still have gone through something that was lost. */
	domain->losses = losses;
}

XFI_INLINE void progress_endpoint(struct xfi_ep *ep)
{
	if (atomic_load(&ep->inbox->requests))
		xfi_inbox_serve(ep);
	else if (atomic_load(&ep->inbox->newest))
		xfi_inbox_read(ep);
}

void xfi_ep_progress(struct xfi_ep *ep)
{
	progress_endpoint(ep);
}

void xfi_progress(struct xfi_domain *domain)
{
	struct xfi_ep *ep;

	xfi_notice_losses(domain);
	LIST_FOREACH(ep, &domain->endpoints, link)
		progress_endpoint(ep);
}
