// SPDX-License-Identifier: GPL-2.0-only
/*
 * Invalidations in flight. Between its notification and its end, an
 * invalidation leaves doomed PTEs in place, and a fill must not cache them.
 *
 * An interval notifier hears of no end. mmu_interval_read_begin() waits for
 * one, but unkillably, and until the whole mm has none in flight: an owner could
 * hold its peers in it for ever. So we remember where the latest group of
 * overlapping invalidations (one sequence number) struck. Fills elsewhere go
 * ahead; for the others a worker does the waiting.
 */
#include "core.h"

static void flight_work(struct work_struct *work)
{
	struct xrma_space *space = container_of(work, struct xrma_space, flight.work);
	unsigned long seq = mmu_interval_read_begin(&space->notifier);

	spin_lock(&space->lock);
	if (space->flight.seq == seq)
		WRITE_ONCE(space->flight.landed, true);
	spin_unlock(&space->lock);
	wake_up_all(&space->flight.wait);
}

void xrma_flight_init(struct xrma_space *space)
{
	space->flight.landed = true;
	INIT_WORK(&space->flight.work, flight_work);
	init_waitqueue_head(&space->flight.wait);
}

void xrma_flight_note(struct xrma_space *space, const struct mmu_notifier_range *event,
		      struct xrma_range range, unsigned long seq)
{
	struct xrma_flight *flight = &space->flight;

	lockdep_assert_held(&space->lock);

	if (flight->seq != seq || flight->landed) {
		WRITE_ONCE(flight->seq, seq);
		WRITE_ONCE(flight->landed, false);
		flight->range = XRMA_NO_RANGE;
		flight->range_with_unmaps = XRMA_NO_RANGE;
		flight->only_task = current;
	} else if (flight->only_task != current) {
		flight->only_task = NULL;
	}

	/*
	 * munmap() and mremap() hide their VMAs from anyone who takes the mmap
	 * lock, as a fill does. The OOM reaper's UNMAP does not, nor hugetlb's.
	 */
	if (event->event != MMU_NOTIFY_UNMAP || !mmu_notifier_range_blockable(event))
		flight->range = xrma_range_hull(flight->range, range);
	flight->range_with_unmaps = xrma_range_hull(flight->range_with_unmaps, range);
}

/* Where the owner's PTEs cannot be trusted yet, in a VMA that is @hugetlb or not. */
struct xrma_range xrma_flight_range(struct xrma_space *space, bool hugetlb)
{
	struct xrma_flight *flight = &space->flight;

	lockdep_assert_held(&space->lock);

	/* We are in no invalidation now, so those that we began have ended. */
	if (flight->only_task == current)
		WRITE_ONCE(flight->landed, true);
	if (flight->landed)
		return XRMA_NO_RANGE;
	return hugetlb ? flight->range_with_unmaps : flight->range;
}

/* Have the worker find out when the flight lands. */
void xrma_flight_watch(struct xrma_space *space)
{
	lockdep_assert_held(&space->lock);

	/* After the end, the teardown may have removed the notifier. */
	if (!space->ended)
		queue_work(xrma_workqueue, &space->flight.work);
}

/* Wait, killably, for what is in flight in @range now. */
int xrma_flight_wait(struct xrma_space *space, struct xrma_range range, bool hugetlb)
{
	struct xrma_flight *flight = &space->flight;
	unsigned long seq;
	bool in_flight;

	spin_lock(&space->lock);
	seq = flight->seq;
	in_flight = xrma_range_overlaps(xrma_flight_range(space, hugetlb), range);
	if (in_flight)
		xrma_flight_watch(space);
	spin_unlock(&space->lock);

	if (in_flight && wait_event_killable(flight->wait, READ_ONCE(flight->landed) ||
					     READ_ONCE(flight->seq) != seq ||
					     READ_ONCE(space->ended)))
		return -EINTR;
	return 0;
}
