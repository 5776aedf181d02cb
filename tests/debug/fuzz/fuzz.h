/* SPDX-License-Identifier: MIT */
/*
 * Unprivileged workers of two threads each make random calls on both devices, and reshape their
 * memory in between. Arguments are mostly plausible, so that calls get far, and sometimes wild.
 *
 * A worker must not destroy its own code or stack. So every address and offset is in the
 * playground, or within LONGEST of it or of 0, or no user address at all.
 */
#ifndef TESTS_DEBUG_FUZZ_H
#define TESTS_DEBUG_FUZZ_H

#include <inttypes.h>
#include <stdatomic.h>

#include "debug/common/arguments.h"
#include "debug/common/dice.h"
#include "debug/common/node.h"

#define PLAYGROUND (1UL << 44)
#define PLAYGROUND_SIZE (6 * MIB)
#define LONGEST (1UL << 40)

#define WORKERS 3
#define MOST_KINDS 32

/* A segment, a permit or a pin with the offsets that it covers, or a range with no id */
struct object {
	uint64_t id;
	uint64_t start;
	uint64_t length;
};

/* The latest few. Threads race for it, and an entry that is torn or stale is one more bad input. */
struct pool {
	_Atomic unsigned int next;
	volatile struct object entries[8];
};

/* Shared by all processes */
struct board {
	struct pool segments;
	struct object secret; /* root's segment with mode 0600 */
	struct object exhibit; /* and one with mode 0644 */
	_Atomic uint64_t beats[WORKERS];
	_Atomic uint64_t successes[MOST_KINDS];
	_Atomic uint64_t failures[MOST_KINDS];
	_Atomic uint64_t moves[MOST_KINDS];
	_Atomic uint64_t injections;
};

extern struct board *board;

/* One process's */
struct holdings {
	int xrma_fd;
	int xpmem_fd;
	struct pool segments;
	struct pool permits;
	struct pool pins;
	struct pool attachments;
	/* What the module's counters have to say, by the calls that succeeded */
	_Atomic int64_t levels[XRMA_COUNTER_PINS + 1];
};

extern struct holdings mine;

/* values.c */
void pool_add(struct pool *pool, struct object object);
struct object pool_pick(struct pool *pool);
/* `value`, or now and then a number from the edge of some range */
uint64_t mostly(uint64_t value);
/* Whole pages of the playground, and any bytes of it */
struct object random_pages(void);
struct object random_bytes(void);
struct object random_part(struct object whole);
bool in_playground(struct object range);

/* calls.c */
struct call {
	const char *name;
	unsigned long request;
	unsigned int weight;
	size_t size;
	size_t out; /* the offset of the results, or 0 */
	void (*choose)(union arguments *arguments);
	/* After a success. `asked` is as it was before the call. */
	void (*note)(const union arguments *asked, const union arguments *answer);
	int errors[8]; /* besides EINVAL, EFAULT and ENOMEM, and those for a spoilt struct */
};

extern const struct call calls[];
extern const size_t call_count;
const struct call *random_call(void);

/* caller.c */
void caller_start(void);
void caller_stop(void);
void make_random_call(void);
/* A system call that, on a kernel that can, sometimes has an allocation fail. Or -errno. */
long unlucky_syscall(long number, long a, long b, long c, long d, long e, long f);

/* moves.c */
void make_random_move(void);
void furnish_playground(void);
/* NULL past the last */
const char *memory_move_name(size_t index);

/* worker.c */
_Noreturn void run_worker(unsigned int worker, uint64_t round);
void fork_and_play(void);

#endif /* TESTS_DEBUG_FUZZ_H */
