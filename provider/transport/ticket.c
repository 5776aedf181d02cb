// SPDX-License-Identifier: MIT
/*
 * Tickets: sends that wait for their receiver. Each has a place for its answer in the sender's
 * inbox, so answering never has to wait for room.
 */
#include "transport/transport.h"
#include "core/completion.h"

/* The caller has seen that ep->open_tickets is below XFI_TICKETS. Never gives 0. */
uint32_t xfi_ticket_issue(struct xfi_peer *peer, uint64_t kind, uint64_t flags, void *context)
{
	struct xfi_ep *ep = peer->ep;
	struct xfi_ticket *ticket = SLIST_FIRST(&ep->free_tickets);

	if (ticket) {
		SLIST_REMOVE_HEAD(&ep->free_tickets, link);
	} else {
		ticket = &ep->tickets[ep->tickets_made];
		ticket->number = ep->tickets_made++;
	}
	/* A new number for each use, so that a stale answer fits no ticket */
	do
		ticket->number += XFI_TICKETS;
	while (!ticket->number);
	ticket->peer = peer;
	ticket->kind = kind;
	ticket->flags = flags;
	ticket->context = context;
	peer->open_tickets++;
	ep->open_tickets++;
	return ticket->number;
}

void xfi_ticket_answer(struct xfi_peer *peer, uint32_t number, int error)
{
	uint32_t index = number % XFI_TICKETS;

	if (!peer->inbox)
		return;
	atomic_store_explicit(&peer->inbox->answers[index], (uint64_t)number << 32 | error,
			      memory_order_release);
	atomic_fetch_or(&peer->inbox->answered[index / 64], 1ULL << index % 64);
	xfi_peer_wake(peer, XFI_NEWS_INBOX);
}

static void finish(struct xfi_ep *ep, struct xfi_ticket *ticket, int error)
{
	xfi_complete_tx(ep, ticket->kind, ticket->flags, ticket->context, error);
	ticket->peer->open_tickets--;
	ticket->peer = NULL;
	ep->open_tickets--;
	SLIST_INSERT_HEAD(&ep->free_tickets, ticket, link);
}

static void read_answer(struct xfi_ep *ep, size_t index)
{
	uint64_t answer = atomic_load(&ep->inbox->answers[index]);
	struct xfi_ticket *ticket = &ep->tickets[index];

	if (ticket->peer && answer >> 32 == ticket->number)
		finish(ep, ticket, (uint16_t)answer);
}

void xfi_tickets_collect(struct xfi_ep *ep)
{
	for (size_t word = 0; word * 64 < ep->tickets_made; word++) {
		_Atomic uint64_t *answered = &ep->inbox->answered[word];

		if (!atomic_load(answered))
			continue;
		for (uint64_t bits = atomic_exchange(answered, 0); bits; bits &= bits - 1)
			read_answer(ep, word * 64 + __builtin_ctzll(bits));
	}
}

/* Ends the tickets of a peer that is gone: by its answer if it gave one, and else in error. */
void xfi_tickets_fail(struct xfi_peer *peer)
{
	struct xfi_ep *ep = peer->ep;

	for (size_t index = 0; peer->open_tickets; index++) {
		if (ep->tickets[index].peer == peer)
			read_answer(ep, index);
		if (ep->tickets[index].peer == peer)
			finish(ep, &ep->tickets[index], peer->error);
	}
}
