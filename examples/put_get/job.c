// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

#include "job.h"

/* Ten a second */
#define CONNECT_ATTEMPTS 1200

static void send_all(int socket, const void *data, size_t size)
{
	if (send(socket, data, size, MSG_NOSIGNAL) != (ssize_t)size)
		err(1, "send");
}

static void receive_all(const struct job *job, int socket, void *data, size_t size)
{
	struct pollfd waiting = { .fd = socket, .events = POLLIN };

	while (job->progress && !poll(&waiting, 1, 1))
		job->progress();
	if (recv(socket, data, size, MSG_WAITALL) != (ssize_t)size)
		errx(1, "another rank has left the job");
}

static void accept_ranks(struct job *job, const struct addrinfo *address)
{
	int listener = socket(address->ai_family, SOCK_STREAM, 0), on = 1;

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, job->size))
		err(1, "listen");
	for (int joined = 1; joined < job->size; joined++) {
		int connection = accept(listener, NULL, NULL);
		uint8_t rank;

		if (connection < 0)
			err(1, "accept");
		receive_all(job, connection, &rank, sizeof(rank));
		if (!rank || rank >= job->size || job->sockets[rank])
			errx(1, "rank %d is out of range, or has joined already", rank);
		job->sockets[rank] = connection;
	}
	close(listener);
}

static void connect_to_root(struct job *job, const struct addrinfo *address)
{
	uint8_t rank = (uint8_t)job->rank;

	for (int attempt = 1;; attempt++) {
		job->sockets[0] = socket(address->ai_family, SOCK_STREAM, 0);
		if (!connect(job->sockets[0], address->ai_addr, address->ai_addrlen))
			break;
		if ((errno != ECONNREFUSED && errno != EHOSTUNREACH) || attempt == CONNECT_ATTEMPTS)
			err(1, "connect to rank 0");
		close(job->sockets[0]);
		usleep(100000);
	}
	send_all(job->sockets[0], &rank, sizeof(rank));
}

void job_join(struct job *job, const char *host, const char *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *root;
	struct sockaddr_storage own;
	socklen_t length = sizeof(own);
	int error = getaddrinfo(host, port, &hints, &root);

	if (error)
		errx(1, "%s port %s: %s", host, port, gai_strerror(error));
	if (job->rank)
		connect_to_root(job, root);
	else
		accept_ranks(job, root);
	freeaddrinfo(root);

	if (getsockname(job->sockets[!job->rank], (struct sockaddr *)&own, &length) ||
	    getnameinfo((struct sockaddr *)&own, length, job->host, sizeof(job->host), NULL, 0,
			NI_NUMERICHOST))
		errx(1, "cannot find this rank's address");
}

void job_exchange(struct job *job, void *all, size_t size)
{
	char *parts = all;

	if (job->rank) {
		send_all(job->sockets[0], parts + size * job->rank, size);
		receive_all(job, job->sockets[0], all, size * job->size);
		return;
	}
	for (int rank = 1; rank < job->size; rank++)
		receive_all(job, job->sockets[rank], parts + size * rank, size);
	for (int rank = 1; rank < job->size; rank++)
		send_all(job->sockets[rank], all, size * job->size);
}

void job_barrier(struct job *job)
{
	char nothing[JOB_MAX_RANKS] = { 0 };

	job_exchange(job, nothing, 1);
}
