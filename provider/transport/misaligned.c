// SPDX-License-Identifier: MIT
/*
 * The lock for atomics on elements that are not aligned to their size.
 *
 * Most CPUs have no instruction for those, and Linux throttles or kills a process that uses x86's
 * across a cache line. So initiators take turns, by one word in the target process, which holds the
 * segment id of the endpoint whose turn it is. It is the only lock that processes share.
 */
#include <sched.h>
#include <unistd.h>

#include "transport/transport.h"

#define YIELDS_BEFORE_SLEEP 64
#define SLEEP_US 200
/* After this the holder is probably stopped, and the caller may have better things to do. */
#define PATIENCE_MS 1000

/* One for the process, since two of its domains can have regions over the same memory */
static _Atomic uint64_t our_lock;

static void clear_in_child(void)
{
	atomic_store(&our_lock, 0);
}

static void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, clear_in_child);
}

uint64_t xfi_misaligned_lock_address(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_for_forks);
	return (uintptr_t)&our_lock;
}

static int take(struct xfi_peer *peer, _Atomic uint64_t *word)
{
	int64_t deadline = xfi_deadline(PATIENCE_MS);
	uint64_t holder = 0;

	for (int tries = 0; !atomic_compare_exchange_strong(word, &holder, peer->ep->name.segment);
	     tries++) {
		/* The next exchange takes the lock over from a holder that is dead. */
		if (!holder || (tries >= YIELDS_BEFORE_SLEEP && xfi_segment_is_gone(holder)))
			continue;
		if (!xfi_time_left(deadline))
			return -FI_EAGAIN;
		if (tries < YIELDS_BEFORE_SLEEP)
			sched_yield();
		else
			usleep(SLEEP_US);
		holder = 0;
	}
	return xfi_reached(peer->ep->domain, word) ? 0 : xfi_peer_failure(peer);
}

/* Takes the peer's lock. Gives 0, an error for the completion, or -FI_EAGAIN. */
int xfi_misaligned_lock(struct xfi_peer *peer, struct xfi_held_lock *lock)
{
	uint64_t address = peer->shared->misaligned_lock & -sizeof(*lock->word);
	int ret = xfi_window_get(peer, address, sizeof(*lock->word), &lock->window);

	if (ret)
		return ret;
	lock->word = window_pointer(lock->window, address);
	ret = take(peer, lock->word);
	if (ret)
		window_put(lock->window);
	return ret;
}

void xfi_misaligned_unlock(struct xfi_held_lock *lock)
{
	atomic_store(lock->word, 0);
	window_put(lock->window);
}
