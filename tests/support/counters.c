// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "../../tools/counters.h"
#include "support.h"

const char *counter_name(enum xrma_counter which)
{
	return counters[which].name;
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
	return read_number("/sys/class/misc/xrma/counters/%s", counter_name(which));
}

static void await_counter(uint64_t (*counter)(enum xrma_counter), enum xrma_counter which,
			  uint64_t value)
{
	double start = seconds_now();
	uint64_t seen;

	while ((seen = counter(which)) != value)
		if (!keep_waiting(start))
			ck_abort_msg("%s stays at %" PRIu64 ", expected %" PRIu64,
				     counter_name(which), seen, value);
}

void await_own_counter(enum xrma_counter which, uint64_t value)
{
	await_counter(own_counter, which, value);
}

void await_node_counter(enum xrma_counter which, uint64_t value)
{
	await_counter(node_counter, which, value);
}
