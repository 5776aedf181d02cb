// SPDX-License-Identifier: GPL-2.0-only
#include <linux/jiffies.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "pinned.h"

void xrma_pinned_set_init(struct xrma_pinned_set *set)
{
	*set = (struct xrma_pinned_set){ .tree = RB_ROOT_CACHED, .pins = RB_ROOT_CACHED };
	mutex_init(&set->mutex);
	spin_lock_init(&set->lock);
	INIT_LIST_HEAD(&set->idle);
	INIT_LIST_HEAD(&set->stale);
}

static struct xrma_pinned *to_region(struct interval_tree_node *node)
{
	return rb_entry_safe(node, struct xrma_pinned, node);
}

static unsigned long region_bytes(const struct xrma_pinned *region)
{
	return xrma_range_length(xrma_pinned_range(region));
}

struct xrma_pinned *xrma_pinned_set_first(struct xrma_pinned_set *set, struct xrma_range range)
{
	return to_region(xrma_tree_first(&set->tree, range));
}

static struct xrma_pinned *next_region(struct xrma_pinned *region, struct xrma_range range)
{
	if (region->node.last + 1 >= range.end)
		return NULL;
	return to_region(xrma_tree_next(&region->node, range));
}

struct xrma_pinned *xrma_pinned_set_oldest_idle(struct xrma_pinned_set *set)
{
	return list_first_entry_or_null(&set->idle, struct xrma_pinned, idle_link);
}

struct xrma_pinned *xrma_pinned_set_first_stale(struct xrma_pinned_set *set)
{
	return list_first_entry_or_null(&set->stale, struct xrma_pinned, stale_link);
}

/* Whether any region overlaps @range. */
bool xrma_pinned_set_overlaps(struct xrma_pinned_set *set, struct xrma_range range)
{
	bool overlaps;

	spin_lock(&set->lock);
	overlaps = xrma_pinned_set_first(set, range);
	spin_unlock(&set->lock);
	return overlaps;
}

/* Whether one that is in use does. */
bool xrma_pinned_set_uses(struct xrma_pinned_set *set, struct xrma_range range)
{
	struct xrma_pinned *region;

	spin_lock(&set->lock);
	region = xrma_pinned_set_first(set, range);
	while (region && READ_ONCE(region->idle))
		region = next_region(region, range);
	spin_unlock(&set->lock);
	return region;
}

/* The lowest stretch of @range that no node of @tree covers. */
static struct xrma_range first_uncovered(struct rb_root_cached *tree, struct xrma_range range)
{
	struct interval_tree_node *node = xrma_tree_first(tree, range);
	unsigned long covered = range.start;

	for (; node && node->start <= covered; node = xrma_tree_next(node, range)) {
		covered = max(covered, node->last + 1);
		if (covered >= range.end)
			return XRMA_NO_RANGE;
	}
	return xrma_range(covered, node ? node->start : range.end);
}

/* The lowest stretch of @range that has no region. */
struct xrma_range xrma_pinned_set_first_gap(struct xrma_pinned_set *set, struct xrma_range range)
{
	return first_uncovered(&set->tree, range);
}

/* The lowest stretch of @range that has no pin. */
struct xrma_range xrma_pinned_set_first_unused(struct xrma_pinned_set *set,
					       struct xrma_range range)
{
	return first_uncovered(&set->pins, range);
}

struct xrma_shortfall xrma_pinned_set_shortfall(struct xrma_pinned_set *set,
						struct xrma_range range)
{
	struct xrma_shortfall shortfall = {};

	for (;;) {
		struct xrma_range gap = xrma_pinned_set_first_gap(set, range);

		if (xrma_range_empty(gap))
			return shortfall;
		shortfall.regions++;
		shortfall.bytes += xrma_range_length(gap);
		range.start = gap.end;
	}
}

/* Note that what @region has of @range needs pinning again. */
void xrma_pinned_mark_stale(struct xrma_pinned_set *set, struct xrma_pinned *region,
			    struct xrma_range range)
{
	lockdep_assert_held(&set->mutex);

	range = xrma_range_intersect(range, xrma_pinned_range(region));
	if (xrma_range_empty(range))
		return;
	if (xrma_range_empty(region->stale)) {
		list_add_tail(&region->stale_link, &set->stale);
		set->stale_count++;
	}
	region->stale = xrma_range_hull(region->stale, range);
}

/* Taken before pinning, so that a change made meanwhile marks the region anew. */
struct xrma_range xrma_pinned_take_stale(struct xrma_pinned_set *set, struct xrma_pinned *region)
{
	struct xrma_range stale = region->stale;

	lockdep_assert_held(&set->mutex);

	if (!xrma_range_empty(stale)) {
		list_del(&region->stale_link);
		set->stale_count--;
	}
	region->stale = XRMA_NO_RANGE;
	return stale;
}

/* A region that is in no set, and has no pages. */
static struct xrma_pinned *region_alloc(struct xrma_range range)
{
	struct xrma_pinned *region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);

	if (!region)
		return NULL;
	region->slots = range;
	region->pages = kvcalloc(xrma_range_length(range) >> PAGE_SHIFT, sizeof(*region->pages),
				 GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!region->pages) {
		kfree(region);
		return NULL;
	}
	return region;
}

static void region_free(struct xrma_pinned *region)
{
	if (region)
		kvfree(region->pages);
	kfree(region);
}

