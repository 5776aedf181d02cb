// SPDX-License-Identifier: MIT
/* One process cannot wedge another. A test that fails here does so by running out of time. */
#include "helpers/helpers.h"

#define LENGTH (32 * PAGE)

static void stop(struct peer *peer)
{
	ASSERT_SYS(kill(peer->pid, SIGSTOP));
	ASSERT_SYS(waitpid(peer->pid, NULL, WUNTRACED));
}

TEST(a_stopped_owner_is_no_obstacle)
{
	struct import import = import_from(peer_start(), LENGTH, 0);

	PEER_CALL(import.owner, swap_out, import.memory, LENGTH);
	stop(import.owner);
	ck_assert(pattern_matches(import.view, LENGTH, 1));
	AWAIT((run_shrinkers(), !NODE_COUNTER(CACHE_BYTES)));
	ASSERT_OK(copy_pattern_to(import.permit, 0, LENGTH, 2));
	ck_assert(pattern_matches(import.view, LENGTH, 2));
	ASSERT_OK(xrma_release(import.permit));
}

TEST(a_stopped_peer_is_no_obstacle)
{
	struct share share = share_warm(LENGTH);

	stop(share.peer);
	swap_out(share.memory, LENGTH / 2);
	ASSERT_SYS(munmap(share.memory, LENGTH));
	ASSERT_OK(xrma_remove(share.segment));
	ASSERT_SYS(kill(share.peer->pid, SIGCONT));
	ck_assert_int_eq(PEER_CALL(share.peer, try_load, share.view + LENGTH - 1), SIGBUS);
}

enum {
	BY_LOAD,
	BY_COPY,
	BY_PREFAULT,
	BY_SYSTEM_CALL,
	ACCESS_KINDS
};

static int access_page(int kind, uint64_t permit, char *view)
{
	char byte;

	if (kind == BY_LOAD)
		return try_load(view);
	if (kind == BY_COPY)
		return xrma_read(permit, 0, &byte, 1);
	if (kind == BY_PREFAULT)
		return xrma_prefault(view, 1, 0);
	return SYS_RESULT(write(memfd_create("sink", 0), view, 1));
}

/* Returns once the peer waits for the share's first page, which the owner never supplies. */
static void strand_peer(const struct share *share, int kind)
{
	int trap;

	ASSERT_SYS(madvise(share->memory, PAGE, MADV_DONTNEED));
	trap = trap_missing_pages(share->memory, PAGE);
	PEER_BEGIN(share->peer, access_page, kind, share->permit, share->view);
	await_trapped_fault(trap);
}

TEST(a_peer_stuck_in_the_owners_userfaultfd_blocks_nobody_and_can_be_killed, .runs = ACCESS_KINDS)
{
	struct peer *bystander = peer_start();
	struct share share = share_warm(LENGTH), rest;

	strand_peer(&share, _i);
	rest = share_with(bystander, share.memory + PAGE, LENGTH - PAGE);
	swap_out(rest.memory, rest.length);
	map_over(rest.memory, rest.length);
	ASSERT_COHERENT(&rest, 2);
	AWAIT((run_shrinkers(), !OWN_COUNTER(CACHE_BYTES)));
	ck_assert(!peer_is_done(share.peer));
	ASSERT_OK(xrma_remove(share.segment));
	peer_kill(share.peer);
}

static void *load_in_thread(void *view)
{
	return (void *)(long)try_load(view);
}

/* The fault has let go of the attachment, and must not find its way back to it. */
TEST(other_threads_can_unmap_what_a_stuck_fault_is_for)
{
	struct import import = import_from(peer_start(), LENGTH, 0);
	struct peer *owner = import.owner;
	pthread_t thread;
	int trap;

	PEER_CALL(owner, map_over, import.memory, LENGTH);
	trap = PEER_CALL(owner, trap_missing_pages, import.memory, LENGTH);
	thread = start_thread(load_in_thread, import.view);
	PEER_CALL(owner, await_trapped_fault, trap);

	ASSERT_OK(xrma_release(import.permit));
	map_over(import.view, LENGTH);
	PEER_CALL(owner, supply_pattern, trap, import.memory, LENGTH, 2);
	ck_assert_ptr_null(join_thread(thread));
	ck_assert(all_bytes_are(import.view, LENGTH, 0));
}

/* The waiting peer holds the owner's address space, but not its life or its descriptors. */
TEST(killing_the_owner_frees_a_peer_stuck_in_its_userfaultfd)
{
	struct import import = import_from(peer_start(), LENGTH, 0);
	pthread_t thread;
	int trap;

	PEER_CALL(import.owner, map_over, import.memory, LENGTH);
	trap = PEER_CALL(import.owner, trap_missing_pages, import.memory, LENGTH);
	thread = start_thread(load_in_thread, import.view);
	PEER_CALL(import.owner, await_trapped_fault, trap);
	peer_kill(import.owner);
	join_thread(thread);
	AWAIT(try_load(import.view) == SIGBUS);
}

static void await_stuck(const struct peer *peer)
{
	char stack[4 * KIB];

	/* Not wchan, which Linux 5.10 has only with frame pointers */
	AWAIT(read_text(stack, sizeof(stack), "/proc/%d/stack", peer->pid) > 0 &&
	      strstr(stack, "userfault"));
}

static int pin_page(char *memory)
{
	uint64_t id;

	return xrma_pin(memory, 1, &id);
}

