// SPDX-License-Identifier: MIT
/* The fast path and the translation cache, judged by counts and never by time */
#include "helpers/helpers.h"

#define PAGES ((size_t)2048)
#define LENGTH (PAGES * PAGE)
#define WIDEST_WINDOW (512 * PAGE)
/* Far enough for two accesses to have nothing to do with each other */
#define APART (256 * PAGE)

static uint64_t faults_to_touch(const char *view, size_t length)
{
	uint64_t before = OWN_COUNTER(FAULTS);

	touch_pages(view, length);
	return OWN_COUNTER(FAULTS) - before;
}

TEST(one_fault_maps_many_pages_in_either_direction, .runs = 4)
{
	struct import import = cold_import(map_small, LENGTH);
	volatile char *view = import.view;
	bool backward = _i & 1, store = _i & 2;

	for (size_t i = 0; i < PAGES; i++) {
		size_t at = (backward ? PAGES - 1 - i : i) * PAGE;

		if (store)
			view[at] = 0;
		else
			(void)view[at];
	}
	ck_assert_uint_le(OWN_COUNTER(FAULTS), 2 * (LENGTH / WIDEST_WINDOW + 3));
	ck_assert_uint_eq(faults_to_touch(import.view, LENGTH), 0);
}

/* The number of pages that one fault at `offset` made accessible from there on */
static size_t window_at(const struct import *import, size_t offset)
{
	size_t pages = 1;

	ck_assert_uint_gt(faults_to_touch(import->view + offset, 1), 0);
	while (!faults_to_touch(import->view + offset + pages * PAGE, 1))
		pages++;
	return pages;
}

TEST(the_window_starts_small_and_ramps)
{
	struct import import = cold_import(map_small, LENGTH);
	size_t windows[4] = { 0 }, count = 0;

	/* A window ends with its page table, and not every kernel aligns an attachment. */
	ASSERT_OK(xrma_attach_at(import.permit, 0, LENGTH, 0, find_hole(LENGTH),
				 (void **)&import.view));
	for (size_t at = 0; count < ARRAY_SIZE(windows); at += PAGE) {
		count += at && faults_to_touch(import.view + at, 1);
		if (!at)
			touch_pages(import.view, 1);
		if (count < ARRAY_SIZE(windows))
			windows[count]++;
	}
	ck_assert_uint_eq(windows[0], 16);
	ck_assert_uint_gt(windows[1], windows[0]);
	ck_assert_uint_gt(windows[2], windows[1]);
	ck_assert_uint_eq(windows[3], WIDEST_WINDOW / PAGE);
}

TEST(sparse_access_does_not_pay_for_wide_windows)
{
	struct import import = cold_import(map_small, LENGTH);
	size_t touches = 0;

	for (size_t at = 0; at < LENGTH; at += APART / 2, touches++)
		touch_pages(import.view + at, 1);
	ck_assert_uint_le(PEER_COUNTER(import.owner, WALKED_PAGES), 16 * touches);
	ck_assert_uint_le(window_at(&import, APART / 4), 16);
}

TEST(sparse_access_does_not_fill_the_owner_with_pages)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(LENGTH), LENGTH);

	ASSERT_SYS(madvise(share.memory, LENGTH, MADV_NOHUGEPAGE));
	for (size_t at = APART / 2; at < LENGTH; at += APART)
		ck_assert_int_eq(PEER_CALL(peer, try_store, share.view + at, 1), 0);
	ck_assert_uint_eq(resident_pages(share.memory, LENGTH), LENGTH / APART);
}

TEST(a_sweep_over_untouched_memory_is_batched_too)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(LENGTH), LENGTH);

	ASSERT_SYS(madvise(share.memory, LENGTH, MADV_NOHUGEPAGE));
	PEER_CALL(peer, pattern_fill, share.view, LENGTH, 1);
	ck_assert(pattern_matches(share.memory, LENGTH, 1));
	/* One fault allocates at most 2 MiB. */
	ck_assert_uint_le(PEER_COUNTER(peer, FAULTS), PAGES / 32 + LENGTH / (2 * MIB));
}

