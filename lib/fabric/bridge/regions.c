// SPDX-License-Identifier: MIT
/* The region table: one tree of local ranges, and one of remote ranges for each peer. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "../../cache/ranges.h"
#include "../../md/pages.h"
#include "bridge.h"

#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct xrma_regions {
	struct xrma_fabric *fabric;
	size_t peers;
	pthread_mutex_t mutex; /* for the trees, and for each region's counterparts */
	struct range *local;
	struct range **remote; /* by peer */
};

struct region {
	struct xrma_region shown;
	struct range range;
	struct xrma_regions *table;
	struct counterpart **counterparts; /* by peer; NULL until its key is set */
};

struct counterpart {
	struct range range;
	struct region *region;
	struct xrma_fabric_key key;
};

int xrma_regions_open(struct xrma_fabric *fabric, size_t peers, struct xrma_regions **table)
{
	struct xrma_regions *made;

	if (!fabric || !peers || peers > INT32_MAX || !table)
		return -EINVAL;
	made = calloc(1, sizeof(*made));
	if (!made)
		return -ENOMEM;
	made->remote = calloc(peers, sizeof(struct range *));
	if (!made->remote) {
		free(made);
		return -ENOMEM;
	}
	made->fabric = fabric;
	made->peers = peers;
	pthread_mutex_init(&made->mutex, NULL);
	atomic_fetch_add(&fabric->users, 1);
	*table = made;
	return 0;
}

static int map_and_register(struct xrma_fabric *fabric, struct xrma_region *region,
			    unsigned int flags)
{
	int error = pages_map(region->length, &region->address);

	if (error)
		return error;
	error = xrma_fabric_register(fabric, region->address, region->length, flags, &region->mr);
	if (error)
		pages_unmap(region->address, region->length);
	return error;
}

int xrma_region_alloc(struct xrma_regions *table, size_t length, unsigned int flags,
		      struct xrma_region **region)
{
	struct region *made;
	int error;

	if (!table || !region)
		return -EINVAL;
	made = calloc(1, sizeof(*made));
	if (!made)
		return -ENOMEM;
	made->table = table;
	made->shown.length = length;
	made->counterparts = calloc(table->peers, sizeof(struct counterpart *));
	error = made->counterparts ? map_and_register(table->fabric, &made->shown, flags) : -ENOMEM;
	if (error) {
		free(made->counterparts);
		free(made);
		return error;
	}

	made->range.start = (uintptr_t)made->shown.address;
	made->range.end = made->range.start + length;
	pthread_mutex_lock(&table->mutex);
	ranges_insert(&table->local, &made->range);
	pthread_mutex_unlock(&table->mutex);
	*region = &made->shown;
	return 0;
}

static void free_counterpart(struct counterpart *counterpart)
{
	if (counterpart)
		xrma_fabric_release(&counterpart->key);
	free(counterpart);
}

int xrma_region_free(struct xrma_region *region)
{
	int error = region ? xrma_fabric_deregister(region->mr) : -EINVAL;
	struct xrma_regions *table;
	struct region *own;

	if (error)
		return error;
	own = CONTAINER(region, struct region, shown);
	table = own->table;

	pthread_mutex_lock(&table->mutex);
	ranges_remove(&table->local, &own->range);
	for (size_t peer = 0; peer < table->peers; peer++)
		if (own->counterparts[peer])
			ranges_remove(&table->remote[peer], &own->counterparts[peer]->range);
	pthread_mutex_unlock(&table->mutex);

	for (size_t peer = 0; peer < table->peers; peer++)
		free_counterpart(own->counterparts[peer]);
	pages_unmap(region->address, region->length);
	free(own->counterparts);
	free(own);
	return 0;
}

int xrma_regions_clear(struct xrma_regions *table)
{
	int error = table ? 0 : -EINVAL;

	while (!error) {
		struct range *any;

		pthread_mutex_lock(&table->mutex);
		any = table->local;
		pthread_mutex_unlock(&table->mutex);
		if (!any)
			break;
		error = xrma_region_free(&CONTAINER(any, struct region, range)->shown);
	}
	return error;
}

