// SPDX-License-Identifier: MIT
/*
 * Matching messages with receives, each in the order in which they came.
 *
 * Receives that name a source, and the messages of each source, are queued with that peer. So
 * neither search passes over what belongs to other peers.
 */
#include "core/completion.h"
#include "core/iov.h"
#include "transport/transport.h"

struct xfi_receive {
	TAILQ_ENTRY(xfi_receive) link;
	struct xfi_receives *queue; /* that it is posted in */
	uint64_t serial; /* orders the receives of different queues */
	struct xfi_selector selector;
	uint64_t flags;
	void *context;
	size_t room;
	struct iovec iov[XFI_IOV_LIMIT];
};

static bool selects(const struct xfi_selector *selector, const struct xfi_record *record)
{
	return !((selector->tag ^ record->tag) & ~selector->ignore);
}

static uint64_t receive_flags(enum xfi_record_kind kind)
{
	return FI_RECV | (kind == XFI_RECORD_TAGGED ? FI_TAGGED : FI_MSG);
}

XFI_INLINE struct xfi_completion describe(struct xfi_peer *peer, const struct xfi_record *record,
					  void *context)
{
	return (struct xfi_completion){
		.entry = {
			.op_context = context,
			.flags = receive_flags(record->kind) |
				 (record->flags & XFI_RECORD_HAS_DATA ? FI_REMOTE_CQ_DATA : 0),
			.len = record->length,
			.data = record->data,
			.tag = record->tag,
		},
		.source = peer->ep->caps & FI_SOURCE ? xfi_peer_address(peer) : FI_ADDR_NOTAVAIL,
	};
}

XFI_INLINE void complete(struct xfi_ep *ep, struct xfi_completion completion, uint64_t flags)
{
	/* The release of a multi-receive buffer has to be heard of. */
	if ((flags & FI_COMPLETION || completion.error || completion.entry.flags & FI_MULTI_RECV) &&
	    ep->rx.cq)
		xfi_cq_write(ep->rx.cq, completion);
	xfi_cntr_count(ep->cntrs[XFI_CNTR_RECV], completion.error);
}

/* Returns whether the receive is used up. */
static bool deliver(struct xfi_receive *receive, struct xfi_peer *peer,
		    const struct xfi_record *record, const void *body)
{
	size_t length = xfi_min(record->length, receive->room);
	struct xfi_completion completion;
	bool used_up = true;
	int error = 0;

	if (record->flags & XFI_RECORD_BY_REFERENCE)
		error = xfi_fetch(peer, record, body, receive->iov, length);
	else if (length <= receive->iov[0].iov_len)
		xfi_copy(receive->iov[0].iov_base, body, length);
	else
		xfi_scatter(&(struct xfi_cursor){ receive->iov, 0 }, body, length);
	if (record->pending)
		xfi_answer(peer, record->pending, error);

	completion = describe(peer, record, receive->context);
	completion.entry.buf = receive->iov[0].iov_base;
	if (unlikely(error)) {
		completion.error = error;
		completion.entry.len = 0;
	} else if (unlikely(length < record->length)) {
		completion.error = -FI_ETRUNC;
		completion.entry.len = length;
		completion.overflow = record->length - length;
	}
	if (receive->flags & FI_MULTI_RECV) {
		receive->room -= length;
		receive->iov[0] = (struct iovec){ (char *)receive->iov[0].iov_base + length,
						  receive->room };
		used_up = !receive->room || receive->room < peer->ep->min_multi_recv;
		if (used_up)
			completion.entry.flags |= FI_MULTI_RECV;
	}
	complete(peer->ep, completion, receive->flags);
	return used_up;
}

static void retire(struct xfi_ep *ep, struct xfi_receive *receive)
{
	TAILQ_REMOVE(receive->queue, receive, link);
	TAILQ_INSERT_HEAD(&ep->spare_receives, receive, link);
	ep->posted_count--;
}

static void fail(struct xfi_ep *ep, enum xfi_record_kind kind, struct xfi_receive *receive,
		 int error)
{
	struct xfi_completion completion = {
		.entry = {
			.op_context = receive->context,
			.flags = receive_flags(kind) | (receive->flags & FI_MULTI_RECV),
			.tag = receive->selector.tag,
		},
		.source = FI_ADDR_NOTAVAIL,
		.error = error,
	};

	complete(ep, completion, 0);
	retire(ep, receive);
}

/* The oldest that fits, of the receives for this peer and those for any */
XFI_INLINE struct xfi_receive *find_receive(struct xfi_peer *peer, const struct xfi_record *record)
{
	struct xfi_receive *open = TAILQ_FIRST(&peer->ep->queues[record->kind].posted);
	struct xfi_receive *directed = TAILQ_FIRST(&peer->queues[record->kind].posted);

	while (open || directed) {
		struct xfi_receive *receive;

		if (!directed || (open && open->serial < directed->serial)) {
			receive = open;
			open = TAILQ_NEXT(open, link);
		} else {
			receive = directed;
			directed = TAILQ_NEXT(directed, link);
		}
		if (selects(&receive->selector, record))
			return receive;
	}
	return NULL;
}

