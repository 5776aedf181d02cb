// SPDX-License-Identifier: MIT
/*
 * Finding room in a peer's inbox.
 *
 * A sender tries its home cells first, which keeps its traffic on the same few cache lines and
 * means that a flood from others cannot starve it. Bursts go on into the common cells.
 */
#include "transport/cell.h"

/* Common cells are taken in turn and freed in about that order, so a longer search is futile. */
#define PROBES 8

struct common_cells {
	size_t offset;
	uint32_t size;
	uint32_t count;
};

static const struct common_cells common[XFI_CELL_SIZES] = {
	{ offsetof(struct xfi_cells, tiny), XFI_TINY_CELL, XFI_COMMON_TINY_CELLS },
	{ offsetof(struct xfi_cells, small), XFI_SMALL_CELL, XFI_COMMON_SMALL_CELLS },
	{ offsetof(struct xfi_cells, medium), XFI_MEDIUM_CELL, XFI_COMMON_MEDIUM_CELLS },
	{ offsetof(struct xfi_cells, large), XFI_LARGE_CELL, XFI_COMMON_LARGE_CELLS },
};

static struct xfi_cell *home_tiny(struct xfi_inbox *inbox, uint32_t sender_index, size_t which)
{
	return (struct xfi_cell *)inbox->cells.home_tiny[sender_index % XFI_TINY_HOMES][which];
}

static struct xfi_cell *home_large(struct xfi_inbox *inbox, uint32_t sender_index)
{
	return (struct xfi_cell *)inbox->cells.home_large[sender_index % XFI_LARGE_HOMES];
}

/*
 * Takes an entry among the peer's senders, unless we have one. The entry has our segment's id from
 * the first step, so whatever step we die at, the receiver can tell and free it.
 */
int xfi_sender_join(struct xfi_peer *peer)
{
	if (peer->our_entry)
		return 0;
	for (uint32_t index = 0; index < XFI_SENDERS; index++) {
		struct xfi_sender *entry = &peer->inbox->senders[index];
		uint64_t nobody = 0;

		if (atomic_load(&entry->segment) ||
		    !atomic_compare_exchange_strong(&entry->segment, &nobody,
						    peer->ep->name.segment))
			continue;
		entry->inbox = peer->ep->name.inbox;
		peer->our_entry = entry;
		peer->cell_owner = index + 1;
		peer->home = home_tiny(peer->inbox, index, 0);
		return 0;
	}
	FI_WARN_SPARSE(&xfi_provider, FI_LOG_EP_DATA, "a peer has %d senders already\n",
		       XFI_SENDERS);
	xfi_peer_request(peer, XFI_REQUEST_SWEEP);
	return -FI_EAGAIN;
}

/* Looking first leaves the cache line with a receiver that is reading it. */
static bool is_free(const struct xfi_cell *cell)
{
	return !atomic_load_explicit(&cell->owner, memory_order_relaxed);
}

/* A tiny cell, or NULL */
struct xfi_cell *xfi_cell_claim_at_home(struct xfi_peer *peer)
{
	for (size_t which = 0; which < XFI_HOME_TINY_CELLS; which++) {
		struct xfi_cell *cell = home_tiny(peer->inbox, peer->cell_owner - 1, which);

		if (is_free(cell) && xfi_cell_try(peer, cell))
			return cell;
	}
	return NULL;
}

static struct xfi_cell *claim_common(struct xfi_peer *peer, size_t size_index)
{
	const struct common_cells *cells = &common[size_index];
	struct xfi_inbox *inbox = peer->inbox;
	_Atomic uint32_t *next = &inbox->next_common[size_index];
	uint32_t first = atomic_load_explicit(next, memory_order_relaxed);

	for (uint32_t probe = 0; probe < PROBES; probe++) {
		size_t index = (first + probe) % cells->count;
		struct xfi_cell *cell = (struct xfi_cell *)((char *)&inbox->cells + cells->offset +
							    index * cells->size);

		if (!is_free(cell))
			continue;
		atomic_store_explicit(&peer->our_entry->claiming, xfi_cell_id(inbox, cell),
				      memory_order_relaxed);
		if (xfi_cell_try(peer, cell)) {
			atomic_store_explicit(next, index + 1, memory_order_relaxed);
			return cell;
		}
	}
	return NULL;
}

/* The slow half of xfi_cell_claim() */
struct xfi_cell *xfi_cell_claim_any(struct xfi_peer *peer, size_t body_size)
{
	struct xfi_cell *large = home_large(peer->inbox, peer->cell_owner - 1), *cell = NULL;

	if (body_size <= XFI_TINY_BODY)
		cell = xfi_cell_claim_at_home(peer);
	else if (is_free(large) && xfi_cell_try(peer, large))
		cell = large;
	for (size_t i = 0; i < XFI_CELL_SIZES && !cell; i++)
		if (sizeof(*cell) + body_size <= common[i].size)
			cell = claim_common(peer, i);
	return cell;
}

/* Asks the peer for an XFI_REQUEST_ROOM, once it has read its inbox. */
void xfi_cells_await(struct xfi_peer *peer, bool for_notice)
{
	xfi_bit_set(peer->inbox->waiting, peer->cell_owner - 1);
	/* A peer that holds notices back tells all who wait when it stops. */
	if (!for_notice || !atomic_load(&peer->inbox->notices_held))
		xfi_peer_request(peer, XFI_REQUEST_WAITERS);
}

static void free_if_owned(struct xfi_cell *cell, uint32_t sender_index)
{
	if (cell && atomic_load(&cell->owner) == sender_index + 1)
		xfi_cell_free(cell);
}

/* In our own inbox: frees the cell that a dead sender was filling. Its published ones are read. */
void xfi_cells_reclaim(struct xfi_inbox *inbox, uint32_t sender_index)
{
	for (size_t which = 0; which < XFI_HOME_TINY_CELLS; which++)
		free_if_owned(home_tiny(inbox, sender_index, which), sender_index);
	free_if_owned(home_large(inbox, sender_index), sender_index);
	free_if_owned(xfi_cell_at(inbox, atomic_load(&inbox->senders[sender_index].claiming), 0),
		      sender_index);
}
