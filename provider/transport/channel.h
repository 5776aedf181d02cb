/* SPDX-License-Identifier: MIT */
/* Writing records to a peer's inbox */
#ifndef XFI_CHANNEL_H
#define XFI_CHANNEL_H

#include "transport/transport.h"

/* For records of `size` bytes in all. The peer must be connected. Gives 0 or -FI_EAGAIN. */
static inline int xfi_channel_reserve(struct xfi_peer *peer, uint64_t size)
{
	if (unlikely(!peer->channel || peer->tail + size - peer->head > XFI_RING_SIZE))
		return xfi_channel_make_room(peer, size);
	return 0;
}

/* Takes reserved room. Fill the record, and publish before the lock is dropped. */
static inline struct xfi_record *xfi_channel_append(struct xfi_peer *peer, uint64_t body_size)
{
	void *record = peer->channel->ring + peer->tail % XFI_RING_SIZE;

	peer->tail += xfi_record_size(body_size);
	return record;
}

static inline void xfi_channel_publish(struct xfi_peer *peer)
{
	uint32_t index = peer->channel_index;

	atomic_store_explicit(&peer->channel->tail, peer->tail, memory_order_release);
	atomic_fetch_or(&peer->inbox->ready[index / 64], 1ULL << index % 64);
	xfi_peer_wake(peer, XFI_NEWS_INBOX);
}

#endif /* XFI_CHANNEL_H */
