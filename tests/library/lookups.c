// SPDX-License-Identifier: MIT
/* The region table's lookups take no lock, and are right whenever a change overtakes them. */
#include <ucontext.h>

#include "bridge/table.h"
#include "helpers/fabric.h"

#define OTHERS 7

static char memory[(OTHERS + 1) * 1000];
static struct xrma_region *sought, *others[OTHERS];
static int errors;

/* Check's assertions make system calls, so errors are only counted. */
static void look_up_everything(void)
{
	struct xrma_region *found;
	struct xrma_target target;

	for (size_t peer = 0; peer < 2; peer++)
		errors += xrma_region_resolve(sought, peer, 1, 1, &target) ||
			  xrma_regions_resolve(table, peer, memory, 1, &target) ||
			  !target.pointer != !peer;
	errors += xrma_regions_find(table, memory, &found, NULL) ||
		  xrma_regions_find_remote(table, 0, 1000, &found, NULL) ||
		  xrma_regions_find(table, memory + 10, &found, NULL) != -ENOENT ||
		  xrma_regions_resolve(table, 0, memory + 10, 1, &target) != -ENOENT ||
		  xrma_region_resolve(sought, 2, 0, 1, &target) != -ENOENT ||
		  xrma_region_resolve(sought, 1, 10, 1, &target) != -ERANGE;
}

TEST(lookups_need_no_lock_and_no_system_call_even_after_a_loss, .tags = "unsanitized")
{
	struct owner *leaving = owner_start(PAGE, 0);
	struct xrma_fabric_mr *near;

	open_table();
	sought = adopt(memory, 10, 0);
	near = register_both(memory + 100, 10, 0);
	set_key(sought, 0, far_key(1000, 10, 1));
	set_key(sought, 1, pack_both(near));
	ASSERT_OK(try_unpack(leaving->key));

	for (int round = 0; round < 2; round++) {
		/* Waiting for the mutex would be a system call. */
		pthread_mutex_lock(&table->mutex);
		ck_assert_int_eq(first_system_call(look_up_everything), -1);
		pthread_mutex_unlock(&table->mutex);
		if (!round)
			peer_exit(leaving->peer);
		look_up_everything();
	}
	ck_assert_int_eq(errors, 0);
	ASSERT_OK(xrma_fabric_deregister(near));
	close_table();
}

#ifdef __x86_64__
/* With this flag set, each instruction ends in SIGTRAP. */
#define TRAP_FLAG 0x100

static void (*pending_change)(void);
static volatile int steps_left;

static void on_trap(int signal __attribute__((unused)), siginfo_t *info, void *context)
{
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];

	/* raise() starts the stepping, and a count of 0 ends it. */
	if (info->si_code > 0 && steps_left && !--steps_left)
		pending_change();
	*flags = steps_left ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

/* Runs `look_up` with `change` after its nth instruction. False if it had fewer. */
static bool overtake(bool (*look_up)(void), void (*change)(void), int n)
{
	const struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
	bool right, overtaken;

	ASSERT_SYS(sigaction(SIGTRAP, &action, NULL));
	/* Once before, so that the dynamic linker is not stepped through */
	ck_assert(look_up());
	pending_change = change;
	steps_left = n;
	(void)raise(SIGTRAP);
	right = look_up();
	overtaken = !steps_left;
	steps_left = 0;
	ck_assert_msg(right, "wrong after a change at instruction %d", n);
	return overtaken;
}

static bool finds_the_region(void)
{
	struct xrma_region *found;
	size_t offset;

	return !xrma_regions_find(table, memory + 105, &found, &offset) && found == sought &&
	       offset == 5;
}

/* What a lookup falls back on when a change has spoilt its first try */
static bool searches_out_the_region(void)
{
	struct match match;

	return index_search(&table->local, (uintptr_t)memory + 105, &match) &&
	       match.region == sought;
}

static bool resolves_by_one_key(void)
{
	struct xrma_target target;

	return !xrma_regions_resolve(table, 0, memory + 105, 1, &target) &&
	       target.rma_address == 1000 * target.rma_key + 5;
}

/* The small regions below the sought one become large ones above it, in the same entries. */
static void change_all_but_the_region(void)
{
	/* In this order, a reader that stood on the way to the region ends up on another branch. */
	for (size_t i = OTHERS; i--;)
		ASSERT_OK(xrma_region_free(others[i]));
	for (size_t i = 0; i < OTHERS; i++)
		adopt(memory + 1000 * (i + 1), 1000, 0);
	set_key(sought, 0, far_key(2000, 10, 2));
}

TEST(a_change_may_come_between_any_two_instructions, .runs = 3, .tags = "unsanitized")
{
	bool (*const look_ups[])(void) = { finds_the_region, searches_out_the_region,
					   resolves_by_one_key };
	int n = 0;

	open_table();
	do {
		ASSERT_OK(xrma_regions_clear(table));
		for (size_t i = 0; i < OTHERS; i++)
			others[i] = adopt(memory + 10 * i, 10, 0);
		sought = adopt(memory + 100, 10, 0);
		set_key(sought, 0, far_key(1000, 10, 1));
	} while (overtake(look_ups[_i], change_all_but_the_region, ++n));
	ck_assert_int_gt(n, 30);
	close_table();
}
#endif
