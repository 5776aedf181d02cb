// SPDX-License-Identifier: GPL-2.0-only
/* The sorted index, and the ids that go into it. */
#include "helpers.h"

static void finds_exact_keys_and_ceilings(struct kunit *test)
{
	struct xrma_index index = {};
	struct xrma_index_node keys[3], twin;

	KUNIT_ASSERT_TRUE(test, xrma_index_insert(&index, &keys[0], 20));
	KUNIT_ASSERT_TRUE(test, xrma_index_insert(&index, &keys[1], U64_MAX));
	KUNIT_ASSERT_TRUE(test, xrma_index_insert(&index, &keys[2], 10));
	KUNIT_EXPECT_FALSE(test, xrma_index_insert(&index, &twin, 20));
	KUNIT_EXPECT_EQ(test, index.count, 3);

	KUNIT_EXPECT_PTR_EQ(test, xrma_index_find(&index, 20), &keys[0]);
	KUNIT_EXPECT_NULL(test, xrma_index_find(&index, 11));
	KUNIT_EXPECT_PTR_EQ(test, xrma_index_ceiling(&index, 0), &keys[2]);
	KUNIT_EXPECT_PTR_EQ(test, xrma_index_ceiling(&index, 11), &keys[0]);

	xrma_index_remove(&index, &keys[1]);
	KUNIT_EXPECT_NULL(test, xrma_index_ceiling(&index, 21));
	KUNIT_EXPECT_EQ(test, index.count, 2);
}

static void expect_ids_to_use(struct kunit *test, unsigned int bits)
{
	u64 any = 0, all = U64_MAX;
	int i;

	for (i = 0; i < 256; i++) {
		u64 id = xrma_random_id(bits);

		any |= id;
		all &= id;
	}
	KUNIT_EXPECT_EQ(test, any, BIT_ULL(bits) - 1);
	KUNIT_EXPECT_EQ(test, all, 0);
}

static void ids_use_the_bits_that_are_asked_for(struct kunit *test)
{
	expect_ids_to_use(test, XRMA_ID_BITS);
	expect_ids_to_use(test, 56);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(finds_exact_keys_and_ceilings),
	KUNIT_CASE(ids_use_the_bits_that_are_asked_for),
	{}
};

static struct kunit_suite index_suite = { .name = "xrma-index", .test_cases = cases };

kunit_test_suite(index_suite);
