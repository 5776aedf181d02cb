// SPDX-License-Identifier: GPL-2.0-only
/*
 * Taking PTEs away from a peer without its mmap lock. That is safe while the
 * attachment is armed: the peer's own notifier disarms it before its page
 * tables are moved or freed.
 */
#include <linux/delay.h>
#include <linux/ktime.h>

#include "owner/owner.h"

#define GATE_PATIENCE_NS (100 * NSEC_PER_MSEC)

/*
 * A notifier registered during our zap would get an end without a start, so
 * the zap holds the gate: an rmap lock that mmu_notifier_register() takes. But
 * the registrar may hold the gate and wait for an rmap lock of our caller's.
 * Hence the trylock, and going on without the gate once the patience is spent.
 *
 * Waiters take turns. Else the one that the registrar waits for could finish,
 * and set it free, in the middle of another's zap.
 */
static bool wait_at_gate(struct xrma_space *peer, struct xrma_gate_budget *budget)
{
	u64 start = ktime_get_ns(), waited = 0;
	bool entered;

	lockdep_assert_held(&peer->gate_lock);

	for (;;) {
		entered = down_read_trylock(&peer->mapping.i_mmap_rwsem);
		if (entered || budget->spent_ns + waited >= GATE_PATIENCE_NS)
			break;
		usleep_range(20, 100);
		waited = ktime_get_ns() - start;
	}
	budget->spent_ns += waited;
	return entered;
}

/* Clear the PTEs that show @source. When this returns, no CPU can use them. */
void xrma_zap(struct xrma_attachment *attachment, struct xrma_range source,
	      struct xrma_gate_budget *budget)
{
	struct xrma_space *peer = attachment->permit->peer;
	struct vm_area_struct *vma = attachment->armed;
	bool entered, queued;

	lockdep_assert_held_write(&attachment->owner->cache_sem);

	if (!vma)
		return;
	source = xrma_range_intersect(source, attachment->source);

	entered = down_read_trylock(&peer->mapping.i_mmap_rwsem);
	queued = !entered;
	if (queued) {
		mutex_lock(&peer->gate_lock);
		entered = wait_at_gate(peer, budget);
		if (!entered)
			xrma_count(attachment->owner, XRMA_COUNTER_GATE_TIMEOUTS, 1);
	}

	/*
	 * This notifies the peer's mm from inside the owner's notifier, and
	 * lockdep has one map for all mms. The nested call cannot come back to a
	 * cache_sem: an attachment's range is never cached, and this is no UNMAP.
	 */
	lockdep_off();
	zap_vma_ptes(vma, vma->vm_start + (source.start - attachment->source.start),
		     xrma_range_length(source));
	lockdep_on();

	if (entered)
		up_read(&peer->mapping.i_mmap_rwsem);
	if (queued)
		mutex_unlock(&peer->gate_lock);
}

/* List an attachment with both its spaces, before it gets its first PTE. */
void xrma_arm(struct xrma_attachment *attachment, struct vm_area_struct *vma)
{
	struct xrma_space *owner = attachment->owner, *peer = attachment->permit->peer;

	lockdep_assert_held(&attachment->install_lock);
	lockdep_assert_held_read(&owner->cache_sem);

	WRITE_ONCE(attachment->armed, vma);
	spin_lock(&owner->cache_lock);
	xrma_tree_insert(&owner->by_source, &attachment->source_node, attachment->source);
	spin_unlock(&owner->cache_lock);
	spin_lock(&peer->cache_lock);
	xrma_tree_insert(&peer->by_local, &attachment->local_node, xrma_vma_range(vma));
	spin_unlock(&peer->cache_lock);
}

static void disarm(struct xrma_attachment *attachment, struct xrma_gate_budget *budget)
{
	struct xrma_space *peer = attachment->permit->peer;

	if (!attachment->armed)
		return;
	xrma_zap(attachment, attachment->source, budget);
	interval_tree_remove(&attachment->source_node, &attachment->owner->by_source);

	/* Only now, because the peer frees its page tables as soon as this is done. */
	spin_lock(&peer->cache_lock);
	interval_tree_remove(&attachment->local_node, &peer->by_local);
	WRITE_ONCE(attachment->armed, NULL);
	spin_unlock(&peer->cache_lock);
}

void xrma_disarm(struct xrma_attachment *attachment)
{
	struct xrma_gate_budget budget = {};

	down_write(&attachment->owner->cache_sem);
	disarm(attachment, &budget);
	up_write(&attachment->owner->cache_sem);
}

/* Taking cache_sem also waits for the copies that began before the segment was gone. */
void xrma_disarm_segment(struct xrma_segment *segment)
{
	struct xrma_range pages = xrma_range_pages(segment->range);
	struct xrma_space *owner = segment->owner;
	struct interval_tree_node *node, *next;
	struct xrma_gate_budget budget = {};

	down_write(&owner->cache_sem);
	for (node = xrma_tree_first(&owner->by_source, pages); node; node = next) {
		struct xrma_attachment *attachment;

		attachment = container_of(node, struct xrma_attachment, source_node);
		next = xrma_tree_next(node, pages);
		if (attachment->permit->segment == segment) {
			kref_get(&attachment->ref);
			disarm(attachment, &budget);
			xrma_attachment_put(attachment);
		}
		cond_resched();
	}
	up_write(&owner->cache_sem);
}

/* Take @range away from all peers, and out of the cache. */
void xrma_forget(struct xrma_space *owner, struct xrma_range range)
{
	struct xrma_gate_budget budget = {};
	struct interval_tree_node *node;
	unsigned long bytes = owner->cache.bytes;

	lockdep_assert_held_write(&owner->cache_sem);

	range = xrma_cache_widen(&owner->cache, range);
	for (node = xrma_tree_first(&owner->by_source, range); node;
	     node = xrma_tree_next(node, range)) {
		xrma_zap(container_of(node, struct xrma_attachment, source_node), range, &budget);
		cond_resched();
	}

	/* Only now: a concurrent invalidation must still see the entries, and wait for us. */
	while (!xrma_range_empty(range)) {
		spin_lock(&owner->cache_lock);
		range = xrma_cache_drop_some(&owner->cache, range);
		spin_unlock(&owner->cache_lock);
		cond_resched();
	}
	xrma_count(owner, XRMA_COUNTER_CACHE_BYTES, owner->cache.bytes - bytes);
}

/* Peers lose their PTEs for it, and fault them back. False if the cache is empty. */
bool xrma_evict_chunk(struct xrma_space *owner)
{
	struct xrma_range oldest = xrma_cache_oldest(&owner->cache);

	if (xrma_range_empty(oldest))
		return false;
	xrma_forget(owner, oldest);
	xrma_count(owner, XRMA_COUNTER_EVICTIONS, 1);
	return true;
}

void xrma_cache_trim(struct xrma_space *owner)
{
	while (READ_ONCE(owner->cache.bytes) > xrma_cache_limit()) {
		down_write(&owner->cache_sem);
		if (owner->cache.bytes > xrma_cache_limit())
			xrma_evict_chunk(owner);
		up_write(&owner->cache_sem);
	}
}
