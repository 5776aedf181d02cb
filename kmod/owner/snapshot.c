// SPDX-License-Identifier: GPL-2.0-only
/* Filling the cache from a snapshot of the owner's page tables. It faults nothing in. */
#include <linux/hugetlb_inline.h>
#include <linux/magic.h>
#include <linux/oom.h>
#include <linux/sched/mm.h>

#include "owner/owner.h"

/* Pages in one snapshot, which lives on the stack. */
#define BATCH 64

/**
 * struct fill - a snapshot under way, listed so that invalidations can spoil it
 * @link: in xrma_space.fills
 * @address: the page that is needed
 * @trusted: the part of its chunk, around it, that no invalidation has struck
 * @huge: one entry was stored for the whole chunk
 * @spare: memory for the cache
 */
struct fill {
	struct list_head link;
	unsigned long address;
	struct xrma_range trusted;
	bool huge;
	struct xrma_cache_spare spare;
};

void xrma_snapshots_exclude(struct xrma_space *owner, struct xrma_range range)
{
	struct fill *fill;

	lockdep_assert_held(&owner->cache_lock);
	list_for_each_entry(fill, &owner->snapshots, link)
		fill->trusted = xrma_range_cut(fill->trusted, range, fill->address);
}

/* Keep the owner's address space, and take its mmap lock. Only a trylock unless @may_wait. */
int xrma_owner_lock(struct xrma_space *owner, bool may_wait)
{
	if (READ_ONCE(owner->ended) || !mmget_not_zero(owner->mm))
		return -EIDRM;
	if (may_wait ? !mmap_read_lock_killable(owner->mm) : mmap_read_trylock(owner->mm))
		return 0;
	mmput_async(owner->mm);
	return may_wait ? -EINTR : -EBUSY;
}

void xrma_owner_unlock(struct xrma_space *owner)
{
	mmap_read_unlock(owner->mm);
	/* Ours may be the last reference, and the caller may hold its own mmap lock. */
	mmput_async(owner->mm);
}

/* hmm_range_fault() checks less than GUP does, so allow only what is known to be plain. */
static bool is_exportable(struct vm_area_struct *vma)
{
	struct inode *inode;

	if (vma->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP | VM_SHADOW_STACK))
		return false;
	if (vma_is_anonymous(vma))
		return true;
	if (!vma->vm_file || vma_is_dax(vma))
		return false;
	inode = file_inode(vma->vm_file);
	return S_ISREG(inode->i_mode) && inode->i_sb->s_magic != SECRETMEM_MAGIC;
}

/* The VMA at @address, if its owner could make this access and a peer may too. */
struct vm_area_struct *xrma_source_vma(struct mm_struct *mm, unsigned long address, bool write)
{
	unsigned long needed = VM_READ | (write ? VM_WRITE : 0);
	struct vm_area_struct *vma = vma_lookup(mm, address);

	if (!vma)
		return ERR_PTR(-XRMA_EHOLE);
	if ((vma->vm_flags & needed) != needed || !is_exportable(vma))
		return ERR_PTR(-XRMA_EDENIED);
	return vma;
}

/* The chunk, and every entry seen in it, stay valid until cache_sem is dropped. */
struct xrma_chunk *xrma_find_chunk(struct xrma_space *owner, unsigned long address)
{
	/* Pairs with the release below, for readers that skip the spinlock. */
	struct xrma_chunk *chunk = smp_load_acquire(&owner->cache.recent);

	lockdep_assert_held(&owner->cache_sem);

	if (chunk && xrma_range_has(xrma_node_range(&chunk->node), address))
		return chunk;
	spin_lock(&owner->cache_lock);
	chunk = xrma_cache_find(&owner->cache, address);
	/* Whoever sees the pointer must see the chunk's range. */
	smp_store_release(&owner->cache.recent, chunk);
	spin_unlock(&owner->cache_lock);
	return chunk;
}

/* A hint only: without cache_sem, the entry may be gone at once. */
unsigned long xrma_peek_entry(struct xrma_space *owner, unsigned long address, bool write)
{
	unsigned long entry;

	spin_lock(&owner->cache_lock);
	entry = xrma_chunk_entry(xrma_cache_find(&owner->cache, address), address, write);
	spin_unlock(&owner->cache_lock);
	return entry;
}

/* Likewise: the pages of one chunk, from the start of @range on, that are all @cached or not. */
struct xrma_range xrma_peek_run(struct xrma_space *owner, struct xrma_range range, bool write,
				bool *cached)
{
	unsigned long end = range.start;
	struct xrma_chunk *chunk;

	range = xrma_span_of(range, write).window;
	down_read(&owner->cache_sem);
	chunk = xrma_find_chunk(owner, range.start);
	*cached = xrma_chunk_entry(chunk, range.start, write);
	while (end < range.end && *cached == !!xrma_chunk_entry(chunk, end, write))
		end += PAGE_SIZE;
	up_read(&owner->cache_sem);
	return xrma_range(range.start, end);
}

/*
 * The core never sees a peer's dirty bits, so a page is dirtied as soon as a
 * peer could write it. Once is enough, as whoever cleans it notifies first.
 * cache_sem holds off truncation, in the place of the page lock.
 */
static void dirty_writable(const unsigned long *entries, unsigned long count)
{
	for (; count--; entries++) {
		struct page *page = hmm_pfn_to_page(*entries);

		if ((*entries & HMM_PFN_WRITE) && !PageDirty(page))
			set_page_dirty(page);
	}
}