/* False if the message can be neither delivered nor kept. */
bool xfi_match_arrival(struct xfi_peer *peer, const struct xfi_record *record, const void *body)
{
	struct xfi_receive *receive = find_receive(peer, record);

	if (!receive)
		return xfi_unexpected_keep(peer, record, body);
	if (deliver(receive, peer, record, body))
		retire(peer->ep, receive);
	return true;
}

/* A program that polls by FI_PEEK posts its receive only once the message is here. */
static bool take_vain_peek(struct xfi_peer *peer, const struct xfi_record *offer)
{
	struct xfi_ep *ep = peer->ep;

	if (!ep->vain_peek.valid || offer->kind != XFI_RECORD_TAGGED ||
	    (ep->vain_peek.source && ep->vain_peek.source != peer->name.segment) ||
	    !selects(&ep->vain_peek.selector, offer))
		return false;
	ep->vain_peek.valid = false;
	return true;
}

/* Invites a message that its sender has had to refuse, if the application is waiting for it. */
void xfi_match_offer(struct xfi_peer *peer, const struct xfi_record *offer)
{
	if (!peer->its_entry || (!find_receive(peer, offer) && !take_vain_peek(peer, offer)))
		return;
	atomic_store(&peer->its_entry->invited_tag, offer->tag);
	atomic_store(&peer->its_entry->invited, offer->kind + 1);
}

XFI_INLINE int prepare(const struct xfi_receive_request *request, struct xfi_receive *receive)
{
	if (!xfi_iov_length(request->iov, request->iov_count, &receive->room) ||
	    (request->flags & FI_MULTI_RECV && request->iov_count != 1))
		return -FI_EINVAL;
	receive->selector = (struct xfi_selector){ request->tag, request->ignore };
	receive->flags = request->flags;
	receive->context = request->context;
	receive->iov[0] = request->iov_count ? request->iov[0] : (struct iovec){ 0 };
	for (size_t i = 1; i < request->iov_count; i++)
		receive->iov[i] = request->iov[i];
	return 0;
}

static struct xfi_match_queue *queue_for(struct xfi_ep *ep, struct xfi_peer *source,
					 enum xfi_record_kind kind)
{
	return source ? &source->queues[kind] : &ep->queues[kind];
}

static struct xfi_message *next_message(const struct xfi_message *message, bool of_its_peer)
{
	return of_its_peer ? TAILQ_NEXT(message, peer_link) : TAILQ_NEXT(message, link);
}

/* The first that fits, from `message` on */
static struct xfi_message *find_message(struct xfi_message *message, bool of_its_peer,
					const struct xfi_selector *selector)
{
	while (message && !selects(selector, &message->record))
		message = next_message(message, of_its_peer);
	return message;
}

/* Returns whether the receive is used up. */
static bool take_unexpected(struct xfi_ep *ep, struct xfi_message *message, bool directed,
			    struct xfi_receive *receive)
{
	bool used_up = false;

	while (!used_up && (message = find_message(message, directed, &receive->selector))) {
		struct xfi_message *next = next_message(message, directed);

		used_up = deliver(receive, message->peer, &message->record, message->body);
		xfi_unexpected_forget(message);
		message = next;
	}
	xfi_unexpected_refill(ep);
	return used_up;
}

int xfi_match_post(struct xfi_ep *ep, enum xfi_record_kind kind,
		   const struct xfi_receive_request *request)
{
	struct xfi_peer *source = request->source;
	struct xfi_match_queue *queue = queue_for(ep, source, kind);
	struct xfi_receive *receive = TAILQ_FIRST(&ep->spare_receives);
	int ret;

	if (unlikely(ep->posted_count >= ep->posted_limit))
		return -FI_EAGAIN;
	if (unlikely(!receive)) {
		receive = malloc(sizeof(*receive));
		if (!receive)
			return -FI_ENOMEM;
		TAILQ_INSERT_HEAD(&ep->spare_receives, receive, link);
	}
	ret = prepare(request, receive);
	if (ret || (!TAILQ_EMPTY(&queue->unexpected) &&
		    take_unexpected(ep, TAILQ_FIRST(&queue->unexpected), source, receive)))
		return ret;
	TAILQ_REMOVE(&ep->spare_receives, receive, link);
	TAILQ_INSERT_TAIL(&queue->posted, receive, link);
	receive->queue = &queue->posted;
	receive->serial = ep->receive_serial++;
	ep->posted_count++;
	if (source && !source->inbox)
		fail(ep, kind, receive, source->error);
	return 0;
}

static void show(struct xfi_ep *ep, const struct xfi_message *message, void *context)
{
	xfi_cq_write(ep->rx.cq, describe(message->peer, &message->record, context));
}

