// SPDX-License-Identifier: MIT
/* An MPI job for several nodes: each rank checks messages and one-sided calls with every other. */
#include <err.h>
#include <mpi.h>
#include <stdio.h>

#define MOST_RANKS 8
#define LENGTH 8192
#define DRAWS 10

static struct exposed {
	long next_ticket, total;
	long rows[MOST_RANKS][LENGTH];
} exposed;

static int me, everyone;
static long row[LENGTH];

static void expect(long found, long wanted, const char *what)
{
	if (found == wanted)
		return;
	warnx("rank %d: %s is %ld, not %ld", me, what, found, wanted);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static long element(long from, long to, long index)
{
	return (from * MOST_RANKS + to + 1) * LENGTH + index;
}

static void fill_row(int to)
{
	for (int i = 0; i < LENGTH; i++)
		row[i] = element(me, to, i);
}

static void expect_row(const long *found, int from, int to, const char *what)
{
	for (int i = 0; i < LENGTH; i++)
		expect(found[i], element(from, to, i), what);
}

static MPI_Aint place_of(const long *member)
{
	return member - &exposed.next_ticket;
}

static void exchange(MPI_Win window, int distance)
{
	int to = (me + distance) % everyone, from = (me + everyone - distance) % everyone;

	fill_row(to);
	MPI_Sendrecv_replace(row, LENGTH, MPI_LONG, to, 0, from, 0, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
	expect_row(row, from, me, "a message");
	fill_row(to);
	MPI_Put(row, LENGTH, MPI_LONG, to, place_of(exposed.rows[me]), LENGTH, MPI_LONG, window);
	MPI_Win_flush(to, window);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_sync(window);
	expect_row(exposed.rows[from], from, me, "a put");
	MPI_Get(row, LENGTH, MPI_LONG, from,
		place_of(exposed.rows[(from + everyone - distance) % everyone]), LENGTH, MPI_LONG,
		window);
	MPI_Win_flush(from, window);
	expect_row(row, (from + everyone - distance) % everyone, from, "a get");
}

/* Every ticket is drawn once only if the atomics of both nodes exclude each other. */
static void draw_tickets(MPI_Win window)
{
	const long one = 1, tickets = DRAWS * everyone;
	long ticket;

	for (int i = 0; i < DRAWS; i++) {
		MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
		MPI_Win_flush(0, window);
		MPI_Accumulate(&ticket, 1, MPI_LONG, 0, place_of(&exposed.total), 1, MPI_LONG,
			       MPI_SUM, window);
		MPI_Win_flush(0, window);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_sync(window);
	if (me)
		return;
	expect(exposed.next_ticket, tickets, "the counter");
	expect(exposed.total, tickets * (tickets - 1) / 2, "the sum of the tickets");
}

int main(int argc, char **argv)
{
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	MPI_Comm_size(MPI_COMM_WORLD, &everyone);
	expect(everyone > 1 && everyone <= MOST_RANKS, 1, "a size from 2 to 8");
	MPI_Win_create(&exposed, sizeof(exposed), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD,
		       &window);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
	for (int distance = 1; distance < everyone; distance++)
		exchange(window, distance);
	draw_tickets(window);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	MPI_Finalize();
	if (!me)
		printf("%d ranks checked their messages and windows\n", everyone);
	return 0;
}
