// SPDX-License-Identifier: MIT
/* The processes of one check, and how it ends. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftest.h"
#include "system.h"

#define PATIENCE (2 * NANOSECONDS)
#define POLL_MICROSECONDS 20000

static void (*current_check)(void);
/* These two are shared by the processes of the check. */
static struct finding *current_finding;
static const char **current_step;
/* To this process's one helper */
static int helper_socket = -1;

static sigjmp_buf unexpected_sigbus, expected_sigbus;
static volatile sig_atomic_t expects_sigbus;

/* A helper ends when its socket is closed. */
__attribute__((noreturn)) static void end_process(void)
{
	if (helper_socket >= 0)
		close(helper_socket);
	while (wait(NULL) > 0)
		;
	_exit(EXIT_SUCCESS);
}

/* The first verdict stands: when a helper gives up, its parent fails too. */
__attribute__((noreturn, format(printf, 2, 0))) static void end_check(enum verdict verdict,
								      const char *format,
								      va_list arguments)
{
	const char *step = verdict == VERDICT_FAILED && current_step ? *current_step : NULL;
	char reason[sizeof(current_finding->detail)];

	vsnprintf(reason, sizeof(reason), format, arguments);
	if (current_finding->verdict == VERDICT_OK)
		conclude(current_finding, verdict, "%s%s%s", step ? step : "", step ? ", " : "",
			 reason);
	end_process();
}

void fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	end_check(VERDICT_FAILED, format, arguments);
}

void skip(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	end_check(VERDICT_SKIPPED, format, arguments);
}

void now_checking(const char *when)
{
	*current_step = when;
}

void require_system(long result, const char *call)
{
	int error = errno;

	if (result != -1)
		return;
	if (error == ENOMEM || error == EAGAIN)
		prescribe(current_finding, "raise ulimit -u and ulimit -v, or free some memory");
	fail("%s failed: %s", call, strerror(error));
}

void require_xrma(int result, const char *call)
{
	if (result == -ENOSPC || result == -ENOMEM)
		prescribe(current_finding, "xrma doctor names the limit to raise");
	if (result < 0)
		fail("%s failed: %s", call, xrma_strerror(result));
}

void *map_shared(size_t length)
{
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
			    0);

	require_system((long)memory, "mmap()");
	return memory;
}

bool keep_waiting(int64_t since)
{
	if (nanoseconds_now() - since > PATIENCE)
		return false;
	usleep(POLL_MICROSECONDS);
	return true;
}

static void on_sigbus(int number)
{
	siglongjmp(expects_sigbus ? expected_sigbus : unexpected_sigbus, number);
}

static bool gets_sigbus(volatile char *address, bool store)
{
	if (sigsetjmp(expected_sigbus, true)) {
		expects_sigbus = false;
		return true;
	}
	expects_sigbus = true;
	if (store)
		*address = 0;
	else
		(void)*address;
	expects_sigbus = false;
	return false;
}

bool load_gets_sigbus(const volatile char *address)
{
	return gets_sigbus((volatile char *)address, false);
}

bool store_gets_sigbus(volatile char *address)
{
	return gets_sigbus(address, true);
}

__attribute__((noreturn)) static void serve(int socket)
{
	void (*function)(void);

	while (recv(socket, &function, sizeof(function), 0) == sizeof(function)) {
		function();
		send(socket, "", 1, MSG_NOSIGNAL);
	}
	end_process();
}

struct helper start_helper(void)
{
	int sockets[2];
	pid_t pid;

	require_system(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), "socketpair()");
	pid = fork();
	require_system(pid, "fork()");
	if (!pid) {
		close(sockets[0]);
		serve(sockets[1]);
	}
	close(sockets[1]);
	helper_socket = sockets[0];
	return (struct helper){ .pid = pid, .socket = helper_socket };
}

void run_in(const struct helper *helper, void (*function)(void))
{
	char done;

	if (send(helper->socket, &function, sizeof(function), MSG_NOSIGNAL) < 0 ||
	    recv(helper->socket, &done, 1, 0) != 1)
		fail("a process of the check has died");
}

static void be_peer(struct finding *finding)
{
	const struct sigaction action = { .sa_handler = on_sigbus };

	current_finding = finding;
	current_step = map_shared(sizeof(*current_step));
	/* The kernel's log names whoever gets SIGBUS, and some checks ask for it. */
	prctl(PR_SET_NAME, "xrma-selftest");
	/* An owner's child that outlives it is then ours to wait for. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (sigsetjmp(unexpected_sigbus, true))
		fail("the peer got SIGBUS for memory that the owner has");
	sigaction(SIGBUS, &action, NULL);
	current_check();
	end_process();
}

void run_check(void (*check)(void), struct finding *finding)
{
	current_check = check;
	check_in_child(be_peer, finding);
}
