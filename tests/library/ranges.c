// SPDX-License-Identifier: MIT
/* The interval tree behind every look-up, held against an array */
#include <sys/param.h>

#include "cache/ranges.h"
#include "helpers/helpers.h"

#define COUNT 4096

static struct range ranges[COUNT], *root;
static bool present[COUNT];

/* The nodes on the longest path, which is what a look-up costs at most */
static int depth(const struct range *node)
{
	int left = node ? depth(node->child[0]) : -1, right = node ? depth(node->child[1]) : -1;

	return 1 + MAX(left, right);
}

static void toggle(size_t i, uint64_t start, uint64_t length)
{
	if (present[i]) {
		ranges_remove(&root, &ranges[i]);
	} else {
		ranges[i] = (struct range){ .start = start, .end = start + length };
		ranges_insert(&root, &ranges[i]);
	}
	present[i] = !present[i];
}

static void count_visit(struct range *range, void *count)
{
	*(size_t *)count += present[range - ranges];
}

TEST(the_tree_finds_what_a_scan_finds, .runs = 2)
{
	const uint64_t space = _i ? 30 : 3000, count = 128;

	seed_random(_i);
	for (int step = 0; step < 5000; step++) {
		uint64_t max_start = random_below(space), min_end = max_start + random_below(20);
		uint64_t start = random_below(space), length = random_below(40);
		size_t matches = 0, visits = 0;
		struct range *found;

		toggle(random_below(count), start, length);
		for (size_t i = 0; i < count; i++)
			matches += present[i] && ranges[i].start <= max_start &&
				   ranges[i].end >= min_end;
		ranges_visit(root, max_start, min_end, count_visit, &visits);
		found = ranges_find(root, max_start, min_end);
		if (visits != matches || !found != !matches ||
		    (found && (!present[found - ranges] || found->start > max_start ||
			       found->end < min_end)))
			ck_abort_msg("step %d: %zu matches, %zu visits", step, matches, visits);
	}
}

/* An AVL tree of n nodes is less than 1.45 log2(n + 2) deep. */
TEST(the_depth_is_logarithmic_in_any_order, .runs = 3)
{
	seed_random(_i);
	for (size_t i = 0; i < COUNT; i++)
		toggle(i, (uint64_t[]){ i, COUNT - i, random_below(COUNT) }[_i], 1);
	ck_assert_int_le(depth(root), 17);
	for (size_t i = 0; i < COUNT; i++)
		if (i & (i - 1))
			toggle(i, 0, 0);
	/* 13 are left. */
	ck_assert_int_le(depth(root), 5);
}
