// SPDX-License-Identifier: MIT
/* One process: bouts of two racing threads, each followed by an audit. */
#include <sys/prctl.h>

#include "fuzz.h"

#define BOUTS 6
#define STEPS_IN_A_BOUT 300
#define STEPS_IN_A_CHILD 30

struct holdings mine;
static unsigned int my_worker;
static bool is_child;

/* The pools keep their ids, which are stale from now on. */
static void open_devices(void)
{
	ASSERT_SYS(mine.xrma_fd = open(XRMA_DEVICE_PATH, O_RDWR));
	ASSERT_SYS(mine.xpmem_fd = open(XPMEM_DEVICE, O_RDWR));
	for (size_t i = 0; i < ARRAY_SIZE(mine.levels); i++)
		mine.levels[i] = 0;
}

static void close_devices(void)
{
	ASSERT_SYS(close(mine.xrma_fd));
	ASSERT_SYS(close(mine.xpmem_fd));
}

static void play(unsigned int steps)
{
	caller_start();
	while (steps--) {
		if (one_in(4))
			make_random_move();
		else
			make_random_call();
		board->beats[my_worker]++;
	}
	caller_stop();
}

/* No call that failed has made or ended anything. */
static void audit(void)
{
	static const enum xrma_counter levels[] = { XRMA_COUNTER_SEGMENTS, XRMA_COUNTER_PERMITS,
						    XRMA_COUNTER_PINS };
	uint64_t values[XRMA_COUNTER_COUNT];
	union arguments arguments;

	SET_ARGUMENTS(&arguments, counters, .values = (uintptr_t)values,
		      .capacity = XRMA_COUNTER_COUNT);
	ASSERT_SYS(ioctl(mine.xrma_fd, XRMA_IOC_COUNTERS, &arguments));
	for (const enum xrma_counter *level = levels; level < levels + ARRAY_SIZE(levels); level++)
		if ((int64_t)values[*level] != mine.levels[*level])
			violation("leak", "a worker has %" PRIu64 " %s, and should have %" PRId64,
				  values[*level], counter_name(*level), mine.levels[*level]);
}

static _Noreturn void play_as_child(void)
{
	union arguments arguments;

	is_child = true;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	SET_ARGUMENTS(&arguments, id, .id = pool_pick(&mine.permits).id);
	ASSERT_ERRNO(ioctl(mine.xrma_fd, XRMA_IOC_RELEASE, &arguments), EBADFD);
	ASSERT_ERRNO(ioctl(mine.xpmem_fd, XPMEM_CMD_RELEASE, &arguments.id.id), XPMEM_ERRNO_NOPROC);
	if (one_in(2))
		close_devices();
	open_devices();
	play(STEPS_IN_A_CHILD);
	audit();
	_exit(0);
}

void fork_and_play(void)
{
	pid_t child;

	if (is_child)
		return;
	child = start_child();
	if (!child)
		play_as_child();
	reap_success(child);
}

static void *play_beside(void *stream)
{
	dice_start((uintptr_t)stream);
	play(STEPS_IN_A_BOUT);
	return NULL;
}

/* It ends with everything still in place. */
void run_worker(unsigned int worker, uint64_t round)
{
	uid_t user = worker ? USER_ALICE : USER_BOB;

	my_worker = worker;
	dice_start(1 + round * WORKERS + worker);
	limit_locked_memory(one_in(2) ? MIB : 8 * MIB);
	become_user(user, user);
	open_devices();

	for (int bout = 0; bout < BOUTS; bout++) {
		pthread_t thread;

		if (!bout || !one_in(3))
			furnish_playground();
		thread = start_thread(play_beside, (void *)(uintptr_t)dice_bits());
		play(STEPS_IN_A_BOUT);
		join_thread(thread);
		audit();
		/* The last close ends everything, but leaves the attachments mapped. */
		if (one_in(4)) {
			close_devices();
			open_devices();
		}
	}
	if (one_in(4))
		ASSERT_SYS(execlp("true", "true", NULL));
	_exit(0);
}
