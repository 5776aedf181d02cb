// SPDX-License-Identifier: MIT
/* The cache of pinned regions */
#include "helpers/pins.h"

#define REGION (16 * PAGE)

static void await_pinned(size_t bytes)
{
	await_own_counter(XRMA_COUNTER_PINNED_BYTES, bytes);
	AWAIT(charged() == bytes);
}

TEST(a_pin_makes_whole_pages_resident_and_charges_them)
{
	char *memory = map_aligned(REGION);

	ASSERT_SYS(madvise(memory, REGION, MADV_NOHUGEPAGE));
	ck_assert((int64_t)pin(memory + PAGE - 1, 2) > 0);
	ck_assert_uint_eq(resident_pages(memory, REGION), 2);
	ck_assert_uint_eq(charged(), 2 * PAGE);
	ck_assert_uint_eq(OWN_COUNTER(PINNED_BYTES), 2 * PAGE);
	ck_assert_uint_eq(OWN_COUNTER(PINS), 1);
	ck_assert_uint_eq(OWN_COUNTER(IDLE_BYTES), 0);
}

TEST(pinned_pages_neither_swap_nor_move)
{
	char *memory = map_small(2 * REGION, 1);
	uint64_t frame = page_frame(memory);

	pin(memory, REGION);
	AWAIT((page_out(memory, 2 * REGION),
	       swapped_pages(memory + REGION, REGION) == REGION / PAGE));
	ck_assert(pattern_matches(memory, 2 * REGION, 1));
	ck_assert_uint_eq(page_frame(memory), frame);
}

TEST(reclaim_leaves_a_files_pinned_pages_in_memory)
{
	char *memory = map_file(disk_file(REGION, 1), REGION, PROT_READ, MAP_SHARED);
	int64_t before = kernel_pins();

	pin(memory, REGION);
	page_out(memory, REGION);
	ck_assert(in_page_cache(memory));
	ck_assert_int_eq(kernel_pins() - before, REGION / PAGE);
}

TEST(a_peers_first_touch_of_pinned_memory_is_a_hit, .runs = 3)
{
	struct peer *peer = peer_start();
	char *memory = _i == 0 ? map_small(HUGE_PAGE, 1) :
		       _i == 1 ? map_thp(HUGE_PAGE, 1) :
				 map_hugetlb(HUGE_PAGE, MAP_PRIVATE, 1);
	struct share share;

	pin(memory, HUGE_PAGE);
	share = share_with(peer, memory, HUGE_PAGE);
	ASSERT_COHERENT(&share, 2);
	ck_assert_uint_eq(PEER_COUNTER(peer, MISSES), 0);
	ck_assert_uint_gt(PEER_COUNTER(peer, HITS), 0);
	ck_assert_uint_eq(charged(), HUGE_PAGE);
}

/* Both ends of more chunks than the smallest cache has room for. The first page is pinned. */
TEST(neither_the_shrinker_nor_the_limit_takes_pinned_translations, .runs = 2)
{
	const size_t length = 24 * HUGE_PAGE;
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(length), length);
	uint64_t misses;

	ASSERT_SYS(madvise(share.memory, length, MADV_NOHUGEPAGE));
	if (_i)
		change_parameter("max_cache_bytes", 0);
	pin(share.memory, PAGE);
	for (size_t at = HUGE_PAGE; at < length; at += HUGE_PAGE) {
		ck_assert_int_eq(PEER_CALL(peer, try_load, share.view + at), 0);
		ck_assert_int_eq(PEER_CALL(peer, try_load, share.view + at + HUGE_PAGE - 1), 0);
	}
	if (!_i)
		AWAIT((run_shrinkers(), OWN_COUNTER(CACHE_BYTES) < 2 * PAGE));
	ck_assert_uint_gt(OWN_COUNTER(EVICTIONS), 0);

	misses = PEER_COUNTER(peer, MISSES);
	ck_assert_int_eq(PEER_CALL(peer, try_load, share.view), 0);
	ck_assert_uint_eq(PEER_COUNTER(peer, MISSES), misses);
}

