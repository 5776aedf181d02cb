// SPDX-License-Identifier: GPL-2.0-only
/*
 * Taking PTEs away from a peer without its mmap lock. That is safe while the
 * attachment is armed: the peer's own notifier disarms it before its page
 * tables are moved or freed.
 */
#include "base/tables.h"
#include "owner/owner.h"

/*
 * Clear the PTEs that show @source. When this returns, no CPU can use them. The
 * caller keeps the attachment armed, and keeps PTEs from being installed in it.
 */
void xrma_zap(struct xrma_attachment *attachment, struct xrma_range source,
	      struct xrma_gate_budget *budget)
{
	struct xrma_space *peer = attachment->permit->peer;
	struct vm_area_struct *vma = attachment->armed;
	bool entered = xrma_gate_enter(peer, budget);

	if (!entered)
		xrma_count(attachment->owner, XRMA_COUNTER_GATE_TIMEOUTS, 1);

	/*
	 * This notifies the peer's mm from inside the owner's notifier, and lockdep
	 * has one map for all mms. The nested call cannot come back to a cache_sem:
	 * an attachment's range is never cached, and this is no UNMAP.
	 */
	lockdep_off();
	zap_vma_ptes(vma, xrma_local_address(vma, source.start), xrma_range_length(source));
	lockdep_on();

	xrma_gate_leave(peer, entered);
}

/* Under the table's lock, because mprotect() clears each PTE for a moment. */
static bool table_has_ptes(struct mm_struct *mm, pmd_t *pmd, struct xrma_range local)
{
	unsigned long left = xrma_range_count(local);
	pte_t *pte = pte_offset_kernel(pmd, local.start);
	spinlock_t *lock = pte_lockptr(mm, pmd);

	spin_lock(lock);
	while (left && pte_none(READ_ONCE(*pte++)))
		left--;
	spin_unlock(lock);
	return left;
}

/* False only if no CPU can reach @source through the attachment. */
static bool may_show(struct xrma_attachment *attachment, struct xrma_range source)
{
	struct vm_area_struct *vma = attachment->armed;
	unsigned long address = xrma_local_address(vma, source.start), next;
	unsigned long end = address + xrma_range_length(source);

	/* Over so long a range, a zap looks as fast as we could. */
	if (xrma_range_length(source) > 64 * PMD_SIZE)
		return true;
	for (; address < end; address = next) {
		pmd_t *pmd = xrma_find_pmd(vma->vm_mm, address);

		next = pmd_addr_end(address, end);
		if (!pmd || pmd_none(READ_ONCE(*pmd)))
			continue;
		if (!xrma_pmd_is_table(READ_ONCE(*pmd)) ||
		    table_has_ptes(vma->vm_mm, pmd, xrma_range(address, next)))
			return true;
	}

	/*
	 * The peer may have cleared them itself, and not have flushed yet. A zap of
	 * ours would notice that, and flush. Pairs with zap_own() in peer/arm.c.
	 */
	smp_rmb();
	return READ_ONCE(attachment->zapping);
}

static void zap_if_shown(struct xrma_attachment *attachment, struct xrma_range source,
			 struct xrma_gate_budget *budget)
{
	lockdep_assert_held_write(&attachment->owner->cache_sem);

	source = xrma_range_intersect(source, attachment->listed);
	if (may_show(attachment, source))
		xrma_zap(attachment, source, budget);
	cond_resched();
}

static struct xrma_attachment *to_attachment(struct interval_tree_node *node)
{
	return container_of(node, struct xrma_attachment, source_node);
}

/* Take @range away from all peers, and out of the cache. */
void xrma_forget(struct xrma_space *owner, struct xrma_range range)
{
	struct xrma_gate_budget budget = {};
	struct interval_tree_node *node;

	lockdep_assert_held_write(&owner->cache_sem);

	/* No huge entry can appear later: no snapshot trusts the whole of a chunk that is changing. */
	spin_lock(&owner->cache_lock);
	range = xrma_cache_widen(&owner->cache, range);
	spin_unlock(&owner->cache_lock);
	for (node = xrma_tree_first(&owner->by_source, range); node;
	     node = xrma_tree_next(node, range))
		zap_if_shown(to_attachment(node), range, &budget);

	/* Only now: a concurrent invalidation must still see the entries, and wait for us. */
	while (!xrma_range_empty(range)) {
		unsigned long bytes;

		spin_lock(&owner->cache_lock);
		bytes = owner->cache.bytes;
		range = xrma_cache_drop_some(&owner->cache, range);
		if (owner->cache.bytes != bytes)
			xrma_count(owner, XRMA_COUNTER_CACHE_BYTES, owner->cache.bytes - bytes);
		spin_unlock(&owner->cache_lock);
		cond_resched();
	}
}

/* For a segment that is gone. Taking cache_sem also waits for the copies that began before. */
void xrma_zap_segment(struct xrma_segment *segment)
{
	struct xrma_range pages = xrma_range_pages(segment->range);
	struct xrma_space *owner = segment->owner;
	struct interval_tree_node *node, *next;
	struct xrma_gate_budget budget = {};

	down_write(&owner->cache_sem);
	for (node = xrma_tree_first(&owner->by_source, pages); node; node = next) {
		struct xrma_attachment *attachment = to_attachment(node);

		next = xrma_tree_next(node, pages);
		if (attachment->permit->segment == segment) {
			zap_if_shown(attachment, pages, &budget);
			xrma_attachment_list(attachment, XRMA_NO_RANGE);
		}
		cond_resched();
	}
	up_write(&owner->cache_sem);
}
