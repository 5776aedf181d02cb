// SPDX-License-Identifier: GPL-2.0-only
/* Pinning and unpinning, as their owner asks for them. */
#include "owner/owner.h"
#include "core/trace.h"

struct pin {
	struct xrma_index_node id;		/* in xrma_pins.by_id */
	struct interval_tree_node range;	/* in xrma_pinned_set.pins */
};

void xrma_pins_init(struct xrma_space *space)
{
	mutex_init(&space->pins.lock);
	xrma_pinned_set_init(&space->pins.regions);
	INIT_DELAYED_WORK(&space->pins.expiry, xrma_pins_expire);
	INIT_DELAYED_WORK(&space->pins.repair, xrma_pins_repair);
}

static int fill_gaps(struct xrma_space *space, struct xrma_range range)
{
	for (;;) {
		struct xrma_range gap;
		int err;

		xrma_pins_lock_regions(space);
		gap = xrma_pinned_set_first_gap(&space->pins.regions, range);
		xrma_pins_unlock_regions(space);
		if (xrma_range_empty(gap))
			return 0;
		err = xrma_pinned_set_add(&space->pins.regions, gap);
		if (err)
			return err;
		range.start = gap.end;
	}
}

/* Fault in, pin and translate @range, which lies in @region. */
static int populate_region(struct xrma_space *space, struct xrma_pinned *region,
			   struct xrma_range range)
{
	struct xrma_range rest = range;
	int err;

	if (xrma_range_empty(range))
		return 0;
	err = xrma_pending_wait(space, range, true);
	if (err)
		return err;
	WRITE_ONCE(region->pinner, current);
	err = xrma_pin_pages(space, region, &rest, true);
	WRITE_ONCE(region->pinner, NULL);
	if (!err)
		xrma_pin_translate(space, range, true);
	return err;
}

/* Pin what is stale in @range. The worker sees to the rest of those regions. */
static int populate_stale(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	struct xrma_range rest = range;
	struct xrma_pinned *region;
	int err = 0;

	xrma_pins_lock_regions(space);
	while (!err && (region = xrma_pinned_set_first(regions, rest))) {
		struct xrma_range stale = xrma_pinned_take_stale(regions, region);

		xrma_pins_unlock_regions(space);
		err = populate_region(space, region, xrma_range_intersect(stale, range));
		xrma_pins_lock_regions(space);
		if (err || !xrma_range_covers(range, stale))
			xrma_pinned_mark_stale(regions, region, stale);
		rest.start = xrma_pinned_range(region).end;
	}
	if (regions->stale_count)
		xrma_pins_repair_soon(space);
	xrma_pins_unlock_regions(space);
	return err;
}

static void end_pin(struct xrma_space *space, struct pin *pin)
{
	xrma_pins_lock_regions(space);
	xrma_pinned_set_remove_pin(&space->pins.regions, &pin->range);
	xrma_pins_release_unused(space, xrma_node_range(&pin->range));
	xrma_pins_unlock_regions(space);
}

/* @hit: the cache had all the pages. */
static int begin_pin(struct xrma_space *space, struct pin *pin, struct xrma_range range, bool *hit)
{
	struct xrma_pin_found found;
	bool has_gaps;
	int err;

	xrma_pins_lock_regions(space);
	err = xrma_pins_make_room(space, range, &has_gaps);
	if (err) {
		xrma_pins_unlock_regions(space);
		return err;
	}
	found = xrma_pinned_set_add_pin(&space->pins.regions, &pin->range, range);
	if (found.excess) {
		xrma_pins_release_unused(space, range);
		/* Splitting may have taken the room that was made for new regions. */
		if (has_gaps)
			err = xrma_pins_make_room(space, range, &has_gaps);
	}
	xrma_pins_unlock_regions(space);

	*hit = !has_gaps && !found.stale;
	if (!err && !*hit)
		err = fill_gaps(space, range) ?: populate_stale(space, range);
	if (err)
		end_pin(space, pin);
	return err;
}

static int add_pin(struct xrma_space *space, struct pin *pin, struct xrma_range range, u64 *id)
{
	bool hit = false;
	int err;

	if (space->pins.by_id.count >= READ_ONCE(xrma_params.max_pins))
		return -ENOSPC;
	err = begin_pin(space, pin, range, &hit);
	trace_xrma_pin(space, &range, hit, err);
	if (err)
		return err;
	xrma_index_insert_random(&space->pins.by_id, &pin->id);
	*id = pin->id.value;
	xrma_count(space, XRMA_COUNTER_PINS, 1);
	xrma_count(space, hit ? XRMA_COUNTER_PIN_HITS : XRMA_COUNTER_PIN_MISSES, 1);
	return 0;
}

int xrma_pin(struct xrma_space *space, u64 address, u64 length, u64 *id)
{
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

	err = mutex_lock_killable(&space->pins.lock);
	if (!err) {
		err = add_pin(space, pin, xrma_range_pages(range), id);
		mutex_unlock(&space->pins.lock);
	}
	if (err)
		kfree(pin);
	return err;
}

static void free_pin(struct xrma_space *space, struct pin *pin)
{
	xrma_index_remove(&space->pins.by_id, &pin->id);
	xrma_count(space, XRMA_COUNTER_PINS, -1);
	kfree(pin);
}

int xrma_unpin(struct xrma_space *space, u64 id)
{
	struct pin *pin;
	int err = -ENOENT;

	if (mutex_lock_killable(&space->pins.lock))
		return -EINTR;
	pin = xrma_index_entry(xrma_index_find(&space->pins.by_id, id), struct pin, id);
	if (pin) {
		end_pin(space, pin);
		free_pin(space, pin);
		err = 0;
	}
	mutex_unlock(&space->pins.lock);
	return err;
}

void xrma_pins_end(struct xrma_space *space)
{
	struct xrma_pins *pins = &space->pins;
	struct xrma_pinned *region;
	struct pin *pin;

	mutex_lock(&pins->lock);
	xrma_pins_lock_regions(space);
	while ((pin = xrma_index_entry(xrma_index_ceiling(&pins->by_id, 0), struct pin, id))) {
		xrma_pinned_set_remove_pin(&pins->regions, &pin->range);
		free_pin(space, pin);
		cond_resched();
	}
	while ((region = xrma_pinned_set_first(&pins->regions, XRMA_EVERYTHING)))
		xrma_pinned_set_remove(&pins->regions, region);
	xrma_pins_unlock_regions(space);
	cancel_delayed_work_sync(&pins->expiry);
	mutex_unlock(&pins->lock);
}
