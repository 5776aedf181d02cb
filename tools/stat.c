// SPDX-License-Identifier: MIT
/* xrma stat: the counters of the node or of one process, once or at an interval. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "counters.h"
#include "json.h"
#include "system.h"
#include "text.h"
#include "tool.h"

#define ROWS_PER_HEADING 20

struct sample {
	struct xrma_process_info process; /* zeros for the node */
	uint64_t values[XRMA_COUNTER_COUNT];
	int64_t nanoseconds;
};

static int take_sample(pid_t pid, struct sample *sample)
{
	int result;

	*sample = (struct sample){ .nanoseconds = nanoseconds_now() };
	if (pid) {
		result = find_process(pid, &sample->process);
		if (result)
			return result;
	}
	result = xrma_counters(sample->process.serial, pid ? 0 : XRMA_COUNTERS_NODE, sample->values,
			       XRMA_COUNTER_COUNT);
	if (result < 0)
		return result == -ENOENT ? -ESRCH : result;
	if (!pid)
		sample->values[XRMA_COUNTER_PROCESSES]--; /* this tool */
	return 0;
}

/* NaN if nothing was looked up */
static double rate(uint64_t hits, uint64_t misses)
{
	return hits + misses ? (double)hits / (double)(hits + misses) : NAN;
}

static double hit_rate(const struct sample *sample)
{
	return rate(sample->values[XRMA_COUNTER_HITS], sample->values[XRMA_COUNTER_MISSES]);
}

static double pin_hit_rate(const struct sample *sample)
{
	return rate(sample->values[XRMA_COUNTER_PIN_HITS], sample->values[XRMA_COUNTER_PIN_MISSES]);
}

static struct text percent_text(double fraction)
{
	struct text text = { "-" };

	if (!isnan(fraction))
		snprintf(text.chars, sizeof(text.chars), "%.1f%%", 100 * fraction);
	return text;
}

static uint64_t sigbus_total(const struct sample *sample)
{
	uint64_t total = 0;

	for (int i = 0; i < XRMA_COUNTER_COUNT; i++)
		if (counters[i].is_sigbus)
			total += sample->values[i];
	return total;
}

static const struct counter *last_sigbus(const struct sample *sample)
{
	static const struct counter newer = { .name = "unknown",
					      .meaning = "a reason newer than this tool" };
	uint32_t reason = sample->process.sigbus_reason;

	if (!reason)
		return NULL;
	return reason < XRMA_COUNTER_COUNT ? &counters[reason] : &newer;
}

static void json_sample(const struct sample *sample, double seconds)
{
	const struct counter *reason = last_sigbus(sample);

	json_begin_object(NULL);
	if (sample->process.pid) {
		json_integer("pid", (uint64_t)sample->process.pid);
		json_string("name", name_text(&sample->process).chars);
	}
	json_real("seconds", seconds);
	json_begin_object("counters");
	for (int i = 0; i < XRMA_COUNTER_COUNT; i++)
		json_integer(counters[i].name, sample->values[i]);
	json_end_object();
	json_real("hit_rate", hit_rate(sample));
	json_real("pin_hit_rate", pin_hit_rate(sample));
	if (reason) {
		json_begin_object("last_sigbus");
		json_address("address", sample->process.sigbus_address);
		json_integer("owner_pid", (uint64_t)sample->process.sigbus_owner_pid);
		json_string("reason", reason->name);
		json_string("meaning", reason->meaning);
		json_end_object();
	}
	json_end_object();
}

