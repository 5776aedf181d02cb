// SPDX-License-Identifier: MIT
/* Progress. Reading any queue or counter drives every endpoint of its domain. */
#include <signal.h>

#include "provider.h"

void xfi_handle_losses(struct xfi_domain *domain)
{
	uint64_t losses = domain->status->losses;
	struct xfi_ep *ep;

	LIST_FOREACH(ep, &domain->endpoints, link)
		xfi_peers_check(ep);
	/* Only now: until here an access may still have gone through something that was lost. */
	domain->losses = losses;
}

XFI_INLINE void progress_endpoint(struct xfi_ep *ep)
{
	struct xfi_inbox *inbox = ep->inbox;
	uint32_t words = xfi_min(atomic_load(&inbox->ready_words), count_of(inbox->ready));

	for (uint32_t word = 0; word < words; word++)
		if (atomic_load(&inbox->ready[word]))
			xfi_channels_drain(ep, word);
	if (ep->open_tickets)
		xfi_tickets_collect(ep);
}

void xfi_ep_progress(struct xfi_ep *ep)
{
	progress_endpoint(ep);
}

void xfi_progress(struct xfi_domain *domain)
{
	struct xfi_ep *ep;

	xfi_notice_losses(domain);
	LIST_FOREACH(ep, &domain->endpoints, link)
		progress_endpoint(ep);
}

static void *run_thread(void *argument)
{
	struct xfi_domain *domain = argument;

	xfi_lock(domain);
	while (!domain->stop_thread) {
		xfi_waiter_arm(domain, &domain->thread_waiter);
		xfi_progress(domain);
		xfi_waiter_sleep(domain, &domain->thread_waiter, -1);
	}
	xfi_unlock(domain);
	return NULL;
}

/* The thread takes no signals: they are for the application's. */
int xfi_thread_create(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
	sigset_t all, previous;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	ret = -pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return ret;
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
