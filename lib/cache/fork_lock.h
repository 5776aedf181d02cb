/* SPDX-License-Identifier: MIT */
/*
 * A mutex that is held across fork(), so that the child finds what it guards
 * consistent. fork() takes them all in no set order: never hold two, and never
 * make or destroy one while holding another.
 *
 * It is a bare futex, because a pthread mutex would be a quarter of a cache hit.
 */
#ifndef XRMA_LIB_FORK_LOCK_H
#define XRMA_LIB_FORK_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

enum fork_lock_state {
	FORK_LOCK_FREE,
	FORK_LOCK_HELD,
	FORK_LOCK_AWAITED, /* held, and a thread may be asleep on it */
};

struct fork_lock {
	atomic_uint state;
	void (*in_child)(void *context); /* runs with the lock held */
	void *context;
	LIST_ENTRY(fork_lock) link;
};

int fork_lock_init(struct fork_lock *lock, void (*in_child)(void *context), void *context);
void fork_lock_destroy(struct fork_lock *lock);

/* The slow halves of the inline calls below */
__attribute__((cold)) void fork_lock_wait(struct fork_lock *lock);
__attribute__((cold)) void fork_lock_wake(struct fork_lock *lock);

static inline bool fork_lock_try(struct fork_lock *lock)
{
	unsigned int expected = FORK_LOCK_FREE;

	return atomic_compare_exchange_strong_explicit(&lock->state, &expected, FORK_LOCK_HELD,
						       memory_order_acquire, memory_order_relaxed);
}

static inline void fork_lock_take(struct fork_lock *lock)
{
	if (!fork_lock_try(lock))
		fork_lock_wait(lock);
}

static inline void fork_lock_drop(struct fork_lock *lock)
{
	if (atomic_exchange_explicit(&lock->state, FORK_LOCK_FREE, memory_order_release) ==
	    FORK_LOCK_AWAITED)
		fork_lock_wake(lock);
}

#endif /* XRMA_LIB_FORK_LOCK_H */
