// SPDX-License-Identifier: MIT
/* Reading an endpoint's own inbox: the cells that senders have published, and their requests */
#include "core/completion.h"
#include "transport/cell.h"

static void come_back(struct xfi_ep *ep)
{
	atomic_fetch_or(&ep->inbox->requests, XFI_REQUEST_AGAIN);
}

/* Has the next progress free this entry, if its sender is dead. */
void xfi_inbox_suspect(struct xfi_ep *ep, const struct xfi_sender *sender)
{
	xfi_bit_set(ep->suspects, sender - ep->inbox->senders);
	come_back(ep);
}

static struct xfi_peer *connect_to_sender(struct xfi_ep *ep, uint32_t index)
{
	struct xfi_sender *entry = &ep->inbox->senders[index];
	struct xfi_name name = { ep->name.node, atomic_load(&entry->segment), entry->inbox };
	struct xfi_peer *peer;

	if (xfi_peer_get(ep, &name, &peer))
		return NULL;
	ep->by_sender[index] = peer;
	xfi_sender_release(peer);
	peer->its_entry = entry;
	/* It went before we connected, so the module will report no loss. */
	if (!peer->inbox)
		xfi_inbox_suspect(ep, entry);
	return peer;
}

/* NULL if we are short of memory or address space */
static inline struct xfi_peer *sender_at(struct xfi_ep *ep, uint32_t index)
{
	return ep->by_sender[index] ? ep->by_sender[index] : connect_to_sender(ep, index);
}

/* The most entries that a queue should have, before notices of writes are held back */
static uint64_t queue_limit(const struct xfi_ep *ep)
{
	return ep->domain->unexpected_limit / sizeof(struct xfi_completion);
}

static void report(struct xfi_ep *ep, struct xfi_cq *cq, struct xfi_completion completion)
{
	xfi_cq_write(cq, completion);
	if (cq->tail - cq->head <= queue_limit(ep))
		return;
	ep->crowded_cq = cq;
	atomic_store(&ep->inbox->notices_held, 1);
	come_back(ep);
}

/* Reports a write to the queues of its regions, and its data to the first and to the endpoint's. */
static void read_notice(struct xfi_peer *peer, const struct xfi_record *record,
			const uint64_t *keys)
{
	struct xfi_ep *ep = peer->ep;
	struct xfi_cq *first = NULL;
	struct xfi_completion plain = {
		.entry = {
			.flags = (record->kind == XFI_RECORD_WRITE ? FI_RMA : FI_ATOMIC) |
				 FI_REMOTE_WRITE,
			.len = record->length,
		},
		.source = ep->caps & FI_SOURCE ? xfi_peer_address(peer) : FI_ADDR_NOTAVAIL,
	}, with_data = plain;

	if (record->flags & XFI_RECORD_HAS_DATA) {
		with_data.entry.flags |= FI_REMOTE_CQ_DATA;
		with_data.entry.data = record->data;
	}
	for (size_t i = 0; i < record->body_size / sizeof(*keys); i++) {
		const struct xfi_mr *mr = xfi_mr_find(ep->domain, keys[i]);

		if (!mr || !mr->cq)
			continue;
		report(ep, mr->cq, first ? plain : with_data);
		first = first ? first : mr->cq;
	}
	if (record->flags & XFI_RECORD_HAS_DATA && ep->rx.cq && ep->rx.cq != first)
		report(ep, ep->rx.cq, with_data);
}

static bool is_sound(const struct xfi_record *record)
{
	if (record->kind >= XFI_MESSAGE_KINDS)
		return record->kind <= XFI_RECORD_ATOMIC &&
		       record->body_size <= XFI_IOV_LIMIT * sizeof(uint64_t);
	if (record->flags & XFI_RECORD_BY_REFERENCE)
		return record->body_size <= XFI_IOV_LIMIT * sizeof(struct xfi_range);
	return record->length == record->body_size && record->body_size <= XFI_INJECT_SIZE;
}

/* False if memory ran out, and the cell has to stay for later. */
static inline bool read_cell(struct xfi_ep *ep, struct xfi_cell *cell)
{
	uint32_t index = atomic_load_explicit(&cell->owner, memory_order_relaxed) - 1;
	struct xfi_record record = cell->record;
	struct xfi_peer *peer;

	atomic_signal_fence(memory_order_seq_cst); /* what is checked is what is used */
	if (unlikely(index >= XFI_SENDERS || !is_sound(&record) ||
		     cell->body + record.body_size > (char *)(ep->inbox + 1))) {
		XFI_WARN(FI_LOG_EP_DATA, "a peer's record is corrupt, and is dropped\n");
		return true;
	}
	peer = sender_at(ep, index);
	if (unlikely(!peer))
		return false;
	if (record.kind >= XFI_MESSAGE_KINDS)
		read_notice(peer, &record, (const uint64_t *)cell->body);
	else if (unlikely(record.flags & XFI_RECORD_OFFER))
		xfi_match_offer(peer, &record);
	else
		return xfi_match_arrival(peer, &record, cell->body);
	return true;
}

