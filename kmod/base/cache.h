/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Translations: which page backs each address of an owner. They hold no
 * reference. This is the bare structure; core.h says what guards it.
 */
#ifndef XRMA_CACHE_H
#define XRMA_CACHE_H

#include <linux/hmm.h>
#include <linux/list.h>

#include "range.h"

#define XRMA_CHUNK_SIZE		PMD_SIZE
#define XRMA_CHUNK_PAGES	(XRMA_CHUNK_SIZE >> PAGE_SHIFT)
#define XRMA_CHUNK_TABLE_BYTES	(XRMA_CHUNK_PAGES * sizeof(unsigned long))

/**
 * struct xrma_chunk - the translations of one aligned block; never empty
 * @node: in xrma_cache.chunks
 * @age: in xrma_cache.by_age
 * @huge: the entry of the first page, if one huge page backs the whole block
 * @table: an entry a page, or NULL
 * @used: entries of @table that are not 0
 *
 * An entry is 0, or a valid result of hmm_range_fault().
 */
struct xrma_chunk {
	struct interval_tree_node node;
	struct list_head age;
	unsigned long huge;
	unsigned long *table;
	unsigned int used;
};

struct xrma_cache {
	struct rb_root_cached chunks;
	struct list_head by_age;
	struct xrma_chunk *recent;	/* the last one found, or NULL */
	unsigned long bytes;
};

/* Memory allocated beforehand, because stores happen under a spinlock. */
struct xrma_cache_spare {
	struct xrma_chunk *chunk;
	unsigned long *table;
};

static inline bool xrma_entry_allows(unsigned long entry, bool write)
{
	return entry & (write ? HMM_PFN_WRITE : HMM_PFN_VALID);
}

static inline unsigned long xrma_entry_pfn(unsigned long entry)
{
	return entry & ~HMM_PFN_FLAGS;
}

static inline bool xrma_entry_is_huge(unsigned long entry)
{
	return (entry & HMM_PFN_VALID) && hmm_pfn_to_map_order(entry) >= PMD_SHIFT - PAGE_SHIFT;
}

static inline unsigned long xrma_chunk_slot(unsigned long address)
{
	return (address & (XRMA_CHUNK_SIZE - 1)) >> PAGE_SHIFT;
}

/* The entry that allows this access to @address, or 0. @chunk may be NULL. */
static inline unsigned long xrma_chunk_entry(const struct xrma_chunk *chunk, unsigned long address,
					     bool write)
{
	const unsigned long *table;
	unsigned long entry;

	if (!chunk)
		return 0;
	entry = READ_ONCE(chunk->huge);
	if (xrma_entry_allows(entry, write))
		return entry + xrma_chunk_slot(address);
	/* Pairs with xrma_cache_store(), which may give a live chunk its table. */
	table = smp_load_acquire(&chunk->table);
	entry = table ? READ_ONCE(table[xrma_chunk_slot(address)]) : 0;
	return xrma_entry_allows(entry, write) ? entry : 0;
}

void xrma_cache_init(struct xrma_cache *cache);
struct xrma_chunk *xrma_cache_find(struct xrma_cache *cache, unsigned long address);
int xrma_cache_spare_alloc(struct xrma_cache_spare *spare, bool table);
void xrma_cache_spare_free(struct xrma_cache_spare *spare);
bool xrma_cache_store(struct xrma_cache *cache, struct xrma_cache_spare *spare,
		      struct xrma_range range, const unsigned long *entries);
bool xrma_cache_store_huge(struct xrma_cache *cache, struct xrma_cache_spare *spare,
			   unsigned long address, unsigned long entry);
bool xrma_cache_holds_any(struct xrma_cache *cache, struct xrma_range range);
struct xrma_range xrma_cache_widen(struct xrma_cache *cache, struct xrma_range range);
struct xrma_range xrma_cache_drop_some(struct xrma_cache *cache, struct xrma_range range);
struct xrma_range xrma_cache_oldest(struct xrma_cache *cache);

#endif /* XRMA_CACHE_H */
