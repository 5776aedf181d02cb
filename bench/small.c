// SPDX-License-Identifier: MIT
/* Small attachments: one at a time, and what very many of them cost their owner. */
#include <sys/mman.h>

#include "sharing.h"

#define FEW_ATTACHMENTS 100
#define ATTACHMENTS 10000

static void cycle(void)
{
	char *view = attach(0, PAGE);

	check_page(view, 0);
	detach(view, PAGE);
}

static void measure_cycle(void)
{
	measure_repeated("cycle", cycle, 16);
}

static void use_a_page(void)
{
	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(page != MAP_FAILED, "mmap");
	*(volatile char *)page = 1;
	munmap(page, PAGE);
}

static void measure_owner(void)
{
	measure_repeated("owner", use_a_page, 4);
}

static void measure_owner_of_few(void)
{
	measure_repeated("owner-100", use_a_page, 4);
}

static void attach_pages(size_t count)
{
	if (method_is("no-device"))
		return;
	for (size_t page = 0; page < count; page++)
		check_page(attach(page * PAGE, PAGE), page);
}

static void attach_few(void)
{
	attach_pages(FEW_ATTACHMENTS);
}

static void attach_many(void)
{
	attach_pages(ATTACHMENTS);
}

static void with_few(void)
{
	struct process owner = start_owner(64 * MIB, false), peer = start_peer();

	process_call(peer, attach_few);
	process_call(owner, measure_owner_of_few);
	process_stop(peer);
	process_stop(owner);
}

int main(int argc, char **argv)
{
	struct process owner, peers[100];
	size_t count;

	harness_init(argc, argv);
	count = scale;
	owner = start_owner(64 * MIB, false);
	/* vm.max_map_count bounds the attachments of one peer. */
	for (size_t i = 0; i < count; i++) {
		peers[i] = start_peer();
		if (method_is("no-device"))
			continue;
		if (i == count - 1)
			process_call(peers[i], measure_cycle);
		if (!method_is("memfd"))
			process_call(peers[i], attach_many);
	}
	if (!method_is("memfd"))
		process_call(owner, measure_owner);
	for (size_t i = 0; i < count; i++)
		process_stop(peers[i]);
	process_stop(owner);
	if (scale == 1 && !method_is("memfd"))
		with_few();
	return 0;
}
