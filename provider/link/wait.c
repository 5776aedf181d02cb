// SPDX-License-Identifier: MIT
/* The two halves of a queue or counter, and sleeping until either has news */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "link/link.h"

/* An answer is often closer than the cost of a sleep. */
#define YIELDS_BEFORE_SLEEP 16
/* Another thread's fi_trywait() can swallow the wake-up that was meant for this one. */
#define LONGEST_SLEEP_MS 50
/* While a half has no descriptor */
#define NAP_MS 1

static void close_local(const struct xfi_link_waiter *waiter)
{
	if (waiter->halves[XFI_LOCAL_HALF])
		fi_close(waiter->halves[XFI_LOCAL_HALF]);
	if (waiter->poll_fd >= 0)
		close(waiter->poll_fd);
}

/* Fails, and changes nothing, while the object is in use. */
int xfi_link_waiter_close(struct xfi_link_waiter *waiter)
{
	int ret = fi_close(waiter->halves[XFI_NETWORK_HALF]);

	if (!ret)
		close_local(waiter);
	return ret;
}

static int find_descriptors(struct xfi_link_waiter *waiter, enum fi_wait_obj wait_obj)
{
	for (int half = 0; half < XFI_HALVES; half++)
		if (wait_obj != FI_WAIT_FD ||
		    fi_control(waiter->halves[half], FI_GETWAIT, &waiter->fds[half]))
			waiter->fds[half] = -1;
	if (waiter->wait_obj != FI_WAIT_FD)
		return 0;
	waiter->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	for (int half = 0; half < XFI_HALVES; half++)
		if (waiter->poll_fd < 0 ||
		    epoll_ctl(waiter->poll_fd, EPOLL_CTL_ADD, waiter->fds[half],
			      &(struct epoll_event){ .events = EPOLLIN }))
			return -errno;
	return 0;
}

int xfi_link_waiter_open(struct xfi_link_waiter *waiter, struct xfi_link_domain *domain,
			 enum fi_wait_obj wait_obj, xfi_open_half_fn *open_half, void *attr)
{
	struct fid **network = &waiter->halves[XFI_NETWORK_HALF];
	enum fi_wait_obj inner = FI_WAIT_NONE;
	int ret;

	*waiter = (struct xfi_link_waiter){ .domain = domain, .poll_fd = -1, .wait_obj = wait_obj };
	if (wait_obj == FI_WAIT_UNSPEC || wait_obj == FI_WAIT_FD)
		inner = FI_WAIT_FD;
	else if (wait_obj != FI_WAIT_NONE && wait_obj != FI_WAIT_YIELD)
		return -FI_ENOSYS;
	ret = open_half(domain->network, inner, attr, network);
	if (ret && wait_obj == FI_WAIT_UNSPEC) {
		inner = FI_WAIT_NONE;
		ret = open_half(domain->network, inner, attr, network);
	}
	if (ret)
		return ret;
	ret = open_half(domain->local, inner, attr, &waiter->halves[XFI_LOCAL_HALF]);
	if (!ret)
		ret = find_descriptors(waiter, inner);
	if (ret)
		xfi_link_waiter_close(waiter);
	return ret;
}

int xfi_link_waiter_control(const struct xfi_link_waiter *waiter, int command, void *argument)
{
	return xfi_waiter_control(waiter->wait_obj, waiter->poll_fd, command, argument);
}

/* Both halves must have descriptors. */
int xfi_link_trywait(struct xfi_link_waiter *waiter)
{
	const struct xfi_link_fabric *fabric = waiter->domain->fabric;
	int ret = fi_trywait(fabric->local, &waiter->halves[XFI_LOCAL_HALF], 1);

	return ret ? ret : fi_trywait(fabric->network, &waiter->halves[XFI_NETWORK_HALF], 1);
}

/* Gives false if a signal came that the mask `signals` lets in. It may return early. */
static bool doze(struct xfi_link_waiter *waiter, int timeout, const sigset_t *signals)
{
	struct pollfd fds[XFI_HALVES] = { { waiter->fds[XFI_LOCAL_HALF], POLLIN, 0 },
					  { waiter->fds[XFI_NETWORK_HALF], POLLIN, 0 } };
	int ret = waiter->fds[XFI_NETWORK_HALF] < 0 ? -FI_ENOSYS : xfi_link_trywait(waiter);
	long ms = ret ? NAP_MS : LONGEST_SLEEP_MS;

	if (ret == -FI_EAGAIN)
		ms = 0;
	else if (timeout > 0 && timeout < ms)
		ms = timeout;
	return ppoll(fds, ret ? 0 : XFI_HALVES, &(struct timespec){ .tv_nsec = ms * 1000000 },
		     signals) >= 0 ||
	       errno != EINTR || !signals;
}

/* Calls `done`, which makes the progress, until it holds, the time runs out or a signal comes. */
void xfi_link_wait(struct xfi_link_waiter *waiter, bool (*done)(void *state), void *state,
		   int timeout, bool interruptible)
{
	int64_t deadline;
	sigset_t signals;
	int yields = 0;

	if (done(state) || !timeout)
		return;
	deadline = xfi_deadline(timeout);
	if (interruptible)
		xfi_signals_defer(&signals);
	do {
		int left = xfi_time_left(deadline);

		if (!left)
			break;
		if (yields < YIELDS_BEFORE_SLEEP) {
			yields++;
			sched_yield();
		} else if (!doze(waiter, left, interruptible ? &signals : NULL)) {
			break;
		}
	} while (!done(state));
	if (interruptible)
		pthread_sigmask(SIG_SETMASK, &signals, NULL);
}
