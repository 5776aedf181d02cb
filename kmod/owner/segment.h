/* SPDX-License-Identifier: GPL-2.0-only */
/* Segments: what an owner exports, and to whom. */
#ifndef XRMA_SEGMENT_H
#define XRMA_SEGMENT_H

#include "core/objects.h"

/* segment.c */
int xrma_segment_make(struct xrma_space *owner, u64 address, u64 length, u32 mode, u32 flags,
		      u64 *id);
int xrma_segment_remove(struct xrma_space *owner, u64 id);
void xrma_segments_end(struct xrma_space *owner);
struct xrma_segment *xrma_segment_lookup(u64 id);
bool xrma_segment_admits(const struct xrma_segment *segment, bool write);
int xrma_segment_locate(const struct xrma_segment *segment, u64 offset, u64 length,
			bool whole_pages, struct xrma_range *source);

/* The owner's address that offset 0 stands for. */
static inline unsigned long xrma_segment_origin(const struct xrma_segment *segment)
{
	return segment->flags & XRMA_MAKE_ABSOLUTE ? 0 : segment->range.start;
}

#endif /* XRMA_SEGMENT_H */
