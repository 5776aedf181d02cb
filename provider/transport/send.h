/* SPDX-License-Identifier: MIT */
/* Sending a message: the common case, in which it is copied into a cell and completes at once */
#ifndef XFI_SEND_H
#define XFI_SEND_H

#include "core/completion.h"
#include "core/iov.h"
#include "transport/cell.h"

/* Completion levels that need an answer from the receiver */
#define XFI_ANSWERED_LEVELS (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)

struct xfi_send {
	enum xfi_record_kind kind;
	const struct iovec *iov;
	size_t iov_count;
	fi_addr_t destination;
	uint64_t tag;
	uint64_t data;
	uint64_t flags;
	void *context;
};

int xfi_send_generally(struct xfi_peer *peer, const struct xfi_send *send, size_t length);

XFI_INLINE uint64_t xfi_send_kind(const struct xfi_send *send)
{
	return FI_SEND | (send->kind == XFI_RECORD_TAGGED ? FI_TAGGED : FI_MSG);
}

/* For a message that travels in its cell */
XFI_INLINE struct xfi_record xfi_send_record(const struct xfi_send *send, size_t length)
{
	return (struct xfi_record){
		.kind = send->kind,
		.flags = send->flags & FI_REMOTE_CQ_DATA ? XFI_RECORD_HAS_DATA : 0,
		.body_size = length,
		.length = length,
		.tag = send->tag,
		.data = send->flags & FI_REMOTE_CQ_DATA ? send->data : 0,
	};
}

/* Gives the error for the message's completion. */
XFI_INLINE int xfi_send_publish(struct xfi_peer *peer, struct xfi_cell *cell)
{
	/* Before publishing: after it the receiver may take the message and leave. */
	int error = xfi_reached(peer->ep->domain, cell) ? 0 : peer->error;

	xfi_cell_publish_message(peer, cell);
	return error;
}

/* False, with nothing done, if the send has to wait for anything. */
XFI_INLINE bool xfi_send_at_once(struct xfi_peer *peer, const struct xfi_send *send, size_t length)
{
	struct xfi_cell *cell;

	if (length > XFI_INJECT_SIZE || send->flags & XFI_ANSWERED_LEVELS ||
	    unlikely(!TAILQ_EMPTY(&peer->backlog)))
		return false;
	cell = xfi_cell_claim(peer, length);
	if (unlikely(!cell))
		return false;
	cell->record = xfi_send_record(send, length);
	if (send->iov_count == 1)
		xfi_copy(cell->body, send->iov->iov_base, length);
	else
		xfi_gather(cell->body, &(struct xfi_cursor){ send->iov, 0 }, length);
	xfi_complete_tx(peer->ep, xfi_send_kind(send), send->flags, send->context,
			xfi_send_publish(peer, cell));
	return true;
}

static inline bool xfi_is_held_by(const struct xfi_peer *peer)
{
	return atomic_load_explicit(&peer->our_entry->held, memory_order_relaxed);
}

/* Gives 0 once the send is accepted: its outcome is then in its completion. */
XFI_INLINE int xfi_send(struct xfi_peer *peer, const struct xfi_send *send, size_t length)
{
	if (unlikely(!peer->our_entry || send->flags & FI_FENCE || xfi_is_held_by(peer) ||
		     !xfi_send_at_once(peer, send, length))) {
		/* A copy, so that the original can stay in registers in the common case */
		struct xfi_send copy = *send;

		return xfi_send_generally(peer, &copy, length);
	}
	return 0;
}

#endif /* XFI_SEND_H */