static void discard(struct xfi_message *message)
{
	if (message->record.pending)
		xfi_answer(message->peer, message->record.pending, 0);
	xfi_unexpected_forget(message);
}

static void peek(struct xfi_ep *ep, struct xfi_peer *source, const struct xfi_receive *receive)
{
	struct xfi_messages *unexpected = &queue_for(ep, source, XFI_RECORD_TAGGED)->unexpected;
	struct xfi_message *message = find_message(TAILQ_FIRST(unexpected), source,
						   &receive->selector);

	ep->vain_peek.valid = !message;
	if (!message) {
		ep->vain_peek.source = source ? source->name.segment : 0;
		ep->vain_peek.selector = receive->selector;
		xfi_cq_write(ep->rx.cq, (struct xfi_completion){
						.entry = { .op_context = receive->context,
							   .flags = FI_RECV | FI_TAGGED,
							   .tag = receive->selector.tag },
						.source = FI_ADDR_NOTAVAIL,
						.error = -FI_ENOMSG,
					});
		return;
	}
	show(ep, message, receive->context);
	if (receive->flags & FI_DISCARD)
		discard(message);
	else if (receive->flags & FI_CLAIM)
		xfi_unexpected_claim(message, receive->context);
}

static int take_claimed(struct xfi_ep *ep, struct xfi_receive *receive)
{
	struct xfi_message *message;

	TAILQ_FOREACH(message, &ep->claimed, link)
		if (message->claimant == receive->context)
			break;
	if (!message)
		return -FI_EINVAL;
	if (receive->flags & FI_DISCARD) {
		show(ep, message, receive->context);
		discard(message);
	} else {
		deliver(receive, message->peer, &message->record, message->body);
		xfi_unexpected_forget(message);
	}
	return 0;
}

/* A tagged receive with FI_PEEK or FI_CLAIM */
int xfi_match_probe(struct xfi_ep *ep, const struct xfi_receive_request *request)
{
	struct xfi_receive receive;
	int ret = ep->rx.cq ? prepare(request, &receive) : -FI_ENOCQ;

	if (ret)
		return ret;
	if (request->flags & FI_PEEK)
		peek(ep, request->source, &receive);
	else
		ret = take_claimed(ep, &receive);
	xfi_unexpected_refill(ep);
	return ret;
}

/* Calls `visit` on the endpoint's queues and then on each peer's, until it returns true. */
static void visit_queues(struct xfi_ep *ep,
			 bool (*visit)(struct xfi_ep *ep, struct xfi_match_queue *queues,
				       const void *argument),
			 const void *argument)
{
	struct xfi_peer *peer;

	if (visit(ep, ep->queues, argument))
		return;
	for (size_t i = 0; i < count_of(ep->by_segment); i++)
		LIST_FOREACH(peer, &ep->by_segment[i], link)
			if (visit(ep, peer->queues, argument))
				return;
}

static bool cancel_in(struct xfi_ep *ep, struct xfi_match_queue *queues, const void *context)
{
	struct xfi_receive *receive;

	for (size_t kind = 0; kind < XFI_MESSAGE_KINDS; kind++) {
		TAILQ_FOREACH(receive, &queues[kind].posted, link) {
			if (receive->context == context) {
				fail(ep, kind, receive, -FI_ECANCELED);
				return true;
			}
		}
	}
	return false;
}

void xfi_match_cancel(struct xfi_ep *ep, const void *context)
{
	visit_queues(ep, cancel_in, context);
}

/* Fails the receives that only this peer, which is gone, could have matched. */
void xfi_match_fail(struct xfi_peer *peer)
{
	for (size_t kind = 0; kind < XFI_MESSAGE_KINDS; kind++)
		while (!TAILQ_EMPTY(&peer->queues[kind].posted))
			fail(peer->ep, kind, TAILQ_FIRST(&peer->queues[kind].posted), peer->error);
}

void xfi_match_open(struct xfi_ep *ep)
{
	for (size_t kind = 0; kind < XFI_MESSAGE_KINDS; kind++) {
		TAILQ_INIT(&ep->queues[kind].posted);
		TAILQ_INIT(&ep->queues[kind].unexpected);
	}
	TAILQ_INIT(&ep->claimed);
	TAILQ_INIT(&ep->unfetched);
	TAILQ_INIT(&ep->spare_receives);
}

static bool make_all_spare(struct xfi_ep *ep, struct xfi_match_queue *queues, const void *unused)
{
	for (size_t kind = 0; kind < XFI_MESSAGE_KINDS; kind++)
		TAILQ_CONCAT(&ep->spare_receives, &queues[kind].posted, link);
	return false;
}

void xfi_match_close(struct xfi_ep *ep)
{
	struct xfi_receive *next;

	visit_queues(ep, make_all_spare, NULL);
	for (struct xfi_receive *receive = TAILQ_FIRST(&ep->spare_receives); receive;
	     receive = next) {
		next = TAILQ_NEXT(receive, link);
		free(receive);
	}
	xfi_unexpected_close(ep);
}
