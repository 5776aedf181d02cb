// SPDX-License-Identifier: MIT
/* Attaching 64 MiB and reading a word of its pages. The attach is part of every figure. */
#include "sharing.h"

#define SPARSE_SHARE 128

static size_t pages;
static char *view;

static void forward(const char *row)
{
	struct stopwatch watch = stopwatch_start();

	view = attach(0, source->bytes);
	touch_forward(view);
	stopwatch_stop(watch, row, pages);
}

static void first_then_again(void)
{
	struct stopwatch watch;

	forward("forward");
	watch = stopwatch_start();
	detach(view, source->bytes);
	stopwatch_stop(watch, "detach", scale);
	forward("again");
}

static void unrecorded(void)
{
	forward(NULL);
}

static void fourth(void)
{
	forward("fourth");
}

static void huge(void)
{
	forward("huge");
}

static void backward(void)
{
	struct stopwatch watch = stopwatch_start();
	const char *memory = attach(0, source->bytes);

	for (size_t page = pages; page--;)
		check_page(memory + page * PAGE, page);
	stopwatch_stop(watch, "backward", pages);
}

static void sparse(void)
{
	struct stopwatch watch = stopwatch_start();
	const char *memory = attach(0, source->bytes);
	uint64_t state = 1;

	for (size_t i = 0; i < pages / SPARSE_SHARE; i++) {
		size_t page;

		state = state * 6364136223846793005 + 1442695040888963407;
		page = (state >> 33) % pages;
		check_page(memory + page * PAGE, page);
	}
	stopwatch_stop(watch, "sparse", pages / SPARSE_SHARE);
}

static void four_peers(void)
{
	void (*const jobs[])(void) = { first_then_again, unrecorded, unrecorded, fourth };
	struct process owner = start_owner(pages * PAGE, false), peers[ARRAY_SIZE(jobs)];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		peers[i] = start_peer();
		process_call(peers[i], jobs[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		process_stop(peers[i]);
	process_stop(owner);
}

static void one_peer(void (*job)(void), bool on_huge_pages)
{
	struct process owner = start_owner(pages * PAGE, on_huge_pages), peer = start_peer();

	if (!on_huge_pages || source_is_huge())
		process_call(peer, job);
	process_stop(peer);
	process_stop(owner);
}

int main(int argc, char **argv)
{
	harness_init(argc, argv);
	pages = 64 * MIB / PAGE * scale;
	for (int i = 0; i < samples; i++) {
		four_peers();
		one_peer(backward, false);
		one_peer(sparse, false);
		if (!method_is("memfd"))
			one_peer(huge, true);
	}
	return 0;
}
