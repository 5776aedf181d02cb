// SPDX-License-Identifier: MIT
/* The region table's short cut. A miss there is only slow, so no test of the table would see it. */
#include "bridge/radix.h"
#include "helpers/helpers.h"

#define COUNT 1024

static struct index ranges;
static struct radix radix;
static struct entry *entries[COUNT];

static void add(size_t i, uint64_t start, uint64_t length)
{
	const struct place place = { .address = start, .length = length };

	if (length <= UINT64_MAX - start && !index_set(&ranges, &entries[i], &place))
		radix_insert(&radix, entries[i]);
}

static void drop(size_t i)
{
	if (!entries[i])
		return;
	radix_remove(&radix, entries[i]);
	index_remove(&ranges, entries[i]);
	entries[i] = NULL;
}

static void drop_all(void)
{
	for (size_t i = 0; i < COUNT; i++)
		drop(i);
	ck_assert_uint_eq(radix.root, 0);
	radix_destroy(&radix);
	index_destroy(&ranges);
}

static bool agrees_at(uint64_t address)
{
	struct match quick, slow;

	if (!index_search(&ranges, address, &slow))
		return !radix_try(&radix, address, &quick);
	return radix_try(&radix, address, &quick) && quick.offset == slow.offset;
}

static bool agrees_around(const struct range *range)
{
	return agrees_at(range->start - 1) && agrees_at(range->start) &&
	       agrees_at(range->start + random_below(range->end - range->start)) &&
	       agrees_at(range->end - 1) && agrees_at(range->end);
}

/* Of any magnitude up to `bits` */
static uint64_t random_size(int bits)
{
	return 1 + random_below(UINT64_MAX >> (63 - random_below(bits)));
}

TEST(the_short_cut_finds_all_that_the_index_finds, .runs = 3)
{
	const int bits = (int[]){ 8, 24, 64 }[_i], count = 24;

	seed_random(_i);
	for (int step = 0; step < 1500; step++) {
		const struct entry *neighbour = entries[random_below(count)];
		size_t i = random_below(count);

		if (entries[i])
			drop(i);
		else
			add(i, neighbour && step % 2 ? neighbour->range.end : random_size(bits),
			    random_size(bits));
		for (i = 0; i < (size_t)count; i++)
			if (entries[i] && !agrees_around(&entries[i]->range))
				ck_abort_msg("step %d: entry %zu is lost", step, i);
	}
	drop_all();
}

static int depth_at(uint64_t address)
{
	int depth = 0;

	for (uintptr_t slot = radix.root; slot & RADIX_IS_NODE; depth++)
		slot = *radix_slot(radix_node_in(slot), address);
	return depth;
}

TEST(levels_at_which_nothing_branches_are_left_out)
{
	const uint64_t arrays = 0x7f0000000000, statics = 0x400000;

	for (size_t i = 1; i < COUNT; i++)
		add(i, arrays + i * 4096, 4096);
	ck_assert_int_eq(depth_at(arrays + 4096), 2);
	add(0, statics, 12345);
	ck_assert_int_eq(depth_at(statics), 1);
	ck_assert_int_eq(depth_at(arrays + 4096), 3);
	for (size_t i = 2; i < COUNT; i++)
		drop(i);
	ck_assert_int_eq(depth_at(arrays + 4096), 1);
	drop_all();
}
