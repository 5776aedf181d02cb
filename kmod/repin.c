// SPDX-License-Identifier: GPL-2.0-only
/*
 * Putting the owner's current pages into a stale region: in the owner's own
 * ioctl, which faults them in, or in a worker, which takes what is resident.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "core.h"

#define BATCH		64
#define FIRST_DELAY	msecs_to_jiffies(4)
#define LONGEST_DELAY	msecs_to_jiffies(500)
/* A repair that keeps failing gets this small a share of one CPU. */
#define REST_PER_WORK	20

/* Pin a batch at the start of @range, all in one VMA. Returns how many pages, or an error. */
static long pin_batch(struct xrma_space *space, struct xrma_region *region,
		      struct xrma_range range, bool may_wait)
{
	unsigned int flags = FOLL_LONGTERM | (may_wait ? 0 : FOLL_NOWAIT);
	struct page *pages[BATCH];
	struct vm_area_struct *vma;
	int locked = 1;
	long count, i;

	count = xrma_owner_lock(space, may_wait);
	if (count)
		return count;
	vma = xrma_source_vma(space->mm, range.start, false);
	if (IS_ERR(vma)) {
		xrma_owner_unlock(space);
		return -EFAULT;
	}
	/* Make it ready for peers' stores, unless writeback will take that back anyway. */
	if (may_wait && (vma->vm_flags & VM_WRITE) && !xrma_vma_has_writeback(vma))
		flags |= FOLL_WRITE;
	count = xrma_range_length(xrma_range_intersect(range, xrma_vma_range(vma))) >> PAGE_SHIFT;

	count = xrma_pin_user_pages(space->mm, range.start, min_t(long, count, BATCH), flags, pages,
				    may_wait ? &locked : NULL);
	if (locked)
		mmap_read_unlock(space->mm);
	mmput_async(space->mm);

	for (i = 0; i < count; i++)
		xrma_region_set_page(region, range.start + i * PAGE_SIZE, pages[i]);
	return count ?: -EFAULT;
}

/* Advances @range past what was pinned. */
static int pin_range(struct xrma_space *space, struct xrma_region *region,
		     struct xrma_range *range, bool may_wait)
{
	while (!xrma_range_empty(*range)) {
		long count = pin_batch(space, region, *range, may_wait);

		if (fatal_signal_pending(current))
			return -EINTR;
		if (count < 0)
			return count == -ENOMEM ? -ENOMEM : -EFAULT;
		range->start += count * PAGE_SIZE;
		cond_resched();
	}
	return 0;
}

/* So that a peer's first touch is a hit. It is no error if that cannot be had. */
static void translate(struct xrma_space *space, struct xrma_range range, bool may_wait)
{
	while (!xrma_range_empty(range) && !fatal_signal_pending(current)) {
		struct xrma_span span = xrma_span_of(range, false);
		struct vm_area_struct *vma;

		/* A fill stays in one VMA, so go to the start of the next one. */
		if (xrma_owner_lock(space, may_wait))
			return;
		vma = find_vma(space->mm, range.start);
		if (!vma)
			range.start = range.end;
		else if (vma->vm_start > range.start)
			range.start = vma->vm_start;
		else
			range.start = min(span.window.end, vma->vm_end);
		xrma_owner_unlock(space);

		xrma_fill(space, &span, may_wait);
		cond_resched();
	}
}

static void schedule_repair(struct xrma_space *space, unsigned long delay)
{
	queue_delayed_work(xrma_workqueue, &space->pins.repair, delay);
}

/* In the owner's ioctl: make @region good wherever it overlaps @range. */
int xrma_region_pin(struct xrma_space *space, struct xrma_region *region, struct xrma_range range)
{
	struct xrma_pins *pins = &space->pins;
	struct xrma_range stale = xrma_region_take_stale(&pins->regions, region);
	struct xrma_range todo = xrma_range_intersect(stale, range), left = todo;
	int err = 0;

	if (!xrma_range_empty(todo)) {
		err = xrma_flight_wait(space, todo, false);
		WRITE_ONCE(pins->pinner, current);
		err = err ?: pin_range(space, region, &left, true);
		WRITE_ONCE(pins->pinner, NULL);
		if (!err)
			translate(space, todo, true);
	}

	if (!xrma_range_empty(stale) && (err || !xrma_range_covers(range, stale))) {
		xrma_region_mark_stale(&pins->regions, region, stale);
		schedule_repair(space, FIRST_DELAY);
	}
	return err;
}

