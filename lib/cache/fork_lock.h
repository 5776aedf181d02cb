/* SPDX-License-Identifier: MIT */
/*
 * A mutex that is held across fork(), so that the child finds what it guards
 * consistent. fork() takes them all in no set order: never hold two, and never
 * make or destroy one while holding another.
 */
#ifndef XRMA_LIB_FORK_LOCK_H
#define XRMA_LIB_FORK_LOCK_H

#include <pthread.h>
#include <sys/queue.h>

struct fork_lock {
	pthread_mutex_t mutex;
	void (*in_child)(void *context); /* runs with the lock held */
	void *context;
	LIST_ENTRY(fork_lock) link;
};

int fork_lock_init(struct fork_lock *lock, void (*in_child)(void *context), void *context);
void fork_lock_destroy(struct fork_lock *lock);

static inline void fork_lock_take(struct fork_lock *lock)
{
	pthread_mutex_lock(&lock->mutex);
}

static inline void fork_lock_drop(struct fork_lock *lock)
{
	pthread_mutex_unlock(&lock->mutex);
}

#endif /* XRMA_LIB_FORK_LOCK_H */
