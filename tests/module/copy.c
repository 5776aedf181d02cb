// SPDX-License-Identifier: MIT
/* The copy ioctl */
#include <sys/prctl.h>
#include <sys/uio.h>

#include "helpers/helpers.h"

static struct xrma_copy_vec vec(void *local, uint64_t offset, uint64_t length)
{
	return (struct xrma_copy_vec){ (uintptr_t)local, offset, length };
}

TEST(every_length_and_alignment_moves_exactly_its_bytes)
{
	const size_t longest = 512 * PAGE;
	const size_t edges[] = { 0, 1, 7, PAGE - 1, PAGE, 64 * PAGE + 1, longest - 1 };
	struct import import = import_from(peer_start(), 3 * longest, 0);
	char *buffer = map_anonymous(2 * longest);

	for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(edges); j++) {
			size_t offset = 1 + edges[i], length = 1 + edges[j];
			char *local = buffer + 1 + i + j, *remote = import.view + offset;
			unsigned int seed = 2 * (i * ARRAY_SIZE(edges) + j);

			remote[-1] = remote[length] = 0;
			local[-1] = local[length] = 2;
			pattern_fill(local, length, seed);
			ASSERT_OK(xrma_write(import.permit, offset, local, length));
			ck_assert(pattern_matches(remote, length, seed));
			ck_assert(!remote[-1] && !remote[length]);

			pattern_fill(remote, length, seed + 1);
			ASSERT_OK(xrma_read(import.permit, offset, local, length));
			ck_assert(pattern_matches(local, length, seed + 1));
			ck_assert(local[-1] == 2 && local[length] == 2);
		}
	}
}

TEST(vectors_are_copied_in_order)
{
	struct import import = import_from(peer_start(), 2 * PAGE, 0);
	char first[] = "aaaaaa", second[] = "bb", gathered[7] = "";
	const struct xrma_copy_vec writes[] = { vec(first, PAGE - 3, 6), vec(second, PAGE - 1, 2) };
	const struct xrma_copy_vec reads[] = { vec(gathered, PAGE, 3),
					       vec(gathered + 3, PAGE - 3, 3) };
	uint64_t copied;

	ASSERT_OK(xrma_copy(import.permit, writes, 2, XRMA_COPY_WRITE, &copied));
	ck_assert_uint_eq(copied, 8);
	ck_assert_mem_eq(import.view + PAGE - 3, "aabbaa", 6);
	ASSERT_OK(xrma_copy(import.permit, reads, 2, 0, &copied));
	ck_assert_str_eq(gathered, "baaaab");
	ck_assert_uint_eq(OWN_COUNTER(COPIES), 2);
	ck_assert_uint_eq(OWN_COUNTER(COPIED_BYTES), 14);
}

TEST(the_number_of_vectors_has_a_stated_limit)
{
	size_t limit = query().out_max_copy_vecs;
	struct import import = import_from(peer_start(), MIB, 0);
	struct xrma_copy_vec *vecs = calloc(limit + 1, sizeof(*vecs));
	char *buffer = map_anonymous(MIB);
	uint64_t copied;

	ck_assert_uint_ge(limit, 1024);
	for (size_t i = 0; i <= limit; i++)
		vecs[i] = vec(buffer + 3 * i, 3 * i, 3);
	ASSERT_ERROR(xrma_copy(import.permit, vecs, limit + 1, 0, &copied), EINVAL);
	ASSERT_ERROR(xrma_copy(import.permit, vecs, SIZE_MAX, 0, &copied), EINVAL);
	ASSERT_ERROR(xrma_copy(import.permit, vecs, 0, 0, &copied), EINVAL);
	ck_assert(all_bytes_are(buffer, 3 * limit, 0));
	ASSERT_OK(xrma_copy(import.permit, vecs, limit, 0, &copied));
	ck_assert_uint_eq(copied, 3 * limit);
	ck_assert(pattern_matches(buffer, 3 * limit, 1));
}

TEST(one_bad_vector_stops_the_copy_before_it_starts)
{
	char *memory = map_pattern(3 * PAGE, 1), *zeros = map_anonymous(PAGE);
	uint64_t permit = get_permit(make_range(memory + 100, PAGE, 0600), XRMA_GET_WRITE);
	const struct {
		struct xrma_copy_vec vec;
		int error;
	} cases[] = {
		{ vec(zeros, 0, 0), EINVAL },	       { vec(zeros, 2, UINT64_MAX), EINVAL },
		{ vec(zeros, UINT64_MAX, 2), EINVAL }, { vec(zeros, PAGE, 1), ERANGE },
		{ vec(zeros, 1, PAGE), ERANGE },       { vec(zeros, -GIB, 1), ERANGE },
	};
	struct xrma_copy_vec vecs[200];

	for (size_t i = 0; i < ARRAY_SIZE(vecs); i++)
		vecs[i] = vec(zeros, i, 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		vecs[ARRAY_SIZE(vecs) - 1] = cases[i].vec;
		ASSERT_ERROR(xrma_copy(permit, vecs, ARRAY_SIZE(vecs), XRMA_COPY_WRITE, NULL),
			     cases[i].error);
	}
	ASSERT_ERROR(xrma_copy(permit, NULL, 1, XRMA_COPY_WRITE, NULL), EFAULT);
	ck_assert(pattern_matches(memory, 3 * PAGE, 1));
}

