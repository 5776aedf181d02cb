/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pin cache's bookkeeping: disjoint, counted regions, and an LRU of the
 * idle ones. pin.c has the policy. Callers serialise all calls but
 * xrma_pinned_set_invalidate(), which may come at any time.
 */
#ifndef XRMA_PINNED_H
#define XRMA_PINNED_H

#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "index.h"
#include "range.h"

/**
 * struct xrma_pinned - pages that are pinned, or should be
 * @node: in xrma_pinned_set.tree
 * @idle: in xrma_pinned_set.idle while @users is 0
 * @stale_link: in xrma_pinned_set.stale while @stale is not empty
 * @stale: covers every page of @pages that may not be the owner's current one
 * @users: pins that overlap the region
 * @pages: one for each address, or NULL
 */
struct xrma_pinned {
	struct interval_tree_node node;
	struct list_head idle;
	struct list_head stale_link;
	struct xrma_range stale;
	unsigned int users;
	struct page **pages;
};

struct xrma_pinned_set {
	spinlock_t lock;	/* changes to the tree, and all that is about staleness */
	struct rb_root_cached tree;
	struct list_head idle;	/* longest idle first */
	struct list_head stale;
	unsigned int stale_count;
	unsigned int count;
	unsigned long bytes;
	unsigned long idle_bytes;
};

struct xrma_pins {
	struct mutex lock;		/* all of this, and the calls on regions */
	struct xrma_index by_id;
	struct xrma_pinned_set regions;
	struct task_struct *pinner;	/* is faulting pages in, to pin them */
	struct delayed_work repair;
	unsigned long repair_delay;
};

/* What pinning a range would add. */
struct xrma_shortfall {
	unsigned int regions;
	unsigned long bytes;
};

static inline struct xrma_range xrma_pinned_range(const struct xrma_pinned *region)
{
	return xrma_node_range(&region->node);
}

static inline struct page **xrma_pinned_slot(struct xrma_pinned *region, unsigned long address)
{
	return &region->pages[(address - region->node.start) >> PAGE_SHIFT];
}

void xrma_pinned_set_init(struct xrma_pinned_set *regions);
struct xrma_pinned *xrma_pinned_set_first(struct xrma_pinned_set *regions, struct xrma_range range);
struct xrma_pinned *xrma_pinned_set_oldest_idle(struct xrma_pinned_set *regions);
struct xrma_range xrma_pinned_set_first_gap(struct xrma_pinned_set *regions, struct xrma_range range);
struct xrma_shortfall xrma_pinned_set_shortfall(struct xrma_pinned_set *regions, struct xrma_range range);
bool xrma_pinned_set_uses(struct xrma_pinned_set *regions, struct xrma_range range);
int xrma_pinned_set_add(struct xrma_pinned_set *regions, struct xrma_range range);
void xrma_pinned_set_remove(struct xrma_pinned_set *regions, struct xrma_pinned *region);
void xrma_pinned_set_hold(struct xrma_pinned_set *regions, struct xrma_range range);
void xrma_pinned_set_unhold(struct xrma_pinned_set *regions, struct xrma_range range);
unsigned int xrma_pinned_set_invalidate(struct xrma_pinned_set *regions, struct xrma_range range,
				     bool *any);
struct xrma_pinned *xrma_pinned_set_first_stale(struct xrma_pinned_set *regions);
bool xrma_pinned_is_stale(struct xrma_pinned_set *regions, struct xrma_pinned *region,
			  struct xrma_range range);
struct xrma_range xrma_pinned_take_stale(struct xrma_pinned_set *regions, struct xrma_pinned *region);
void xrma_pinned_mark_stale(struct xrma_pinned_set *regions, struct xrma_pinned *region,
			    struct xrma_range range);
void xrma_pinned_set_page(struct xrma_pinned *region, unsigned long address, struct page *page);

#endif /* XRMA_PINNED_H */