/* Cache what can still be trusted of a snapshot of @range. False if memory is lacking. */
static bool try_commit(struct xrma_space *owner, struct fill *fill, struct xrma_range range,
		       const unsigned long *entries)
{
	struct xrma_cache *cache = &owner->cache;
	unsigned long bytes, count = 0;
	struct xrma_range kept;
	bool stored = true;

	down_read(&owner->cache_sem);
	spin_lock(&owner->cache_lock);
	bytes = cache->bytes;
	kept = xrma_range_intersect(range, fill->trusted);
	fill->huge = xrma_entry_is_huge(entries[0]) &&
		     xrma_range_length(fill->trusted) == XRMA_CHUNK_SIZE;
	if (fill->huge) {
		count = 1;
		stored = xrma_cache_store_huge(cache, &fill->spare, range.start, entries[0]);
	} else if (!xrma_range_empty(kept)) {
		count = xrma_range_length(kept) >> PAGE_SHIFT;
		entries += (kept.start - range.start) >> PAGE_SHIFT;
		stored = xrma_cache_store(cache, &fill->spare, kept, entries);
	}
	if (cache->bytes != bytes)
		xrma_count(owner, XRMA_COUNTER_CACHE_BYTES, cache->bytes - bytes);
	spin_unlock(&owner->cache_lock);

	if (stored)
		dirty_writable(entries, count);
	up_read(&owner->cache_sem);
	return stored;
}

static int commit(struct xrma_space *owner, struct fill *fill, struct xrma_range range,
		  const unsigned long *entries)
{
	while (!try_commit(owner, fill, range, entries))
		if (xrma_cache_spare_alloc(&fill->spare, !fill->huge))
			return -ENOMEM;
	return 0;
}

/* Without fault flags, hmm_range_fault() reads the page tables and takes no reference. */
static int snapshot(struct xrma_space *owner, struct xrma_range range, unsigned long *entries)
{
	struct hmm_range request = {
		.notifier = &owner->notifier,
		.start = range.start,
		.end = range.end,
		.hmm_pfns = entries,
	};
	int err;

	/* The list of fills does the work of this sequence number, and more exactly. */
	do {
		request.notifier_seq = READ_ONCE(owner->notifier.invalidate_seq);
		err = hmm_range_fault(&request);
	} while (err == -EBUSY);
	return err ? -XRMA_EDENIED : 0;
}

/* Snapshot and cache @window. @found is what the page tables had for the needed page. */
static int fill_window(struct xrma_space *owner, struct fill *fill, struct xrma_range window,
		       unsigned long *found)
{
	unsigned long entries[BATCH], walked = 0;
	struct xrma_range batch;
	int err = 0;

	for (; !fill->huge && !xrma_range_empty(window); window.start = batch.end) {
		batch = xrma_range(window.start, min(window.end, window.start + BATCH * PAGE_SIZE));
		err = snapshot(owner, batch, entries) ?: commit(owner, fill, batch, entries);
		if (err)
			break;
		walked += fill->huge ? 1 : xrma_range_length(batch) >> PAGE_SHIFT;
		if (fill->huge)
			*found = entries[0];
		else if (xrma_range_has(batch, fill->address))
			*found = entries[(fill->address - batch.start) >> PAGE_SHIFT];
	}
	xrma_count(owner, XRMA_COUNTER_WALKED_PAGES, walked);
	return err;
}

static int fill_vma(struct xrma_space *owner, struct vm_area_struct *vma,
		    const struct xrma_span *span)
{
	struct fill fill = { .address = span->address };
	struct xrma_range window;
	unsigned long found = 0;
	int err = 0;

	spin_lock(&owner->cache_lock);
	fill.trusted = xrma_range_cut(xrma_range_block(span->address, XRMA_CHUNK_SIZE),
				      xrma_pending_range(owner, is_vm_hugetlb_page(vma)),
				      span->address);
	window = xrma_range_intersect(span->window, fill.trusted);
	/* After the OOM reaper, a private file mapping shows the file instead of the data. */
	if (owner->ended || check_stable_address_space(owner->mm)) {
		err = -EIDRM;
	} else if (xrma_range_empty(window)) {
		xrma_pending_watch(owner);
		err = -EINPROGRESS;
	} else {
		list_add(&fill.link, &owner->snapshots);
	}
	spin_unlock(&owner->cache_lock);
	if (err)
		return err;

	err = fill_window(owner, &fill, xrma_range_intersect(window, xrma_vma_range(vma)), &found);

	spin_lock(&owner->cache_lock);
	list_del(&fill.link);
	spin_unlock(&owner->cache_lock);
	xrma_cache_spare_free(&fill.spare);

	if (err)
		return err;
	if (xrma_range_empty(fill.trusted))
		return -EAGAIN;
	if (found & HMM_PFN_ERROR)
		return -XRMA_EDENIED;
	return xrma_entry_allows(found, span->write) ? 0 : -ENOENT;
}

/**
 * xrma_snapshot() - cache what is resident of a span
 * @owner: whose pages
 * @span: which ones
 * @may_wait: the caller holds no mmap or VMA lock
 *
 * Return: 0 if the needed page was cached, though it may be gone again.
 * -ENOENT if it has to be faulted in, -EBUSY if the trylock failed, -EAGAIN if
 * an invalidation struck it, and -EINPROGRESS if one is still in flight. Any
 * other error is final.
 */
int xrma_snapshot(struct xrma_space *owner, const struct xrma_span *span, bool may_wait)
{
	struct vm_area_struct *vma;
	int err = xrma_owner_lock(owner, may_wait);

	if (err)
		return err;
	vma = xrma_source_vma(owner->mm, span->address, span->write);
	err = IS_ERR(vma) ? PTR_ERR(vma) : fill_vma(owner, vma, span);
	xrma_owner_unlock(owner);
	xrma_cache_trim(owner);
	return err;
}
