// SPDX-License-Identifier: MIT
/*
 * Making progress until something happens: for blocking calls, and in FI_PROGRESS_AUTO's thread.
 *
 * Of the threads in a domain's blocking calls one, the leader, sleeps on the domain's waiter. Each
 * of the others follows: it sleeps on an eventfd of its own, which the leader writes when it wakes.
 */
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "transport/transport.h"

/* An answer is often closer than the cost of a sleep. */
#define YIELDS_BEFORE_SLEEP 16
/* How often a follower looks, if it could not get a descriptor */
#define FOLLOWER_POLL_MS 1

struct xfi_follower {
	int fd;
	LIST_ENTRY(xfi_follower) link;
};

struct wait {
	bool (*ready)(void *state);
	void *state;
	const sigset_t *signals; /* the mask to sleep with, if a signal is to end the wait */
};

/* These two return whether a signal handler has run. */
static bool follow(struct xfi_domain *domain, const struct wait *wait, int timeout)
{
	struct xfi_follower follower = { .fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC) };
	bool interrupted;

	if (follower.fd < 0)
		return xfi_sleep(domain, -1, FOLLOWER_POLL_MS, wait->signals);
	LIST_INSERT_HEAD(&domain->followers, &follower, link);
	interrupted = xfi_sleep(domain, follower.fd, timeout, wait->signals);
	LIST_REMOVE(&follower, link);
	close(follower.fd);
	return interrupted;
}

static bool lead(struct xfi_domain *domain, const struct wait *wait, int timeout)
{
	struct xfi_follower *follower;
	bool interrupted = false;

	xfi_waiter_arm(domain, &domain->leader);
	xfi_progress(domain);
	domain->leader_asleep = true;
	if (!wait->ready(wait->state))
		interrupted = xfi_sleep(domain, domain->leader.poll_fd, timeout, wait->signals);
	domain->leader_asleep = false;
	xfi_waiter_disarm(domain, &domain->leader);
	LIST_FOREACH(follower, &domain->followers, link)
		eventfd_write(follower->fd, 1);
	return interrupted;
}

static bool wait_until_ready(struct xfi_domain *domain, const struct wait *wait, int timeout)
{
	int64_t deadline = xfi_deadline(timeout);
	bool interrupted = false;
	int yields = 0;

	for (xfi_progress(domain); !wait->ready(wait->state); xfi_progress(domain)) {
		int left = xfi_time_left(deadline);

		if (!left || (interrupted && wait->signals))
			return false;
		if (yields < YIELDS_BEFORE_SLEEP) {
			yields++;
			xfi_unlock(domain);
			sched_yield();
			xfi_lock(domain);
		} else {
			interrupted = domain->leader_asleep ? follow(domain, wait, left) :
							      lead(domain, wait, left);
		}
	}
	return true;
}

/* Makes progress until `ready` holds, and returns false if the time runs out first. */
bool xfi_wait(struct xfi_domain *domain, bool (*ready)(void *state), void *state, int timeout)
{
	return wait_until_ready(domain, &(struct wait){ ready, state, NULL }, timeout);
}

/* Also ends once the calling thread has handled a signal. */
void xfi_wait_interruptibly(struct xfi_domain *domain, bool (*ready)(void *state), void *state,
			    int timeout)
{
	sigset_t previous;

	xfi_progress(domain);
	if (!timeout || ready(state))
		return;
	xfi_signals_defer(&previous);
	wait_until_ready(domain, &(struct wait){ ready, state, &previous }, timeout);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void *run_thread(void *argument)
{
	struct xfi_domain *domain = argument;

	xfi_lock(domain);
	while (!domain->stop_thread) {
		xfi_waiter_arm(domain, &domain->thread_waiter);
		xfi_progress(domain);
		xfi_sleep(domain, domain->thread_waiter.poll_fd, -1, NULL);
	}
	xfi_unlock(domain);
	return NULL;
}

/* For FI_PROGRESS_AUTO. This and xfi_thread_stop() are called without the lock. */
int xfi_thread_start(struct xfi_domain *domain)
{
	int ret;

	domain->thread_waiter.inbox_only = true;
	ret = xfi_waiter_open(domain, &domain->thread_waiter);
	if (ret)
		return ret;
	ret = xfi_thread_create(&domain->thread, run_thread, domain);
	if (ret)
		xfi_waiter_close(domain, &domain->thread_waiter);
	domain->has_thread = !ret;
	return ret;
}

void xfi_thread_stop(struct xfi_domain *domain)
{
	if (!domain->has_thread)
		return;
	xfi_lock(domain);
	domain->stop_thread = true;
	xfi_waiter_kick(&domain->thread_waiter);
	xfi_unlock(domain);
	pthread_join(domain->thread, NULL);
	xfi_waiter_close(domain, &domain->thread_waiter);
}
