// SPDX-License-Identifier: MIT
/* What helps to explain a failed job: the kernel's log, and debuggers */
#include <sys/prctl.h>

#include "helpers/helpers.h"

#define LENGTH (4 * PAGE)
#define LINE 1024

static int open_log(void)
{
	int log;

	ASSERT_SYS(log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK));
	ASSERT_SYS(lseek(log, 0, SEEK_END));
	return log;
}

/* Returns how many new lines tell of a SIGBUS, and the last of them in `line`. */
static int read_sigbus_lines(int log, char line[LINE])
{
	char record[LINE];
	ssize_t length;
	int count = 0;

	while ((length = read(log, record, sizeof(record) - 1)) > 0) {
		record[length] = '\0';
		if (strstr(record, ";xrma: SIGBUS")) {
			strcpy(line, strchr(record, ';') + 1);
			count++;
		}
	}
	return count;
}

static void take_name(const char *name)
{
	ASSERT_SYS(prctl(PR_SET_NAME, name));
}

static const struct {
	const char *name, *logged;
} names[] = {
	{ "rank 0", "rank 0" },
	{ "a\"\n\033[2J\\\xc2\x9b", "a???[2J???" },
};

TEST(a_sigbus_is_logged_with_both_processes, .runs = ARRAY_SIZE(names))
{
	struct import import = import_from(peer_start(), LENGTH, 0);
	char line[LINE], expected[LINE];
	int log = open_log();

	take_name(names[_i].name);
	PEER_CALL(import.owner, take_name, names[_i].name);
	ASSERT_OK(PEER_CALL(import.owner, munmap, import.memory, LENGTH));
	/* Earlier tests may have used up the rate limit. */
	AWAIT(try_store(import.view + PAGE, 1) == SIGBUS && read_sigbus_lines(log, line));

	snprintf(expected, sizeof(expected),
		 "xrma: SIGBUS: pid %d \"%s\", store at %p, which is %p of owner pid %d \"%s\": "
		 "the owner has nothing mapped there\n",
		 getpid(), names[_i].logged, import.view + PAGE, import.memory + PAGE,
		 import.owner->pid, names[_i].logged);
	ck_assert_str_eq(line, expected);
}

TEST(a_storm_of_sigbus_cannot_fill_the_log)
{
	struct import import = import_from(peer_start(), LENGTH, 0);
	double start = seconds_now();
	int log = open_log();
	char line[LINE];

	peer_exit(import.owner);
	for (int i = 0; i < 200; i++)
		ck_assert_int_eq(try_load(import.view), SIGBUS);
	/* Ten lines in each five seconds that have begun */
	ck_assert_int_le(read_sigbus_lines(log, line), 10 * (2 + (seconds_now() - start) / 5));
}

static int open_memory_of(const struct peer *peer)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/mem", peer->pid);
	ASSERT_SYS(fd = open(path, O_RDWR));
	return fd;
}

TEST(a_debugger_reads_and_writes_an_attachment, .runs = 2)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_small(LENGTH, 1), LENGTH);
	char *buffer = map_anonymous(LENGTH);
	int fd = open_memory_of(peer);

	if (_i)
		swap_out(share.memory, LENGTH);
	ck_assert_int_eq(pread(fd, buffer, LENGTH - 7, (off_t)share.view + 3), LENGTH - 7);
	ck_assert(pattern_matches_from(buffer, LENGTH - 7, 1, 3));
	ck_assert_int_eq(pwrite(fd, map_pattern(LENGTH, 2), LENGTH, (off_t)share.view), LENGTH);
	ck_assert(pattern_matches(share.memory, LENGTH, 2));
}

TEST(a_debugger_gets_no_more_than_the_peer_would)
{
	struct share share = share_warm(LENGTH);
	char *read_only = PEER_CALL(share.peer, attach, share.permit, 0, PAGE,
				    XRMA_ATTACH_READ_ONLY);
	off_t view = (off_t)share.view, page = (off_t)PAGE;
	int fd = open_memory_of(share.peer);
	char byte = 0;

	ASSERT_ERRNO(pwrite(fd, &byte, 1, (off_t)read_only), EIO);
	ASSERT_SYS(mprotect(share.memory + PAGE, PAGE, PROT_READ));
	ASSERT_ERRNO(pwrite(fd, &byte, 1, view + page), EIO);
	ck_assert(pattern_matches(share.memory, LENGTH, 1));
	ASSERT_SYS(mprotect(share.memory + PAGE, PAGE, PROT_NONE));
	ASSERT_ERRNO(pread(fd, &byte, 1, view + page), EIO);
	ASSERT_SYS(munmap(share.memory + 2 * PAGE, PAGE));
	ASSERT_ERRNO(pread(fd, &byte, 1, view + 2 * page), EIO);

	ASSERT_OK(PEER_CALL(share.peer, mprotect, read_only, PAGE, PROT_NONE));
	ASSERT_ERRNO(pread(fd, &byte, 1, (off_t)read_only), EIO);
	ck_assert_int_eq(pread(fd, &byte, 1, view), 1);
	ASSERT_OK(xrma_remove(share.segment));
	ASSERT_ERRNO(pread(fd, &byte, 1, view), EIO);
}

TEST(a_debugger_does_not_wait_for_a_userfaultfd_handler)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(PAGE), PAGE);
	char byte;

	trap_missing_pages(share.memory, PAGE);
	ASSERT_ERRNO(pread(open_memory_of(peer), &byte, 1, (off_t)share.view), EIO);
}

TEST(gdb_prints_and_sets_a_value_in_an_attachment, .tags = "heavy gdb", .timeout = 300)
{
	struct share share = share_warm(LENGTH);
	char command[256], line[LINE];
	bool printed = false;
	FILE *gdb;

	*(int *)share.memory = 123456789;
	snprintf(command, sizeof(command),
		 "gdb -nx -batch --readnever -iex 'set auto-solib-add off' -p %d "
		 "-ex 'print *(int *)%p' -ex 'set *(int *)%p = 42' 2>&1",
		 share.peer->pid, share.view, share.view + PAGE);
	ck_assert_ptr_nonnull(gdb = popen(command, "r"));
	while (fgets(line, sizeof(line), gdb))
		printed |= !strcmp(line, "$1 = 123456789\n");
	ck_assert_int_eq(pclose(gdb), 0);
	ck_assert(printed);
	ck_assert_int_eq(*(int *)(share.memory + PAGE), 42);
}
