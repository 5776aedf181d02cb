// SPDX-License-Identifier: MIT
/*
 * Channels: a ring for each sender, in the receiver's inbox.
 *
 * A sender claims one by writing its segment's id beside it, and keeps it for as long as that
 * segment exists. So whatever step the sender dies at, the receiver can tell and free it.
 */
#include "transport/transport.h"
#include "transport/channel.h"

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
