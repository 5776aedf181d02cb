// SPDX-License-Identifier: MIT
#include "dice.h"
#include "support/support.h"

static __thread uint64_t state;

uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);
	uint64_t value;
	char *end;

	if (!text)
		return otherwise;
	value = strtoull(text, &end, 10);
	if (end == text || *end || *text == '-')
		ck_abort_msg("%s must be a number, not '%s'", name, text);
	return value;
}

uint64_t dice_seed(void)
{
	return setting("XRMA_SEED", 1);
}

/* SplitMix64 */
uint64_t dice_bits(void)
{
	uint64_t bits = state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

void dice_start(uint64_t stream)
{
	state = dice_seed();
	state = dice_bits() + stream;
	state = dice_bits();
}

uint64_t roll(uint64_t sides)
{
	return dice_bits() % sides;
}

bool one_in(uint64_t sides)
{
	return !roll(sides);
}

static unsigned int weight_at(const unsigned int *first, size_t index, size_t stride)
{
	return *(const unsigned int *)((const char *)first + index * stride);
}

size_t roll_weighted(const unsigned int *first, size_t count, size_t stride)
{
	uint64_t total = 0, left;
	size_t i;

	for (i = 0; i < count; i++)
		total += weight_at(first, i, stride);
	left = roll(total);
	for (i = 0; left >= weight_at(first, i, stride); i++)
		left -= weight_at(first, i, stride);
	return i;
}