int xrma_regions_close(struct xrma_regions *table)
{
	int error = xrma_regions_clear(table);

	if (error)
		return error;
	atomic_fetch_sub(&table->fabric->users, 1);
	pthread_mutex_destroy(&table->mutex);
	free(table->remote);
	free(table);
	return 0;
}

/* Put *@spare in the peer's place. What is then left over, or NULL, becomes *@spare. */
static int swap_counterpart(struct region *region, size_t peer, struct counterpart **spare)
{
	struct counterpart *old = region->counterparts[peer], *fresh = *spare;
	struct range **tree = &region->table->remote[peer];

	if (old)
		ranges_remove(tree, &old->range);
	if (ranges_find(*tree, fresh->range.end - 1, fresh->range.start + 1)) {
		if (old)
			ranges_insert(tree, &old->range);
		return -EEXIST;
	}
	ranges_insert(tree, &fresh->range);
	region->counterparts[peer] = fresh;
	*spare = old;
	return 0;
}

int xrma_region_set_key(struct xrma_region *region, size_t peer, const void *packed, size_t size)
{
	struct region *own = region ? CONTAINER(region, struct region, shown) : NULL;
	struct counterpart *spare;
	int error;

	if (!own || peer >= own->table->peers)
		return -EINVAL;
	spare = calloc(1, sizeof(*spare));
	if (!spare)
		return -ENOMEM;
	error = xrma_fabric_unpack(own->table->fabric, packed, size, &spare->key);
	if (!error && !spare->key.length)
		error = -EINVAL;
	if (!error) {
		spare->region = own;
		spare->range.start = spare->key.address;
		spare->range.end = spare->key.address + spare->key.length;
		pthread_mutex_lock(&own->table->mutex);
		error = swap_counterpart(own, peer, &spare);
		pthread_mutex_unlock(&own->table->mutex);
	}
	free_counterpart(spare);
	return error;
}

int xrma_region_resolve(struct xrma_region *region, size_t peer, size_t offset, size_t length,
			struct xrma_target *target)
{
	struct region *own = region ? CONTAINER(region, struct region, shown) : NULL;
	const struct counterpart *counterpart;
	int error = -ENOENT;

	if (!own || peer >= own->table->peers)
		return -EINVAL;
	pthread_mutex_lock(&own->table->mutex);
	counterpart = own->counterparts[peer];
	/* A sum that wraps round lands outside the key. */
	if (counterpart)
		error = xrma_fabric_resolve(&counterpart->key, counterpart->key.address + offset,
					    length, target);
	pthread_mutex_unlock(&own->table->mutex);
	return error;
}

static struct range *find_holder(struct range *tree, uint64_t address, size_t *offset)
{
	struct range *found = address < UINT64_MAX ? ranges_find(tree, address, address + 1) : NULL;

	if (found && offset)
		*offset = address - found->start;
	return found;
}

int xrma_regions_find(struct xrma_regions *table, const void *address, struct xrma_region **region,
		      size_t *offset)
{
	struct range *found;

	if (!table || !region)
		return -EINVAL;
	pthread_mutex_lock(&table->mutex);
	found = find_holder(table->local, (uintptr_t)address, offset);
	if (found)
		*region = &CONTAINER(found, struct region, range)->shown;
	pthread_mutex_unlock(&table->mutex);
	return found ? 0 : -ENOENT;
}

int xrma_regions_find_remote(struct xrma_regions *table, size_t peer, uint64_t address,
			     struct xrma_region **region, size_t *offset)
{
	struct range *found;

	if (!table || peer >= table->peers || !region)
		return -EINVAL;
	pthread_mutex_lock(&table->mutex);
	found = find_holder(table->remote[peer], address, offset);
	if (found)
		*region = &CONTAINER(found, struct counterpart, range)->region->shown;
	pthread_mutex_unlock(&table->mutex);
	return found ? 0 : -ENOENT;
}
