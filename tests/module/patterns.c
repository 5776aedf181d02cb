// SPDX-License-Identifier: MIT
/* No way of going through memory has a cliff. Judged by counts, and never by time. */
#include "helpers/helpers.h"

#define PAGES 2048
#define LENGTH (PAGES * PAGE)

static const struct order {
	size_t step, streams;
	bool backward;
} orders[] = {
	{ 1, 1, false }, { 1, 1, true },  { 1, 2, false },
	{ 1, 16, true }, { 2, 1, false }, { 1237, 1, false },
};

/* Returns how many pages it visited. An odd step comes to each page once. */
static size_t visit(volatile char *view, const struct order *order, bool store)
{
	size_t share = PAGES / order->streams,
	       turns = order->step % 2 ? share : share / order->step;

	for (size_t turn = 0; turn < turns; turn++) {
		size_t page = turn * order->step % share;

		for (size_t stream = 0; stream < order->streams; stream++) {
			size_t at = stream * share + (order->backward ? share - 1 - page : page);

			if (store)
				view[at * PAGE] = 1;
			else
				(void)view[at * PAGE];
		}
	}
	return turns * order->streams;
}

static struct share share_untouched(size_t length, int advice)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(length), length);

	ASSERT_SYS(madvise(share.memory, length, advice));
	return share;
}

TEST(untouched_memory_is_walked_about_once, .runs = 2 * ARRAY_SIZE(orders))
{
	struct share share = share_untouched(LENGTH, MADV_NOHUGEPAGE);
	const struct order *order = &orders[_i / 2];
	size_t visits = PEER_CALL(share.peer, visit, share.view, order, _i % 2);

	ck_assert_uint_le(OWN_COUNTER(WALKED_PAGES), 2 * visits);
	if (order->step == 1)
		ck_assert_uint_le(PEER_COUNTER(share.peer, FAULTS), visits / 8);
	if (order->step == 2)
		ck_assert_uint_eq(resident_pages(share.memory, LENGTH), visits);
}

TEST(resident_memory_is_mapped_in_batches, .runs = ARRAY_SIZE(orders))
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_small(LENGTH, 1), LENGTH);

	PEER_CALL(peer, visit, share.view, &orders[_i], false);
	ck_assert_uint_le(OWN_COUNTER(WALKED_PAGES), PAGES + PAGES / 8);
	ck_assert_uint_le(PEER_COUNTER(peer, FAULTS), PAGES / 24);
}

TEST(stores_after_a_fork_are_batched, .runs = 2)
{
	struct share share = share_warm(LENGTH);
	uint64_t faults;

	peer_start();
	PEER_CALL(share.peer, touch_pages, share.view, LENGTH);
	faults = PEER_COUNTER(share.peer, FAULTS);
	PEER_CALL(share.peer, visit, share.view, &orders[_i], true);
	ck_assert_uint_le(PEER_COUNTER(share.peer, FAULTS) - faults, PAGES / 16);
}

TEST(a_load_of_untouched_memory_makes_the_first_store_free)
{
	struct share share = share_untouched(LENGTH, MADV_NOHUGEPAGE);
	uint64_t faults;

	PEER_CALL(share.peer, touch_pages, share.view, LENGTH);
	faults = PEER_COUNTER(share.peer, FAULTS);
	visit(share.memory, &orders[0], true);
	PEER_CALL(share.peer, visit, share.view, &orders[0], true);
	ck_assert_uint_eq(OWN_COUNTER(INVALIDATIONS), 0);
	ck_assert_uint_eq(PEER_COUNTER(share.peer, FAULTS), faults);
}

TEST(a_load_of_untouched_memory_leaves_the_owner_its_huge_page)
{
	struct share share = share_untouched(HUGE_PAGE, MADV_HUGEPAGE);

	ck_assert_int_eq(PEER_CALL(share.peer, try_load, share.view), 0);
	ck_assert_int_eq(PEER_CALL(share.peer, try_store, share.view, 1), 0);
	ck_assert(is_thp(share.memory));
}

TEST(a_load_of_untouched_read_only_memory_allocates_nothing)
{
	struct share share = share_untouched(2 * PAGE, MADV_NOHUGEPAGE);

	ASSERT_SYS(mprotect(share.memory, 2 * PAGE, PROT_READ));
	ck_assert(PEER_CALL(share.peer, all_bytes_are, share.view, 2 * PAGE, 0));
	ck_assert_uint_eq(page_frame(share.memory), page_frame(share.memory + PAGE));
}

