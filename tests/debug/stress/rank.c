// SPDX-License-Identifier: MIT
/* The life of one process. */
#include "stress.h"

/* Whichever kind of thread gets ahead slows down. Otherwise the machine decides which starves. */
#define LEAST_STEPS_PER_MOVE 4
#define MOST_STEPS_PER_MOVE 12

unsigned int my_rank;
const char *my_cgroup;

static void start_dice(unsigned int thread)
{
	dice_start(((uint64_t)me()->generation * RANKS + my_rank) * THREADS + thread);
}

static void *run_accessor(void *argument)
{
	unsigned int accessor = (uintptr_t)argument;

	start_dice(accessor);
	while (!ledger->stop) {
		accessor_step(accessor);
		if (++me()->beats[accessor] > MOST_STEPS_PER_MOVE * me()->beats[ACCESSORS])
			sleep_ms(25);
	}
	return NULL;
}

/* Peers go on faulting, and what they bring in is charged to this cgroup too. */
static _Noreturn void exhaust_memory(void)
{
	char limit[32];

	snprintf(limit, sizeof(limit), "%" PRIu64,
		 read_number("%s/memory.current", my_cgroup) + 2 * MIB);
	ASSERT_OK(write_text("0", "%s/memory.swap.max", my_cgroup));
	ASSERT_OK(write_text(limit, "%s/memory.max", my_cgroup));
	for (;;)
		memset(map_anonymous(MIB), 1, MIB);
}

/* A new process is a wipe of everything, during which the generation rises. */
static void publish_arena(void)
{
	uint64_t segment;

	arena_create();
	if (my_rank % 2)
		ASSERT_OK(xrma_make(NULL, 0, 0600, XRMA_MAKE_WHOLE, &segment));
	else
		ASSERT_OK(xrma_make(ARENA, ARENA_SIZE, 0600, XRMA_MAKE_ABSOLUTE, &segment));

	for (enum zone zone = 0; zone < ZONES; zone++) {
		begin_wipe(whole_zone(zone), false);
		announce_protection(whole_zone(zone), OPEN);
	}
	me()->pid = getpid();
	me()->segment = segment;
	me()->generation++;
	for (enum zone zone = 0; zone < ZONES; zone++)
		end_wipe(whole_zone(zone));
	me()->must_exhaust_memory = false;
	me()->doomed = false;
}

void run_rank(unsigned int rank)
{
	pthread_t accessors[ACCESSORS];
	char name[16];

	my_rank = rank;
	snprintf(name, sizeof(name), "rank%u", rank);
	/* With swap, only a process outside any cgroup keeps idle regions. */
	my_cgroup = rank < 2 ? "/sys/fs/cgroup" : enter_cgroup(name);
	routes_init();
	publish_arena();
	views_create();

	for (uintptr_t i = 0; i < ACCESSORS; i++)
		accessors[i] = start_thread(run_accessor, (void *)i);
	start_dice(ACCESSORS);
	while (!ledger->stop) {
		if (me()->must_exhaust_memory)
			exhaust_memory();
		owner_step();
		if (++me()->beats[ACCESSORS] * LEAST_STEPS_PER_MOVE > me()->beats[0])
			sleep_ms(25);
	}
	for (int i = 0; i < ACCESSORS; i++)
		join_thread(accessors[i]);

	for (enum zone zone = 0; zone < ZONES; zone++)
		FOR_EACH_SPOT(spot, whole_zone(zone))
			checked_read(&home, spot, direct_route);
	me()->doomed = true;
	_exit(0);
}
