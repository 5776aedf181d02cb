// SPDX-License-Identifier: MIT
/* Fails each allocation of the libraries in turn. It needs --wrap, and a leak checker to judge. */
#include "../helpers/fabric.h"

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);

/* The allocation that fails, counting from 1; 0 for none */
static int countdown;

static bool must_fail(void)
{
	return countdown && !--countdown;
}

void *__wrap_malloc(size_t size)
{
	return must_fail() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return must_fail() ? NULL : __real_calloc(count, size);
}

static int failures;

/* Check allocates too, so the countdown is off while it runs. */
#define FAILING_IN_TURN(call)                           \
	for (int turn = 1, error, left;; turn++) {      \
		countdown = turn;                       \
		error = (call);                         \
		left = countdown;                       \
		countdown = 0;                          \
		failures += !left;                      \
		if (!error)                             \
			break;                          \
		ASSERT_ERROR(error, left ? 0 : ENOMEM); \
	}

TEST(each_allocation_may_fail)
{
	struct xrma_region *region, *adopted, *found;
	struct xrma_regions *second;
	struct wire_key wire;
	struct xrma_mem *mem;
	void *address;

	init_stand_in(0, 8);
	FAILING_IN_TURN(xrma_md_open(NULL, &md));
	FAILING_IN_TURN(xrma_mem_alloc(md, PAGE, XRMA_MEM_ISOLATED, &address, &mem));
	FAILING_IN_TURN(xrma_fabric_open(md, &stand_in.info, &stand_in.domain, NULL, &bridge));
	FAILING_IN_TURN(xrma_regions_open(bridge, 2, &table));
	FAILING_IN_TURN(xrma_region_alloc(table, PAGE, XRMA_MEM_ISOLATED, &region));
	wire = pack_both(region->mr);
	FAILING_IN_TURN(xrma_regions_open_as(bridge, 2, 1, &second));
	FAILING_IN_TURN(xrma_region_adopt(second, &wire, sizeof(wire), 0, &adopted));
	/* A second region needs a node in the short cut, and is found without it too. */
	FAILING_IN_TURN(xrma_region_adopt(second, address, PAGE, 0, &adopted));
	ASSERT_OK(xrma_regions_find(second, address, &found, NULL));
	ck_assert_ptr_eq(found, adopted);
	ASSERT_OK(xrma_regions_close(second));
	FAILING_IN_TURN(xrma_region_set_key(region, 0, &wire, sizeof(wire)));
	ck_assert_int_ge(failures, 20);

	/* The cache tries again by itself: first its peer fails, then its window. */
	for (int turn = 1; turn <= 2; turn++) {
		struct packed packed = pack_key(mem);
		int error;

		ASSERT_OK(xrma_md_flush(md));
		countdown = turn;
		error = try_unpack(packed);
		ck_assert(!countdown && !error);
	}
	ASSERT_OK(xrma_mem_free(mem));
	ASSERT_OK(xrma_regions_close(table));
	close_bridge();
}
