// SPDX-License-Identifier: MIT
/* Views: checking an access against the target's region, and mapping the memory behind it */
#include "transport/transport.h"
#include "transport/access.h"

static void close_view(struct xfi_view *view)
{
	if (view->window)
		window_put(view->window);
	*view = (struct xfi_view){ 0 };
}

void xfi_views_close(struct xfi_peer *peer)
{
	for (size_t i = 0; i < XFI_VIEWS; i++)
		if (peer->views[i].rights)
			close_view(&peer->views[i]);
}

/* Finds the byte at `offset` in a region: its piece, and its offset in that. */
static const struct xfi_span *find_piece(const struct xfi_grant *grant, uint64_t *offset)
{
	for (size_t i = 0; i < XFI_IOV_LIMIT; i++) {
		if (*offset < grant->pieces[i].length)
			return &grant->pieces[i];
		*offset -= grant->pieces[i].length;
	}
	return NULL;
}

/* Maps the piece that holds view->start, or of a vast one the part around it, and widens `view`. */
static int map(struct xfi_peer *peer, const struct xfi_grant *grant, struct xfi_view *view)
{
	uint64_t offset = view->start - grant->base, before, after, address;
	const struct xfi_span *piece = find_piece(grant, &offset);
	int ret;

	if (!piece)
		return FI_EFAULT;
	address = piece->address + offset;
	before = offset;
	after = piece->length - offset;
	if (piece->length > XFI_VIEW_SPAN) {
		before = xfi_min(before, address % XFI_VIEW_SPAN);
		after = xfi_min(after, XFI_VIEW_SPAN - address % XFI_VIEW_SPAN);
	}
	ret = attach_cache_get(peer->ep->domain->cache, peer->name.segment, address - before,
			       before + after, &view->window);
	if (ret)
		return ret == -ENOMEM || ret == -ENOSPC ? -ret : xfi_peer_failure(peer);
	view->start -= before;
	view->length = before + after;
	view->local = window_pointer(view->window, address - before);
	return 0;
}

/*
 * Checks all of the target, and makes xfi_view_for() it show at least its first byte. Returns 0 or
 * an error for the completion.
 */
int xfi_view_open(struct xfi_peer *peer, const struct fi_rma_iov *target, uint64_t rights)
{
	struct xfi_view view = { .key = target->key, .start = target->addr };
	struct xfi_view *place = xfi_view_for(peer, target);
	struct xfi_grant grant;
	uint64_t endpoint_rights;
	int error;

	if (!peer->inbox)
		return peer->error;
	if (xfi_view_serves(place, target, rights))
		return 0;
	view.region = xfi_region_find(peer->board, target->key, &grant, &view.serial);
	endpoint_rights = peer->inbox->rights;
	if (!xfi_reached(peer->ep->domain, peer->board) ||
	    !xfi_reached(peer->ep->domain, peer->inbox))
		return peer->error;
	if (!view.region)
		return FI_EKEYREJECTED;
	view.rights = grant.rights & endpoint_rights;
	if (rights & ~view.rights || !xfi_range_holds(grant.base, grant.length, target))
		return FI_EACCES;
	error = target->len ? map(peer, &grant, &view) : 0;
	if (error)
		return error;
	close_view(place);
	*place = view;
	return 0;
}
