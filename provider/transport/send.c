// SPDX-License-Identifier: MIT
/*
 * Sending in general: messages that wait for an answer, for a cell, or for their receive.
 *
 * A message goes by reference, and stays in our memory until the receiver fetches it, if it is too
 * large for a cell, if no cell of its size is free, or if the receiver holds us back.
 */
#include "transport/send.h"

/* Whether the peer has taken in every message that we sent to it, and none is pending */
bool xfi_fence_is_clear(const struct xfi_peer *peer)
{
	return TAILQ_EMPTY(&peer->backlog) && TAILQ_EMPTY(&peer->unanswered) &&
	       (!peer->last_message || atomic_load(&peer->last_message->owner) != peer->cell_owner);
}

static bool post_notice(struct xfi_peer *peer, struct xfi_pending *pending)
{
	struct xfi_cell *cell = atomic_load(&peer->inbox->notices_held) ?
					NULL :
					xfi_cell_claim(peer, pending->record.body_size);

	if (!cell)
		return false;
	cell->record = pending->record;
	memcpy(cell->body, pending->keys, pending->record.body_size);
	xfi_cell_publish_other(peer, cell);
	xfi_pending_finish(pending, 0);
	return true;
}

static struct xfi_cell *write_by_value(struct xfi_peer *peer, const struct xfi_pending *pending)
{
	size_t length = pending->record.length;
	struct xfi_cell *cell;

	if (length > XFI_INJECT_SIZE || xfi_is_held_by(peer))
		return NULL;
	cell = xfi_cell_claim(peer, length);
	if (!cell)
		return NULL;
	cell->record = pending->record;
	xfi_gather(cell->body, &(struct xfi_cursor){ pending->iov, 0 }, length);
	return cell;
}

static struct xfi_cell *write_by_reference(struct xfi_peer *peer, const struct xfi_pending *pending)
{
	size_t body_size = pending->iov_count * sizeof(struct xfi_range);
	struct xfi_cell *cell = xfi_cell_claim(peer, body_size);

	if (!cell)
		return NULL;
	cell->record = pending->record;
	cell->record.flags |= XFI_RECORD_BY_REFERENCE;
	cell->record.body_size = body_size;
	for (size_t i = 0; i < pending->iov_count; i++)
		((struct xfi_range *)cell->body)[i] = (struct xfi_range){
			(uintptr_t)pending->iov[i].iov_base, pending->iov[i].iov_len
		};
	return cell;
}

static bool post_message(struct xfi_peer *peer, struct xfi_pending *pending)
{
	struct xfi_cell *cell = write_by_value(peer, pending);

	if (cell && !(pending->flags & XFI_ANSWERED_LEVELS)) {
		xfi_pending_finish(pending, xfi_send_publish(peer, cell));
		return true;
	}
	if (!cell)
		cell = write_by_reference(peer, pending);
	if (!cell)
		return false;
	cell->record.pending = pending->number;
	xfi_pending_posted(pending);
	xfi_cell_publish_message(peer, cell);
	return true;
}

/* Posts as much of the backlog as there is room for, and asks to hear of more room. */
void xfi_backlog_flush(struct xfi_peer *peer)
{
	struct xfi_pending *pending;

	while (!peer->awaits_room && (pending = TAILQ_FIRST(&peer->backlog))) {
		bool is_notice = pending->record.kind >= XFI_MESSAGE_KINDS;

		if (is_notice ? post_notice(peer, pending) : post_message(peer, pending))
			continue;
		LIST_INSERT_HEAD(&peer->ep->awaiting_room, peer, room_link);
		peer->awaits_room = true;
		xfi_cells_await(peer, is_notice);
	}
}

/* Some peer has room. Those that do not are put back at the head of the list. */
void xfi_backlogs_flush(struct xfi_ep *ep)
{
	struct xfi_peer *next;

	for (struct xfi_peer *peer = LIST_FIRST(&ep->awaiting_room); peer; peer = next) {
		next = LIST_NEXT(peer, room_link);
		LIST_REMOVE(peer, room_link);
		peer->awaits_room = false;
		xfi_backlog_flush(peer);
	}
}

