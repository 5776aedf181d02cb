// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "segments.h"

int segments_hold(struct segments *segments, uint64_t id, struct cached_segment **held)
{
	struct cached_segment *segment = segments_find(segments, id);
	int error;

	if (!segment) {
		segment = calloc(1, sizeof(*segment));
		if (!segment)
			return -ENOMEM;
		error = xrma_get(id, XRMA_GET_WRITE, &segment->permit, &segment->extent);
		segment->writable = !error;
		if (error == -EACCES)
			error = xrma_get(id, 0, &segment->permit, &segment->extent);
		if (error) {
			free(segment);
			return error;
		}
		segment->id = id;
		segment->live = true;
		LIST_INSERT_HEAD(&segments->buckets[id % SEGMENT_BUCKETS], segment, bucket_link);
		LIST_INSERT_HEAD(&segments->all, segment, link);
	}
	segment->references++;
	*held = segment;
	return 0;
}

void segment_unlist(struct cached_segment *segment)
{
	if (segment->live)
		LIST_REMOVE(segment, bucket_link);
	segment->live = false;
}

void segment_put(struct cached_segment *segment)
{
	if (--segment->references)
		return;
	segment_unlist(segment);
	LIST_REMOVE(segment, link);
	if (segment->permit)
		xrma_release(segment->permit);
	free(segment);
}

uint64_t lost_segment(const volatile struct xrma_status *status, uint64_t n)
{
	uint64_t id;

	/* After the caller's reading of the count, and before ours, which shows any overwriting */
	atomic_thread_fence(memory_order_acquire);
	id = status->recent[n % XRMA_STATUS_RECENT];
	atomic_thread_fence(memory_order_acquire);
	return status->losses - n < XRMA_STATUS_RECENT ? id : 0;
}

bool may_have_lost(const volatile struct xrma_status *status, uint64_t id, uint64_t from,
		   uint64_t to)
{
	for (uint64_t n = from; n < to; n++) {
		uint64_t lost = lost_segment(status, n);

		if (!lost || lost == id)
			return true;
	}
	return false;
}
