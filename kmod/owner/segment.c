// SPDX-License-Identifier: GPL-2.0-only
/* Segments: what an owner exports, and to whom. */
#include <linux/cred.h>

#include "owner/owner.h"
#include "core/trace.h"

/* Each segment in here has one reference for it. Nests in segments_lock. */
static DEFINE_SPINLOCK(ids_lock);
static struct xrma_index segments_by_id;

static struct xrma_segment *segment_with_id(u64 id)
{
	lockdep_assert_held(&ids_lock);
	return xrma_index_entry(xrma_index_find(&segments_by_id, id), struct xrma_segment, id);
}

struct xrma_segment *xrma_segment_lookup(u64 id)
{
	struct xrma_segment *segment;

	spin_lock(&ids_lock);
	segment = segment_with_id(id);
	if (segment) {
		kref_get(&segment->ref);
		WRITE_ONCE(segment->id_used, true);
	}
	spin_unlock(&ids_lock);
	return segment;
}

/* Kernel ids, so that no namespace changes the answer; and no capability does. */
bool xrma_segment_admits(const struct xrma_segment *segment, bool write)
{
	/* MPI libraries export everything with mode 0666, and do not mean it. */
	bool whole = !segment->range.start && segment->range.end >= TASK_SIZE_MAX;
	unsigned int wanted = write ? 06 : 04, granted = segment->mode;

	if (uid_eq(current_euid(), segment->uid))
		granted >>= 6;
	else if (whole && !READ_ONCE(xrma_params.share_whole))
		return false;
	else if (in_egroup_p(segment->gid))
		granted >>= 3;
	return (granted & wanted) == wanted;
}

/* Turn a user's offset and length into the owner's addresses, if they are in the segment. */
int xrma_segment_locate(const struct xrma_segment *segment, u64 offset, u64 length,
			bool whole_pages, struct xrma_range *source)
{
	struct xrma_range offsets, bounds = segment->range;

	if (!xrma_range_from_user(&offsets, offset, length))
		return -EINVAL;
	if (offsets.end > XRMA_WHOLE_LENGTH)
		return -ERANGE;
	*source = xrma_range(xrma_segment_origin(segment) + offsets.start,
			     xrma_segment_origin(segment) + offsets.end);
	if (whole_pages)
		bounds = xrma_range_pages(bounds);
	return xrma_range_covers(bounds, *source) ? 0 : -ERANGE;
}

/* The caller zaps next, so that a peer can explain its fault. Keeps the list's reference. */
static void segment_end(struct xrma_segment *segment)
{
	struct xrma_space *owner = segment->owner;
	struct rb_node *node;

	lockdep_assert_held(&owner->segments_lock);

	spin_lock(&ids_lock);
	xrma_index_remove(&segments_by_id, &segment->id);
	spin_unlock(&ids_lock);
	xrma_index_remove(&owner->segments, &segment->serial);
	xrma_stray_unlist(segment);
	WRITE_ONCE(segment->gone, true);

	for (node = rb_first(&segment->permits.root); node; node = rb_next(node)) {
		xrma_permit_report_loss(rb_entry(node, struct xrma_permit, serial.node));
		cond_resched();
	}
	xrma_count(owner, XRMA_COUNTER_SEGMENTS, -1);
	trace_xrma_remove(segment, &segment->range);
}

static bool segments_are_full(const struct xrma_space *owner)
{
	return owner->segments.count >= READ_ONCE(xrma_params.max_segments);
}

/* List a new segment with its owner and under a new id, which takes over the reference. */
static int segment_publish(struct xrma_segment *segment, unsigned int id_bits, u64 earlier_id)
{
	struct xrma_space *owner = segment->owner;
	struct xrma_segment *stray, *earlier;

	while ((stray = xrma_stray_take(owner, segments_are_full(owner)))) {
		segment_end(stray);
		xrma_segment_put(stray);
		cond_resched();
	}
	if (segments_are_full(owner))
		return -ENOSPC;

	xrma_index_insert(&owner->segments, &segment->serial, xrma_next_serial());
	spin_lock(&ids_lock);
	earlier = earlier_id ? segment_with_id(earlier_id) : NULL;
	if (earlier)
		xrma_stray_note_make(segment, earlier);
	xrma_index_insert_id(&segments_by_id, &segment->id, id_bits);
	spin_unlock(&ids_lock);
	xrma_count(owner, XRMA_COUNTER_SEGMENTS, 1);
	trace_xrma_make(segment, &segment->range);
	return 0;
}

/* @earlier_id: a segment that this call may be repeating (see stray.c), or any other number */
int xrma_segment_make(struct xrma_space *owner, struct xrma_ioc_make *args, unsigned int id_bits,
		      u64 earlier_id)
{
	struct xrma_range range = XRMA_EVERYTHING;
	struct xrma_segment *segment;
	u32 flags = args->flags;
	int err;

	if (args->mode & ~0777)
		return -EINVAL;
	if (flags & XRMA_MAKE_WHOLE) {
		if (args->address || args->length)
			return -EINVAL;
		flags |= XRMA_MAKE_ABSOLUTE;
	} else if (!xrma_range_from_user(&range, args->address, args->length) ||
		   range.end > TASK_SIZE_MAX) {
		return -EINVAL;
	}

	segment = kzalloc(sizeof(*segment), GFP_KERNEL_ACCOUNT);
	if (!segment)
		return -ENOMEM;
	kref_init(&segment->ref);
	segment->owner = xrma_space_get(owner);
	segment->range = range;
	segment->flags = flags;
	segment->mode = args->mode;
	segment->uid = current_euid();
	segment->gid = current_egid();

	mutex_lock(&owner->segments_lock);
	err = segment_publish(segment, id_bits, earlier_id);
	args->out_segment = segment->id.value;
	mutex_unlock(&owner->segments_lock);
	if (err)
		xrma_segment_put(segment);
	return err;
}

/* EACCES if it is another process's. */
int xrma_segment_remove(struct xrma_space *owner, u64 id)
{
	struct xrma_segment *segment = xrma_segment_lookup(id);
	int err = 0;

	if (!segment)
		return -ENOENT;
	mutex_lock(&owner->segments_lock);
	if (segment->owner != owner) {
		err = -EACCES;
	} else if (segment->gone) {
		err = -ENOENT;
	} else {
		xrma_stray_note_remove(segment);
		segment_end(segment);
	}
	mutex_unlock(&owner->segments_lock);
	if (!err) {
		xrma_zap_segment(segment);
		xrma_segment_put(segment);
	}
	xrma_segment_put(segment);
	return err;
}

/* The caller zaps the whole space next. */
void xrma_segments_end(struct xrma_space *owner)
{
	struct xrma_index_node *key;

	mutex_lock(&owner->segments_lock);
	while ((key = xrma_index_ceiling(&owner->segments, 0))) {
		struct xrma_segment *segment = container_of(key, struct xrma_segment, serial);

		segment_end(segment);
		xrma_segment_put(segment);
		cond_resched();
	}
	mutex_unlock(&owner->segments_lock);
}
