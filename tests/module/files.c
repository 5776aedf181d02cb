// SPDX-License-Identifier: MIT
/* A file changes under its mapping, by the act of a third process or of the kernel. */
#include <sys/stat.h>

#include "helpers/helpers.h"

#define LENGTH (32 * PAGE)

static struct share share_file(int fd, int sharing)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_file(fd, LENGTH, READ_WRITE, sharing), LENGTH);

	PEER_CALL(peer, pattern_fill, share.view, LENGTH, 1);
	return share;
}

TEST(truncation_takes_the_pages_away, .runs = 4)
{
	int fd = _i % 2 ? disk_file(LENGTH, 0) : memory_file(LENGTH, 0);
	struct peer *third = peer_start();
	struct share share = share_file(fd, _i / 2 ? MAP_PRIVATE : MAP_SHARED);

	ASSERT_OK(PEER_CALL(third, ftruncate, fd, PAGE));
	ck_assert_int_eq(PEER_CALL(share.peer, try_load, share.view + PAGE), SIGBUS);
	ck_assert_uint_eq(PEER_COUNTER(share.peer, SIGBUS_BACKING), 1);
	ASSERT_ERROR(PEER_CALL(share.peer, copy_pattern_to, share.permit, PAGE, 1, 2), ENXIO);
	ck_assert(PEER_CALL(share.peer, pattern_matches, share.view, PAGE, 1));

	ASSERT_OK(PEER_CALL(third, ftruncate, fd, LENGTH));
	ck_assert(PEER_CALL(share.peer, all_bytes_are, share.view + PAGE, LENGTH - PAGE, 0));
	ASSERT_COHERENT(&share, 2);
}

TEST(a_punched_hole_reads_as_zeros, .runs = 2)
{
	int fd = _i ? disk_file(LENGTH, 0) : memory_file(LENGTH, 0);
	struct peer *third = peer_start();
	struct share share = share_file(fd, MAP_SHARED);

	ASSERT_OK(PEER_CALL(third, fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PAGE,
			    4 * PAGE));
	ck_assert(PEER_CALL(share.peer, pattern_matches, share.view, PAGE, 1));
	ck_assert(PEER_CALL(share.peer, all_bytes_are, share.view + PAGE, 4 * PAGE, 0));
	ASSERT_COHERENT(&share, 2);
}

TEST(a_direct_write_replaces_the_cached_pages)
{
	int fd = disk_file(LENGTH, 0);
	struct share share = share_file(fd, MAP_SHARED);

	ASSERT_SYS(fcntl(fd, F_SETFL, O_DIRECT));
	ck_assert_int_eq(pwrite(fd, map_pattern(LENGTH, 2), LENGTH, 0), LENGTH);
	ASSERT_PEER_SEES(&share, 2);
}

/* Writeback cleans the pages. A store that does not dirty them again never reaches the disk. */
TEST(stores_after_writeback_reach_the_disk)
{
	int fd = disk_file(LENGTH, 0);
	struct share share = share_file(fd, MAP_SHARED);

	ck_assert(disk_matches(fd, LENGTH, 1));
	PEER_CALL(share.peer, pattern_fill, share.view, LENGTH, 2);
	ck_assert(disk_matches(fd, LENGTH, 2));

	ASSERT_PEER_SEES(&share, 2);
	PEER_CALL(share.peer, pattern_fill, share.view, LENGTH, 3);
	ck_assert(disk_matches(fd, LENGTH, 3));

	ASSERT_OK(PEER_CALL(share.peer, copy_pattern_to, share.permit, 0, LENGTH, 4));
	ck_assert(disk_matches(fd, LENGTH, 4));
}

TEST(mprotect_in_the_peer_does_not_hide_a_store_from_writeback)
{
	int fd = disk_file(LENGTH, 0);
	struct share share = share_file(fd, MAP_SHARED);

	ck_assert(disk_matches(fd, LENGTH, 1));
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_OK(PEER_CALL(share.peer, mprotect, share.view, LENGTH, PROT_READ));
	ASSERT_OK(PEER_CALL(share.peer, mprotect, share.view, LENGTH, READ_WRITE));
	PEER_CALL(share.peer, pattern_fill, share.view, LENGTH, 2);
	ck_assert(disk_matches(fd, LENGTH, 2));
}

TEST(stores_reach_the_disk_though_the_owner_is_killed)
{
	int fd = disk_file(LENGTH, 1);
	struct peer *owner = peer_start();
	char *memory = PEER_CALL(owner, map_file, fd, LENGTH, READ_WRITE, MAP_SHARED);
	uint64_t segment = PEER_CALL(owner, make_range, memory, LENGTH, 0600);

	pattern_fill(attach(get_permit(segment, XRMA_GET_WRITE), 0, LENGTH, 0), LENGTH, 2);
	peer_kill(owner);
	ck_assert(disk_matches(fd, LENGTH, 2));
}

TEST(attached_file_pages_can_be_evicted)
{
	int fd = disk_file(LENGTH, 0);
	struct share share = share_file(fd, MAP_SHARED);
	unsigned char cached;

	ASSERT_SYS(fsync(fd));
	ASSERT_PEER_SEES(&share, 1);
	AWAIT((page_out(share.memory, LENGTH),
	       !mincore(share.memory, PAGE, &cached) && !(cached & 1)));
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_COHERENT(&share, 2);
}

TEST(loads_dirty_no_file)
{
	int fd = disk_file(LENGTH, 1);
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_file(fd, LENGTH, READ_WRITE, MAP_SHARED), LENGTH);
	const struct timespec long_ago[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	struct stat status;

	ASSERT_SYS(futimens(fd, long_ago));
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_SYS(fstat(fd, &status));
	ck_assert_int_eq(status.st_mtime, 1);

	ck_assert_int_eq(PEER_CALL(peer, try_store, share.view, 0), 0);
	ASSERT_SYS(fstat(fd, &status));
	ck_assert_int_gt(status.st_mtime, 1);
}

TEST(a_seal_against_writing_holds_for_peers)
{
	int fd = memory_file(LENGTH, 0);
	struct share share = share_file(fd, MAP_SHARED);

	ASSERT_SYS(mmap(share.memory, LENGTH, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0));
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_SYS(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
	ck_assert_int_eq(PEER_CALL(share.peer, try_store, share.view, 0), SIGBUS);
}
