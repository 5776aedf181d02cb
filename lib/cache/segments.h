/* SPDX-License-Identifier: MIT */
/* The segments that an attach cache has permits to, and which of them are lost. Not locked. */
#ifndef XRMA_LIB_SEGMENTS_H
#define XRMA_LIB_SEGMENTS_H

#include <stdbool.h>
#include <sys/queue.h>

#include <xrma.h>

/* Segment ids are random, so their low bits are a hash. */
#define SEGMENT_BUCKETS 4096

/* Another process's segment, and our permit to it */
struct cached_segment {
	uint64_t id;
	struct range *cached; /* the cached windows that map something */
	struct window *unmapped; /* the cached one that does not */
	uint64_t permit; /* 0 if inherited by fork, as is its windows' */
	struct xrma_extent extent;
	bool writable;
	bool live; /* in its bucket: not known to be gone */
	size_t references; /* its windows, and calls at work on it */
	LIST_HEAD(, window) windows;
	LIST_ENTRY(cached_segment) bucket_link;
	LIST_ENTRY(cached_segment) link;
};

/* All zeros is empty. */
struct segments {
	LIST_HEAD(, cached_segment) all; /* the newest is first; not only live ones */
	LIST_HEAD(, cached_segment) buckets[SEGMENT_BUCKETS];
};

static inline struct cached_segment *segments_find(struct segments *segments, uint64_t id)
{
	struct cached_segment *segment = LIST_FIRST(&segments->buckets[id % SEGMENT_BUCKETS]);

	while (segment && segment->id != id)
		segment = LIST_NEXT(segment, bucket_link);
	return segment;
}

/* Take a reference. The first one gets a permit, writable if the segment allows it. */
int segments_hold(struct segments *segments, uint64_t id, struct cached_segment **held);
/* The last reference releases the permit. */
void segment_put(struct cached_segment *segment);
/* Hide it from segments_find(). */
void segment_unlist(struct cached_segment *segment);

/* The segment of the loss that raised the count from @n, or 0 if the status page cannot tell. */
uint64_t lost_segment(const volatile struct xrma_status *status, uint64_t n);
/* False if no loss from the count @from to the count @to was of segment @id. */
bool may_have_lost(const volatile struct xrma_status *status, uint64_t id, uint64_t from,
		   uint64_t to);

#endif /* XRMA_LIB_SEGMENTS_H */
