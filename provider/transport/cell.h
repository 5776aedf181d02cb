/* SPDX-License-Identifier: MIT */
/*
 * Writing a record to a peer's inbox: claim a cell, fill it, and publish or free it before the
 * domain's lock is dropped. The peer must have been joined, by xfi_sender_join().
 */
#ifndef XFI_CELL_H
#define XFI_CELL_H

#include "transport/transport.h"

#define XFI_TINY_BODY (XFI_TINY_CELL - sizeof(struct xfi_cell))

static inline uint32_t xfi_cell_id(const struct xfi_inbox *inbox, const struct xfi_cell *cell)
{
	return (size_t)((const char *)cell - (const char *)inbox) / XFI_CACHE_LINE;
}

/* NULL unless a cell with this id, and with a body of this size, would lie among the cells */
static inline struct xfi_cell *xfi_cell_at(struct xfi_inbox *inbox, uint32_t id, size_t body_size)
{
	size_t offset = (size_t)id * XFI_CACHE_LINE;

	if (offset < offsetof(struct xfi_inbox, cells) ||
	    offset + sizeof(struct xfi_cell) + body_size > sizeof(*inbox))
		return NULL;
	return (struct xfi_cell *)((char *)inbox + offset);
}

static inline bool xfi_cell_try(const struct xfi_peer *peer, struct xfi_cell *cell)
{
	uint32_t nobody = 0;

	return atomic_compare_exchange_strong(&cell->owner, &nobody, peer->cell_owner);
}

/* NULL if the inbox has no room for a body of this size */
static inline struct xfi_cell *xfi_cell_claim(struct xfi_peer *peer, size_t body_size)
{
	if (body_size <= XFI_TINY_BODY && xfi_cell_try(peer, peer->home))
		return peer->home;
	return xfi_cell_claim_any(peer, body_size);
}

static inline void xfi_cell_free(struct xfi_cell *cell)
{
	atomic_store_explicit(&cell->owner, 0, memory_order_release);
}

static inline void xfi_cell_publish(struct xfi_peer *peer, struct xfi_cell *cell)
{
	struct xfi_inbox *inbox = peer->inbox;
	uint32_t id = xfi_cell_id(inbox, cell), older = 0;

	/* The receiver only ever takes the whole list, so a reused id does no harm. */
	do
		cell->older = older;
	while (!atomic_compare_exchange_weak(&inbox->newest, &older, id));
	xfi_peer_wake(peer, XFI_WAKE_INBOX);
}

/* A fence waits until the receiver has freed this cell. */
static inline void xfi_cell_publish_message(struct xfi_peer *peer, struct xfi_cell *cell)
{
	peer->last_message = cell;
	xfi_cell_publish(peer, cell);
}

static inline void xfi_cell_publish_other(struct xfi_peer *peer, struct xfi_cell *cell)
{
	if (peer->last_message == cell)
		peer->last_message = NULL;
	xfi_cell_publish(peer, cell);
}

#endif /* XFI_CELL_H */
