// SPDX-License-Identifier: GPL-2.0-only
/* Range arithmetic, and how a user's offsets become an owner's addresses. */
#include "helpers.h"

static void neighbours_do_not_overlap(struct kunit *test)
{
	KUNIT_EXPECT_FALSE(test, xrma_range_overlaps(pages(1, 2), pages(2, 3)));
	KUNIT_EXPECT_TRUE(test, xrma_range_overlaps(pages(1, 3), pages(2, 4)));
	KUNIT_EXPECT_FALSE(test, xrma_range_overlaps(pages(1, 3), pages(2, 2)));
	KUNIT_EXPECT_EQ(test, xrma_range_length(xrma_range_intersect(pages(1, 2), pages(5, 6))), 0);
}

static void hull_ignores_empty_ranges(struct kunit *test)
{
	EXPECT_RANGE(test, xrma_range_hull(pages(5, 6), pages(1, 2)), pages(1, 6));
	EXPECT_RANGE(test, xrma_range_hull(XRMA_NO_RANGE, pages(4, 5)), pages(4, 5));
	EXPECT_RANGE(test, xrma_range_hull(pages(4, 5), pages(9, 9)), pages(4, 5));
}

/* For every cut: the result is just the unstruck pages that are joined to the kept one. */
static void cut_keeps_the_longest_clean_stretch(struct kunit *test)
{
	unsigned long first, end, keep, page;

	for (first = 0; first < 8; first++)
		for (end = first + 1; end <= 8; end++)
			for (keep = 2; keep < 6; keep++) {
				struct xrma_range left = xrma_range_cut(pages(2, 6),
									pages(first, end),
									keep << PAGE_SHIFT);

				for (page = 0; page < 8; page++) {
					bool joined = end <= min(page, keep) ||
						      first > max(page, keep);

					KUNIT_ASSERT_EQ(test,
							xrma_range_has(left, page << PAGE_SHIFT),
							page >= 2 && page < 6 && joined);
				}
			}
}

static void user_ranges_never_wrap(struct kunit *test)
{
	struct xrma_range range;

	KUNIT_EXPECT_FALSE(test, xrma_range_from_user(&range, 4096, 0));
	KUNIT_EXPECT_FALSE(test, xrma_range_from_user(&range, 1, U64_MAX));
	KUNIT_EXPECT_FALSE(test, xrma_range_from_user(&range, U64_MAX, 2));
	KUNIT_EXPECT_FALSE(test, xrma_range_from_user(&range, PAGE_MASK, 1));
	KUNIT_ASSERT_TRUE(test, xrma_range_from_user(&range, PAGE_MASK - 2, 1));
	EXPECT_RANGE(test, xrma_range_pages(range), xrma_range(PAGE_MASK - PAGE_SIZE, PAGE_MASK));
}

static void span_stays_in_one_chunk(struct kunit *test)
{
	struct xrma_span span = xrma_span_of(xrma_range(PMD_SIZE - 1, 3 * PMD_SIZE), true);

	KUNIT_EXPECT_EQ(test, span.address, PMD_SIZE - PAGE_SIZE);
	EXPECT_RANGE(test, span.window, xrma_range(PMD_SIZE - PAGE_SIZE, PMD_SIZE));
}

static void copies_keep_to_bytes_and_attachments_to_pages(struct kunit *test)
{
	struct xrma_segment segment = { .range = xrma_range(PAGE_SIZE + 100, PAGE_SIZE + 200) };
	struct xrma_range source;

	KUNIT_ASSERT_EQ(test, xrma_segment_locate(&segment, 10, 90, false, &source), 0);
	EXPECT_RANGE(test, source, xrma_range(PAGE_SIZE + 110, PAGE_SIZE + 200));
	KUNIT_EXPECT_EQ(test, xrma_segment_locate(&segment, 10, 91, false, &source), -ERANGE);
	KUNIT_EXPECT_EQ(test, xrma_segment_locate(&segment, 0, PAGE_SIZE - 100, true, &source), 0);
	KUNIT_EXPECT_EQ(test, xrma_segment_locate(&segment, 0, PAGE_SIZE - 99, true, &source),
			-ERANGE);
	KUNIT_EXPECT_EQ(test, xrma_segment_locate(&segment, 0, 0, true, &source), -EINVAL);
}

static void offset_cannot_wrap_into_the_segment(struct kunit *test)
{
	struct xrma_segment segment = { .range = pages(16, 32) };
	struct xrma_range source;

	KUNIT_EXPECT_EQ(test, xrma_segment_locate(&segment, -8 * PAGE_SIZE, 1, true, &source),
			-ERANGE);
	KUNIT_EXPECT_EQ(test, xrma_segment_locate(&segment, -PAGE_SIZE, 2 * PAGE_SIZE, true,
						  &source), -EINVAL);
}

static void absolute_offsets_are_addresses(struct kunit *test)
{
	struct xrma_segment segment = { .range = pages(16, 32), .flags = XRMA_MAKE_ABSOLUTE };
	struct xrma_range source;

	KUNIT_EXPECT_EQ(test, xrma_segment_locate(&segment, 0, 1, true, &source), -ERANGE);
	KUNIT_ASSERT_EQ(test, xrma_segment_locate(&segment, 31 * PAGE_SIZE, PAGE_SIZE, false,
						  &source), 0);
	EXPECT_RANGE(test, source, pages(31, 32));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(neighbours_do_not_overlap),
	KUNIT_CASE(hull_ignores_empty_ranges),
	KUNIT_CASE(cut_keeps_the_longest_clean_stretch),
	KUNIT_CASE(user_ranges_never_wrap),
	KUNIT_CASE(span_stays_in_one_chunk),
	KUNIT_CASE(copies_keep_to_bytes_and_attachments_to_pages),
	KUNIT_CASE(offset_cannot_wrap_into_the_segment),
	KUNIT_CASE(absolute_offsets_are_addresses),
	{}
};

static struct kunit_suite range_suite = { .name = "xrma-range", .test_cases = cases };

kunit_test_suite(range_suite);
