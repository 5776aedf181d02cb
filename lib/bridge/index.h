/* SPDX-License-Identifier: MIT */
/*
 * An index of ranges that do not overlap, which readers search without a lock.
 * The caller serialises changes.
 *
 * A reader may stand on an entry while it is removed. So an entry is never
 * freed before its index is, and is only reused in the same index. A version
 * tells the reader whether what it read of an entry belongs together.
 */
#ifndef XRMA_LIB_INDEX_H
#define XRMA_LIB_INDEX_H

#include <stdbool.h>

#include <xrma/fabric.h>

#include "../cache/ranges.h"

/* For every field that is read without the lock. These accesses stay in program order. */
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

/* Counts of changes. A reader loads `finished`, then the data, and then compares `started`. */
struct version {
	uint64_t started;
	uint64_t finished;
};

/* A region, or one peer's counterpart of it */
struct place {
	struct xrma_region *region;
	uint64_t address; /* in its owner */
	uint64_t length;
	struct xrma_target target; /* of its first byte */
	uint64_t checked_at; /* the process's count of losses when the pointer was last good */
};

struct entry {
	struct range range; /* of the place; empty in a spare entry */
	struct version version;
	struct place place;

	/* Not for readers */
	struct xrma_fabric_key key; /* keeps the pointer mapped; XRMA_ROUTE_NONE if there is none */
	struct entry *next_spare;
};

/* All zeros is an empty index. */
struct index {
	struct range *root;
	struct version version; /* of the tree's links */
	struct entry *spares;
};

static inline const struct entry *entry_of(const struct range *range)
{
	_Static_assert(offsetof(struct entry, range) == 0, "the cast needs it");
	return (const struct entry *)range;
}

/*
 * Put @place in *@slot, with a new entry if that is NULL. -EEXIST, and no
 * change, if it overlaps another entry.
 */
int index_set(struct index *index, struct entry **slot, const struct place *place);
void index_remove(struct index *index, struct entry *entry);
/* It must be empty, and have no readers. */
void index_destroy(struct index *index);

struct match {
	struct xrma_region *region;
	size_t offset;
};

/* Also false if the entry is being changed. */
static inline bool entry_holds(const struct entry *entry, uint64_t address, struct match *match)
{
	uint64_t version = LOAD(entry->version.finished);

	match->offset = address - LOAD(entry->range.start);
	match->region = LOAD(entry->place.region);
	return match->offset < LOAD(entry->place.length) && LOAD(entry->version.started) == version;
}

/* Find the entry that holds @address. A change may hide it, so after false ask index_search(). */
static inline bool index_try(const struct index *index, uint64_t address, struct match *match)
{
	for (const struct range *node = LOAD(index->root); node;) {
		if (address < LOAD(node->start))
			node = LOAD(node->child[0]);
		else if (address >= LOAD(node->end))
			node = LOAD(node->child[1]);
		else
			return entry_holds(entry_of(node), address, match);
	}
	return false;
}

/* The same, but false means that no entry holds @address. */
bool index_search(const struct index *index, uint64_t address, struct match *match);

#endif /* XRMA_LIB_INDEX_H */
