// SPDX-License-Identifier: MIT
/* The provider's own threads, and signals */
#include <link.h>

#include "core/objects.h"

/* The default is usually 8 MiB, all of which counts under strict overcommit. */
#define STACK_SIZE (256U << 10)

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *total)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			*(size_t *)total += object->dlpi_phdr[i].p_memsz;
	return 0;
}

/* The thread takes no signals: they are for the application's. */
int xfi_thread_create(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
	size_t stack_size = STACK_SIZE;
	pthread_attr_t attributes;
	sigset_t all, previous;
	int ret = -pthread_attr_init(&attributes);

	if (ret)
		return ret;
	/* glibc takes the application's thread-local variables out of the stack. */
	dl_iterate_phdr(add_thread_locals, &stack_size);
	pthread_attr_setstacksize(&attributes, stack_size);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	ret = -pthread_create(thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	pthread_attr_destroy(&attributes);
	return ret;
}

/* Blocks signals until xfi_sleep() can notice them, except those that an instruction raises. */
void xfi_signals_defer(sigset_t *previous)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
	sigset_t deferred;

	sigfillset(&deferred);
	for (size_t i = 0; i < count_of(faults); i++)
		sigdelset(&deferred, faults[i]);
	pthread_sigmask(SIG_BLOCK, &deferred, previous);
}
