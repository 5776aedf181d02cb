// SPDX-License-Identifier: MIT
/* Changes to the region table: making and freeing regions, and recording peers' keys. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../md/mem_arguments.h"
#include "../md/pages.h"
#include "bridge.h"
#include "table.h"

static int open_table(struct xrma_fabric *fabric, size_t peers, size_t self,
		      struct xrma_regions **table)
{
	static const uint64_t no_losses;
	const volatile struct xrma_status *status = NULL;
	struct xrma_regions *made;
	int error;

	if (!fabric || !peers || peers > INT32_MAX || !table)
		return -EINVAL;
	error = fabric->md ? xrma_status_page(&status) : 0;
	if (error)
		return error;
	made = calloc(1, sizeof(*made));
	if (!made)
		return -ENOMEM;
	made->remote = calloc(peers, sizeof(*made->remote));
	if (!made->remote) {
		free(made);
		return -ENOMEM;
	}
	made->fabric = fabric;
	made->peers = peers;
	made->self = self;
	made->losses = status ? (const volatile uint64_t *)&status->losses : &no_losses;
	pthread_mutex_init(&made->mutex, NULL);
	atomic_fetch_add(&fabric->users, 1);
	*table = made;
	return 0;
}

int xrma_regions_open(struct xrma_fabric *fabric, size_t peers, struct xrma_regions **table)
{
	return open_table(fabric, peers, NO_PEER, table);
}

int xrma_regions_open_as(struct xrma_fabric *fabric, size_t peers, size_t self,
			 struct xrma_regions **table)
{
	return self < peers ? open_table(fabric, peers, self, table) : -EINVAL;
}

/* The region as this process reaches it: by its own address, not by a second mapping */
static struct place own_place(struct region *region)
{
	const struct xrma_fabric_mr *mr = region->public.mr;

	return (struct place){
		.region = &region->public,
		.address = mr->address,
		.length = mr->length,
		.target = { region->public.address, mr_rma_address(mr), mr->rma_key },
		.checked_at = *region->table->losses,
	};
}

static int add_entries(struct region *region)
{
	struct xrma_regions *table = region->table;
	struct place place = own_place(region);
	size_t self = table->self;
	int error = 0;

	pthread_mutex_lock(&table->mutex);
	/* The local entry comes last, since from then on other threads can find the region. */
	if (self != NO_PEER)
		error = index_set(&table->remote[self], &region->counterparts[self], &place);
	if (!error)
		error = index_set(&table->local, &region->entry, &place);
	if (!error)
		radix_insert(&table->short_cut, region->entry);
	pthread_mutex_unlock(&table->mutex);
	return error;
}

static void remove_entries(struct region *region)
{
	struct xrma_regions *table = region->table;

	pthread_mutex_lock(&table->mutex);
	if (region->entry) {
		radix_remove(&table->short_cut, region->entry);
		index_remove(&table->local, region->entry);
	}
	for (size_t peer = 0; peer < table->peers; peer++) {
		struct entry *entry = region->counterparts[peer];

		if (entry) {
			index_remove(&table->remote[peer], entry);
			xrma_fabric_release(&entry->key);
		}
	}
	pthread_mutex_unlock(&table->mutex);
}

static int add_region(struct xrma_regions *table, void *address, size_t length, unsigned int flags,
		      struct region **region)
{
	struct region *made = calloc(1, sizeof(*made) + table->peers * sizeof(struct entry *));
	int error;

	if (!made)
		return -ENOMEM;
	made->public.address = address;
	made->public.length = length;
	made->table = table;
	error = xrma_fabric_register(table->fabric, address, length, flags, &made->public.mr);
	if (!error) {
		error = add_entries(made);
		if (error) {
			remove_entries(made);
			xrma_fabric_deregister(made->public.mr);
		}
	}
	if (error) {
		free(made);
		return error;
	}
	*region = made;
	return 0;
}

int xrma_region_adopt(struct xrma_regions *table, void *address, size_t length, unsigned int flags,
		      struct xrma_region **region)
{
	struct region *made;
	int error = table && length && region ? add_region(table, address, length, flags, &made) :
						-EINVAL;

	if (!error)
		*region = &made->public;
	return error;
}

