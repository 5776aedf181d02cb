// SPDX-License-Identifier: MIT
/* The numbers that go into calls. */
#include "fuzz.h"

#define USER_TOP ((1UL << 47) - 4096)

void pool_add(struct pool *pool, struct object object)
{
	pool->entries[pool->next++ % ARRAY_SIZE(pool->entries)] = object;
}

/* The newest is the likeliest to be alive. */
struct object pool_pick(struct pool *pool)
{
	unsigned int age = 1 + roll(one_in(2) ? 2 : ARRAY_SIZE(pool->entries));

	return pool->entries[(pool->next - age) % ARRAY_SIZE(pool->entries)];
}

uint64_t mostly(uint64_t value)
{
	const uint64_t edges[] = {
		0,
		1,
		4095,
		4096,
		4097,
		HUGE_PAGE,
		INT32_MAX,
		1UL << 31,
		UINT32_MAX,
		1UL << 32,
		LONGEST,
		USER_TOP,
		1UL << 47,
		1UL << 56,
		XRMA_WHOLE_LENGTH - 1,
		XRMA_WHOLE_LENGTH,
		INT64_MAX,
		1UL << 63,
		0xffffffff81000000,
		-4096UL,
		-4095UL,
		UINT64_MAX,
	};

	if (!one_in(24))
		return value;
	switch (roll(4)) {
	case 0:
		return value + (one_in(2) ? 1 : -1);
	case 1:
		return dice_bits() | 1UL << 60;
	default:
		return PICK(edges);
	}
}

struct object random_pages(void)
{
	size_t page = PAGE, start, length;

	if (one_in(200))
		return (struct object){ 0, PLAYGROUND + roll(2) * HUGE_PAGE,
					(1 + roll(2)) * HUGE_PAGE };
	/* Most are close to one boundary between page tables, so that they often meet. */
	length = (1 + roll(one_in(4) ? 48 : 6)) * page;
	start = one_in(8) ? roll((PLAYGROUND_SIZE - length) / page) * page :
			    HUGE_PAGE + (roll(256) - 128) * page;
	return (struct object){ 0, PLAYGROUND + start, length };
}

struct object random_bytes(void)
{
	return one_in(2) ? random_pages() : random_part(random_pages());
}

struct object random_part(struct object whole)
{
	uint64_t skipped;

	/* Of a segment that has everything, only the playground may be used. */
	if (whole.length > LONGEST) {
		struct object part = random_pages();

		return (struct object){ whole.id, part.start, part.length };
	}
	if (whole.length > PLAYGROUND_SIZE)
		whole.length = PLAYGROUND_SIZE;
	if (!whole.length || one_in(3))
		return whole;
	skipped = roll(whole.length);
	return (struct object){ whole.id, whole.start + skipped, 1 + roll(whole.length - skipped) };
}

bool in_playground(struct object range)
{
	return range.start - PLAYGROUND < PLAYGROUND_SIZE && range.length <= LONGEST;
}
