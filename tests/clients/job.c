// SPDX-License-Identifier: MIT
/*
 * An ordinary MPI program that checks every word that it receives. It sends from each kind of
 * memory, and changes that memory behind the attachments that the MPI library keeps.
 */
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (1 << 20)
#define WORDS (BYTES / 8)
#define LARGEST (8 * WORDS + 3)

static int rank, ranks, next, previous;
static uint64_t step;
static uint64_t inbox[LARGEST], in_bss[WORDS];
static const uint64_t in_rodata[WORDS] = { [0] = 11, [WORDS / 2] = 22, [WORDS - 1] = 33 };

static void require(int condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "rank %d, step %d: %s\n", rank, (int)step, what);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Never 0, and different for each step, sender and place */
static uint64_t word(int sender, size_t index)
{
	return step << 48 | (uint64_t)sender << 32 | index;
}

static void fill(uint64_t *buffer, size_t words)
{
	step++;
	for (size_t i = 0; i < words; i++)
		buffer[i] = word(rank, i);
}

static void verify(const uint64_t *buffer, size_t words, int sender, const char *what)
{
	for (size_t i = 0; i < words; i++)
		require(buffer[i] == word(sender, i), what);
}

static void pass_on(const uint64_t *buffer, size_t words)
{
	MPI_Sendrecv(buffer, words, MPI_UINT64_T, next, 0, inbox, words, MPI_UINT64_T, previous, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void exchange(uint64_t *buffer, size_t words, const char *what)
{
	fill(buffer, words);
	pass_on(buffer, words);
	verify(inbox, words, previous, what);
}

static uint64_t *map_at(void *address)
{
	void *memory = mmap(address, BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	require(memory != MAP_FAILED, "mmap");
	return memory;
}

static void send_from_everywhere(void)
{
	uint64_t on_stack[WORDS], *heap = malloc(sizeof(inbox) + 8);

	require(heap != NULL, "malloc");
	for (size_t words = 1; words < LARGEST; words *= 8)
		exchange(heap + 1, words, "a message from the heap");
	exchange(heap, LARGEST, "the largest message");
	free(heap);
	exchange(on_stack, WORDS, "a message from the stack");
	exchange(in_bss, WORDS, "a message from .bss");

	pass_on(in_rodata, WORDS);
	for (size_t i = 0; i < WORDS; i++)
		require(inbox[i] == in_rodata[i], "a message from read-only data");
}

static void change_the_memory(void)
{
	uint64_t *buffer = map_at(NULL);
	pid_t child;

	exchange(buffer, WORDS, "a new mapping");
	exchange(map_at(buffer), WORDS, "another mapping at the same address");
	require(!madvise(buffer, BYTES, MADV_DONTNEED), "madvise");
	exchange(buffer, WORDS, "memory that was dropped");

	child = fork();
	require(child >= 0, "fork");
	if (!child)
		for (;;)
			pause();
	exchange(buffer, WORDS, "memory that was copied on write");
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	munmap(buffer, BYTES);
}

static void collectives(void)
{
	fill(in_bss, WORDS);
	MPI_Allreduce(in_bss, inbox, WORDS, MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
	verify(inbox, WORDS, ranks - 1, "MPI_Allreduce");
	fill(in_bss, WORDS);
	MPI_Bcast(in_bss, WORDS, MPI_UINT64_T, 0, MPI_COMM_WORLD);
	verify(in_bss, WORDS, 0, "MPI_Bcast");
}

static void one_sided(void)
{
	uint64_t *exposed = map_at(NULL);
	MPI_Win window;

	MPI_Win_create(exposed, BYTES, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	fill(in_bss, WORDS);
	MPI_Win_fence(0, window);
	MPI_Put(in_bss, WORDS, MPI_UINT64_T, next, 0, WORDS, MPI_UINT64_T, window);
	MPI_Win_fence(0, window);
	verify(exposed, WORDS, previous, "MPI_Put");
	fill(exposed, WORDS);
	MPI_Win_fence(0, window);
	MPI_Get(inbox, WORDS, MPI_UINT64_T, next, 0, WORDS, MPI_UINT64_T, window);
	MPI_Win_fence(0, window);
	verify(inbox, WORDS, next, "MPI_Get");
	MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;

	send_from_everywhere();
	change_the_memory();
	collectives();
	one_sided();

	MPI_Finalize();
	if (!rank)
		printf("%d ranks checked %d steps\n", ranks, (int)step);
	return 0;
}