TEST(later_attachments_and_copies_of_every_peer_hit_the_cache)
{
	struct peer *second = peer_start();
	struct share first = share_warm(LENGTH), again;
	uint64_t walked = OWN_COUNTER(WALKED_PAGES), misses = PEER_COUNTER(first.peer, MISSES);

	ck_assert_uint_ge(walked, PAGES);
	ck_assert_uint_gt(misses, 0);
	ASSERT_OK(PEER_CALL(first.peer, xrma_release, first.permit));

	again = share_with(first.peer, first.memory, LENGTH);
	ASSERT_PEER_SEES(&again, 1);
	ck_assert_uint_eq(PEER_COUNTER(first.peer, MISSES), misses);

	again = share_with(second, first.memory, LENGTH);
	ASSERT_COHERENT(&again, 2);
	ck_assert_uint_eq(PEER_COUNTER(second, MISSES), 0);
	ck_assert_uint_gt(PEER_COUNTER(second, HITS), 0);
	ck_assert_uint_eq(OWN_COUNTER(WALKED_PAGES), walked);
}

TEST(an_unrelated_change_costs_the_peer_nothing)
{
	struct share share = share_warm(APART);
	char *neighbour = share.memory + APART;

	map_over(neighbour, PAGE);
	*neighbour = 1;
	ASSERT_SYS(munmap(neighbour, PAGE));
	ck_assert_uint_eq(OWN_COUNTER(INVALIDATIONS), 0);
	ck_assert_uint_eq(PEER_CALL(share.peer, faults_to_touch, share.view, APART), 0);
}

TEST(a_change_to_one_page_leaves_the_others_mapped)
{
	struct share share = share_warm(APART);

	ASSERT_SYS(madvise(share.memory, PAGE, MADV_DONTNEED));
	ck_assert_uint_eq(OWN_COUNTER(INVALIDATIONS), 1);
	ck_assert_uint_eq(PEER_CALL(share.peer, faults_to_touch, share.view + PAGE, APART - PAGE),
			  0);
	ck_assert_uint_gt(PEER_CALL(share.peer, faults_to_touch, share.view, PAGE), 0);
}

static bool has_huge_mappings(void)
{
	return query().out_features & XRMA_FEATURE_HUGE_MAPPINGS;
}

TEST(huge_mappings_are_offered_where_the_kernel_has_them)
{
	/* tests/module/guest tells, from the kernel's configuration. */
	ck_assert_int_eq(has_huge_mappings(), !getenv("XRMA_TEST_NO_PMD"));
}

static char *map_private_hugetlb(size_t length, unsigned int seed)
{
	return map_hugetlb(length, MAP_PRIVATE, seed);
}

TEST(a_huge_page_costs_one_walk_and_one_fault, .runs = 2)
{
	const size_t pages = 2, length = pages * HUGE_PAGE, windows = length / WIDEST_WINDOW;
	struct import import = cold_import(_i ? map_private_hugetlb : map_thp, length);

	pattern_fill(import.view, length, 2);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory, length, 2));
	ck_assert_uint_eq(OWN_COUNTER(HUGE_MAPPINGS), has_huge_mappings() ? pages : 0);
	ck_assert_uint_le(OWN_COUNTER(FAULTS), has_huge_mappings() ? pages : 2 * (windows + 3));
	ck_assert_uint_le(PEER_COUNTER(import.owner, WALKED_PAGES), 2 * pages);
}

TEST(an_attachment_is_aligned_like_its_source)
{
	struct import import = cold_import(map_thp, 2 * HUGE_PAGE);
	size_t offset = 3 * PAGE + 1, length = import.length - offset;
	char *view = attach(import.permit, offset, length, 0);

	ck_assert(pattern_matches_from(view, length, 1, offset));
	ck_assert_uint_eq(OWN_COUNTER(HUGE_MAPPINGS), has_huge_mappings());
	if (has_huge_mappings())
		ck_assert_uint_eq((uintptr_t)view % HUGE_PAGE, offset);
}

TEST(a_misaligned_attachment_of_huge_pages_uses_small_ones)
{
	struct import import = cold_import(map_thp, 2 * HUGE_PAGE);
	void *view;

	ASSERT_OK(xrma_attach_at(import.permit, 0, import.length, 0,
				 find_hole(import.length) + PAGE, &view));
	ck_assert(pattern_matches(view, import.length, 1));
	ck_assert_uint_eq(OWN_COUNTER(HUGE_MAPPINGS), 0);
}

