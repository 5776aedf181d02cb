// SPDX-License-Identifier: MIT
/*
 * What a way of using 16 MiB of another process's memory costs, for each page visited. After the
 * peer's pass the owner checks and rewrites the same pages, and both are counted, so a cost that
 * only moves to the other side is no gain.
 *
 * $PATTERNS lists the rows, each as MEMORY:ACCESS:ORDER:PEERS. docs/performance.md has the words.
 */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "numa.h"
#include "sharing.h"

#define BYTES (16 * MIB)
#define PAGES (BYTES / PAGE)
#define FREED_AT_ONCE (64 * KIB)
#define MAX_PEERS 256
/* Odd, so that its multiples visit every page; large, so that no stream can be seen in them */
#define SCATTER 1237

enum memory {
	RESIDENT,
	HUGE,
	SHARED,
	FORKED,
	SCANNED,
	FRESH,
	FRESH_HUGE,
	FRESH_REMOTE
};

static const char *const memory_names[] = { "resident", "huge",	     "shared", "forked", "scanned",
					    "fresh",	"freshhuge", "remote", NULL };

enum access {
	LOAD,
	STORE,
	ADD,
	UNMAP,
	DISCARD
};

static const char *const access_names[] = { "load", "store", "add", "unmap", "discard", NULL };

static struct {
	enum memory memory;
	enum access access;
	bool attach_each_page;
	size_t visits_per_load;
	size_t peers, visit_count;
	size_t visits[PAGES];
} pattern;

static struct {
	double spent;
	long faults;
	size_t resident_pages;
} * outcome;

static char *view;
static pid_t owners_child;

static int find_word(const char *word, const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (!strcmp(word, names[i]))
			return i;
	give_up(word, "no such word in a pattern");
}

/* N, if `word` is `prefix` and then N; otherwise 0 */
static size_t number_after(const char *prefix, const char *word, size_t most)
{
	char *end;
	size_t number;

	if (strncmp(word, prefix, strlen(prefix)) != 0)
		return 0;
	number = strtoul(word + strlen(prefix), &end, 10);
	if (*end || !number || number > most)
		give_up(word, "a pattern's number is missing or out of range");
	return number;
}

static void plan_visits(const char *order)
{
	const size_t cycle = number_after("cycle", order, PAGES);
	size_t step = cycle ?: number_after("step", order, PAGES);
	size_t streams = number_after("streams", order, PAGES);
	size_t factor = 1, first = 0;

	if (!strcmp(order, "backward"))
		factor = first = PAGES - 1;
	else if (!strcmp(order, "random"))
		factor = SCATTER;
	else if (!step && !streams && strcmp(order, "forward") != 0)
		give_up(order, "no such order in a pattern");
	step = step ?: 1;
	streams = streams ?: 1;

	pattern.attach_each_page = cycle;
	pattern.visit_count = 0;
	for (size_t i = 0; i < PAGES / streams; i += step)
		for (size_t stream = 0; stream < streams; stream++)
			pattern.visits[pattern.visit_count++] =
				(first + i * factor + stream * (PAGES / streams)) % PAGES;
}

static void parse_pattern(const char *text)
{
	char memory[16], access[16], order[16], peers[16];
	size_t every;

	if (sscanf(text, "%15[^:]:%15[^:]:%15[^:]:%15s", memory, access, order, peers) != 4)
		give_up(text, "a pattern is MEMORY:ACCESS:ORDER:PEERS");
	pattern.memory = find_word(memory, memory_names);
	every = number_after("every", access, PAGES);
	pattern.access = every ? LOAD : find_word(access, access_names);
	pattern.visits_per_load = every ?: 1;
	pattern.peers = number_after("", peers, MAX_PEERS);
	plan_visits(order);
	if (every && !pattern.attach_each_page)
		give_up(text, "everyN needs the order cycleN");
}

/* What the first word of each page holds at the start */
static uint64_t first_value(void)
{
	return pattern.memory < FRESH;
}

static bool peer_stores(void)
{
	return pattern.access == STORE || pattern.access == ADD;
}

static bool owner_frees(void)
{
	return pattern.access == UNMAP || pattern.access == DISCARD;
}

static void start_child(void)
{
	owners_child = fork();
	require(owners_child >= 0, "fork");
	if (owners_child)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		pause();
}

static void stop_child(void)
{
	require(!kill(owners_child, SIGKILL) && waitpid(owners_child, NULL, 0) > 0, "waitpid");
}