TEST(read_only_memory_can_be_pinned_and_stays_read_only)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_small(REGION, 1), REGION);

	ASSERT_SYS(mprotect(share.memory + PAGE, PAGE, PROT_READ));
	pin(share.memory, REGION);
	ck_assert_int_eq(PEER_CALL(peer, try_store, share.view + PAGE, 0), SIGBUS);
	ASSERT_PEER_SEES(&share, 1);
}

TEST(a_covered_range_is_a_hit_and_an_overlap_pins_only_what_is_new)
{
	char *memory = map_small(5 * REGION, 1);
	int64_t before = kernel_pins();
	uint64_t first = pin(memory + REGION, REGION);

	ck_assert(use_once(memory + REGION + 1, PAGE));
	ASSERT_OK(xrma_unpin(first));
	ck_assert_uint_eq(OWN_COUNTER(IDLE_BYTES), REGION);
	ck_assert(use_once(memory + REGION, REGION));
	ck_assert_uint_eq(charged(), REGION);

	ck_assert(!use_once(memory + 3 * REGION, REGION));
	ck_assert(!use_once(memory, 5 * REGION));
	ck_assert(use_once(memory + PAGE, 4 * REGION));
	ck_assert_uint_eq(charged(), 5 * REGION);
	ck_assert_int_eq(kernel_pins() - before, 5 * REGION / PAGE);
	ck_assert_uint_eq(OWN_COUNTER(PIN_MISSES), 3);
}

TEST(a_region_is_idle_only_after_its_last_pin)
{
	char *memory = map_small(REGION, 1);
	uint64_t first = pin(memory, REGION), second = pin(memory, REGION);

	ck_assert_uint_ne(first, second);
	ASSERT_OK(xrma_unpin(first));
	ASSERT_ERROR(xrma_unpin(first), ENOENT);
	ck_assert_uint_eq(OWN_COUNTER(IDLE_BYTES), 0);
	ASSERT_OK(xrma_unpin(second));
	ck_assert_uint_eq(OWN_COUNTER(IDLE_BYTES), REGION);
	ck_assert_uint_eq(OWN_COUNTER(PINS), 0);
}

TEST(a_pin_that_fails_holds_nothing)
{
	char *memory = map_small(3 * REGION, 1);
	int64_t before = kernel_pins();
	uint64_t id;

	ASSERT_ERROR(xrma_pin(memory, 0, &id), EINVAL);
	ASSERT_ERROR(xrma_pin(memory, SIZE_MAX, &id), EINVAL);
	ASSERT_ERROR(xrma_pin(NULL, PAGE, &id), EFAULT);
	ASSERT_ERROR(xrma_pin((void *)(-2 * GIB), PAGE, &id), EFAULT);

	use_once(memory + REGION, PAGE);
	ASSERT_SYS(mprotect(memory + 2 * REGION, PAGE, PROT_NONE));
	ASSERT_ERROR(xrma_pin(memory, 3 * REGION, &id), EFAULT);
	ASSERT_SYS(munmap(memory + 2 * REGION, PAGE));
	ASSERT_ERROR(xrma_pin(memory, 3 * REGION, &id), EFAULT);

	ck_assert_uint_eq(OWN_COUNTER(PINS), 0);
	ck_assert_uint_eq(OWN_COUNTER(IDLE_BYTES), OWN_COUNTER(PINNED_BYTES));
	ASSERT_SYS(munmap(memory, 3 * REGION));
	await_pinned(0);
	AWAIT(kernel_pins() == before);
}

enum {
	BY_RLIMIT,
	BY_BYTES,
	BY_REGIONS,
	LIMIT_KINDS
};

