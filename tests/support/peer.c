// SPDX-License-Identifier: MIT
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "support.h"

/* Integers and pointers travel in the same registers on every 64-bit Linux ABI. */
typedef long (*peer_function)(long, long, long, long, long, long);

struct request {
	void (*function)(void);
	long arguments[6];
};

static void __attribute__((noreturn)) serve(int socket)
{
	struct request request;

	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(recv(socket, &request, sizeof(request), 0));
		const long *a = request.arguments;
		long result;

		if (got != sizeof(request) || !request.function)
			_exit(0);
		result = ((peer_function)request.function)(a[0], a[1], a[2], a[3], a[4], a[5]);
		if (send(socket, &result, sizeof(result), MSG_NOSIGNAL) != sizeof(result))
			_exit(1);
	}
}

struct peer *peer_start(void)
{
	struct peer *peer = malloc(sizeof(*peer));
	int sockets[2];

	ck_assert_ptr_nonnull(peer);
	ASSERT_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	ASSERT_SYS(peer->pid = fork());
	if (!peer->pid) {
		close(sockets[0]);
		serve(sockets[1]);
	}
	close(sockets[1]);
	peer->socket = sockets[0];
	return peer;
}

struct peer *peer_start_as(uid_t uid)
{
	struct peer *peer = peer_start();

	PEER_CALL(peer, become_user, uid, uid);
	return peer;
}

struct peer *peer_send(struct peer *peer, void (*function)(void), const long *arguments)
{
	struct request request = { .function = function };

	memcpy(request.arguments, arguments, sizeof(request.arguments));
	if (send(peer->socket, &request, sizeof(request), MSG_NOSIGNAL) != sizeof(request))
		ck_abort_msg("the peer is gone: %s", strerror(errno));
	return peer;
}

static void __attribute__((noreturn)) report_ending(int status)
{
	if (WIFSIGNALED(status))
		ck_abort_msg("a child died of: %s", strsignal(WTERMSIG(status)));
	ck_abort_msg("a child exited with %d", WEXITSTATUS(status));
	abort();
}

long peer_result(struct peer *peer)
{
	int status = 0;
	long result;

	if (TEMP_FAILURE_RETRY(recv(peer->socket, &result, sizeof(result), 0)) == sizeof(result))
		return result;
	waitpid(peer->pid, &status, 0);
	report_ending(status);
}

bool peer_is_done(struct peer *peer)
{
	struct pollfd ready = { .fd = peer->socket, .events = POLLIN };

	return poll(&ready, 1, 0) == 1;
}

void reap_success(pid_t child)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
		ck_abort_msg("waitpid: %s", strerror(errno));
	if (status)
		report_ending(status);
}

void peer_exit(struct peer *peer)
{
	peer_send(peer, NULL, (const long[6]){ 0 });
	reap_success(peer->pid);
	close(peer->socket);
	free(peer);
}

void peer_kill(struct peer *peer)
{
	int status;

	ASSERT_SYS(kill(peer->pid, SIGKILL));
	ASSERT_SYS(TEMP_FAILURE_RETRY(waitpid(peer->pid, &status, 0)));
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		report_ending(status);
	close(peer->socket);
	free(peer);
}
