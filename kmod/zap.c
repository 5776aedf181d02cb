// SPDX-License-Identifier: GPL-2.0-only
/*
 * Taking PTEs away from a peer without its mmap lock. That is safe while the
 * attachment is armed: the peer's own notifier disarms it before its page
 * tables are moved or freed.
 */
#include <linux/delay.h>
#include <linux/ktime.h>

#include "core.h"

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
	struct xrma_space *peer = attachment->permit->holder;
	struct vm_area_struct *vma = attachment->armed;
	bool entered, queued;

	lockdep_assert_held_write(&attachment->owner->sem);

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
	 * sem: an attachment's range is never cached, and this is no UNMAP.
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
	struct xrma_space *owner = attachment->owner, *peer = attachment->permit->holder;

	lockdep_assert_held(&attachment->install_lock);
	lockdep_assert_held_read(&owner->sem);

	WRITE_ONCE(attachment->armed, vma);
	spin_lock(&owner->lock);
	xrma_tree_insert(&owner->armed_of, &attachment->of_node, attachment->source);
	spin_unlock(&owner->lock);
	spin_lock(&peer->lock);
	xrma_tree_insert(&peer->armed_in, &attachment->in_node, xrma_vma_range(vma));
	spin_unlock(&peer->lock);
}

static void disarm(struct xrma_attachment *attachment, struct xrma_gate_budget *budget)
{
	struct xrma_space *peer = attachment->permit->holder;

	if (!attachment->armed)
		return;
	xrma_zap(attachment, attachment->source, budget);
	interval_tree_remove(&attachment->of_node, &attachment->owner->armed_of);

	/* Only now, because the peer frees its page tables as soon as this is done. */
	spin_lock(&peer->lock);
	interval_tree_remove(&attachment->in_node, &peer->armed_in);
	WRITE_ONCE(attachment->armed, NULL);
	spin_unlock(&peer->lock);
}

void xrma_disarm(struct xrma_attachment *attachment)
{
	struct xrma_gate_budget budget = {};

	down_write(&attachment->owner->sem);
	disarm(attachment, &budget);
	up_write(&attachment->owner->sem);
}

/* Taking sem also waits for the copies that began before the segment was gone. */
void xrma_disarm_segment(struct xrma_segment *segment)
{
	struct xrma_range pages = xrma_range_pages(segment->range);
	struct xrma_space *owner = segment->owner;
	struct interval_tree_node *node, *next;
	struct xrma_gate_budget budget = {};

	down_write(&owner->sem);
	for (node = xrma_tree_first(&owner->armed_of, pages); node; node = next) {
		struct xrma_attachment *attachment;

		attachment = container_of(node, struct xrma_attachment, of_node);
		next = xrma_tree_next(node, pages);
		if (attachment->permit->segment == segment) {
			kref_get(&attachment->ref);
			disarm(attachment, &budget);
			xrma_attachment_put(attachment);
		}
		cond_resched();
	}
	up_write(&owner->sem);
}
