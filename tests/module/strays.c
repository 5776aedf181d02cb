// SPDX-License-Identifier: MIT
/* Makes that arrive with an earlier id in their output field: see kmod/owner/stray.c. */
#include "helpers/helpers.h"
#include "helpers/xpmem_device.h"

#define PATIENCE 4096

/* One struct for every call, like a library's stack slot. Only the inputs are ever set. */
static xpmem_segid_t make_at(size_t page)
{
	static struct {
		size_t address;
		size_t size;
		int permit_type;
		size_t mode;
		xpmem_segid_t segid;
	} make = { .permit_type = XPMEM_PERMIT_MODE, .mode = 0600 };
	static int fd = -1;

	if (fd < 0)
		ASSERT_SYS(fd = open(XPMEM_DEVICE, O_RDWR));
	make.address = page * PAGE;
	make.size = PAGE;
	/* Not an assertion, which would take longer than the call. */
	if (ioctl(fd, XPMEM_CMD_MAKE, &make))
		ck_abort_msg("make at page %zu: %s", page, strerror(errno));
	return make.segid;
}

/* As the libxpmem of hpc/xpmem does it */
static xpmem_segid_t make_twice(size_t page)
{
	make_at(page);
	return make_at(page);
}

static void remove_segment(xpmem_segid_t segid)
{
	if (xpmem_remove(segid))
		ck_abort_msg("remove: %s", strerror(errno));
}

static void make_and_remove(size_t turns)
{
	for (size_t i = 0; i < turns; i++)
		remove_segment(make_twice(i % 3 ? i : 0));
}

TEST(a_library_that_makes_each_segment_twice_runs_for_ever, .tags = "heavy", .timeout = 600)
{
	xpmem_segid_t kept = make_twice(0);

	make_and_remove(PATIENCE);
	ck_assert_uint_le(OWN_COUNTER(SEGMENTS), PATIENCE + 2);
	make_and_remove(query().out_max_segments);
	ck_assert_uint_lt(OWN_COUNTER(SEGMENTS), 16);
	ASSERT_OK(try_get(kept, 0));
}

TEST(strays_make_room_at_a_low_limit_and_other_segments_do_not)
{
	xpmem_segid_t kept[16];

	change_parameter("max_segments", ARRAY_SIZE(kept));
	make_and_remove(100);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		kept[i] = make_at(1);
	ASSERT_ERRNO(xpmem_make(NULL, PAGE, XPMEM_PERMIT_MODE, NULL), ENOSPC);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		remove_segment(kept[i]);
	ck_assert_uint_eq(OWN_COUNTER(SEGMENTS), 0);
}

TEST(a_deliberate_second_make_is_a_segment_of_its_own)
{
	static xpmem_segid_t first[PATIENCE];
	xpmem_segid_t second;

	for (size_t i = 0; i < PATIENCE; i++) {
		first[i] = make_at(1);
		remove_segment(make_at(1));
	}
	second = make_at(1);
	for (size_t i = 0; i < PATIENCE; i++)
		remove_segment(first[i]);
	ASSERT_OK(try_get(second, 0));
	ck_assert_uint_eq(OWN_COUNTER(SEGMENTS), 1);
}

TEST(a_segment_that_is_in_use_or_was_not_repeated_is_never_given_up)
{
	xpmem_segid_t used_before, used_after, different;

	used_before = make_at(1);
	ASSERT_OK(try_get(used_before, 0));
	remove_segment(make_at(1));
	used_after = make_at(2);
	remove_segment(make_at(2));
	ASSERT_OK(PEER_CALL(peer_start(), try_get, used_after, 0));
	different = make_at(3);
	remove_segment(make_at(4));

	make_and_remove(PATIENCE + 100);
	ck_assert_uint_lt(OWN_COUNTER(SEGMENTS), 16);
	remove_segment(used_before);
	remove_segment(used_after);
	remove_segment(different);
}
