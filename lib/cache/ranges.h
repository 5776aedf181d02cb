/* SPDX-License-Identifier: MIT */
/*
 * An interval tree: ranges may overlap, and every call but a visit is O(log n).
 *
 * The caller serialises these calls. A reader that loads the links atomically
 * may descend during a change: it meets no loop, but may miss a range.
 */
#ifndef XRMA_LIB_RANGES_H
#define XRMA_LIB_RANGES_H

#include <stddef.h>
#include <stdint.h>

/* Embed it, and set start and end before inserting. An empty tree is a NULL root. */
struct range {
	uint64_t start;
	uint64_t end; /* exclusive */
	uint64_t subtree_end; /* the highest end here or below */
	struct range *child[2];
	int height;
};

void ranges_insert(struct range **root, struct range *range);
void ranges_remove(struct range **root, struct range *range);

/* Call @visit, which must not change the tree, on all that ranges_find() could return. */
void ranges_visit(struct range *root, uint64_t max_start, uint64_t min_end,
		  void (*visit)(struct range *range, void *context), void *context);

/*
 * Any range with start <= @max_start and end >= @min_end. For [a, b), pass
 * (a, b) to find one that holds it, (b - 1, a + 1) for one that overlaps it, and
 * (b, a) for one that at least touches it.
 */
static inline struct range *ranges_find(struct range *node, uint64_t max_start, uint64_t min_end)
{
	while (node) {
		struct range *left = node->child[0];

		if (node->start <= max_start && node->end >= min_end)
			break;
		if (node->start > max_start || (left && left->subtree_end >= min_end))
			node = left;
		else
			node = node->child[1];
	}
	return node;
}

#endif /* XRMA_LIB_RANGES_H */
