// SPDX-License-Identifier: MIT
/*
 * What a libfabric provider costs as a node fills up: memory for each rank, peer and pair, and the
 * work of a directed receive and of a departure. The method is the provider's name.
 *
 * Ranks are processes that take turns. Each sends every other one message of 8 bytes, and then
 * nine of 4,000. $FOOTPRINT_RANKS replaces the sizes of the jobs, as in "16 64 128".
 */
#include <fcntl.h>
#include <unistd.h>

#include <rdma/fi_tagged.h>

#include <xrma.h>

#include "endpoint.h"
#include "meter.h"

#define JOB_SIZES "16 64"
#define MAX_RANKS 256
#define MESSAGES 10
#define MESSAGE_BYTES 4000
#define RECEIVES_AHEAD 32
#define UNRELATED_MESSAGES 50000
/* One for all: libfabric 1.17's shm does not apply an ignore mask to unexpected messages. */
#define TAG 1
#define MAX_TURNS 10000

static struct {
	char names[MAX_RANKS][NAME_SIZE];
	size_t ranks, rank; /* whose turn it is */
	size_t messages, bytes; /* for each pair in all, and in each of the next ones */
	size_t unfinished;
	struct meter meter;
} * shared;

static struct process processes[MAX_RANKS];

/* Each rank has its own of these. */
static struct fi_info *info;
static fi_addr_t addresses[MAX_RANKS];
static size_t sent[MAX_RANKS], posted, received;
static uint64_t out[MESSAGE_BYTES / 8], in[MESSAGE_BYTES / 8];

/* Before the ranks start, so that libfabric loads its providers once */
static void find_provider(void)
{
	struct fi_info *hints = fi_allocinfo();

	require(hints, "fi_allocinfo");
	hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup(method);
	fi_freeinfo(info);
	require_fi(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info), "fi_getinfo");
	fi_freeinfo(hints);
}

static void rank_open(void)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_TAGGED, .size = 128 };

	/* shm puts the process id in the address that it offers. */
	find_provider();
	endpoint_open(info, cq_attr, shared->ranks, shared->names[shared->rank]);
	out[0] = shared->rank;
}

static void rank_meet(void)
{
	for (size_t rank = 0; rank < shared->ranks; rank++)
		addresses[rank] = endpoint_meet(shared->names[rank]);
}

static void rank_close(void)
{
	require_fi(fi_close(&ep->fid), "fi_close");
}

/* A message's first word is its sender's rank. */
static bool poll_once(void)
{
	struct fi_cq_tagged_entry entries[RECEIVES_AHEAD];
	ssize_t count = fi_cq_read(cq, entries, ARRAY_SIZE(entries));

	if (count == -FI_EAGAIN)
		return false;
	require_fi(count, "fi_cq_read");
	for (ssize_t i = 0; i < count; i++)
		if (entries[i].len != shared->bytes || entries[i].tag != TAG)
			give_up("checking the data", "a message has the wrong size or tag");
	if (in[0] >= shared->ranks)
		give_up("checking the data", "a message has the wrong sender");
	received += count;
	return true;
}

static void rank_poll(void)
{
	struct stopwatch watch = stopwatch_start();

	poll_once();
	meter_add(&shared->meter, watch);
}

static void send_to(size_t rank)
{
	ssize_t result = 0;

	while (sent[rank] < shared->messages &&
	       !(result = fi_tinject(ep, out, shared->bytes, addresses[rank], TAG)))
		sent[rank]++;
	if (result != -FI_EAGAIN)
		require_fi(result, "fi_tinject");
	shared->unfinished += shared->messages - sent[rank];
}

static void rank_exchange(void)
{
	size_t expected = shared->messages * (shared->ranks - 1);

	for (size_t rank = 0; rank < shared->ranks; rank++)
		if (rank != shared->rank)
			send_to(rank);
	do
		for (; posted < expected && posted < received + RECEIVES_AHEAD; posted++)
			require_fi(fi_trecv(ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, TAG, 0, NULL),
				   "fi_trecv");
	while (poll_once());
	shared->unfinished += expected - received;
}

static void call(size_t rank, void (*function)(void))
{
	shared->rank = rank;
	process_call(processes[rank], function);
}

static void call_all(void (*function)(void))
{
	for (size_t rank = 0; rank < shared->ranks; rank++)
		call(rank, function);
}

static void repeat_until_finished(void (*function)(void), size_t messages, size_t bytes)
{
	int turns = 0;

	shared->messages = messages;
	shared->bytes = bytes;
	do {
		if (turns++ == MAX_TURNS)
			give_up("the messages", "they did not all arrive");
		shared->unfinished = 0;
		call_all(function);
	} while (shared->unfinished);
}

