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

/* An entry is 0, or a page's physical address with these flags. */
#define XRMA_ENTRY_READ		BIT(0)	/* always set */
#define XRMA_ENTRY_WRITE	BIT(1)
#define XRMA_ENTRY_HUGE		BIT(2)	/* one huge page backs the whole chunk */
#define XRMA_ENTRY_CLEAN	BIT(3)	/* writable, and the owner's PTE was not dirty */

/**
 * struct xrma_chunk - the translations of one aligned block; never empty
 * @huge: the entry of the first page, if one huge page backs the whole block
 * @table: an entry a page, or NULL
 * @used: entries of @table that are not 0
 * @serial: the value of xrma_cache.added after this chunk was added
 * @address: of the block
 * @age: in xrma_cache.by_age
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
};

struct xrma_cache {
	struct xarray chunks;
	struct list_head by_age;
	unsigned long bytes;
	unsigned int added;
};

/* Memory allocated beforehand, because stores happen under a spinlock. */
struct xrma_cache_spare {
	struct xrma_chunk *chunk;
	unsigned long *table;
	bool index_is_short;	/* a store found no memory for the XArray */
	bool reserved;		/* so a place in it was reserved */
};

/* The entries from some address to the end of its chunk */
struct xrma_run {
	const unsigned long *slots;	/* NULL for a huge page, */
	unsigned long huge;		/* whose entry for that address is this */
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

/* Takes no lock, and writes nothing. */
static inline struct xrma_chunk *xrma_cache_find(struct xrma_cache *cache, unsigned long address)
{
	return xa_load(&cache->chunks, address / XRMA_CHUNK_SIZE);
}

/* False if @chunk, which may be NULL, has no entries that could allow this access. */
static inline bool xrma_chunk_run(const struct xrma_chunk *chunk, unsigned long address, bool write,
				  struct xrma_run *run)
{
	const unsigned long *table;
	unsigned long huge;

	if (!chunk)
		return false;
	huge = READ_ONCE(chunk->huge);
	if (xrma_entry_allows(huge, write)) {
		*run = (struct xrma_run){ .huge = huge + xrma_chunk_slot(address) * PAGE_SIZE };
		return true;
	}
	/* Pairs with xrma_cache_store(), which may give a live chunk its table. */
	table = smp_load_acquire(&chunk->table);
	if (table)
		*run = (struct xrma_run){ .slots = table + xrma_chunk_slot(address) };
	return table;
}

static inline unsigned long xrma_run_entry(struct xrma_run run, unsigned long page)
{
	return run.slots ? READ_ONCE(run.slots[page]) : run.huge + page * PAGE_SIZE;
}

/* The entry that allows this access to @address, or 0. @chunk may be NULL. */
static inline unsigned long xrma_chunk_entry(const struct xrma_chunk *chunk, unsigned long address,
					     bool write)
{
	struct xrma_run run;
	unsigned long entry;

	if (!xrma_chunk_run(chunk, address, write, &run))
		return 0;
	entry = xrma_run_entry(run, 0);
	return xrma_entry_allows(entry, write) ? entry : 0;
}

void xrma_cache_init(struct xrma_cache *cache);
void xrma_cache_destroy(struct xrma_cache *cache);
int xrma_cache_spare_alloc(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, bool table);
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
