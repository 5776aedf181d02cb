// SPDX-License-Identifier: MIT
/* Who gets a permit, and what a permit allows */
#include <grp.h>
#include <sys/personality.h>

#include "helpers/helpers.h"

#define USER_CAROL 1003

static void join_group(gid_t group)
{
	ASSERT_SYS(setgroups(1, &group));
	ASSERT_SYS(setresgid(USER_CAROL, USER_CAROL, USER_CAROL));
	ASSERT_SYS(setresuid(USER_CAROL, USER_CAROL, USER_CAROL));
}

/* The read and write bits that the caller is given, as one octal digit */
static int rights_to(uint64_t segment)
{
	int reading = try_get(segment, 0), writing = try_get(segment, XRMA_GET_WRITE);

	ck_assert(!reading || reading == -EACCES);
	ck_assert(!writing || writing == -EACCES);
	return (reading ? 0 : 4) | (writing ? 0 : 2);
}

/* A writable permit reads too, so it needs both bits. */
static int rights_in(unsigned int digit)
{
	return digit & 4 ? (int)digit & 6 : 0;
}

TEST(mode_bits_count_as_a_files_do)
{
	static const unsigned int modes[] = { 0,    0600, 0400, 0200, 0640, 0660, 0604,
					      0606, 0066, 0460, 0620, 0111, 0777 };
	struct peer *owner = peer_start_as(USER_ALICE), *same = peer_start_as(USER_ALICE);
	struct peer *group = peer_start(), *member = peer_start(), *other = peer_start_as(USER_BOB);
	char *memory = PEER_CALL(owner, map_anonymous, PAGE);

	PEER_CALL(group, become_user, USER_BOB, USER_ALICE);
	PEER_CALL(member, join_group, USER_ALICE);
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		uint64_t segment = PEER_CALL(owner, make_range, memory, PAGE, modes[i]);

		ck_assert_int_eq(PEER_CALL(same, rights_to, segment), rights_in(modes[i] >> 6));
		ck_assert_int_eq(PEER_CALL(group, rights_to, segment), rights_in(modes[i] >> 3));
		ck_assert_int_eq(PEER_CALL(member, rights_to, segment), rights_in(modes[i] >> 3));
		ck_assert_int_eq(PEER_CALL(other, rights_to, segment), rights_in(modes[i]));
		/* Root is just another user. */
		ck_assert_int_eq(rights_to(segment), rights_in(modes[i]));
	}
}

TEST(the_effective_user_at_each_call_counts)
{
	uint64_t roots = make_range(map_anonymous(PAGE), PAGE, 0600), alices;

	ASSERT_SYS(seteuid(USER_ALICE));
	alices = make_range(map_anonymous(PAGE), PAGE, 0600);
	ck_assert_int_eq(rights_to(roots), 0);
	ck_assert_int_eq(rights_to(alices), 6);
	ASSERT_SYS(seteuid(0));
	ck_assert_int_eq(rights_to(roots), 6);
	ck_assert_int_eq(rights_to(alices), 0);
}

TEST(a_whole_address_space_is_closed_to_other_users_whatever_its_mode)
{
	struct peer *owner = peer_start_as(USER_ALICE), *same = peer_start_as(USER_ALICE);
	struct peer *group = peer_start(), *other = peer_start_as(USER_BOB);
	uint64_t segment = PEER_CALL(owner, make_whole, 0666);

	PEER_CALL(group, become_user, USER_BOB, USER_ALICE);
	ck_assert_int_eq(PEER_CALL(same, rights_to, segment), 6);
	ck_assert_int_eq(PEER_CALL(group, rights_to, segment), 0);
	ck_assert_int_eq(PEER_CALL(other, rights_to, segment), 0);
	ck_assert_int_eq(rights_to(segment), 0);
	ck_assert_int_eq(PEER_CALL(same, rights_to, PEER_CALL(owner, make_whole, 0466)), 4);
}

TEST(the_administrator_can_let_the_mode_decide)
{
	struct peer *other = peer_start_as(USER_BOB);

	change_parameter("share_whole", 1);
	ck_assert(query().out_features & XRMA_FEATURE_SHARE_WHOLE);
	ck_assert_int_eq(PEER_CALL(other, rights_to, make_whole(0666)), 6);
	ck_assert_int_eq(PEER_CALL(other, rights_to, make_whole(0644)), 4);
	ck_assert_int_eq(PEER_CALL(other, rights_to, make_whole(0600)), 0);
}

TEST(only_the_administrator_can_change_parameters)
{
	static const char *const names[] = { "share_whole",	 "huge_mappings",
					     "max_segments",	 "max_permits",
					     "max_pins",	 "max_pinned_regions",
					     "max_pinned_bytes", "max_cache_bytes" };

	ASSERT_ERROR(write_text("0", "/sys/module/xrma/parameters/xpmem"), EACCES);
	ASSERT_ERROR(write_text("many", "/sys/module/xrma/parameters/max_pins"), EINVAL);
	become_user(USER_ALICE, USER_ALICE);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		ASSERT_ERROR(write_text("1", "/sys/module/xrma/parameters/%s", names[i]), EACCES);
}

