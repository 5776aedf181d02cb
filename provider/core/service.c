// SPDX-License-Identifier: MIT
/*
 * Services: how a client finds an endpoint that was opened under a well-known name.
 *
 * The endpoint listens on an abstract socket, which goes with its process. A thread hands the
 * endpoint's address to whoever connects, so that a server need make no progress to be found.
 * Anyone can bind or connect to such a socket, so each side checks that the other is its own user.
 */
#include <poll.h>
#include <unistd.h>

#include "core/objects.h"

/* For a server that is stopped */
#define ANSWER_TIMEOUT_SECONDS 30
#define RETRY_MS 10

struct xfi_service {
	int fd;
	pthread_t thread;
	struct xfi_name endpoint;
};

/* Each user has services of their own. */
static socklen_t socket_address(const struct xfi_name *name, struct sockaddr_un *address)
{
	return xfi_socket_address(address, "service", name->segment ^ geteuid());
}

static bool is_same_user(int fd)
{
	struct ucred other;
	socklen_t size = sizeof(other);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &other, &size) && other.uid == geteuid();
}

static void *serve(void *argument)
{
	const struct xfi_service *service = argument;

	for (;;) {
		int client = accept4(service->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (client < 0 && errno == EINVAL)
			return NULL; /* shut down */
		if (client < 0) {
			/* Short of descriptors or memory, which fails even after the shutdown */
			struct pollfd listener = { .fd = service->fd };

			if (poll(&listener, 1, RETRY_MS) > 0)
				return NULL;
			continue;
		}
		if (is_same_user(client))
			send(client, &service->endpoint, sizeof(service->endpoint), MSG_NOSIGNAL);
		close(client);
	}
}

int xfi_service_open(const struct xfi_name *name, const struct xfi_name *endpoint,
		     struct xfi_service **result)
{
	struct xfi_service *service = malloc(sizeof(*service));
	struct sockaddr_un address;
	socklen_t length = socket_address(name, &address);
	int ret;

	if (!service)
		return -FI_ENOMEM;
	service->endpoint = *endpoint;
	service->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (service->fd < 0 || bind(service->fd, (struct sockaddr *)&address, length) ||
	    listen(service->fd, SOMAXCONN))
		ret = -errno;
	else
		ret = xfi_thread_create(&service->thread, serve, service);
	if (!ret) {
		*result = service;
		return 0;
	}
	XFI_WARN(FI_LOG_EP_CTRL, "cannot offer the service: %s\n", fi_strerror(-ret));
	if (service->fd >= 0)
		close(service->fd);
	free(service);
	return ret;
}

void xfi_service_close(struct xfi_service *service)
{
	if (!service)
		return;
	shutdown(service->fd, SHUT_RDWR);
	pthread_join(service->thread, NULL);
	close(service->fd);
	free(service);
}

static int ask(int fd, struct xfi_name *name)
{
	const struct timeval timeout = { .tv_sec = ANSWER_TIMEOUT_SECONDS };
	struct sockaddr_un address;
	socklen_t length = socket_address(name, &address);
	ssize_t size;

	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
	    TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, length)))
		return -errno;
	if (!is_same_user(fd))
		return -FI_EACCES;
	size = TEMP_FAILURE_RETRY(recv(fd, name, sizeof(*name), 0));
	if (size < 0)
		return -errno;
	return size == sizeof(*name) ? 0 : -FI_ECONNREFUSED;
}

/* Replaces a service's name by its endpoint's. Needs no lock. */
int xfi_service_find(struct xfi_name *name)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int error = fd < 0 ? -errno : ask(fd, name);

	if (fd >= 0)
		close(fd);
	if (error == -EAGAIN)
		error = -FI_ETIMEDOUT;
	if (error)
		XFI_WARN(FI_LOG_AV, "no endpoint answers for the service: %s\n",
			 fi_strerror(-error));
	return error;
}
