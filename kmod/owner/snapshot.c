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

/* What one walk found, and the memory to store it */
struct batch {
	struct xrma_range range;
	unsigned long *entries;
	unsigned long flags;
	bool last;		/* the snapshot ends with it */
	bool whole_chunk;	/* it is stored as one huge entry */
	struct xrma_cache_spare spare;
};

/* Blank the entries outside @kept. */
static void cut_batch(struct batch *batch, struct xrma_range kept)
{
	unsigned long i;

	for (i = 0; i < xrma_range_count(batch->range); i++)
		if (!xrma_range_has(kept, batch->range.start + i * PAGE_SIZE))
			batch->entries[i] = 0;
}

/* Cache what can still be trusted of @batch. False if it lacks the memory. */
static bool try_store(struct xrma_space *owner, struct xrma_snapshot *snapshot, struct batch *batch)
{
	bool clean = batch->flags & XRMA_ENTRY_CLEAN, stored;
	struct xrma_cache *cache = &owner->cache;
	unsigned long bytes;

	if (clean)
		down_read(&owner->cache_sem);
	spin_lock(&owner->cache_lock);
	bytes = cache->bytes;
	if (!xrma_range_covers(snapshot->trusted, batch->range))
		cut_batch(batch, snapshot->trusted);
	batch->whole_chunk = (batch->entries[0] & XRMA_ENTRY_HUGE) &&
			     xrma_range_length(snapshot->trusted) == XRMA_CHUNK_SIZE;
	if (batch->whole_chunk)
		stored = xrma_cache_store_huge(cache, &batch->spare, batch->range.start,
					       batch->entries[0]);
	else
		stored = xrma_cache_store(cache, &batch->spare, batch->range, batch->entries);
	if (cache->bytes != bytes)
		xrma_count(owner, XRMA_COUNTER_CACHE_BYTES, cache->bytes - bytes);
	if (stored && (batch->last || batch->whole_chunk))
		list_del(&snapshot->link);
	spin_unlock(&owner->cache_lock);

	if (clean) {
		if (stored)
			dirty_clean_pages(batch->entries,
					  batch->whole_chunk ? 1 : xrma_range_count(batch->range));
		up_read(&owner->cache_sem);
	}
	return stored;
}

/* Walk and store @batch. XRMA_DONE if it has the needed page, else XRMA_NOT_RESIDENT. */
static enum xrma_result take_batch(struct xrma_space *owner, struct vm_area_struct *vma,
				   struct xrma_snapshot *snapshot, struct batch *batch, bool write)
{
	struct xrma_run run = { .range = batch->range, .slots = batch->entries };
	bool found;

	batch->flags = xrma_walk(owner, vma, batch->range, batch->entries);
	/* Now, because the entries may be about to become the cache's. */
	found = xrma_run_lookup(&run, snapshot->address, write);
	while (!try_store(owner, snapshot, batch))
		if (xrma_cache_spare_alloc(&owner->cache, &batch->spare, snapshot->address,
					   batch->whole_chunk ? XRMA_CHUNK_HUGE : XRMA_CHUNK_TABLE))
			return XRMA_NO_MEMORY;

	if (batch->whole_chunk)
		found = xrma_entry_allows(batch->flags, write);
	xrma_count(owner, XRMA_COUNTER_WALKED_PAGES,
		   batch->whole_chunk ? 1 : xrma_range_count(batch->range));
	return found ? XRMA_DONE : XRMA_NOT_RESIDENT;
}

/* Get what a new chunk will most likely need, which saves a store that fails. */
static int prepare_chunk(struct xrma_space *owner, const struct xrma_span *span,
			 struct xrma_range window, struct batch *batch)
{
	enum xrma_chunk_kind kind = XRMA_CHUNK_TABLE;

	if (span->huge)
		kind = XRMA_CHUNK_HUGE;
	else if (span->guessed &&
		 xrma_range_covers(xrma_range_block(span->address, XRMA_BLOCK_SIZE), window))
		kind = XRMA_CHUNK_BLOCK;
	return xrma_cache_spare_alloc(&owner->cache, &batch->spare, span->address, kind);
}

static enum xrma_result store_window(struct xrma_space *owner, struct vm_area_struct *vma,
				     struct xrma_snapshot *snapshot, const struct xrma_span *span,
				     struct xrma_range window)
{
	unsigned long entries[SNAPSHOT_BATCH] __uninitialized;
	enum xrma_result result = XRMA_NOT_RESIDENT;
	/* Any one entry of a huge page tells all. */
	unsigned long step = span->huge ? XRMA_BLOCK_SIZE : SNAPSHOT_BATCH * PAGE_SIZE;
	struct batch batch = {};

	if (span->resident && span->no_chunk && prepare_chunk(owner, span, window, &batch))
		result = XRMA_NO_MEMORY;
	while (!batch.last && !batch.whole_chunk && result != XRMA_NO_MEMORY) {
		enum xrma_result taken;

		/* A table that nobody sees yet is filled in place, all at once. */
		batch.range = window;
		batch.entries = entries;
		if (batch.spare.table)
			batch.entries = batch.spare.table + xrma_chunk_slot(window.start);
		else
			batch.range.end = min(window.end, window.start + step);
		batch.last = batch.range.end == window.end;
		window.start = batch.range.end;

		taken = take_batch(owner, vma, snapshot, &batch, span->write);
		if (taken != XRMA_NOT_RESIDENT)
			result = taken;
	}
	xrma_cache_spare_free(&owner->cache, &batch.spare, span->address);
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
	result = store_window(owner, vma, &snapshot, span, window);
	/* Storing its last batch has unlisted it, and saved taking the lock again. */
	if (result == XRMA_NO_MEMORY)
		snapshot_end(owner, &snapshot);
	else if (xrma_range_empty(snapshot.trusted))
		result = XRMA_CHANGED;
	return result;
}

/* The same, for a caller that has not locked the owner. */
enum xrma_result xrma_snapshot(struct xrma_space *owner, struct xrma_span *span, bool may_wait)
{
	struct vm_area_struct *vma;
	enum xrma_result result = xrma_source_lock(owner, span, may_wait, &vma);

	if (result != XRMA_DONE)
		return result;
	span->no_chunk = xrma_cache_lacks_chunk(&owner->cache, span->address);
	xrma_span_look(owner, vma, span);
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
		unsigned long count = xrma_range_count(span->window);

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
	struct xrma_run run;

	range = xrma_span_of(range, write).window;
	down_read(&owner->cache_sem);
	run = xrma_chunk_run(xrma_cache_find(&owner->cache, range.start), range, write);
	*cached = xrma_run_lookup(&run, range.start, write);
	/* Entries can appear meanwhile, so the first is not read again. */
	do
		end += PAGE_SIZE;
	while (end < range.end && *cached == !!xrma_run_lookup(&run, end, write));
	up_read(&owner->cache_sem);
	return xrma_range(range.start, end);
}