/* From the notifier, whose callers may hold locks that pinning and unpinning need. */
void xrma_pins_invalidate(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_pins *pins = &space->pins;
	unsigned int spoilt;
	bool any;

	/*
	 * A region added after this test waits for us in xrma_flight_wait(). What
	 * the pinner's own faults replace, they replace before it is pinned.
	 */
	if (RB_EMPTY_ROOT(&pins->regions.tree.rb_root) || READ_ONCE(pins->pinner) == current)
		return;
	spoilt = xrma_regions_invalidate(&pins->regions, range, &any);
	if (spoilt)
		xrma_count(space, XRMA_COUNTER_PIN_INVALIDATIONS, spoilt);
	if (any) {
		WRITE_ONCE(pins->repair_delay, FIRST_DELAY);
		schedule_repair(space, FIRST_DELAY);
	}
}

/*
 * Let go of what the owner no longer has in @range. Reclaim unmaps a file's page
 * before it notices the pin, and that one is still the owner's; so are all,
 * for all we know, while the owner's mmap lock is busy.
 */
static void release_absent(struct xrma_space *space, struct xrma_region *region,
			   struct xrma_range range)
{
	struct vm_area_struct *vma = NULL;
	unsigned long address;

	if (xrma_owner_lock(space, false))
		return;
	for (address = range.start; address < range.end; address += PAGE_SIZE) {
		struct page *page = *xrma_region_slot(region, address);

		if (!page)
			continue;
		if (!vma || address >= vma->vm_end)
			vma = vma_lookup(space->mm, address);
		if (!vma || !vma->vm_file ||
		    READ_ONCE(page_folio(page)->mapping) != vma->vm_file->f_mapping)
			xrma_region_set_page(region, address, NULL);
	}
	xrma_owner_unlock(space);
}

/* Pin what is resident. The rest stays stale: nothing is allocated behind the owner's back. */
static void repair_region(struct xrma_space *space, struct xrma_region *region)
{
	struct xrma_range rest = xrma_region_take_stale(&space->pins.regions, region);
	struct xrma_range missing = XRMA_NO_RANGE;

	translate(space, rest, false);
	while (!xrma_range_empty(rest)) {
		bool cached;
		struct xrma_range run = xrma_peek_run(space, rest, false, &cached);

		rest.start = run.end;
		if (cached)
			pin_range(space, region, &run, false);
		else
			release_absent(space, region, run);
		missing = xrma_range_hull(missing, run);
		cond_resched();
	}
	xrma_region_mark_stale(&space->pins.regions, region, missing);
	if (xrma_range_empty(missing))
		xrma_count(space, XRMA_COUNTER_REPINS, 1);
}

/* Nothing announces a page that is merely faulted in, so what is missing is polled for. */
void xrma_pins_repair(struct work_struct *work)
{
	struct xrma_space *space = container_of(work, struct xrma_space, pins.repair.work);
	struct xrma_pins *pins = &space->pins;
	unsigned long began = jiffies, delay;
	struct xrma_region *region;

	if (mutex_trylock(&pins->lock)) {
		unsigned int turns = READ_ONCE(pins->regions.stale_count);
		/* A worker's allocations would be charged to nobody. */
		struct mem_cgroup *owners = get_mem_cgroup_from_mm(space->mm);
		struct mem_cgroup *previous = xrma_set_active_memcg(owners);

		/* Repairs that fail go to the back of the list. */
		while (turns-- && (region = xrma_regions_first_stale(&pins->regions))) {
			if (region->users)
				repair_region(space, region);
			else
				xrma_pins_drop_region(space, region);
		}
		xrma_set_active_memcg(previous);
		mem_cgroup_put(owners);
		xrma_pins_unlock(space);
	}

	if (xrma_regions_first_stale(&pins->regions)) {
		delay = clamp(2 * READ_ONCE(pins->repair_delay), FIRST_DELAY, LONGEST_DELAY);
		WRITE_ONCE(pins->repair_delay, delay);
		schedule_repair(space, max(delay, (jiffies - began) * REST_PER_WORK));
	}
}
