// SPDX-License-Identifier: MIT
/* /proc/xpmem */
#include <sys/prctl.h>

#include "helpers/helpers.h"
#include "helpers/xpmem_device.h"

#define SUM_FILE "/proc/xpmem/global_pages"
#define PROCESS_FILE "/proc/xpmem/%d"

static void assert_sum_is(int pages)
{
	char text[128], expected[128];

	snprintf(expected, sizeof(expected),
		 "all pages pinned by XPMEM: %d\nall pages unpinned by XPMEM: 0\n", pages);
	ck_assert_int_gt(read_text(text, sizeof(text), SUM_FILE), 0);
	ck_assert_str_eq(text, expected);
}

static void assert_process_has(pid_t pid, int pages)
{
	char text[64], expected[64];

	snprintf(expected, sizeof(expected), "pages pinned by XPMEM: %d\n", pages);
	ck_assert_int_gt(read_text(text, sizeof(text), PROCESS_FILE, pid), 0);
	ck_assert_str_eq(text, expected);
}

/* The length of its file, or a negative errno value */
static int try_read(pid_t pid)
{
	char text[64];

	return (int)read_text(text, sizeof(text), PROCESS_FILE, pid);
}

static int open_xpmem(void)
{
	int fd;

	ASSERT_SYS(fd = open(XPMEM_DEVICE, O_RDWR));
	return fd;
}

static void pin_pages(int pages)
{
	pin(map_small(pages * PAGE, 1), pages * PAGE);
}

TEST(a_process_has_a_file_from_its_first_open_to_its_last_close)
{
	int first, second;

	ASSERT_ERROR(try_read(getpid()), ENOENT);
	first = open_xpmem();
	assert_process_has(getpid(), 0);
	second = open_device();
	close(first);
	peer_exit(peer_start());
	assert_process_has(getpid(), 0);
	close(second);
	ASSERT_ERROR(try_read(getpid()), ENOENT);
	open_xpmem();
	assert_process_has(getpid(), 0);
}

TEST(each_user_sees_only_their_own_pages)
{
	struct peer *alice = peer_start_as(USER_ALICE), *her_shell = peer_start_as(USER_ALICE);
	struct peer *bob = peer_start_as(USER_BOB);

	assert_sum_is(0);
	PEER_CALL(alice, pin_pages, 3);
	PEER_CALL(bob, pin_pages, 1);
	PEER_CALL(her_shell, assert_process_has, alice->pid, 3);
	PEER_CALL(her_shell, assert_sum_is, 3);
	ASSERT_ERROR(PEER_CALL(bob, try_read, alice->pid), EACCES);
	PEER_CALL(bob, assert_sum_is, 1);
	assert_process_has(bob->pid, 1);
	assert_sum_is(4);

	ASSERT_OK(PEER_CALL(alice, prctl, PR_SET_DUMPABLE, 0));
	ck_assert_int_eq(PEER_CALL(her_shell, try_read, alice->pid), 0);
	PEER_CALL(her_shell, assert_sum_is, 0);
	peer_exit(alice);
	assert_sum_is(1);
}

static pid_t fork_a_sleeper(void)
{
	pid_t child = fork();

	if (!child)
		exec_sleeper();
	return child;
}

TEST(the_file_goes_with_its_process_though_a_child_has_the_descriptor)
{
	struct peer *rank = peer_start();
	pid_t pid = rank->pid, child;

	PEER_CALL(rank, open_xpmem);
	child = PEER_CALL(rank, fork_a_sleeper);
	assert_process_has(pid, 0);
	peer_kill(rank);
	ASSERT_ERROR(try_read(pid), ENOENT);
	ASSERT_SYS(kill(child, SIGKILL));
}

TEST(a_program_takes_over_the_file_of_the_one_that_it_replaced)
{
	pid_t child = start_child();

	if (!child) {
		open_xpmem();
		execlp("sh", "sh", "-c",
		       "! grep -q . /proc/xpmem/$$ && exec 9<" XPMEM_DEVICE
		       " && grep -q pinned /proc/xpmem/$$",
		       NULL);
		_exit(1);
	}
	reap_success(child);
	ASSERT_ERROR(try_read(child), ENOENT);
}

TEST(a_file_that_is_open_outlives_its_process)
{
	struct peer *rank = peer_start();
	char path[32], text[64];
	int fd;

	PEER_CALL(rank, open_xpmem);
	snprintf(path, sizeof(path), PROCESS_FILE, rank->pid);
	ASSERT_SYS(fd = open(path, O_RDONLY));
	peer_exit(rank);
	ASSERT_ERRNO(read(fd, text, sizeof(text)), EIO);
}