TEST(a_copy_keeps_to_the_bytes_of_an_absolute_segment)
{
	char *memory = map_pattern(PAGE, 1), byte;
	uintptr_t start = (uintptr_t)memory + 100;
	uint64_t segment, permit;

	ASSERT_OK(xrma_make(memory + 100, 10, 0600, XRMA_MAKE_ABSOLUTE, &segment));
	permit = get_permit(segment, 0);
	ASSERT_ERROR(xrma_read(permit, start - 1, &byte, 1), ERANGE);
	ASSERT_OK(xrma_read(permit, start, &byte, 1));
	ASSERT_OK(xrma_read(permit, start + 9, &byte, 1));
	ASSERT_ERROR(xrma_read(permit, start + 10, &byte, 1), ERANGE);
}

/* In both directions, the bad page is the owner's or the caller's. */
TEST(a_copy_that_meets_a_hole_says_how_far_it_got, .runs = 4)
{
	struct import import = import_from(peer_start(), MIB, 0);
	size_t good = MIB - 2 * PAGE;
	char *buffer = map_small(MIB, 2);
	const struct xrma_copy_vec vecs[] = { vec(buffer, 0, 5), vec(buffer + 5, 5, MIB - 5) };
	bool write = _i & 1, local = _i & 2;
	uint64_t copied;

	if (local)
		ASSERT_SYS(mprotect(buffer + good, PAGE, PROT_NONE));
	else
		ASSERT_OK(PEER_CALL(import.owner, munmap, import.memory + good, PAGE));
	ASSERT_ERROR(xrma_copy(import.permit, vecs, 2, write ? XRMA_COPY_WRITE : 0, &copied),
		     local ? EFAULT : ENXIO);
	ck_assert_uint_eq(copied, good);
	ck_assert(pattern_matches(write ? import.view : buffer, good, write ? 2 : 1));
	ck_assert(pattern_matches_from(import.view + MIB - PAGE, PAGE, 1, MIB - PAGE));
	ck_assert(pattern_matches_from(buffer + MIB - PAGE, PAGE, 2, MIB - PAGE));
	if (local)
		ck_assert(pattern_matches_from(import.view + good, PAGE, 1, good));
}

TEST(a_copy_reaches_neither_the_kernel_nor_read_only_buffers)
{
	uint64_t permit = get_permit(make_whole(0600), XRMA_GET_WRITE);
	char *memory = map_pattern(PAGE, 1), *read_only = map_pattern(PAGE, 2);
	void *kernel = (void *)(-2 * GIB);

	ASSERT_SYS(mprotect(read_only, PAGE, PROT_READ));
	ASSERT_ERROR(xrma_read(permit, (uintptr_t)memory, read_only, 8), EFAULT);
	ASSERT_ERROR(xrma_read(permit, (uintptr_t)memory, kernel, 8), EFAULT);
	ASSERT_ERROR(xrma_write(permit, (uintptr_t)memory, kernel, 8), EFAULT);
	ASSERT_ERROR(xrma_read(permit, (uintptr_t)kernel, memory, 8), ERANGE);
	ASSERT_ERROR(xrma_read(permit, XRMA_WHOLE_LENGTH - 8, memory, 8), ENXIO);
	/* Some processors ignore the top bits of an address. The module must not. */
	ASSERT_ERROR(xrma_read(permit, (uintptr_t)memory | 1ULL << 58, memory, 8), ENXIO);
	ck_assert(pattern_matches(memory, PAGE, 1));
}

TEST(the_local_buffer_may_be_in_swap)
{
	struct import import = import_from(peer_start(), 32 * PAGE, 0);
	char *buffer = map_small(import.length, 2);

	swap_out(buffer, import.length);
	ASSERT_OK(xrma_write(import.permit, 0, buffer, import.length));
	ck_assert(pattern_matches(import.view, import.length, 2));
}

/* Its faults need the very lock under which the copy runs. */
TEST(the_local_buffer_may_be_an_attachment_of_the_same_owner)
{
	struct import import = import_from(peer_start(), 2 * MIB, 0);

	ASSERT_OK(xrma_read(import.permit, 0, attach(import.permit, MIB, MIB, 0), MIB));
	ck_assert(pattern_matches(import.view + MIB, MIB, 1));

	PEER_CALL(import.owner, map_over, import.memory, MIB);
	ASSERT_OK(xrma_write(import.permit, MIB, import.view, MIB));
	ck_assert(all_bytes_are(import.view, 2 * MIB, 0));
}

