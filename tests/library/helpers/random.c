// SPDX-License-Identifier: MIT
#include "helpers.h"

static __thread unsigned short state[3];

void seed_random(unsigned int seed)
{
	const char *extra = getenv("XRMA_TEST_SEED");

	seed += extra ? strtoul(extra, NULL, 0) : 0;
	state[0] = 1;
	state[1] = seed;
	state[2] = seed >> 16;
}

uint64_t random_below(uint64_t limit)
{
	uint64_t high = (uint32_t)jrand48(state);

	return (high << 32 | (uint32_t)jrand48(state)) % limit;
}
