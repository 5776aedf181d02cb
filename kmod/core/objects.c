// SPDX-License-Identifier: GPL-2.0-only
/* References: attachment to permit to segment to space. */
#include <linux/sched/mm.h>
#include "core/objects.h"

static void space_free(struct kref *ref)
{
	struct xrma_space *space = container_of(ref, struct xrma_space, ref);

	if (space->status)
		put_page(space->status);
	if (space->scratch)
		put_page(space->scratch);
	xrma_cache_destroy(&space->cache);
	put_pid(space->last_sigbus.owner);
	put_pid(space->pid);
	mmdrop(space->mm);
	kfree(space);
}

void xrma_space_put(struct xrma_space *space)
{
	kref_put(&space->ref, space_free);
}

static void segment_free(struct kref *ref)
{
	struct xrma_segment *segment = container_of(ref, struct xrma_segment, ref);

	xrma_space_put(segment->owner);
	kfree(segment);
}

void xrma_segment_put(struct xrma_segment *segment)
{
	kref_put(&segment->ref, segment_free);
}

static void permit_free(struct kref *ref)
{
	struct xrma_permit *permit = container_of(ref, struct xrma_permit, ref);

	xrma_segment_put(permit->segment);
	xrma_space_put(permit->peer);
	kfree(permit);
}

void xrma_permit_put(struct xrma_permit *permit)
{
	kref_put(&permit->ref, permit_free);
}

struct xrma_permit *xrma_permit_lookup(struct xrma_space *peer, u64 id)
{
	struct xrma_permit *permit;

	spin_lock(&peer->permits_lock);
	permit = xrma_permit_find(peer, id);
	if (permit)
		kref_get(&permit->ref);
	spin_unlock(&peer->permits_lock);
	return permit;
}

static void attachment_free(struct kref *ref)
{
	struct xrma_attachment *attachment = container_of(ref, struct xrma_attachment, ref);

	xrma_permit_put(attachment->permit);
	kfree(attachment);
}

void xrma_attachment_put(struct xrma_attachment *attachment)
{
	kref_put(&attachment->ref, attachment_free);
}

/*
 * Set the range, which may be empty, in which invalidations find @attachment.
 * The caller holds the owner's cache_sem: for write, or for read with cache_lock.
 */
void xrma_attachment_list(struct xrma_attachment *attachment, struct xrma_range range)
{
	struct xrma_space *owner = attachment->owner;

	lockdep_assert_held(&owner->cache_sem);

	if (!xrma_range_empty(attachment->listed))
		interval_tree_remove(&attachment->source_node, &owner->by_source);
	if (!xrma_range_empty(range))
		xrma_tree_insert(&owner->by_source, &attachment->source_node, range);
	WRITE_ONCE(attachment->listed.start, range.start);
	/* xrma_arm() reads without the spinlock, and must not pair this end with an empty start. */
	smp_store_release(&attachment->listed.end, range.end);
}
