// SPDX-License-Identifier: MIT
/* The kernel's cache: pinning, sharing between peers, and the memory that it takes. */
#include <xrma.h>

#include "sharing.h"

#define PEERS 16

static uint64_t own_counter(enum xrma_counter which)
{
	uint64_t values[XRMA_COUNTER_COUNT];

	require_ok(xrma_counters(0, 0, values, XRMA_COUNTER_COUNT), "xrma_counters");
	return values[which];
}

static uint64_t pin_source(const char *row, size_t units)
{
	struct stopwatch watch = stopwatch_start();
	uint64_t pin;

	require_ok(xrma_pin(source->address, source->bytes, &pin), "xrma_pin (see ulimit -l)");
	stopwatch_stop(watch, row, units);
	return pin;
}

static void pin_twice(void)
{
	require_ok(xrma_unpin(pin_source("pin-first", scale)), "xrma_unpin");
	for (int i = 0; i < MANY; i++)
		require_ok(xrma_unpin(pin_source("pin-again", 1)), "xrma_unpin");
}

static void keep_pinned(void)
{
	pin_source(NULL, 1);
}

static void touch(const char *row)
{
	struct stopwatch watch = stopwatch_start();
	char *view = attach(0, source->bytes);

	touch_forward(view);
	stopwatch_stop(watch, row, source->bytes / PAGE);
	detach(view, source->bytes);
}

static void touch_pinned(void)
{
	touch("pinned-touch");
	touch("pinned-again");
}

static void touch_and_stay(void)
{
	touch_forward(attach(0, source->bytes));
}

static void record_memory(void)
{
	record(source->huge ? "memory-huge" : "memory",
	       100.0 * own_counter(XRMA_COUNTER_CACHE_BYTES) / source->bytes, 0);
}

static void record_walks(void)
{
	record("walks", (double)own_counter(XRMA_COUNTER_WALKED_PAGES) * PAGE / source->bytes, 0);
}

static void pinning(void)
{
	struct process owner = start_owner(16 * MIB * scale, false), peer;

	process_call(owner, pin_twice);
	process_stop(owner);

	owner = start_owner(64 * MIB * scale, false);
	process_call(owner, keep_pinned);
	peer = start_peer();
	process_call(peer, touch_pinned);
	process_stop(peer);
	process_stop(owner);
}

/* The owner reports once `count` peers have touched all of its buffer. */
static void after_peers(size_t count, size_t bytes, bool huge, void (*report)(void))
{
	struct process owner = start_owner(bytes, huge), *peers = calloc(count, sizeof(*peers));

	require(peers, "calloc");
	for (size_t i = 0; i < count; i++) {
		peers[i] = start_peer();
		process_call(peers[i], touch_and_stay);
	}
	if (!huge || source_is_huge())
		process_call(owner, report);
	for (size_t i = 0; i < count; i++)
		process_stop(peers[i]);
	process_stop(owner);
	free(peers);
}

int main(int argc, char **argv)
{
	harness_init(argc, argv);
	for (int i = 0; i < samples; i++)
		pinning();
	after_peers(PEERS * scale, 64 * MIB, false, record_walks);
	after_peers(1, 64 * MIB * scale, false, record_memory);
	after_peers(1, 64 * MIB * scale, true, record_memory);
	return 0;
}
