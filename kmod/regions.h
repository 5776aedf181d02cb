/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pin cache's bookkeeping: disjoint, counted regions, and an LRU of the
 * idle ones. pin.c has the policy. Callers serialise all calls but
 * xrma_regions_invalidate(), which may come at any time.
 */
#ifndef XRMA_REGIONS_H
#define XRMA_REGIONS_H

#include <linux/list.h>
#include <linux/spinlock.h>

#include "range.h"

/**
 * struct xrma_region - pages that are pinned, or should be
 * @node: in xrma_regions.tree
 * @idle: in xrma_regions.idle while @users is 0
 * @stale_link: in xrma_regions.stale while @stale is not empty
 * @stale: covers every page of @pages that may not be the owner's current one
 * @users: pins that overlap the region
 * @pages: one for each address, or NULL
 */
struct xrma_region {
	struct interval_tree_node node;
	struct list_head idle;
	struct list_head stale_link;
	struct xrma_range stale;
	unsigned int users;
	struct page **pages;
};

struct xrma_regions {
	spinlock_t lock;	/* changes to the tree, and all that is about staleness */
	struct rb_root_cached tree;
	struct list_head idle;	/* longest idle first */
	struct list_head stale;
	unsigned int stale_count;
	unsigned int count;
	unsigned long bytes;
	unsigned long idle_bytes;
};

/* What pinning a range would add. */
struct xrma_shortfall {
	unsigned int regions;
	unsigned long bytes;
};

static inline struct xrma_range xrma_region_range(const struct xrma_region *region)
{
	return xrma_node_range(&region->node);
}

static inline struct page **xrma_region_slot(struct xrma_region *region, unsigned long address)
{
	return &region->pages[(address - region->node.start) >> PAGE_SHIFT];
}

void xrma_regions_init(struct xrma_regions *regions);
struct xrma_region *xrma_regions_first(struct xrma_regions *regions, struct xrma_range range);
struct xrma_region *xrma_regions_oldest_idle(struct xrma_regions *regions);
struct xrma_range xrma_regions_first_gap(struct xrma_regions *regions, struct xrma_range range);
struct xrma_shortfall xrma_regions_shortfall(struct xrma_regions *regions, struct xrma_range range);
int xrma_regions_add(struct xrma_regions *regions, struct xrma_range range);
void xrma_regions_remove(struct xrma_regions *regions, struct xrma_region *region);
void xrma_regions_hold(struct xrma_regions *regions, struct xrma_range range);
void xrma_regions_unhold(struct xrma_regions *regions, struct xrma_range range);
unsigned int xrma_regions_invalidate(struct xrma_regions *regions, struct xrma_range range,
				     bool *any);
struct xrma_region *xrma_regions_first_stale(struct xrma_regions *regions);
bool xrma_region_is_stale(struct xrma_regions *regions, struct xrma_region *region,
			  struct xrma_range range);
struct xrma_range xrma_region_take_stale(struct xrma_regions *regions, struct xrma_region *region);
void xrma_region_mark_stale(struct xrma_regions *regions, struct xrma_region *region,
			    struct xrma_range range);
void xrma_region_set_page(struct xrma_region *region, unsigned long address, struct page *page);

#endif /* XRMA_REGIONS_H */