static double kib_in(const char *path, const char *field)
{
	FILE *file = fopen(path, "r");
	char line[256];
	double kib = -1;

	require(file, path);
	while (kib < 0 && fgets(line, sizeof(line), file))
		if (!strncmp(line, field, strlen(field)))
			kib = strtod(line + strlen(field), NULL);
	fclose(file);
	if (kib < 0)
		give_up(path, "a field is missing");
	return kib;
}

static double kib_of_first_rank(const char *field)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", processes[0].pid);
	return kib_in(path, field);
}

/* Pages, page tables and the kernel's objects, the module's translations included */
static double kib_of_node(void)
{
	static const char *const fields[] = { "AnonPages:", "Shmem:", "PageTables:",
					      "SUnreclaim:" };
	uint64_t counters[XRMA_COUNTER_COUNT];
	int fd = open("/proc/sys/vm/stat_refresh", O_WRONLY);
	double kib;

	require(fd >= 0 && write(fd, "1", 1) == 1, "refreshing the kernel's statistics");
	close(fd);
	require_ok(xrma_counters(0, XRMA_COUNTERS_NODE, counters, XRMA_COUNTER_COUNT), "counters");
	kib = (double)counters[XRMA_COUNTER_CACHE_BYTES] / KIB;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		kib += kib_in("/proc/meminfo", fields[i]);
	return kib;
}

static void start_job(size_t ranks)
{
	shared->ranks = ranks;
	for (size_t rank = 0; rank < ranks; rank++)
		processes[rank] = process_start();
}

static void stop_job(void)
{
	for (size_t rank = 0; rank < shared->ranks; rank++)
		process_stop(processes[rank]);
}

static void record_for_job(const char *what, double cost)
{
	char row[40];

	snprintf(row, sizeof(row), "fi-%s-%zu", what, shared->ranks);
	record(row, cost, 0);
}

static void measure_job(size_t ranks)
{
	double mapped, used;

	start_job(ranks);
	mapped = kib_of_first_rank("VmSize:");
	call_all(rank_open);
	record_for_job("open", kib_of_first_rank("VmSize:") - mapped);

	mapped = kib_of_first_rank("VmSize:");
	used = kib_of_node();
	call_all(rank_meet);
	repeat_until_finished(rank_exchange, 1, 8);
	repeat_until_finished(rank_exchange, MESSAGES, MESSAGE_BYTES);
	record_for_job("peer", (kib_of_first_rank("VmSize:") - mapped) / (ranks - 1));
	record_for_job("pair", (kib_of_node() - used) / (ranks * (ranks - 1)));

	call(ranks - 1, rank_close);
	shared->meter = (struct meter){ 0 };
	for (size_t rank = 0; rank < ranks - 1; rank++)
		call(rank, rank_poll);
	record_for_job("departure", shared->meter.spent / (ranks - 1));
	shared->ranks--;
	call_all(rank_close);
	shared->ranks++;
	stop_job();
}

/* Rank 1 floods rank 0, and then rank 2 sends it a few. */
static void rank_send_unexpected(void)
{
	if (shared->rank == (shared->messages == UNRELATED_MESSAGES ? 1 : 2))
		send_to(0);
	poll_once();
}

static void rank_receive_directed(void)
{
	for (int i = 0; i < MANY; i++) {
		struct stopwatch watch = stopwatch_start();
		bool done = !fi_trecv(ep, in, 8, NULL, addresses[2], TAG, 0, NULL) && poll_once();

		stopwatch_stop(watch, "fi-directed", 1);
		if (!done || in[0] != 2)
			give_up("a directed receive", "it did not get its message");
	}
}

static void measure_directed_receive(void)
{
	start_job(3);
	call_all(rank_open);
	call_all(rank_meet);
	repeat_until_finished(rank_send_unexpected, UNRELATED_MESSAGES, 8);
	repeat_until_finished(rank_send_unexpected, MANY, 8);
	call(0, rank_poll);
	call(0, rank_receive_directed);
	call_all(rank_close);
	stop_job();
}

int main(int argc, char **argv)
{
	const char *sizes = getenv("FOOTPRINT_RANKS");
	char *end;

	harness_init(argc, argv);
	shared = new_shared(sizeof(*shared));
	find_provider();
	for (sizes = sizes && *sizes ? sizes : JOB_SIZES; *sizes; sizes = end + strspn(end, " ,")) {
		size_t ranks = strtoul(sizes, &end, 10);

		if (ranks < 2 || ranks > MAX_RANKS)
			give_up("FOOTPRINT_RANKS", "must be numbers from 2 to 256");
		measure_job(ranks);
	}
	/* libfabric 1.17's shm takes no more than 1,024 unexpected messages. */
	if (method_is("xrma"))
		measure_directed_receive();
	return 0;
}
