// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched.h>
#include <linux/slab.h>

#include "pinned.h"

void xrma_pinned_set_init(struct xrma_pinned_set *regions)
{
	*regions = (struct xrma_pinned_set){ .tree = RB_ROOT_CACHED };
	spin_lock_init(&regions->lock);
	INIT_LIST_HEAD(&regions->idle);
	INIT_LIST_HEAD(&regions->stale);
}

static struct xrma_pinned *to_region(struct interval_tree_node *node)
{
	return rb_entry_safe(node, struct xrma_pinned, node);
}

static unsigned long region_bytes(const struct xrma_pinned *region)
{
	return xrma_range_length(xrma_pinned_range(region));
}

struct xrma_pinned *xrma_pinned_set_first(struct xrma_pinned_set *regions, struct xrma_range range)
{
	return to_region(xrma_tree_first(&regions->tree, range));
}

static struct xrma_pinned *next_region(struct xrma_pinned *region, struct xrma_range range)
{
	return to_region(xrma_tree_next(&region->node, range));
}

struct xrma_pinned *xrma_pinned_set_oldest_idle(struct xrma_pinned_set *regions)
{
	return list_first_entry_or_null(&regions->idle, struct xrma_pinned, idle);
}

/* The lowest stretch of @range that no region covers. */
struct xrma_range xrma_pinned_set_first_gap(struct xrma_pinned_set *regions, struct xrma_range range)
{
	struct xrma_pinned *region = xrma_pinned_set_first(regions, range);
	unsigned long covered = range.start;

	for (; region && region->node.start <= covered; region = next_region(region, range))
		covered = region->node.last + 1;
	return xrma_range(covered, region ? region->node.start : range.end);
}

struct xrma_shortfall xrma_pinned_set_shortfall(struct xrma_pinned_set *regions, struct xrma_range range)
{
	struct xrma_shortfall shortfall = {};

	for (;;) {
		struct xrma_range gap = xrma_pinned_set_first_gap(regions, range);

		if (xrma_range_empty(gap))
			return shortfall;
		shortfall.regions++;
		shortfall.bytes += xrma_range_length(gap);
		range.start = gap.end;
	}
}

bool xrma_pinned_set_uses(struct xrma_pinned_set *regions, struct xrma_range range)
{
	struct xrma_pinned *region;

	spin_lock(&regions->lock);
	region = xrma_pinned_set_first(regions, range);
	while (region && !READ_ONCE(region->users))
		region = next_region(region, range);
	spin_unlock(&regions->lock);
	return region;
}

static void mark_stale(struct xrma_pinned_set *regions, struct xrma_pinned *region,
		       struct xrma_range range)
{
	lockdep_assert_held(&regions->lock);

	if (xrma_range_empty(range))
		return;
	if (xrma_range_empty(region->stale)) {
		list_add_tail(&region->stale_link, &regions->stale);
		regions->stale_count++;
	}
	region->stale = xrma_range_hull(region->stale, range);
}

static void clear_stale(struct xrma_pinned_set *regions, struct xrma_pinned *region)
{
	lockdep_assert_held(&regions->lock);

	if (!xrma_range_empty(region->stale)) {
		list_del(&region->stale_link);
		regions->stale_count--;
	}
	region->stale = XRMA_NO_RANGE;
}

/* Fill a gap with a region: idle, and stale since it has no pages yet. */
int xrma_pinned_set_add(struct xrma_pinned_set *regions, struct xrma_range range)
{
	struct xrma_pinned *region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);

	if (!region)
		return -ENOMEM;
	region->pages = kvcalloc(xrma_range_length(range) >> PAGE_SHIFT, sizeof(*region->pages),
				 GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!region->pages) {
		kfree(region);
		return -ENOMEM;
	}

	spin_lock(&regions->lock);
	xrma_tree_insert(&regions->tree, &region->node, range);
	mark_stale(regions, region, range);
	spin_unlock(&regions->lock);

	list_add_tail(&region->idle, &regions->idle);
	regions->count++;
	regions->bytes += region_bytes(region);
	regions->idle_bytes += region_bytes(region);
	return 0;
}

