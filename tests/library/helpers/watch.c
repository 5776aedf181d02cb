// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "helpers.h"

/* The kernel turns every system call into SIGSYS while this says so. */
static volatile char dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
static volatile long caught;
static sigjmp_buf escape;

static void on_system_call(int number, siginfo_t *info, void *context __attribute__((unused)))
{
	dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
	caught = info->si_syscall;
	siglongjmp(escape, number);
}

long first_system_call(void (*function)(void))
{
	const struct sigaction action = { .sa_sigaction = on_system_call, .sa_flags = SA_SIGINFO };

	ASSERT_SYS(sigaction(SIGSYS, &action, NULL));
	ASSERT_SYS(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &dispatch));
	caught = -1;
	if (!sigsetjmp(escape, 1)) {
		dispatch = SYSCALL_DISPATCH_FILTER_BLOCK;
		function();
		dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
	}
	return caught;
}

const char *take_stderr(void)
{
	static char collected[4096], taken[sizeof(collected)];
	static FILE *stream;

	/* The stream and not the descriptor, which the sanitizers report to */
	if (!stream) {
		stream = fmemopen(collected, sizeof(collected) - 1, "w");
		ck_assert_ptr_nonnull(stream);
		stderr = stream;
	}
	fflush(stream);
	memcpy(taken, collected, sizeof(taken));
	memset(collected, 0, sizeof(collected));
	rewind(stream);
	return taken;
}