static char *map_huge_zeros(size_t length, unsigned int seed __attribute__((unused)))
{
	char *memory = map_aligned(length);

	ASSERT_SYS(madvise(memory, length, MADV_HUGEPAGE));
	ck_assert(all_bytes_are(memory, length, 0));
	return memory;
}

TEST(the_huge_zero_page_is_mapped_as_small_ones)
{
	struct import import = cold_import(map_huge_zeros, HUGE_PAGE);

	ck_assert(all_bytes_are(import.view, HUGE_PAGE, 0));
	ck_assert_uint_eq(OWN_COUNTER(HUGE_MAPPINGS), 0);
	pattern_fill(import.view, HUGE_PAGE, 2);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory, HUGE_PAGE, 2));
}

TEST(a_huge_mapping_survives_mprotect_mremap_and_inspection, .runs = 2)
{
	struct import import = cold_import(map_thp, HUGE_PAGE);
	char *moved = find_hole(2 * HUGE_PAGE) + _i * PAGE, text[16 * KIB];

	pattern_fill(import.view, HUGE_PAGE, 2);
	ck_assert_int_gt(read_text(text, sizeof(text), "/proc/self/smaps_rollup"), 0);
	ck_assert(!PEER_CALL(peer_start(), is_mapped, import.view));
	ASSERT_SYS(mprotect(import.view, HUGE_PAGE, PROT_READ));
	ck_assert_int_eq(try_store(import.view, 0), SIGSEGV);
	ASSERT_SYS(mprotect(import.view, HUGE_PAGE, PROT_NONE));
	ASSERT_SYS(mprotect(import.view, HUGE_PAGE, READ_WRITE));
	pattern_fill(import.view, HUGE_PAGE, 3);
	ASSERT_SYS(mremap(import.view, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, moved));
	ck_assert(pattern_matches(moved, HUGE_PAGE, 3));

	PEER_CALL(import.owner, map_over, import.memory, HUGE_PAGE);
	ck_assert(all_bytes_are(moved, HUGE_PAGE, 0));
}

TEST(the_administrator_can_turn_huge_mappings_off)
{
	struct import import;

	change_parameter("huge_mappings", 0);
	import = cold_import(map_thp, HUGE_PAGE);
	ck_assert(pattern_matches(import.view, HUGE_PAGE, 1));
	ck_assert(!has_huge_mappings());
	ck_assert_uint_eq(OWN_COUNTER(HUGE_MAPPINGS), 0);
}

TEST(prefault_leaves_no_faults_to_take, .runs = 4)
{
	struct import import = cold_import(_i & 2 ? map_thp : map_small, 2 * HUGE_PAGE);
	size_t length = import.length;
	uint64_t faults;

	/* Half of it is not resident. */
	ASSERT_OK(PEER_CALL(import.owner, madvise, import.memory, HUGE_PAGE, MADV_DONTNEED));
	ASSERT_OK(xrma_prefault(import.view + 1, length - 2, _i & 1 ? XRMA_PREFAULT_WRITE : 0));
	faults = OWN_COUNTER(FAULTS);
	if (_i & 1)
		pattern_fill(import.view, length, 2);
	else
		touch_pages(import.view, length);
	ck_assert_uint_eq(OWN_COUNTER(FAULTS), faults);
}

TEST(prefault_gives_an_error_where_an_access_would_get_a_signal)
{
	struct import import = cold_import(map_small, 8 * PAGE);
	char *read_only = attach(import.permit, 0, PAGE, XRMA_ATTACH_READ_ONLY);

	ASSERT_OK(PEER_CALL(import.owner, munmap, import.memory + 6 * PAGE, PAGE));
	ASSERT_OK(PEER_CALL(import.owner, mprotect, import.memory + 4 * PAGE, PAGE, PROT_READ));
	ASSERT_ERROR(xrma_prefault(import.view, 8 * PAGE, 0), ENXIO);
	ck_assert_uint_eq(faults_to_touch(import.view, 6 * PAGE), 0);
	ASSERT_ERROR(xrma_prefault(import.view, 6 * PAGE, XRMA_PREFAULT_WRITE), ENXIO);
	ASSERT_ERROR(xrma_prefault(read_only, PAGE, XRMA_PREFAULT_WRITE), EACCES);

	ASSERT_ERROR(xrma_prefault(import.view, 0, 0), EINVAL);
	ASSERT_ERROR(xrma_prefault(import.view, SIZE_MAX, 0), EINVAL);
	ASSERT_ERROR(xrma_prefault(map_anonymous(PAGE), PAGE, 0), EINVAL);
	ASSERT_ERROR(xrma_prefault(find_hole(PAGE), PAGE, 0), ENOENT);
	ck_assert_int_lt(xrma_prefault(read_only, PAGE + 1, 0), 0);

	peer_exit(import.owner);
	ASSERT_ERROR(xrma_prefault(import.view, PAGE, 0), EIDRM);
}

