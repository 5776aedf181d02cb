// SPDX-License-Identifier: GPL-2.0-only
/* Changes to the translation cache. The caller does the locking. */
#include <linux/slab.h>

#include "cache.h"
#include "compat.h"

/* Read-only entries are dropped in blocks of this size. See xrma_cache_widen(). */
#define READ_ONLY_BLOCK (16 * PAGE_SIZE)

void xrma_cache_init(struct xrma_cache *cache)
{
	xa_init_flags(&cache->chunks, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&cache->by_age);
	cache->bytes = 0;
	cache->added = 0;
}

/* The cache is empty, but a store that failed may have left nodes in the XArray. */
void xrma_cache_destroy(struct xrma_cache *cache)
{
	xa_destroy(&cache->chunks);
}

/* Provide for a store at @address. This alone may sleep, and needs no lock. */
int xrma_cache_spare_alloc(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, bool table)
{
	/* Not kmalloc, whose cgroup bookkeeping can double a page-sized object. */
	BUILD_BUG_ON(XRMA_CHUNK_TABLE_BYTES != PAGE_SIZE);

	if (!spare->chunk)
		spare->chunk = kzalloc(sizeof(*spare->chunk), GFP_KERNEL_ACCOUNT);
	if (table && !spare->table)
		spare->table = (unsigned long *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (spare->index_is_short) {
		if (xa_reserve(&cache->chunks, address / XRMA_CHUNK_SIZE, GFP_KERNEL))
			return -ENOMEM;
		spare->index_is_short = false;
		spare->reserved = true;
	}
	return spare->chunk && (spare->table || !table) ? 0 : -ENOMEM;
}

void xrma_cache_spare_free(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address)
{
	if (spare->reserved)
		xa_release(&cache->chunks, address / XRMA_CHUNK_SIZE);
	kfree(spare->chunk);
	free_page((unsigned long)spare->table);
}

static struct xrma_chunk *add_chunk(struct xrma_cache *cache, struct xrma_cache_spare *spare,
				    unsigned long address)
{
	struct xrma_chunk *chunk = spare->chunk;

	if (!chunk)
		return NULL;
	chunk->address = ALIGN_DOWN(address, XRMA_CHUNK_SIZE);
	spare->index_is_short = xa_is_err(xa_store(&cache->chunks, address / XRMA_CHUNK_SIZE, chunk,
						   GFP_NOWAIT | __GFP_NOWARN));
	if (spare->index_is_short)
		return NULL;
	spare->chunk = NULL;
	chunk->serial = ++cache->added;
	list_add_tail(&chunk->age, &cache->by_age);
	cache->bytes += sizeof(*chunk);
	return chunk;
}

static void remove_chunk(struct xrma_cache *cache, struct xrma_chunk *chunk)
{
	xa_erase(&cache->chunks, chunk->address / XRMA_CHUNK_SIZE);
	list_del(&chunk->age);
	cache->bytes -= sizeof(*chunk) + (chunk->table ? XRMA_CHUNK_TABLE_BYTES : 0);
	free_page((unsigned long)chunk->table);
	kfree(chunk);
}

/*
 * An older snapshot may be stored after a newer one. Both show the same page,
 * and only an invalidation takes write access away.
 */
static unsigned long merge_entry(unsigned long old, unsigned long entry)
{
	return entry | (old & XRMA_ENTRY_WRITE);
}

/*
 * Store those of @entries that are not 0, one for each page of @range, which
 * lies in one chunk. False, with nothing stored, if @spare lacks what that takes.
 */
bool xrma_cache_store(struct xrma_cache *cache, struct xrma_cache_spare *spare,
		      struct xrma_range range, const unsigned long *entries)
{
	unsigned long count = xrma_range_length(range) >> PAGE_SHIFT, i = 0, *slots;
	struct xrma_chunk *chunk;
	unsigned int added;

	while (i < count && !entries[i])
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
	for (added = count - i; i < count; i++) {
		if (likely(entries[i] && !slots[i])) {
			WRITE_ONCE(slots[i], entries[i]);
			continue;
		}
		added--;
		if (entries[i])
			WRITE_ONCE(slots[i], merge_entry(slots[i], entries[i]));
	}
	chunk->used += added;
	return true;
}

/* The same for a whole chunk, given the @entry of any @address in its huge page. */
bool xrma_cache_store_huge(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, unsigned long entry)
{
	struct xrma_chunk *chunk = xrma_cache_find(cache, address);

	entry -= xrma_chunk_slot(address) * PAGE_SIZE;
	chunk = chunk ?: add_chunk(cache, spare, address);
	if (chunk)
		WRITE_ONCE(chunk->huge, merge_entry(chunk->huge, entry));
	return chunk;
}

/* The lowest chunk that overlaps @range */
static struct xrma_chunk *first_chunk(struct xrma_cache *cache, struct xrma_range range)
{
	unsigned long first = range.start / XRMA_CHUNK_SIZE;
	unsigned long last = (range.end - 1) / XRMA_CHUNK_SIZE;

	if (xrma_range_empty(range) || !cache->bytes)
		return NULL;
	if (first == last)
		return xa_load(&cache->chunks, first);
	return xa_find(&cache->chunks, &first, last, XA_PRESENT);
}

/* The slots of @chunk's table that @range covers. */
static unsigned long *slots_in(struct xrma_chunk *chunk, struct xrma_range range,
			       unsigned long *count)
{
	range = xrma_range_intersect(range, xrma_chunk_range(chunk));
	*count = xrma_range_length(range) >> PAGE_SHIFT;
	return chunk->table + xrma_chunk_slot(range.start);
}

/* Exact to the page. It scans two chunks at most, since none is empty. */
bool xrma_cache_holds_any(struct xrma_cache *cache, struct xrma_range range)
{
	struct xrma_chunk *chunk;

	while ((chunk = first_chunk(cache, range))) {
		unsigned long count, *slots;

		if (chunk->huge || xrma_range_covers(range, xrma_chunk_range(chunk)))
			return true;
		for (slots = slots_in(chunk, range, &count); count--; slots++)
			if (*slots)
				return true;
		range.start = xrma_chunk_range(chunk).end;
	}
	return false;
}

static bool is_read_only(struct xrma_chunk *chunk, struct xrma_range range)
{
	unsigned long count, *slots = slots_in(chunk, range, &count);

	while (count && !(*slots++ & XRMA_ENTRY_WRITE))
		count--;
	return !count;
}

/*
 * What to drop in order to drop @range. A huge entry goes as a whole. A lone
 * page among read-only ones takes them along: that is a copy-on-write, the
 * neighbours' are likely to follow, and each would cost the peers a TLB flush.
 */
struct xrma_range xrma_cache_widen(struct xrma_cache *cache, struct xrma_range range)
{
	struct xrma_range block = xrma_range_block(range.start, READ_ONLY_BLOCK);
	struct xrma_chunk *first = xrma_cache_find(cache, range.start), *last = first;

	if (!first || range.end > xrma_chunk_range(first).end)
		last = xrma_cache_find(cache, range.end - 1);
	if (first && first->huge)
		range.start = first->address;
	if (last && last->huge)
		range.end = xrma_chunk_range(last).end;
	if (first && xrma_range_length(range) == PAGE_SIZE && is_read_only(first, block))
		return block;
	return range;
}

/* Drop one chunk's share of @range and return the rest, so that the caller can yield. */
struct xrma_range xrma_cache_drop_some(struct xrma_cache *cache, struct xrma_range range)
{
	struct xrma_chunk *chunk = first_chunk(cache, range);
	struct xrma_range rest;
	unsigned long count, *slots;

	if (!chunk)
		return XRMA_NO_RANGE;
	rest = xrma_range(xrma_chunk_range(chunk).end, range.end);
	if (!chunk->huge && !xrma_range_covers(range, xrma_chunk_range(chunk))) {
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

/*
 * The next candidate for eviction, which goes to the back in case it is spared.
 * Peers use their own page tables, so the cache knows a chunk's age but not its use.
 */
struct xrma_chunk *xrma_cache_rotate(struct xrma_cache *cache)
{
	struct xrma_chunk *chunk = list_first_entry_or_null(&cache->by_age, struct xrma_chunk, age);

	if (chunk)
		list_move_tail(&chunk->age, &cache->by_age);
	return chunk;
}
