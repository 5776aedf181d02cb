// SPDX-License-Identifier: MIT
/* Who shares what, and who may see that */
#include <sys/prctl.h>

#include "helpers/helpers.h"

#define LIST(kind, process, records) \
	xrma_list(XRMA_LIST_##kind, process, records, sizeof((records)[0]), ARRAY_SIZE(records))

/* Its serial is 0 if the caller does not see it. */
static struct xrma_process_info find_process(pid_t pid)
{
	struct xrma_process_info processes[16];
	int count = LIST(PROCESSES, 0, processes);

	ck_assert(count > 0 && count <= (int)ARRAY_SIZE(processes));
	for (int i = 0; i < count; i++)
		if (processes[i].pid == pid)
			return processes[i];
	return (struct xrma_process_info){ 0 };
}

TEST(a_process_is_listed_from_its_open_to_its_exit)
{
	struct peer *peer = peer_start_as(USER_ALICE);
	struct xrma_process_info process;
	pid_t pid = peer->pid;

	ck_assert_uint_eq(find_process(pid).serial, 0);
	ASSERT_OK(PEER_CALL(peer, prctl, PR_SET_NAME, "fifteen-letters"));
	PEER_CALL(peer, open_device);
	process = find_process(pid);
	ck_assert_uint_ne(process.serial, 0);
	ck_assert_uint_eq(process.uid, USER_ALICE);
	ck_assert_str_eq(process.name, "fifteen-letters");
	ck_assert_uint_eq(process.sigbus_reason, 0);

	peer_exit(peer);
	ck_assert_uint_eq(find_process(pid).serial, 0);
	ASSERT_ERROR(xrma_counters(process.serial, 0, NULL, 0), ENOENT);
}

TEST(both_sides_see_a_permit_and_neither_sees_an_id)
{
	struct import import = import_from(peer_start_as(USER_ALICE), 3 * PAGE, 0);
	uint64_t owner = find_process(import.owner->pid).serial;
	struct xrma_permit_info held[2], granted[2];
	struct xrma_segment_info segments[2];

	attach(import.permit, 0, PAGE, 0);
	ck_assert_int_eq(LIST(SEGMENTS, owner, segments), 1);
	ck_assert_uint_eq(segments->address, (uintptr_t)import.memory);
	ck_assert_uint_eq(segments->length, 3 * PAGE);
	ck_assert_uint_eq(segments->mode, 0666);
	ck_assert_uint_eq(segments->flags, 0);
	ASSERT_ERROR(try_get(segments->serial, 0), ENOENT);

	ck_assert_int_eq(LIST(PERMITS, 0, held), 1);
	ck_assert_uint_eq(held->segment, segments->serial);
	ck_assert_uint_eq(held->attachments, 2);
	ck_assert_uint_eq(held->attached_bytes, 4 * PAGE);
	ck_assert_uint_eq(held->flags, XRMA_PERMIT_WRITE);
	ck_assert_int_eq(held->owner_pid, import.owner->pid);
	ck_assert_uint_eq(held->owner_uid, USER_ALICE);
	ck_assert_int_eq(held->holder_pid, getpid());
	ck_assert_uint_eq(held->holder_uid, 0);
	ck_assert_int_eq(LIST(PEERS, owner, granted), 1);
	ck_assert_mem_eq(granted, held, sizeof(*held));
	ck_assert_int_eq(LIST(PEERS, 0, granted), 0);

	ASSERT_OK(xrma_detach(import.view));
	ASSERT_OK(PEER_CALL(import.owner, xrma_remove, import.segment));
	ck_assert_int_eq(LIST(PEERS, owner, granted), 0);
	ck_assert_int_eq(LIST(PERMITS, 0, held), 1);
	ck_assert_uint_eq(held->flags, XRMA_PERMIT_WRITE | XRMA_PERMIT_GONE);
	ck_assert_uint_eq(held->attached_bytes, PAGE);
}

static bool may_inspect(pid_t pid, uint64_t serial)
{
	int expected = find_process(pid).serial ? 0 : -ENOENT;
	int counters = xrma_counters(serial, 0, NULL, 0);

	ck_assert_int_eq(counters < 0 ? counters : 0, expected);
	for (int kind = XRMA_LIST_SEGMENTS; kind <= XRMA_LIST_PERMITS; kind++)
		ck_assert_int_eq(xrma_list(kind, serial, NULL, 8, 0), expected);
	return !expected;
}

TEST(a_user_sees_only_its_own_dumpable_processes)
{
	struct peer *target = peer_start_as(USER_ALICE), *alice = peer_start_as(USER_ALICE);
	struct peer *bob = peer_start_as(USER_BOB);
	uint64_t serial;

	PEER_CALL(target, xrma_fd);
	serial = find_process(target->pid).serial;
	ck_assert(PEER_CALL(alice, may_inspect, target->pid, serial));
	ck_assert(!PEER_CALL(bob, may_inspect, target->pid, serial));

	ASSERT_OK(PEER_CALL(target, prctl, PR_SET_DUMPABLE, 0));
	ck_assert(!PEER_CALL(alice, may_inspect, target->pid, serial));
	ck_assert(PEER_CALL(target, may_inspect, target->pid, serial));
	ck_assert(may_inspect(target->pid, serial));
}

static uint64_t descriptor_field(const char *key, pid_t pid, int fd)
{
	return read_field(key, "/proc/%d/fdinfo/%d", pid, fd);
}

static pid_t start_idle_child(void)
{
	pid_t child = fork();

	while (!child)
		pause();
	return child;
}

TEST(an_inherited_descriptor_names_its_opener_and_says_when_that_has_ended, .runs = 2)
{
	struct peer *rank = peer_start();
	int fd = PEER_CALL(rank, open, _i ? "/dev/xpmem" : XRMA_DEVICE_PATH, O_RDWR);
	pid_t pid = rank->pid, child = PEER_CALL(rank, start_idle_child);

	ck_assert_uint_eq(descriptor_field("xrma_serial", child, fd), find_process(pid).serial);
	ck_assert_uint_eq(descriptor_field("xrma_ended", child, fd), 0);
	peer_kill(rank);
	AWAIT(descriptor_field("xrma_ended", child, fd) == 1);
	ck_assert_uint_eq(descriptor_field("xrma_pid", child, fd), pid);
	ck_assert_uint_eq(find_process(pid).serial, 0);
	ASSERT_SYS(kill(child, SIGKILL));
}

TEST(a_serial_gives_the_counters_of_another_process)
{
	struct share share = share_warm(PAGE);
	uint64_t values[XRMA_COUNTER_COUNT];

	ck_assert_int_gt(xrma_counters(find_process(share.peer->pid).serial, 0, values,
				       ARRAY_SIZE(values)),
			 0);
	for (int i = 0; i < XRMA_COUNTER_COUNT; i++)
		ck_assert_uint_eq(values[i], PEER_CALL(share.peer, own_counter, i));
}

TEST(records_are_cut_or_padded_and_never_overrun)
{
	struct {
		struct xrma_segment_info known;
		char future[32];
	} wide[3];
	uint64_t narrow[4] = { 0 };

	for (int i = 0; i < 3; i++)
		make_whole(0640);
	memset(wide, 0xff, sizeof(wide));
	ck_assert_int_eq(xrma_list(XRMA_LIST_SEGMENTS, 0, wide, sizeof(*wide), 2), 3);
	ck_assert_uint_eq(wide[1].known.mode, 0640);
	ck_assert(wide[1].known.flags & XRMA_MAKE_WHOLE);
	ck_assert(all_bytes_are(wide[1].future, sizeof(wide->future), 0));
	ck_assert(all_bytes_are(&wide[2], sizeof(*wide), 0xff));

	ck_assert_int_eq(LIST(SEGMENTS, 0, narrow), 3);
	ck_assert_uint_eq(narrow[1], wide[1].known.serial);
	ck_assert_uint_eq(narrow[3], 0);
	ck_assert_int_eq(xrma_list(XRMA_LIST_SEGMENTS, 0, narrow, 8, SIZE_MAX), 3);
}

TEST(a_long_list_is_complete)
{
	static uint64_t serials[1500];

	for (size_t i = 0; i < ARRAY_SIZE(serials); i++)
		make_range(serials, i + 1, 0600);
	ck_assert_int_eq(LIST(SEGMENTS, 0, serials), ARRAY_SIZE(serials));
	for (size_t i = 0; i < ARRAY_SIZE(serials); i++)
		if (!serials[i] || memmem(serials, i * 8, &serials[i], 8))
			ck_abort_msg("record %zu is missing or repeated", i);
}

TEST(a_senseless_list_is_refused)
{
	char records[8192];

	make_whole(0600);
	ASSERT_ERROR(xrma_list(XRMA_LIST_PERMITS + 1, 0, records, 8, 1), EOPNOTSUPP);
	ASSERT_ERROR(xrma_list(XRMA_LIST_SEGMENTS, 0, records, 7, 1), EINVAL);
	ASSERT_ERROR(xrma_list(XRMA_LIST_SEGMENTS, 0, records, 4097, 1), EINVAL);
	ASSERT_ERROR(xrma_list(XRMA_LIST_PROCESSES, 1, records, 8, 1), EINVAL);
	ASSERT_ERROR(xrma_list(XRMA_LIST_SEGMENTS, UNKNOWN_ID, records, 8, 1), ENOENT);
	ASSERT_ERROR(xrma_list(XRMA_LIST_SEGMENTS, 0, NULL, 8, 1), EFAULT);
}

static void assert_explained(const struct import *import, char *address, enum xrma_counter reason)
{
	struct xrma_process_info self;

	ck_assert_int_eq(try_store(address, 0), SIGBUS);
	ck_assert_uint_eq(own_counter(reason), 1);
	self = find_process(getpid());
	ck_assert_uint_eq(self.sigbus_reason, reason);
	ck_assert_uint_eq(self.sigbus_address / PAGE, (uintptr_t)address / PAGE);
	ck_assert_int_eq(self.sigbus_owner_pid, import->owner->pid);
}

TEST(the_last_sigbus_is_explained)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);
	struct peer *owner = import.owner;
	char *memory = import.memory;

	ASSERT_OK(PEER_CALL(owner, munmap, memory, PAGE));
	ASSERT_OK(PEER_CALL(owner, mprotect, memory + PAGE, PAGE, PROT_READ));
	PEER_CALL(owner, mmap, memory + 2 * PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED,
		  PEER_CALL(owner, memfd_create, "empty", 0), 0);
	assert_explained(&import, import.view + 1, XRMA_COUNTER_SIGBUS_HOLE);
	assert_explained(&import, import.view + PAGE, XRMA_COUNTER_SIGBUS_DENIED);
	assert_explained(&import, import.view + 2 * PAGE, XRMA_COUNTER_SIGBUS_BACKING);
	ASSERT_OK(PEER_CALL(owner, xrma_remove, import.segment));
	assert_explained(&import, import.view + 3 * PAGE, XRMA_COUNTER_SIGBUS_GONE);
}
