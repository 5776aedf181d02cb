/* SPDX-License-Identifier: MIT */
/* The region table. regions.c changes it under its mutex, and lookup.c reads it without. */
#ifndef XRMA_LIB_TABLE_H
#define XRMA_LIB_TABLE_H

#include <pthread.h>

#include "radix.h"

#define NO_PEER SIZE_MAX

struct xrma_regions {
	struct xrma_fabric *fabric;
	size_t peers;
	size_t self; /* or NO_PEER */
	const volatile uint64_t *losses; /* in the status page; rises when a pointer goes bad */
	struct index local;
	struct radix short_cut; /* to the entries of `local`, which every put looks for */
	struct index *remote; /* by peer */
	pthread_mutex_t mutex;
};

struct region {
	struct xrma_region public;
	struct xrma_regions *table;
	struct entry *entry; /* in table->local */
	bool allocated; /* by the table, which then unmaps it */
	unsigned int map_flags; /* for pages_unmap() */
	struct entry *counterparts[]; /* by peer, in table->remote; NULL until the key is set */
};

static inline struct region *region_of(struct xrma_region *region)
{
	_Static_assert(offsetof(struct region, public) == 0, "NULL must stay NULL");
	return (struct region *)region;
}

#endif /* XRMA_LIB_TABLE_H */
