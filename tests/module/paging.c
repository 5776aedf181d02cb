// SPDX-License-Identifier: MIT
/* The kernel moves attached pages of its own accord. Each test first shows that it really did. */
#include "helpers/helpers.h"

#define LENGTH (64 * PAGE)
#define KSM "/sys/kernel/mm/ksm/"

static uint64_t vm_event(const char *name)
{
	return read_field(name, "/proc/vmstat");
}

TEST(attached_pages_swap_out_and_a_peer_swaps_them_in)
{
	struct share share = share_warm(LENGTH);
	uint64_t written = vm_event("pswpout");

	swap_out(share.memory, LENGTH);
	ck_assert_uint_ge(vm_event("pswpout"), written + LENGTH / PAGE);
	ck_assert_uint_eq(OWN_COUNTER(CACHE_BYTES), 0);
	ASSERT_PEER_SEES(&share, 1);
	ck_assert_uint_eq(resident_pages(share.memory, LENGTH), LENGTH / PAGE);
	ASSERT_COHERENT(&share, 2);
}

/* A page that came from swap and looks clean is dropped, not written again. */
TEST(a_write_to_a_page_from_swap_survives_the_next_swap, .runs = 2)
{
	struct share share = share_warm(LENGTH);

	for (int seed = 2; seed < 5; seed++) {
		swap_out(share.memory, LENGTH);
		ck_assert(pattern_matches(share.memory, LENGTH, seed - 1));
		if (_i)
			ASSERT_OK(PEER_CALL(share.peer, copy_pattern_to, share.permit, 0, LENGTH,
					    seed));
		else
			PEER_CALL(share.peer, pattern_fill, share.view, LENGTH, seed);
	}
}

/* On shared memory a load gives the owner a writable entry, and leaves the page clean. */
TEST(a_store_to_clean_shared_memory_survives_swap)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_shared(LENGTH), LENGTH);

	for (int seed = 1; seed < 4; seed++) {
		uint64_t written = vm_event("pswpout");

		touch_pages(share.memory, LENGTH);
		PEER_CALL(peer, touch_pages, share.view, LENGTH);
		PEER_CALL(peer, pattern_fill, share.view, LENGTH, seed);
		AWAIT((page_out(share.memory, LENGTH), !resident_pages(share.memory, LENGTH)));
		ck_assert(pattern_matches(share.memory, LENGTH, seed));
		ck_assert_uint_ge(vm_event("pswpout"), written + LENGTH / PAGE);
	}
}

TEST(an_attached_huge_page_swaps)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_thp(HUGE_PAGE, 0), HUGE_PAGE);

	PEER_CALL(peer, pattern_fill, share.view, HUGE_PAGE, 1);
	swap_out(share.memory, HUGE_PAGE);
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_COHERENT(&share, 2);
}

TEST(a_memory_limit_reclaims_attached_pages)
{
	struct peer *peer = peer_start();
	const char *cgroup = enter_cgroup("reclaim");
	struct share share = share_with(peer, map_small(2048 * PAGE, 0), 2048 * PAGE);
	char half[32];

	PEER_CALL(peer, pattern_fill, share.view, share.length, 1);
	snprintf(half, sizeof(half), "%zu", share.length / 2);
	ASSERT_OK(write_text(half, "%s/memory.high", cgroup));
	AWAIT(swapped_pages(share.memory, share.length) >= share.length / 4 / PAGE);
	ASSERT_OK(write_text("max", "%s/memory.high", cgroup));
	ASSERT_PEER_SEES(&share, 1);
}

static size_t moved_pages(const char *memory, const uint64_t *frames, size_t count)
{
	size_t moved = 0;

	for (size_t i = 0; i < count; i++)
		moved += page_frame(memory + i * PAGE) != frames[i];
	return moved;
}

