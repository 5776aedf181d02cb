// SPDX-License-Identifier: GPL-2.0-only
/*
 * Strays: segments whose owner has probably forgotten their ids.
 *
 * The libxpmem of hpc/xpmem sends every make twice with one struct, and keeps
 * only the second id. The second call therefore arrives with the first id in
 * its output field. But so may a deliberate second make through another
 * library, which leaves that field as the stack had it. Both must work, so
 * both get a segment of their own, and the first is only suspected: it becomes
 * a stray if the second is removed before any call has named the first.
 *
 * A stray still works, and a call that names it clears it. Strays are given up,
 * oldest first, only when they pile up or the owner has no room for a segment.
 *
 * Everything here is under the owner's segments_lock.
 */
#include "owner/segment.h"

/* No program that keeps its ids is likely to have this many. */
#define MOST_STRAYS 4096
/* One that has had them is known to forget, and needs less benefit of the doubt. */
#define MOST_STRAYS_IF_FORGETFUL 8

/* The make of @segment came with the id of @earlier in its output field. */
void xrma_stray_note_make(struct xrma_segment *segment, const struct xrma_segment *earlier)
{
	if (earlier->owner == segment->owner && earlier->mode == segment->mode &&
	    earlier->range.start == segment->range.start &&
	    earlier->range.end == segment->range.end)
		segment->repeats = earlier->serial.value;
}

/* The owner has asked for @segment to be removed. */
void xrma_stray_note_remove(const struct xrma_segment *segment)
{
	struct xrma_space *owner = segment->owner;
	struct xrma_segment *earlier;

	earlier = xrma_index_entry(xrma_index_find(&owner->segments, segment->repeats),
				   struct xrma_segment, serial);
	if (earlier && !earlier->stray.value && !READ_ONCE(earlier->id_used))
		xrma_index_insert(&owner->strays, &earlier->stray, earlier->serial.value);
}

void xrma_stray_unlist(struct xrma_segment *segment)
{
	if (segment->stray.value)
		xrma_index_remove(&segment->owner->strays, &segment->stray);
	segment->stray.value = 0;
}

/* The next stray to give up, or NULL. It has no permits, since no call has named it. */
struct xrma_segment *xrma_stray_take(struct xrma_space *owner, bool need_room)
{
	unsigned int most = owner->forgets_segments ? MOST_STRAYS_IF_FORGETFUL : MOST_STRAYS;
	struct xrma_segment *oldest;

	lockdep_assert_held(&owner->segments_lock);

	while (owner->strays.count > (need_room ? 0 : most)) {
		oldest = container_of(xrma_index_ceiling(&owner->strays, 0), struct xrma_segment,
				      stray);
		xrma_stray_unlist(oldest);
		if (!READ_ONCE(oldest->id_used)) {
			owner->forgets_segments |= !need_room;
			return oldest;
		}
	}
	return NULL;
}
