// SPDX-License-Identifier: MIT
/* What it takes the peer to copy the owner's data, in small pages, into a buffer of its own. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "selftest.h"
#include "system.h"

#define LARGEST (16 * MIB)
/* Each size is sampled for this long, within these counts. */
#define SAMPLING_TIME (NANOSECONDS / 10)
#define LEAST_SAMPLES 3
#define MOST_SAMPLES 101
/* A sample repeats small transfers up to this, so that reading the clock adds little. */
#define SAMPLE_BYTES MIB

struct method {
	/* Copies buffer->used bytes to `destination`. */
	void (*transfer)(void);
	/* If set, it runs before every transfer, and is not timed. */
	void (*make_cold)(void);
};

const size_t timed_sizes[TIMED_SIZES] = { 4 * KIB, 64 * KIB, MIB, LARGEST };
double *timing_seconds;

static char *destination, *local_source;

static double take_sample(const struct method *method)
{
	size_t size = buffer->used;
	size_t transfers = method->make_cold || size > SAMPLE_BYTES ? 1 : SAMPLE_BYTES / size;
	int64_t start, end;

	if (method->make_cold)
		method->make_cold();
	write_data(destination, size, 0);
	start = nanoseconds_now();
	for (size_t i = 0; i < transfers; i++)
		method->transfer();
	end = nanoseconds_now();
	expect_data("the timed transfer", destination, 0, size, buffer->generation);
	return (double)(end - start) / NANOSECONDS / (double)transfers;
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static double median_seconds(const struct method *method)
{
	double samples[MOST_SAMPLES];
	size_t count = 0;
	int64_t end;

	/* This one warms whatever the method keeps. */
	take_sample(method);
	end = nanoseconds_now() + SAMPLING_TIME;
	while (count < LEAST_SAMPLES || (count < MOST_SAMPLES && nanoseconds_now() < end))
		samples[count++] = take_sample(method);
	qsort(samples, count, sizeof(*samples), ascending);
	return samples[count / 2];
}

static void prepare(void)
{
	share_buffer(LARGEST, LARGEST, page_size());
	run_in(&buffer->owner, owner_writes);
	destination = map_small_pages(NULL, LARGEST);
}

static void time_every_size(const struct method *method)
{
	for (size_t i = 0; i < TIMED_SIZES; i++) {
		buffer->used = timed_sizes[i];
		timing_seconds[i] = median_seconds(method);
	}
}

static void copy_from_view(void)
{
	memcpy(destination, buffer->view, buffer->used);
}

/* New pages in the owner leave the module nothing cached, and a new attachment has no PTE. */
static void renew_buffer(void)
{
	require_xrma(xrma_detach(buffer->view), "xrma_detach()");
	run_in(&buffer->owner, owner_discards);
	run_in(&buffer->owner, owner_writes);
	attach_buffer();
}

void time_first_touch(void)
{
	prepare();
	time_every_size(&(struct method){ .transfer = copy_from_view, .make_cold = renew_buffer });
}

void time_warm_copy(void)
{
	prepare();
	time_every_size(&(struct method){ .transfer = copy_from_view });
}

static void copy_by_call(void)
{
	require_xrma(xrma_read(buffer->permit, 0, destination, buffer->used), "xrma_read()");
}

void time_copy_call(void)
{
	prepare();
	time_every_size(&(struct method){ .transfer = copy_by_call });
}

static void copy_by_process_vm_readv(void)
{
	struct iovec local = { destination, buffer->used };
	struct iovec remote = { buffer->memory, buffer->used };

	if (process_vm_readv(buffer->owner.pid, &local, 1, &remote, 1, 0) < 0)
		skip("process_vm_readv() is not allowed here: %s", strerror(errno));
}

void time_process_vm_readv(void)
{
	prepare();
	time_every_size(&(struct method){ .transfer = copy_by_process_vm_readv });
}

static void copy_locally(void)
{
	memcpy(destination, local_source, buffer->used);
}

void time_memcpy(void)
{
	prepare();
	local_source = map_small_pages(NULL, LARGEST);
	write_data(local_source, LARGEST, buffer->generation);
	time_every_size(&(struct method){ .transfer = copy_locally });
}
