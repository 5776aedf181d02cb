// SPDX-License-Identifier: MIT
/*
 * Sleeping until something happens.
 *
 * A futex cannot be reached through an attachment, so each domain has a wake socket: a datagram
 * socket with a random abstract name. A waiter is an epoll descriptor over that socket, the xrma
 * device (for peers that die) and an eventfd (for other threads).
 *
 * To arm a waiter is to ask peers for a byte on the socket with their next change. To sleep: arm,
 * make progress, look once more, and then poll.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "core/objects.h"

/* A peer in another network namespace cannot reach the socket, so no sleep is longer than this. */
#define LONGEST_SLEEP_MS 250
#define NS_PER_MS 1000000
#define FOREVER INT64_MAX

#ifndef GRND_INSECURE
#define GRND_INSECURE 4
#endif

static int open_socket(void)
{
	return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int xfi_wake_socket_open(struct xfi_domain *domain)
{
	uint64_t *name = &domain->shared->wake_socket;
	struct sockaddr_un address;
	socklen_t length;

	/* The first does not wait for entropy on a node that has just booted, but needs Linux 5.6. */
	if (getrandom(name, sizeof(*name), GRND_INSECURE) < 0 &&
	    getrandom(name, sizeof(*name), 0) < 0)
		return -errno;
	domain->wake_fd = open_socket();
	if (domain->wake_fd < 0)
		return -errno;
	length = xfi_socket_address(&address, "wake", *name);
	return bind(domain->wake_fd, (struct sockaddr *)&address, length) ? -errno : 0;
}

static int send_byte(int fd, const struct xfi_peer *peer)
{
	struct sockaddr_un address;
	socklen_t length = xfi_socket_address(&address, "wake", peer->wake_socket);

	return sendto(fd, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, length) < 0 ? -errno :
											  0;
}

/* The slow half of xfi_peer_wake() */
void xfi_wake_peer_now(struct xfi_peer *peer, enum xfi_wake_reason reason, uint64_t armed)
{
	int error = send_byte(peer->ep->domain->wake_fd, peer);

	/* Bytes that other peers have not read yet count against our socket's buffer. */
	if (error == -EAGAIN) {
		int fd = open_socket();

		if (fd < 0)
			return;
		error = send_byte(fd, peer);
		close(fd);
	}
	/*
	 * Disarm last, so that if we stop here the next sender wakes it. The exchange fails if the
	 * peer has armed again already. By now EAGAIN means that its own socket is full.
	 */
	if (!error || error == -EAGAIN || error == -ECONNREFUSED)
		atomic_compare_exchange_strong(&peer->shared->armed[reason], &armed, 0);
}

static int watch(const struct xfi_waiter *waiter, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events };

	return epoll_ctl(waiter->poll_fd, EPOLL_CTL_ADD, fd, &event);
}

/* Needs no lock. */
int xfi_waiter_open(struct xfi_domain *domain, struct xfi_waiter *waiter)
{
	int ret;

	waiter->kick_fd = -1;
	waiter->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (waiter->poll_fd < 0)
		return -errno;
	waiter->kick_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	/* The device stays readable for losses that are not ours, so only its edges count. */
	if (waiter->kick_fd >= 0 && !watch(waiter, waiter->kick_fd, EPOLLIN) &&
	    !watch(waiter, domain->wake_fd, EPOLLIN) &&
	    !watch(waiter, xrma_fd(), EPOLLIN | EPOLLET))
		return 0;
	ret = -errno;
	xfi_waiter_close(domain, waiter);
	return ret;
}

/* A queue or counter needs a waiter of its own only if the application is to poll it. */
int xfi_waiter_open_for(struct xfi_domain *domain, struct xfi_waiter *waiter,
			enum fi_wait_obj wait_obj)
{
	switch (wait_obj) {
	case FI_WAIT_FD:
		return xfi_waiter_open(domain, waiter);
	case FI_WAIT_NONE:
	case FI_WAIT_UNSPEC:
	case FI_WAIT_YIELD:
		waiter->poll_fd = -1;
		waiter->kick_fd = -1;
		return 0;
	default:
		XFI_INFO(FI_LOG_DOMAIN, "wait object %d is not supported\n", wait_obj);
		return -FI_ENOSYS;
	}
}

