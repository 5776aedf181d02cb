/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pin cache's bookkeeping. A pin is one caller's use of a range, and pins
 * may overlap. A region holds the pages of a range, and regions never overlap.
 * One that no pin uses is idle. The policy is in owner/pin*.c.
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
 * struct xrma_pinned - a region: pages that are pinned, or should be
 * @node: in xrma_pinned_set.tree
 * @idle: no pin uses it. An idle region is never stale, and may go at any time.
 * @idle_link: in xrma_pinned_set.idle while @idle
 * @idle_since: in jiffies
 * @stale: covers every page that is missing, or may not be the owner's current one
 * @stale_link: in xrma_pinned_set.stale while @stale is not empty
 * @pinner: the task that is faulting its pages in, if any
 * @slots: the addresses that @pages has room for; more than the region's after a split
 * @pages: a pinned page, or NULL, for each
 */
struct xrma_pinned {
	struct interval_tree_node node;
	bool idle;
	struct list_head idle_link;
	unsigned long idle_since;
	struct xrma_range stale;
	struct list_head stale_link;
	struct task_struct *pinner;
	struct xrma_range slots;
	struct page **pages;
};

/**
 * struct xrma_pinned_set - the regions and pins of one process
 * @mutex: guards all of this. The notifier waits for it, so its holder neither
 *	allocates nor faults.
 * @lock: also taken to change @tree, so that it is enough for a search
 * @tree: the regions
 * @pins: the ranges that are in use
 * @idle: longest idle first
 * @stale: the regions that need repair
 * @stale_count: how many those are
 * @count: how many regions there are
 * @bytes: their size
 * @idle_bytes: the size of the idle ones
 */
struct xrma_pinned_set {
	struct mutex mutex;
	spinlock_t lock;
	struct rb_root_cached tree;
	struct rb_root_cached pins;
	struct list_head idle;
	struct list_head stale;
	unsigned int stale_count;
	unsigned int count;
	unsigned long bytes;
	unsigned long idle_bytes;
};

/**
 * struct xrma_pins - a process's pin cache
 * @lock: held throughout a pin, an unpin or a repair. It guards @by_id, and
 *	keeps the regions that are in use from being split or removed.
 * @by_id: the pins
 * @regions: its mutex guards the next two as well
 * @charged: the bytes that we have added to the mm's pinned_vm
 * @charge_idle: they include the idle regions
 * @expiry: drops regions that have been idle for long
 * @repair: pins the new pages of stale regions
 * @repair_delay: in jiffies; grows while pages stay missing
 */
struct xrma_pins {
	struct mutex lock;
	struct xrma_index by_id;
	struct xrma_pinned_set regions;
	unsigned long charged;
	bool charge_idle;
	struct delayed_work expiry;
	struct delayed_work repair;
	unsigned long repair_delay;
};

/* What pinning a range would add. */
struct xrma_shortfall {
	unsigned int regions;
	unsigned long bytes;
};

/* What a new pin found in its range. */
struct xrma_pin_found {
	bool stale;	/* pages that need pinning again */
	bool excess;	/* an idle region that reaches beyond it */
};

static inline struct xrma_range xrma_pinned_range(const struct xrma_pinned *region)
{
	return xrma_node_range(&region->node);
}

static inline struct page **xrma_pinned_slot(struct xrma_pinned *region, unsigned long address)
{
	return &region->pages[(address - region->slots.start) >> PAGE_SHIFT];
}

/* These are called without the mutex. */
void xrma_pinned_set_init(struct xrma_pinned_set *set);
bool xrma_pinned_set_overlaps(struct xrma_pinned_set *set, struct xrma_range range);
bool xrma_pinned_set_uses(struct xrma_pinned_set *set, struct xrma_range range);
int xrma_pinned_set_add(struct xrma_pinned_set *set, struct xrma_range range);
int xrma_pinned_set_split(struct xrma_pinned_set *set, struct xrma_pinned *region,
			  unsigned long address);

/* These are called with it. */
struct xrma_pinned *xrma_pinned_set_first(struct xrma_pinned_set *set, struct xrma_range range);
struct xrma_pinned *xrma_pinned_set_oldest_idle(struct xrma_pinned_set *set);
struct xrma_pinned *xrma_pinned_set_first_stale(struct xrma_pinned_set *set);
struct xrma_range xrma_pinned_set_first_gap(struct xrma_pinned_set *set, struct xrma_range range);
struct xrma_range xrma_pinned_set_first_unused(struct xrma_pinned_set *set,
					       struct xrma_range range);
struct xrma_shortfall xrma_pinned_set_shortfall(struct xrma_pinned_set *set,
						struct xrma_range range);
struct xrma_pin_found xrma_pinned_set_add_pin(struct xrma_pinned_set *set,
					      struct interval_tree_node *pin,
					      struct xrma_range range);
void xrma_pinned_set_remove_pin(struct xrma_pinned_set *set, struct interval_tree_node *pin);
void xrma_pinned_set_remove(struct xrma_pinned_set *set, struct xrma_pinned *region);
void xrma_pinned_make_idle(struct xrma_pinned_set *set, struct xrma_pinned *region);
void xrma_pinned_mark_stale(struct xrma_pinned_set *set, struct xrma_pinned *region,
			    struct xrma_range range);
struct xrma_range xrma_pinned_take_stale(struct xrma_pinned_set *set, struct xrma_pinned *region);

/*
 * Replace a pinned page; @page may be NULL. The old one needs no dirtying,
 * because peers write through translations, which see to that.
 */
static inline void xrma_pinned_replace_page(struct page **slot, struct page *page)
{
	if (*slot)
		unpin_user_page(*slot);
	*slot = page;
}

#endif /* XRMA_PINNED_H */
