// SPDX-License-Identifier: MIT
/* Each way into the module's fault and copy paths. */
#include <linux/futex.h>
#include <setjmp.h>
#include <sys/syscall.h>

#include "stress.h"

#define WORDS_SIZE (WRITERS * sizeof(uint64_t))

static __thread sigjmp_buf *volatile escape;

static void escape_fault(int number)
{
	if (escape)
		siglongjmp(*escape, number);
	signal(number, SIG_DFL);
}

void routes_init(void)
{
	const struct sigaction action = { .sa_handler = escape_fault, .sa_flags = SA_NODEFER };

	ASSERT_SYS(sigaction(SIGBUS, &action, NULL));
	ASSERT_SYS(sigaction(SIGSEGV, &action, NULL));
}

/* Unlike try_load(), it moves whole words and makes no system call, which would space out races. */
static int move_words(volatile uint64_t *to, const volatile uint64_t *from, size_t count)
{
	sigjmp_buf here;
	int number = sigsetjmp(here, 0);

	if (!number) {
		escape = &here;
		for (size_t i = 0; i < count; i++)
			to[i] = from[i];
	}
	escape = NULL;
	return number;
}

static int load(const struct view *view, size_t offset, uint64_t words[WRITERS])
{
	return move_words(words, (uint64_t *)(view->base + offset), WRITERS);
}

static int store(const struct view *view, size_t offset, uint64_t word)
{
	return move_words((uint64_t *)(view->base + offset), &word, 1);
}

static int copy_out(const struct view *view, size_t offset, uint64_t words[WRITERS])
{
	return xrma_read(view->permit, (uintptr_t)ARENA + offset, words, WORDS_SIZE);
}

static int copy_in(const struct view *view, size_t offset, uint64_t word)
{
	return xrma_write(view->permit, (uintptr_t)ARENA + offset, &word, sizeof(word));
}

static int prefault_and_load(const struct view *view, size_t offset, uint64_t words[WRITERS])
{
	return xrma_prefault(view->base + offset, 3 * PAGE, 0) ?: load(view, offset, words);
}

static int prefault_and_store(const struct view *view, size_t offset, uint64_t word)
{
	return xrma_prefault(view->base + offset, 3 * PAGE, XRMA_PREFAULT_WRITE) ?:
		       store(view, offset, word);
}

/* Several in a row, so that the module maps the later ones as they are made. */
static int attach_and_load(const struct view *view, size_t offset, uint64_t words[WRITERS])
{
	static _Atomic size_t threads;
	static __thread char *place;
	int outcome = 0;
	void *address;

	if (!place)
		place = SMALL_VIEWS + threads++ * 2 * PAGE;
	for (int i = 0; i < 8 && !outcome; i++) {
		outcome = xrma_attach_at(view->permit, (uintptr_t)ARENA + offset, PAGE,
					 XRMA_ATTACH_REPLACE, place, &address);
		if (!outcome)
			outcome = move_words(words, address, WRITERS);
	}
	return outcome;
}

/* The kernel copies by way of a file, and so takes the fault itself. */
static int relay(void *to, const void *from, size_t size)
{
	static __thread int file = -1;

	if (file < 0 && (file = memfd_create("relay", 0)) < 0)
		return -errno;
	errno = EFAULT; /* for a short count */
	if (pwrite(file, from, size, 0) != (ssize_t)size ||
	    pread(file, to, size, 0) != (ssize_t)size)
		return -errno;
	return 0;
}

static int relay_out(const struct view *view, size_t offset, uint64_t words[WRITERS])
{
	return relay(words, view->base + offset, WORDS_SIZE);
}

static int relay_in(const struct view *view, size_t offset, uint64_t word)
{
	return relay(view->base + offset, &word, sizeof(word));
}

/* A futex operation faults with no leave to drop the mmap lock. It changes an unwatched word. */
static int futex_and_store(const struct view *view, size_t offset, uint64_t word)
{
	uint32_t nobody = 0;

	return SYS_RESULT(syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0, view->base + offset + WORDS_SIZE, FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0))) ?:
		       store(view, offset, word);
}

static const struct route routes[] = {
	{ "load or store", 12, load, store },
	{ "copy", 4, copy_out, copy_in },
	{ "prefault", 1, prefault_and_load, prefault_and_store },
	{ "small attachment", 1, attach_and_load, store },
	{ "system call", 1, relay_out, relay_in },
	{ "futex", 1, load, futex_and_store },
};

_Static_assert(ARRAY_SIZE(routes) <= MOST_KINDS, "the ledger counts each route");

const struct route *const direct_route = &routes[0];

const struct route *random_route(void)
{
	size_t index = PICK_WEIGHTED(routes);

	ledger->routes[index]++;
	return &routes[index];
}

const char *route_name(size_t index)
{
	return index < ARRAY_SIZE(routes) ? routes[index].name : NULL;
}
