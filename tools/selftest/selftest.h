/* SPDX-License-Identifier: MIT */
/*
 * What the parts of xrma selftest share. Each check runs in a process of its own, the peer, which
 * starts an owner and tells it what to do. A function that cannot do its job ends the check.
 */
#ifndef XRMA_TOOL_SELFTEST_H
#define XRMA_TOOL_SELFTEST_H

#include "finding.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* process.c: running a check, and the processes that it starts */

/* The verdict is ok, with no detail, if `check` returns. */
void run_check(void (*check)(void), struct finding *finding);
/* Says when a failure from now on happened, as in "after fork()". */
void now_checking(const char *when);
PRINTF_LIKE(1) __attribute__((noreturn)) void fail(const char *format, ...);
PRINTF_LIKE(1) __attribute__((noreturn)) void skip(const char *format, ...);
/* For results that are -1 with errno, and for libxrma's */
void require_system(long result, const char *call);
void require_xrma(int result, const char *call);
/* Zeroed memory that later children share */
void *map_shared(size_t length);
/* Whether the access gets SIGBUS. Any other SIGBUS fails the check. */
bool load_gets_sigbus(const volatile char *address);
bool store_gets_sigbus(volatile char *address);
/* Sleeps briefly. False once the time for something in the background is over. */
bool keep_waiting(int64_t since);

/* A child that runs functions on request, and ends with the check */
struct helper {
	pid_t pid;
	int socket;
};

struct helper start_helper(void);
void run_in(const struct helper *helper, void (*function)(void));

/* buffer.c: the owner's buffer, and the peer's view of it */

/* In shared memory, so that every process of a check sees the same */
struct buffer {
	struct helper owner;
	char *memory; /* in the owner */
	char *view; /* in the peer */
	size_t mapped; /* the length of both */
	size_t used; /* how much of that is written and checked */
	size_t alignment;
	uint64_t segment, permit;
	uint32_t generation; /* of the data that it should hold; 0 for zeros */
};

extern struct buffer *buffer;

size_t page_size(void);
/* Private memory in small pages. At `address`, unless that is NULL. */
char *map_small_pages(void *address, size_t length);
/* The data depends on the generation and the offset, so that a stale or misplaced page shows. */
void write_data(char *start, size_t length, uint32_t generation);
/* The buffer's bytes from `from` to `to`, as `who` has them at `start` */
void expect_data(const char *who, const char *start, size_t from, size_t to, uint32_t generation);

/* Starts an owner, which maps and exports untouched memory, and attaches that. */
void share_buffer(size_t mapped, size_t used, size_t alignment);
void attach_buffer(void);

/* For run_in() */
void owner_writes(void);
void owner_discards(void);
void owner_expects_data(void);

/* By loads and by the copy call */
void peer_expects(size_t from, size_t to, uint32_t generation);
void peer_expects_nothing(void);
void peer_writes(void);
/* Each sees what the other writes. It leaves all of the used part mapped in the peer. */
void expect_coherence(void);

/* coherence.c */
void check_munmap(void);
void check_dontneed(void);
void check_fork(void);
void check_mprotect(void);
void check_exit(void);

/* huge.c */
void check_huge_split(void);
void check_huge_collapse(void);

/* timing.c: each of these is a check that moves every size, and fills in `timing_seconds`. */
#define TIMED_SIZES 4

extern const size_t timed_sizes[TIMED_SIZES];
/* The median for one transfer of each size. The caller provides shared memory for them. */
extern double *timing_seconds;

void time_first_touch(void);
void time_warm_copy(void);
void time_copy_call(void);
void time_process_vm_readv(void);
void time_memcpy(void);

#endif /* XRMA_TOOL_SELFTEST_H */
