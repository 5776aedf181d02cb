// SPDX-License-Identifier: MIT
#include "fabric.h"

struct xrma_fabric *bridge;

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
