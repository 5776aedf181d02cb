// SPDX-License-Identifier: GPL-2.0-only
/* Giving memory back: at a process's limit, and when the node is short. */
#include "module.h"

static struct shrinker *cache_shrinker, *pin_shrinker;

/* Shrinkers count in pages, and wait for nothing: reclaim must go on whatever an owner does. */
static unsigned long shrink_cache(struct xrma_space *owner, unsigned long wanted)
{
	unsigned long freed = 0;

	if (!READ_ONCE(owner->cache.bytes) || !down_write_trylock(&owner->cache_sem))
		return 0;
	while (freed < wanted && xrma_evict_chunk(owner))
		freed++;
	up_write(&owner->cache_sem);
	return freed;
}

/* Go once round the spaces at most, starting after the last one that was shrunk. */
static unsigned long shrink_spaces(unsigned long (*shrink)(struct xrma_space *, unsigned long),
				   u64 *cursor, unsigned long wanted)
{
	u64 first = READ_ONCE(*cursor), next = first;
	unsigned long freed = 0;
	bool wrapped = false;

	while (freed < wanted) {
		struct xrma_space *space = xrma_space_from_serial(next);

		if (!space) {
			if (wrapped)
				break;
			wrapped = true;
			next = 0;
			continue;
		}
		next = space->serial.value + 1;
		freed += shrink(space, wanted - freed);
		xrma_space_put(space);
		if (wrapped && next >= first)
			break;
	}
	WRITE_ONCE(*cursor, next);
	return freed ?: SHRINK_STOP;
}

static unsigned long count_cache(struct shrinker *shrinker, struct shrink_control *control)
{
	return DIV_ROUND_UP(xrma_node_counter(XRMA_COUNTER_CACHE_BYTES), PAGE_SIZE);
}

static unsigned long scan_cache(struct shrinker *shrinker, struct shrink_control *control)
{
	static u64 cursor;

	return shrink_spaces(shrink_cache, &cursor, control->nr_to_scan);
}

static unsigned long count_pins(struct shrinker *shrinker, struct shrink_control *control)
{
	return xrma_node_counter(XRMA_COUNTER_IDLE_BYTES) >> PAGE_SHIFT;
}

static unsigned long scan_pins(struct shrinker *shrinker, struct shrink_control *control)
{
	static u64 cursor;

	return shrink_spaces(xrma_pins_shrink, &cursor, control->nr_to_scan);
}

int xrma_shrinkers_start(void)
{
	cache_shrinker = xrma_shrinker_start("xrma-cache", count_cache, scan_cache);
	if (!cache_shrinker)
		return -ENOMEM;
	pin_shrinker = xrma_shrinker_start("xrma-pins", count_pins, scan_pins);
	if (!pin_shrinker) {
		xrma_shrinker_stop(cache_shrinker);
		return -ENOMEM;
	}
	return 0;
}

void xrma_shrinkers_stop(void)
{
	xrma_shrinker_stop(pin_shrinker);
	xrma_shrinker_stop(cache_shrinker);
}
