// SPDX-License-Identifier: MIT
/*
 * Keeping the messages that no receive has matched, within the domain's limit.
 *
 * Past the limit, a sender with more than a small share is held: its further messages come by
 * reference, and we keep only their records. So every message can still be matched, in order, and
 * the sender runs out of pending operations instead of us running out of memory.
 */
#include "transport/transport.h"

/* What each sender may have kept, whatever the others have */
#define SENDER_SHARE (16U << 10)

static size_t footprint(size_t body_size)
{
	return sizeof(struct xfi_message) + body_size;
}

static bool has_room(const struct xfi_peer *peer, uint64_t bytes)
{
	return peer->ep->unexpected_bytes + bytes <= peer->ep->domain->unexpected_limit ||
	       peer->unexpected_bytes + bytes <= SENDER_SHARE;
}

/* How far below the limit we must be before held senders go on, so that they do not stutter */
static uint64_t margin(const struct xfi_ep *ep)
{
	return ep->domain->unexpected_limit / 8;
}

static void hold(struct xfi_peer *peer)
{
	if (peer->held || !peer->its_entry)
		return;
	peer->held = true;
	LIST_INSERT_HEAD(&peer->ep->held_senders, peer, held_link);
	atomic_store(&peer->its_entry->held, 1);
}

void xfi_sender_release(struct xfi_peer *peer)
{
	if (!peer->held)
		return;
	peer->held = false;
	LIST_REMOVE(peer, held_link);
	atomic_store(&peer->its_entry->held, 0);
}

/* Whether its sender waits only for us to have room for the data */
static bool is_unfetched(const struct xfi_record *record)
{
	return record->flags & XFI_RECORD_BY_REFERENCE && record->flags & XFI_RECORD_ANSWER_EARLY;
}

static struct xfi_message *make(struct xfi_peer *peer, const struct xfi_record *record,
				size_t body_size)
{
	struct xfi_message *message = malloc(footprint(body_size));

	if (!message)
		return NULL;
	message->peer = peer;
	message->claimed = false;
	message->record = *record;
	message->record.body_size = body_size;
	peer->references++;
	peer->unexpected_bytes += footprint(body_size);
	peer->ep->unexpected_bytes += footprint(body_size);
	return message;
}

static void destroy(struct xfi_message *message)
{
	struct xfi_peer *peer = message->peer;

	peer->unexpected_bytes -= footprint(message->record.body_size);
	peer->ep->unexpected_bytes -= footprint(message->record.body_size);
	if (peer->unexpected_bytes <= SENDER_SHARE / 2)
		xfi_sender_release(peer);
	xfi_peer_put(peer);
	free(message);
}

static void answer_early(struct xfi_message *message)
{
	if (message->record.pending)
		xfi_answer(message->peer, message->record.pending, 0);
	message->record.pending = 0;
}

/* Takes it out of the queues that matching searches. */
static void unlist(struct xfi_message *message)
{
	struct xfi_peer *peer = message->peer;

	TAILQ_REMOVE(&peer->ep->queues[message->record.kind].unexpected, message, link);
	TAILQ_REMOVE(&peer->queues[message->record.kind].unexpected, message, peer_link);
	if (is_unfetched(&message->record))
		TAILQ_REMOVE(&peer->ep->unfetched, message, fetch_link);
}

/* It has been received or discarded. Call xfi_unexpected_refill() before the lock is dropped. */
void xfi_unexpected_forget(struct xfi_message *message)
{
	if (message->claimed)
		TAILQ_REMOVE(&message->peer->ep->claimed, message, link);
	else
		unlist(message);
	destroy(message);
}

/* From now on it is not fetched until it is received, which reports any error to both sides. */
static void leave_with_sender(struct xfi_message *message)
{
	TAILQ_REMOVE(&message->peer->ep->unfetched, message, fetch_link);
	message->record.flags &= ~XFI_RECORD_ANSWER_EARLY;
}

/* Replaces an unfetched message by one that has the data, which completes the send. */
static void fetch(struct xfi_message *old)
{
	struct xfi_peer *peer = old->peer;
	size_t length = old->record.length, kind = old->record.kind;
	struct xfi_message *message = make(peer, &old->record, length);

	if (!message || xfi_fetch(peer, &old->record, old->body,
				  &(struct iovec){ message->body, length }, length)) {
		if (message)
			destroy(message);
		leave_with_sender(old);
		return;
	}
	message->record.flags &= ~XFI_RECORD_BY_REFERENCE;
	TAILQ_INSERT_AFTER(&peer->ep->queues[kind].unexpected, old, message, link);
	TAILQ_INSERT_AFTER(&peer->queues[kind].unexpected, old, message, peer_link);
	xfi_unexpected_forget(old);
	answer_early(message);
}

static void fetch_if_there_is_room(struct xfi_message *message)
{
	struct xfi_peer *peer = message->peer;
	uint64_t length = message->record.length;

	TAILQ_INSERT_TAIL(&peer->ep->unfetched, message, fetch_link);
	if (length <= UINT32_MAX && has_room(peer, length) && !peer->held)
		fetch(message);
	else if (length > UINT32_MAX || length > margin(peer->ep))
		leave_with_sender(message); /* a refill might never find room for it */
	else
		hold(peer);
}

/* False if memory ran out. */
bool xfi_unexpected_keep(struct xfi_peer *peer, const struct xfi_record *record, const void *body)
{
	struct xfi_message *message = make(peer, record, record->body_size);

	if (!message)
		return false;
	memcpy(message->body, body, record->body_size);
	TAILQ_INSERT_TAIL(&peer->ep->queues[record->kind].unexpected, message, link);
	TAILQ_INSERT_TAIL(&peer->queues[record->kind].unexpected, message, peer_link);
	if (is_unfetched(record))
		fetch_if_there_is_room(message);
	else if (record->flags & XFI_RECORD_ANSWER_EARLY)
		answer_early(message);
	if (!has_room(peer, 0))
		hold(peer);
	return true;
}

/* For FI_CLAIM: only a receive with this context can have it now. */
void xfi_unexpected_claim(struct xfi_message *message, const void *claimant)
{
	unlist(message);
	message->claimed = true;
	message->claimant = claimant;
	TAILQ_INSERT_TAIL(&message->peer->ep->claimed, message, link);
}

/* Uses the room that receives have made: first for sends that wait, and then for new ones. */
void xfi_unexpected_refill(struct xfi_ep *ep)
{
	uint64_t low = ep->domain->unexpected_limit - margin(ep);
	struct xfi_message *next;

	for (struct xfi_message *message = TAILQ_FIRST(&ep->unfetched);
	     message && ep->unexpected_bytes <= low; message = next) {
		next = TAILQ_NEXT(message, fetch_link);
		fetch(message);
	}
	while (ep->unexpected_bytes <= low && !LIST_EMPTY(&ep->held_senders))
		xfi_sender_release(LIST_FIRST(&ep->held_senders));
}

void xfi_unexpected_close(struct xfi_ep *ep)
{
	struct xfi_message *next;

	for (size_t kind = 0; kind < XFI_MESSAGE_KINDS; kind++)
		TAILQ_CONCAT(&ep->claimed, &ep->queues[kind].unexpected, link);
	for (struct xfi_message *message = TAILQ_FIRST(&ep->claimed); message; message = next) {
		next = TAILQ_NEXT(message, link);
		free(message);
	}
}
