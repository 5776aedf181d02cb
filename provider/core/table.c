// SPDX-License-Identifier: MIT
/*
 * A domain's hash tables of memory regions, which initiators search without the target's help.
 *
 * An entry's serial is set last and cleared first, so a reader that sees the same serial before and
 * after has read one region's grant.
 */
#include <sys/mman.h>

#include "core/objects.h"

/* The table may be a peer's, and then may hold anything. */
const struct xfi_region *xfi_region_find(const struct xfi_region *table, unsigned int level,
					 uint64_t key, struct xfi_grant *grant, uint64_t *serial)
{
	for (uint32_t attempt = 0; attempt < XFI_TABLE_SLOTS(level); attempt++) {
		const struct xfi_region *region = &table[xfi_region_probe(level, key, attempt)];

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

	for (unsigned int level = 0; level < XFI_TABLES && domain->tables[level].slots; level++) {
		const struct xfi_region *region = xfi_region_find(domain->tables[level].slots,
								  level, key, &grant, &serial);

		if (region)
			return region->mr;
	}
	return NULL;
}

/* A key that has never been used, and whose first probe is a free slot */
static uint64_t make_key(struct xfi_domain *domain, unsigned int level)
{
	struct xfi_table *table = &domain->tables[level];

	while (table->slots[table->likely_free].mr)
		table->likely_free = (table->likely_free + 1) % XFI_TABLE_SLOTS(level);
	return (domain->region_serial + 1) * XFI_TABLE_SLOTS(XFI_TABLES - 1) + table->likely_free;
}

static bool make_table(struct xfi_domain *domain, unsigned int level)
{
	struct xfi_region *slots = level ? xfi_map_shared(xfi_table_size(level)) :
					   domain->shared->first_table;

	domain->tables[level].slots = slots;
	atomic_store(&domain->shared->tables[level], (uintptr_t)slots);
	return slots;
}

/* Opens the region to peers. Chooses its key, if the domain is to. */
int xfi_table_insert(struct xfi_mr *mr, struct xfi_grant *grant)
{
	struct xfi_domain *domain = mr->domain;
	unsigned int level = 0;
	struct xfi_table *table;
	uint32_t attempt = 0;

	if (domain->region_count == XFI_REGIONS)
		return -FI_ENOSPC;
	if (!domain->provider_keys && xfi_mr_find(domain, grant->key))
		return -FI_ENOKEY;
	while (domain->tables[level].used == XFI_TABLE_SLOTS(level) / 2)
		level++;
	table = &domain->tables[level];
	if (!table->slots && !make_table(domain, level))
		return -FI_ENOMEM;
	if (domain->provider_keys)
		grant->key = make_key(domain, level);
	while ((mr->region = &table->slots[xfi_region_probe(level, grant->key, attempt++)])->mr)
		atomic_fetch_add(&mr->region->passed, 1);

	table->used++;
	domain->region_count++;
	mr->level = level;
	mr->region->mr = mr;
	mr->region->grant = *grant;
	atomic_store(&mr->region->serial, ++domain->region_serial);
	return 0;
}

void xfi_table_remove(struct xfi_mr *mr)
{
	struct xfi_table *table = &mr->domain->tables[mr->level];
	struct xfi_region *region = mr->region;
	uint32_t attempt = 0, slot;

	atomic_store(&region->serial, 0);
	atomic_store(&region->counter, 0);
	atomic_store(&region->reported, 0);
	while (table->slots[slot = xfi_region_probe(mr->level, region->grant.key, attempt++)].mr !=
	       mr)
		atomic_fetch_sub(&table->slots[slot].passed, 1);

	region->mr = NULL;
	table->likely_free = slot;
	table->used--;
	mr->domain->region_count--;
}

void xfi_tables_close(struct xfi_domain *domain)
{
	for (unsigned int level = 1; level < XFI_TABLES && domain->tables[level].slots; level++)
		munmap(domain->tables[level].slots, xfi_table_size(level));
}
