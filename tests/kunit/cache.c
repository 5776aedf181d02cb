// SPDX-License-Identifier: GPL-2.0-only
/* The translation cache. Its entries are only numbers, so no page is involved. */
#include <linux/prandom.h>

#include "helpers.h"

#define N		XRMA_CHUNK_PAGES
#define READABLE(pfn)	(PFN_PHYS(pfn) | XRMA_ENTRY_READ)
#define WRITABLE(pfn)	(READABLE(pfn) | XRMA_ENTRY_WRITE)
#define CHUNK_BYTES	(sizeof(struct xrma_chunk) + XRMA_CHUNK_TABLE_BYTES)

static unsigned long lookup(struct kunit *test, unsigned long page, bool write)
{
	unsigned long address = page << PAGE_SHIFT;
	struct xrma_run run = xrma_chunk_run(xrma_cache_find(test->priv, address),
					     xrma_range_block(address, XRMA_CHUNK_SIZE), write);

	return xrma_run_lookup(&run, address, write);
}

static void store_as(struct kunit *test, unsigned long page, unsigned long entry,
		     enum xrma_chunk_kind kind)
{
	unsigned long address = page << PAGE_SHIFT;
	struct xrma_cache_spare spare = {};

	KUNIT_ASSERT_EQ(test, xrma_cache_spare_alloc(test->priv, &spare, address, kind), 0);
	if (kind == XRMA_CHUNK_HUGE)
		KUNIT_EXPECT_TRUE(test, xrma_cache_store_huge(test->priv, &spare, address, entry));
	else
		KUNIT_EXPECT_TRUE(test, xrma_cache_store(test->priv, &spare, pages(page, page + 1),
							 &entry));
	xrma_cache_spare_free(test->priv, &spare, address);
}

static void store(struct kunit *test, unsigned long page, unsigned long entry, bool huge)
{
	store_as(test, page, entry, huge ? XRMA_CHUNK_HUGE : XRMA_CHUNK_TABLE);
}

static void drop(struct kunit *test, struct xrma_range range)
{
	while (!xrma_range_empty(range))
		range = xrma_cache_drop_some(test->priv, range);
}

static unsigned long bytes(struct kunit *test)
{
	return ((struct xrma_cache *)test->priv)->bytes;
}

static void read_only_entry_serves_no_write(struct kunit *test)
{
	store(test, 7, READABLE(70), false);
	KUNIT_EXPECT_EQ(test, xrma_entry_pfn(lookup(test, 7, false)), 70);
	KUNIT_EXPECT_EQ(test, lookup(test, 7, true), 0);
	store(test, 7, WRITABLE(70), false);
	KUNIT_EXPECT_EQ(test, xrma_entry_pfn(lookup(test, 7, true)), 70);

	drop(test, pages(7, 8));
	KUNIT_EXPECT_EQ(test, bytes(test), 0);
}

static void invalid_entries_change_nothing(struct kunit *test)
{
	const unsigned long entries[] = { 0, 0, READABLE(3) };
	struct xrma_cache_spare none = {};

	KUNIT_EXPECT_TRUE(test, xrma_cache_store(test->priv, &none, pages(0, 2), entries));
	KUNIT_EXPECT_EQ(test, bytes(test), 0);

	/* An entry may go only after a zap, so a snapshot that lacks it must leave it. */
	store(test, 0, READABLE(1), false);
	KUNIT_EXPECT_TRUE(test, xrma_cache_store(test->priv, &none, pages(0, 3), entries));
	KUNIT_EXPECT_EQ(test, lookup(test, 0, false), READABLE(1));
	KUNIT_EXPECT_FALSE(test, xrma_cache_holds_any(test->priv, pages(1, 2)));
	KUNIT_EXPECT_EQ(test, lookup(test, 2, false), READABLE(3));
}

