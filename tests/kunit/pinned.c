// SPDX-License-Identifier: GPL-2.0-only
/* The tree of pinned regions, with its LRU and its sums. */
#include <linux/prandom.h>

#include "helpers.h"

#define LOCKED(set, call)			\
	do {					\
		mutex_lock(&(set)->mutex);	\
		call;				\
		mutex_unlock(&(set)->mutex);	\
	} while (0)

static struct xrma_pinned *region_at(struct kunit *test, unsigned long page)
{
	return xrma_pinned_set_first(test->priv, pages(page, page + 1));
}

/* Cover @range as a successful pin would, though with no pages. */
static struct interval_tree_node *pin_over(struct kunit *test, struct xrma_range range)
{
	struct interval_tree_node *pin = kunit_kzalloc(test, sizeof(*pin), GFP_KERNEL);
	struct xrma_pinned_set *set = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, pin);
	LOCKED(set, xrma_pinned_set_add_pin(set, pin, range));
	for (;;) {
		struct xrma_range stale, gap = xrma_pinned_set_first_gap(set, range);

		if (xrma_range_empty(gap))
			return pin;
		KUNIT_ASSERT_EQ(test, xrma_pinned_set_add(set, gap), 0);
		LOCKED(set, stale = xrma_pinned_take_stale(set, xrma_pinned_set_first(set, gap)));
		EXPECT_RANGE(test, stale, gap);
	}
}

/* End a pin, and make idle the regions that no other one overlaps. */
static void unpin_over(struct kunit *test, struct interval_tree_node *pin)
{
	struct xrma_range rest = xrma_node_range(pin);
	struct xrma_pinned_set *set = test->priv;
	struct xrma_pinned *region;

	LOCKED(set, xrma_pinned_set_remove_pin(set, pin));
	while ((region = xrma_pinned_set_first(set, rest))) {
		struct xrma_range whole = xrma_pinned_range(region);

		if (xrma_range_covers(xrma_pinned_set_first_unused(set, whole), whole))
			LOCKED(set, xrma_pinned_make_idle(set, region));
		rest.start = whole.end;
	}
}

static void overlap_adds_only_what_is_new(struct kunit *test)
{
	struct xrma_pinned_set *set = test->priv;
	struct xrma_shortfall need;

	pin_over(test, pages(4, 8));
	pin_over(test, pages(8, 10));
	pin_over(test, pages(12, 14));
	KUNIT_EXPECT_EQ(test, xrma_pinned_set_shortfall(set, pages(5, 10)).regions, 0);

	need = xrma_pinned_set_shortfall(set, pages(1, 15));
	KUNIT_EXPECT_EQ(test, need.regions, 3);
	KUNIT_EXPECT_EQ(test, need.bytes, 6 * PAGE_SIZE);
	pin_over(test, pages(1, 15));
	KUNIT_EXPECT_EQ(test, set->count, 6);
	KUNIT_EXPECT_EQ(test, set->bytes, 14 * PAGE_SIZE);
}

static void unused_is_what_no_pin_covers(struct kunit *test)
{
	struct interval_tree_node *outer = pin_over(test, pages(0, 8));
	struct xrma_pinned_set *set = test->priv;

	pin_over(test, pages(2, 3));
	pin_over(test, pages(10, 12));
	EXPECT_RANGE(test, xrma_pinned_set_first_unused(set, pages(0, 12)), pages(8, 10));
	unpin_over(test, outer);
	EXPECT_RANGE(test, xrma_pinned_set_first_unused(set, pages(0, 12)), pages(0, 2));
	EXPECT_RANGE(test, xrma_pinned_set_first_unused(set, pages(2, 12)), pages(3, 10));
}

static void only_regions_in_use_hold_translations(struct kunit *test)
{
	struct xrma_pinned_set *set = test->priv;

	unpin_over(test, pin_over(test, pages(0, 4)));
	pin_over(test, pages(6, 8));
	KUNIT_EXPECT_TRUE(test, xrma_pinned_set_overlaps(set, pages(0, 6)));
	KUNIT_EXPECT_FALSE(test, xrma_pinned_set_overlaps(set, pages(4, 6)));
	KUNIT_EXPECT_FALSE(test, xrma_pinned_set_uses(set, pages(0, 6)));
	KUNIT_EXPECT_TRUE(test, xrma_pinned_set_uses(set, pages(0, 7)));
}

static void reuse_makes_a_region_young(struct kunit *test)
{
	static const unsigned long order[] = { 0, 1, 2, 0 }, evicted[] = { 1, 2, 0 };
	struct xrma_pinned_set *set = test->priv;
	int i;

	for (i = 0; i < ARRAY_SIZE(order); i++)
		unpin_over(test, pin_over(test, pages(order[i], order[i] + 1)));
	for (i = 0; i < ARRAY_SIZE(evicted); i++) {
		struct xrma_pinned *oldest = xrma_pinned_set_oldest_idle(set);

		KUNIT_ASSERT_NOT_NULL(test, oldest);
		EXPECT_RANGE(test, xrma_pinned_range(oldest), pages(evicted[i], evicted[i] + 1));
		LOCKED(set, xrma_pinned_set_remove(set, oldest));
	}
}

