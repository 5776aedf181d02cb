// SPDX-License-Identifier: MIT
/*
 * The locks taken on the owner, and the TLB flushes, in a hit, a miss, an invalidation and a
 * detach. An attachment's first hit is counted apart.
 *
 * No module's structures are known here. Each operation is traced three times: with two peers of
 * one owner, and with a peer of another. A lock is the owner's if the first two both take it and
 * the third does not. That leaves out a peer's own locks, and those of the whole kernel.
 */
#include <sys/mman.h>

#include <xrma.h>

#include "probes.h"
#include "sharing.h"

#define BYTES (16 * MIB)
#define TARGET (4 * MIB)
#define ELSEWHERE (10 * MIB)
#define PEERS 8
#define ROUNDS 5

/* An owner, and peers that have all attached its whole buffer */
struct family {
	struct process owner, peers[PEERS];
};

enum trial {
	FIRST_PEER,
	STRANGER,
	SECOND_PEER,
	TRIALS
};

static struct {
	enum trial trial;
	struct trace traces[TRIALS];
} * shared;

static char *view;

/* The touch is far from the target, and takes what a first fault costs out of the counts. */
static void attach_all(void)
{
	view = attach(0, BYTES);
	check_page(view + BYTES - PAGE, BYTES / PAGE - 1);
}

static void touch_target(void)
{
	check_page(view + TARGET, TARGET / PAGE);
}

/* The cache's last use is then not of the target, as it would not be among busy peers. */
static void cache_target(void)
{
	char *other = attach(ELSEWHERE, PAGE);

	touch_target();
	check_page(other, ELSEWHERE / PAGE);
	detach(other, PAGE);
}

static void detach_all(void)
{
	detach(view, BYTES);
}

static void attach_anew(void)
{
	detach_all();
	view = attach(0, BYTES);
}

static void discard_target(void)
{
	require(!madvise(source->address + TARGET, PAGE, MADV_DONTNEED), "madvise");
}

/* New pages, which no peer has mapped and no cache knows */
static void replace_target(void)
{
	require(!madvise(source->address + TARGET, HUGE_PAGE, MADV_DONTNEED), "madvise");
	number_pages(source->address, BYTES);
}

static void trace_touch(void)
{
	probes_trace(touch_target, &shared->traces[shared->trial]);
}

static void trace_discard(void)
{
	probes_trace(discard_target, &shared->traces[shared->trial]);
}

static void trace_detach(void)
{
	probes_trace(detach_all, &shared->traces[shared->trial]);
}

static uint64_t misses_so_far(void)
{
	uint64_t values[XRMA_COUNTER_COUNT];

	require_ok(xrma_counters(0, XRMA_COUNTERS_NODE, values, XRMA_COUNTER_COUNT), "counters");
	return values[XRMA_COUNTER_MISSES];
}

/* XPMEM has no cache, so its two kinds of touch are the same work. */
static void touch_expecting(struct process peer, bool a_miss)
{
	const bool caches = !method_is("XPMEM");
	const uint64_t before = caches ? misses_so_far() : 0;

	process_call(peer, trace_touch);
	if (caches && (misses_so_far() != before) != a_miss)
		give_up("a touch", a_miss ? "it did not miss" : "it did not hit");
}

static void miss(const struct family *family, struct process peer)
{
	process_call(family->owner, replace_target);
	touch_expecting(peer, true);
}

static void hit(const struct family *family, struct process peer)
{
	process_call(family->owner, replace_target);
	process_call(family->peers[PEERS - 1], cache_target);
	touch_expecting(peer, false);
}

static void first_hit(const struct family *family, struct process peer)
{
	process_call(peer, attach_anew);
	hit(family, peer);
}

static void invalidation(const struct family *family, struct process peer)
{
	process_call(family->owner, replace_target);
	process_call(peer, touch_target);
	process_call(family->owner, trace_discard);
	if (!shared->traces[shared->trial].flushes || !shared->traces[shared->trial].lock_count)
		give_up("the probes", "they missed the owner's own flush or its mmap_lock");
}

static void detachment(const struct family *family, struct process peer)
{
	process_call(family->owner, replace_target);
	process_call(peer, touch_target);
	process_call(peer, trace_detach);
}

static void record_count(const char *operation, const char *what, size_t count)
{
	char row[48];

	snprintf(row, sizeof(row), "%s-%s", operation, what);
	record(row, count, 0);
}

static void measure(const char *name, void (*operation)(const struct family *, struct process),
		    const struct family families[2])
{
	const struct trace *traces = shared->traces, *counted = &traces[SECOND_PEER];
	size_t taken[2] = { 0 };

	for (shared->trial = 0; shared->trial < TRIALS; shared->trial++) {
		const struct family *family = &families[shared->trial == STRANGER];

		operation(family, family->peers[shared->trial == SECOND_PEER]);
	}
	for (size_t i = 0; i < counted->lock_count; i++)
		if (trace_has_lock(&traces[FIRST_PEER], counted->locks[i].address) &&
		    !trace_has_lock(&traces[STRANGER], counted->locks[i].address))
			taken[counted->locks[i].exclusive]++;
	record_count(name, "shared", taken[false]);
	record_count(name, "exclusive", taken[true]);
	record_count(name, "flushes", counted->flushes);
}

static void start_family(struct family *family)
{
	source = NULL; /* so that the family gets one of its own */
	family->owner = start_owner(BYTES, false);
	for (int i = 0; i < PEERS; i++) {
		family->peers[i] = start_peer();
		process_call(family->peers[i], attach_all);
	}
}

static void stop_family(const struct family *family)
{
	for (int i = 0; i < PEERS; i++)
		process_stop(family->peers[i]);
	process_stop(family->owner);
}

int main(int argc, char **argv)
{
	harness_init(argc, argv);
	shared = new_shared(sizeof(*shared));
	probes_add();
	for (int round = 0; round < ROUNDS; round++) {
		struct family families[2];

		start_family(&families[0]);
		start_family(&families[1]);
		measure("miss", miss, families);
		measure("hit", hit, families);
		measure("invalidation", invalidation, families);
		measure("first-hit", first_hit, families);
		measure("detach", detachment, families);
		stop_family(&families[0]);
		stop_family(&families[1]);
	}
	probes_remove();
	return 0;
}
