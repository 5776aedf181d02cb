// SPDX-License-Identifier: GPL-2.0-only
/* Changes to the translation cache. The caller does the locking. */
#include <linux/slab.h>

#include "cache.h"
#include "compat.h"

void xrma_cache_init(struct xrma_cache *cache)
{
	xa_init_flags(&cache->chunks, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&cache->by_age);
	cache->latest = NULL;
	cache->latest_address = ULONG_MAX;
	cache->bytes = 0;
	cache->added = 0;
}

/* The cache is empty, but a store that failed may have left nodes in the XArray. */
void xrma_cache_destroy(struct xrma_cache *cache)
{
	xa_destroy(&cache->chunks);
}

static size_t chunk_size(bool with_block)
{
	return sizeof(struct xrma_chunk) + (with_block ? XRMA_BLOCK_PAGES * sizeof(long) : 0);
}

static unsigned long chunk_bytes(const struct xrma_chunk *chunk)
{
	return chunk_size(!xrma_range_empty(chunk->block_range)) +
	       (chunk->table ? XRMA_CHUNK_TABLE_BYTES : 0);
}

/* Provide for a store at @address. This alone may sleep, and needs no lock. */
int xrma_cache_spare_alloc(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, enum xrma_chunk_kind kind)
{
	bool table = kind == XRMA_CHUNK_TABLE;

	/* Not kmalloc, whose cgroup bookkeeping can double a page-sized object. */
	BUILD_BUG_ON(XRMA_CHUNK_TABLE_BYTES != PAGE_SIZE);

	if (!spare->chunk) {
		spare->chunk = kzalloc(chunk_size(kind == XRMA_CHUNK_BLOCK), GFP_KERNEL_ACCOUNT);
		if (spare->chunk && kind == XRMA_CHUNK_BLOCK)
			spare->chunk->block_range = xrma_range_block(address, XRMA_BLOCK_SIZE);
	}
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
	if (spare->chunk || spare->table) {
		kfree(spare->chunk);
		free_page((unsigned long)spare->table);
	}
}

static void set_latest(struct xrma_cache *cache, struct xrma_chunk *chunk)
{
	/* Every hit reads it, so it is written no more than it must be. */
	if (cache->latest == chunk)
		return;
	smp_store_release(&cache->latest, chunk);	/* after the chunk's address */
	WRITE_ONCE(cache->latest_address, chunk ? chunk->address : ULONG_MAX);
}

/* The chunk at @address, which is the spare one if there was none; or NULL. */
static struct xrma_chunk *find_or_add(struct xrma_cache *cache, struct xrma_cache_spare *spare,
				      unsigned long address)
{
	const gfp_t gfp = GFP_NOWAIT | __GFP_NOWARN;
	unsigned long index = address / XRMA_CHUNK_SIZE;
	struct xrma_chunk *chunk = spare->chunk, *old;

	if (!chunk)
		return xrma_cache_find(cache, address);
	chunk->address = ALIGN_DOWN(address, XRMA_CHUNK_SIZE);
	/* This fails if the place is taken, but also if it is only reserved. */
	if (xa_insert(&cache->chunks, index, chunk, gfp)) {
		old = xrma_cache_find(cache, address);
		if (old)
			return old;
		spare->index_is_short = xa_is_err(xa_store(&cache->chunks, index, chunk, gfp));
		if (spare->index_is_short)
			return NULL;
	}
	spare->chunk = NULL;
	chunk->serial = ++cache->added;
	list_add_tail(&chunk->age, &cache->by_age);
	cache->bytes += chunk_bytes(chunk);
	return chunk;
}

static void remove_chunk(struct xrma_cache *cache, struct xrma_chunk *chunk)
{
	xa_erase(&cache->chunks, chunk->address / XRMA_CHUNK_SIZE);
	if (cache->latest == chunk)
		set_latest(cache, NULL);
	list_del(&chunk->age);
	cache->bytes -= chunk_bytes(chunk);
	free_page((unsigned long)chunk->table);
	kfree(chunk);
}

/*
 * An older snapshot may be stored after a newer one. Both show the same page,
 * and only an invalidation takes write access away.
 */