TEST(compaction_migrates_attached_pages)
{
	enum {
		PAGES = 256,
		GAP = 7
	};
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(PAGES * PAGE), PAGES * PAGE);
	char *gaps = map_aligned(PAGES * GAP * PAGE);
	uint64_t frames[PAGES], migrated = vm_event("pgmigrate_success");
	double start = seconds_now();

	ASSERT_SYS(madvise(gaps, PAGES * GAP * PAGE, MADV_NOHUGEPAGE));
	do {
		ck_assert_msg(keep_waiting(start), "compaction moved none of the pages");
		/* Scatter the pages thinly, so that there is something to compact. */
		ASSERT_SYS(madvise(share.memory, share.length, MADV_DONTNEED));
		for (size_t i = 0; i < PAGES; i++) {
			share.memory[i * PAGE] = 1;
			frames[i] = page_frame(share.memory + i * PAGE);
			for (size_t gap = 0; gap < GAP; gap++)
				gaps[(i * GAP + gap) * PAGE] = 1;
		}
		ASSERT_SYS(madvise(gaps, PAGES * GAP * PAGE, MADV_DONTNEED));
		PEER_CALL(peer, pattern_fill, share.view, share.length, 1);
		ASSERT_OK(write_text("1", "/proc/sys/vm/compact_memory"));
	} while (!moved_pages(share.memory, frames, PAGES));

	ck_assert_uint_gt(vm_event("pgmigrate_success"), migrated);
	ck_assert(pattern_matches(share.memory, share.length, 1));
	ASSERT_COHERENT(&share, 2);
}

TEST(khugepaged_collapses_attached_pages)
{
	struct share share = share_warm(HUGE_PAGE);

	ck_assert(!is_thp(share.memory));
	change_setting(THP_SETTINGS "khugepaged/scan_sleep_millisecs", "10");
	ASSERT_SYS(madvise(share.memory, HUGE_PAGE, MADV_HUGEPAGE));
	AWAIT(is_thp(share.memory));
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_COHERENT(&share, 2);
}

TEST(a_huge_page_loses_one_small_page)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_thp(HUGE_PAGE, 0), HUGE_PAGE);
	uint64_t splits = vm_event("thp_split_pmd");

	PEER_CALL(peer, pattern_fill, share.view, HUGE_PAGE, 1);
	ASSERT_SYS(madvise(share.memory + 5 * PAGE, PAGE, MADV_DONTNEED));
	ck_assert_uint_gt(vm_event("thp_split_pmd"), splits);
	ck_assert(PEER_CALL(peer, pattern_matches, share.view, 5 * PAGE, 1));
	ck_assert(PEER_CALL(peer, all_bytes_are, share.view + 5 * PAGE, PAGE, 0));
	ASSERT_COHERENT(&share, 2);
}

TEST(a_huge_page_is_split_and_part_of_it_swapped)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_thp(HUGE_PAGE, 0), HUGE_PAGE);

	PEER_CALL(peer, pattern_fill, share.view, HUGE_PAGE, 1);
	swap_out(share.memory + LENGTH, LENGTH);
	ck_assert(!is_thp(share.memory));
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_COHERENT(&share, 2);
}

TEST(a_store_to_a_merged_page_changes_one_address)
{
	struct share share = share_warm(2 * PAGE);

	PEER_CALL(share.peer, pattern_fill, share.view + PAGE, PAGE, 1);
	ASSERT_SYS(madvise(share.memory, 2 * PAGE, MADV_MERGEABLE));
	change_setting(KSM "run", "1");
	AWAIT(page_frame(share.memory) == page_frame(share.memory + PAGE));

	ck_assert(PEER_CALL(share.peer, pattern_matches, share.view + PAGE, PAGE, 1));
	PEER_CALL(share.peer, pattern_fill, share.view + PAGE, PAGE, 2);
	ck_assert(pattern_matches(share.memory, PAGE, 1));
	ck_assert(pattern_matches(share.memory + PAGE, PAGE, 2));
}