/* Only x86's emulated CPU has protection keys. */
#ifdef __x86_64__
TEST(prefault_respects_the_callers_protection_key, .tags = "pkeys")
{
	struct import import = cold_import(map_small, PAGE);
	int key = pkey_alloc(0, PKEY_DISABLE_WRITE);

	ASSERT_SYS(key);
	ASSERT_SYS(pkey_mprotect(import.view, PAGE, READ_WRITE, key));
	ASSERT_ERROR(xrma_prefault(import.view, PAGE, XRMA_PREFAULT_WRITE), EACCES);
	ASSERT_OK(xrma_prefault(import.view, PAGE, 0));
	ck_assert_int_eq(try_store(import.view, 1), SIGSEGV);
}
#endif

static void *check_all(void *argument)
{
	const struct import *import = argument;

	return (void *)pattern_matches(import->view, import->length, 1);
}

TEST(threads_can_fault_on_the_same_pages_at_once, .runs = 2)
{
	struct import import = _i ? cold_import(map_thp, 2 * HUGE_PAGE) :
				    cold_import(map_small, LENGTH);
	pthread_t threads[4];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(check_all, &import);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert(join_thread(threads[i]));
}

TEST(a_full_cache_evicts_and_stays_coherent)
{
	const size_t limit = 10 * PAGE, length = 12 * HUGE_PAGE;
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(length), length);

	change_parameter("max_cache_bytes", limit);
	ASSERT_SYS(madvise(share.memory, length, MADV_NOHUGEPAGE));
	for (size_t at = 0; at < length; at += HUGE_PAGE)
		PEER_CALL(peer, pattern_fill, share.view + at, APART, 1);
	ck_assert_uint_le(OWN_COUNTER(CACHE_BYTES), limit);
	ck_assert_uint_gt(OWN_COUNTER(EVICTIONS), 0);
	/* An entry that outlived its evicted translation would now be stale. */
	map_over(share.memory, length);
	for (size_t at = 0; at < length; at += HUGE_PAGE)
		ck_assert(PEER_CALL(peer, all_bytes_are, share.view + at, APART, 0));
}

/* One instruction may need two pages at once, from different chunks. */
TEST(the_smallest_cache_still_makes_progress)
{
	struct import import;

	change_parameter("max_cache_bytes", 0);
	import = cold_import(map_small, 2 * HUGE_PAGE);
	pattern_fill(import.view + HUGE_PAGE - 3, 8, 2);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory + HUGE_PAGE - 3, 8, 2));
	ck_assert(copy_matches(import.permit, HUGE_PAGE - 3, 8, 2));
}

TEST(memory_pressure_shrinks_the_cache)
{
	struct share share = share_warm(LENGTH);

	ck_assert_uint_ge(OWN_COUNTER(CACHE_BYTES), PAGES * sizeof(long));
	AWAIT((run_shrinkers(), !OWN_COUNTER(CACHE_BYTES)));
	ck_assert_uint_gt(OWN_COUNTER(EVICTIONS), 0);
	map_over(share.memory, LENGTH);
	ck_assert(PEER_CALL(share.peer, all_bytes_are, share.view, LENGTH, 0));
}

TEST(unmapped_memory_leaves_nothing_in_the_cache)
{
	struct share share = share_warm(LENGTH);

	for (size_t at = 0; at < LENGTH; at += APART / 4)
		ASSERT_SYS(munmap(share.memory + at, APART / 4));
	await_own_counter(XRMA_COUNTER_CACHE_BYTES, 0);
}
