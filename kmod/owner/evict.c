// SPDX-License-Identifier: GPL-2.0-only
/* Dropping translations for room. Peers lose their PTEs for them, and fault them back. */
#include "owner/owner.h"

/* Chunks that one call may pass over. The next goes on from there. */
#define EVICT_LOOKS 64

/* The oldest chunk that no pin holds, and that is not among the @newest. False if none is found. */
static bool evict_one(struct xrma_space *owner, unsigned int newest)
{
	struct xrma_cache *cache = &owner->cache;
	int looks;

	lockdep_assert_held_write(&owner->cache_sem);

	for (looks = 0; looks < EVICT_LOOKS; looks++) {
		struct xrma_chunk *chunk;
		bool is_new;

		spin_lock(&owner->cache_lock);
		chunk = xrma_cache_rotate(cache);
		is_new = chunk && cache->added - chunk->serial < newest;
		spin_unlock(&owner->cache_lock);
		if (!chunk)
			break;
		if (is_new || xrma_pins_hold(owner, xrma_chunk_range(chunk)))
			continue;
		xrma_forget(owner, xrma_chunk_range(chunk));
		xrma_count(owner, XRMA_COUNTER_EVICTIONS, 1);
		return true;
	}
	return false;
}

bool xrma_evict_chunk(struct xrma_space *owner)
{
	return evict_one(owner, 0);
}

/* Where pinned chunks fill the cache, the newest stay too, or no fault would ever finish. */
void xrma_cache_trim(struct xrma_space *owner)
{
	bool evicted = true;

	while (evicted && READ_ONCE(owner->cache.bytes) > xrma_cache_limit()) {
		down_write(&owner->cache_sem);
		evicted = READ_ONCE(owner->cache.bytes) > xrma_cache_limit() &&
			  evict_one(owner, XRMA_LEAST_CHUNKS);
		up_write(&owner->cache_sem);
	}
}
