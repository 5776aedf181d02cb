// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pending invalidations. Between its notification and its end, an invalidation
 * leaves PTEs in place that it is about to change, and a snapshot must not keep them.
 *
 * An interval notifier hears of no end. mmu_interval_read_begin() waits for one,
 * but unkillably, and until the whole mm has none pending: an owner could hold
 * its peers in it for ever. So we remember the range of the latest group of
 * overlapping invalidations, which share a sequence number. Snapshots elsewhere
 * go ahead; for the others a worker does the waiting.
 */
#include "owner/owner.h"

static void wait_for_end(struct work_struct *work)
{
	struct xrma_space *space = container_of(work, struct xrma_space, pending.work);
	unsigned long seq = mmu_interval_read_begin(&space->notifier);

	spin_lock(&space->cache_lock);
	if (space->pending.seq == seq)
		WRITE_ONCE(space->pending.over, true);
	spin_unlock(&space->cache_lock);
	wake_up_all(&space->pending.wait);
}

void xrma_pending_init(struct xrma_space *space)
{
	space->pending.over = true;
	INIT_WORK(&space->pending.work, wait_for_end);
	init_waitqueue_head(&space->pending.wait);
}

void xrma_pending_note(struct xrma_space *space, const struct mmu_notifier_range *event,
		       struct xrma_range range, unsigned long seq)
{
	struct xrma_pending *pending = &space->pending;

	lockdep_assert_held(&space->cache_lock);

	if (pending->seq != seq || pending->over) {
		WRITE_ONCE(pending->seq, seq);
		WRITE_ONCE(pending->over, false);
		pending->range = XRMA_NO_RANGE;
		pending->range_with_unmaps = XRMA_NO_RANGE;
		pending->only_task = current;
	} else if (pending->only_task != current) {
		pending->only_task = NULL;
	}

	/*
	 * munmap() and mremap() hide their VMAs from anyone who takes the mmap
	 * lock, as a snapshot does. The OOM reaper's UNMAP does not, nor hugetlb's.
	 */
	if (event->event != MMU_NOTIFY_UNMAP || !mmu_notifier_range_blockable(event))
		pending->range = xrma_range_hull(pending->range, range);
	pending->range_with_unmaps = xrma_range_hull(pending->range_with_unmaps, range);
}

/* Where the owner's PTEs cannot be trusted yet, in a VMA that is @hugetlb or not. */
struct xrma_range xrma_pending_range(struct xrma_space *space, bool hugetlb)
{
	struct xrma_pending *pending = &space->pending;

	lockdep_assert_held(&space->cache_lock);

	/* We are in no invalidation now, so those that we began have ended. */
	if (pending->only_task == current)
		WRITE_ONCE(pending->over, true);
	if (pending->over)
		return XRMA_NO_RANGE;
	return hugetlb ? pending->range_with_unmaps : pending->range;
}

/* Have the worker find out when they have ended. */
void xrma_pending_watch(struct xrma_space *space)
{
	lockdep_assert_held(&space->cache_lock);

	/* After the end, the teardown may have removed the notifier. */
	if (!space->ended)
		queue_work(xrma_workqueue, &space->pending.work);
}

/* Wait, killably, for what is pending in @range now. */
int xrma_pending_wait(struct xrma_space *space, struct xrma_range range, bool hugetlb)
{
	struct xrma_pending *pending = &space->pending;
	unsigned long seq;
	bool overlaps;

	spin_lock(&space->cache_lock);
	seq = pending->seq;
	overlaps = xrma_range_overlaps(xrma_pending_range(space, hugetlb), range);
	if (overlaps)
		xrma_pending_watch(space);
	spin_unlock(&space->cache_lock);

	if (overlaps && wait_event_killable(pending->wait, READ_ONCE(pending->over) ||
					     READ_ONCE(pending->seq) != seq ||
					     READ_ONCE(space->ended)))
		return -EINTR;
	return 0;
}
