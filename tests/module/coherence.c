// SPDX-License-Identifier: MIT
/* The owner changes its mappings under a warm attachment. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/ptrace.h>

#include "helpers/helpers.h"

#define LENGTH (64 * PAGE)

static void assert_hole(const struct share *share, size_t offset)
{
	static char byte;

	ck_assert_int_eq(PEER_CALL(share->peer, try_load, share->view + offset), SIGBUS);
	ck_assert_int_eq(PEER_CALL(share->peer, try_store, share->view + offset, 1), SIGBUS);
	ASSERT_ERROR(PEER_CALL(share->peer, xrma_read, share->permit, offset, &byte, 1), ENXIO);
}

static bool peer_sees_zeros(const struct share *share, size_t offset, size_t length)
{
	return PEER_CALL(share->peer, all_bytes_are, share->view + offset, length, 0);
}

static bool peer_sees_part(const struct share *share, size_t offset, size_t length, int seed)
{
	return PEER_CALL(share->peer, pattern_matches_from, share->view + offset, length, seed,
			 offset);
}

TEST(munmap_and_mmap_at_the_same_address)
{
	struct share share = share_warm(LENGTH);

	ASSERT_SYS(munmap(share.memory, LENGTH));
	assert_hole(&share, 0);
	assert_hole(&share, LENGTH - 1);
	map_over(share.memory, LENGTH);
	ck_assert(peer_sees_zeros(&share, 0, LENGTH));
	ASSERT_COHERENT(&share, 2);
}

TEST(mmap_over_the_old_memory)
{
	struct share share = share_warm(LENGTH);

	ASSERT_SYS(mmap(share.memory, LENGTH, READ_WRITE, MAP_SHARED | MAP_FIXED,
			memory_file(LENGTH, 2), 0));
	ASSERT_PEER_SEES(&share, 2);
	ASSERT_COHERENT(&share, 3);
}

/* The range straddles two of the cache's chunks. */
TEST(a_partial_munmap_takes_exactly_its_pages)
{
	struct share share = share_warm(HUGE_PAGE + LENGTH);
	size_t start = HUGE_PAGE - PAGE, end = HUGE_PAGE + PAGE;

	ASSERT_SYS(munmap(share.memory + start, end - start));
	assert_hole(&share, start);
	assert_hole(&share, end - 1);
	ck_assert(peer_sees_part(&share, 0, start, 1));
	ck_assert(peer_sees_part(&share, end, share.length - end, 1));
}

TEST(every_overlapping_attachment_of_every_peer_is_told)
{
	struct peer *peers[] = { peer_start(), peer_start(), peer_start() };
	char *memory = map_small(LENGTH, 1);
	struct share shares[9];

	for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
		shares[i] = share_with(peers[i % 3], memory + i * PAGE, 16 * PAGE);
		PEER_CALL(shares[i].peer, touch_pages, shares[i].view, 16 * PAGE);
	}
	map_over(memory + 10 * PAGE, PAGE);
	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		ck_assert(peer_sees_zeros(&shares[i], (10 - i) * PAGE, PAGE));
}

/* The long one moves whole page tables. */
TEST(mremap_away_and_back, .runs = 2)
{
	struct share share = share_warm(_i ? HUGE_PAGE : LENGTH);
	char *away = find_hole(share.length);
	size_t length = share.length;

	ASSERT_SYS(mremap(share.memory, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, away));
	assert_hole(&share, 0);
	pattern_fill(away, length, 2);
	ASSERT_SYS(mremap(away, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, share.memory));
	ASSERT_PEER_SEES(&share, 2);
}

TEST(mremap_of_other_memory_onto_it)
{
	struct share share = share_warm(LENGTH);

	ASSERT_SYS(mremap(map_pattern(LENGTH, 2), LENGTH, LENGTH, MREMAP_MAYMOVE | MREMAP_FIXED,
			  share.memory));
	ASSERT_PEER_SEES(&share, 2);
}

TEST(mremap_that_shrinks_and_grows)
{
	struct share share = share_warm(LENGTH);

	ASSERT_SYS(mremap(share.memory, LENGTH, PAGE, 0));
	assert_hole(&share, PAGE);
	ASSERT_SYS(mremap(share.memory, PAGE, LENGTH, 0));
	ck_assert(peer_sees_part(&share, 0, PAGE, 1));
	ck_assert(peer_sees_zeros(&share, PAGE, LENGTH - PAGE));
}

