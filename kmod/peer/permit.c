// SPDX-License-Identifier: GPL-2.0-only
/* Permits: one process's checked right to a segment, and the news of its loss. */
#include <linux/poll.h>

#include "peer/peer.h"

/* List a new permit with its peer and its segment, which takes over the reference. */
static int permit_publish(struct xrma_permit *permit, unsigned int id_bits, u64 *id)
{
	struct xrma_segment *segment = permit->segment;
	struct xrma_space *peer = permit->peer;
	int err = 0;

	if (mutex_lock_killable(&segment->owner->segments_lock))
		return -EINTR;
	spin_lock(&peer->permits_lock);
	if (segment->gone) {
		err = -ENOENT;
	} else if (peer->permits.count >= READ_ONCE(xrma_params.max_permits)) {
		err = -ENOSPC;
	} else {
		xrma_index_insert(&segment->permits, &permit->serial, xrma_next_serial());
		xrma_index_insert_id(&peer->permits, &permit->id, id_bits);
		xrma_count(peer, XRMA_COUNTER_PERMITS, 1);
		*id = permit->id.value;
	}
	spin_unlock(&peer->permits_lock);
	mutex_unlock(&segment->owner->segments_lock);
	return err;
}

int xrma_permit_issue(struct xrma_space *peer, struct xrma_ioc_get *args, unsigned int id_bits)
{
	struct xrma_segment *segment = xrma_segment_lookup(args->segment);
	bool write = args->flags & XRMA_GET_WRITE;
	struct xrma_permit *permit;
	int err;

	if (!segment)
		return -ENOENT;
	if (!xrma_segment_admits(segment, write)) {
		xrma_segment_put(segment);
		return -EACCES;
	}
	permit = kzalloc(sizeof(*permit), GFP_KERNEL_ACCOUNT);
	if (!permit) {
		xrma_segment_put(segment);
		return -ENOMEM;
	}
	kref_init(&permit->ref);
	permit->peer = xrma_space_get(peer);
	permit->segment = segment;
	permit->writable = write;
	INIT_LIST_HEAD(&permit->event);
	INIT_LIST_HEAD(&permit->attachments);
	args->out_offset = segment->range.start - xrma_segment_origin(segment);
	args->out_length = xrma_range_length(segment->range);

	err = permit_publish(permit, id_bits, &args->out_permit);
	if (err)
		xrma_permit_put(permit);
	return err;
}

/* Unlist the permit with this id, or any one if @any, and return the list's reference. */
static struct xrma_permit *permit_withdraw(struct xrma_space *peer, u64 id, bool any)
{
	struct xrma_permit *permit;

	spin_lock(&peer->permits_lock);
	if (any)
		permit = xrma_index_entry(xrma_index_ceiling(&peer->permits, 0), struct xrma_permit,
					id);
	else
		permit = xrma_permit_find(peer, id);
	if (permit) {
		xrma_index_remove(&peer->permits, &permit->id);
		list_del_init(&permit->event);
		WRITE_ONCE(permit->released, true);
	}
	spin_unlock(&peer->permits_lock);
	return permit;
}

static void permit_end(struct xrma_permit *permit, bool unmap)
{
	struct xrma_segment *segment = permit->segment;

	mutex_lock(&segment->owner->segments_lock);
	xrma_index_remove(&segment->permits, &permit->serial);
	mutex_unlock(&segment->owner->segments_lock);

	xrma_attachments_end(permit, unmap);
	xrma_count(permit->peer, XRMA_COUNTER_PERMITS, -1);
	xrma_permit_put(permit);
}

int xrma_permit_release(struct xrma_space *peer, u64 id)
{
	struct xrma_permit *permit;

	if (mutex_lock_killable(&peer->map_lock))
		return -EINTR;
	permit = permit_withdraw(peer, id, false);
	if (permit)
		permit_end(permit, true);
	mutex_unlock(&peer->map_lock);
	return permit ? 0 : -ENOENT;
}

/* This may run in another mm, so the attachments are revoked but stay mapped. */
void xrma_permits_end(struct xrma_space *peer)
{
	struct xrma_permit *permit;

	while ((permit = permit_withdraw(peer, 0, true))) {
		permit_end(permit, false);
		cond_resched();
	}
}

int xrma_permit_check(struct xrma_space *peer, u64 id)
{
	struct xrma_permit *permit = xrma_permit_lookup(peer, id);
	int err;

	if (!permit)
		return -ENOENT;
	err = xrma_permit_is_live(permit) ? 0 : -EIDRM;
	xrma_permit_put(permit);
	return err;
}