/* Four regions, apart from each other, of which three fit */
static char *room_for_three(int limit)
{
	if (limit == BY_BYTES)
		change_parameter("max_pinned_bytes", 3 * REGION);
	if (limit == BY_REGIONS)
		change_parameter("max_pinned_regions", 3);
	if (limit == BY_RLIMIT) {
		limit_locked_memory(3 * REGION);
		become_user(USER_ALICE, USER_ALICE);
	}
	return map_small(8 * REGION, 1);
}

#define NTH(memory, n) ((memory) + 2 * REGION * (n))

TEST(the_least_recently_used_idle_region_makes_room, .runs = LIMIT_KINDS)
{
	char *memory = room_for_three(_i);

	for (int n = 0; n < 3; n++)
		use_once(NTH(memory, n), REGION);
	ck_assert(use_once(NTH(memory, 0), REGION));
	ck_assert(!use_once(NTH(memory, 3), REGION));
	ck_assert_uint_eq(OWN_COUNTER(PIN_EVICTIONS), 1);
	ck_assert_uint_eq(OWN_COUNTER(PINNED_BYTES), 3 * REGION);
	ck_assert(use_once(NTH(memory, 0), REGION));
	ck_assert(use_once(NTH(memory, 2), REGION));
	ck_assert(!use_once(NTH(memory, 1), REGION));
}

TEST(regions_in_use_are_never_evicted, .runs = LIMIT_KINDS)
{
	char *memory = room_for_three(_i);
	uint64_t pins[3], id;

	for (int n = 0; n < 3; n++)
		pins[n] = pin(NTH(memory, n), REGION);
	ASSERT_ERROR(xrma_pin(NTH(memory, 3), 1, &id), EDQUOT);
	ck_assert_uint_eq(OWN_COUNTER(PIN_REFUSALS), 1);
	ck_assert_uint_eq(charged(), 3 * REGION);
	ck_assert(use_once(NTH(memory, 0), REGION));
	ASSERT_OK(xrma_unpin(pins[1]));
	pin(NTH(memory, 3), REGION);
}

/* The idle region is larger than what the new pin needs of it. */
TEST(an_overlap_with_an_idle_region_does_not_cause_a_refusal)
{
	char *memory = room_for_three(BY_RLIMIT);

	use_once(memory, 3 * REGION);
	pin(memory + 2 * REGION, 2 * REGION);
	ck_assert_uint_le(OWN_COUNTER(PINNED_BYTES), 3 * REGION);
}

TEST(a_pin_beyond_the_limit_is_refused_before_it_touches_memory)
{
	char *memory = map_anonymous(64 * GIB);
	uint64_t id;

	limit_locked_memory(64 * KIB);
	become_user(USER_ALICE, USER_ALICE);
	ASSERT_ERROR(xrma_pin(memory, 64 * GIB, &id), EDQUOT);
	ck_assert_uint_eq(resident_pages(memory, MIB), 0);
}

TEST(the_right_to_lock_memory_lifts_the_rlimit)
{
	limit_locked_memory(0);
	pin(map_small(REGION, 1), REGION);
	ck_assert_uint_eq(charged(), REGION);
}

TEST(memory_pressure_drops_idle_regions_only)
{
	char *memory = map_small(3 * REGION, 1);

	pin(memory, REGION);
	use_once(memory + 2 * REGION, REGION);
	AWAIT((run_shrinkers(), !OWN_COUNTER(IDLE_BYTES)));
	await_pinned(REGION);
	ck_assert_uint_eq(OWN_COUNTER(PIN_EVICTIONS), 1);
	swap_out(memory + 2 * REGION, REGION);
}

TEST(an_idle_region_goes_with_its_memory)
{
	char *memory = map_small(REGION, 1);
	int64_t before = kernel_pins();

	use_once(memory, REGION);
	ASSERT_SYS(munmap(memory + PAGE, PAGE));
	await_pinned(0);
	ck_assert_uint_eq(OWN_COUNTER(PINNED_REGIONS), 0);
	ck_assert_uint_eq(OWN_COUNTER(PIN_INVALIDATIONS), 1);
	AWAIT(kernel_pins() == before);
}

