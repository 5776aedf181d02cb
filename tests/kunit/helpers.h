/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XRMA_KUNIT_HELPERS_H
#define XRMA_KUNIT_HELPERS_H

#include <kunit/test.h>

#include "owner/owner.h"

/* From page number @first up to page number @end. */
static inline struct xrma_range pages(unsigned long first, unsigned long end)
{
	return xrma_range(first << PAGE_SHIFT, end << PAGE_SHIFT);
}

#define EXPECT_RANGE(test, actual, expected) do {				\
	struct xrma_range got = (actual), wanted = (expected);			\
										\
	KUNIT_EXPECT_EQ((test), got.start, wanted.start);			\
	KUNIT_EXPECT_EQ((test), got.end, wanted.end);				\
} while (0)

#endif /* XRMA_KUNIT_HELPERS_H */
