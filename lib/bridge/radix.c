// SPDX-License-Identifier: MIT
/*
 * Entries do not overlap, so one can share only the slots of its first and last bytes. A change
 * walks down to each of these two, and sees to the slots between them on the way.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "radix.h"

#define MAX_DEPTH (64 / RADIX_BITS + 1)

/* Both ends are included. */
struct span {
	uint64_t first;
	uint64_t last;
};

/* @size is a power of two, or 0 for every address. */
static struct span block_at(uint64_t address, uint64_t size)
{
	return (struct span){ address & -size, address | (size - 1) };
}

/* What a slot's content covers of @block */
static struct span span_of(uintptr_t content, struct span block)
{
	const struct entry *entry = (const struct entry *)content;

	if (content & RADIX_IS_NODE) {
		const struct radix_node *node = radix_node_in(content);

		return block_at(node->base, (uint64_t)RADIX_SLOTS << node->shift);
	}
	return (struct span){ MAX(entry->range.start, block.first),
			      MIN(entry->range.end - 1, block.last) };
}

static void fill_empty_slots(struct radix_node *node, struct span span, uintptr_t content)
{
	const uintptr_t *last = radix_slot(node, span.last);

	for (uintptr_t *slot = radix_slot(node, span.first); slot <= last; slot++)
		if (!*slot)
			STORE(*slot, content);
}

static struct radix_node *new_node(struct radix *radix)
{
	struct radix_node *node = radix->spares;

	if (!node)
		return calloc(1, sizeof(*node));
	radix->spares = node->next_spare;
	return node;
}

/* Unless @slot, which is for @block, has a node that spans @wanted, put one above its content. */
static bool make_room(struct radix *radix, uintptr_t *slot, struct span block, struct span wanted)
{
	struct span old = span_of(*slot, block);
	struct span both = { MIN(old.first, wanted.first), MAX(old.last, wanted.last) };
	struct radix_node *node;

	if (both.first == old.first && both.last == old.last)
		return true;
	node = new_node(radix);
	if (!node)
		return false;
	STORE(node->shift,
	      (63 - __builtin_clzll(both.first ^ both.last)) / RADIX_BITS * RADIX_BITS);
	node->base = both.first;
	fill_empty_slots(node, old, *slot);
	STORE(*slot, (uintptr_t)node + RADIX_IS_NODE);
	return true;
}

static void insert_towards(struct radix *radix, uintptr_t entry, uint64_t address)
{
	struct span block = block_at(0, 0);
	uintptr_t *slot = &radix->root;

	if (!*slot)
		STORE(*slot, entry);
	while (*slot != entry && make_room(radix, slot, block, span_of(entry, block))) {
		struct radix_node *node = radix_node_in(*slot);

		fill_empty_slots(node, span_of(entry, block), entry);
		slot = radix_slot(node, address);
		block = block_at(address, 1ULL << node->shift);
	}
}

void radix_insert(struct radix *radix, const struct entry *entry)
{
	insert_towards(radix, (uintptr_t)entry, entry->range.start);
	insert_towards(radix, (uintptr_t)entry, entry->range.end - 1);
}

static void clear_slots(struct radix_node *node, uintptr_t content)
{
	for (size_t i = 0; i < RADIX_SLOTS; i++)
		if (node->slots[i] == content)
			STORE(node->slots[i], 0);
}

/* A node that no longer branches gives its place to what it holds. */
static void collapse(struct radix *radix, uintptr_t *slot)
{
	struct radix_node *node = radix_node_in(*slot);
	uintptr_t only = 0;

	for (size_t i = 0; i < RADIX_SLOTS; i++) {
		if (only && node->slots[i] && node->slots[i] != only)
			return;
		only |= node->slots[i];
	}
	STORE(*slot, only);
	clear_slots(node, only);
	node->next_spare = radix->spares;
	radix->spares = node;
}

static void remove_towards(struct radix *radix, uintptr_t entry, uint64_t address)
{
	uintptr_t *path[MAX_DEPTH], *slot = &radix->root;
	int depth = 0;

	if (*slot == entry)
		STORE(*slot, 0);
	for (; *slot & RADIX_IS_NODE; slot = radix_slot(radix_node_in(*slot), address)) {
		clear_slots(radix_node_in(*slot), entry);
		path[depth++] = slot;
	}
	while (depth--)
		collapse(radix, path[depth]);
}

void radix_remove(struct radix *radix, const struct entry *entry)
{
	remove_towards(radix, (uintptr_t)entry, entry->range.start);
	remove_towards(radix, (uintptr_t)entry, entry->range.end - 1);
}

void radix_destroy(struct radix *radix)
{
	while (radix->spares)
		free(new_node(radix));
}
