// SPDX-License-Identifier: GPL-2.0-only
/*
 * Arming an attachment before it gets PTEs, and disarming it before its page
 * tables move or go. A peer clears its own PTEs with no lock of the owner's
 * held, so that a slow or throttled peer holds up nobody else.
 */
#include "peer/peer.h"

/*
 * The listed range at least doubles as it grows, so that few faults write to
 * the owner's tree, and invalidations far from what the peer uses never see it.
 */
static void list_window(struct xrma_attachment *attachment, struct xrma_range window)
{
	struct xrma_range old = attachment->listed, range = xrma_range_hull(old, window);
	unsigned long length = xrma_range_length(old);

	if (range.start < old.start)
		range.start -= min(range.start, length);
	if (range.end > old.end)
		range.end += length;
	xrma_attachment_list(attachment, xrma_range_intersect(range, attachment->source));
}

/* Let both spaces know that @window of @vma is about to get PTEs. False if another VMA is armed. */
noinline bool xrma_arm(struct xrma_attachment *attachment, struct vm_area_struct *vma,
		       struct xrma_range window)
{
	struct xrma_space *owner = attachment->owner, *peer = attachment->permit->peer;

	lockdep_assert_held(&attachment->install_sem);
	lockdep_assert_held(&owner->cache_sem);

	if (!READ_ONCE(attachment->armed)) {
		spin_lock(&peer->cache_lock);
		if (!attachment->armed) {
			xrma_tree_insert(&peer->by_local, &attachment->local_node,
					 xrma_vma_range(vma));
			WRITE_ONCE(attachment->armed, vma);
		}
		spin_unlock(&peer->cache_lock);
	}
	if (READ_ONCE(attachment->armed) != vma)
		return false;

	/* Other threads can only widen it, and no owner looks before they let go of cache_sem. */
	if (window.end > smp_load_acquire(&attachment->listed.end) ||
	    window.start < READ_ONCE(attachment->listed.start)) {
		spin_lock(&owner->cache_lock);
		list_window(attachment, window);
		spin_unlock(&owner->cache_lock);
	}
	return true;
}

static void zap_own(struct xrma_attachment *attachment, struct xrma_range source)
{
	struct xrma_gate_budget budget = {};

	lockdep_assert_held_write(&attachment->install_sem);

	/* An owner that finds the PTEs gone must know whether they may still be in a TLB. */
	smp_store_mb(attachment->zapping, true);
	xrma_zap(attachment, source, &budget);
	/* After the flush. Pairs with may_show() in owner/zap.c. */
	smp_store_release(&attachment->zapping, false);
}

/* Clear the PTEs that show @source, to make way for others. */
void xrma_clear_ptes(struct xrma_attachment *attachment, struct xrma_range source)
{
	down_write(&attachment->install_sem);
	if (attachment->armed)
		zap_own(attachment, source);
	up_write(&attachment->install_sem);
}

void xrma_disarm(struct xrma_attachment *attachment)
{
	struct xrma_space *owner = attachment->owner, *peer = attachment->permit->peer;

	down_write(&attachment->install_sem);
	if (attachment->armed) {
		zap_own(attachment, attachment->source);

		/* This waits for an invalidation that is looking at the attachment. */
		down_read(&owner->cache_sem);
		spin_lock(&owner->cache_lock);
		xrma_attachment_list(attachment, XRMA_NO_RANGE);
		spin_unlock(&owner->cache_lock);
		up_read(&owner->cache_sem);

		/* Only now, because the peer frees its page tables as soon as this is done. */
		spin_lock(&peer->cache_lock);
		interval_tree_remove(&attachment->local_node, &peer->by_local);
		WRITE_ONCE(attachment->armed, NULL);
		spin_unlock(&peer->cache_lock);
	}
	up_write(&attachment->install_sem);
}