/* The mapping goes on past the buffer, for the page that every peer touches. */
static void allocate(void)
{
	const int sharing = pattern.memory == SHARED ? MAP_SHARED : MAP_PRIVATE;
	char *buffer = mmap(NULL, BYTES + 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
			    sharing | MAP_ANONYMOUS, -1, 0);

	if (buffer == MAP_FAILED)
		give_up("mmap", strerror(errno));
	source->address = buffer + -(uintptr_t)buffer % HUGE_PAGE;
	madvise(source->address, BYTES, source->huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	for (size_t page = 0; first_value() && page < PAGES; page++)
		*(uint64_t *)(source->address + page * PAGE) = first_value();

	if (pattern.memory == FORKED)
		start_child();
	else if (pattern.memory == SCANNED)
		numa_await_scan(PAGES);
	else if (pattern.memory == FRESH_REMOTE)
		numa_bind_to_second_node();
}

static void attach_all(void)
{
	view = attach(0, BYTES + PAGE);
	*(volatile char *)(view + BYTES) = 1;
}

static void add_cost(struct stopwatch watch)
{
	outcome->spent += now() - watch.start;
	outcome->faults += faults_so_far() - watch.faults;
}

static void peer_pass(void)
{
	const bool loads = pattern.access != STORE, stores = peer_stores();
	const uint64_t value = first_value();
	struct stopwatch watch = stopwatch_start();

	for (size_t i = 0; i < pattern.visit_count; i++) {
		const size_t offset = pattern.visits[i] * PAGE;
		char *page = pattern.attach_each_page ? attach(offset, PAGE) : view + offset;

		if (pattern.attach_each_page && i % pattern.visits_per_load) {
			detach(page, PAGE);
			continue;
		}
		if (loads && *(volatile uint64_t *)page != value)
			give_up("checking the data", "the peer read the wrong word");
		if (stores)
			*(volatile uint64_t *)page = value + 1;
		if (pattern.attach_each_page)
			detach(page, PAGE);
	}
	if (!owner_frees())
		add_cost(watch);
}

static void owner_pass(void)
{
	const uint64_t expected = first_value() + peer_stores();
	struct stopwatch watch = stopwatch_start();

	for (size_t i = 0; i < pattern.visit_count; i++) {
		uint64_t *word = (uint64_t *)(source->address + pattern.visits[i] * PAGE);

		/* One access, so that a page which needs a fault takes one, for writing. */
		if (__atomic_exchange_n(word, 0, __ATOMIC_RELAXED) != expected)
			give_up("checking the data", "the owner read the wrong word");
	}
	add_cost(watch);
}

static void free_in_pieces(void)
{
	struct stopwatch watch = stopwatch_start();

	for (char *at = source->address; at < source->address + BYTES; at += FREED_AT_ONCE)
		require(!(pattern.access == UNMAP ? munmap(at, FREED_AT_ONCE) :
						    madvise(at, FREED_AT_ONCE, MADV_DONTNEED)),
			"freeing a piece");
	add_cost(watch);
}

static void count_resident_pages(void)
{
	static unsigned char resident[PAGES];

	require(!mincore(source->address, BYTES, resident), "mincore");
	for (size_t page = 0; page < PAGES; page++)
		outcome->resident_pages += resident[page] & 1;
}

/* The last peer to attach makes the pass. */
static void measure(const char *row)
{
	const bool huge = pattern.memory == HUGE || pattern.memory == FRESH_HUGE;
	struct process owner = start_owner_of(allocate, BYTES, huge), peers[MAX_PEERS] = { 0 };

	memset(outcome, 0, sizeof(*outcome));
	for (size_t i = 0; i < pattern.peers; i++) {
		peers[i] = start_peer();
		process_call(peers[i], attach_all);
	}
	if (pattern.memory != HUGE || source_is_huge()) {
		process_call(peers[pattern.peers - 1], peer_pass);
		process_call(owner, owner_frees() ? free_in_pieces : owner_pass);
		record(row, outcome->spent / pattern.visit_count, outcome->faults);
	}
	/* This pattern also shows what allocating ahead of a peer wastes. */
	if (!strcmp(row, "fresh:store:step64:1")) {
		process_call(owner, count_resident_pages);
		record("allocated", (double)outcome->resident_pages / pattern.visit_count, 0);
	}

	for (size_t i = 0; i < pattern.peers; i++)
		process_stop(peers[i]);
	if (pattern.memory == FORKED)
		process_call(owner, stop_child);
	process_stop(owner);
}

int main(int argc, char **argv)
{
	char *rows = getenv("PATTERNS");

	harness_init(argc, argv);
	if (!rows || method_is("memfd"))
		give_up("usage", "needs $PATTERNS, and a method that can attach any memory");
	outcome = new_shared(sizeof(*outcome));
	for (char *row = strtok(rows, " \t\n"); row; row = strtok(NULL, " \t\n")) {
		parse_pattern(row);
		for (int i = 0; i < samples; i++)
			measure(row);
	}
	return 0;
}