/* The classic fault of a registration cache: free() and malloc() return the same address. */
TEST(new_memory_at_an_old_address_is_no_hit, .runs = 2)
{
	char *memory = map_small(REGION, 1);
	uint64_t id = pin(memory, REGION);

	if (_i)
		ASSERT_OK(xrma_unpin(id));
	map_over(memory, REGION);
	ck_assert(!use_once(memory, REGION));
	ck_assert_uint_eq(resident_pages(memory, REGION), REGION / PAGE);

	ASSERT_SYS(munmap(memory, REGION));
	ASSERT_ERROR(xrma_pin(memory, REGION, &id), EFAULT);
}

TEST(a_region_in_use_is_pinned_again_on_the_new_pages)
{
	struct share share = share_warm(REGION);
	int64_t before = kernel_pins();
	uint64_t frame;

	pin(share.memory, REGION);
	map_over(share.memory, REGION);
	pattern_fill(share.memory, REGION, 2);
	ASSERT_PEER_SEES(&share, 2);
	AWAIT(OWN_COUNTER(REPINS) >= 1);
	ck_assert_int_eq(kernel_pins() - before, REGION / PAGE);
	ck_assert_uint_eq(charged(), REGION);

	frame = page_frame(share.memory);
	page_out(share.memory, REGION);
	ASSERT_PEER_SEES(&share, 2);
	ck_assert_uint_eq(page_frame(share.memory), frame);
}

TEST(unmapped_pages_are_freed_though_their_pin_lives_on)
{
	char *memory = map_small(REGION, 1);
	int64_t before = kernel_pins();
	uint64_t id = pin(memory, REGION);

	ASSERT_SYS(munmap(memory, REGION));
	AWAIT(kernel_pins() == before);
	ASSERT_OK(xrma_unpin(id));
	await_pinned(0);
}

TEST(a_pin_does_not_keep_a_punched_page_alive)
{
	struct peer *peer = peer_start();
	int fd = memory_file(REGION, 1);
	struct share share = share_with(peer, map_file(fd, REGION, READ_WRITE, MAP_SHARED), REGION);

	pin(share.memory, REGION);
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_SYS(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)REGION));
	ck_assert(PEER_CALL(peer, all_bytes_are, share.view, REGION, 0));
	ASSERT_COHERENT(&share, 2);
}

TEST(a_fork_leaves_pinned_pages_with_the_owner)
{
	struct share share = share_warm(REGION);
	struct peer *child;

	pin(share.memory, REGION);
	child = peer_start();
	ASSERT_COHERENT(&share, 2);
	ck_assert(PEER_CALL(child, pattern_matches, share.memory, REGION, 1));
	ck_assert_uint_eq(PEER_CALL(child, charged), 0);
	await_pinned(REGION);
}

TEST(the_kernels_pins_end_with_the_process)
{
	struct peer *owner = peer_start();
	int64_t before = kernel_pins();
	char *memory = PEER_CALL(owner, map_small, 3 * REGION, 1);

	PEER_CALL(owner, pin, memory, REGION);
	PEER_CALL(owner, use_once, memory + 2 * REGION, REGION);
	ck_assert_int_eq(kernel_pins() - before, 2 * REGION / PAGE);
	peer_kill(owner);
	AWAIT(kernel_pins() == before);
}

TEST(the_last_close_gives_the_charge_back)
{
	struct xrma_ioc_pin call = { sizeof(call), 0, (uintptr_t)map_small(REGION, 1), REGION, 0 };
	int fd = open_device();

	ASSERT_SYS(ioctl(fd, XRMA_IOC_PIN, &call));
	ck_assert_uint_eq(charged(), REGION);
	close(fd);
	ck_assert_uint_eq(charged(), 0);
}
