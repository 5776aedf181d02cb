// SPDX-License-Identifier: MIT
/* Matching messages with receives, each in the order in which they came */
#include "transport/transport.h"
#include "core/completion.h"
#include "core/iov.h"

/* Which messages a receive is for */
struct selector {
	uint64_t source; /* a segment, or 0 for any */
	uint64_t tag;
	uint64_t ignore;
};

struct xfi_receive {
	TAILQ_ENTRY(xfi_receive) link;
	struct selector selector;
	uint64_t flags;
	void *context;
	size_t room;
	struct iovec iov[XFI_IOV_LIMIT];
};

/* An unexpected message. A large one stays in its sender's buffer. */
struct xfi_message {
	TAILQ_ENTRY(xfi_message) link;
	struct xfi_peer *peer;
	const void *claimant;
	struct xfi_record record;
	alignas(struct xfi_span) char body[];
};

static bool selects(const struct selector *selector, const struct xfi_peer *peer,
		    const struct xfi_record *record)
{
	return !((selector->tag ^ record->tag) & ~selector->ignore) &&
	       (!selector->source || selector->source == peer->name.segment);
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
		error = xfi_fetch(peer, body, record->body_size / sizeof(struct xfi_span),
				  receive->iov, length);
	else if (length <= receive->iov[0].iov_len)
		xfi_copy(receive->iov[0].iov_base, body, length);
	else
		xfi_scatter(&(struct xfi_cursor){ receive->iov, 0 }, body, length);
	if (record->ticket)
		xfi_ticket_answer(peer, record->ticket, error);

	completion = describe(peer, record, receive->context);
	completion.entry.buf = receive->iov[0].iov_base;
	if (unlikely(error)) {
		completion.error = error;
		completion.entry.len = 0;
	} else if (unlikely(length < record->length)) {
		completion.error = FI_ETRUNC;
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

static void retire(struct xfi_ep *ep, enum xfi_record_kind kind, struct xfi_receive *receive)
{
	TAILQ_REMOVE(&ep->queues[kind].posted, receive, link);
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
	retire(ep, kind, receive);
}

static bool keep(struct xfi_peer *peer, const struct xfi_record *record, const void *body)
{
	struct xfi_message *message = malloc(sizeof(*message) + record->body_size);

	if (!message)
		return false;
	message->peer = peer;
	peer->references++;
	message->record = *record;
	memcpy(message->body, body, record->body_size);
	TAILQ_INSERT_TAIL(&peer->ep->queues[record->kind].unexpected, message, link);
	if (record->ticket && record->flags & XFI_RECORD_ANSWER_EARLY) {
		xfi_ticket_answer(peer, record->ticket, 0);
		message->record.ticket = 0;
	}
	return true;
}

static void forget(struct xfi_messages *list, struct xfi_message *message)
{
	TAILQ_REMOVE(list, message, link);
	xfi_peer_put(message->peer);
	free(message);
}

/* False if the message can be neither delivered nor kept. */
bool xfi_match_arrival(struct xfi_peer *peer, const struct xfi_record *record, const void *body)
{
	struct xfi_receive *receive;

	TAILQ_FOREACH(receive, &peer->ep->queues[record->kind].posted, link) {
		if (!selects(&receive->selector, peer, record))
			continue;
		if (deliver(receive, peer, record, body))
			retire(peer->ep, record->kind, receive);
		return true;
	}
	return keep(peer, record, body);
}

/* `source` becomes NULL if any will do. Connecting to it is what lets us notice its death. */
XFI_INLINE int prepare(struct xfi_ep *ep, const struct xfi_receive_request *request,
		       struct xfi_receive *receive, struct xfi_peer **source)
{
	*source = NULL;
	if (unlikely(!ep->enabled))
		return -FI_EOPBADSTATE;
	if (!xfi_iov_length(request->iov, request->iov_count, &receive->room) ||
	    (request->flags & FI_MULTI_RECV && request->iov_count != 1))
		return -FI_EINVAL;
	if (ep->caps & FI_DIRECTED_RECV && request->source != FI_ADDR_UNSPEC) {
		int ret = xfi_peer_resolve(ep, request->source, source);

		if (ret)
			return ret;
		if (!(*source)->inbox)
			xfi_channels_flush(ep, *source);
	}
	receive->selector = (struct selector){ *source ? (*source)->name.segment : 0, request->tag,
					       request->ignore };
	receive->flags = request->flags;
	receive->context = request->context;
	receive->iov[0] = request->iov_count ? request->iov[0] : (struct iovec){ 0 };
	for (size_t i = 1; i < request->iov_count; i++)
		receive->iov[i] = request->iov[i];
	return 0;
}

/* Returns whether the receive is used up. */
static bool take_unexpected(struct xfi_messages *unexpected, struct xfi_receive *receive)
{
	struct xfi_message *message, *next;
	bool used_up = false;

	for (message = TAILQ_FIRST(unexpected); message && !used_up; message = next) {
		next = TAILQ_NEXT(message, link);
		if (selects(&receive->selector, message->peer, &message->record)) {
			used_up = deliver(receive, message->peer, &message->record, message->body);
			forget(unexpected, message);
		}
	}
	return used_up;
}

int xfi_match_post(struct xfi_ep *ep, enum xfi_record_kind kind,
		   const struct xfi_receive_request *request)
{
	struct xfi_receive *receive = TAILQ_FIRST(&ep->spare_receives);
	struct xfi_match_queue *queue = &ep->queues[kind];
	struct xfi_peer *source;
	int ret;

	if (unlikely(ep->posted_count >= ep->posted_limit))
		return -FI_EAGAIN;
	if (unlikely(!receive)) {
		receive = malloc(sizeof(*receive));
		if (!receive)
			return -FI_ENOMEM;
		TAILQ_INSERT_HEAD(&ep->spare_receives, receive, link);
	}
	ret = prepare(ep, request, receive, &source);
	if (ret || take_unexpected(&queue->unexpected, receive))
		return ret;
	TAILQ_REMOVE(&ep->spare_receives, receive, link);
	TAILQ_INSERT_TAIL(&queue->posted, receive, link);
	ep->posted_count++;
	if (source && !source->inbox)
		fail(ep, kind, receive, source->error);
	return 0;
}

static void show(struct xfi_ep *ep, const struct xfi_message *message, void *context)
{
	xfi_cq_write(ep->rx.cq, describe(message->peer, &message->record, context));
}

static void discard(struct xfi_messages *list, struct xfi_message *message)
{
	if (message->record.ticket)
		xfi_ticket_answer(message->peer, message->record.ticket, 0);
	forget(list, message);
}

/* `error` is the answer if there is no such message. */
static void peek(struct xfi_ep *ep, const struct xfi_receive *receive, int error)
{
	struct xfi_messages *unexpected = &ep->queues[XFI_RECORD_TAGGED].unexpected;
	struct xfi_message *message;

	TAILQ_FOREACH(message, unexpected, link)
		if (selects(&receive->selector, message->peer, &message->record))
			break;
	if (!message) {
		xfi_cq_write(ep->rx.cq, (struct xfi_completion){
						.entry = { .op_context = receive->context,
							   .flags = FI_RECV | FI_TAGGED,
							   .tag = receive->selector.tag },
						.source = FI_ADDR_NOTAVAIL,
						.error = error,
					});
		return;
	}
	show(ep, message, receive->context);
	if (receive->flags & FI_DISCARD) {
		discard(unexpected, message);
	} else if (receive->flags & FI_CLAIM) {
		message->claimant = receive->context;
		TAILQ_REMOVE(unexpected, message, link);
		TAILQ_INSERT_TAIL(&ep->claimed, message, link);
	}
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
		discard(&ep->claimed, message);
	} else {
		deliver(receive, message->peer, &message->record, message->body);
		forget(&ep->claimed, message);
	}
	return 0;
}

/* A tagged receive with FI_PEEK or FI_CLAIM */
int xfi_match_probe(struct xfi_ep *ep, const struct xfi_receive_request *request)
{
	struct xfi_receive_request used = *request;
	struct xfi_receive receive;
	struct xfi_peer *source;
	int ret;

	if (!ep->rx.cq)
		return -FI_ENOCQ;
	/* Callers leave the fields unset that their kind of probe does not use. */
	if (used.flags & (FI_PEEK | FI_DISCARD))
		used.iov_count = 0;
	if (!(used.flags & FI_PEEK))
		used.source = FI_ADDR_UNSPEC;
	ret = prepare(ep, &used, &receive, &source);
	if (ret)
		return ret;
	if (!(used.flags & FI_PEEK))
		return take_claimed(ep, &receive);
	peek(ep, &receive, source && !source->inbox ? source->error : FI_ENOMSG);
	return 0;
}

void xfi_match_cancel(struct xfi_ep *ep, const void *context)
{
	struct xfi_receive *receive;

	for (size_t kind = 0; kind < count_of(ep->queues); kind++) {
		TAILQ_FOREACH(receive, &ep->queues[kind].posted, link) {
			if (receive->context == context) {
				fail(ep, kind, receive, FI_ECANCELED);
				return;
			}
		}
	}
}

/* Fails the receives that only this peer, which is gone, could have matched. */
void xfi_match_fail(struct xfi_peer *peer)
{
	struct xfi_receive *receive, *next;
	struct xfi_ep *ep = peer->ep;

	for (size_t kind = 0; kind < count_of(ep->queues); kind++) {
		for (receive = TAILQ_FIRST(&ep->queues[kind].posted); receive; receive = next) {
			next = TAILQ_NEXT(receive, link);
			if (receive->selector.source == peer->name.segment)
				fail(ep, kind, receive, peer->error);
		}
	}
}

void xfi_match_open(struct xfi_ep *ep)
{
	for (size_t kind = 0; kind < count_of(ep->queues); kind++) {
		TAILQ_INIT(&ep->queues[kind].posted);
		TAILQ_INIT(&ep->queues[kind].unexpected);
	}
	TAILQ_INIT(&ep->claimed);
	TAILQ_INIT(&ep->spare_receives);
}

void xfi_match_close(struct xfi_ep *ep)
{
	for (size_t kind = 0; kind < count_of(ep->queues); kind++) {
		TAILQ_CONCAT(&ep->spare_receives, &ep->queues[kind].posted, link);
		TAILQ_CONCAT(&ep->claimed, &ep->queues[kind].unexpected, link);
	}
	for (struct xfi_receive *receive = TAILQ_FIRST(&ep->spare_receives), *next; receive;
	     receive = next) {
		next = TAILQ_NEXT(receive, link);
		free(receive);
	}
	for (struct xfi_message *message = TAILQ_FIRST(&ep->claimed), *next; message;
	     message = next) {
		next = TAILQ_NEXT(message, link);
		free(message);
	}
}

/* At the target: a record of a write, for the endpoint's queue, the region's, or both */
void xfi_access_arrival(struct xfi_peer *peer, const struct xfi_record *record)
{
	const struct xfi_ep *ep = peer->ep;
	bool has_data = record->flags & XFI_RECORD_HAS_DATA;
	struct xfi_cq *region_cq = xfi_mr_cq(ep->domain, record->tag);
	struct xfi_completion completion = {
		.entry = {
			.flags = (record->kind == XFI_RECORD_WRITE ? FI_RMA : FI_ATOMIC) |
				 FI_REMOTE_WRITE | (has_data ? FI_REMOTE_CQ_DATA : 0),
			.len = record->length,
			.data = record->data,
		},
		.source = ep->caps & FI_SOURCE ? xfi_peer_address(peer) : FI_ADDR_NOTAVAIL,
	};

	if (region_cq)
		xfi_cq_write(region_cq, completion);
	if (has_data && ep->rx.cq && ep->rx.cq != region_cq)
		xfi_cq_write(ep->rx.cq, completion);
}

static void free_if_abandoned(struct xfi_ep *ep, uint32_t index)
{
	struct xfi_channel *channel = &ep->inbox->channels[index];
	uint64_t segment = atomic_load(&ep->inbox->senders[index]), permit;
	int ret = segment ? xrma_get(segment, 0, &permit, NULL) : -EINVAL;

	if (!ret)
		xrma_release(permit);
	if (ret != -ENOENT)
		return;
	/* It may have written a last record since we looked. */
	if (atomic_load(&channel->head) != atomic_load(&channel->tail)) {
		atomic_fetch_or(&ep->inbox->ready[index / 64], 1ULL << index % 64);
		return;
	}
	if (ep->by_channel[index])
		xfi_peer_put(ep->by_channel[index]);
	ep->by_channel[index] = NULL;
	atomic_store(&channel->head, 0);
	atomic_store(&channel->tail, 0);
	atomic_store(&ep->inbox->senders[index], 0);
}

static bool adopt(struct xfi_ep *ep, uint32_t index)
{
	struct xfi_name name = {
		.node = ep->name.node,
		.segment = atomic_load(&ep->inbox->senders[index]),
		.inbox = ep->inbox->channels[index].sender_inbox,
	};

	return !xfi_peer_get(ep, &name, &ep->by_channel[index]);
}

static bool is_sound(const struct xfi_record *record, uint64_t unread)
{
	if (record->kind > XFI_RECORD_ATOMIC || record->body_size > XFI_INJECT_SIZE ||
	    xfi_record_size(record->body_size) > unread || unread > XFI_RING_SIZE)
		return false;
	if (record->flags & XFI_RECORD_BY_REFERENCE)
		return record->body_size <= XFI_IOV_LIMIT * sizeof(struct xfi_span);
	return record->kind >= XFI_RECORD_WRITE || record->length == record->body_size;
}

/* False if memory ran out, and some records have to stay for later. */
static bool read_records(struct xfi_peer *peer, struct xfi_channel *channel, uint64_t head,
			 uint64_t tail)
{
	while (head != tail) {
		const char *start = channel->ring + (head % XFI_RING_SIZE & -XFI_CACHE_LINE);
		struct xfi_record record;

		memcpy(&record, start, sizeof(record));
		atomic_signal_fence(memory_order_seq_cst); /* what is checked is what is used */
		if (unlikely(!is_sound(&record, tail - head))) {
			XFI_WARN(FI_LOG_EP_DATA, "a peer's ring is corrupt, and is emptied\n");
			atomic_store(&channel->head, tail);
			break;
		}
		if (record.kind >= XFI_RECORD_WRITE)
			xfi_access_arrival(peer, &record);
		else if (!xfi_match_arrival(peer, &record, start + sizeof(record)))
			return false;
		head += xfi_record_size(record.body_size);
		atomic_store_explicit(&channel->head, head, memory_order_release);
	}
	return true;
}

static void drain(struct xfi_ep *ep, uint32_t index)
{
	struct xfi_channel *channel = &ep->inbox->channels[index];
	uint64_t head = atomic_load_explicit(&channel->head, memory_order_relaxed);
	uint64_t tail = atomic_load_explicit(&channel->tail, memory_order_acquire);

	if (head != tail && ((!ep->by_channel[index] && !adopt(ep, index)) ||
			     !read_records(ep->by_channel[index], channel, head, tail)))
		atomic_fetch_or(&ep->inbox->ready[index / 64], 1ULL << index % 64);
	else if (unlikely(!ep->by_channel[index] || !ep->by_channel[index]->inbox))
		free_if_abandoned(ep, index);
}

/* Reads the channels that one word of the inbox says are ready. */
void xfi_channels_drain(struct xfi_ep *ep, uint32_t word)
{
	for (uint64_t bits = atomic_exchange(&ep->inbox->ready[word], 0); bits; bits &= bits - 1)
		drain(ep, word * 64 + __builtin_ctzll(bits));
}

/* Reads what a peer that is gone has left, and frees its channel. */
void xfi_channels_flush(struct xfi_ep *ep, const struct xfi_peer *peer)
{
	uint32_t used = 64 * xfi_min(atomic_load(&ep->inbox->ready_words), XFI_CHANNELS / 64);

	for (uint32_t index = 0; index < used; index++)
		if (atomic_load(&ep->inbox->senders[index]) == peer->name.segment)
			drain(ep, index);
}
