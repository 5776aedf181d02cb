// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <unistd.h>

#include "harness.h"
#include "probes.h"

#define TRACING "/sys/kernel/tracing/"

static const char *const shared_locks[] = {
	"down_read",	  "down_read_killable", "down_read_interruptible", "down_read_trylock",
	"_raw_read_lock", "_raw_read_lock_bh",	"_raw_read_lock_irq",	   "_raw_read_lock_irqsave",
};

static const char *const exclusive_locks[] = {
	"down_write",
	"down_write_killable",
	"down_write_trylock",
	"mutex_lock",
	"mutex_lock_killable",
	"mutex_lock_interruptible",
	"mutex_trylock",
	"_raw_spin_lock",
	"_raw_spin_lock_bh",
	"_raw_spin_lock_irq",
	"_raw_spin_lock_irqsave",
	"_raw_spin_trylock",
	"_raw_write_lock",
	"_raw_write_lock_bh",
	"_raw_write_lock_irq",
	"_raw_write_lock_irqsave",
};

static void add_probe(const char *event, const char *function)
{
	char line[128];

	snprintf(line, sizeof(line), "p:bench/%s %s object=$arg1\n", event, function);
	write_setting(TRACING "kprobe_events", line);
}

void probes_add(void)
{
	if (!getenv("GUEST_KERNEL"))
		give_up("kprobes", "they are set in guests only");
	write_setting(TRACING "tracing_on", "0");
	write_setting(TRACING "options/context-info", "0");
	for (size_t i = 0; i < ARRAY_SIZE(shared_locks); i++)
		add_probe("shared", shared_locks[i]);
	for (size_t i = 0; i < ARRAY_SIZE(exclusive_locks); i++)
		add_probe("exclusive", exclusive_locks[i]);
	/* Each call would interrupt every other CPU on which that address space is running. */
	add_probe("flush", "flush_tlb_mm_range");
	write_setting(TRACING "events/bench/enable", "1");
}

void probes_remove(void)
{
	write_setting(TRACING "events/bench/enable", "0");
	write_setting(TRACING "kprobe_events",
		      "-:bench/shared\n-:bench/exclusive\n-:bench/flush\n");
}

static void add_event(struct trace *trace, const char *line)
{
	const char *object = strstr(line, "object=");

	if (line[0] == '#' || !object)
		return;
	if (!strncmp(line, "flush:", 6)) {
		trace->flushes++;
		return;
	}
	if (trace->lock_count == MAX_TRACED_LOCKS)
		give_up("tracing", "too many locks were taken");
	trace->locks[trace->lock_count].address = strtoull(strchr(object, '=') + 1, NULL, 16);
	trace->locks[trace->lock_count++].exclusive = !strncmp(line, "exclusive:", 10);
}

void probes_trace(void (*operation)(void), struct trace *trace)
{
	int on = open(TRACING "tracing_on", O_WRONLY);
	FILE *events = fopen(TRACING "trace", "w"); /* which empties it */
	char line[256];

	require(on >= 0 && events && !fclose(events), TRACING);
	require(write(on, "1", 1) == 1, "starting the trace");
	operation();
	require(write(on, "0", 1) == 1, "stopping the trace");
	close(on);

	events = fopen(TRACING "trace", "r");
	require(events, TRACING "trace");
	trace->flushes = trace->lock_count = 0;
	while (fgets(line, sizeof(line), events))
		add_event(trace, line);
	fclose(events);
}

bool trace_has_lock(const struct trace *trace, uint64_t address)
{
	for (size_t i = 0; i < trace->lock_count; i++)
		if (trace->locks[i].address == address)
			return true;
	return false;
}
