// SPDX-License-Identifier: MIT
/* Reading a buffer by a system call or through a mapping, less the cost of the copy itself. */
#include <sys/uio.h>

#include <xrma.h>

#include "sharing.h"

static const struct {
	const char *name;
	size_t bytes;
} sizes[] = { { "4k", 4 * KIB }, { "64k", 64 * KIB }, { "1m", MIB }, { "16m", 16 * MIB } };

static const char *size_name;
static size_t bytes, stride;
static int count;
static char *inbox, *view;

static void read_by_xrma(size_t offset)
{
	require_ok(xrma_read(permit, (uintptr_t)source->address + offset, inbox, bytes),
		   "xrma_read");
}

static void read_by_cma(size_t offset)
{
	struct iovec to = { inbox, bytes }, from = { source->address + offset, bytes };

	require(process_vm_readv(source->pid, &to, 1, &from, 1, 0) == (ssize_t)bytes,
		"process_vm_readv");
}

static void map_and_copy(size_t offset)
{
	char *mapping = attach(offset, bytes);

	memcpy(inbox, mapping, bytes);
	detach(mapping, bytes);
}

static void copy_from_view(size_t offset)
{
	memcpy(inbox, view + offset, bytes);
}

/* After a first read at offset 0, each sample is `step` further on. */
static void measure(const char *kind, void (*read)(size_t), size_t step, double floor)
{
	char row[32];

	snprintf(row, sizeof(row), "%s-%s", kind, size_name);
	for (int i = 0; i <= count; i++) {
		struct stopwatch watch = stopwatch_start();
		double spent;

		read(i * step);
		spent = now() - watch.start;
		if (i)
			record(row, (spent - floor) / scale, faults_so_far() - watch.faults);
		check_inbox(inbox, i * step, bytes);
	}
}

static void measure_all(void)
{
	inbox = new_inbox(bytes);
	if (method_is("xrma") || method_is("CMA")) {
		void (*read)(size_t) = method_is("CMA") ? read_by_cma : read_by_xrma;
		double floor = kernel_copy_cost(bytes);

		measure("cold", read, stride, floor);
		measure("warm", read, 0, floor);
	}
	if (method_is("CMA"))
		return;
	if (!method_is("memcpy"))
		measure("map", map_and_copy, 0, memcpy_cost(bytes));
	if (bytes == MIB * scale) {
		view = method_is("memcpy") ? new_buffer(bytes, false) : attach(0, bytes);
		measure("attached", copy_from_view, 0, 0);
	}
}

int main(int argc, char **argv)
{
	harness_init(argc, argv);
	/* Ten times a small size is another row's work: a call's fixed cost is most of it. */
	for (size_t i = scale > 1 ? 2 : 0; i < ARRAY_SIZE(sizes); i++) {
		struct process owner, peer;

		size_name = sizes[i].name;
		bytes = sizes[i].bytes * scale;
		stride = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
		count = bytes > MIB ? samples : MANY;
		owner = start_owner((count + 1) * stride, false);
		peer = start_peer();
		process_call(peer, measure_all);
		process_stop(peer);
		process_stop(owner);
	}
	return 0;
}