/* A writable attachment has filled the cache with writable translations. */
TEST(a_read_only_attachment_cannot_write_or_be_made_to, .runs = 4)
{
	struct peer *owner = peer_start();
	char *memory = PEER_CALL(owner, (_i & 2 ? map_thp : map_small), HUGE_PAGE, 1), *view;
	uint64_t segment = PEER_CALL(owner, make_range, memory, HUGE_PAGE, 0600);
	uint64_t writable = get_permit(segment, XRMA_GET_WRITE), read_only = get_permit(segment, 0);
	int self;

	pattern_fill(attach(writable, 0, HUGE_PAGE, 0), HUGE_PAGE, 2);
	view = _i & 1 ? attach(writable, 0, HUGE_PAGE, XRMA_ATTACH_READ_ONLY) :
			attach(read_only, 0, HUGE_PAGE, 0);
	ck_assert_int_eq(try_store(view, 0), SIGSEGV);
	ck_assert(pattern_matches(view, HUGE_PAGE, 2));
	ck_assert_int_eq(try_store(view, 0), SIGSEGV);
	ASSERT_ERRNO(mprotect(view, HUGE_PAGE, READ_WRITE), EACCES);
	ASSERT_ERRNO(pread(memory_file(PAGE, 3), view, PAGE, 0), EFAULT);
	ASSERT_ERROR(xrma_read(writable, PAGE, view, PAGE), EFAULT);
	ASSERT_ERROR(copy_pattern_to(read_only, 0, PAGE, 3), EACCES);
	ASSERT_SYS(self = open("/proc/self/mem", O_RDWR));
	ASSERT_ERRNO(pwrite(self, "", 1, (off_t)view), EIO);
	ck_assert(PEER_CALL(owner, pattern_matches, memory, HUGE_PAGE, 2));
}

TEST(mprotect_in_the_peer_gains_nothing_over_the_owners_protection, .runs = 2)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, (_i ? map_thp : map_small)(HUGE_PAGE, 1), HUGE_PAGE);

	ASSERT_COHERENT(&share, 2);
	ASSERT_SYS(mprotect(share.memory, HUGE_PAGE, PROT_READ));
	ASSERT_PEER_SEES(&share, 2);
	ASSERT_OK(PEER_CALL(peer, mprotect, share.view, HUGE_PAGE, PROT_READ));
	ASSERT_OK(PEER_CALL(peer, mprotect, share.view, HUGE_PAGE, READ_WRITE));
	ck_assert_int_eq(PEER_CALL(peer, try_store, share.view, 0), SIGBUS);
	ck_assert(pattern_matches(share.memory, HUGE_PAGE, 2));
}

TEST(a_file_that_the_owner_may_only_read_cannot_be_written)
{
	struct peer *peer = peer_start();
	int fd = disk_file(PAGE, 1);
	struct share share = share_with(peer, map_file(fd, PAGE, PROT_READ, MAP_SHARED), PAGE);

	/* The page is dirty, and writable elsewhere. */
	pattern_fill(map_file(fd, PAGE, READ_WRITE, MAP_SHARED), PAGE, 2);
	ASSERT_PEER_SEES(&share, 2);
	ck_assert_int_eq(PEER_CALL(peer, try_store, share.view, 0), SIGBUS);
	ASSERT_ERROR(PEER_CALL(peer, copy_pattern_to, share.permit, 0, PAGE, 3), ENXIO);
	ck_assert(disk_matches(fd, PAGE, 2));
}

TEST(memory_that_the_owner_may_only_execute_cannot_be_read)
{
	struct share share = share_warm(PAGE);

	ASSERT_SYS(mprotect(share.memory, PAGE, PROT_EXEC));
	ck_assert_int_eq(PEER_CALL(share.peer, try_load, share.view), SIGBUS);
}

TEST(an_attachment_is_never_executable)
{
	struct import import = import_from(peer_start(), PAGE, 0);

	ASSERT_ERRNO(mprotect(import.view, PAGE, PROT_READ | PROT_EXEC), EACCES);
}

static bool is_executable(const void *address)
{
	char maps[16 * KIB], start[32], *line;

	ck_assert_int_gt(read_text(maps, sizeof(maps), "/proc/self/maps"), 0);
	snprintf(start, sizeof(start), "\n%lx-", (uintptr_t)address);
	line = strstr(maps, start);
	ck_assert_ptr_nonnull(line);
	return strchr(line, ' ')[3] == 'x';
}

TEST(an_attachment_is_not_executable_where_reading_implies_it)
{
	ASSERT_SYS(personality(READ_IMPLIES_EXEC));
	ck_assert(!is_executable(import_from(peer_start(), PAGE, 0).view));
}

TEST(a_fault_maps_nothing_around_its_attachment)
{
	struct import import = import_from(peer_start(), 3 * PAGE, 0);
	char *hole = find_hole(3 * PAGE);
	void *view;

	ASSERT_OK(xrma_attach_at(import.permit, PAGE, PAGE, 0, hole + PAGE, &view));
	ck_assert(pattern_matches_from(view, PAGE, 1, PAGE));
	ck_assert_int_eq(try_load(hole), SIGSEGV);
	ck_assert_int_eq(try_load(hole + 2 * PAGE), SIGSEGV);
}
