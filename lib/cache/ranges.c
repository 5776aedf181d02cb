// SPDX-License-Identifier: MIT
/* An AVL tree, ordered by start and then by the node's own address. */
#include "ranges.h"

/* An AVL tree this tall would have more nodes than memory has bytes. */
#define MAX_HEIGHT 96

/* The links that lead from the root to a change */
struct path {
	struct range **links[MAX_HEIGHT];
	int depth;
};

/* Every change of a link goes through here, for the sake of readers that take no lock. */
static void set_link(struct range **link, struct range *node)
{
	__atomic_store_n(link, node, __ATOMIC_RELEASE);
}

static int height(const struct range *node)
{
	return node ? node->height : 0;
}

static void update(struct range *node)
{
	node->height = 1;
	node->subtree_end = node->end;
	for (int side = 0; side < 2; side++) {
		const struct range *child = node->child[side];

		if (child && child->height >= node->height)
			node->height = child->height + 1;
		if (child && child->subtree_end > node->subtree_end)
			node->subtree_end = child->subtree_end;
	}
}

/* Put the child on @side in its parent's place. */
static void rotate(struct range **link, int side)
{
	struct range *parent = *link, *child = parent->child[side];

	set_link(&parent->child[side], child->child[!side]);
	set_link(&child->child[!side], parent);
	update(parent);
	update(child);
	set_link(link, child);
}

static void rebalance(struct path *path)
{
	while (path->depth--) {
		struct range **link = path->links[path->depth], *node = *link;
		int side = height(node->child[1]) > height(node->child[0]);
		struct range *taller = node->child[side];

		if (!taller || taller->height - height(node->child[!side]) < 2) {
			update(node);
			continue;
		}
		if (taller->child[!side] &&
		    taller->child[!side]->height > height(taller->child[side]))
			rotate(&node->child[side], !side);
		rotate(link, side);
	}
}

/* The link that holds @range, or the empty one where it belongs. */
static struct range **descend(struct range **link, const struct range *range, struct path *path)
{
	path->depth = 0;
	while (*link && *link != range) {
		struct range *node = *link;
		int side = range->start != node->start ? range->start > node->start :
							 (uintptr_t)range > (uintptr_t)node;

		path->links[path->depth++] = link;
		link = &node->child[side];
	}
	return link;
}

void ranges_insert(struct range **root, struct range *range)
{
	struct path path;

	set_link(&range->child[0], NULL);
	set_link(&range->child[1], NULL);
	update(range);
	set_link(descend(root, range, &path), range);
	rebalance(&path);
}

/* Move the next range in order into the place of the one at @link. */
static void replace_by_successor(struct range **link, struct path *path)
{
	struct range *old = *link, **next = &old->child[1], *successor;
	int below = path->depth + 1;

	path->links[path->depth++] = link;
	for (; (*next)->child[0]; next = &(*next)->child[0])
		path->links[path->depth++] = next;

	successor = *next;
	set_link(next, successor->child[1]);
	set_link(&successor->child[0], old->child[0]);
	set_link(&successor->child[1], old->child[1]);
	set_link(link, successor);
	/* That link was inside the old node. */
	path->links[below] = &successor->child[1];
}

void ranges_remove(struct range **root, struct range *range)
{
	struct path path;
	struct range **link = descend(root, range, &path);

	if (!*link)
		return;
	if (range->child[1])
		replace_by_successor(link, &path);
	else
		set_link(link, range->child[0]);
	rebalance(&path);
}

void ranges_visit(struct range *root, uint64_t max_start, uint64_t min_end,
		  void (*visit)(struct range *range, void *context), void *context)
{
	struct range *pending[MAX_HEIGHT], *node = root;
	int count = 0;

	for (;;) {
		for (; node && node->subtree_end >= min_end; node = node->child[0])
			pending[count++] = node;
		if (!count)
			return;
		node = pending[--count];
		if (node->start > max_start)
			return;
		if (node->end >= min_end)
			visit(node, context);
		node = node->child[1];
	}
}