/*
 * Replace a pin; @page may be NULL. The old page needs no dirtying, because
 * peers write through translations, which see to that.
 */
void xrma_pinned_set_page(struct xrma_pinned *region, unsigned long address, struct page *page)
{
	struct page **slot = xrma_pinned_slot(region, address);

	if (*slot)
		unpin_user_page(*slot);
	*slot = page;
}

/* Unpin and free an idle region. */
void xrma_pinned_set_remove(struct xrma_pinned_set *regions, struct xrma_pinned *region)
{
	unsigned long address;

	spin_lock(&regions->lock);
	interval_tree_remove(&region->node, &regions->tree);
	clear_stale(regions, region);
	spin_unlock(&regions->lock);

	list_del(&region->idle);
	regions->count--;
	regions->bytes -= region_bytes(region);
	regions->idle_bytes -= region_bytes(region);

	for (address = region->node.start; address < region->node.last; address += PAGE_SIZE) {
		xrma_pinned_set_page(region, address, NULL);
		if (IS_ALIGNED(address, PMD_SIZE))
			cond_resched();
	}
	kvfree(region->pages);
	kfree(region);
}

/*
 * Count a pin of @range, which has no gap. Regions in use are never split or
 * removed, so xrma_pinned_set_unhold() will find just the same ones.
 */
void xrma_pinned_set_hold(struct xrma_pinned_set *regions, struct xrma_range range)
{
	struct xrma_pinned *region = xrma_pinned_set_first(regions, range);

	for (; region; region = next_region(region, range)) {
		if (!region->users++) {
			list_del(&region->idle);
			regions->idle_bytes -= region_bytes(region);
		}
	}
}

void xrma_pinned_set_unhold(struct xrma_pinned_set *regions, struct xrma_range range)
{
	struct xrma_pinned *region = xrma_pinned_set_first(regions, range);

	for (; region; region = next_region(region, range)) {
		if (!--region->users) {
			list_add_tail(&region->idle, &regions->idle);
			regions->idle_bytes += region_bytes(region);
		}
	}
}

/* Returns how many regions were whole until now. @any: whether @range hit one at all. */
unsigned int xrma_pinned_set_invalidate(struct xrma_pinned_set *regions, struct xrma_range range,
				     bool *any)
{
	struct xrma_pinned *region;
	unsigned int spoilt = 0;

	spin_lock(&regions->lock);
	region = xrma_pinned_set_first(regions, range);
	*any = region;
	for (; region; region = next_region(region, range)) {
		spoilt += xrma_range_empty(region->stale);
		mark_stale(regions, region, xrma_range_intersect(range, xrma_pinned_range(region)));
	}
	spin_unlock(&regions->lock);
	return spoilt;
}

struct xrma_pinned *xrma_pinned_set_first_stale(struct xrma_pinned_set *regions)
{
	struct xrma_pinned *region;

	spin_lock(&regions->lock);
	region = list_first_entry_or_null(&regions->stale, struct xrma_pinned, stale_link);
	spin_unlock(&regions->lock);
	return region;
}

bool xrma_pinned_is_stale(struct xrma_pinned_set *regions, struct xrma_pinned *region,
			  struct xrma_range range)
{
	bool stale;

	spin_lock(&regions->lock);
	stale = xrma_range_overlaps(region->stale, range);
	spin_unlock(&regions->lock);
	return stale;
}

/* Taken before pinning, so that a change made meanwhile marks the region anew. */
struct xrma_range xrma_pinned_take_stale(struct xrma_pinned_set *regions, struct xrma_pinned *region)
{
	struct xrma_range stale;

	spin_lock(&regions->lock);
	stale = region->stale;
	clear_stale(regions, region);
	spin_unlock(&regions->lock);
	return stale;
}

/* Give back what could not be pinned. */
void xrma_pinned_mark_stale(struct xrma_pinned_set *regions, struct xrma_pinned *region,
			    struct xrma_range range)
{
	spin_lock(&regions->lock);
	mark_stale(regions, region, range);
	spin_unlock(&regions->lock);
}
