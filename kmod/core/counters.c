// SPDX-License-Identifier: GPL-2.0-only
/* The node's counters, and their files in sysfs. */
#include <linux/device.h>
#include <linux/sysfs.h>

#include "core/objects.h"

DEFINE_PER_CPU(long [XRMA_COUNTER_COUNT], xrma_node_counters);

static const char *const names[XRMA_COUNTER_COUNT] = {
	[XRMA_COUNTER_PROCESSES] = "processes",
	[XRMA_COUNTER_SEGMENTS] = "segments",
	[XRMA_COUNTER_PERMITS] = "permits",
	[XRMA_COUNTER_ATTACHMENTS] = "attachments",
	[XRMA_COUNTER_PINS] = "pins",
	[XRMA_COUNTER_PINNED_REGIONS] = "pinned_regions",
	[XRMA_COUNTER_PINNED_BYTES] = "pinned_bytes",
	[XRMA_COUNTER_IDLE_BYTES] = "idle_bytes",
	[XRMA_COUNTER_CACHE_BYTES] = "cache_bytes",
	[XRMA_COUNTER_ATTACHES] = "attaches",
	[XRMA_COUNTER_FAULTS] = "faults",
	[XRMA_COUNTER_HITS] = "hits",
	[XRMA_COUNTER_MISSES] = "misses",
	[XRMA_COUNTER_HUGE_MAPPINGS] = "huge_mappings",
	[XRMA_COUNTER_COPIES] = "copies",
	[XRMA_COUNTER_COPIED_BYTES] = "copied_bytes",
	[XRMA_COUNTER_SIGBUS_GONE] = "sigbus_gone",
	[XRMA_COUNTER_SIGBUS_HOLE] = "sigbus_hole",
	[XRMA_COUNTER_SIGBUS_DENIED] = "sigbus_denied",
	[XRMA_COUNTER_SIGBUS_BACKING] = "sigbus_backing",
	[XRMA_COUNTER_WALKED_PAGES] = "walked_pages",
	[XRMA_COUNTER_INVALIDATIONS] = "invalidations",
	[XRMA_COUNTER_EVICTIONS] = "evictions",
	[XRMA_COUNTER_GATE_TIMEOUTS] = "gate_timeouts",
	[XRMA_COUNTER_PIN_HITS] = "pin_hits",
	[XRMA_COUNTER_PIN_MISSES] = "pin_misses",
	[XRMA_COUNTER_PIN_REFUSALS] = "pin_refusals",
	[XRMA_COUNTER_PIN_EVICTIONS] = "pin_evictions",
	[XRMA_COUNTER_PIN_INVALIDATIONS] = "pin_invalidations",
	[XRMA_COUNTER_REPINS] = "repins",
};

static struct device_attribute files[XRMA_COUNTER_COUNT];
static struct attribute *attributes[XRMA_COUNTER_COUNT + 1];

static const struct attribute_group group = {
	.name = "counters",
	.attrs = attributes,
};

const struct attribute_group *xrma_device_groups[] = { &group, NULL };

u64 xrma_node_counter(enum xrma_counter counter)
{
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(xrma_node_counters, cpu)[counter]);
	/* We may have seen a level fall on one CPU, and missed its rise on another. */
	return max(sum, 0L);
}

static ssize_t counter_show(struct device *device, struct device_attribute *file, char *text)
{
	return sysfs_emit(text, "%llu\n", xrma_node_counter(file - files));
}

void xrma_counters_init(void)
{
	int i;

	for (i = 0; i < XRMA_COUNTER_COUNT; i++) {
		sysfs_attr_init(&files[i].attr);
		files[i].attr.name = names[i];
		files[i].attr.mode = 0444;
		files[i].show = counter_show;
		attributes[i] = &files[i].attr;
	}
}
