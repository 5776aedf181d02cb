// SPDX-License-Identifier: MIT
/* An ordinary MPI program that checks its messages, collectives and one-sided operations */
#include <mpi.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_RANKS 8
#define WORDS (1 << 17)
#define BLOCK (WORDS / MAX_RANKS)
#define BURST 100
#define ADDITIONS 20
#define WORLD MPI_COMM_WORLD
#define WORD MPI_UINT64_T

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))

static int rank, ranks, right, left;
static uint64_t out[WORDS], in[WORDS];

static void give_up(int line, const char *what)
{
	fprintf(stderr, "rank %d, line %d: not %s\n", rank, line, what);
	MPI_Abort(WORLD, 1);
}

/* Words that tell who made them, for what, and where they belong */
static uint64_t first_word(uint64_t author, uint64_t purpose)
{
	return (purpose << 8 | author) << 32;
}

static void make_words(uint64_t *words, int count, int purpose)
{
	for (int i = 0; i < count; i++)
		words[i] = first_word(rank, purpose) + i;
}

static int counts_up(const uint64_t *words, int count, uint64_t first)
{
	while (count && *words++ == first++)
		count--;
	return !count;
}

static void messages_of_each_size(void)
{
	for (int count = 1; count <= WORDS; count = count == 1 ? 2 : count * 16) {
		make_words(out, count, count);
		MPI_Sendrecv(out, count, WORD, right, 1, in, WORDS, WORD, left, 1, WORLD,
			     MPI_STATUS_IGNORE);
		REQUIRE(counts_up(in, count, first_word(left, count)));
	}
}

/* More than an inbox holds, and received in the opposite order */
static void unexpected_messages(void)
{
	MPI_Request requests[BURST];

	make_words(out, WORDS, 2);
	for (int tag = 0; tag < BURST; tag++)
		MPI_Isend(out + tag, 10 * tag, WORD, right, tag, WORLD, &requests[tag]);
	for (int tag = BURST - 1; tag >= 0; tag--) {
		MPI_Recv(in, WORDS, WORD, left, tag, WORLD, MPI_STATUS_IGNORE);
		REQUIRE(counts_up(in, 10 * tag, first_word(left, 2) + tag));
	}
	MPI_Waitall(BURST, requests, (MPI_Status[BURST]){ 0 });
}

