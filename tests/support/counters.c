// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "support.h"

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

const char *counter_name(enum xrma_counter which)
{
	return names[which];
}

uint64_t own_counter(enum xrma_counter which)
{
	uint64_t values[XRMA_COUNTER_COUNT];
	int count = xrma_counters(0, 0, values, XRMA_COUNTER_COUNT);

	if (count <= (int)which)
		ck_abort_msg("xrma_counters gave %d", count);
	return values[which];
}

uint64_t node_counter(enum xrma_counter which)
{
	return read_number("/sys/class/misc/xrma/counters/%s", names[which]);
}

static void await_counter(uint64_t (*counter)(enum xrma_counter), enum xrma_counter which,
			  uint64_t value)
{
	double start = seconds_now();
	uint64_t seen;

	while ((seen = counter(which)) != value)
		if (!keep_waiting(start))
			ck_abort_msg("%s stays at %" PRIu64 ", expected %" PRIu64, names[which],
				     seen, value);
}

void await_own_counter(enum xrma_counter which, uint64_t value)
{
	await_counter(own_counter, which, value);
}

void await_node_counter(enum xrma_counter which, uint64_t value)
{
	await_counter(node_counter, which, value);
}
