// SPDX-License-Identifier: MIT
/* What a run did, as the ledger, the kernel and the module count it. All of it has to happen. */
#include "stress.h"

static const char *const tally_names[TALLIES] = {
	[TALLY_WORDS_CHECKED] = "words checked",
	[TALLY_STORES] = "stores entered in the ledger",
	[TALLY_REFUSALS] = "forbidden accesses refused",
	[TALLY_PINS] = "pins",
	[TALLY_VIEW_CHANGES] = "attachments changed in use",
	[TALLY_SWAPPED] = "attached pages seen in swap",
	[TALLY_MIGRATED] = "attached pages seen to migrate",
	[TALLY_SIGKILLS] = "deaths by SIGKILL",
	[TALLY_OOM_KILLS] = "deaths by the cgroup's OOM killer",
};

static const char *const kernel_events[] = {
	"pswpout",    "pswpin", "pgmigrate_success", "thp_split_page", "thp_collapse_alloc",
	"nr_written",
};

static const enum xrma_counter module_events[] = {
	XRMA_COUNTER_FAULTS,	    XRMA_COUNTER_COPIES, XRMA_COUNTER_INVALIDATIONS,
	XRMA_COUNTER_EVICTIONS,	    XRMA_COUNTER_REPINS, XRMA_COUNTER_PIN_EVICTIONS,
	XRMA_COUNTER_HUGE_MAPPINGS,
};

struct figure {
	const char *source;
	const char *name;
	uint64_t value;
};

#define MOST_FIGURES \
	(TALLIES + 2 * MOST_KINDS + ARRAY_SIZE(kernel_events) + ARRAY_SIZE(module_events))

static struct figure at_start[MOST_FIGURES];
static bool maps_huge;

/* Each value counts from evidence_start(). */
static size_t gather(struct figure *figures)
{
	size_t count = 0, i;

	for (i = 0; i < TALLIES; i++)
		figures[count++] = (struct figure){ "oracle", tally_names[i], ledger->tallies[i] };
	for (i = 0; route_name(i); i++)
		figures[count++] = (struct figure){ "access", route_name(i), ledger->routes[i] };
	for (i = 0; move_name(i); i++)
		figures[count++] = (struct figure){ "move", move_name(i), ledger->moves[i] };
	for (i = 0; i < ARRAY_SIZE(kernel_events); i++)
		figures[count++] = (struct figure){ "kernel", kernel_events[i],
						    read_field(kernel_events[i], "/proc/vmstat") };
	for (i = 0; i < ARRAY_SIZE(module_events); i++)
		if (maps_huge || module_events[i] != XRMA_COUNTER_HUGE_MAPPINGS)
			figures[count++] = (struct figure){ "module",
							    counter_name(module_events[i]),
							    node_counter(module_events[i]) };
	for (i = 0; i < count; i++)
		figures[i].value -= at_start[i].value;
	return count;
}

void evidence_start(void)
{
	struct figure figures[MOST_FIGURES];

	maps_huge = query().out_features & XRMA_FEATURE_HUGE_MAPPINGS;
	memcpy(at_start, figures, gather(figures) * sizeof(*figures));
}

const char *evidence_missing(void)
{
	struct figure figures[MOST_FIGURES];

	for (size_t i = 0, count = gather(figures); i < count; i++)
		if (!figures[i].value)
			return figures[i].name;
	return NULL;
}

void evidence_print(void)
{
	struct figure figures[MOST_FIGURES];

	for (size_t i = 0, count = gather(figures); i < count; i++)
		printf("  %-6s %-34s %12" PRIu64 "\n", figures[i].source, figures[i].name,
		       figures[i].value);
}
