// SPDX-License-Identifier: MIT
/*
 * Pending operations: those that have been accepted and cannot complete yet.
 *
 * One starts in its peer's backlog, where it waits for a cell. If its record asks for an answer, it
 * then moves to the peer's `unanswered`. Each has a place for that answer in its own endpoint's
 * inbox, so answering never has to wait for room.
 */
#include "core/completion.h"
#include "transport/transport.h"

static bool make_one(struct xfi_ep *ep)
{
	struct xfi_pending *pending = calloc(1, sizeof(*pending));

	if (!pending)
		return false;
	pending->number = ep->pendings_made;
	ep->pendings[ep->pendings_made++] = pending;
	TAILQ_INSERT_HEAD(&ep->spare_pendings, pending, link);
	return true;
}

/* Makes sure that xfi_pending_start() has one to give, unless `limit` are in use. */
bool xfi_pending_reserve(struct xfi_ep *ep, size_t limit)
{
	return ep->pending_count < limit && (!TAILQ_EMPTY(&ep->spare_pendings) || make_one(ep));
}

/* Puts it at the end of the backlog. The caller fills in the record and its body. */
struct xfi_pending *xfi_pending_start(struct xfi_peer *peer, uint64_t kind, uint64_t flags,
				      void *context)
{
	struct xfi_ep *ep = peer->ep;
	struct xfi_pending *pending = TAILQ_FIRST(&ep->spare_pendings);

	TAILQ_REMOVE(&ep->spare_pendings, pending, link);
	TAILQ_INSERT_TAIL(&peer->backlog, pending, link);
	ep->pending_count++;
	/* A new number for each use, so that a stale answer fits nothing */
	do
		pending->number += XFI_LOW_HALF + 1;
	while (pending->number <= XFI_LOW_HALF);
	atomic_store_explicit(&ep->inbox->answers[pending->number & XFI_LOW_HALF], 0,
			      memory_order_relaxed);
	pending->peer = peer;
	pending->kind = kind;
	pending->flags = flags;
	pending->context = context;
	return pending;
}

/* Its record is going to the peer, with a request for an answer. */
void xfi_pending_posted(struct xfi_pending *pending)
{
	TAILQ_REMOVE(&pending->peer->backlog, pending, link);
	TAILQ_INSERT_TAIL(&pending->peer->unanswered, pending, link);
	pending->posted = true;
}

void xfi_pending_finish(struct xfi_pending *pending, int error)
{
	struct xfi_peer *peer = pending->peer;
	struct xfi_ep *ep = peer->ep;

	xfi_complete_tx(ep, pending->kind, pending->flags, pending->context, error);
	TAILQ_REMOVE(pending->posted ? &peer->unanswered : &peer->backlog, pending, link);
	TAILQ_INSERT_HEAD(&ep->spare_pendings, pending, link);
	ep->pending_count--;
	pending->posted = false;
	free(pending->copy);
	pending->copy = NULL;
}

/* At the receiver. `number` is from the peer's record. */
void xfi_answer(struct xfi_peer *peer, uint32_t number, int error)
{
	uint32_t index = number & XFI_LOW_HALF;

	if (!peer->inbox || index >= XFI_MAX_PENDING)
		return;
	atomic_store_explicit(&peer->inbox->answers[index], (number & ~XFI_LOW_HALF) | -error,
			      memory_order_release);
	xfi_bit_set(peer->inbox->answered, index);
	xfi_peer_request(peer, XFI_REQUEST_ANSWERS);
}

static bool finish_if_answered(struct xfi_ep *ep, struct xfi_pending *pending)
{
	uint32_t answer = atomic_load(&ep->inbox->answers[pending->number & XFI_LOW_HALF]);

	if (!pending->posted || (answer ^ pending->number) & ~XFI_LOW_HALF)
		return false;
	xfi_pending_finish(pending, -(int)(answer & XFI_LOW_HALF));
	return true;
}

void xfi_answers_collect(struct xfi_ep *ep)
{
	for (size_t word = 0; word * 64 < ep->pendings_made; word++) {
		for (uint64_t bits = xfi_bits_take(&ep->inbox->answered[word]); bits;
		     bits &= bits - 1) {
			struct xfi_pending *pending =
				ep->pendings[word * 64 + __builtin_ctzll(bits)];

			if (pending)
				finish_if_answered(ep, pending);
		}
	}
}

/* Ends the operations on a peer that is gone: by its answer if it gave one, and else in error. */
void xfi_pendings_fail(struct xfi_peer *peer)
{
	struct xfi_pending *pending;

	while ((pending = TAILQ_FIRST(&peer->unanswered)))
		if (!finish_if_answered(peer->ep, pending))
			xfi_pending_finish(pending, peer->error);
	while ((pending = TAILQ_FIRST(&peer->backlog)))
		xfi_pending_finish(pending, peer->error);
	if (peer->awaits_room)
		LIST_REMOVE(peer, room_link);
	peer->awaits_room = false;
}

void xfi_pendings_close(struct xfi_ep *ep)
{
	for (size_t index = 0; index < ep->pendings_made; index++) {
		free(ep->pendings[index]->copy);
		free(ep->pendings[index]);
	}
}