static void store_without_memory_leaves_no_empty_chunk(struct kunit *test)
{
	struct xrma_cache_spare spare = {};
	const unsigned long entry = READABLE(1);

	KUNIT_EXPECT_FALSE(test, xrma_cache_store_huge(test->priv, &spare, 0, entry));
	KUNIT_ASSERT_EQ(test, xrma_cache_spare_alloc(test->priv, &spare, 0, XRMA_CHUNK_HUGE), 0);
	KUNIT_EXPECT_FALSE(test, xrma_cache_store(test->priv, &spare, pages(0, 1), &entry));
	KUNIT_EXPECT_NULL(test, xrma_cache_find(test->priv, 0));
	xrma_cache_spare_free(test->priv, &spare, 0);
}

static void huge_page_takes_one_entry_and_goes_whole(struct kunit *test)
{
	store(test, N + 5, WRITABLE(8 * N + 5), true);
	KUNIT_EXPECT_EQ(test, bytes(test), sizeof(struct xrma_chunk));
	KUNIT_EXPECT_EQ(test, xrma_entry_pfn(lookup(test, N, true)), 8 * N);
	KUNIT_EXPECT_EQ(test, xrma_entry_pfn(lookup(test, 2 * N - 1, true)), 9 * N - 1);

	EXPECT_RANGE(test, xrma_cache_widen(test->priv, pages(N + 9, N + 10)), pages(N, 2 * N));
	EXPECT_RANGE(test, xrma_cache_widen(test->priv, pages(3, N + 1)), pages(3, 2 * N));
	EXPECT_RANGE(test, xrma_cache_widen(test->priv, pages(3, N)), pages(3, N));
	drop(test, pages(N + 9, N + 10));
	KUNIT_EXPECT_EQ(test, bytes(test), 0);
}

static void late_entry_takes_no_write_access(struct kunit *test)
{
	store(test, 7, WRITABLE(70), false);
	store(test, 7, READABLE(70), false);
	KUNIT_EXPECT_EQ(test, lookup(test, 7, true), WRITABLE(70));
	store(test, N, WRITABLE(8 * N), true);
	store(test, N, READABLE(8 * N), true);
	KUNIT_EXPECT_EQ(test, lookup(test, N + 1, true), WRITABLE(8 * N + 1));
}

static void one_block_needs_no_table(struct kunit *test)
{
	struct xrma_cache_spare spare = {};

	store_as(test, 35, READABLE(1), XRMA_CHUNK_BLOCK);
	store_as(test, 47, READABLE(2), XRMA_CHUNK_BLOCK);
	KUNIT_EXPECT_LT(test, bytes(test), XRMA_CHUNK_TABLE_BYTES);
	KUNIT_EXPECT_EQ(test, lookup(test, 35, false), READABLE(1));
	KUNIT_EXPECT_EQ(test, lookup(test, 35 + XRMA_BLOCK_PAGES, false), 0);
	KUNIT_EXPECT_FALSE(test, xrma_cache_holds_any(test->priv, pages(48, N)));
	KUNIT_EXPECT_TRUE(test, xrma_cache_holds_any(test->priv, pages(40, N)));

	/* A table that was filled in place takes the block's entries over. */
	KUNIT_ASSERT_EQ(test, xrma_cache_spare_alloc(test->priv, &spare, 0, XRMA_CHUNK_TABLE), 0);
	spare.table[47] = WRITABLE(2);
	spare.table[49] = READABLE(3);
	KUNIT_EXPECT_TRUE(test, xrma_cache_store(test->priv, &spare, pages(40, 50),
						 spare.table + 40));
	xrma_cache_spare_free(test->priv, &spare, 0);
	KUNIT_EXPECT_EQ(test, lookup(test, 35, false), READABLE(1));
	KUNIT_EXPECT_EQ(test, lookup(test, 47, true), WRITABLE(2));
	drop(test, pages(0, 49));
	KUNIT_EXPECT_EQ(test, lookup(test, 49, false), READABLE(3));
	drop(test, pages(49, 50));
	KUNIT_EXPECT_EQ(test, bytes(test), 0);
}

