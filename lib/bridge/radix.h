/* SPDX-License-Identifier: MIT */
/*
 * A short cut to an index's entries: a radix tree by address, without the levels at which
 * nothing branches. A step here does the work of up to six in the index's binary tree.
 *
 * The caller serialises changes. Readers take no lock, so a node is never freed before its
 * tree is. They get a guess, which they must check against the entry.
 */
#ifndef XRMA_LIB_RADIX_H
#define XRMA_LIB_RADIX_H

#include "index.h"

#define RADIX_BITS 6
#define RADIX_SLOTS (1U << RADIX_BITS)
/* A slot holds 0, the one entry that lies in its addresses, or a node with this bit added. */
#define RADIX_IS_NODE 1

/* It spans all that lies in the addresses of its own slot, which may be far more. */
struct radix_node {
	unsigned int shift; /* each slot is for 1 << shift addresses */
	uint64_t base;
	struct radix_node *next_spare;
	uintptr_t slots[RADIX_SLOTS];
};

/* All zeros is an empty tree. */
struct radix {
	uintptr_t root;
	struct radix_node *spares;
};

/* If memory is short, it leaves the entry out, for the index to find. */
void radix_insert(struct radix *radix, const struct entry *entry);
void radix_remove(struct radix *radix, const struct entry *entry);
/* It must be empty, and have no readers. */
void radix_destroy(struct radix *radix);

static inline struct radix_node *radix_node_in(uintptr_t slot)
{
	return (struct radix_node *)(slot - RADIX_IS_NODE);
}

static inline uintptr_t *radix_slot(struct radix_node *node, uint64_t address)
{
	return &node->slots[(address >> LOAD(node->shift)) % RADIX_SLOTS];
}

/* As index_try() */
static inline bool radix_try(const struct radix *radix, uint64_t address, struct match *match)
{
	uintptr_t slot = LOAD(radix->root);

	while (slot & RADIX_IS_NODE)
		slot = LOAD(*radix_slot(radix_node_in(slot), address));
	return slot && entry_holds((const struct entry *)slot, address, match);
}

#endif /* XRMA_LIB_RADIX_H */
