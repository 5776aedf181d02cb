// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "cache.h"

void xrma_cache_init(struct xrma_cache *cache)
{
	cache->chunks = RB_ROOT_CACHED;
	INIT_LIST_HEAD(&cache->by_age);
	cache->recent = NULL;
	cache->bytes = 0;
}

static struct xrma_chunk *to_chunk(struct interval_tree_node *node)
{
	return rb_entry_safe(node, struct xrma_chunk, node);
}

struct xrma_chunk *xrma_cache_find(struct xrma_cache *cache, unsigned long address)
{
	return to_chunk(interval_tree_iter_first(&cache->chunks, address, address));
}

int xrma_cache_spare_alloc(struct xrma_cache_spare *spare, bool table)
{
	/* Not kmalloc, whose cgroup bookkeeping can double a page-sized object. */
	BUILD_BUG_ON(XRMA_CHUNK_TABLE_BYTES != PAGE_SIZE);

	if (!spare->chunk)
		spare->chunk = kzalloc(sizeof(*spare->chunk), GFP_KERNEL_ACCOUNT);
	if (table && !spare->table)
		spare->table = (unsigned long *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	return spare->chunk && (spare->table || !table) ? 0 : -ENOMEM;
}

void xrma_cache_spare_free(struct xrma_cache_spare *spare)
{
	kfree(spare->chunk);
	free_page((unsigned long)spare->table);
}

static struct xrma_chunk *add_chunk(struct xrma_cache *cache, struct xrma_cache_spare *spare,
				    unsigned long address)
{
	struct xrma_chunk *chunk = spare->chunk;

	if (!chunk)
		return NULL;
	spare->chunk = NULL;
	xrma_tree_insert(&cache->chunks, &chunk->node, xrma_range_block(address, XRMA_CHUNK_SIZE));
	list_add_tail(&chunk->age, &cache->by_age);
	cache->bytes += sizeof(*chunk);
	return chunk;
}

static void remove_chunk(struct xrma_cache *cache, struct xrma_chunk *chunk)
{
	interval_tree_remove(&chunk->node, &cache->chunks);
	list_del(&chunk->age);
	cache->recent = NULL;
	cache->bytes -= sizeof(*chunk) + (chunk->table ? XRMA_CHUNK_TABLE_BYTES : 0);
	free_page((unsigned long)chunk->table);
	kfree(chunk);
}

/*
 * Store the valid ones of @entries, one for each page of @range, which lies in
 * one chunk. False, with nothing stored, if @spare lacks what that takes.
 */
bool xrma_cache_store(struct xrma_cache *cache, struct xrma_cache_spare *spare,
		      struct xrma_range range, const unsigned long *entries)
{
	unsigned long count = xrma_range_length(range) >> PAGE_SHIFT, i = 0, *slots;
	struct xrma_chunk *chunk;
	unsigned int added = 0;

	while (i < count && !(entries[i] & HMM_PFN_VALID))
		i++;
	if (i == count)
		return true;

	chunk = xrma_cache_find(cache, range.start);
	if (!chunk || !chunk->table) {
		if (!spare->table)
			return false;
		chunk = chunk ?: add_chunk(cache, spare, range.start);
		if (!chunk)
			return false;
		/* Readers hold no spinlock, and must see the table zeroed. */
		smp_store_release(&chunk->table, spare->table);
		spare->table = NULL;
		cache->bytes += XRMA_CHUNK_TABLE_BYTES;
	}

	slots = chunk->table + xrma_chunk_slot(range.start);
	for (; i < count; i++) {
		if (entries[i] & HMM_PFN_VALID) {
			added += !slots[i];
			WRITE_ONCE(slots[i], entries[i]);
		}
	}
	chunk->used += added;
	return true;
}

/* The same for a whole chunk, given the @entry of any @address in its huge page. */
bool xrma_cache_store_huge(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, unsigned long entry)
{
	struct xrma_chunk *chunk = xrma_cache_find(cache, address);

	chunk = chunk ?: add_chunk(cache, spare, address);
	if (chunk)
		WRITE_ONCE(chunk->huge, entry - xrma_chunk_slot(address));
	return chunk;
}

/* The slots of @chunk's table that @range covers. */
static unsigned long *slots_in(struct xrma_chunk *chunk, struct xrma_range range,
			       unsigned long *count)
{
	range = xrma_range_intersect(range, xrma_node_range(&chunk->node));
	*count = xrma_range_length(range) >> PAGE_SHIFT;
	return chunk->table + xrma_chunk_slot(range.start);
}

/* Exact to the page. It scans two chunks at most, since none is empty. */
bool xrma_cache_holds_any(struct xrma_cache *cache, struct xrma_range range)
{
	struct interval_tree_node *node = xrma_tree_first(&cache->chunks, range);

	for (; node; node = xrma_tree_next(node, range)) {
		struct xrma_chunk *chunk = to_chunk(node);
		unsigned long count, *slots;

		if (chunk->huge || xrma_range_covers(range, xrma_node_range(node)))
			return true;
		for (slots = slots_in(chunk, range, &count); count--; slots++)
			if (*slots)
				return true;
	}
	return false;
}

/* What dropping @range will really drop: a huge entry goes as a whole. */
struct xrma_range xrma_cache_widen(struct xrma_cache *cache, struct xrma_range range)
{
	struct xrma_chunk *first = xrma_cache_find(cache, range.start);
	struct xrma_chunk *last = xrma_cache_find(cache, range.end - 1);

	if (first && first->huge)
		range.start = first->node.start;
	if (last && last->huge)
		range.end = last->node.last + 1;
	return range;
}

/* Drop one chunk's share of @range and return the rest, so that the caller can yield. */
struct xrma_range xrma_cache_drop_some(struct xrma_cache *cache, struct xrma_range range)
{
	struct xrma_chunk *chunk = to_chunk(xrma_tree_first(&cache->chunks, range));
	struct xrma_range rest;
	unsigned long count, *slots;

	if (!chunk)
		return XRMA_NO_RANGE;
	rest = xrma_range(chunk->node.last + 1, range.end);
	if (!chunk->huge && !xrma_range_covers(range, xrma_node_range(&chunk->node))) {
		for (slots = slots_in(chunk, range, &count); count--; slots++) {
			chunk->used -= !!*slots;
			*slots = 0;
		}
		if (chunk->used)
			return rest;
	}
	remove_chunk(cache, chunk);
	return rest;
}

/* Peers use their own page tables, so the cache knows a chunk's age but not its use. */
struct xrma_range xrma_cache_oldest(struct xrma_cache *cache)
{
	struct xrma_chunk *chunk = list_first_entry_or_null(&cache->by_age, struct xrma_chunk, age);

	return chunk ? xrma_node_range(&chunk->node) : XRMA_NO_RANGE;
}
