/* SPDX-License-Identifier: GPL-2.0-only */
/* Half-open ranges of addresses. One is empty when its end is not above its start. */
#ifndef XRMA_RANGE_H
#define XRMA_RANGE_H

#include <linux/interval_tree.h>
#include <linux/mm.h>
#include <linux/overflow.h>

struct xrma_range {
	unsigned long start;
	unsigned long end;
};

static inline struct xrma_range xrma_range(unsigned long start, unsigned long end)
{
	return (struct xrma_range){ start, end };
}

#define XRMA_NO_RANGE xrma_range(0, 0)

static inline bool xrma_range_empty(struct xrma_range range)
{
	return range.end <= range.start;
}

static inline unsigned long xrma_range_length(struct xrma_range range)
{
	return xrma_range_empty(range) ? 0 : range.end - range.start;
}

/* The number of pages in an aligned range */
static inline unsigned long xrma_range_count(struct xrma_range range)
{
	return xrma_range_length(range) >> PAGE_SHIFT;
}

static inline bool xrma_range_has(struct xrma_range range, unsigned long address)
{
	return range.start <= address && address < range.end;
}

static inline bool xrma_range_covers(struct xrma_range outer, struct xrma_range inner)
{
	return outer.start <= inner.start && inner.end <= outer.end;
}

static inline struct xrma_range xrma_range_intersect(struct xrma_range a, struct xrma_range b)
{
	return xrma_range(max(a.start, b.start), min(a.end, b.end));
}

static inline bool xrma_range_overlaps(struct xrma_range a, struct xrma_range b)
{
	return !xrma_range_empty(xrma_range_intersect(a, b));
}

/* The smallest range that covers both. */
static inline struct xrma_range xrma_range_hull(struct xrma_range a, struct xrma_range b)
{
	if (xrma_range_empty(a))
		return b;
	if (xrma_range_empty(b))
		return a;
	return xrma_range(min(a.start, b.start), max(a.end, b.end));
}

/* What is left of @range around @keep without @cut: nothing, if @cut has @keep. */
static inline struct xrma_range xrma_range_cut(struct xrma_range range, struct xrma_range cut,
					       unsigned long keep)
{
	if (!xrma_range_overlaps(range, cut))
		return range;
	if (cut.end <= keep)
		return xrma_range(cut.end, range.end);
	if (cut.start > keep)
		return xrma_range(range.start, cut.start);
	return XRMA_NO_RANGE;
}

/* The aligned block of @size bytes, a power of two, that has @address. */
static inline struct xrma_range xrma_range_block(unsigned long address, unsigned long size)
{
	return xrma_range(ALIGN_DOWN(address, size), ALIGN_DOWN(address, size) + size);
}

static inline struct xrma_range xrma_range_pages(struct xrma_range range)
{
	return xrma_range(range.start & PAGE_MASK, PAGE_ALIGN(range.end));
}

/* Make a range of a user's numbers. False if it is empty, or wraps even once page-aligned. */
static inline bool xrma_range_from_user(struct xrma_range *range, u64 start, u64 length)
{
	u64 end;

	if (!length || check_add_overflow(start, length, &end) || end > PAGE_MASK)
		return false;
	*range = xrma_range(start, end);
	return true;
}

static inline struct xrma_range xrma_vma_range(const struct vm_area_struct *vma)
{
	return xrma_range(vma->vm_start, vma->vm_end);
}

static inline struct xrma_range xrma_node_range(const struct interval_tree_node *node)
{
	return xrma_range(node->start, node->last + 1);
}

static inline void xrma_tree_insert(struct rb_root_cached *tree, struct interval_tree_node *node,
				    struct xrma_range range)
{
	node->start = range.start;
	node->last = range.end - 1;
	interval_tree_insert(node, tree);
}

/* The lowest node that overlaps @range, and the one after @node. */
static inline struct interval_tree_node *xrma_tree_first(struct rb_root_cached *tree,
							 struct xrma_range range)
{
	if (xrma_range_empty(range))
		return NULL;
	return interval_tree_iter_first(tree, range.start, range.end - 1);
}

static inline struct interval_tree_node *xrma_tree_next(struct interval_tree_node *node,
							struct xrma_range range)
{
	return interval_tree_iter_next(node, range.start, range.end - 1);
}

#endif /* XRMA_RANGE_H */
