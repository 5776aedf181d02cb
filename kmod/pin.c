// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pins, and the limits on them. A pin only keeps memory resident and
 * translated: what peers see is the notifier's business, pinned or not.
 */
#include <linux/capability.h>
#include <linux/sched/signal.h>

#include "core.h"
#include "trace.h"

struct pin {
	struct xrma_key id;
	struct xrma_range range;
};

void xrma_pins_init(struct xrma_space *space)
{
	mutex_init(&space->pins.lock);
	xrma_regions_init(&space->pins.regions);
	INIT_DELAYED_WORK(&space->pins.repair, xrma_pins_repair);
}

static void set_level(struct xrma_space *space, enum xrma_counter counter, long level)
{
	long delta = level - atomic64_read(&space->counters[counter]);

	if (delta)
		xrma_count(space, counter, delta);
}

/* The levels are published here, so that no path can forget one. */
void xrma_pins_unlock(struct xrma_space *space)
{
	struct xrma_pins *pins = &space->pins;

	set_level(space, XRMA_COUNTER_PINS, pins->by_id.count);
	set_level(space, XRMA_COUNTER_PINNED_REGIONS, pins->regions.count);
	set_level(space, XRMA_COUNTER_PINNED_BYTES, pins->regions.bytes);
	set_level(space, XRMA_COUNTER_IDLE_BYTES, pins->regions.idle_bytes);
	mutex_unlock(&pins->lock);
}

/* A region is charged in full for all its life, so a repair can never be refused. */
static void uncharge(struct xrma_space *space, unsigned long bytes)
{
	atomic64_sub(bytes >> PAGE_SHIFT, &space->mm->pinned_vm);
}

void xrma_pins_drop_region(struct xrma_space *space, struct xrma_region *region)
{
	unsigned long bytes = xrma_range_length(xrma_region_range(region));

	lockdep_assert_held(&space->pins.lock);
	xrma_regions_remove(&space->pins.regions, region);
	uncharge(space, bytes);
}

/* Drop the region that has been idle longest, and return its size or 0. */
unsigned long xrma_pins_evict_one(struct xrma_space *space)
{
	struct xrma_region *region = xrma_regions_oldest_idle(&space->pins.regions);
	unsigned long bytes;

	if (!region)
		return 0;
	bytes = xrma_range_length(xrma_region_range(region));
	xrma_pins_drop_region(space, region);
	xrma_count(space, XRMA_COUNTER_PIN_EVICTIONS, 1);
	return bytes;
}

/* capable() comes last, since a security module may log each call. */
static bool within_memlock(unsigned long pages)
{
	return pages <= rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT || capable(CAP_IPC_LOCK);
}

static bool try_charge(struct xrma_space *space, struct xrma_shortfall need)
{
	struct xrma_regions *regions = &space->pins.regions;

	if (!need.regions)
		return true;
	if ((u64)regions->count + need.regions > READ_ONCE(xrma_params.max_pinned_regions) ||
	    regions->bytes + need.bytes > READ_ONCE(xrma_params.max_pinned_bytes))
		return false;
	if (within_memlock(atomic64_add_return(need.bytes >> PAGE_SHIFT, &space->mm->pinned_vm)))
		return true;
	uncharge(space, need.bytes);
	return false;
}

/* Charge for the gaps in @range, evicting idle regions until they fit. */
static int make_room(struct xrma_space *space, struct xrma_range range, unsigned long *charged)
{
	struct xrma_regions *regions = &space->pins.regions;
	struct xrma_shortfall need = xrma_regions_shortfall(regions, range);

	while (!try_charge(space, need)) {
		struct xrma_region *victim = xrma_regions_oldest_idle(regions);
		bool opens_gap;

		/* Spare the cache if the range could not fit into an empty one. */
		if (!victim || xrma_range_length(range) > READ_ONCE(xrma_params.max_pinned_bytes) ||
		    !within_memlock(xrma_range_length(range) >> PAGE_SHIFT)) {
			xrma_count(space, XRMA_COUNTER_PIN_REFUSALS, 1);
			return -EDQUOT;
		}
		if (fatal_signal_pending(current))
			return -EINTR;
		opens_gap = xrma_range_overlaps(xrma_region_range(victim), range);
		xrma_pins_evict_one(space);
		if (opens_gap)
			need = xrma_regions_shortfall(regions, range);
	}
	*charged = need.bytes;
	return 0;
}

