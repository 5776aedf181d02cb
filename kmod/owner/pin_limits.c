// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the pin cache may keep, and what it is charged for.
 *
 * An idle region is kept so that pinning it again is cheap, and must cost its
 * process nothing. It goes as soon as its memory changes (pin_repair.c), when
 * its room is needed, when the node is short of memory, and after IDLE_LIFETIME.
 * Where the kernel would give no such notice, it is not kept or not charged.
 */
#include <linux/capability.h>
#include <linux/memcontrol.h>
#include <linux/sched/signal.h>
#include <linux/swap.h>

#include "owner/owner.h"

/* Compaction and khugepaged pass over pinned pages without notice. They get a turn after this. */
#define IDLE_LIFETIME (10 * HZ)

static void set_level(struct xrma_space *space, enum xrma_counter counter, long level)
{
	long delta = level - atomic64_read(&space->counters[counter]);

	if (delta)
		xrma_count(space, counter, delta);
}

/*
 * The charge and the levels are brought up to date here, so that no path can
 * forget them. A region in use is charged in full, whether it has its pages or
 * not, so that a repair is never refused.
 */
void xrma_pins_unlock_regions(struct xrma_space *space)
{
	struct xrma_pins *pins = &space->pins;
	struct xrma_pinned_set *regions = &pins->regions;
	unsigned long charge = regions->bytes - (pins->charge_idle ? 0 : regions->idle_bytes);

	if (charge != pins->charged) {
		atomic64_add((long)(charge - pins->charged) >> PAGE_SHIFT, &space->mm->pinned_vm);
		pins->charged = charge;
	}
	set_level(space, XRMA_COUNTER_PINNED_REGIONS, regions->count);
	set_level(space, XRMA_COUNTER_PINNED_BYTES, regions->bytes);
	set_level(space, XRMA_COUNTER_IDLE_BYTES, regions->idle_bytes);
	mutex_unlock(&regions->mutex);
}

/* Drop the region that has been idle longest, and return its size or 0. */
static unsigned long evict_idle(struct xrma_space *space)
{
	struct xrma_pinned *region = xrma_pinned_set_oldest_idle(&space->pins.regions);
	unsigned long bytes;

	if (!region)
		return 0;
	bytes = xrma_range_length(xrma_pinned_range(region));
	xrma_pinned_set_remove(&space->pins.regions, region);
	xrma_count(space, XRMA_COUNTER_PIN_EVICTIONS, 1);
	return bytes;
}

/* Not capable(), since a security module may log each call. */
static bool within_memlock(unsigned long bytes)
{
	return bytes <= rlimit(RLIMIT_MEMLOCK) || ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
}

/* Idle regions count here even if they are not charged: they do hold their pages. */
static bool has_room(struct xrma_space *space, struct xrma_shortfall need)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	unsigned long bytes = regions->bytes + need.bytes, uncharged = bytes - space->pins.charged;

	if (need.regions &&
	    ((u64)regions->count + need.regions > READ_ONCE(xrma_params.max_pinned_regions) ||
	     bytes > READ_ONCE(xrma_params.max_pinned_bytes)))
		return false;
	return !uncharged ||
	       within_memlock((atomic64_read(&space->mm->pinned_vm) << PAGE_SHIFT) + uncharged);
}

static bool could_ever_fit(struct xrma_range range)
{
	return xrma_range_length(range) <= READ_ONCE(xrma_params.max_pinned_bytes) &&
	       within_memlock(xrma_range_length(range));
}

/* Evict idle regions until a pin of @range fits. @has_gaps: whether it needs new regions. */
int xrma_pins_make_room(struct xrma_space *space, struct xrma_range range, bool *has_gaps)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	struct xrma_shortfall need = xrma_pinned_set_shortfall(regions, range);

	while (!has_room(space, need)) {
		struct xrma_pinned *victim = xrma_pinned_set_oldest_idle(regions);
		bool opens_gap;

		if (!victim || (need.regions && !could_ever_fit(range))) {
			xrma_count(space, XRMA_COUNTER_PIN_REFUSALS, 1);
			return -EDQUOT;
		}
		if (fatal_signal_pending(current))
			return -EINTR;
		opens_gap = xrma_range_overlaps(xrma_pinned_range(victim), range);
		evict_idle(space);
		if (opens_gap)
			need = xrma_pinned_set_shortfall(regions, range);
	}
	*has_gaps = need.regions;
	return 0;
}