TEST(no_more_than_two_mib_are_allocated_ahead)
{
	struct share share = share_untouched(LENGTH, MADV_NOHUGEPAGE);

	for (size_t touched = PAGE; touched < LENGTH; touched = 3 * touched + PAGE) {
		PEER_CALL(share.peer, touch_pages, share.view, touched);
		ck_assert_uint_le(resident_pages(share.memory, LENGTH) * PAGE,
				  touched + (3 * touched < 2 * MIB ? 3 * touched : 2 * MIB));
	}
}

/* The sparse part lands on the first page after each batch, as a sweep would. */
TEST(allocation_ahead_ends_when_a_sweep_turns_sparse)
{
	struct share share = share_untouched(LENGTH, MADV_NOHUGEPAGE);

	PEER_CALL(share.peer, touch_pages, share.view, 64 * PAGE);
	for (size_t page = 64; page < PAGES; page += 64)
		PEER_CALL(share.peer, touch_pages, share.view + page * PAGE, 1);
	ck_assert_uint_le(resident_pages(share.memory, LENGTH), 4 * 64 + PAGES / 64);
}

TEST(a_page_that_keeps_changing_costs_one_block_each_time)
{
	struct share share = share_warm(LENGTH);
	uint64_t walked = OWN_COUNTER(WALKED_PAGES);

	for (unsigned int turn = 0; turn < 8; turn++) {
		ASSERT_SYS(madvise(share.memory + 640 * PAGE, PAGE, MADV_DONTNEED));
		pattern_fill(share.memory + 640 * PAGE, PAGE, turn);
		ck_assert(PEER_CALL(share.peer, pattern_matches, share.view + 640 * PAGE, PAGE,
				    turn));
	}
	ck_assert_uint_le(OWN_COUNTER(WALKED_PAGES) - walked, 8 * 16);
}

/* Far apart, so that the range by which the owner finds the attachment has to grow each way. */
TEST(an_invalidation_finds_every_page_that_a_peer_has_mapped)
{
	static const size_t pages[] = { 1000, 1040, 20, 2047, 0, 1500 };
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_small(LENGTH, 1), LENGTH);

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		PEER_CALL(peer, touch_pages, share.view + pages[i] * PAGE, 1);
		for (size_t j = 0; j <= i; j++) {
			map_over(share.memory + pages[j] * PAGE, PAGE);
			pattern_fill(share.memory + pages[j] * PAGE, PAGE, 2 + i);
			ck_assert(PEER_CALL(peer, pattern_matches, share.view + pages[j] * PAGE,
					    PAGE, 2 + i));
		}
	}
}

TEST(a_small_buffer_is_cached_from_its_second_copy, .runs = 2)
{
	char *memory = map_small(4 * PAGE, 1);
	uint64_t permit = get_permit(make_range(memory, 4 * PAGE, 0600), XRMA_GET_WRITE);

	for (unsigned int turn = 0; turn < 3; turn++) {
		char *buffer = map_pattern(3 * PAGE, 2 + turn);

		if (_i)
			ASSERT_OK(xrma_write(permit, 5, buffer, 3 * PAGE));
		else
			ASSERT_OK(xrma_read(permit, 5, buffer, 3 * PAGE));
		ck_assert(!memcmp(memory + 5, buffer, 3 * PAGE));
		ck_assert_int_eq(OWN_COUNTER(CACHE_BYTES) > 0, turn > 0);
	}
	ck_assert_uint_eq(OWN_COUNTER(MISSES), 2);
	ck_assert(pattern_matches(memory, 5, 1));
}

/* The owner's entry is writable and clean, so only the copy can mark the page for writing out. */
TEST(an_uncached_write_to_a_clean_page_survives_swap)
{
	char *memory = map_shared(PAGE), *buffer = map_pattern(PAGE, 2);
	uint64_t permit = get_permit(make_range(memory, PAGE, 0600), XRMA_GET_WRITE);

	touch_pages(memory, PAGE);
	ASSERT_OK(xrma_write(permit, 0, buffer, PAGE));
	ck_assert_uint_eq(OWN_COUNTER(CACHE_BYTES), 0);
	AWAIT((page_out(memory, PAGE), !resident_pages(memory, PAGE)));
	ck_assert(pattern_matches(memory, PAGE, 2));
}