/* The inbox lists cells from the newest, so on the stack `unread` the oldest ends up on top. */
static inline void take_published(struct xfi_ep *ep)
{
	uint32_t id = atomic_exchange(&ep->inbox->newest, 0);
	struct xfi_cell *cell;
	size_t count = 0;

	while (count < XFI_CELLS && (cell = xfi_cell_at(ep->inbox, id, 0))) {
		ep->unread[count++] = cell;
		id = *(const volatile uint32_t *)&cell->older;
	}
	ep->unread_count = count;
}

/* Reads all that was published before the call. False if memory ran out first. */
bool xfi_inbox_read(struct xfi_ep *ep)
{
	for (bool taken = false; ep->unread_count || !taken;) {
		struct xfi_cell *cell;

		if (!ep->unread_count) {
			take_published(ep);
			taken = true;
			if (!ep->unread_count)
				break;
		}
		cell = ep->unread[ep->unread_count - 1];
		if (unlikely(!read_cell(ep, cell))) {
			come_back(ep);
			return false;
		}
		ep->unread_count--;
		xfi_cell_free(cell);
	}
	return true;
}

static void tell_waiters(struct xfi_ep *ep)
{
	struct xfi_inbox *inbox = ep->inbox;

	for (uint32_t word = 0; word < count_of(inbox->waiting); word++) {
		for (uint64_t bits = xfi_bits_take(&inbox->waiting[word]); bits; bits &= bits - 1) {
			uint32_t index = word * 64 + __builtin_ctzll(bits);
			struct xfi_peer *peer = sender_at(ep, index);

			if (!peer) {
				xfi_bit_set(inbox->waiting, index);
				atomic_fetch_or(&inbox->requests, XFI_REQUEST_WAITERS);
			} else if (peer->inbox) {
				xfi_peer_request(peer, XFI_REQUEST_ROOM);
			}
		}
	}
}

static void free_if_dead(struct xfi_ep *ep, uint32_t index)
{
	struct xfi_sender *entry = &ep->inbox->senders[index];
	uint64_t segment = atomic_load(&entry->segment);
	struct xfi_peer *peer;

	if (!segment || !xfi_segment_is_gone(segment))
		return;
	/* It may have published a last cell since we looked. */
	if (!xfi_inbox_read(ep)) {
		xfi_inbox_suspect(ep, entry);
		return;
	}
	peer = ep->by_sender[index];
	ep->by_sender[index] = NULL;
	if (peer && peer->its_entry == entry) {
		xfi_sender_release(peer);
		peer->its_entry = NULL;
	}
	if (peer)
		xfi_peer_put(peer);
	xfi_cells_reclaim(ep->inbox, index);
	atomic_fetch_and(&ep->inbox->waiting[index / 64], ~(1ULL << index % 64));
	atomic_store(&entry->invited, 0);
	atomic_store(&entry->segment, 0);
}

static void free_dead_senders(struct xfi_ep *ep, bool suspect_all)
{
	for (uint32_t word = 0; word < count_of(ep->suspects); word++) {
		uint64_t bits = xfi_bits_take(&ep->suspects[word]) | (suspect_all ? UINT64_MAX : 0);

		for (; bits; bits &= bits - 1)
			free_if_dead(ep, word * 64 + __builtin_ctzll(bits));
	}
}

/* Returns whether notices had been held back, and no longer are. */
static bool admit_notices(struct xfi_ep *ep)
{
	const struct xfi_cq *cq = ep->crowded_cq;

	if (cq && cq->tail - cq->head > queue_limit(ep) / 2) {
		come_back(ep);
		return false;
	}
	ep->crowded_cq = NULL;
	return atomic_exchange(&ep->inbox->notices_held, 0);
}

/* Reads the cells, and does what has been requested. */
void xfi_inbox_serve(struct xfi_ep *ep)
{
	uint32_t requests = atomic_exchange(&ep->inbox->requests, 0);

	if (atomic_load(&ep->inbox->newest) || ep->unread_count)
		xfi_inbox_read(ep);
	if (requests & XFI_REQUEST_ANSWERS)
		xfi_answers_collect(ep);
	if (requests & XFI_REQUEST_ROOM)
		xfi_backlogs_flush(ep);
	if (requests & (XFI_REQUEST_AGAIN | XFI_REQUEST_SWEEP))
		free_dead_senders(ep, requests & XFI_REQUEST_SWEEP);
	if ((requests & XFI_REQUEST_AGAIN && admit_notices(ep)) || requests & XFI_REQUEST_WAITERS)
		tell_waiters(ep);
}
