// SPDX-License-Identifier: GPL-2.0-only
#include <linux/atomic.h>
#include <linux/random.h>

#include "index.h"

/* False if @value is taken. */
bool xrma_index_insert(struct xrma_index *index, struct xrma_index_node *key, u64 value)
{
	struct rb_node **link = &index->root.rb_node, *parent = NULL;

	while (*link) {
		u64 here = rb_entry(*link, struct xrma_index_node, node)->value;

		if (here == value)
			return false;
		parent = *link;
		link = value < here ? &parent->rb_left : &parent->rb_right;
	}
	key->value = value;
	rb_link_node(&key->node, parent, link);
	rb_insert_color(&key->node, &index->root);
	index->count++;
	return true;
}

void xrma_index_insert_id(struct xrma_index *index, struct xrma_index_node *key, unsigned int bits)
{
	while (!xrma_index_insert(index, key, xrma_random_id(bits)))
		;
}

void xrma_index_remove(struct xrma_index *index, struct xrma_index_node *key)
{
	rb_erase(&key->node, &index->root);
	index->count--;
}

/* The lowest key that is @value or more: a cursor that outlives the lock. */
struct xrma_index_node *xrma_index_ceiling(const struct xrma_index *index, u64 value)
{
	struct rb_node *node = index->root.rb_node;
	struct xrma_index_node *best = NULL;

	while (node) {
		struct xrma_index_node *key = rb_entry(node, struct xrma_index_node, node);

		if (key->value == value)
			return key;
		if (key->value > value) {
			best = key;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return best;
}

struct xrma_index_node *xrma_index_find(const struct xrma_index *index, u64 value)
{
	struct xrma_index_node *key = xrma_index_ceiling(index, value);

	return key && key->value == value ? key : NULL;
}

/* From 1 to 2^@bits - 1 */
u64 xrma_random_id(unsigned int bits)
{
	return get_random_u64() >> (64 - bits) ?: 1;
}

/* A name that is never reused, and that may be shown because it grants nothing. */
u64 xrma_next_serial(void)
{
	static atomic64_t last;

	return atomic64_inc_return(&last);
}
