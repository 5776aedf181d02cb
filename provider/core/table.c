// SPDX-License-Identifier: MIT
/* Reading a domain's table of regions */
#include "core/objects.h"

/* The board may be a peer's, and then may hold anything. */
const struct xfi_region *xfi_region_find(const struct xfi_board *board, uint64_t key,
					 struct xfi_grant *grant, uint64_t *serial)
{
	for (uint32_t attempt = 0; attempt < XFI_REGION_SLOTS; attempt++) {
		const struct xfi_region *region = &board->regions[xfi_region_probe(key, attempt)];

		*serial = atomic_load(&region->serial);
		if (*serial && region->grant.key == key) {
			*grant = region->grant;
			atomic_thread_fence(memory_order_acquire);
			if (atomic_load(&region->serial) == *serial && grant->key == key)
				return region;
		}
		if (!atomic_load(&region->passed))
			break;
	}
	return NULL;
}

struct xfi_mr *xfi_mr_find(const struct xfi_domain *domain, uint64_t key)
{
	struct xfi_grant grant;
	uint64_t serial;
	const struct xfi_region *region = xfi_region_find(domain->board, key, &grant, &serial);

	return region ? domain->regions[region - domain->board->regions] : NULL;
}

/* The queue that is bound to the region with this key, if any */
struct xfi_cq *xfi_mr_cq(const struct xfi_domain *domain, uint64_t key)
{
	const struct xfi_mr *mr = xfi_mr_find(domain, key);

	return mr ? mr->cq : NULL;
}
