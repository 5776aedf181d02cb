// SPDX-License-Identifier: MIT
#include "fork_lock.h"

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, fork_lock) all_locks = LIST_HEAD_INITIALIZER(all_locks);
static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static int handlers_error;

static void lock_all(void)
{
	pthread_mutex_lock(&list_mutex);
	for (struct fork_lock *lock = LIST_FIRST(&all_locks); lock; lock = LIST_NEXT(lock, link))
		fork_lock_take(lock);
}

static void unlock_all(void)
{
	for (struct fork_lock *lock = LIST_FIRST(&all_locks); lock; lock = LIST_NEXT(lock, link))
		fork_lock_drop(lock);
	pthread_mutex_unlock(&list_mutex);
}

static void start_child(void)
{
	for (struct fork_lock *lock = LIST_FIRST(&all_locks); lock; lock = LIST_NEXT(lock, link))
		lock->in_child(lock->context);
	unlock_all();
}

static void install_handlers(void)
{
	handlers_error = -pthread_atfork(lock_all, unlock_all, start_child);
}

int fork_lock_init(struct fork_lock *lock, void (*in_child)(void *context), void *context)
{
	pthread_once(&handlers_once, install_handlers);
	if (handlers_error)
		return handlers_error;

	pthread_mutex_init(&lock->mutex, NULL);
	lock->in_child = in_child;
	lock->context = context;
	pthread_mutex_lock(&list_mutex);
	LIST_INSERT_HEAD(&all_locks, lock, link);
	pthread_mutex_unlock(&list_mutex);
	return 0;
}

void fork_lock_destroy(struct fork_lock *lock)
{
	pthread_mutex_lock(&list_mutex);
	LIST_REMOVE(lock, link);
	pthread_mutex_unlock(&list_mutex);
	pthread_mutex_destroy(&lock->mutex);
}