TEST(mremap_that_leaves_the_mapping_behind, .tags = "dontunmap")
{
	struct share share = share_warm(LENGTH);
	char *away;

	ASSERT_SYS(away = mremap(share.memory, LENGTH, LENGTH, MREMAP_MAYMOVE | MREMAP_DONTUNMAP,
				 NULL));
	ck_assert(peer_sees_zeros(&share, 0, LENGTH));
	ASSERT_COHERENT(&share, 2);
	ck_assert(pattern_matches(away, LENGTH, 1));
}

TEST(brk_that_shrinks_and_grows)
{
	struct peer *peer = peer_start();
	char *base = (char *)sbrk(0) + PAGE - (uintptr_t)sbrk(0) % PAGE;
	struct share share = share_with(peer, base, LENGTH);

	ASSERT_SYS(brk(base + LENGTH));
	ASSERT_COHERENT(&share, 1);
	ASSERT_SYS(brk(base));
	assert_hole(&share, 0);
	ASSERT_SYS(brk(base + LENGTH));
	ck_assert(peer_sees_zeros(&share, 0, LENGTH));
}

TEST(madv_dontneed)
{
	struct share share = share_warm(LENGTH);

	ASSERT_SYS(madvise(share.memory, LENGTH, MADV_DONTNEED));
	ck_assert(peer_sees_zeros(&share, 0, LENGTH));
	ASSERT_COHERENT(&share, 2);
}

TEST(madv_free_discards_pages_but_not_a_later_store)
{
	struct share kept = share_warm(LENGTH);
	struct share freed = share_with(kept.peer, map_small(LENGTH, 0), LENGTH);

	ASSERT_COHERENT(&freed, 1);
	ASSERT_SYS(madvise(freed.memory, LENGTH, MADV_FREE));
	ASSERT_SYS(madvise(kept.memory, LENGTH, MADV_FREE));
	PEER_CALL(kept.peer, pattern_fill, kept.view, LENGTH, 2);

	AWAIT((page_out(freed.memory, LENGTH), !resident_pages(freed.memory, LENGTH)));
	ck_assert(peer_sees_zeros(&freed, 0, LENGTH));
	AWAIT((page_out(kept.memory, LENGTH), !resident_pages(kept.memory, LENGTH)));
	ck_assert(pattern_matches(kept.memory, LENGTH, 2));
}

TEST(mprotect_takes_rights_away_and_gives_them_back)
{
	struct share share = share_warm(LENGTH);

	ASSERT_SYS(mprotect(share.memory, LENGTH, PROT_READ));
	ck_assert_int_eq(PEER_CALL(share.peer, try_store, share.view, 0), SIGBUS);
	ASSERT_ERROR(PEER_CALL(share.peer, copy_pattern_to, share.permit, 0, LENGTH, 2), ENXIO);
	ASSERT_PEER_SEES(&share, 1);

	ASSERT_SYS(mprotect(share.memory, LENGTH, PROT_NONE));
	assert_hole(&share, 0);

	ASSERT_SYS(mprotect(share.memory, LENGTH, READ_WRITE));
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_COHERENT(&share, 2);
}

enum {
	SMALL,
	TRANSPARENT,
	HUGETLB,
	PAGE_KINDS
};

static struct share share_pages(int kind)
{
	struct peer *peer;
	struct share share;

	if (kind == SMALL)
		return share_warm(LENGTH);
	peer = peer_start();
	share = share_with(peer,
			   kind == HUGETLB ? map_hugetlb(HUGE_PAGE, MAP_PRIVATE, 0) :
					     map_thp(HUGE_PAGE, 0),
			   HUGE_PAGE);
	PEER_CALL(peer, pattern_fill, share.view, share.length, 1);
	return share;
}

TEST(after_a_fork_the_peer_follows_the_owners_copy, .runs = PAGE_KINDS)
{
	struct share share = share_pages(_i);
	uint64_t frame = page_frame(share.memory);
	struct peer *child = peer_start();

	ASSERT_PEER_SEES(&share, 1);
	pattern_fill(share.memory, share.length, 2);
	ck_assert_uint_ne(page_frame(share.memory), frame);
	ASSERT_PEER_SEES(&share, 2);
	ck_assert(PEER_CALL(child, pattern_matches, share.memory, share.length, 1));
}

