// SPDX-License-Identifier: MIT
/* make, remove, get and release, and the ids that they deal in */
#include "helpers/helpers.h"

static void assert_extent(uint64_t segment, uint64_t offset, uint64_t length)
{
	struct xrma_extent extent;
	uint64_t permit;

	ASSERT_OK(xrma_get(segment, 0, &permit, &extent));
	ck_assert_uint_eq(extent.offset, offset);
	ck_assert_uint_eq(extent.length, length);
}

TEST(offsets_count_from_the_start_or_from_address_zero)
{
	char *memory = (char *)map_anonymous(3 * PAGE) + 100;
	uint64_t relative = make_range(memory, 5000, 0600), whole = make_whole(0600), absolute;
	uintptr_t address = (uintptr_t)memory;

	pattern_fill(memory, 5000, 1);
	ASSERT_OK(xrma_make(memory, 5000, 0600, XRMA_MAKE_ABSOLUTE, &absolute));
	assert_extent(relative, 0, 5000);
	assert_extent(absolute, address, 5000);
	assert_extent(whole, 0, XRMA_WHOLE_LENGTH);

	ck_assert(pattern_matches(attach(get_permit(relative, 0), 0, 5000, 0), 5000, 1));
	ck_assert(pattern_matches(attach(get_permit(absolute, 0), address, 5000, 0), 5000, 1));
	ck_assert(pattern_matches(attach(get_permit(whole, 0), address, 5000, 0), 5000, 1));
	ck_assert(copy_matches(get_permit(relative, 0), 0, 5000, 1));
	ck_assert(copy_matches(get_permit(absolute, 0), address, 5000, 1));
	ck_assert(copy_matches(get_permit(whole, 0), address, 5000, 1));
}

TEST(a_senseless_segment_is_refused)
{
	char *memory = map_anonymous(PAGE);
	uint64_t id;

	ASSERT_ERROR(xrma_make(memory, 0, 0600, 0, &id), EINVAL);
	ASSERT_ERROR(xrma_make(memory, SIZE_MAX, 0600, 0, &id), EINVAL);
	ASSERT_ERROR(xrma_make(memory, -(uintptr_t)memory, 0600, 0, &id), EINVAL);
	ASSERT_ERROR(xrma_make((void *)-PAGE, 1, 0600, 0, &id), EINVAL);
	ASSERT_ERROR(xrma_make(memory, PAGE, 01600, 0, &id), EINVAL);
	ASSERT_ERROR(xrma_make(memory, 0, 0600, XRMA_MAKE_WHOLE, &id), EINVAL);
	ASSERT_ERROR(xrma_make(NULL, PAGE, 0600, XRMA_MAKE_WHOLE, &id), EINVAL);
	ck_assert_uint_eq(OWN_COUNTER(SEGMENTS), 0);
}

TEST(making_a_segment_touches_and_pins_nothing)
{
	char *memory = map_anonymous(GIB);

	attach(get_permit(make_range(memory, GIB, 0600), XRMA_GET_WRITE), 0, GIB, 0);
	ck_assert_uint_eq(resident_pages(memory, GIB), 0);
	ck_assert_uint_eq(OWN_COUNTER(CACHE_BYTES), 0);
	ck_assert_uint_eq(read_field("VmPin", "/proc/self/status"), 0);
}

TEST(memory_may_arrive_after_its_segment)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, find_hole(4 * PAGE), 4 * PAGE);

	ck_assert_int_eq(PEER_CALL(peer, try_load, share.view), SIGBUS);
	map_over(share.memory, share.length);
	ASSERT_COHERENT(&share, 1);
}

TEST(removing_a_segment_spares_another_over_the_same_memory)
{
	struct share first = share_warm(8 * PAGE);
	struct share second = share_with(first.peer, first.memory, first.length);

	ASSERT_PEER_SEES(&second, 1);
	ASSERT_OK(xrma_remove(first.segment));
	ASSERT_COHERENT(&second, 2);
	/* The translations are cached again, but not for the removed segment. */
	ck_assert_int_eq(PEER_CALL(first.peer, try_load, first.view), SIGBUS);
}

