// SPDX-License-Identifier: GPL-2.0-only
/*
 * When the memory under a region changes. The notifier lets go of pages at
 * once, so that the call that frees or copies them finds no pin in its way. A
 * worker then pins the new pages of the regions that are still in use.
 */
#include <linux/memcontrol.h>
#include <linux/page-flags.h>

#include "owner/owner.h"

#define FIRST_DELAY	msecs_to_jiffies(4)
#define LONGEST_DELAY	msecs_to_jiffies(500)
/* A repair that keeps failing rests this many times as long as it works. */
#define REST_PER_WORK	20

void xrma_pins_repair_soon(struct xrma_space *space)
{
	WRITE_ONCE(space->pins.repair_delay, FIRST_DELAY);
	queue_delayed_work(xrma_workqueue, &space->pins.repair, FIRST_DELAY);
}

/*
 * Unpin the pages of @range that the owner is giving up. Reclaim and migration
 * send the same event as MADV_DONTNEED and truncation, and those are what a pin
 * is there to stop. They differ in that they hold the page's lock.
 */
static void unpin_discarded(struct xrma_pinned *region, struct xrma_range range,
			    enum mmu_notifier_event event)
{
	unsigned long address;

	if (event != MMU_NOTIFY_UNMAP && event != MMU_NOTIFY_CLEAR)
		return;
	range = xrma_range_intersect(range, xrma_pinned_range(region));
	for (address = range.start; address < range.end; address += PAGE_SIZE) {
		struct page **slot = xrma_pinned_slot(region, address);

		if (*slot && (event == MMU_NOTIFY_UNMAP || !PageLocked(*slot)))
			xrma_pinned_replace_page(slot, NULL);
		if (IS_ALIGNED(address, PMD_SIZE))
			cond_resched();
	}
}

/* From the notifier, once the translations of @range have gone. */
void xrma_pins_notify(struct xrma_space *space, struct xrma_range range,
		      const struct mmu_notifier_range *event)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	struct xrma_range rest = range;
	struct xrma_pinned *region;

	/*
	 * A region that is added after this test waits for us in xrma_pending_wait().
	 * Only the OOM reaper cannot block, and its victim's exit unpins everything.
	 */
	if (!READ_ONCE(regions->count) || !mmu_notifier_range_blockable(event) ||
	    !xrma_pinned_set_overlaps(regions, range))
		return;

	xrma_pins_lock_regions(space);
	while ((region = xrma_pinned_set_first(regions, rest))) {
		rest.start = xrma_pinned_range(region).end;
		/* What the pinner's own faults replace, they replace before it is pinned. */
		if (READ_ONCE(region->pinner) == current)
			continue;
		if (xrma_range_empty(region->stale))
			xrma_count(space, XRMA_COUNTER_PIN_INVALIDATIONS, 1);
		if (region->idle) {
			xrma_pinned_set_remove(regions, region);
		} else {
			xrma_pinned_mark_stale(regions, region, range);
			unpin_discarded(region, range, event->event);
			xrma_pins_repair_soon(space);
		}
	}
	xrma_pins_unlock_regions(space);
}

/*
 * Unpin what the notifier had to leave, if the owner no longer has it. Reclaim
 * unmaps a file's page before it notices the pin, and that one is still the
 * owner's; so are all, for all we know, while the owner's mmap lock is busy.
 */
static void unpin_absent(struct xrma_space *space, struct xrma_pinned *region,
			 struct xrma_range range)
{
	struct vm_area_struct *vma = NULL;
	unsigned long address;

	if (xrma_owner_lock(space, false))
		return;
	xrma_pins_lock_regions(space);
	for (address = range.start; address < range.end; address += PAGE_SIZE) {
		struct page **slot = xrma_pinned_slot(region, address);

		if (!*slot)
			continue;
		if (!vma || address >= vma->vm_end)
			vma = vma_lookup(space->mm, address);
		if (!vma || !vma->vm_file ||
		    READ_ONCE(page_folio(*slot)->mapping) != vma->vm_file->f_mapping)
			xrma_pinned_replace_page(slot, NULL);
	}
	xrma_pins_unlock_regions(space);
	xrma_owner_unlock(space);
}

/*
 * Pin what is resident of @stale, and return a range that covers the rest.
 * Nothing is allocated behind the owner's back.
 */
static struct xrma_range pin_resident(struct xrma_space *space, struct xrma_pinned *region,
				      struct xrma_range stale)
{
	struct xrma_range missing = XRMA_NO_RANGE;

	xrma_pin_translate(space, stale, false);
	while (!xrma_range_empty(stale)) {
		bool resident;
		struct xrma_range run = xrma_peek_run(space, stale, false, &resident);

		stale.start = run.end;
		if (resident)
			xrma_pin_pages(space, region, &run, false);
		else
			unpin_absent(space, region, run);
		missing = xrma_range_hull(missing, run);
		cond_resched();
	}
	return missing;
}

/* Give each stale region one turn. One that stays stale goes to the back of the list. */
static void repair_regions(struct xrma_space *space)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	struct xrma_pinned *region;
	unsigned int turns;

	xrma_pins_lock_regions(space);
	turns = regions->stale_count;
	while (turns-- && (region = xrma_pinned_set_first_stale(regions))) {
		struct xrma_range missing, stale = xrma_pinned_take_stale(regions, region);

		xrma_pins_unlock_regions(space);
		missing = pin_resident(space, region, stale);
		xrma_pins_lock_regions(space);
		xrma_pinned_mark_stale(regions, region, missing);
		if (xrma_range_empty(missing))
			xrma_count(space, XRMA_COUNTER_REPINS, 1);
	}
	xrma_pins_unlock_regions(space);
}

/* Nothing announces a page that is merely faulted in, so what is missing is polled for. */
void xrma_pins_repair(struct work_struct *work)
{
	struct xrma_space *space = container_of(work, struct xrma_space, pins.repair.work);
	struct xrma_pins *pins = &space->pins;
	unsigned long began = jiffies, delay;

	if (mutex_trylock(&pins->lock)) {
		/* A worker's allocations would be charged to nobody. */
		struct mem_cgroup *owners = get_mem_cgroup_from_mm(space->mm);
		struct mem_cgroup *previous = xrma_set_active_memcg(owners);

		repair_regions(space);
		xrma_set_active_memcg(previous);
		mem_cgroup_put(owners);
		mutex_unlock(&pins->lock);
	}

	if (READ_ONCE(pins->regions.stale_count)) {
		delay = clamp(2 * READ_ONCE(pins->repair_delay), FIRST_DELAY, LONGEST_DELAY);
		WRITE_ONCE(pins->repair_delay, delay);
		queue_delayed_work(xrma_workqueue, &pins->repair,
				   max(delay, (jiffies - began) * REST_PER_WORK));
	}
}
