// SPDX-License-Identifier: GPL-2.0-only
/*
 * Caching what the owner's page tables show. A snapshot is listed before it
 * reads them, and keeps only what no invalidation touched before it was stored.
 */
#include <linux/hugetlb_inline.h>
#include <linux/oom.h>

#include "owner/owner.h"

/* Pages that are read at a time, onto the stack */
#define SNAPSHOT_BATCH 128

/* An invalidation of @range begins. Returns whether it has to wait for a loan. */
bool xrma_snapshots_exclude(struct xrma_space *owner, struct xrma_range range)
{
	struct xrma_snapshot *snapshot;
	bool lent = false;

	lockdep_assert_held(&owner->cache_lock);
	list_for_each_entry(snapshot, &owner->snapshots, link) {
		if (snapshot->lent)
			lent |= xrma_range_overlaps(snapshot->trusted, range);
		else
			snapshot->trusted = xrma_range_cut(snapshot->trusted, range,
							   snapshot->address);
	}
	return lent;
}

/* List @snapshot, and cut @window to what can be read. */
static enum xrma_result snapshot_begin(struct xrma_space *owner, struct vm_area_struct *vma,
				       struct xrma_snapshot *snapshot, struct xrma_range *window)
{
	enum xrma_result result = XRMA_DONE;

	spin_lock(&owner->cache_lock);
	snapshot->trusted = xrma_range_cut(xrma_range_block(snapshot->address, XRMA_CHUNK_SIZE),
					   xrma_pending_range(owner, is_vm_hugetlb_page(vma)),
					   snapshot->address);
	*window = xrma_range_intersect(xrma_range_intersect(*window, xrma_vma_range(vma)),
				       snapshot->trusted);
	/* No wider: a zap of an attachment next to the pages must not wait for a loan. */
	if (snapshot->lent)
		snapshot->trusted = *window;
	/* After the OOM reaper, a private file mapping shows the file instead of the data. */
	if (owner->ended || check_stable_address_space(owner->mm)) {
		result = XRMA_GONE;
	} else if (xrma_range_empty(*window)) {
		xrma_pending_watch(owner);
		result = XRMA_CHANGING;
	} else {
		list_add(&snapshot->link, &owner->snapshots);
	}
	spin_unlock(&owner->cache_lock);
	return result;
}

static void snapshot_end(struct xrma_space *owner, struct xrma_snapshot *snapshot)
{
	spin_lock(&owner->cache_lock);
	list_del(&snapshot->link);
	spin_unlock(&owner->cache_lock);
}

/*
 * The core never sees a peer's dirty bits, so a page has to be dirty as soon as
 * a peer could write it. A dirty PTE of the owner's will do. Once is enough, as
 * whoever cleans either notifies first. cache_sem holds off truncation, in the
 * place of the page lock.
 */
static void dirty_clean_pages(const unsigned long *entries, unsigned long count)
{
	for (; count--; entries++)
		if ((*entries & XRMA_ENTRY_CLEAN) && !PageDirty(xrma_entry_page(*entries)))
			set_page_dirty(xrma_entry_page(*entries));
}

/* What one walk found */
struct batch {
	struct xrma_range range;
	unsigned long flags;
	bool whole_chunk;	/* it was stored as one huge entry */
	unsigned long entries[SNAPSHOT_BATCH];
};

/* Cache what can still be trusted of @batch. False if @spare lacks the memory. */
static bool try_store(struct xrma_space *owner, struct xrma_snapshot *snapshot, struct batch *batch,
		      struct xrma_cache_spare *spare)
{
	const unsigned long *entries = batch->entries;
	bool clean = batch->flags & XRMA_ENTRY_CLEAN, stored = true;
	struct xrma_cache *cache = &owner->cache;
	unsigned long bytes, count = 0;
	struct xrma_range kept;

	if (clean)
		down_read(&owner->cache_sem);
	spin_lock(&owner->cache_lock);
	bytes = cache->bytes;
	kept = xrma_range_intersect(batch->range, snapshot->trusted);
	batch->whole_chunk = (entries[0] & XRMA_ENTRY_HUGE) &&
			     xrma_range_length(snapshot->trusted) == XRMA_CHUNK_SIZE;
	if (batch->whole_chunk) {
		count = 1;
		stored = xrma_cache_store_huge(cache, spare, batch->range.start, entries[0]);
	} else if (!xrma_range_empty(kept)) {
		count = xrma_range_length(kept) >> PAGE_SHIFT;
		entries += (kept.start - batch->range.start) >> PAGE_SHIFT;
		stored = xrma_cache_store(cache, spare, kept, entries);
	}
	if (cache->bytes != bytes)
		xrma_count(owner, XRMA_COUNTER_CACHE_BYTES, cache->bytes - bytes);
	spin_unlock(&owner->cache_lock);

	if (clean) {
		if (stored)
			dirty_clean_pages(entries, count);
		up_read(&owner->cache_sem);
	}
	return stored;
}