TEST(release_unmaps_its_own_attachments_and_no_others)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);
	char *untouched = attach(import.permit, PAGE, PAGE, 0);
	char *other = attach(get_permit(import.segment, 0), 0, import.length, 0);

	ASSERT_OK(xrma_release(import.permit));
	ck_assert(!is_mapped(import.view));
	ck_assert(!is_mapped(untouched));
	ck_assert(pattern_matches(other, import.length, 1));
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 1);
}

TEST(release_spares_memory_that_took_an_attachments_place)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);

	map_over(import.view, import.length);
	pattern_fill(import.view, import.length, 2);
	ASSERT_OK(xrma_release(import.permit));
	ck_assert(pattern_matches(import.view, import.length, 2));
}

/* One bit for each call that accepts the id. Any error but ENOENT fails the test. */
static int calls_that_accept(uint64_t id)
{
	void *view;
	char byte;
	const int results[] = {
		xrma_check_permit(id),
		xrma_read(id, 0, &byte, 1),
		xrma_attach(id, 0, 1, 0, &view),
		xrma_release(id),
		xrma_remove(id),
		xrma_unpin(id),
	};
	int accepted = 0;

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		if (results[i])
			ASSERT_ERROR(results[i], ENOENT);
		accepted |= !results[i] << i;
	}
	return accepted;
}

TEST(an_id_works_in_its_own_calls_and_process_until_it_ends)
{
	char *memory = map_pattern(PAGE, 1);
	uint64_t segment = make_range(memory, PAGE, 0666), permit = get_permit(segment, 0);
	uint64_t pinned = pin(memory, PAGE);
	const uint64_t ids[] = { segment, permit, pinned, 0, UNKNOWN_ID, UINT64_MAX };
	struct peer *stranger = peer_start();

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ck_assert_int_eq(PEER_CALL(stranger, calls_that_accept, ids[i]), 0);
	ASSERT_ERROR(try_get(permit, 0), ENOENT);
	ASSERT_ERROR(try_get(pinned, 0), ENOENT);

	ck_assert_int_eq(calls_that_accept(permit), 0x0f);
	ck_assert_int_eq(calls_that_accept(segment), 0x10);
	ck_assert_int_eq(calls_that_accept(pinned), 0x20);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		ck_assert_int_eq(calls_that_accept(ids[i]), 0);
		ASSERT_ERROR(try_get(ids[i], 0), ENOENT);
	}
}

/* Of 512 fair bits, fewer than 160 are set once in 10^17 tries. */
TEST(every_bit_of_an_id_is_random, .runs = 2)
{
	uint64_t segment = make_whole(0600), previous = 0;
	int ones[63] = { 0 }, changes[63] = { 0 };

	for (int i = 0; i < 512; i++) {
		uint64_t id = _i ? get_permit(segment, 0) : make_whole(0600);

		ck_assert((int64_t)id > 0);
		for (int bit = 0; bit < 63; bit++) {
			ones[bit] += id >> bit & 1;
			changes[bit] += (id ^ previous) >> bit & 1;
		}
		previous = id;
	}
	for (int bit = 0; bit < 63; bit++) {
		ck_assert_int_lt(abs(ones[bit] - 256), 96);
		ck_assert_int_lt(abs(changes[bit] - 256), 96);
	}
}

TEST(every_descriptor_of_a_process_reaches_the_same_objects)
{
	struct xrma_ioc_id remove = { .size = sizeof(remove), .id = make_whole(0600) };

	ASSERT_SYS(ioctl(open_device(), XRMA_IOC_REMOVE, &remove));
	ASSERT_ERROR(xrma_remove(remove.id), ENOENT);
	ck_assert_uint_eq(NODE_COUNTER(PROCESSES), 1);
}