TEST(after_a_fork_the_peers_writes_miss_the_child, .runs = 2 * PAGE_KINDS)
{
	struct share share = share_pages(_i / 2);
	struct peer *child = peer_start();

	if (_i % 2)
		ASSERT_OK(PEER_CALL(share.peer, copy_pattern_to, share.permit, 0, share.length, 2));
	else
		PEER_CALL(share.peer, pattern_fill, share.view, share.length, 2);
	ck_assert(pattern_matches(share.memory, share.length, 2));
	ck_assert(PEER_CALL(child, pattern_matches, share.memory, share.length, 1));
}

TEST(a_childs_stores_and_exit_do_not_reach_the_peer)
{
	struct share share = share_warm(LENGTH);
	struct peer *child = peer_start();

	ASSERT_PEER_SEES(&share, 1);
	PEER_CALL(child, pattern_fill, share.memory, LENGTH, 2);
	ASSERT_PEER_SEES(&share, 1);
	peer_exit(child);
	ASSERT_COHERENT(&share, 3);
}

static void *replace_memory(void *memory)
{
	map_over(memory, LENGTH);
	pattern_fill(memory, LENGTH, 2);
	return NULL;
}

TEST(a_change_by_another_thread)
{
	struct share share = share_warm(LENGTH);

	join_thread(start_thread(replace_memory, share.memory));
	ASSERT_PEER_SEES(&share, 2);
}

/* As a debugger sets a breakpoint: the page is copied, though it stays read-only. */
TEST(a_forced_write_by_another_process)
{
	struct peer *owner = peer_start();
	int memory_fd;
	char path[64], *memory, *view;

	memory = PEER_CALL(owner, map_file, PEER_CALL(owner, memory_file, PAGE, 1), PAGE, PROT_READ,
			   MAP_PRIVATE);
	view = attach(get_permit(PEER_CALL(owner, make_range, memory, PAGE, 0600), XRMA_GET_WRITE),
		      0, PAGE, 0);
	ck_assert(pattern_matches(view, PAGE, 1));

	/* With CONFIG_PROC_MEM_FORCE_PTRACE, only a tracer may force a write. */
	ASSERT_SYS(ptrace(PTRACE_SEIZE, owner->pid, NULL, NULL));
	snprintf(path, sizeof(path), "/proc/%d/mem", owner->pid);
	ASSERT_SYS(memory_fd = open(path, O_RDWR));
	ck_assert_int_eq(pwrite(memory_fd, map_pattern(PAGE, 2), PAGE, (off_t)memory), PAGE);
	ck_assert(pattern_matches(view, PAGE, 2));
	ck_assert_int_eq(try_store(view, 0), SIGBUS);
}

struct race {
	atomic_ulong published;
	atomic_ulong checked;
};

#define GENERATIONS 400

static void read_generations(struct race *race, const volatile unsigned long *view, uint64_t permit)
{
	unsigned long published, seen;

	do {
		published = atomic_load(&race->published);
		if (published % 2)
			seen = *view;
		else
			ASSERT_OK(xrma_read(permit, 0, &seen, sizeof(seen)));
		if (seen < published)
			ck_abort_msg("read generation %lu after %lu", seen, published);
		atomic_store(&race->checked, published);
		sched_yield();
	} while (published < GENERATIONS);
}

/* Each generation is a page of a file, so one that is stale keeps its old number. */
TEST(a_reader_never_sees_a_page_that_mmap_has_replaced)
{
	struct race *race = map_shared(sizeof(*race));
	struct share share = share_warm(PAGE);
	int fd = memory_file(PAGE, 1);

	PEER_BEGIN(share.peer, read_generations, race, (void *)share.view, share.permit);
	for (unsigned long generation = 1; generation <= GENERATIONS; generation++) {
		off_t offset = (off_t)(generation * PAGE);

		ASSERT_SYS(pwrite(fd, &generation, sizeof(generation), offset));
		ASSERT_SYS(
			mmap(share.memory, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, offset));
		atomic_store(&race->published, generation);
		while (atomic_load(&race->checked) + 3 < generation && !peer_is_done(share.peer))
			sched_yield();
	}
	peer_result(share.peer);
	ck_assert_uint_ge(OWN_COUNTER(INVALIDATIONS), GENERATIONS / 10);
}
