// SPDX-License-Identifier: MIT
#include <sched.h>

#include "pause.h"

static void move_to_cpu(pid_t task, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	ASSERT_SYS(sched_setaffinity(task, sizeof(set), &set));
}

struct peer *racer_start(void)
{
	move_to_cpu(0, 0);
	return peer_start();
}

static int place(const struct peer *peer, const char *kind, const char *where)
{
	int pause;

	ASSERT_SYS(pause = open("/sys/kernel/debug/pause", O_RDWR));
	ck_assert_msg(dprintf(pause, "%d %s %s", peer->pid, kind, where) > 0,
		      "cannot pause at %s: %s", where, strerror(errno));
	return pause;
}

static int place_spinning(const struct peer *peer, const char *kind, const char *function)
{
	static pid_t last;
	static int cpu;

	if (peer->pid != last)
		move_to_cpu(peer->pid, ++cpu);
	last = peer->pid;
	return place(peer, kind, function);
}

int pause_before(struct peer *peer, const char *function)
{
	return place_spinning(peer, "call", function);
}

int pause_after(struct peer *peer, const char *function)
{
	return place_spinning(peer, "return", function);
}

int pause_in_invalidation(struct peer *peer, const struct peer *process, const void *address)
{
	char where[48];

	snprintf(where, sizeof(where), "%d:%lx", process->pid, (unsigned long)address);
	return place(peer, "invalidation", where);
}

bool is_held(int pause)
{
	char state;

	ck_assert_int_eq(pread(pause, &state, 1, 0), 1);
	return state == '1';
}

void await_held(int pause)
{
	AWAIT(is_held(pause));
}

void resume(int pause)
{
	ck_assert_msg(is_held(pause), "the pause ran out");
	ASSERT_SYS(write(pause, "go", 2));
}

static bool is_asleep_in(const struct peer *peer, const char *text)
{
	char stack[4 * KIB];

	return task_state(peer->pid) != 'R' &&
	       read_text(stack, sizeof(stack), "/proc/%d/stack", peer->pid) > 0 &&
	       strstr(stack, text) && task_state(peer->pid) != 'R';
}

void await_done_or_asleep_in(struct peer *peer, const char *text)
{
	AWAIT(peer_is_done(peer) || is_asleep_in(peer, text));
}