void xfi_waiter_disarm(struct xfi_domain *domain, struct xfi_waiter *waiter)
{
	if (!waiter->armed)
		return;
	waiter->armed = false;
	LIST_REMOVE(waiter, link);
	domain->listeners -= !waiter->inbox_only;
}

void xfi_waiter_close(struct xfi_domain *domain, struct xfi_waiter *waiter)
{
	xfi_waiter_disarm(domain, waiter);
	if (waiter->poll_fd >= 0)
		close(waiter->poll_fd);
	if (waiter->kick_fd >= 0)
		close(waiter->kick_fd);
	waiter->poll_fd = -1;
	waiter->kick_fd = -1;
}

int xfi_waiter_control(enum fi_wait_obj wait_obj, int fd, int command, void *argument)
{
	switch (command) {
	case FI_GETWAITOBJ:
		*(enum fi_wait_obj *)argument = fd >= 0 ? FI_WAIT_FD : wait_obj;
		return 0;
	case FI_GETWAIT:
		if (fd < 0)
			return -FI_ENODATA;
		*(int *)argument = fd;
		return 0;
	default:
		return -FI_ENOSYS;
	}
}

/* Needs no lock. */
void xfi_waiter_kick(const struct xfi_waiter *waiter)
{
	if (waiter->kick_fd >= 0)
		eventfd_write(waiter->kick_fd, 1);
}

static void wake(struct xfi_domain *domain, bool inbox_only_too)
{
	struct xfi_waiter *next;

	for (struct xfi_waiter *waiter = LIST_FIRST(&domain->armed); waiter; waiter = next) {
		next = LIST_NEXT(waiter, link);
		if (inbox_only_too || !waiter->inbox_only) {
			xfi_waiter_disarm(domain, waiter);
			xfi_waiter_kick(waiter);
		}
	}
}

void xfi_wake_listeners(struct xfi_domain *domain)
{
	wake(domain, false);
}

void xfi_waiter_arm(struct xfi_domain *domain, struct xfi_waiter *waiter)
{
	struct epoll_event events[3];
	bool woken = false;
	eventfd_t kicks;
	char byte;

	xfi_waiter_disarm(domain, waiter);
	if (epoll_wait(waiter->poll_fd, events, count_of(events), 0)) {
		eventfd_read(waiter->kick_fd, &kicks);
		/* Bounded, since anyone may write to the socket */
		for (int i = 0; i < XFI_SENDERS && recv(domain->wake_fd, &byte, 1, 0) >= 0; i++)
			woken = true;
	}
	/* The other waiters may not have seen those bytes yet. */
	if (woken)
		wake(domain, true);

	waiter->armed = true;
	LIST_INSERT_HEAD(&domain->armed, waiter, link);
	domain->listeners += !waiter->inbox_only;
	domain->arm_serial++;
	atomic_store(&domain->shared->armed[XFI_WAKE_INBOX], domain->arm_serial);
	if (!waiter->inbox_only)
		atomic_store(&domain->shared->armed[XFI_WAKE_COUNTER], domain->arm_serial);
	atomic_thread_fence(memory_order_seq_cst);
}

/*
 * Until `fd` is readable, or for less. Drops the lock meanwhile, and takes `signals` as the mask
 * unless it is NULL. Returns whether a signal handler ran.
 */
bool xfi_sleep(struct xfi_domain *domain, int fd, int timeout, const sigset_t *signals)
{
	long ms = timeout < 0 || timeout > LONGEST_SLEEP_MS ? LONGEST_SLEEP_MS : timeout;
	struct pollfd descriptor = { .fd = fd, .events = POLLIN };
	struct timespec limit = { .tv_nsec = ms * NS_PER_MS };
	bool interrupted;

	xfi_unlock(domain);
	interrupted = ppoll(&descriptor, 1, &limit, signals) < 0 && errno == EINTR;
	xfi_lock(domain);
	return interrupted;
}

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (int64_t)time.tv_sec * 1000 * NS_PER_MS + time.tv_nsec;
}

int64_t xfi_deadline(int timeout)
{
	return timeout < 0 ? FOREVER : now() + (int64_t)timeout * NS_PER_MS;
}

/* In milliseconds, as poll() takes it */
int xfi_time_left(int64_t deadline)
{
	int64_t left;

	if (deadline == FOREVER)
		return -1;
	left = deadline - now();
	return left > 0 ? (int)((left + NS_PER_MS - 1) / NS_PER_MS) : 0;
}
