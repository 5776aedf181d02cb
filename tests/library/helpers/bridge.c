// SPDX-License-Identifier: MIT
#include "fabric.h"

struct xrma_fabric *bridge;
struct xrma_regions *table;

struct xrma_fabric_mr *register_both(const void *address, size_t length, unsigned int flags)
{
	struct xrma_fabric_mr *mr;

	ASSERT_OK(xrma_fabric_register(bridge, address, length, flags, &mr));
	return mr;
}

struct wire_key pack_both(const struct xrma_fabric_mr *mr)
{
	struct wire_key key;

	ASSERT_OK(xrma_fabric_pack(mr, &key, sizeof(key)));
	return key;
}

void close_bridge(void)
{
	ASSERT_OK(xrma_fabric_close(bridge));
	if (md)
		close_domain();
}

void open_table(void)
{
	open_domain();
	open_stand_in(FI_MR_VIRT_ADDR, 8);
	ASSERT_OK(xrma_regions_open(bridge, PEERS, &table));
}

void close_table(void)
{
	ASSERT_ERROR(xrma_fabric_close(bridge), EBUSY);
	ASSERT_OK(xrma_regions_close(table));
	ck_assert_int_eq(stand_in.open_regions, 0);
	close_bridge();
}

struct xrma_region *adopt(void *address, size_t length, unsigned int flags)
{
	struct xrma_region *region;

	ASSERT_OK(xrma_region_adopt(table, address, length, flags, &region));
	return region;
}

void set_key(struct xrma_region *region, size_t peer, struct wire_key key)
{
	ASSERT_OK(xrma_region_set_key(region, peer, &key, sizeof(key)));
}

struct wire_key far_key(uint64_t address, uint64_t length, uint64_t rma_key)
{
	return (struct wire_key){
		.magic = { 'X', 'R', 'F', '1' },
		.address = address,
		.length = length,
		.rma_address = address,
		.rma_key = rma_key,
	};
}
