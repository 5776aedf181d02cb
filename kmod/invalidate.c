// SPDX-License-Identifier: GPL-2.0-only
/* The MMU notifier, which keeps the cache and every attachment exact. */
#include "core.h"
#include "trace.h"

/* Take @range away from all peers, and out of the cache. */
void xrma_forget(struct xrma_space *owner, struct xrma_range range)
{
	struct xrma_gate_budget budget = {};
	struct interval_tree_node *node;
	unsigned long bytes = owner->cache.bytes;

	lockdep_assert_held_write(&owner->sem);

	range = xrma_cache_widen(&owner->cache, range);
	for (node = xrma_tree_first(&owner->armed_of, range); node;
	     node = xrma_tree_next(node, range)) {
		xrma_zap(container_of(node, struct xrma_attachment, of_node), range, &budget);
		cond_resched();
	}

	/* Only now: a concurrent invalidation must still see the entries, and wait for us. */
	while (!xrma_range_empty(range)) {
		spin_lock(&owner->lock);
		range = xrma_cache_drop_some(&owner->cache, range);
		spin_unlock(&owner->lock);
		cond_resched();
	}
	xrma_count(owner, XRMA_COUNTER_CACHE_BYTES, owner->cache.bytes - bytes);
}

/* The page tables of this mm's own attachments in @range are about to move or go. */
static void disarm_local(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_attachment *attachment;

	for (;;) {
		spin_lock(&space->lock);
		attachment = rb_entry_safe(xrma_tree_first(&space->armed_in, range),
					   struct xrma_attachment, in_node);
		if (attachment)
			kref_get(&attachment->ref);
		spin_unlock(&space->lock);
		if (!attachment)
			return;
		xrma_disarm(attachment);
		xrma_attachment_put(attachment);
	}
}

static bool invalidate(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *event, unsigned long seq)
{
	struct xrma_space *space = container_of(notifier, struct xrma_space, notifier);
	struct xrma_range range = xrma_range(event->start, event->end);
	bool cached, unmaps_attachment;

	range = xrma_range_pages(xrma_range_intersect(range, XRMA_EVERYTHING));

	spin_lock(&space->lock);
	mmu_interval_set_seq(notifier, seq);
	xrma_flight_note(space, event, range, seq);
	xrma_fills_exclude(space, range);
	cached = xrma_cache_holds_any(&space->cache, range);
	unmaps_attachment = event->event == MMU_NOTIFY_UNMAP &&
			    xrma_tree_first(&space->armed_in, range);
	spin_unlock(&space->lock);

	if (event->event == MMU_NOTIFY_RELEASE) {
		xrma_space_end(space);
		/* A last close in another task may be ending these, and not be done yet. */
		disarm_local(space, range);
		return true;
	}

	/* The OOM reaper cannot wait. It skips the range, and the exit frees it. */
	if ((cached || unmaps_attachment) && !mmu_notifier_range_blockable(event))
		return false;

	if (cached) {
		down_write(&space->sem);
		xrma_forget(space, range);
		up_write(&space->sem);
		xrma_count(space, XRMA_COUNTER_INVALIDATIONS, 1);
		trace_xrma_invalidate(space, &range, event->event);
	}
	/* After the entries have gone, since a repair pins what the cache shows. */
	xrma_pins_invalidate(space, range);
	if (unmaps_attachment)
		disarm_local(space, range);
	return true;
}

const struct mmu_interval_notifier_ops xrma_notifier_ops = {
	.invalidate = invalidate,
};
