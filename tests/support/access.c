// SPDX-License-Identifier: MIT
#include <setjmp.h>

#include "support.h"

static __thread sigjmp_buf escape;
static __thread volatile bool expecting;

static void on_fault(int number)
{
	if (expecting)
		siglongjmp(escape, number);
	/* The access is repeated, and now kills the process as it should. */
	signal(number, SIG_DFL);
}

static int try_access(volatile unsigned char *address, bool store, unsigned char value)
{
	const struct sigaction action = { .sa_handler = on_fault };
	int number;

	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
	number = sigsetjmp(escape, 1);
	if (!number) {
		expecting = true;
		if (store)
			*address = value;
		else
			(void)*address;
	}
	expecting = false;
	return number;
}

int try_load(const volatile void *address)
{
	return try_access((volatile void *)address, false, 0);
}

int try_store(volatile void *address, unsigned char value)
{
	return try_access(address, true, value);
}
