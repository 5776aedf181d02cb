/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Objects sorted by a 64-bit key. An xarray would spend several nodes on each
 * random id; this allocates nothing. The caller does the locking.
 */
#ifndef XRMA_INDEX_H
#define XRMA_INDEX_H

#include <linux/rbtree.h>
#include <linux/types.h>

/* Not 64, because XPMEM's clients take any id, and hold it valid only if it is positive. */
#define XRMA_ID_BITS 63

struct xrma_index {
	struct rb_root root;
	unsigned int count;
};

struct xrma_index_node {
	struct rb_node node;
	u64 value;
};

#define xrma_index_entry(key, type, member) rb_entry_safe(key, type, member)

bool xrma_index_insert(struct xrma_index *index, struct xrma_index_node *key, u64 value);
void xrma_index_insert_id(struct xrma_index *index, struct xrma_index_node *key, unsigned int bits);
void xrma_index_remove(struct xrma_index *index, struct xrma_index_node *key);
struct xrma_index_node *xrma_index_find(const struct xrma_index *index, u64 value);
struct xrma_index_node *xrma_index_ceiling(const struct xrma_index *index, u64 value);
u64 xrma_random_id(unsigned int bits);
u64 xrma_next_serial(void);

static inline void xrma_index_insert_random(struct xrma_index *index, struct xrma_index_node *key)
{
	xrma_index_insert_id(index, key, XRMA_ID_BITS);
}

#endif /* XRMA_INDEX_H */
