/* SPDX-License-Identifier: MIT */
/*
 * Helpers for Check tests. One that cannot do its job fails the test, so callers need not check.
 */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <check.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/types.h>
#include <unistd.h>

#include <xrma.h>

#include "peer.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

/*
 * main.c supplies main(). It runs each TEST in a process of its own, and then fails it if the
 * module's levels do not fall back. Arguments are shell patterns for FILE/NAME; CK_INCLUDE_TAGS,
 * CK_EXCLUDE_TAGS and CK_TIMEOUT_MULTIPLIER work as usual. The last line is "N passed, N failed".
 *
 *	TEST(name) { ... }
 *	TEST(name, .runs = ARRAY_SIZE(table), .tags = "heavy", .timeout = 600) { ... table[_i] ... }
 */
struct test {
	const char *file;
	const TTest *check;
	int runs; /* with _i from 0; default 1 */
	int timeout; /* in seconds; default 120 */
	const char *tags; /* separated by spaces */
	struct test *next;
};

void test_register(struct test *test);

#define TEST(name, ...)                                                                       \
	static void name(int _i);                                                             \
	static void __attribute__((constructor)) name##_register(void)                        \
	{                                                                                     \
		static const TTest check = { #name, name, __FILE__, __LINE__ };               \
		static struct test test = { .file = __FILE__, .check = &check, __VA_ARGS__ }; \
		test_register(&test);                                                         \
	}                                                                                     \
	static void name(int _i __attribute__((unused)))

/* For calls that return 0 or a negative errno value */
#define ASSERT_OK(call) assert_result_at(__FILE__, __LINE__, #call, (call), 0)
#define ASSERT_ERROR(call, error) assert_result_at(__FILE__, __LINE__, #call, (call), -(error))
/* For calls that return -1 and set errno. Any other result is success. */
#define ASSERT_SYS(call) assert_result_at(__FILE__, __LINE__, #call, SYS_RESULT(call), 0)
#define ASSERT_ERRNO(call, error) \
	assert_result_at(__FILE__, __LINE__, #call, SYS_RESULT(call), -(error))
#define SYS_RESULT(call) ((long)(call) == -1 ? -errno : 0)

void assert_result_at(const char *file, int line, const char *call, long result, long expected);

/* wait.c: poll until something that happens in the background has happened. */
#define AWAIT(condition)                                                           \
	do {                                                                       \
		for (double await_start = seconds_now(); !(condition);)            \
			if (!keep_waiting(await_start))                            \
				ck_abort_msg("never became true: %s", #condition); \
	} while (0)

double seconds_now(void);
void sleep_ms(unsigned int ms);
/* Sleeps briefly. False once a generous time has passed since `start`. */
bool keep_waiting(double start);

/* counters.c. The node's come from sysfs, so reading them does not open the device. */
const char *counter_name(enum xrma_counter which);
uint64_t own_counter(enum xrma_counter which);
uint64_t node_counter(enum xrma_counter which);
void await_own_counter(enum xrma_counter which, uint64_t value);
void await_node_counter(enum xrma_counter which, uint64_t value);

/* access.c: touch one byte, and return 0 or the signal (SIGBUS, SIGSEGV) that this raised. */
int try_load(const volatile void *address);
int try_store(volatile void *address, unsigned char value);

/*
 * pattern.c: bytes that depend on a seed and on their distance from the start, and are never 0.
 * The _from forms begin `position` bytes into the pattern.
 */
void pattern_fill(void *buffer, size_t length, unsigned int seed);
void pattern_fill_from(void *buffer, size_t length, unsigned int seed, size_t position);
bool pattern_matches(const void *buffer, size_t length, unsigned int seed);
bool pattern_matches_from(const void *buffer, size_t length, unsigned int seed, size_t position);
bool all_bytes_are(const void *buffer, size_t length, unsigned char value);

/* Private, readable and writable memory: untouched, or holding a pattern */
void *map_anonymous(size_t length);
void *map_pattern(size_t length, unsigned int seed);
/* Zeroed memory that later children share, for results wider than a return value */
void *map_shared(size_t length);

/* user.c */
#define USER_ALICE 1001
#define USER_BOB 1002
/* Drops every privilege and supplementary group, and stays dumpable as after a login. */
void become_user(uid_t uid, gid_t gid);
void limit_locked_memory(size_t bytes);

/* settings.c: files in /proc and /sys. Paths are printf formats. */
#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))
/* These two return a negative errno value instead of failing the test. */
PRINTF_LIKE(3) ssize_t read_text(char *text, size_t size, const char *path, ...);
PRINTF_LIKE(2) int write_text(const char *text, const char *path, ...);
PRINTF_LIKE(1) uint64_t read_number(const char *path, ...);
/* The number after `key` at the start of a line, as in /proc/vmstat or /proc/self/status */
PRINTF_LIKE(2) uint64_t read_field(const char *key, const char *path, ...);
/* These two are undone when the test ends, however it ends. */
void change_setting(const char *path, const char *value);
void change_parameter(const char *name, uint64_t value);
/* Of hugetlb, and undone likewise. Returns its size. */
size_t make_pool_of_one_huge_page(void);
/* For main() */
void settings_init(void);
void settings_restore(void);

#endif /* TESTS_SUPPORT_H */