/* Fill a gap with a region: in use, and stale since it has no pages yet. */
int xrma_pinned_set_add(struct xrma_pinned_set *set, struct xrma_range range)
{
	struct xrma_pinned *region = region_alloc(range);

	if (!region)
		return -ENOMEM;
	mutex_lock(&set->mutex);
	spin_lock(&set->lock);
	xrma_tree_insert(&set->tree, &region->node, range);
	spin_unlock(&set->lock);
	xrma_pinned_mark_stale(set, region, range);
	set->count++;
	set->bytes += region_bytes(region);
	mutex_unlock(&set->mutex);
	return 0;
}

/* Hand over as many of @from's pages as @to has room for. */
static void copy_slots(struct xrma_pinned *to, struct xrma_pinned *from)
{
	memcpy(to->pages, xrma_pinned_slot(from, to->slots.start),
	       (xrma_range_length(to->slots) >> PAGE_SHIFT) * sizeof(*to->pages));
}

/*
 * Cut a region that is in use at @address. The shorter part becomes a new
 * region. The longer one keeps the array of pages until half of that is
 * wasted, so that many small cuts cost neither quadratic time nor memory.
 */
int xrma_pinned_set_split(struct xrma_pinned_set *set, struct xrma_pinned *region,
			  unsigned long address)
{
	struct xrma_range shorter = xrma_range(region->node.start, address);
	struct xrma_range longer = xrma_range(address, region->node.last + 1), stale;
	struct xrma_pinned *part, *smaller_array = NULL;

	if (xrma_range_length(shorter) > xrma_range_length(longer))
		swap(shorter, longer);
	part = region_alloc(shorter);
	if (!part)
		return -ENOMEM;
	if (xrma_range_length(longer) < xrma_range_length(region->slots) / 2) {
		smaller_array = region_alloc(longer);
		if (!smaller_array) {
			region_free(part);
			return -ENOMEM;
		}
	}

	mutex_lock(&set->mutex);
	copy_slots(part, region);
	if (smaller_array) {
		copy_slots(smaller_array, region);
		swap(region->pages, smaller_array->pages);
		region->slots = longer;
	}
	spin_lock(&set->lock);
	interval_tree_remove(&region->node, &set->tree);
	xrma_tree_insert(&set->tree, &region->node, longer);
	xrma_tree_insert(&set->tree, &part->node, shorter);
	spin_unlock(&set->lock);
	stale = xrma_pinned_take_stale(set, region);
	xrma_pinned_mark_stale(set, region, stale);
	xrma_pinned_mark_stale(set, part, stale);
	set->count++;
	mutex_unlock(&set->mutex);

	region_free(smaller_array);
	return 0;
}

void xrma_pinned_make_idle(struct xrma_pinned_set *set, struct xrma_pinned *region)
{
	lockdep_assert_held(&set->mutex);

	WRITE_ONCE(region->idle, true);
	region->idle_since = jiffies;
	list_add_tail(&region->idle_link, &set->idle);
	set->idle_bytes += region_bytes(region);
}

static void end_idleness(struct xrma_pinned_set *set, struct xrma_pinned *region)
{
	WRITE_ONCE(region->idle, false);
	list_del(&region->idle_link);
	set->idle_bytes -= region_bytes(region);
}

/* Unpin a region's pages, and free it. */
void xrma_pinned_set_remove(struct xrma_pinned_set *set, struct xrma_pinned *region)
{
	unsigned long address;

	for (address = region->node.start; address < region->node.last; address += PAGE_SIZE) {
		struct page **slot = xrma_pinned_slot(region, address);

		/*
		 * Pinning marked the page as referenced. Reclaim would take that for a second
		 * use, and a cgroup full of such pages can be killed before any is swapped.
		 */
		if (*slot)
			clear_bit(PG_referenced, (unsigned long *)&compound_head(*slot)->flags);
		xrma_pinned_replace_page(slot, NULL);
		if (IS_ALIGNED(address, PMD_SIZE))
			cond_resched();
	}

	/* Only now: a concurrent invalidation must still find the region, and wait for us. */
	spin_lock(&set->lock);
	interval_tree_remove(&region->node, &set->tree);
	spin_unlock(&set->lock);

	xrma_pinned_take_stale(set, region);
	if (region->idle)
		end_idleness(set, region);
	set->count--;
	set->bytes -= region_bytes(region);
	region_free(region);
}

/* Enter a pin of @range. Every region that it overlaps is in use from now on. */
struct xrma_pin_found xrma_pinned_set_add_pin(struct xrma_pinned_set *set,
					      struct interval_tree_node *pin,
					      struct xrma_range range)
{
	struct xrma_pinned *region = xrma_pinned_set_first(set, range);
	struct xrma_pin_found found = {};

	lockdep_assert_held(&set->mutex);

	xrma_tree_insert(&set->pins, pin, range);
	for (; region; region = next_region(region, range)) {
		if (region->idle) {
			end_idleness(set, region);
			found.excess |= !xrma_range_covers(range, xrma_pinned_range(region));
		} else {
			found.stale |= xrma_range_overlaps(region->stale, range);
		}
	}
	return found;
}

/* Its regions count as in use until the caller makes them idle. */
void xrma_pinned_set_remove_pin(struct xrma_pinned_set *set, struct interval_tree_node *pin)
{
	lockdep_assert_held(&set->mutex);
	interval_tree_remove(pin, &set->pins);
}
