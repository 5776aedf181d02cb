// SPDX-License-Identifier: GPL-2.0-only
/* The tree of pinned regions, with its LRU and its sums. */
#include <linux/prandom.h>

#include "helpers.h"

/* Cover @range as a successful pin would, though with no pages. */
static void pin(struct kunit *test, struct xrma_range range)
{
	struct xrma_pinned_set *regions = test->priv;

	for (;;) {
		struct xrma_range gap = xrma_pinned_set_first_gap(regions, range);

		if (xrma_range_empty(gap))
			break;
		KUNIT_ASSERT_EQ(test, xrma_pinned_set_add(regions, gap), 0);
		EXPECT_RANGE(test, xrma_pinned_take_stale(regions, xrma_pinned_set_first(regions, gap)),
			     gap);
	}
	xrma_pinned_set_hold(regions, range);
}

static void overlap_adds_only_what_is_new(struct kunit *test)
{
	struct xrma_pinned_set *regions = test->priv;
	struct xrma_shortfall need;

	pin(test, pages(4, 8));
	pin(test, pages(8, 10));
	pin(test, pages(12, 14));
	KUNIT_EXPECT_EQ(test, xrma_pinned_set_shortfall(regions, pages(5, 10)).regions, 0);

	need = xrma_pinned_set_shortfall(regions, pages(1, 15));
	KUNIT_EXPECT_EQ(test, need.regions, 3);
	KUNIT_EXPECT_EQ(test, need.bytes, 6 * PAGE_SIZE);
	pin(test, pages(1, 15));
	KUNIT_EXPECT_EQ(test, regions->count, 6);
	KUNIT_EXPECT_EQ(test, regions->bytes, 14 * PAGE_SIZE);
}

static void region_is_idle_only_after_its_last_pin(struct kunit *test)
{
	struct xrma_pinned_set *regions = test->priv;

	pin(test, pages(0, 8));
	pin(test, pages(2, 3));
	xrma_pinned_set_unhold(regions, pages(0, 8));
	KUNIT_EXPECT_NULL(test, xrma_pinned_set_oldest_idle(regions));
	KUNIT_EXPECT_EQ(test, regions->idle_bytes, 0);
	xrma_pinned_set_unhold(regions, pages(2, 3));
	KUNIT_EXPECT_EQ(test, regions->idle_bytes, 8 * PAGE_SIZE);
}

static void reuse_makes_a_region_young(struct kunit *test)
{
	static const unsigned long order[] = { 0, 1, 2, 0 }, evicted[] = { 1, 2, 0 };
	struct xrma_pinned_set *regions = test->priv;
	int i;

	for (i = 0; i < ARRAY_SIZE(order); i++) {
		pin(test, pages(order[i], order[i] + 1));
		xrma_pinned_set_unhold(regions, pages(order[i], order[i] + 1));
	}
	for (i = 0; i < ARRAY_SIZE(evicted); i++) {
		struct xrma_pinned *oldest = xrma_pinned_set_oldest_idle(regions);

		KUNIT_ASSERT_NOT_NULL(test, oldest);
		EXPECT_RANGE(test, xrma_pinned_range(oldest), pages(evicted[i], evicted[i] + 1));
		xrma_pinned_set_remove(regions, oldest);
	}
}

static void invalidation_marks_just_what_it_struck(struct kunit *test)
{
	struct xrma_pinned_set *regions = test->priv;
	struct xrma_pinned *low, *high;
	bool any;

	pin(test, pages(0, 8));
	pin(test, pages(8, 16));
	low = xrma_pinned_set_first(regions, pages(0, 1));
	high = xrma_pinned_set_first(regions, pages(8, 9));

	KUNIT_EXPECT_EQ(test, xrma_pinned_set_invalidate(regions, pages(16, 20), &any), 0);
	KUNIT_EXPECT_FALSE(test, any);
	KUNIT_EXPECT_EQ(test, xrma_pinned_set_invalidate(regions, pages(6, 10), &any), 2);
	KUNIT_EXPECT_EQ(test, xrma_pinned_set_invalidate(regions, pages(3, 4), &any), 0);
	KUNIT_EXPECT_TRUE(test, any);
	KUNIT_EXPECT_EQ(test, regions->stale_count, 2);
	KUNIT_EXPECT_FALSE(test, xrma_pinned_is_stale(regions, high, pages(10, 16)));

	EXPECT_RANGE(test, xrma_pinned_take_stale(regions, low), pages(3, 8));
	/* A repair that fails waits behind the others. */
	xrma_pinned_mark_stale(regions, low, pages(3, 4));
	KUNIT_EXPECT_PTR_EQ(test, xrma_pinned_set_first_stale(regions), high);
}