/* Small messages are buffered by the receiver, and large ones only if that is all that is asked. */
static bool may_complete_unmatched(uint64_t flags, size_t length)
{
	if (length > XFI_INJECT_SIZE)
		return (flags & XFI_COMPLETION_LEVELS) == FI_INJECT_COMPLETE;
	return !(flags & FI_MATCH_COMPLETE);
}

static int add_to_backlog(struct xfi_peer *peer, const struct xfi_send *send, size_t length)
{
	struct xfi_pending *pending;
	char *copy = NULL;

	if (send->flags & FI_INJECT && length) {
		copy = malloc(length);
		if (!copy)
			return -FI_ENOMEM;
		xfi_gather(copy, &(struct xfi_cursor){ send->iov, 0 }, length);
	}
	pending = xfi_pending_start(peer, xfi_send_kind(send), send->flags, send->context);
	pending->record = xfi_send_record(send, length);
	if (may_complete_unmatched(send->flags, length))
		pending->record.flags |= XFI_RECORD_ANSWER_EARLY;
	pending->copy = copy;
	pending->iov_count = copy ? 1 : send->iov_count;
	for (size_t i = 0; i < pending->iov_count; i++)
		pending->iov[i] = copy ? (struct iovec){ copy, length } : send->iov[i];
	xfi_backlog_flush(peer);
	return 0;
}

/*
 * Tells the receiver of a message that we must refuse. If a receive is posted for it, the receiver
 * invites it, and the application's next try gets past every limit.
 */
static void offer(struct xfi_peer *peer, const struct xfi_send *send)
{
	struct xfi_cell *cell = TAILQ_EMPTY(&peer->backlog) ? xfi_cell_claim_at_home(peer) : NULL;

	if (!cell)
		return;
	cell->record = (struct xfi_record){ .kind = send->kind,
					    .flags = XFI_RECORD_OFFER,
					    .tag = send->tag };
	xfi_cell_publish_other(peer, cell);
}

static bool is_invited(const struct xfi_peer *peer, const struct xfi_send *send)
{
	return atomic_load(&peer->our_entry->invited) == send->kind + 1 &&
	       atomic_load(&peer->our_entry->invited_tag) == send->tag;
}

static int accept_or_offer(struct xfi_peer *peer, const struct xfi_send *send, size_t length,
			   bool invited)
{
	bool held = !invited && xfi_is_held_by(peer);

	if (!held && xfi_send_at_once(peer, send, length))
		return 0;
	/* Its caller cannot learn when it has gone, and might close the endpoint with it here. */
	if (xfi_is_plain_inject(send->flags) && !(send->flags & XFI_ANSWERED_LEVELS)) {
		if (held)
			offer(peer, send);
		return -FI_EAGAIN;
	}
	if (xfi_pending_reserve(peer->ep, invited ? XFI_MAX_PENDING : XFI_TX_SIZE))
		return add_to_backlog(peer, send, length);
	offer(peer, send);
	return -FI_EAGAIN;
}

int xfi_send_generally(struct xfi_peer *peer, const struct xfi_send *send, size_t length)
{
	bool invited;
	int ret;

	if (!peer->inbox) {
		xfi_complete_tx(peer->ep, xfi_send_kind(send), send->flags, send->context,
				peer->error);
		return 0;
	}
	if (xfi_sender_join(peer) || (send->flags & FI_FENCE && !xfi_fence_is_clear(peer)))
		return -FI_EAGAIN;
	/* An application that only posts should not fall ever further behind. */
	if (peer->awaits_room &&
	    atomic_fetch_and(&peer->ep->inbox->requests, ~XFI_REQUEST_ROOM) & XFI_REQUEST_ROOM)
		xfi_backlogs_flush(peer->ep);
	invited = is_invited(peer, send);
	ret = accept_or_offer(peer, send, length, invited);
	if (!ret && invited)
		atomic_store(&peer->our_entry->invited, 0);
	return ret;
}