/*
 * A memory cgroup that is short passes over pinned anonymous pages without
 * telling us, and would kill the job where it could have swapped. Its limit may
 * be set at any time, so any cgroup counts.
 */
static bool cgroup_could_swap(struct xrma_space *space)
{
	bool could = false;
#ifdef CONFIG_MEMCG
	if (get_nr_swap_pages() > 0) {
		struct mem_cgroup *cgroup = get_mem_cgroup_from_mm(space->mm);

		could = cgroup && cgroup->css.parent;
		mem_cgroup_put(cgroup);
	}
#endif
	return could;
}

/* The last pin of @region has gone. */
static void retire_region(struct xrma_space *space, struct xrma_pinned *region)
{
	struct xrma_pins *pins = &space->pins;

	if (!xrma_range_empty(region->stale) || cgroup_could_swap(space)) {
		xrma_pinned_set_remove(&pins->regions, region);
		return;
	}
	xrma_pinned_make_idle(&pins->regions, region);
	/* RDMA and others hold pinned_vm against the same limit, and cannot ask us for room. */
	pins->charge_idle = within_memlock(RLIM_INFINITY);
	queue_delayed_work(xrma_workqueue, &pins->expiry, IDLE_LIFETIME);
}

/* False if memory or room is lacking. The mutex is dropped meanwhile. */
static bool split_region(struct xrma_space *space, struct xrma_pinned *region,
			 unsigned long address)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	int err;

	if (regions->count >= READ_ONCE(xrma_params.max_pinned_regions) && !evict_idle(space))
		return false;
	xrma_pins_unlock_regions(space);
	err = xrma_pinned_set_split(regions, region, address);
	xrma_pins_lock_regions(space);
	return !err;
}

/*
 * Release whatever no pin uses of the regions that overlap @range. Those that
 * are partly used are split, so that a small pin does not hold a large region.
 */
void xrma_pins_release_unused(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	struct xrma_pinned *region;

	lockdep_assert_held(&space->pins.lock);

	while ((region = xrma_pinned_set_first(regions, range))) {
		struct xrma_range whole = xrma_pinned_range(region);
		struct xrma_range unused = xrma_pinned_set_first_unused(regions, whole);

		range.start = whole.end;
		if (region->idle || xrma_range_empty(unused))
			continue;
		if (xrma_range_covers(unused, whole))
			retire_region(space, region);
		else if (split_region(space, region,
				      unused.start > whole.start ? unused.start : unused.end))
			range = xrma_range(whole.start, max(range.end, whole.end));
	}
}

/* For the shrinker: drop idle regions, without waiting. Returns how many pages they had. */
unsigned long xrma_pins_shrink(struct xrma_space *space, unsigned long pages)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	unsigned long freed = 0, bytes;

	if (!READ_ONCE(regions->idle_bytes) || !mutex_trylock(&regions->mutex))
		return 0;
	while (freed < pages && (bytes = evict_idle(space)))
		freed += bytes >> PAGE_SHIFT;
	xrma_pins_unlock_regions(space);
	return freed;
}

void xrma_pins_expire(struct work_struct *work)
{
	struct xrma_space *space = container_of(work, struct xrma_space, pins.expiry.work);
	struct xrma_pinned *region;

	xrma_pins_lock_regions(space);
	while ((region = xrma_pinned_set_oldest_idle(&space->pins.regions))) {
		long left = region->idle_since + IDLE_LIFETIME - jiffies;

		if (left > 0) {
			mod_delayed_work(xrma_workqueue, &space->pins.expiry, left);
			break;
		}
		evict_idle(space);
	}
	xrma_pins_unlock_regions(space);
}