static void probe_and_cancel(void)
{
	MPI_Request send, unwanted;
	MPI_Message message;
	MPI_Status status;
	int count, cancelled;

	MPI_Irecv(in, 1, WORD, left, BURST + 1, WORLD, &unwanted);
	MPI_Cancel(&unwanted);
	MPI_Wait(&unwanted, &status);
	MPI_Test_cancelled(&status, &cancelled);
	REQUIRE(cancelled);

	make_words(out, BLOCK, 3);
	MPI_Issend(out, BLOCK, WORD, right, BURST, WORLD, &send);
	MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
	MPI_Get_count(&status, WORD, &count);
	REQUIRE(status.MPI_SOURCE == left && status.MPI_TAG == BURST && count == BLOCK);
	MPI_Mrecv(in, count, WORD, &message, MPI_STATUS_IGNORE);
	REQUIRE(counts_up(in, BLOCK, first_word(left, 3)));
	MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void collectives(void)
{
	make_words(out, WORDS, 4);
	MPI_Alltoall(out, BLOCK, WORD, in, BLOCK, WORD, WORLD);
	for (int peer = 0; peer < ranks; peer++)
		REQUIRE(counts_up(in + peer * BLOCK, BLOCK, first_word(peer, 4) + rank * BLOCK));
	MPI_Allreduce(out, in, BLOCK, WORD, MPI_MAX, WORLD);
	REQUIRE(counts_up(in, BLOCK, first_word(ranks - 1, 4)));
	MPI_Bcast(out, WORDS, WORD, 1, WORLD);
	REQUIRE(counts_up(out, WORDS, first_word(1, 4)));
}

static void put_and_get(MPI_Win window, uint64_t *exposed)
{
	make_words(out, WORDS, 5);
	MPI_Win_fence(0, window);
	MPI_Put(out, WORDS, WORD, right, 0, WORDS, WORD, window);
	MPI_Win_fence(0, window);
	REQUIRE(counts_up(exposed, WORDS, first_word(left, 5)));
	MPI_Get(in, WORDS, WORD, left, 0, WORDS, WORD, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	REQUIRE(counts_up(in, WORDS, first_word((left + ranks - 1) % ranks, 5)));
}

enum {
	SUM,
	TICKET,
	WINNER,
	FLAG
};

static void atomics(MPI_Win window, const uint64_t *exposed)
{
	const uint64_t zero = 0, one = 1, me = rank + 1, tickets = ADDITIONS * ranks;
	uint64_t old, mine[2] = { 0 }, all[2];

	for (int i = 0; i < ADDITIONS; i++) {
		MPI_Accumulate(&me, 1, WORD, 0, SUM, 1, WORD, MPI_SUM, window);
		MPI_Fetch_and_op(&one, &old, WORD, 0, TICKET, MPI_SUM, window);
		MPI_Win_flush(0, window);
		mine[0] += old;
	}
	MPI_Compare_and_swap(&me, &zero, &old, WORD, 0, WINNER, window);
	MPI_Win_flush(0, window);
	mine[1] = !old;
	MPI_Allreduce(mine, all, 2, WORD, MPI_SUM, WORLD);
	MPI_Win_sync(window);
	REQUIRE(all[0] == tickets * (tickets - 1) / 2 && all[1] == 1);
	REQUIRE(rank || exposed[SUM] == tickets * (ranks + 1) / 2);
}

/* A token goes round while each rank waits outside MPI, so only a one-sided put can pass it. */
static void put_without_the_target(MPI_Win window, const volatile uint64_t *exposed)
{
	const uint64_t token = 42;

	for (int turn = 0; turn < 2; turn++) {
		if (turn == !!rank) {
			MPI_Put(&token, 1, WORD, right, FLAG, 1, WORD, window);
			MPI_Win_flush(right, window);
			continue;
		}
		while (exposed[FLAG] != token)
			sched_yield();
	}
}

static void one_sided(void)
{
	static uint64_t exposed[WORDS];
	MPI_Win window;

	MPI_Win_create(exposed, sizeof(exposed), sizeof(*exposed), MPI_INFO_NULL, WORLD, &window);
	put_and_get(window, exposed);
	for (int i = SUM; i <= FLAG; i++)
		exposed[i] = 0;
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
	MPI_Win_sync(window);
	MPI_Barrier(WORLD);
	atomics(window, exposed);
	put_without_the_target(window, exposed);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
}

/* A displacement unit of one byte lets an element start anywhere. */
static void misaligned_accumulate(void)
{
	static uint64_t exposed[3];
	uint64_t one = 1, sum;
	MPI_Win window;

	MPI_Win_create(exposed, sizeof(exposed), 1, MPI_INFO_NULL, WORLD, &window);
	MPI_Win_fence(0, window);
	MPI_Accumulate(&one, 1, WORD, 0, 3, 1, WORD, MPI_SUM, window);
	MPI_Win_fence(0, window);
	memcpy(&sum, (char *)exposed + 3, sizeof(sum));
	REQUIRE(sum == (rank ? 0 : (uint64_t)ranks));
	MPI_Win_free(&window);
}

/* The provider has no part in it, but the documented settings must leave it working. */
static void shared_window(void)
{
	uint64_t *ours, *theirs;
	MPI_Win window;
	MPI_Aint size;
	int unit;

	MPI_Win_allocate_shared(sizeof(*ours), sizeof(*ours), MPI_INFO_NULL, MPI_COMM_SELF, &ours,
				&window);
	*ours = rank;
	MPI_Win_shared_query(window, 0, &size, &unit, &theirs);
	REQUIRE(*theirs == (uint64_t)rank);
	MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	REQUIRE(ranks >= 2 && ranks <= MAX_RANKS);
	right = (rank + 1) % ranks;
	left = (rank + ranks - 1) % ranks;

	messages_of_each_size();
	unexpected_messages();
	probe_and_cancel();
	collectives();
	one_sided();
	misaligned_accumulate();
	shared_window();

	MPI_Finalize();
	if (!rank)
		printf("%d ranks checked their messages, collectives and windows\n", ranks);
	return 0;
}