/* Storing to the buffer breaks copy-on-write, which invalidates the copy's own source. */
TEST(a_process_can_copy_within_itself_after_a_fork)
{
	char *memory = map_small(2 * MIB, 1);
	uint64_t permit = get_permit(make_range(memory, 2 * MIB, 0600), XRMA_GET_WRITE);

	peer_start();
	ck_assert(copy_matches(permit, 0, 2 * MIB, 1));
	ASSERT_OK(xrma_read(permit, 0, memory + MIB, MIB));
	ck_assert(pattern_matches(memory + MIB, MIB, 1));
	ASSERT_OK(xrma_write(permit, 0, memory, MIB));
	ck_assert(pattern_matches(memory, MIB, 1));
}

TEST(a_copy_needs_no_ptrace_right)
{
	struct import import = import_from(peer_start_as(USER_ALICE), PAGE, 0);
	struct iovec remote = { import.memory, PAGE }, local = { map_anonymous(PAGE), PAGE };

	ASSERT_OK(PEER_CALL(import.owner, prctl, PR_SET_DUMPABLE, 0));
	become_user(USER_BOB, USER_BOB);
	ASSERT_ERRNO(process_vm_readv(import.owner->pid, &local, 1, &remote, 1, 0), EPERM);
	ASSERT_OK(copy_pattern_to(get_permit(import.segment, XRMA_GET_WRITE), 0, PAGE, 2));
	ck_assert(copy_matches(import.permit, 0, PAGE, 2));
}

TEST(a_copy_fills_the_cache_for_the_next)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_small(MIB, 1), MIB);
	uint64_t misses, walked;

	ck_assert(PEER_CALL(peer, copy_matches, share.permit, 0, MIB, 1));
	misses = PEER_COUNTER(peer, MISSES);
	walked = OWN_COUNTER(WALKED_PAGES);
	ck_assert_uint_gt(misses, 0);
	ASSERT_COHERENT(&share, 2);
	ck_assert_uint_eq(PEER_COUNTER(peer, MISSES), misses);
	ck_assert_uint_eq(OWN_COUNTER(WALKED_PAGES), walked);
}

TEST(a_write_to_untouched_memory_allocates_only_its_pages)
{
	char *memory = map_aligned(MIB);
	uint64_t permit = get_permit(make_range(memory, MIB, 0600), XRMA_GET_WRITE);

	ASSERT_SYS(madvise(memory, MIB, MADV_NOHUGEPAGE));
	ASSERT_OK(copy_pattern_to(permit, PAGE, 3 * PAGE, 1));
	ck_assert_uint_eq(resident_pages(memory, MIB), 3);
}

static void on_signal(int number __attribute__((unused)))
{
}

static void catch_without_restart(int number)
{
	const struct sigaction action = { .sa_handler = on_signal };

	ASSERT_SYS(sigaction(number, &action, NULL));
}

/* The copy waits for a page of the owner's when the signal comes. */
TEST(a_caught_signal_does_not_cut_a_copy_short)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(PAGE), PAGE);
	int trap = trap_missing_pages(share.memory, PAGE);

	PEER_CALL(peer, catch_without_restart, SIGUSR1);
	PEER_BEGIN(peer, copy_matches, share.permit, 0, PAGE, 1);
	await_trapped_fault(trap);
	ASSERT_SYS(kill(peer->pid, SIGUSR1));
	sleep_ms(100);
	supply_pattern(trap, share.memory, PAGE, 1);
	ck_assert(PEER_RESULT(peer, bool));
}

static void *write_one_vec(void *argument)
{
	struct xrma_ioc_copy *copy = argument;

	return (void *)(long)SYS_RESULT(ioctl(xrma_fd(), XRMA_IOC_COPY, copy));
}

TEST(nothing_is_written_after_the_segment_is_removed)
{
	struct import import = import_from(peer_start(), 2 * PAGE, 0);
	char *buffer = map_aligned(2 * PAGE);
	struct xrma_copy_vec both = vec(buffer, 0, 2 * PAGE);
	struct xrma_ioc_copy copy = { sizeof(copy), XRMA_COPY_WRITE, import.permit,
				      (uintptr_t)&both, .count = 1 };
	int trap = trap_missing_pages(buffer + PAGE, PAGE);
	pthread_t thread;

	pattern_fill(buffer, PAGE, 2);
	thread = start_thread(write_one_vec, &copy);
	await_trapped_fault(trap);
	ASSERT_OK(PEER_CALL(import.owner, xrma_remove, import.segment));
	supply_pattern(trap, buffer + PAGE, PAGE, 3);
	ASSERT_ERROR((long)join_thread(thread), EIDRM);
	ck_assert_uint_le(copy.out_copied, PAGE);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory, copy.out_copied, 2));
	ck_assert(PEER_CALL(import.owner, pattern_matches_from, import.memory + copy.out_copied,
			    2 * PAGE - copy.out_copied, 1, copy.out_copied));
}
