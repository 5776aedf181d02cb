// SPDX-License-Identifier: MIT
/* Progress. Reading any queue or counter drives every endpoint of its domain. */
#include <sched.h>

#include "transport/transport.h"

/* What it sent and answered before it went still counts, so that is collected first. */
static void lose(struct xfi_peer *peer)
{
	XFI_INFO(FI_LOG_EP_CTRL, "a peer has gone\n");
	xfi_peer_disconnect(peer);
	xfi_channels_flush(peer->ep, peer);
	xfi_tickets_fail(peer);
	xfi_match_fail(peer);
}

void xfi_peers_check(struct xfi_ep *ep)
{
	struct xfi_peer *peer, *next;

	/* Views are cheaper to open again than to check, and lose() may read through others. */
	LIST_FOREACH(peer, &ep->peers, link)
		xfi_views_close(peer);
	for (peer = LIST_FIRST(&ep->peers); peer; peer = next) {
		bool lost = peer->inbox && (xrma_check_attachment(peer->inbox) ||
					    xrma_check_attachment(peer->board));

		if (lost)
			lose(peer);
		next = LIST_NEXT(peer, link);
		if (lost)
			xfi_peer_put(peer);
	}
}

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

/* An answer is often closer than the cost of a sleep. */
#define YIELDS_BEFORE_SLEEP 16

#define NS_PER_MS 1000000

static void follow(struct xfi_domain *domain, int64_t deadline)
{
	struct timespec until = { deadline / NS_PER_MS / 1000, deadline % (1000L * NS_PER_MS) };

	pthread_cond_clockwait(&domain->followers, &domain->lock, CLOCK_MONOTONIC, &until);
}

/* Makes progress until `ready` holds, and returns false if the time runs out first. */
bool xfi_wait(struct xfi_domain *domain, bool (*ready)(void *state), void *state, int timeout)
{
	int64_t deadline = xfi_deadline(timeout);
	int yields = 0;

	for (xfi_progress(domain); !ready(state); xfi_progress(domain)) {
		int left = xfi_time_left(deadline);

		if (!left)
			return false;
		if (yields < YIELDS_BEFORE_SLEEP) {
			yields++;
			xfi_unlock(domain);
			sched_yield();
			xfi_lock(domain);
		} else if (domain->leader_asleep) {
			follow(domain, deadline);
		} else {
			xfi_waiter_arm(domain, &domain->leader);
			xfi_progress(domain);
			domain->leader_asleep = true;
			if (!ready(state))
				xfi_waiter_sleep(domain, &domain->leader, left);
			domain->leader_asleep = false;
			xfi_waiter_disarm(domain, &domain->leader);
			pthread_cond_broadcast(&domain->followers);
		}
	}
	return true;
}
