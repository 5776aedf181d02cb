// SPDX-License-Identifier: MIT
/* Making one call: spoiling it now and then, and judging what comes back. */
#include <sys/syscall.h>

#include "debug/common/injector.h"
#include "fuzz.h"

/* The bytes that a call's struct and its surroundings take */
#define FRAME 128
#define FILLER 0x5a

_Static_assert(sizeof(union arguments) + 16 < FRAME, "room for a longer struct, and a guard");

/* Three pages: one for arguments, a read-only view of it, and one that cannot be read */
static __thread unsigned char *desk;
static __thread int injector;
static __thread bool injected;

struct attempt {
	const struct call *call;
	union {
		union arguments arguments;
		unsigned char bytes[FRAME];
	};
	unsigned long request;
	unsigned char *pointer;
	int must_fail_with; /* or 0 if that depends on the arguments */
};

void caller_start(void)
{
	int file;

	ASSERT_SYS(file = memfd_create("desk", MFD_CLOEXEC));
	ASSERT_SYS(ftruncate(file, PAGE));
	desk = (unsigned char *)map_file(file, 3 * PAGE, PROT_NONE, MAP_SHARED);
	ASSERT_SYS(mprotect(desk, PAGE, READ_WRITE));
	ASSERT_SYS(mmap(desk + PAGE, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0));
	close(file);
	injector = injector_open();
}

void caller_stop(void)
{
	munmap(desk, 3 * PAGE);
	close(injector);
}

long unlucky_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	bool armed = one_in(32) && injector >= 0;
	unsigned int nth = 1 + roll(1 << roll(6));
	long result;

	if (armed)
		injector_arm(injector, nth);
	result = syscall(number, a, b, c, d, e, f);
	if (result == -1)
		result = -errno;
	injected = armed && injector_disarm(injector);
	if (injected)
		board->injections++;
	return result;
}

static void spoil_struct(struct attempt *attempt)
{
	size_t size = attempt->call->size;

	switch (roll(5)) {
	case 0:
		attempt->arguments.size = roll(size);
		attempt->must_fail_with = EINVAL;
		break;
	case 1:
		attempt->arguments.size = one_in(2) ? UINT32_MAX : PAGE + 1;
		attempt->must_fail_with = E2BIG;
		break;
	case 2:
		attempt->arguments.size += 1 + roll(16);
		attempt->must_fail_with = E2BIG;
		break;
	case 3:
		/* A newer program's struct, which asks for nothing new */
		attempt->arguments.size += 16;
		memset(attempt->bytes + size, 0, 16);
		break;
	default:
		attempt->arguments.flags |= 1U << (8 + roll(24));
		attempt->must_fail_with = EOPNOTSUPP;
	}
}

static void spoil(struct attempt *attempt)
{
	const struct call *call = attempt->call;
	bool reads_argument = call->choose || call->out;

	switch (roll(6)) {
	case 0:
		/* Other types belong to the VFS, which would act on them. */
		attempt->request |= one_in(2) ? 0x80 : 1UL << (_IOC_SIZESHIFT + roll(16));
		attempt->must_fail_with = ENOTTY;
		break;
	case 1:
		attempt->pointer = one_in(2) ? desk + 2 * PAGE : (unsigned char *)-roll(2 * PAGE);
		attempt->must_fail_with = reads_argument ? EFAULT : 0;
		break;
	case 2:
		/* The call is made, and has to be taken back for want of a place for its result. */
		attempt->pointer += PAGE;
		break;
	default:
		if (!is_xpmem_request(call->request))
			spoil_struct(attempt);
	}
}

static bool may_fail_with(const struct attempt *attempt, int error)
{
	if (attempt->must_fail_with)
		return error == attempt->must_fail_with || (injected && error == EFAULT);
	for (const int *allowed = attempt->call->errors; *allowed; allowed++)
		if (error == *allowed)
			return true;
	return error == EINVAL || error == EFAULT || error == ENOMEM;
}

/* Only a success, or a copy that stopped early, may write; and only its results. */
static bool wrote_only_results(const struct attempt *attempt, const unsigned char *after, int error)
{
	const struct call *call = attempt->call;
	bool has_results = call->out && (!error || call->request == XRMA_IOC_COPY);
	size_t from = has_results ? call->out : call->size;

	return !memcmp(after, attempt->bytes, from) &&
	       !memcmp(after + call->size, attempt->bytes + call->size, FRAME - call->size);
}

static _Noreturn void report(const struct attempt *attempt, const char *what, int error)
{
	uint64_t words[6];

	memcpy(words, attempt->bytes, sizeof(words));
	violation(what, "%s gave \"%s\" for %#lx %#lx %#lx %#lx %#lx %#lx%s", attempt->call->name,
		  strerror(error), words[0], words[1], words[2], words[3], words[4], words[5],
		  injected ? ", with a failure injected" : "");
}

void make_random_call(void)
{
	const struct call *call = random_call();
	unsigned char *place = desk + PAGE - FRAME;
	struct attempt attempt = { .call = call, .request = call->request, .pointer = place };
	bool xpmem = is_xpmem_request(call->request);
	long result;
	int error;

	if (!xpmem)
		attempt.arguments.size = call->size;
	if (call->choose)
		call->choose(&attempt.arguments);
	memset(attempt.bytes + call->size, FILLER, FRAME - call->size);
	if (one_in(12))
		spoil(&attempt);
	memcpy(place, attempt.bytes, FRAME);

	result = unlucky_syscall(SYS_ioctl, xpmem ? mine.xpmem_fd : mine.xrma_fd, attempt.request,
				 (long)attempt.pointer, 0, 0, 0);
	error = result < 0 ? -result : 0;
	(error ? board->failures : board->successes)[call - calls]++;

	if (error ? !may_fail_with(&attempt, error) :
		    attempt.must_fail_with || (call->out && attempt.pointer != place))
		report(&attempt, "wrong result", error);
	if (!wrote_only_results(&attempt, place, error))
		report(&attempt, "stray write", error);
	if (!error && call->note)
		call->note(&attempt.arguments, (const union arguments *)place);
}
