/* SPDX-License-Identifier: GPL-2.0-only */
/* Segments: what an owner exports, and to whom. */
#ifndef XRMA_SEGMENT_H
#define XRMA_SEGMENT_H

#include "core/objects.h"

/* segment.c */
int xrma_segment_make(struct xrma_space *owner, struct xrma_ioc_make *args, unsigned int id_bits,
		      u64 earlier_id);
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

/* stray.c */
void xrma_stray_note_make(struct xrma_segment *segment, const struct xrma_segment *earlier);
void xrma_stray_note_remove(const struct xrma_segment *segment);
void xrma_stray_unlist(struct xrma_segment *segment);
struct xrma_segment *xrma_stray_take(struct xrma_space *owner, bool need_room);

#endif /* XRMA_SEGMENT_H */
