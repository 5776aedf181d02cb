// SPDX-License-Identifier: MIT
/* Counters of a process and of the node */
#include <dirent.h>

#include "helpers/helpers.h"

#define LENGTH (32 * PAGE)

static void assert_levels(uint64_t segments, uint64_t permits, uint64_t attachments)
{
	ck_assert_uint_eq(OWN_COUNTER(SEGMENTS), segments);
	ck_assert_uint_eq(OWN_COUNTER(PERMITS), permits);
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), attachments);
}

TEST(levels_follow_the_objects_of_their_own_process)
{
	struct share share = share_warm(LENGTH);

	PEER_CALL(share.peer, attach, share.permit, 0, 1, 0);
	assert_levels(1, 0, 0);
	PEER_CALL(share.peer, assert_levels, 0, 1, 2);
	ck_assert_uint_eq(NODE_COUNTER(PROCESSES), 2);
	ck_assert_uint_eq(NODE_COUNTER(ATTACHMENTS), 2);

	ASSERT_OK(xrma_remove(share.segment));
	assert_levels(0, 0, 0);
	PEER_CALL(share.peer, assert_levels, 0, 1, 2);
	ASSERT_OK(PEER_CALL(share.peer, xrma_release, share.permit));
	PEER_CALL(share.peer, assert_levels, 0, 0, 0);
	ck_assert_uint_eq(PEER_COUNTER(share.peer, ATTACHES), 2);
}

TEST(each_total_is_counted_on_its_own_side)
{
	struct share share = share_warm(LENGTH);

	ASSERT_PEER_SEES(&share, 1);
	ASSERT_SYS(munmap(share.memory, LENGTH));
	for (int i = XRMA_COUNTER_ATTACHES; i < XRMA_COUNTER_COUNT; i++) {
		bool in_owner = i == XRMA_COUNTER_WALKED_PAGES || i == XRMA_COUNTER_INVALIDATIONS;
		bool in_peer = i <= XRMA_COUNTER_COPIED_BYTES && i != XRMA_COUNTER_HUGE_MAPPINGS;

		ck_assert_msg(!!own_counter(i) == in_owner, "the owner's %s", counter_name(i));
		ck_assert_msg(!!PEER_CALL(share.peer, own_counter, i) == in_peer, "the peer's %s",
			      counter_name(i));
	}
}

TEST(the_node_keeps_the_totals_of_processes_that_have_gone)
{
	uint64_t before[XRMA_COUNTER_COUNT], peers[XRMA_COUNTER_COUNT];
	struct share share;

	for (int i = 0; i < XRMA_COUNTER_COUNT; i++)
		before[i] = node_counter(i);
	share = share_warm(LENGTH);
	ASSERT_PEER_SEES(&share, 1);
	for (int i = 0; i < XRMA_COUNTER_COUNT; i++)
		peers[i] = PEER_CALL(share.peer, own_counter, i);
	peer_exit(share.peer);
	for (int i = XRMA_COUNTER_ATTACHES; i < XRMA_COUNTER_COUNT; i++)
		ck_assert_uint_eq(node_counter(i), before[i] + peers[i] + own_counter(i));
}

TEST(sysfs_and_the_ioctl_agree_for_any_user)
{
	struct share share = share_warm(LENGTH);
	uint64_t values[XRMA_COUNTER_COUNT];
	DIR *directory = opendir("/sys/class/misc/xrma/counters");
	int files = 0;

	pin(share.memory, LENGTH);
	become_user(USER_BOB, USER_BOB);
	ck_assert_int_eq(xrma_counters(0, XRMA_COUNTERS_NODE, values, ARRAY_SIZE(values)),
			 XRMA_COUNTER_COUNT);
	for (int i = 0; i < XRMA_COUNTER_COUNT; i++)
		ck_assert_msg(values[i] == node_counter(i), "%s differs", counter_name(i));
	for (struct dirent *entry; (entry = readdir(directory));)
		files += entry->d_name[0] != '.';
	ck_assert_int_eq(files, XRMA_COUNTER_COUNT);
}

TEST(older_and_newer_programs_get_what_fits)
{
	uint64_t values[XRMA_COUNTER_COUNT + 1];

	make_whole(0600);
	memset(values, 0xff, sizeof(values));
	ck_assert_int_eq(xrma_counters(0, 0, NULL, 0), XRMA_COUNTER_COUNT);
	ck_assert_int_eq(xrma_counters(0, 0, values, 2), XRMA_COUNTER_COUNT);
	ck_assert_uint_eq(values[XRMA_COUNTER_SEGMENTS], 1);
	ck_assert_uint_eq(values[2], UINT64_MAX);
	ck_assert_int_eq(xrma_counters(0, 0, values, SIZE_MAX), XRMA_COUNTER_COUNT);
	ck_assert_uint_eq(values[XRMA_COUNTER_COUNT - 1], 0);
	ck_assert_uint_eq(values[XRMA_COUNTER_COUNT], UINT64_MAX);

	ASSERT_ERROR(xrma_counters(0, 0, NULL, 1), EFAULT);
	ASSERT_ERROR(xrma_counters(UNKNOWN_ID, 0, values, 1), ENOENT);
	ASSERT_ERROR(xrma_counters(1, XRMA_COUNTERS_NODE, values, 1), EINVAL);
}