/* Spoilt idle regions are not worth a repair. Returns whether a busy one is stale in @range. */
static bool drop_stale_idle(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_regions *regions = &space->pins.regions;
	struct xrma_range rest = range;
	struct xrma_region *region;
	bool busy_stale = false;

	while ((region = xrma_regions_first(regions, rest))) {
		rest.start = xrma_region_range(region).end;
		if (!xrma_region_is_stale(regions, region, region->users ? range : XRMA_EVERYTHING))
			continue;
		if (region->users)
			busy_stale = true;
		else
			xrma_pins_drop_region(space, region);
	}
	return busy_stale;
}

static int add_regions(struct xrma_space *space, struct xrma_range range)
{
	unsigned long charged;
	int err = make_room(space, range, &charged);

	while (!err && charged) {
		struct xrma_range gap = xrma_regions_first_gap(&space->pins.regions, range);

		err = xrma_regions_add(&space->pins.regions, gap);
		if (err)
			uncharge(space, charged);
		charged -= xrma_range_length(gap);
		range.start = gap.end;
	}
	return err;
}

static int pin_regions(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_region *region;
	int err = 0;

	while (!err && (region = xrma_regions_first(&space->pins.regions, range))) {
		err = xrma_region_pin(space, region, range);
		range.start = xrma_region_range(region).end;
	}
	return err;
}

static int hold_range(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_regions *regions = &space->pins.regions;
	bool stale = drop_stale_idle(space, range);
	bool hit = !stale && xrma_range_empty(xrma_regions_first_gap(regions, range));
	int err = 0;

	if (!hit)
		err = add_regions(space, range) ?: pin_regions(space, range);
	trace_xrma_pin(space, &range, hit, err);
	if (err) {
		drop_stale_idle(space, range);
		return err;
	}
	xrma_regions_hold(regions, range);
	xrma_count(space, hit ? XRMA_COUNTER_PIN_HITS : XRMA_COUNTER_PIN_MISSES, 1);
	return 0;
}

int xrma_pin(struct xrma_space *space, u64 address, u64 length, u64 *id)
{
	struct xrma_pins *pins = &space->pins;
	struct xrma_range range;
	struct pin *pin;
	int err;

	if (!xrma_range_from_user(&range, address, length))
		return -EINVAL;
	if (range.end > TASK_SIZE_MAX)
		return -EFAULT;
	pin = kmalloc(sizeof(*pin), GFP_KERNEL_ACCOUNT);
	if (!pin)
		return -ENOMEM;
	pin->range = xrma_range_pages(range);

	if (mutex_lock_killable(&pins->lock)) {
		kfree(pin);
		return -EINTR;
	}
	if (pins->by_id.count >= READ_ONCE(xrma_params.max_pins))
		err = -ENOSPC;
	else
		err = hold_range(space, pin->range);
	if (err) {
		kfree(pin);
	} else {
		xrma_index_insert_random(&pins->by_id, &pin->id);
		*id = pin->id.value;
	}
	xrma_pins_unlock(space);
	return err;
}

static void pin_end(struct xrma_space *space, struct xrma_key *key)
{
	struct pin *pin = container_of(key, struct pin, id);

	xrma_index_remove(&space->pins.by_id, key);
	xrma_regions_unhold(&space->pins.regions, pin->range);
	drop_stale_idle(space, pin->range);
	kfree(pin);
}

int xrma_unpin(struct xrma_space *space, u64 id)
{
	struct xrma_key *key;

	if (mutex_lock_killable(&space->pins.lock))
		return -EINTR;
	key = xrma_index_find(&space->pins.by_id, id);
	if (key)
		pin_end(space, key);
	xrma_pins_unlock(space);
	return key ? 0 : -ENOENT;
}

void xrma_pins_end(struct xrma_space *space)
{
	struct xrma_region *region;
	struct xrma_key *key;

	mutex_lock(&space->pins.lock);
	while ((key = xrma_index_ceiling(&space->pins.by_id, 0))) {
		pin_end(space, key);
		cond_resched();
	}
	while ((region = xrma_regions_oldest_idle(&space->pins.regions)))
		xrma_pins_drop_region(space, region);
	xrma_pins_unlock(space);
}
