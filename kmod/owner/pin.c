// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pins, and the limits on them. A pin only keeps memory resident and
 * translated: what peers see is the notifier's business, pinned or not.
 */
#include <linux/capability.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "owner/owner.h"
#include "core/trace.h"

struct pin {
	struct xrma_index_node id;
	struct xrma_range range;
};

void xrma_pins_init(struct xrma_space *space)
{
	mutex_init(&space->pins.lock);
	xrma_pinned_set_init(&space->pins.regions);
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

void xrma_pins_drop_region(struct xrma_space *space, struct xrma_pinned *region)
{
	unsigned long bytes = xrma_range_length(xrma_pinned_range(region));

	lockdep_assert_held(&space->pins.lock);
	xrma_pinned_set_remove(&space->pins.regions, region);
	uncharge(space, bytes);
}

/* Drop the region that has been idle longest, and return its size or 0. */
unsigned long xrma_pins_evict_one(struct xrma_space *space)
{
	struct xrma_pinned *region = xrma_pinned_set_oldest_idle(&space->pins.regions);
	unsigned long bytes;

	if (!region)
		return 0;
	bytes = xrma_range_length(xrma_pinned_range(region));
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
	struct xrma_pinned_set *regions = &space->pins.regions;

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
	struct xrma_pinned_set *regions = &space->pins.regions;
	struct xrma_shortfall need = xrma_pinned_set_shortfall(regions, range);

	while (!try_charge(space, need)) {
		struct xrma_pinned *victim = xrma_pinned_set_oldest_idle(regions);
		bool opens_gap;

		/* Spare the cache if the range could not fit into an empty one. */
		if (!victim || xrma_range_length(range) > READ_ONCE(xrma_params.max_pinned_bytes) ||
		    !within_memlock(xrma_range_length(range) >> PAGE_SHIFT)) {
			xrma_count(space, XRMA_COUNTER_PIN_REFUSALS, 1);
			return -EDQUOT;
		}
		if (fatal_signal_pending(current))
			return -EINTR;
		opens_gap = xrma_range_overlaps(xrma_pinned_range(victim), range);
		xrma_pins_evict_one(space);
		if (opens_gap)
			need = xrma_pinned_set_shortfall(regions, range);
	}
	*charged = need.bytes;
	return 0;
}

/* Spoilt idle regions are not worth a repair. Returns whether a busy one is stale in @range. */
static bool drop_stale_idle(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	struct xrma_range rest = range;
	struct xrma_pinned *region;
	bool busy_stale = false;

	while ((region = xrma_pinned_set_first(regions, rest))) {
		rest.start = xrma_pinned_range(region).end;
		if (!xrma_pinned_is_stale(regions, region, region->users ? range : XRMA_EVERYTHING))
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
		struct xrma_range gap = xrma_pinned_set_first_gap(&space->pins.regions, range);

		err = xrma_pinned_set_add(&space->pins.regions, gap);
		if (err)
			uncharge(space, charged);
		charged -= xrma_range_length(gap);
		range.start = gap.end;
	}
	return err;
}

static int pin_regions(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_pinned *region;
	int err = 0;

	while (!err && (region = xrma_pinned_set_first(&space->pins.regions, range))) {
		err = xrma_pinned_pin(space, region, range);
		range.start = xrma_pinned_range(region).end;
	}
	return err;
}

static int hold_range(struct xrma_space *space, struct xrma_range range)
{
	struct xrma_pinned_set *regions = &space->pins.regions;
	bool stale = drop_stale_idle(space, range);
	bool hit = !stale && xrma_range_empty(xrma_pinned_set_first_gap(regions, range));
	int err = 0;

	if (!hit)
		err = add_regions(space, range) ?: pin_regions(space, range);
	trace_xrma_pin(space, &range, hit, err);
	if (err) {
		drop_stale_idle(space, range);
		return err;
	}
	xrma_pinned_set_hold(regions, range);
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

static void pin_end(struct xrma_space *space, struct xrma_index_node *key)
{
	struct pin *pin = container_of(key, struct pin, id);

	xrma_index_remove(&space->pins.by_id, key);
	xrma_pinned_set_unhold(&space->pins.regions, pin->range);
	drop_stale_idle(space, pin->range);
	kfree(pin);
}

int xrma_unpin(struct xrma_space *space, u64 id)
{
	struct xrma_index_node *key;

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
	struct xrma_pinned *region;
	struct xrma_index_node *key;

	mutex_lock(&space->pins.lock);
	while ((key = xrma_index_ceiling(&space->pins.by_id, 0))) {
		pin_end(space, key);
		cond_resched();
	}
	while ((region = xrma_pinned_set_oldest_idle(&space->pins.regions)))
		xrma_pins_drop_region(space, region);
	xrma_pins_unlock(space);
}

#define BATCH		64
#define FIRST_DELAY	msecs_to_jiffies(4)
#define LONGEST_DELAY	msecs_to_jiffies(500)
/* A repair that keeps failing gets this small a share of one CPU. */
#define REST_PER_WORK	20

/* Pin a batch at the start of @range, all in one VMA. Returns how many pages, or an error. */
static long pin_batch(struct xrma_space *space, struct xrma_pinned *region,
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
		xrma_pinned_set_page(region, range.start + i * PAGE_SIZE, pages[i]);
	return count ?: -EFAULT;
}

/* Advances @range past what was pinned. */
static int pin_range(struct xrma_space *space, struct xrma_pinned *region,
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

		xrma_snapshot(space, &span, may_wait);
		cond_resched();
	}
}

static void schedule_repair(struct xrma_space *space, unsigned long delay)
{
	queue_delayed_work(xrma_workqueue, &space->pins.repair, delay);
}

/* In the owner's ioctl: make @region good wherever it overlaps @range. */
int xrma_pinned_pin(struct xrma_space *space, struct xrma_pinned *region, struct xrma_range range)
{
	struct xrma_pins *pins = &space->pins;
	struct xrma_range stale = xrma_pinned_take_stale(&pins->regions, region);
	struct xrma_range todo = xrma_range_intersect(stale, range), left = todo;
	int err = 0;

	if (!xrma_range_empty(todo)) {
		err = xrma_pending_wait(space, todo, false);
		WRITE_ONCE(pins->pinner, current);
		err = err ?: pin_range(space, region, &left, true);
		WRITE_ONCE(pins->pinner, NULL);
		if (!err)
			translate(space, todo, true);
	}

	if (!xrma_range_empty(stale) && (err || !xrma_range_covers(range, stale))) {
		xrma_pinned_mark_stale(&pins->regions, region, stale);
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
	 * A region added after this test waits for us in xrma_pending_wait(). What
	 * the pinner's own faults replace, they replace before it is pinned.
	 */
	if (RB_EMPTY_ROOT(&pins->regions.tree.rb_root) || READ_ONCE(pins->pinner) == current)
		return;
	spoilt = xrma_pinned_set_invalidate(&pins->regions, range, &any);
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
static void release_absent(struct xrma_space *space, struct xrma_pinned *region,
			   struct xrma_range range)
{
	struct vm_area_struct *vma = NULL;
	unsigned long address;

	if (xrma_owner_lock(space, false))
		return;
	for (address = range.start; address < range.end; address += PAGE_SIZE) {
		struct page *page = *xrma_pinned_slot(region, address);

		if (!page)
			continue;
		if (!vma || address >= vma->vm_end)
			vma = vma_lookup(space->mm, address);
		if (!vma || !vma->vm_file ||
		    READ_ONCE(page_folio(page)->mapping) != vma->vm_file->f_mapping)
			xrma_pinned_set_page(region, address, NULL);
	}
	xrma_owner_unlock(space);
}

/* Pin what is resident. The rest stays stale: nothing is allocated behind the owner's back. */
static void repair_region(struct xrma_space *space, struct xrma_pinned *region)
{
	struct xrma_range rest = xrma_pinned_take_stale(&space->pins.regions, region);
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
	xrma_pinned_mark_stale(&space->pins.regions, region, missing);
	if (xrma_range_empty(missing))
		xrma_count(space, XRMA_COUNTER_REPINS, 1);
}

/* Nothing announces a page that is merely faulted in, so what is missing is polled for. */
void xrma_pins_repair(struct work_struct *work)
{
	struct xrma_space *space = container_of(work, struct xrma_space, pins.repair.work);
	struct xrma_pins *pins = &space->pins;
	unsigned long began = jiffies, delay;
	struct xrma_pinned *region;

	if (mutex_trylock(&pins->lock)) {
		unsigned int turns = READ_ONCE(pins->regions.stale_count);
		/* A worker's allocations would be charged to nobody. */
		struct mem_cgroup *owners = get_mem_cgroup_from_mm(space->mm);
		struct mem_cgroup *previous = xrma_set_active_memcg(owners);

		/* Repairs that fail go to the back of the list. */
		while (turns-- && (region = xrma_pinned_set_first_stale(&pins->regions))) {
			if (region->users)
				repair_region(space, region);
			else
				xrma_pins_drop_region(space, region);
		}
		xrma_set_active_memcg(previous);
		mem_cgroup_put(owners);
		xrma_pins_unlock(space);
	}

	if (xrma_pinned_set_first_stale(&pins->regions)) {
		delay = clamp(2 * READ_ONCE(pins->repair_delay), FIRST_DELAY, LONGEST_DELAY);
		WRITE_ONCE(pins->repair_delay, delay);
		schedule_repair(space, max(delay, (jiffies - began) * REST_PER_WORK));
	}
}
