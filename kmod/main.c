// SPDX-License-Identifier: GPL-2.0-only
/* Loading and unloading. */
#include <linux/module.h>
#include <linux/random.h>

#include "module.h"

static void __init serve_xpmem(void)
{
	struct device *other;
	int err;

	/* misc_register() would find the clash too, but with a stack trace. */
	other = class_find_device_by_name(xrma_device.this_device->class, xrma_xpmem_device.name);
	err = other ? -EEXIST : misc_register(&xrma_xpmem_device);
	put_device(other);

	xrma_serving_xpmem = !err;
	if (!err)
		xrma_proc_start();
	else if (err == -EEXIST)
		pr_notice("another driver has /dev/xpmem, so only /dev/xrma is served\n");
	else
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

	err = xrma_table_check_verify();
	if (err)
		return err;

	/* Ids must be unguessable even if the module loads early in the boot. */
	err = wait_for_random_bytes();
	if (err)
		return err;
	xrma_node_id = xrma_random_id(XRMA_ID_BITS);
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
	xrma_proc_stop();
	if (xrma_serving_xpmem)
		misc_deregister(&xrma_xpmem_device);
	misc_deregister(&xrma_device);
	xrma_shrinkers_stop();
	/* Waits for the teardowns, which remove the last notifiers. */
	destroy_workqueue(xrma_workqueue);
}

module_init(xrma_init);
module_exit(xrma_exit);
MODULE_DESCRIPTION("Map another process's memory");
/* For sites that run `modprobe xpmem` */
MODULE_ALIAS("xpmem");
MODULE_VERSION(XRMA_VERSION);
MODULE_LICENSE("GPL");
