// SPDX-License-Identifier: GPL-2.0-only
/* Loading, unloading, and the administrator's settings. */
#include <linux/module.h>
#include <linux/random.h>

#include "core.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

struct workqueue_struct *xrma_workqueue;
static u64 node_id;
static bool serving_xpmem;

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

void xrma_query(struct xrma_ioc_query *query)
{
	query->out_abi_version = XRMA_ABI_VERSION;
	query->out_max_copy_vecs = XRMA_MAX_COPY_VECS;
	query->out_features = (xrma_maps_huge() ? XRMA_FEATURE_HUGE_MAPPINGS : 0) |
			      (serving_xpmem ? XRMA_FEATURE_XPMEM_DEVICE : 0) |
			      (READ_ONCE(xrma_params.share_whole) ? XRMA_FEATURE_SHARE_WHOLE : 0);
	query->out_node_id = node_id;
	query->out_max_segments = READ_ONCE(xrma_params.max_segments);
	query->out_max_permits = READ_ONCE(xrma_params.max_permits);
	query->out_max_pins = READ_ONCE(xrma_params.max_pins);
	query->out_max_pinned_regions = READ_ONCE(xrma_params.max_pinned_regions);
	query->out_max_pinned_bytes = READ_ONCE(xrma_params.max_pinned_bytes);
	query->out_max_cache_bytes = xrma_cache_limit();
}

static void __init serve_xpmem(void)
{
	struct device *other;
	int err;

	/* misc_register() would find the clash too, but with a stack trace. */
	other = class_find_device_by_name(xrma_device.this_device->class, xrma_xpmem_device.name);
	err = other ? -EEXIST : misc_register(&xrma_xpmem_device);
	put_device(other);

	serving_xpmem = !err;
	if (err == -EEXIST)
		pr_notice("another driver has /dev/xpmem, so only /dev/xrma is served\n");
	else if (err)
		pr_notice("cannot add /dev/xpmem (%d), so only /dev/xrma is served\n", err);
}

static int __init xrma_init(void)
{
	unsigned long ram = totalram_pages() << PAGE_SHIFT;
	int err;

	if (xrma_params.max_pinned_bytes == ULONG_MAX)
		xrma_params.max_pinned_bytes = ram / 2;
	/* Four times what it takes to translate all of RAM. */
	if (xrma_params.max_cache_bytes == ULONG_MAX)
		xrma_params.max_cache_bytes = ram / 128;

	/* Ids must be unguessable even if the module loads early in the boot. */
	err = wait_for_random_bytes();
	if (err)
		return err;
	node_id = xrma_random_id();
	xrma_counters_init();

	/* Per CPU: a peer that sleeps for a work item leaves its CPU free to run it. */
	xrma_workqueue = alloc_workqueue("xrma", WQ_PERCPU, WQ_MAX_ACTIVE);
	if (!xrma_workqueue)
		return -ENOMEM;
	err = xrma_shrinkers_start();
	if (err)
		goto destroy_workqueue;
	err = misc_register(&xrma_device);
	if (err)
		goto stop_shrinkers;
	if (xrma_params.xpmem)
		serve_xpmem();
	return 0;

stop_shrinkers:
	xrma_shrinkers_stop();
destroy_workqueue:
	destroy_workqueue(xrma_workqueue);
	return err;
}

static void __exit xrma_exit(void)
{
	if (serving_xpmem)
		misc_deregister(&xrma_xpmem_device);
	misc_deregister(&xrma_device);
	xrma_shrinkers_stop();
	/* Waits for the teardowns, which remove the last notifiers. */
	destroy_workqueue(xrma_workqueue);
}

module_init(xrma_init);
module_exit(xrma_exit);
MODULE_DESCRIPTION("Map another process's memory");
MODULE_VERSION(XRMA_VERSION);
MODULE_LICENSE("GPL");