enum { SPAN = 64, PINS = 6 };

static void check_sums(struct kunit *test, const struct xrma_range *pins)
{
	unsigned long count = 0, bytes = 0, idle = 0;
	struct xrma_pinned_set *regions = test->priv;
	struct xrma_range rest = pages(0, SPAN);
	struct xrma_pinned *region;

	while ((region = xrma_pinned_set_first(regions, rest))) {
		struct xrma_range range = xrma_pinned_range(region);
		unsigned int i, users = 0;

		KUNIT_ASSERT_GE(test, range.start, rest.start);
		for (i = 0; i < PINS; i++)
			users += xrma_range_overlaps(pins[i], range);
		KUNIT_ASSERT_EQ(test, region->users, users);
		count++;
		bytes += xrma_range_length(range);
		idle += users ? 0 : xrma_range_length(range);
		rest.start = range.end;
	}
	KUNIT_ASSERT_EQ(test, regions->count, count);
	KUNIT_ASSERT_EQ(test, regions->bytes, bytes);
	KUNIT_ASSERT_EQ(test, regions->idle_bytes, idle);
}

static void sums_survive_random_use(struct kunit *test)
{
	struct xrma_pinned_set *regions = test->priv;
	struct xrma_range pins[PINS] = {};
	struct rnd_state random;
	int step;

	prandom_seed_state(&random, 1);
	for (step = 0; step < 500; step++) {
		struct xrma_range *held = &pins[prandom_u32_state(&random) % PINS];
		unsigned long first = prandom_u32_state(&random) % (SPAN - 12);

		if (xrma_range_empty(*held)) {
			*held = pages(first, first + 1 + prandom_u32_state(&random) % 12);
			pin(test, *held);
		} else {
			xrma_pinned_set_unhold(regions, *held);
			*held = XRMA_NO_RANGE;
		}
		if (step % 2 && xrma_pinned_set_oldest_idle(regions))
			xrma_pinned_set_remove(regions, xrma_pinned_set_oldest_idle(regions));
		check_sums(test, pins);
	}
}

static int set_up(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct xrma_pinned_set), GFP_KERNEL);
	if (!test->priv)
		return -ENOMEM;
	xrma_pinned_set_init(test->priv);
	return 0;
}

static void tear_down(struct kunit *test)
{
	struct xrma_pinned_set *regions = test->priv;
	struct xrma_pinned *region;

	while ((region = xrma_pinned_set_first(regions, XRMA_EVERYTHING))) {
		while (region->users)
			xrma_pinned_set_unhold(regions, xrma_pinned_range(region));
		xrma_pinned_set_remove(regions, region);
	}
	KUNIT_EXPECT_EQ(test, regions->count + regions->stale_count, 0);
	KUNIT_EXPECT_EQ(test, regions->bytes | regions->idle_bytes, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(overlap_adds_only_what_is_new),
	KUNIT_CASE(region_is_idle_only_after_its_last_pin),
	KUNIT_CASE(reuse_makes_a_region_young),
	KUNIT_CASE(invalidation_marks_just_what_it_struck),
	KUNIT_CASE(sums_survive_random_use),
	{}
};

static struct kunit_suite regions_suite = {
	.name = "xrma-regions",
	.init = set_up,
	.exit = tear_down,
	.test_cases = cases,
};

kunit_test_suite(regions_suite);