static enum xrma_result store_window(struct xrma_space *owner, struct vm_area_struct *vma,
				     struct xrma_snapshot *snapshot, struct xrma_range window,
				     bool write)
{
	unsigned long address = snapshot->address, walked = 0;
	enum xrma_result result = XRMA_NOT_RESIDENT;
	struct xrma_cache_spare spare = {};
	struct batch batch;

	for (; !xrma_range_empty(window); window.start = batch.range.end) {
		batch.range = xrma_range(window.start,
					 min(window.end, window.start + SNAPSHOT_BATCH * PAGE_SIZE));
		batch.flags = xrma_walk(owner, vma, batch.range, batch.entries);
		while (!try_store(owner, snapshot, &batch, &spare)) {
			if (xrma_cache_spare_alloc(&owner->cache, &spare, address,
						   !batch.whole_chunk)) {
				result = XRMA_NO_MEMORY;
				goto out;
			}
		}
		if (batch.whole_chunk) {
			result = xrma_entry_allows(batch.flags, write) ? XRMA_DONE : result;
			walked++;
			break;
		}
		walked += xrma_range_length(batch.range) >> PAGE_SHIFT;
		if (xrma_range_has(batch.range, address) &&
		    xrma_entry_allows(batch.entries[(address - batch.range.start) >> PAGE_SHIFT],
				      write))
			result = XRMA_DONE;
	}
out:
	xrma_count(owner, XRMA_COUNTER_WALKED_PAGES, walked);
	xrma_cache_spare_free(&owner->cache, &spare, address);
	return result;
}

/*
 * Cache what is resident of @span's window in @vma, whose owner the caller has
 * locked. XRMA_DONE: the needed page was cached, though it may be gone again.
 */
enum xrma_result xrma_snapshot_vma(struct xrma_space *owner, struct vm_area_struct *vma,
				   const struct xrma_span *span)
{
	struct xrma_snapshot snapshot = { .address = span->address };
	struct xrma_range window = span->window;
	enum xrma_result result = snapshot_begin(owner, vma, &snapshot, &window);

	if (result != XRMA_DONE)
		return result;
	result = store_window(owner, vma, &snapshot, window, span->write);
	snapshot_end(owner, &snapshot);
	if (result != XRMA_NO_MEMORY && xrma_range_empty(snapshot.trusted))
		return XRMA_CHANGED;
	return result;
}

/* The same, for a caller that has not locked the owner. */
enum xrma_result xrma_snapshot(struct xrma_space *owner, const struct xrma_span *span,
			       bool may_wait)
{
	struct vm_area_struct *vma;
	enum xrma_result result = xrma_source_lock(owner, span, may_wait, &vma);

	if (result != XRMA_DONE)
		return result;
	result = xrma_snapshot_vma(owner, vma, span);
	xrma_owner_unlock(owner);
	xrma_cache_trim(owner);
	return result;
}

/*
 * Read the entries of @span's window, which starts at the needed page and may
 * be cut short, for one use. If this succeeds, the caller holds cache_sem for
 * read and the owner's mmap lock. If not, the page has to be cached as usual.
 */
bool xrma_loan_begin(struct xrma_space *owner, struct xrma_span *span, struct xrma_loan *loan)
{
	struct vm_area_struct *vma;

	if (xrma_source_lock(owner, span, false, &vma) != XRMA_DONE)
		return false;
	/* The walk of hugetlb's tables takes a lock that nests outside cache_sem. */
	if (is_vm_hugetlb_page(vma))
		goto unlock;

	loan->snapshot = (struct xrma_snapshot){ .address = span->address, .lent = true };
	down_read(&owner->cache_sem);
	if (snapshot_begin(owner, vma, &loan->snapshot, &span->window) == XRMA_DONE) {
		unsigned long count = xrma_range_length(span->window) >> PAGE_SHIFT;

		if ((xrma_walk(owner, vma, span->window, loan->entries) & XRMA_ENTRY_CLEAN) &&
		    span->write)
			dirty_clean_pages(loan->entries, count);
		xrma_count(owner, XRMA_COUNTER_WALKED_PAGES, count);
		return true;
	}
	up_read(&owner->cache_sem);
unlock:
	xrma_owner_unlock(owner);
	return false;
}

void xrma_loan_end(struct xrma_space *owner, struct xrma_loan *loan)
{
	snapshot_end(owner, &loan->snapshot);
	up_read(&owner->cache_sem);
	xrma_owner_unlock(owner);
}

/* A hint: the pages of one chunk, from the start of @range on, that are all @cached or not. */
struct xrma_range xrma_peek_run(struct xrma_space *owner, struct xrma_range range, bool write,
				bool *cached)
{
	unsigned long end = range.start;
	struct xrma_chunk *chunk;

	range = xrma_span_of(range, write).window;
	down_read(&owner->cache_sem);
	chunk = xrma_cache_find(&owner->cache, range.start);
	*cached = xrma_chunk_entry(chunk, range.start, write);
	/* Entries can appear meanwhile, so the first is not read again. */
	do
		end += PAGE_SIZE;
	while (end < range.end && *cached == !!xrma_chunk_entry(chunk, end, write));
	up_read(&owner->cache_sem);
	return xrma_range(range.start, end);
}
