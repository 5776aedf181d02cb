// SPDX-License-Identifier: MIT
/* Mappings: checking an access against the target's region, and attaching the memory behind it */
#include "transport/access.h"

/* For peers with no mapping, so that one that only exchanges messages has no array. Never written. */
static struct xfi_mapping no_mappings[XFI_MAPPINGS];

/*
 * For the provider's own structures. They stay outside the attach cache, where a window may be
 * shared with a neighbouring buffer: an access to a hole in that would break the connection too.
 */
int xfi_peer_attach(const struct xfi_peer *peer, uint64_t address, size_t size, void **local)
{
	if (address % XFI_CACHE_LINE)
		return -FI_EINVAL;
	return xrma_attach(peer->permit, address, size, XRMA_ATTACH_NO_SIGBUS, local);
}

/* A shortage of our own is reported as such, and anything else as the peer's. */
static int attach_failure(const struct xfi_peer *peer, int error)
{
	return error == -ENOMEM || error == -ENOSPC ? error : xfi_peer_failure(peer);
}

/* Holds a window of the attach cache. Gives 0 or an error for the completion. */
int xfi_window_get(struct xfi_peer *peer, uint64_t address, uint64_t length, struct window **window)
{
	int ret = attach_cache_get(peer->ep->domain->cache, peer->name.segment, address, length,
				   window);

	return ret ? attach_failure(peer, ret) : 0;
}

static void close_mapping(struct xfi_mapping *mapping)
{
	if (mapping->window)
		window_put(mapping->window);
	*mapping = (struct xfi_mapping){ 0 };
}

void xfi_mappings_init(struct xfi_peer *peer)
{
	peer->mappings = no_mappings;
}

void xfi_mappings_close(struct xfi_peer *peer)
{
	if (peer->mappings == no_mappings)
		return;
	for (size_t i = 0; i < XFI_MAPPINGS; i++)
		close_mapping(&peer->mappings[i]);
	free(peer->mappings);
	peer->mappings = no_mappings;
}

static int store(struct xfi_peer *peer, const struct fi_rma_iov *target,
		 struct xfi_mapping *mapping)
{
	if (peer->mappings == no_mappings) {
		struct xfi_mapping *mappings = calloc(XFI_MAPPINGS, sizeof(*mappings));

		if (!mappings) {
			close_mapping(mapping);
			return -FI_ENOMEM;
		}
		peer->mappings = mappings;
	}
	close_mapping(xfi_mapping_for(peer, target));
	*xfi_mapping_for(peer, target) = *mapping;
	return 0;
}

/* Sets the mapping's region and serial, from the first of the peer's tables that has its key. */
static int find_region(struct xfi_peer *peer, struct xfi_mapping *mapping, struct xfi_grant *grant)
{
	const struct xfi_domain *domain = peer->ep->domain;

	for (unsigned int level = 0; level < XFI_TABLES && !mapping->region; level++) {
		if (!peer->tables[level]) {
			uint64_t address = atomic_load(&peer->shared->tables[level]);
			void *table;
			int ret;

			if (!xfi_reached(domain, peer->shared))
				return peer->error;
			if (!address)
				break;
			ret = xfi_peer_attach(peer, address, xfi_table_size(level), &table);
			if (ret)
				return attach_failure(peer, ret);
			peer->tables[level] = table;
		}
		mapping->region = xfi_region_find(peer->tables[level], level, mapping->key, grant,
						  &mapping->serial);
		if (!xfi_reached(domain, peer->tables[level]))
			return peer->error;
	}
	return mapping->region ? 0 : -FI_EKEYREJECTED;
}

/* Finds the byte at `offset` in a region: its piece, and its offset in that. */
static const struct xfi_range *find_piece(const struct xfi_grant *grant, uint64_t *offset)
{
	for (size_t i = 0; i < XFI_IOV_LIMIT; i++) {
		if (*offset < grant->pieces[i].length)
			return &grant->pieces[i];
		*offset -= grant->pieces[i].length;
	}
	return NULL;
}

/* Widens the mapping from its start to the piece that holds it, or to a part of a vast piece. */
static int map(struct xfi_peer *peer, const struct xfi_grant *grant, struct xfi_mapping *mapping)
{
	uint64_t offset = mapping->start - grant->base, before, after, address;
	const struct xfi_range *piece = find_piece(grant, &offset);
	int ret;

	if (!piece)
		return -FI_EFAULT;
	address = piece->address + offset;
	before = offset;
	after = piece->length - offset;
	if (piece->length > XFI_MAPPING_LIMIT) {
		before = xfi_min(before, address % XFI_MAPPING_LIMIT);
		after = xfi_min(after, XFI_MAPPING_LIMIT - address % XFI_MAPPING_LIMIT);
	}
	ret = xfi_window_get(peer, address - before, before + after, &mapping->window);
	if (ret)
		return ret;
	mapping->start -= before;
	mapping->length = before + after;
	mapping->local = window_pointer(mapping->window, address - before);
	return 0;
}

/*
 * Checks all of the target, and makes xfi_mapping_for() it show at least its first byte. Returns 0 or
 * an error for the completion.
 */
int xfi_mapping_open(struct xfi_peer *peer, const struct fi_rma_iov *target, uint64_t rights)
{
	struct xfi_mapping mapping = { .key = target->key, .start = target->addr };
	struct xfi_grant grant = { 0 };
	int error;

	if (!peer->inbox)
		return peer->error;
	if (xfi_mapping_serves(xfi_mapping_for(peer, target), target, rights))
		return 0;
	error = find_region(peer, &mapping, &grant);
	if (error)
		return error;
	mapping.rights = grant.rights & peer->inbox->rights;
	if (!xfi_reached(peer->ep->domain, peer->inbox))
		return peer->error;
	if (rights & ~mapping.rights || !xfi_range_holds(grant.base, grant.length, target))
		return -FI_EACCES;
	error = target->len ? map(peer, &grant, &mapping) : 0;
	return error ? error : store(peer, target, &mapping);
}
