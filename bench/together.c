// SPDX-License-Identifier: MIT
/*
 * Two peers of one owner, each on a CPU of its own: one at work alone, and then both at once.
 * Each run gives one sample a row, so that the methods can take turns.
 */
#include <sched.h>

#include "sharing.h"

#define PEERS 2
#define SHARE (16 * MIB)
#define CYCLES 100

static struct {
	int working, ready;
	double spent[PEERS]; /* microseconds */
	long faults[PEERS];
} * shared;

/* Which peer this is, and so which CPU and which share of the buffer are its own */
static int self;

static void take_cpu(void)
{
	cpu_set_t allowed, own;
	int passed = 0;

	require(!sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
	if (CPU_COUNT(&allowed) < PEERS)
		give_up("two peers at once", "they need two CPUs");
	CPU_ZERO(&own);
	for (int cpu = 0; passed <= self; cpu++)
		if (CPU_ISSET(cpu, &allowed) && passed++ == self)
			CPU_SET(cpu, &own);
	require(!sched_setaffinity(0, sizeof(own), &own), "sched_setaffinity");
}

static struct stopwatch start_with_the_other(void)
{
	__atomic_add_fetch(&shared->ready, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&shared->ready, __ATOMIC_SEQ_CST) < shared->working)
		;
	return stopwatch_start();
}

static void stop(struct stopwatch watch, size_t units)
{
	shared->spent[self] = (now() - watch.start) / 1000 / units;
	shared->faults[self] = faults_so_far() - watch.faults;
}

static void touch_share(void)
{
	struct stopwatch watch = start_with_the_other();
	const char *view = attach(self * SHARE, SHARE);

	for (size_t at = 0; at < SHARE; at += PAGE)
		check_page(view + at, (self * SHARE + at) / PAGE);
	stop(watch, SHARE / PAGE);
}

static void cycle(void)
{
	struct stopwatch watch = start_with_the_other();

	for (int i = 0; i < CYCLES; i++) {
		char *view = attach(self * SHARE, PAGE);

		check_page(view, self * SHARE / PAGE);
		detach(view, PAGE);
	}
	stop(watch, CYCLES);
}

/* Records the slowest peer's cost. */
static void measure(const char *row, void (*job)(void), int working)
{
	struct process owner = start_owner(PEERS * SHARE, false), peers[PEERS];
	int slowest = 0;

	shared->working = working;
	shared->ready = 0;
	for (self = 0; self < working; self++) {
		peers[self] = start_peer();
		process_call(peers[self], take_cpu);
	}
	for (int i = 0; i < working; i++)
		process_begin(peers[i], job);
	for (int i = 0; i < working; i++) {
		process_finish(peers[i]);
		if (shared->spent[i] > shared->spent[slowest])
			slowest = i;
	}
	record(row, shared->spent[slowest], shared->faults[slowest]);
	for (int i = 0; i < working; i++)
		process_stop(peers[i]);
	process_stop(owner);
}

int main(int argc, char **argv)
{
	harness_init(argc, argv);
	shared = new_shared(sizeof(*shared));
	measure("alone-touch", touch_share, 1);
	measure("together-touch", touch_share, PEERS);
	measure("alone-cycle", cycle, 1);
	measure("together-cycle", cycle, PEERS);
	return 0;
}
