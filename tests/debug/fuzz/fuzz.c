// SPDX-License-Identifier: MIT
/* The supervisor: runs rounds of workers, and owns the memory that they must not reach. */
#include "debug/common/injector.h"
#include "fuzz.h"

#define GUARDED_LENGTH (4 * PAGE)
#define GUARDED_PATTERN 7
#define CALLS_PER_REPORT 100000

struct board *board;

static uint64_t sum(const _Atomic uint64_t *counts)
{
	uint64_t total = 0;

	for (int i = 0; i < MOST_KINDS; i++)
		total += counts[i];
	return total;
}

static uint64_t calls_made(void)
{
	return sum(board->successes) + sum(board->failures);
}

/* The worker is killed once its beats reach `deadline`. */
static void await_worker(unsigned int worker, pid_t pid, uint64_t deadline)
{
	struct pulse pulse = { 0 };
	bool killed = false;
	int status;

	while (waitpid(pid, &status, WNOHANG) != pid) {
		if (!killed && board->beats[worker] >= deadline)
			killed = !kill(pid, SIGKILL);
		check_pulse(&pulse, board->beats[worker], "a worker");
		sleep_ms(20);
	}
	if (status && !(killed && status == SIGKILL))
		ck_abort_msg("a worker ended with wait status %#x", status);
}

static void run_round(uint64_t round)
{
	uint64_t deadline = board->beats[0] + 500 + roll(5000);
	pid_t pids[WORKERS];

	for (unsigned int worker = 0; worker < WORKERS; worker++) {
		pids[worker] = start_child();
		if (!pids[worker])
			run_worker(worker, round);
	}
	for (unsigned int worker = 0; worker < WORKERS; worker++)
		await_worker(worker, pids[worker], worker ? UINT64_MAX : deadline);
}

static void print_figures(double seconds)
{
	printf("fuzz: seed %" PRIu64 ", %.0f s: %" PRIu64 " calls, of which %" PRIu64
	       " succeeded; %" PRIu64 " other moves; %" PRIu64 " failures injected\n",
	       dice_seed(), seconds, calls_made(), sum(board->successes), sum(board->moves),
	       board->injections);
	for (size_t i = 0; i < call_count; i++)
		printf("  %-18s %9" PRIu64 " succeeded %9" PRIu64 " failed\n", calls[i].name,
		       board->successes[i], board->failures[i]);
	for (size_t i = 0; memory_move_name(i); i++)
		printf("  %-18s %9" PRIu64 "\n", memory_move_name(i), board->moves[i]);
}

static void assert_everything_was_tried(void)
{
	for (size_t i = 0; i < call_count; i++)
		if (!board->successes[i] || (calls[i].choose && !board->failures[i]))
			ck_abort_msg("%s did not both succeed and fail", calls[i].name);
	for (size_t i = 0; memory_move_name(i); i++)
		if (!board->moves[i])
			ck_abort_msg("there was no %s", memory_move_name(i));
}

TEST(random_calls_do_no_harm, .timeout = 7 * 24 * 3600)
{
	uint64_t wanted = setting("XRMA_FUZZ_CALLS", 20000), pinned = pinned_pages();
	char *guarded = map_pattern(GUARDED_LENGTH, GUARDED_PATTERN);
	bool can_inject = injector_prepare();
	double start = seconds_now();

	change_setting("/sys/kernel/mm/transparent_hugepage/enabled", "madvise");
	board = map_shared(sizeof(*board));
	board->secret.id = make_range(guarded, GUARDED_LENGTH, 0600);
	board->exhibit.id = make_range(guarded, GUARDED_LENGTH, 0644);
	dice_start(0);

	for (uint64_t round = 0; calls_made() < wanted; round++) {
		uint64_t before = calls_made();

		run_round(round);
		if (calls_made() / CALLS_PER_REPORT != before / CALLS_PER_REPORT)
			printf("  %" PRIu64 " calls in %.0f s\n", calls_made(),
			       seconds_now() - start);
		if (!pattern_matches(guarded, GUARDED_LENGTH, GUARDED_PATTERN))
			violation("breach", "a worker wrote to a read-only segment");
	}
	print_figures(seconds_now() - start);

	assert_everything_was_tried();
	ck_assert(!can_inject || board->injections);
	await_pinned_pages(pinned);
}

static bool is_fuzzed(unsigned long request)
{
	for (size_t i = 0; i < call_count; i++)
		if (calls[i].request == request)
			return true;
	return false;
}

TEST(every_ioctl_is_fuzzed)
{
	assert_every_ioctl(is_fuzzed);
}