static unsigned long merge_entry(unsigned long old, unsigned long entry)
{
	/* Whoever stored the old one may still be about to dirty the page. */
	entry |= old & XRMA_ENTRY_CLEAN;
	return entry | (old & XRMA_ENTRY_WRITE);
}

/* Returns how many of @slots were 0 and are not now. */
static unsigned int merge_entries(unsigned long *slots, const unsigned long *entries,
				  unsigned long count)
{
	unsigned int added = count;

	for (; count--; slots++, entries++) {
		if (likely(*entries && !*slots)) {
			WRITE_ONCE(*slots, *entries);
			continue;
		}
		added--;
		if (*entries)
			WRITE_ONCE(*slots, merge_entry(*slots, *entries));
	}
	return added;
}

/* Give @chunk the spare table, which has @used entries already, and move its block there. */
static void adopt_table(struct xrma_cache *cache, struct xrma_chunk *chunk,
			struct xrma_cache_spare *spare, unsigned int used)
{
	chunk->used = used + merge_entries(spare->table + xrma_chunk_slot(chunk->block_range.start),
					   chunk->block, xrma_range_count(chunk->block_range));
	/* Readers hold no spinlock, and must see the table as it is now. */
	smp_store_release(&chunk->table, spare->table);
	spare->table = NULL;
	cache->bytes += XRMA_CHUNK_TABLE_BYTES;
}

static bool has_slots(const struct xrma_chunk *chunk, struct xrma_range range)
{
	return chunk->table || xrma_range_covers(chunk->block_range, range);
}

/*
 * Store those of @entries that are not 0, one for each page of @range, which
 * lies in one chunk. False, with nothing stored, if @spare lacks what that takes.
 * They may be in their places in the spare table, if it has no others.
 */
bool xrma_cache_store(struct xrma_cache *cache, struct xrma_cache_spare *spare,
		      struct xrma_range range, const unsigned long *entries)
{
	bool in_place = spare->table && entries == spare->table + xrma_chunk_slot(range.start);
	unsigned long count = xrma_range_count(range), used = 0, i = 0;
	struct xrma_chunk *chunk;

	while (i < count && !entries[i])
		i++;
	if (i == count)
		return true;

	/* A new chunk must not be left empty. */
	if (spare->chunk && !spare->table && !has_slots(spare->chunk, range))
		return false;
	chunk = find_or_add(cache, spare, range.start);
	if (!chunk)
		return false;
	set_latest(cache, chunk);
	if (!has_slots(chunk, range)) {
		if (!spare->table)
			return false;
		for (; in_place && i < count; i++)
			used += !!entries[i];
		adopt_table(cache, chunk, spare, used);
		if (in_place)
			return true;
	}
	chunk->used += merge_entries(xrma_chunk_slots(chunk, &range), entries, count);
	return true;
}

/* The same for a whole chunk, given the @entry of any @address in its huge page. */
bool xrma_cache_store_huge(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, unsigned long entry)
{
	struct xrma_chunk *chunk = find_or_add(cache, spare, address);

	entry -= xrma_chunk_slot(address) * PAGE_SIZE;
	if (!chunk)
		return false;
	WRITE_ONCE(chunk->huge, merge_entry(chunk->huge, entry));
	set_latest(cache, chunk);
	return true;
}

/* The lowest chunk that overlaps @range */
static struct xrma_chunk *first_chunk(struct xrma_cache *cache, struct xrma_range range)
{
	unsigned long first = range.start / XRMA_CHUNK_SIZE;
	unsigned long last = (range.end - 1) / XRMA_CHUNK_SIZE;

	if (xrma_range_empty(range) || !cache->bytes)
		return NULL;
	if (first == last)
		return xrma_cache_find(cache, range.start);
	return xa_find(&cache->chunks, &first, last, XA_PRESENT);
}

static unsigned long *slots_in(struct xrma_chunk *chunk, struct xrma_range range,
			       unsigned long *count)
{
	unsigned long *slots = xrma_chunk_slots(chunk, &range);

	*count = xrma_range_count(range);
	return slots;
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
	struct xrma_range block = xrma_range_block(range.start, XRMA_BLOCK_SIZE);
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
		if (chunk->used) {
			set_latest(cache, chunk);
			return rest;
		}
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
