// SPDX-License-Identifier: MIT
/*
 * Telling a dead peer from a busy one. rxm answers FI_EAGAIN for both, and tries for ever to
 * connect to a peer that has died. No timeout would do, since a peer may compute for hours, so
 * after a while the endpoint asks the peer's node. It follows one peer at a time.
 */
#include "link/link.h"

#define FIRST_PATIENCE_MS 2000
#define MOST_PATIENCE_MS 16000
/* A peer that has not been tried for this long gives way to another. */
#define FORGET_MS 1000

static void follow(struct xfi_stall *stall, fi_addr_t peer)
{
	xfi_probe_close(stall->probe);
	stall->probe = NULL;
	stall->patience = FIRST_PATIENCE_MS;
	stall->probe_at = xfi_deadline(stall->patience);
	atomic_store(&stall->peer, peer);
}

void xfi_stall_open(struct xfi_stall *stall)
{
	pthread_mutex_init(&stall->lock, NULL);
	follow(stall, FI_ADDR_NOTAVAIL);
}

void xfi_stall_close(struct xfi_stall *stall)
{
	xfi_probe_close(stall->probe);
	pthread_mutex_destroy(&stall->lock);
}

static bool is_gone(struct xfi_link_ep *ep, fi_addr_t peer)
{
	struct xfi_stall *stall = &ep->stall;
	fi_addr_t followed = atomic_load(&stall->peer);
	enum xfi_verdict verdict;

	if (followed != peer) {
		if (followed != FI_ADDR_NOTAVAIL && xfi_time_left(stall->forget_at))
			return false;
		follow(stall, peer);
	}
	stall->forget_at = xfi_deadline(FORGET_MS);
	if (xfi_time_left(stall->probe_at))
		return false;
	if (!stall->probe)
		stall->probe = xfi_probe_start(ep, peer);
	verdict = stall->probe ? xfi_probe_verdict(stall->probe) : XFI_NOT_KNOWN_GONE;
	if (verdict == XFI_GONE) {
		follow(stall, FI_ADDR_NOTAVAIL);
	} else if (verdict == XFI_NOT_KNOWN_GONE) {
		xfi_probe_close(stall->probe);
		stall->probe = NULL;
		stall->patience = (int)xfi_min(2UL * stall->patience, MOST_PATIENCE_MS);
		stall->probe_at = xfi_deadline(stall->patience);
	}
	return verdict == XFI_GONE;
}

static void mark_gone(struct xfi_link_av *av, fi_addr_t peer)
{
	XFI_WARN(FI_LOG_EP_DATA, "a peer has gone: nothing listens at its address\n");
	pthread_mutex_lock(&av->lock);
	atomic_store(&xfi_link_route(av, peer)->gone, true);
	pthread_mutex_unlock(&av->lock);
}

/* For a peer that does not answer. Call it again and again, since the verdict takes time. */
bool xfi_stall_peer_is_gone(struct xfi_link_ep *ep, fi_addr_t peer)
{
	const struct xfi_route *route = ep->av ? xfi_link_route(ep->av, peer) : NULL;
	bool gone;

	/* A server that is known only by host and port may not have started yet. */
	if (!ep->domain->fabric->provider.is_rxm || !route || !route->header.protocol)
		return false;
	if (atomic_load(&route->gone))
		return true;
	pthread_mutex_lock(&ep->stall.lock);
	gone = is_gone(ep, peer);
	if (gone)
		mark_gone(ep->av, peer);
	pthread_mutex_unlock(&ep->stall.lock);
	return gone;
}

/* Takes a result that is FI_EAGAIN or concerns the followed peer, and gives the one to return. */
ssize_t xfi_stall_note(struct xfi_link_ep *ep, fi_addr_t peer, ssize_t result)
{
	if (result == -FI_EAGAIN)
		return xfi_stall_peer_is_gone(ep, peer) ? -FI_ECONNRESET : result;
	pthread_mutex_lock(&ep->stall.lock);
	follow(&ep->stall, FI_ADDR_NOTAVAIL);
	pthread_mutex_unlock(&ep->stall.lock);
	return result;
}