static void read_only_pages_go_by_the_block(struct kunit *test)
{
	store(test, 17, READABLE(1), false);
	EXPECT_RANGE(test, xrma_cache_widen(test->priv, pages(17, 18)), pages(16, 32));
	EXPECT_RANGE(test, xrma_cache_widen(test->priv, pages(17, 19)), pages(17, 19));
	store(test, 31, WRITABLE(2), false);
	EXPECT_RANGE(test, xrma_cache_widen(test->priv, pages(17, 18)), pages(17, 18));
}

static void oldest_chunk_is_offered_first(struct kunit *test)
{
	KUNIT_EXPECT_NULL(test, xrma_cache_rotate(test->priv));
	store(test, 5 * N, READABLE(1), false);
	store(test, 2 * N, READABLE(2), false);
	EXPECT_RANGE(test, xrma_chunk_range(xrma_cache_rotate(test->priv)), pages(5 * N, 6 * N));
	EXPECT_RANGE(test, xrma_chunk_range(xrma_cache_rotate(test->priv)), pages(2 * N, 3 * N));
	EXPECT_RANGE(test, xrma_chunk_range(xrma_cache_rotate(test->priv)), pages(5 * N, 6 * N));
}

static void agrees_with_a_flat_array(struct kunit *test)
{
	enum { CHUNKS = 4 };
	unsigned long *model = kunit_kcalloc(test, CHUNKS * N, sizeof(*model), GFP_KERNEL);
	struct rnd_state random;
	unsigned long step, page;

	KUNIT_ASSERT_NOT_NULL(test, model);
	prandom_seed_state(&random, 1);
	for (step = 1; step <= 400; step++) {
		unsigned long first = prandom_u32_state(&random) % (CHUNKS * N), used = 0;
		unsigned long end = min(first + 1 + prandom_u32_state(&random) % (2 * N),
					CHUNKS * N);
		size_t size = (end - first) * sizeof(*model);

		KUNIT_ASSERT_EQ(test, xrma_cache_holds_any(test->priv, pages(first, end)),
				!!memchr_inv(model + first, 0, size));
		if (step % 4) {
			model[first] = READABLE(step);
			store(test, first, model[first], false);
			continue;
		}
		memset(model + first, 0, size);
		drop(test, pages(first, end));
		for (page = 0; page < CHUNKS * N; page++)
			if (lookup(test, page, false) != model[page])
				KUNIT_FAIL(test, "step %lu, page %lu", step, page);
		for (page = 0; page < CHUNKS * N; page += N)
			used += !!memchr_inv(model + page, 0, XRMA_CHUNK_TABLE_BYTES);
		KUNIT_ASSERT_EQ(test, bytes(test), used * CHUNK_BYTES);
	}
}

static int set_up(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct xrma_cache), GFP_KERNEL);
	if (!test->priv)
		return -ENOMEM;
	xrma_cache_init(test->priv);
	return 0;
}

static void tear_down(struct kunit *test)
{
	drop(test, XRMA_EVERYTHING);
	KUNIT_EXPECT_EQ(test, bytes(test), 0);
	xrma_cache_destroy(test->priv);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(read_only_entry_serves_no_write),
	KUNIT_CASE(invalid_entries_change_nothing),
	KUNIT_CASE(store_without_memory_leaves_no_empty_chunk),
	KUNIT_CASE(huge_page_takes_one_entry_and_goes_whole),
	KUNIT_CASE(late_entry_takes_no_write_access),
	KUNIT_CASE(one_block_needs_no_table),
	KUNIT_CASE(read_only_pages_go_by_the_block),
	KUNIT_CASE(oldest_chunk_is_offered_first),
	KUNIT_CASE(agrees_with_a_flat_array),
	{}
};

static struct kunit_suite cache_suite = {
	.name = "xrma-cache",
	.init = set_up,
	.exit = tear_down,
	.test_cases = cases,
};

kunit_test_suite(cache_suite);