/* @map_flags is XRMA_MEM_FIXED or 0. */
static int allocate(struct xrma_regions *table, void *address, size_t length, unsigned int flags,
		    unsigned int map_flags, struct xrma_region **region)
{
	struct region *made;
	int error;

	/* Only a segment of its own can be revoked before the address is used for something else. */
	flags |= XRMA_MEM_ISOLATED;
	error = table && region ? check_mem_flags(flags) : -EINVAL;
	if (!error)
		error = pages_map(&address, length, map_flags);
	if (error)
		return error;
	error = add_region(table, address, length, flags, &made);
	if (error) {
		pages_unmap(address, length, map_flags);
		return error;
	}
	made->allocated = true;
	made->map_flags = map_flags;
	*region = &made->public;
	return 0;
}

int xrma_region_alloc(struct xrma_regions *table, size_t length, unsigned int flags,
		      struct xrma_region **region)
{
	return allocate(table, NULL, length, flags, 0, region);
}

int xrma_region_alloc_at(struct xrma_regions *table, void *address, size_t length,
			 unsigned int flags, struct xrma_region **region)
{
	return allocate(table, address, length, flags & ~XRMA_MEM_FIXED, XRMA_MEM_FIXED, region);
}

int xrma_region_free(struct xrma_region *region)
{
	int error = region ? xrma_fabric_deregister(region->mr) : -EINVAL;
	struct region *own = region_of(region);

	if (error)
		return error;
	remove_entries(own);
	if (own->allocated)
		pages_unmap(region->address, region->length, own->map_flags);
	free(own);
	return 0;
}

static struct xrma_region *any_region(struct xrma_regions *table)
{
	struct xrma_region *region;

	pthread_mutex_lock(&table->mutex);
	region = table->local.root ? entry_of(table->local.root)->place.region : NULL;
	pthread_mutex_unlock(&table->mutex);
	return region;
}

int xrma_regions_clear(struct xrma_regions *table)
{
	int error = table ? 0 : -EINVAL;
	struct xrma_region *region;

	while (!error && (region = any_region(table)))
		error = xrma_region_free(region);
	return error;
}

int xrma_regions_close(struct xrma_regions *table)
{
	int error = xrma_regions_clear(table);

	if (error)
		return error;
	radix_destroy(&table->short_cut);
	index_destroy(&table->local);
	for (size_t peer = 0; peer < table->peers; peer++)
		index_destroy(&table->remote[peer]);
	atomic_fetch_sub(&table->fabric->users, 1);
	pthread_mutex_destroy(&table->mutex);
	free(table->remote);
	free(table);
	return 0;
}

static bool is_own_key(const struct region *region, const void *packed, size_t size)
{
	char own[XRMA_FABRIC_KEY_SIZE];

	return packed && size >= sizeof(own) &&
	       !xrma_fabric_pack(region->public.mr, own, sizeof(own)) &&
	       !memcmp(packed, own, sizeof(own));
}

static int unpack_place(struct region *region, const void *packed, size_t size,
			struct xrma_fabric_key *key, struct place *place)
{
	const struct xrma_regions *table = region->table;
	int error;

	/* Without a memory domain a key names no process, so another's may equal our own. */
	if (table->fabric->md && is_own_key(region, packed, size)) {
		*place = own_place(region);
		return 0;
	}
	*place = (struct place){ .region = &region->public, .checked_at = *table->losses };
	error = xrma_fabric_unpack(table->fabric, packed, size, key);
	if (error)
		return error;
	place->address = key->address;
	place->length = key->length;
	return key->length ? xrma_fabric_resolve(key, key->address, key->length, &place->target) :
			     -EINVAL;
}

/* On success the entry takes *@key, and leaves the key that it had there. */
static int set_counterpart(struct region *region, size_t peer, const struct place *place,
			   struct xrma_fabric_key *key)
{
	struct xrma_regions *table = region->table;
	int error;

	pthread_mutex_lock(&table->mutex);
	error = index_set(&table->remote[peer], &region->counterparts[peer], place);
	if (!error) {
		struct xrma_fabric_key old = region->counterparts[peer]->key;

		region->counterparts[peer]->key = *key;
		*key = old;
	}
	pthread_mutex_unlock(&table->mutex);
	return error;
}

int xrma_region_set_key(struct xrma_region *region, size_t peer, const void *packed, size_t size)
{
	struct xrma_fabric_key key = { .route = XRMA_ROUTE_NONE };
	struct region *own = region_of(region);
	struct place place;
	int error;

	if (!own || peer >= own->table->peers)
		return -EINVAL;
	if (peer == own->table->self)
		return is_own_key(own, packed, size) ? 0 : -EINVAL;
	error = unpack_place(own, packed, size, &key, &place);
	if (!error)
		error = set_counterpart(own, peer, &place, &key);
	/* The replaced key, the refused one, or none */
	xrma_fabric_release(&key);
	return error;
}
