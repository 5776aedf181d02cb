// SPDX-License-Identifier: MIT
/* The supervisor: starts the ranks, kills the victim, and watches for tasks that are stuck. */
#include <sys/syscall.h>

#include "stress.h"

#define VICTIM_CGROUP "/sys/fs/cgroup/rank4"
_Static_assert(VICTIM == 4, "the name of its cgroup");

/* A slow machine may need this much longer for everything to happen once. */
#define OVERTIME_SECONDS 600
/* Until then a stale page is only read, so a broken module is caught before it ruins the guest. */
#define MOVES_BEFORE_STORES 100

struct ledger *ledger;
static pid_t pids[RANKS];

static void start_rank(unsigned int rank)
{
	pids[rank] = start_child();
	if (!pids[rank])
		run_rank(rank);
}

/* Whether the rank has ended, in which case it has to have been in this way. */
static bool has_ended(unsigned int rank, int expected_status)
{
	int status;

	if (waitpid(pids[rank], &status, WNOHANG) != pids[rank])
		return false;
	if (status != expected_status)
		ck_abort_msg("rank %u ended with wait status %#x", rank, status);
	return true;
}

static void look_after_survivors(void)
{
	static struct pulse pulses[VICTIM][THREADS];
	uint64_t moves = 0;

	for (unsigned int rank = 0; rank < VICTIM; rank++) {
		has_ended(rank, -1);
		for (int thread = 0; thread < THREADS; thread++)
			check_pulse(&pulses[rank][thread], ledger->ranks[rank].beats[thread],
				    thread < ACCESSORS ? "an accessor" : "an owner");
		moves += ledger->ranks[rank].beats[ACCESSORS];
	}
	if (moves >= MOVES_BEFORE_STORES)
		ledger->peers_may_store = true;
	sleep_ms(50);
}

#define SUPERVISE_UNTIL(condition, who)                                        \
	for (struct pulse pulse = { 0 }; !(condition); look_after_survivors()) \
	check_pulse(&pulse, 0, who)

static void kill_victim(void)
{
	int pidfd;

	ASSERT_SYS(pidfd = (int)syscall(SYS_pidfd_open, pids[VICTIM], 0));
	ASSERT_SYS(kill(pids[VICTIM], SIGKILL));
	/* The OOM reaper's path, on which notifiers may not sleep. It may come too late, or give up. */
	if (one_in(2))
		syscall(SYS_process_mrelease, pidfd, 0);
	close(pidfd);
}

static void run_one_victim(bool by_oom)
{
	struct rank *victim = &ledger->ranks[VICTIM];
	double end;

	start_rank(VICTIM);
	SUPERVISE_UNTIL(has_ended(VICTIM, -1) || !victim->doomed, "a new victim");
	for (end = seconds_now() + roll(3000) / 1000.0; seconds_now() < end;)
		look_after_survivors();
	has_ended(VICTIM, -1);

	victim->doomed = true;
	if (by_oom)
		victim->must_exhaust_memory = true;
	else
		kill_victim();
	SUPERVISE_UNTIL(has_ended(VICTIM, SIGKILL), "a dying victim");
	SUPERVISE_UNTIL(!read_field("populated", VICTIM_CGROUP "/cgroup.events"), "its child");

	if (by_oom)
		ck_assert_uint_gt(read_field("oom_kill", VICTIM_CGROUP "/memory.events"), 0);
	ledger->tallies[by_oom ? TALLY_OOM_KILLS : TALLY_SIGKILLS]++;
}

static void stop_survivors(void)
{
	ledger->stop = true;
	for (unsigned int rank = 0; rank < VICTIM; rank++)
		for (struct pulse pulse = { 0 }; !has_ended(rank, 0); sleep_ms(50))
			check_pulse(&pulse, 0, "a rank that was told to stop");
}

static void prepare_node(void)
{
	if (access(BYSTANDER "watch", W_OK))
		ASSERT_OK(system("insmod \"$GUEST_MODULES/bystander.ko\""));
	/* For each rank: its page, a child's copy, and old ones that pins still hold */
	change_setting("/proc/sys/vm/nr_hugepages", "40");
	change_setting("/proc/sys/vm/oom_dump_tasks", "0");
	change_setting("/sys/kernel/mm/transparent_hugepage/enabled", "madvise");
	/* Idle regions stay pinned, and would keep everything from being swapped or moved. */
	change_parameter("max_pinned_regions", 3);
}

TEST(peers_see_exactly_the_owners_memory, .timeout = 7 * 24 * 3600)
{
	uint64_t timeouts = NODE_COUNTER(GATE_TIMEOUTS), pinned = pinned_pages(), unpaired;
	double start = seconds_now(), end = start + setting("XRMA_STRESS_SECONDS", 50);

	prepare_node();
	unpaired = read_number(BYSTANDER "unpaired");
	ledger = map_shared(sizeof(*ledger));
	for (unsigned int rank = 0; rank < RANKS; rank++)
		ledger->ranks[rank].doomed = true;
	dice_start(0);
	evidence_start();

	for (unsigned int rank = 0; rank < VICTIM; rank++)
		start_rank(rank);
	for (unsigned int turn = 0;
	     seconds_now() < end || (evidence_missing() && seconds_now() < end + OVERTIME_SECONDS);
	     turn++)
		run_one_victim(turn % 3 == 1);
	stop_survivors();

	timeouts = NODE_COUNTER(GATE_TIMEOUTS) - timeouts;
	unpaired = read_number(BYSTANDER "unpaired") - unpaired;
	printf("stress: seed %" PRIu64 ", %.0f s, %ld CPUs; %" PRIu64 " gate timeouts, %" PRIu64
	       " unpaired notifier calls\n",
	       dice_seed(), seconds_now() - start, sysconf(_SC_NPROCESSORS_ONLN), timeouts,
	       unpaired);
	evidence_print();

	if (evidence_missing())
		ck_abort_msg("this never happened: %s", evidence_missing());
	/* Only a zap that gave up on the gate can surprise a new notifier. */
	ck_assert_uint_le(unpaired, timeouts);
	await_pinned_pages(pinned);
}
