// SPDX-License-Identifier: MIT
/*
 * Lookups in the region table, which a runtime makes for every put and get.
 * The rare cases are functions apart, so that the usual one needs no stack frame.
 */
#include "../md/packed_key.h"
#include "table.h"

#define RARE __attribute__((cold, noinline))

static inline int fill_target(const struct place *place, size_t offset, size_t length,
			      struct xrma_target *target)
{
	char *pointer;

	if (!key_covers(0, LOAD(place->length), offset, length))
		return -ERANGE;
	pointer = LOAD(place->target.pointer);
	target->pointer = pointer ? pointer + offset : NULL;
	target->rma_address = LOAD(place->target.rma_address) + offset;
	target->rma_key = LOAD(place->target.rma_key);
	return 0;
}

/* This very key is being replaced, or the process has lost a segment, which may be this one. */
static RARE int resolve_with_lock(struct xrma_regions *table, struct entry *entry, size_t offset,
				  size_t length, struct xrma_target *target)
{
	/* Read first: a loss during the check must not pass for checked. */
	uint64_t losses = *table->losses;
	struct xrma_target unused;
	int error = 0;

	pthread_mutex_lock(&table->mutex);
	if (entry->key.route == XRMA_ROUTE_POINTER)
		error = xrma_fabric_resolve(&entry->key, entry->key.address, 0, &unused);
	if (!error) {
		STORE(entry->place.checked_at, losses);
		error = fill_target(&entry->place, offset, length, target);
	}
	pthread_mutex_unlock(&table->mutex);
	return error;
}

static inline int resolve(struct xrma_regions *table, struct region *region, size_t peer,
			  size_t offset, size_t length, struct xrma_target *target)
{
	struct entry *entry = LOAD(region->counterparts[peer]);
	uint64_t version;
	int error;

	if (!entry)
		return -ENOENT;
	version = LOAD(entry->version.finished);
	if (LOAD(entry->place.target.pointer) && LOAD(entry->place.checked_at) != *table->losses)
		return resolve_with_lock(table, entry, offset, length, target);
	error = fill_target(&entry->place, offset, length, target);
	if (LOAD(entry->version.started) != version)
		return resolve_with_lock(table, entry, offset, length, target);
	return error;
}

int xrma_region_resolve(struct xrma_region *region, size_t peer, size_t offset, size_t length,
			struct xrma_target *target)
{
	struct region *own = region_of(region);

	if (!own || peer >= own->table->peers || !target)
		return -EINVAL;
	return resolve(own->table, own, peer, offset, length, target);
}

static RARE int search_and_resolve(struct xrma_regions *table, size_t peer, const void *address,
				   size_t length, struct xrma_target *target)
{
	struct match match;

	if (!index_search(&table->local, (uintptr_t)address, &match))
		return -ENOENT;
	return xrma_region_resolve(match.region, peer, match.offset, length, target);
}

int xrma_regions_resolve(struct xrma_regions *table, size_t peer, const void *address,
			 size_t length, struct xrma_target *target)
{
	struct match match;

	if (!table || peer >= table->peers || !target)
		return -EINVAL;
	if (!radix_try(&table->short_cut, (uintptr_t)address, &match))
		return search_and_resolve(table, peer, address, length, target);
	return resolve(table, region_of(match.region), peer, match.offset, length, target);
}

static inline int store_match(struct match match, struct xrma_region **region, size_t *offset)
{
	*region = match.region;
	if (offset)
		*offset = match.offset;
	return 0;
}

static RARE int search(const struct index *index, uint64_t address, struct xrma_region **region,
		       size_t *offset)
{
	struct match match;

	return index_search(index, address, &match) ? store_match(match, region, offset) : -ENOENT;
}

int xrma_regions_find(struct xrma_regions *table, const void *address, struct xrma_region **region,
		      size_t *offset)
{
	struct match match;

	if (!table || !region)
		return -EINVAL;
	if (!radix_try(&table->short_cut, (uintptr_t)address, &match))
		return search(&table->local, (uintptr_t)address, region, offset);
	return store_match(match, region, offset);
}

int xrma_regions_find_remote(struct xrma_regions *table, size_t peer, uint64_t address,
			     struct xrma_region **region, size_t *offset)
{
	struct match match;

	if (!table || peer >= table->peers || !region)
		return -EINVAL;
	if (!index_try(&table->remote[peer], address, &match))
		return search(&table->remote[peer], address, region, offset);
	return store_match(match, region, offset);
}
