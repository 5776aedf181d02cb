// SPDX-License-Identifier: GPL-2.0-only
/* The administrator's settings, and the module's other globals. */
#include <linux/module.h>

#include "core/objects.h"

#define CREATE_TRACE_POINTS
#include "core/trace.h"
#undef CREATE_TRACE_POINTS

struct workqueue_struct *xrma_workqueue;
u64 xrma_node_id;
bool xrma_serving_xpmem;

struct xrma_params xrma_params = {
	.xpmem = true,
	.huge_mappings = true,
	.max_segments = 65536,
	.max_permits = 262144,
	.max_pins = 262144,
	.max_pinned_regions = 16384,
	/* Unless they are given, these two follow the size of RAM. */
	.max_pinned_bytes = ULONG_MAX,
	.max_cache_bytes = ULONG_MAX,
};

module_param_named(xpmem, xrma_params.xpmem, bool, 0444);
MODULE_PARM_DESC(xpmem, "Serve /dev/xpmem too (default: Y)");
module_param_named(share_whole, xrma_params.share_whole, bool, 0644);
MODULE_PARM_DESC(share_whole, "Let a whole address space's mode admit other users (default: N)");
module_param_named(huge_mappings, xrma_params.huge_mappings, bool, 0644);
MODULE_PARM_DESC(huge_mappings, "Map huge pages as such where the kernel can (default: Y)");
module_param_named(max_segments, xrma_params.max_segments, uint, 0644);
MODULE_PARM_DESC(max_segments, "Segments per process (default: 65536)");
module_param_named(max_permits, xrma_params.max_permits, uint, 0644);
MODULE_PARM_DESC(max_permits, "Permits per process (default: 262144)");
module_param_named(max_pins, xrma_params.max_pins, uint, 0644);
MODULE_PARM_DESC(max_pins, "Pins per process (default: 262144)");
module_param_named(max_pinned_regions, xrma_params.max_pinned_regions, uint, 0644);
MODULE_PARM_DESC(max_pinned_regions, "Pinned regions per process (default: 16384)");
module_param_named(max_pinned_bytes, xrma_params.max_pinned_bytes, ulong, 0644);
MODULE_PARM_DESC(max_pinned_bytes, "Pinned bytes per process (default: half of RAM)");
module_param_named(max_cache_bytes, xrma_params.max_cache_bytes, ulong, 0644);
MODULE_PARM_DESC(max_cache_bytes, "Bytes of translations per process (default: RAM / 128)");

#define LEAST_CACHE_BYTES (XRMA_LEAST_CHUNKS * (XRMA_CHUNK_TABLE_BYTES + sizeof(struct xrma_chunk)))

unsigned long xrma_cache_limit(void)
{
	return max(READ_ONCE(xrma_params.max_cache_bytes), LEAST_CACHE_BYTES);
}

void xrma_query(struct xrma_ioc_query *query)
{
	query->out_abi_version = XRMA_ABI_VERSION;
	query->out_max_copy_vecs = XRMA_MAX_COPY_VECS;
	query->out_features = (xrma_maps_huge() ? XRMA_FEATURE_HUGE_MAPPINGS : 0) |
			      (xrma_serving_xpmem ? XRMA_FEATURE_XPMEM_DEVICE : 0) |
			      (READ_ONCE(xrma_params.share_whole) ? XRMA_FEATURE_SHARE_WHOLE : 0);
	query->out_node_id = xrma_node_id;
	query->out_max_segments = READ_ONCE(xrma_params.max_segments);
	query->out_max_permits = READ_ONCE(xrma_params.max_permits);
	query->out_max_pins = READ_ONCE(xrma_params.max_pins);
	query->out_max_pinned_regions = READ_ONCE(xrma_params.max_pinned_regions);
	query->out_max_pinned_bytes = READ_ONCE(xrma_params.max_pinned_bytes);
	query->out_max_cache_bytes = xrma_cache_limit();
}
