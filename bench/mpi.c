// SPDX-License-Identifier: MIT
/*
 * A two-rank MPI job: messages of 1 MiB from a reused buffer, and from buffers that are sent
 * once. The ranks take turns, and both are counted. The environment picks the transport.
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

static void measure(const char *row, size_t step, double floor)
{
	for (int i = 0; i < MESSAGES; i++) {
		transfer(i * step);
		if (rank)
			continue;
		check_inbox(buffer, i * step, MIB);
		if (i >= WARM_UP)
			record(row, shared->meter.spent - floor, shared->meter.faults);
		shared->meter = (struct meter){ 0 };
	}
}

/* MPI falls back silently. An attachment is a mapping of page frames that fork() leaves out. */
static bool has_attachment(void)
{
	FILE *mappings = fopen("/proc/self/smaps", "r");
	bool found = false;
	char line[512];

	require(mappings, "/proc/self/smaps");
	while (fgets(line, sizeof(line), mappings))
		found |= !strncmp(line, "VmFlags:", 8) && strstr(line, " pf") &&
			 strstr(line, " dc");
	fclose(mappings);
	return found;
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
	measure("mpi-reused", 0, floor);
	measure("mpi-once", MIB, floor);
	if (!rank && has_attachment() == method_is("CMA"))
		give_up("MPI", "it used another transport");
	sem_post(&shared->turn[!rank]);
	MPI_Finalize();
	return 0;
}
