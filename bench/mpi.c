// SPDX-License-Identifier: MIT
/*
 * A two-rank MPI job: messages of 1 MiB from a reused buffer, from buffers that are sent once, and
 * from new ones. The ranks take turns, and both are counted. The environment picks the transport.
 */
#include <fcntl.h>
#include <mpi.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include "meter.h"

#define WARM_UP 2
#define MESSAGES (WARM_UP + 2 * MANY)

static struct {
	sem_t turn[2];
	int finished; /* requests, of both ranks */
	int delivered; /* messages */
	struct meter meter;
} * shared;

static int rank;
static char *buffer;

static void share_state(void)
{
	int id[2] = { getpid(), memfd_create("bench", 0) }, fd;
	char path[64];

	require(id[1] >= 0 && !ftruncate(id[1], sizeof(*shared)), "memfd_create");
	MPI_Bcast(id, 2, MPI_INT, 0, MPI_COMM_WORLD);
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", id[0], id[1]);
	fd = open(path, O_RDWR);
	require(fd >= 0, path);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	require(shared != MAP_FAILED, "mmap");
	sem_init(&shared->turn[rank], 1, !rank);
	MPI_Barrier(MPI_COMM_WORLD);
}

static void wait_for_turn(void)
{
	while (sem_wait(&shared->turn[rank]))
		;
}

static void swap_turns(void)
{
	sem_post(&shared->turn[!rank]);
	wait_for_turn();
}

/* Rank 1 sends to rank 0, which has the turn before and after. */
static void transfer(size_t offset)
{
	const int goal = shared->delivered + 1;
	struct stopwatch watch = stopwatch_start();
	MPI_Request request;
	int done = 0;

	if (rank)
		MPI_Isend(buffer + offset, MIB, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
	else
		MPI_Irecv(buffer, MIB, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
	meter_add(&shared->meter, watch);

	for (;;) {
		swap_turns();
		if (shared->delivered == goal)
			return;
		if (!done) {
			watch = stopwatch_start();
			MPI_Test(&request, &done, MPI_STATUS_IGNORE);
			meter_add(&shared->meter, watch);
			shared->finished += done;
		}
		if (!rank && shared->finished == 2 * goal) {
			shared->delivered = goal;
			return;
		}
	}
}

/* CMA's copy is the kernel's, whose count cannot be set beside a memcpy's. */
static bool whole_cost_compares(void)
{
	return !method_is("CMA") || !counts_instructions();
}

/* Each message's cost less the copy goes in `row`, and their mean with the copy in `whole_row`. */
static void measure(const char *row, const char *whole_row, size_t step, double floor)
{
	const int count = MESSAGES - WARM_UP;
	struct meter total = { 0 };

	for (int i = 0; i < MESSAGES; i++) {
		transfer(i * step);
		if (rank)
			continue;
		check_inbox(buffer, i * step, MIB);
		if (i >= WARM_UP) {
			record(row, shared->meter.spent - floor, shared->meter.faults);
			total.spent += shared->meter.spent;
			total.faults += shared->meter.faults;
		}
		shared->meter = (struct meter){ 0 };
	}
	if (!rank && whole_cost_compares())
		record(whole_row, total.spent / count, (double)total.faults / count);
}

/* The sender's part in a message from a buffer that lives for that message only */
static void send_from_new_buffer(void)
{
	struct stopwatch watch = stopwatch_start();

	buffer = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(buffer != MAP_FAILED, "mmap");
	number_pages(buffer, MIB);
	meter_add(&shared->meter, watch);
	transfer(0);
	watch = stopwatch_start();
	munmap(buffer, MIB);
	meter_add(&shared->meter, watch);
}

/* Each buffer is unmapped in the next message's time, so the warm-up evens the count. */
static void measure_new_buffers(const char *row)
{
	const int count = MESSAGES - WARM_UP;

	for (int i = 0; i < MESSAGES; i++) {
		if (rank) {
			send_from_new_buffer();
			continue;
		}
		transfer(0);
		check_inbox(buffer, 0, MIB);
		if (i < WARM_UP)
			shared->meter = (struct meter){ 0 };
	}
	if (!rank)
		record(row, shared->meter.spent / count, (double)shared->meter.faults / count);
}

int main(int argc, char **argv)
{
	double floor;

	harness_init(argc, argv);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	buffer = rank ? new_buffer(MESSAGES * MIB, false) : new_inbox(MIB);
	share_state();

	wait_for_turn();
	floor = method_is("CMA") ? kernel_copy_cost(MIB) : memcpy_cost(MIB);
	measure("mpi-reused", "mpi-whole-reused", 0, floor);
	measure("mpi-once", "mpi-whole-once", MIB, floor);
	if (whole_cost_compares())
		measure_new_buffers("mpi-whole-new");
	/* MPI falls back silently. */
	if (!rank && has_attachment(getpid()) == method_is("CMA"))
		give_up("MPI", "it used another transport");
	sem_post(&shared->turn[!rank]);
	MPI_Finalize();
	return 0;
}
