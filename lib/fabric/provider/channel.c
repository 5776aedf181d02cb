// SPDX-License-Identifier: MIT
/*
 * Channels: a ring for each sender, in the receiver's inbox.
 *
 * A sender claims one by writing its segment's id beside it, and keeps it for as long as that
 * segment exists. So whatever step the sender dies at, the receiver can tell and free it.
 */
#include "channel.h"

static void use_ready_words(struct xfi_inbox *inbox, uint32_t words)
{
	uint32_t old = atomic_load(&inbox->ready_words);

	while (old < words && !atomic_compare_exchange_weak(&inbox->ready_words, &old, words))
		;
}

static int claim(struct xfi_peer *peer)
{
	struct xfi_inbox *inbox = peer->inbox;

	for (uint32_t index = 0; index < XFI_CHANNELS; index++) {
		uint64_t unclaimed = 0;

		if (atomic_load(&inbox->senders[index]) ||
		    !atomic_compare_exchange_strong(&inbox->senders[index], &unclaimed,
						    peer->ep->name.segment))
			continue;
		use_ready_words(inbox, index / 64 + 1);
		peer->channel_index = index;
		peer->channel = &inbox->channels[index];
		peer->channel->sender_inbox = peer->ep->name.inbox;
		return 0;
	}
	/* Have the receiver look at them all, for claims of senders that died before a record. */
	FI_WARN_SPARSE(&xfi_provider, FI_LOG_EP_DATA, "a peer has %d senders already\n",
		       XFI_CHANNELS);
	use_ready_words(inbox, count_of(inbox->ready));
	for (size_t word = 0; word < count_of(inbox->ready); word++)
		atomic_store(&inbox->ready[word], UINT64_MAX);
	xfi_peer_wake(peer, XFI_NEWS_INBOX);
	return -FI_EAGAIN;
}

int xfi_channel_make_room(struct xfi_peer *peer, uint64_t size)
{
	if (!peer->channel)
		return claim(peer);
	peer->head = atomic_load_explicit(&peer->channel->head, memory_order_acquire);
	return peer->tail + size - peer->head > XFI_RING_SIZE ? -FI_EAGAIN : 0;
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
