// SPDX-License-Identifier: GPL-2.0-only
/* Permits: one process's checked right to a segment, and the news of its loss. */
#include <linux/poll.h>

#include "core.h"

static void permit_free(struct kref *ref)
{
	struct xrma_permit *permit = container_of(ref, struct xrma_permit, ref);

	xrma_segment_put(permit->segment);
	xrma_space_put(permit->holder);
	kfree(permit);
}

void xrma_permit_put(struct xrma_permit *permit)
{
	kref_put(&permit->ref, permit_free);
}

static struct xrma_permit *find_permit(struct xrma_space *holder, u64 id)
{
	lockdep_assert_held(&holder->permits_lock);
	return xrma_key_entry(xrma_index_find(&holder->permits, id), struct xrma_permit, id);
}

struct xrma_permit *xrma_permit_lookup(struct xrma_space *holder, u64 id)
{
	struct xrma_permit *permit;

	spin_lock(&holder->permits_lock);
	permit = find_permit(holder, id);
	if (permit)
		kref_get(&permit->ref);
	spin_unlock(&holder->permits_lock);
	return permit;
}

/* List a new permit with its holder and its segment, which takes over the reference. */
static int permit_publish(struct xrma_permit *permit, u64 *id)
{
	struct xrma_segment *segment = permit->segment;
	struct xrma_space *holder = permit->holder;
	int err = 0;

	if (mutex_lock_killable(&segment->owner->segments_lock))
		return -EINTR;
	spin_lock(&holder->permits_lock);
	if (segment->gone) {
		err = -ENOENT;
	} else if (holder->permits.count >= READ_ONCE(xrma_params.max_permits)) {
		err = -ENOSPC;
	} else {
		xrma_index_insert(&segment->permits, &permit->serial, xrma_next_serial());
		xrma_index_insert_random(&holder->permits, &permit->id);
		xrma_count(holder, XRMA_COUNTER_PERMITS, 1);
		*id = permit->id.value;
	}
	spin_unlock(&holder->permits_lock);
	mutex_unlock(&segment->owner->segments_lock);
	return err;
}

int xrma_permit_issue(struct xrma_space *holder, struct xrma_ioc_get *args)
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
	permit->holder = xrma_space_get(holder);
	permit->segment = segment;
	permit->writable = write;
	INIT_LIST_HEAD(&permit->event);
	INIT_LIST_HEAD(&permit->attachments);
	args->out_offset = segment->range.start - xrma_segment_origin(segment);
	args->out_length = xrma_range_length(segment->range);

	err = permit_publish(permit, &args->out_permit);
	if (err)
		xrma_permit_put(permit);
	return err;
}

/* Unlist the permit with this id, or any one if @any, and return the list's reference. */
static struct xrma_permit *permit_withdraw(struct xrma_space *holder, u64 id, bool any)
{
	struct xrma_permit *permit;

	spin_lock(&holder->permits_lock);
	if (any)
		permit = xrma_key_entry(xrma_index_ceiling(&holder->permits, 0), struct xrma_permit,
					id);
	else
		permit = find_permit(holder, id);
	if (permit) {
		xrma_index_remove(&holder->permits, &permit->id);
		list_del_init(&permit->event);
		WRITE_ONCE(permit->released, true);
	}
	spin_unlock(&holder->permits_lock);
	return permit;
}

static void permit_end(struct xrma_permit *permit, bool unmap)
{
	struct xrma_segment *segment = permit->segment;

	mutex_lock(&segment->owner->segments_lock);
	xrma_index_remove(&segment->permits, &permit->serial);
	mutex_unlock(&segment->owner->segments_lock);

	xrma_attachments_end(permit, unmap);
	xrma_count(permit->holder, XRMA_COUNTER_PERMITS, -1);
	xrma_permit_put(permit);
}

int xrma_permit_release(struct xrma_space *holder, u64 id)
{
	struct xrma_permit *permit;

	if (mutex_lock_killable(&holder->map_lock))
		return -EINTR;
	permit = permit_withdraw(holder, id, false);
	if (permit)
		permit_end(permit, true);
	mutex_unlock(&holder->map_lock);
	return permit ? 0 : -ENOENT;
}

/* This may run in another mm, so the attachments are revoked but stay mapped. */
void xrma_permits_end(struct xrma_space *holder)
{
	struct xrma_permit *permit;

	while ((permit = permit_withdraw(holder, 0, true))) {
		permit_end(permit, false);
		cond_resched();
	}
}

int xrma_permit_check(struct xrma_space *holder, u64 id)
{
	struct xrma_permit *permit = xrma_permit_lookup(holder, id);
	int err;

	if (!permit)
		return -ENOENT;
	err = xrma_permit_is_live(permit) ? 0 : -EIDRM;
	xrma_permit_put(permit);
	return err;
}

static void queue_event(struct xrma_permit *permit)
{
	struct xrma_space *holder = permit->holder;

	spin_lock(&holder->permits_lock);
	if (!permit->released && list_empty(&permit->event))
		list_add_tail(&permit->event, &holder->events);
	spin_unlock(&holder->permits_lock);
	wake_up_interruptible_poll(&holder->event_wait, EPOLLIN | EPOLLRDNORM);
}

void xrma_permit_report_loss(struct xrma_permit *permit)
{
	xrma_status_note_loss(permit->holder);
	queue_event(permit);
}

int xrma_event_take(struct xrma_space *holder, struct xrma_ioc_event *event)
{
	struct xrma_permit *permit;

	spin_lock(&holder->permits_lock);
	permit = list_first_entry_or_null(&holder->events, struct xrma_permit, event);
	if (permit) {
		list_del_init(&permit->event);
		event->out_permit = permit->id.value;
		event->out_segment = permit->segment->id.value;
	}
	spin_unlock(&holder->permits_lock);
	return permit ? 0 : -EAGAIN;
}

void xrma_event_put_back(struct xrma_space *holder, u64 permit_id)
{
	struct xrma_permit *permit = xrma_permit_lookup(holder, permit_id);

	if (permit) {
		queue_event(permit);
		xrma_permit_put(permit);
	}
}