static void stale_covers_just_what_changed(struct kunit *test)
{
	struct xrma_pinned_set *set = test->priv;
	struct xrma_pinned *low, *high;
	struct xrma_range stale;

	pin_over(test, pages(0, 8));
	pin_over(test, pages(8, 16));
	low = region_at(test, 0);
	high = region_at(test, 8);

	LOCKED(set, xrma_pinned_mark_stale(set, low, pages(16, 20)));
	KUNIT_EXPECT_EQ(test, set->stale_count, 0);
	LOCKED(set, xrma_pinned_mark_stale(set, low, pages(6, 10)));
	LOCKED(set, xrma_pinned_mark_stale(set, high, pages(6, 10)));
	LOCKED(set, xrma_pinned_mark_stale(set, low, pages(3, 4)));
	KUNIT_EXPECT_EQ(test, set->stale_count, 2);
	EXPECT_RANGE(test, high->stale, pages(8, 10));

	LOCKED(set, stale = xrma_pinned_take_stale(set, low));
	EXPECT_RANGE(test, stale, pages(3, 8));
	/* A repair that fails waits behind the others. */
	LOCKED(set, xrma_pinned_mark_stale(set, low, pages(3, 4)));
	KUNIT_EXPECT_PTR_EQ(test, xrma_pinned_set_first_stale(set), high);
}

/* Each slot holds its own page number in place of a page. */
static void splits_keep_pages_and_waste_little(struct kunit *test)
{
	static const unsigned long cuts[] = { 2, 30, 12, 20, 15 };
	struct xrma_pinned_set *set = test->priv;
	unsigned long i;

	pin_over(test, pages(1, 33));
	for (i = 1; i < 33; i++)
		*xrma_pinned_slot(region_at(test, i), pages(i, i).start) = (void *)i;
	LOCKED(set, xrma_pinned_mark_stale(set, region_at(test, 1), pages(11, 13)));
	for (i = 0; i < ARRAY_SIZE(cuts); i++)
		KUNIT_EXPECT_EQ(test, 0, xrma_pinned_set_split(set, region_at(test, cuts[i]),
							       pages(cuts[i], 0).start));

	KUNIT_EXPECT_EQ(test, set->count, 6);
	KUNIT_EXPECT_EQ(test, set->stale_count, 2);
	EXPECT_RANGE(test, region_at(test, 11)->stale, pages(11, 12));
	EXPECT_RANGE(test, region_at(test, 12)->stale, pages(12, 13));
	for (i = 1; i < 33; i++) {
		struct xrma_pinned *region = region_at(test, i);
		struct page **slot = xrma_pinned_slot(region, pages(i, i).start);

		KUNIT_EXPECT_LE(test, xrma_range_length(region->slots),
				2 * xrma_range_length(xrma_pinned_range(region)));
		KUNIT_EXPECT_EQ(test, (unsigned long)*slot, i);
		*slot = NULL;
	}
}

enum { SPAN = 64, PINS = 6 };

static void check_sums(struct kunit *test, struct interval_tree_node **pins)
{
	unsigned long count = 0, bytes = 0, idle = 0;
	struct xrma_pinned_set *set = test->priv;
	struct xrma_range rest = pages(0, SPAN);
	struct xrma_pinned *region;

	while ((region = xrma_pinned_set_first(set, rest))) {
		struct xrma_range range = xrma_pinned_range(region);
		bool used = false;
		int i;

		KUNIT_ASSERT_GE(test, range.start, rest.start);
		for (i = 0; i < PINS; i++)
			used |= pins[i] && xrma_range_overlaps(xrma_node_range(pins[i]), range);
		KUNIT_ASSERT_EQ(test, region->idle, !used);
		count++;
		bytes += xrma_range_length(range);
		idle += used ? 0 : xrma_range_length(range);
		rest.start = range.end;
	}
	KUNIT_ASSERT_EQ(test, set->count, count);
	KUNIT_ASSERT_EQ(test, set->bytes, bytes);
	KUNIT_ASSERT_EQ(test, set->idle_bytes, idle);
}

static void sums_survive_random_use(struct kunit *test)
{
	struct interval_tree_node *pins[PINS] = {};
	struct xrma_pinned_set *set = test->priv;
	struct rnd_state random;
	int step;

	prandom_seed_state(&random, 1);
	for (step = 0; step < 500; step++) {
		struct interval_tree_node **pin = &pins[prandom_u32_state(&random) % PINS];
		unsigned long first = prandom_u32_state(&random) % (SPAN - 12);

		if (*pin) {
			unpin_over(test, *pin);
			*pin = NULL;
		} else {
			*pin = pin_over(test,
					pages(first, first + 1 + prandom_u32_state(&random) % 12));
		}
		if (step % 2 && xrma_pinned_set_oldest_idle(set))
			LOCKED(set, xrma_pinned_set_remove(set, xrma_pinned_set_oldest_idle(set)));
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
	struct xrma_pinned_set *set = test->priv;
	struct xrma_pinned *region;

	while ((region = xrma_pinned_set_first(set, XRMA_EVERYTHING)))
		LOCKED(set, xrma_pinned_set_remove(set, region));
	KUNIT_EXPECT_EQ(test, set->count + set->stale_count, 0);
	KUNIT_EXPECT_EQ(test, set->bytes | set->idle_bytes, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(overlap_adds_only_what_is_new),
	KUNIT_CASE(unused_is_what_no_pin_covers),
	KUNIT_CASE(only_regions_in_use_hold_translations),
	KUNIT_CASE(reuse_makes_a_region_young),
	KUNIT_CASE(stale_covers_just_what_changed),
	KUNIT_CASE(splits_keep_pages_and_waste_little),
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
