// SPDX-License-Identifier: MIT
/* Turning a packed key into a pointer when the attach cache has its memory. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "keys.h"

#define BUFFERS 16
/* Wider than any library's window, so that each buffer is a region of the cache */
#define SPACING (32 * MIB)

static struct offer {
	uint64_t address;
	char packed[XRMA_KEY_SIZE];
} * offers;

static size_t count;
static volatile char dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;

static void make_offers(void)
{
	char *space = mmap(NULL, (count + 1) * SPACING, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	require(space != MAP_FAILED, "mmap");
	madvise(space, (count + 1) * SPACING, MADV_NOHUGEPAGE);
	keys_open();
	/* One more than is measured, for keys_hold() */
	for (size_t i = 0; i <= count; i++) {
		char *buffer = space + i * SPACING;

		*(uint64_t *)buffer = i + 1;
		offers[i].address = (uintptr_t)buffer;
		keys_pack(buffer, PAGE, offers[i].packed);
	}
}

static void use_keys(size_t step)
{
	for (size_t i = 0, key = 0; i < count; i++, key += step)
		if (keys_read(offers[key].packed, offers[key].address) != key + 1)
			give_up("checking the data", "a key led to the wrong word");
}

static void measure(const char *row, size_t step)
{
	const int rounds = 16;

	use_keys(step);
	for (int sample = 0; sample < MANY; sample++) {
		struct stopwatch watch = stopwatch_start();

		for (int i = 0; i < rounds; i++)
			use_keys(step);
		stopwatch_stop(watch, row, rounds * count);
	}
}

static void caught_a_call(int signal __attribute__((unused)))
{
	dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
	record("key-calls", 1, 0);
	_exit(0);
}

/* The kernel turns any system call into SIGSYS while `dispatch` says so. */
static void look_for_system_calls(void)
{
	struct sigaction action = { .sa_handler = caught_a_call };

	sigaction(SIGSYS, &action, NULL);
	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &dispatch))
		return;
	dispatch = SYSCALL_DISPATCH_FILTER_BLOCK;
	use_keys(1);
	dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
	record("key-calls", 0, 0);
}

int main(int argc, char **argv)
{
	harness_init(argc, argv);
	count = BUFFERS * scale;
	offers = new_shared((count + 1) * sizeof(*offers));
	process_call(process_start(), make_offers);

	keys_open();
	keys_hold(offers[count].packed);
	measure("keys", 1);
	measure("key", 0);
	look_for_system_calls();
	/* UCX would complain of what is still open. The owner dies with us. */
	_exit(0);
}
