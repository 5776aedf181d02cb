/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Translations: which page backs each address of an owner. They hold no
 * reference. This is the bare structure; core/objects.h says what guards it.
 */
#ifndef XRMA_CACHE_H
#define XRMA_CACHE_H

#include <linux/list.h>
#include <linux/xarray.h>

#include "range.h"

#define XRMA_CHUNK_SIZE		PMD_SIZE
#define XRMA_CHUNK_PAGES	(XRMA_CHUNK_SIZE >> PAGE_SHIFT)
#define XRMA_CHUNK_TABLE_BYTES	(XRMA_CHUNK_PAGES * sizeof(unsigned long))
/* The least that a fault maps */
#define XRMA_BLOCK_PAGES	16
#define XRMA_BLOCK_SIZE		(XRMA_BLOCK_PAGES * PAGE_SIZE)

/* An entry is 0, or a page's physical address with these flags. */
#define XRMA_ENTRY_READ		BIT(0)	/* always set */
#define XRMA_ENTRY_WRITE	BIT(1)
#define XRMA_ENTRY_HUGE		BIT(2)	/* one huge page backs the whole chunk */
#define XRMA_ENTRY_CLEAN	BIT(3)	/* writable, and the owner's PTE was not dirty */

/**
 * struct xrma_chunk - the translations of what one PMD maps; never empty
 * @huge: the entry of the first page, if one huge page backs the whole chunk
 * @table: an entry a page, or NULL
 * @used: entries that are not 0, in @table or else in @block
 * @serial: the value of xrma_cache.added after this chunk was added
 * @address: where the chunk starts
 * @age: in xrma_cache.by_age
 * @block_range: empty, unless the chunk was made with @block
 * @block: the entries of one block, which spare a chunk that is hardly used its table
 *
 * While readers look, @huge and the entries can appear and gain write access,
 * and @table can appear. Nothing else changes. Read each of them once.
 */
struct xrma_chunk {
	unsigned long huge;
	unsigned long *table;
	unsigned int used;
	unsigned int serial;
	unsigned long address;
	struct list_head age;
	struct xrma_range block_range;
	unsigned long block[];
};

struct xrma_cache {
	struct xarray chunks;
	struct xrma_chunk *latest;	/* changed last, and so likely to be asked for; or NULL */
	unsigned long latest_address;	/* for those who may not look into it */
	struct list_head by_age;
	unsigned long bytes;
	unsigned int added;
};

enum xrma_chunk_kind {
	XRMA_CHUNK_HUGE,
	XRMA_CHUNK_BLOCK,
	XRMA_CHUNK_TABLE,
};

/* Memory allocated beforehand, because stores happen under a spinlock. */
struct xrma_cache_spare {
	struct xrma_chunk *chunk;
	unsigned long *table;
	bool index_is_short;	/* a store found no memory for the XArray */
	bool reserved;		/* so a place in it was reserved */
};

/* The entries for @range */
struct xrma_run {
	struct xrma_range range;
	const unsigned long *slots;	/* NULL for a huge page, */
	unsigned long huge;		/* whose entry for the start of @range is this */
};

static inline bool xrma_entry_allows(unsigned long entry, bool write)
{
	return entry & (write ? XRMA_ENTRY_WRITE : XRMA_ENTRY_READ);
}

static inline unsigned long xrma_entry_pfn(unsigned long entry)
{
	return entry >> PAGE_SHIFT;
}

static inline struct page *xrma_entry_page(unsigned long entry)
{
	return pfn_to_page(xrma_entry_pfn(entry));
}

static inline unsigned long xrma_chunk_slot(unsigned long address)
{
	return (address & (XRMA_CHUNK_SIZE - 1)) >> PAGE_SHIFT;
}

static inline struct xrma_range xrma_chunk_range(const struct xrma_chunk *chunk)
{
	return xrma_range(chunk->address, chunk->address + XRMA_CHUNK_SIZE);
}

/* The caller keeps chunks from being removed. This takes no lock, and writes nothing. */
static inline struct xrma_chunk *xrma_cache_find(struct xrma_cache *cache, unsigned long address)
{
	struct xrma_chunk *chunk = smp_load_acquire(&cache->latest);	/* see set_latest() */

	if (chunk && chunk->address == ALIGN_DOWN(address, XRMA_CHUNK_SIZE))
		return chunk;
	return xa_load(&cache->chunks, address / XRMA_CHUNK_SIZE);
}

/* A hint, which needs no lock at all */
static inline bool xrma_cache_lacks_chunk(struct xrma_cache *cache, unsigned long address)
{
	return READ_ONCE(cache->latest_address) != ALIGN_DOWN(address, XRMA_CHUNK_SIZE) &&
	       !xa_load(&cache->chunks, address / XRMA_CHUNK_SIZE);
}

/* Where @chunk keeps its entries for @range, which is cut to those that it has room for. */
static inline unsigned long *xrma_chunk_slots(struct xrma_chunk *chunk, struct xrma_range *range)
{
	/* Pairs with xrma_cache_store(), which may give a live chunk its table. */
	unsigned long *table = smp_load_acquire(&chunk->table);

	if (likely(table)) {
		*range = xrma_range_intersect(*range, xrma_chunk_range(chunk));
		return table + xrma_chunk_slot(range->start);
	}
	*range = xrma_range_intersect(*range, chunk->block_range);
	return chunk->block + xrma_chunk_slot(range->start) % XRMA_BLOCK_PAGES;
}

/* What @chunk, which may be NULL, has for this access to @range, which lies in it. */
static inline struct xrma_run xrma_chunk_run(struct xrma_chunk *chunk, struct xrma_range range,
					     bool write)
{
	struct xrma_run run = { .range = range };
	unsigned long huge;

	if (!chunk)
		return (struct xrma_run){};
	huge = READ_ONCE(chunk->huge);
	if (xrma_entry_allows(huge, write))
		run.huge = huge + xrma_chunk_slot(range.start) * PAGE_SIZE;
	else
		run.slots = xrma_chunk_slots(chunk, &run.range);
	return run;
}

/* The entry of the run's page with this number, from 0 */
static inline unsigned long xrma_run_entry(const struct xrma_run *run, unsigned long page)
{
	return run->slots ? READ_ONCE(run->slots[page]) : run->huge + page * PAGE_SIZE;
}

/* The entry that allows this access to @address, or 0. */
static inline unsigned long xrma_run_lookup(const struct xrma_run *run, unsigned long address,
					    bool write)
{
	unsigned long entry;

	if (!xrma_range_has(run->range, address))
		return 0;
	entry = xrma_run_entry(run, (address - run->range.start) >> PAGE_SHIFT);
	return xrma_entry_allows(entry, write) ? entry : 0;
}

void xrma_cache_init(struct xrma_cache *cache);
void xrma_cache_destroy(struct xrma_cache *cache);
int xrma_cache_spare_alloc(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, enum xrma_chunk_kind kind);
void xrma_cache_spare_free(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address);
bool xrma_cache_store(struct xrma_cache *cache, struct xrma_cache_spare *spare,
		      struct xrma_range range, const unsigned long *entries);
bool xrma_cache_store_huge(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, unsigned long entry);
bool xrma_cache_holds_any(struct xrma_cache *cache, struct xrma_range range);
struct xrma_range xrma_cache_widen(struct xrma_cache *cache, struct xrma_range range);
struct xrma_range xrma_cache_drop_some(struct xrma_cache *cache, struct xrma_range range);
struct xrma_chunk *xrma_cache_rotate(struct xrma_cache *cache);

#endif /* XRMA_CACHE_H */
