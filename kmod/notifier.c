// SPDX-License-Identifier: GPL-2.0-only
/* The MMU notifier, which keeps the cache and every attachment exact. */
#include "module.h"
#include "core/trace.h"

/* The page tables of this mm's own attachments in @range are about to move or go. */
static void disarm_local(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_attachment *attachment;

	for (;;) {
		spin_lock(&space->cache_lock);
		attachment = rb_entry_safe(xrma_tree_first(&space->by_local, range),
					   struct xrma_attachment, local_node);
		if (attachment)
			kref_get(&attachment->ref);
		spin_unlock(&space->cache_lock);
		if (!attachment)
			return;
		xrma_disarm(attachment);
		xrma_attachment_put(attachment);
	}
}

/*
 * Revoke everything, in both roles. The mm's release and the last close both
 * come here, perhaps at once; no ioctl of this space can be running in either.
 */
void xrma_space_end(struct xrma_space *space)
{
	bool first;

	spin_lock(&space->cache_lock);
	first = !space->ended;
	WRITE_ONCE(space->ended, true);
	xrma_snapshots_exclude(space, XRMA_EVERYTHING);
	spin_unlock(&space->cache_lock);
	wake_up_all(&space->pending.wait);

	xrma_segments_end(space);
	down_write(&space->cache_sem);
	xrma_forget(space, XRMA_EVERYTHING);
	up_write(&space->cache_sem);
	xrma_permits_end(space);
	xrma_pins_end(space);
	if (first)
		xrma_count(space, XRMA_COUNTER_PROCESSES, -1);
}

static bool invalidate(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *event, unsigned long seq)
{
	struct xrma_space *space = container_of(notifier, struct xrma_space, notifier);
	struct xrma_range range = xrma_range(event->start, event->end);
	bool lent, in_use, unmaps_attachment;

	range = xrma_range_pages(xrma_range_intersect(range, XRMA_EVERYTHING));

	spin_lock(&space->cache_lock);
	mmu_interval_set_seq(notifier, seq);
	xrma_pending_note(space, event, range, seq);
	lent = xrma_snapshots_exclude(space, range);
	in_use = lent || xrma_cache_holds_any(&space->cache, range);
	unmaps_attachment = event->event == MMU_NOTIFY_UNMAP &&
			    xrma_tree_first(&space->by_local, range);
	spin_unlock(&space->cache_lock);

	if (xrma_is_release(event)) {
		xrma_space_end(space);
		/* A last close in another task may be ending these, and not be done yet. */
		disarm_local(space, range);
		return true;
	}

	/* The OOM reaper cannot wait. It skips the range, and the exit frees it. */
	if ((in_use || unmaps_attachment) && !mmu_notifier_range_blockable(event))
		return false;

	if (in_use) {
		down_write(&space->cache_sem);
		xrma_forget(space, range);
		up_write(&space->cache_sem);
		xrma_count(space, XRMA_COUNTER_INVALIDATIONS, 1);
		trace_xrma_invalidate(space, &range, event->event);
	}
	/* After the entries have gone, since a repair pins what the cache shows. */
	xrma_pins_notify(space, range, event);
	if (unmaps_attachment)
		disarm_local(space, range);
	return true;
}

const struct mmu_interval_notifier_ops xrma_notifier_ops = {
	.invalidate = invalidate,
};