static void *pin_in_thread(void *memory)
{
	return (void *)(intptr_t)pin_page(memory);
}

TEST(a_pin_waits_for_a_userfaultfd_handler)
{
	char *missing = map_aligned(PAGE);
	int trap = trap_missing_pages(missing, PAGE);
	pthread_t thread = start_thread(pin_in_thread, missing);

	await_trapped_fault(trap);
	supply_pattern(trap, missing, PAGE, 2);
	ck_assert_ptr_null(join_thread(thread));
	ck_assert_uint_eq(OWN_COUNTER(PINNED_BYTES), PAGE);
}

TEST(an_owner_stuck_in_userfaultfd_holds_up_neither_peers_nor_reclaim, .runs = 2)
{
	struct import import = import_from(peer_start(), LENGTH, 0);
	struct peer *owner = import.owner;
	char *missing = PEER_CALL(owner, map_aligned, PAGE);

	ASSERT_OK(PEER_CALL(owner, xrma_unpin, PEER_CALL(owner, pin, import.memory, PAGE)));
	PEER_CALL(owner, trap_missing_pages, missing, PAGE);
	if (_i)
		PEER_BEGIN(owner, pin_page, missing);
	else
		PEER_BEGIN(owner, try_load, missing);
	await_stuck(owner);

	AWAIT((run_shrinkers(), !NODE_COUNTER(CACHE_BYTES)));
	ck_assert(pattern_matches(import.view, LENGTH, 1));
	ck_assert(copy_matches(import.permit, 0, LENGTH, 1));
	ck_assert_int_eq(xrma_list(XRMA_LIST_PROCESSES, 0, NULL, 8, 0), 2);
	peer_kill(owner);
}

static int copy_into(uint64_t permit, char *buffer, int direction)
{
	struct xrma_copy_vec vec = { (uintptr_t)buffer, 0, LENGTH };

	return xrma_copy(permit, &vec, 1, direction, NULL);
}

TEST(a_copy_stuck_on_its_own_buffer_does_not_hold_up_the_owner, .runs = 2)
{
	struct share share = share_warm(LENGTH);
	char *buffer = PEER_CALL(share.peer, map_aligned, LENGTH);

	PEER_CALL(share.peer, trap_missing_pages, buffer + PAGE, PAGE);
	PEER_BEGIN(share.peer, copy_into, share.permit, buffer, _i ? XRMA_COPY_WRITE : 0);
	await_stuck(share.peer);
	swap_out(share.memory, LENGTH);
	ASSERT_SYS(munmap(share.memory, LENGTH));
	ASSERT_OK(xrma_remove(share.segment));
	peer_kill(share.peer);
}

static void *invalidate_for_ever(void *memory)
{
	for (;;) {
		madvise(memory, LENGTH, MADV_DONTNEED);
		*(volatile char *)memory = 1;
	}
	return NULL;
}

static void fault_for_ever(uint64_t permit, char *view)
{
	for (int kind = 0;; kind = (kind + 1) % BY_SYSTEM_CALL)
		ASSERT_OK(access_page(kind, permit, view));
}

TEST(an_owner_that_invalidates_without_pause_leaves_peers_killable_and_reclaim_running)
{
	struct peer *owner = peer_start(), *peer = peer_start();
	struct import quiet = import_from(owner, LENGTH, 0), busy = import_from(owner, LENGTH, 0);
	uint64_t permit = PEER_CALL(peer, get_permit, busy.segment, 0);
	char *view = PEER_CALL(peer, attach, permit, 0, LENGTH, 0);
	uint64_t invalidations = NODE_COUNTER(INVALIDATIONS);

	PEER_BEGIN(peer, fault_for_ever, permit, view);
	for (int i = 0; i < 2; i++)
		PEER_CALL(owner, start_thread, invalidate_for_ever, busy.memory);
	AWAIT(NODE_COUNTER(INVALIDATIONS) > invalidations + 10);

	/* The owner's other memory can be swapped out, and faulted in again from here. */
	PEER_CALL(owner, swap_out, quiet.memory, LENGTH);
	ck_assert(pattern_matches(quiet.view, LENGTH, 1));
	run_shrinkers();
	peer_kill(peer);
	peer_kill(owner);
}

static void *map_and_unmap_for_ever(void *hole)
{
	for (;;) {
		map_over(hole, PAGE);
		munmap(hole, PAGE);
	}
	return NULL;
}

static char *map_kind(int hugetlb)
{
	return hugetlb ? map_hugetlb(8 * HUGE_PAGE, MAP_PRIVATE, 1) : map_small(8 * HUGE_PAGE, 1);
}

TEST(an_owner_busy_elsewhere_does_not_starve_cold_faults, .runs = 2)
{
	struct peer *owner = peer_start();
	char *memory = PEER_CALL(owner, map_kind, _i);
	uint64_t segment = PEER_CALL(owner, make_range, memory, 8 * HUGE_PAGE, 0600);
	char *view = attach(get_permit(segment, 0), 0, 8 * HUGE_PAGE, 0);

	PEER_CALL(owner, start_thread, map_and_unmap_for_ever, find_hole(PAGE));
	for (size_t at = 0; at < 8 * HUGE_PAGE; at += HUGE_PAGE)
		ck_assert(pattern_matches_from(view + at, PAGE, 1, at));
	peer_kill(owner);
}
