// SPDX-License-Identifier: GPL-2.0-only
/* Telling a peer of a loss: the status page, the event list and poll(). */
#include <linux/poll.h>
#include "core/objects.h"

/* Fully ordered: after the cause can be checked, and before its effects are seen. */
void xrma_status_note_loss(struct xrma_permit *permit)
{
	struct xrma_space *peer = permit->peer;
	struct xrma_status *status = page_address(peer->status);

	spin_lock(&peer->permits_lock);
	WRITE_ONCE(status->recent[status->losses % XRMA_STATUS_RECENT], permit->segment->id.value);
	atomic64_inc_return((atomic64_t *)&status->losses);
	spin_unlock(&peer->permits_lock);
}

static void queue_event(struct xrma_permit *permit)
{
	struct xrma_space *peer = permit->peer;

	spin_lock(&peer->permits_lock);
	if (!permit->released && list_empty(&permit->event))
		list_add_tail(&permit->event, &peer->events);
	spin_unlock(&peer->permits_lock);
	wake_up_interruptible_poll(&peer->event_wait, EPOLLIN | EPOLLRDNORM);
}

void xrma_permit_report_loss(struct xrma_permit *permit)
{
	xrma_status_note_loss(permit);
	queue_event(permit);
}

int xrma_event_take(struct xrma_space *peer, struct xrma_ioc_event *event)
{
	struct xrma_permit *permit;

	spin_lock(&peer->permits_lock);
	permit = list_first_entry_or_null(&peer->events, struct xrma_permit, event);
	if (permit) {
		list_del_init(&permit->event);
		event->out_permit = permit->id.value;
		event->out_segment = permit->segment->id.value;
	}
	spin_unlock(&peer->permits_lock);
	return permit ? 0 : -EAGAIN;
}

void xrma_event_put_back(struct xrma_space *peer, u64 permit_id)
{
	struct xrma_permit *permit = xrma_permit_lookup(peer, permit_id);

	if (permit) {
		queue_event(permit);
		xrma_permit_put(permit);
	}
}

__poll_t xrma_file_poll(struct file *file, poll_table *table)
{
	struct xrma_space *space = file->private_data;

	/* Not by xrma_space_of(): io_uring and AIO poll from other tasks. */
	poll_wait(file, &space->event_wait, table);
	if (READ_ONCE(space->ended))
		return EPOLLERR;
	return list_empty_careful(&space->events) ? 0 : EPOLLIN | EPOLLRDNORM;
}