static void print_verdict(const struct sample *sample)
{
	const uint64_t *values = sample->values;
	const struct counter *reason = last_sigbus(sample);

	if (values[XRMA_COUNTER_FAULTS] || values[XRMA_COUNTER_COPIES])
		puts("Peers' memory has been reached through xrma.");
	else if (sample->process.pid && values[XRMA_COUNTER_WALKED_PAGES])
		puts("Its memory has been made ready for peers, but it has reached none of theirs.");
	else
		puts("No peer's memory has been reached through xrma.");

	for (int i = 0; i < XRMA_COUNTER_COUNT; i++)
		if (counters[i].is_sigbus && values[i])
			printf("SIGBUS, %" PRIu64 " time%s: %s.\n", values[i],
			       values[i] == 1 ? "" : "s", counters[i].meaning);
	if (reason)
		printf("The last was at 0x%" PRIx64 ", in memory of process %d: %s.\n",
		       (uint64_t)sample->process.sigbus_address, sample->process.sigbus_owner_pid,
		       reason->meaning);
	if (values[XRMA_COUNTER_PIN_REFUSALS])
		puts("Pins were refused: raise ulimit -l, or the module's max_pinned_* parameters.");
}

static void print_report(const struct sample *sample)
{
	if (sample->process.pid)
		printf("Process %d (%s), since it opened the device\n\n", sample->process.pid,
		       name_text(&sample->process).chars);
	else
		puts("This node, since the module was loaded\n");

	for (int i = 0; i < XRMA_COUNTER_COUNT; i++) {
		const struct counter *counter = &counters[i];

		if (i && counter->is_level != counters[i - 1].is_level)
			putchar('\n');
		printf("%-18s", counter->name);
		if (counter->is_size)
			printf("%12s", size_text(sample->values[i]).chars);
		else
			printf("%12" PRIu64, sample->values[i]);
		printf("  %s\n", counter->meaning);
	}
	printf("\n%-18s%12s\n", "hit_rate", percent_text(hit_rate(sample)).chars);
	printf("%-18s%12s\n\n", "pin_hit_rate", percent_text(pin_hit_rate(sample)).chars);
	print_verdict(sample);
}

static void print_row(const struct sample *change, long row)
{
	const uint64_t *values = change->values;

	if (row % ROWS_PER_HEADING == 0)
		puts("PROCS     PINNED ATTACHES    FAULTS    HIT     COPIED PIN-HIT  INVALID SIGBUS");
	printf("%5" PRIu64 " %10s %8" PRIu64 " %9" PRIu64 " %6s %10s %7s %8" PRIu64 " %6" PRIu64
	       "\n",
	       values[XRMA_COUNTER_PROCESSES], size_text(values[XRMA_COUNTER_PINNED_BYTES]).chars,
	       values[XRMA_COUNTER_ATTACHES], values[XRMA_COUNTER_FAULTS],
	       percent_text(hit_rate(change)).chars,
	       size_text(values[XRMA_COUNTER_COPIED_BYTES]).chars,
	       percent_text(pin_hit_rate(change)).chars, values[XRMA_COUNTER_INVALIDATIONS],
	       sigbus_total(change));
}

static void sleep_until(int64_t nanoseconds)
{
	struct timespec time = { nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
		;
}

static int watch(const struct options *options, struct sample previous)
{
	for (long row = 0; !options->count || row < options->count; row++) {
		struct sample sample, change;
		int error;

		sleep_until(previous.nanoseconds + (int64_t)(options->interval * NANOSECONDS));
		error = take_sample(options->pid, &sample);
		/* A new serial under the same pid is another program. */
		if (error == -ESRCH ||
		    (!error && sample.process.serial != previous.process.serial)) {
			fprintf(stderr, "xrma: process %d has stopped using xrma\n", options->pid);
			break;
		}
		if (error)
			return report_error(error);

		change = sample;
		for (int i = 0; i < XRMA_COUNTER_COUNT; i++)
			if (!counters[i].is_level)
				change.values[i] -= previous.values[i];
		if (options->json)
			json_sample(&change, (double)(sample.nanoseconds - previous.nanoseconds) /
						     NANOSECONDS);
		else
			print_row(&change, row);
		if (fflush(stdout))
			return EXIT_FAILURE;
		previous = sample;
	}
	return EXIT_SUCCESS;
}

int run_stat(const struct options *options)
{
	struct sample sample;
	int error = take_sample(options->pid, &sample);

	if (error)
		return report_process_error(options->pid, error);
	if (options->interval > 0)
		return watch(options, sample);
	if (options->json)
		json_sample(&sample, NAN);
	else
		print_report(&sample);
	return EXIT_SUCCESS;
}
