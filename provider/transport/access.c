// SPDX-License-Identifier: MIT
/* One-sided access in general: several targets, regions in pieces, and news for the target */
#include "transport/transport.h"
#include "transport/access.h"
#include "transport/channel.h"

/* Who at the target is to hear of a write to one of an access's targets */
struct audience {
	uint32_t counter;
	bool reported;
	bool has_data;
};

void xfi_access_count(struct xfi_peer *peer, uint32_t counter)
{
	if (!counter || counter > XFI_COUNTERS)
		return;
	atomic_fetch_add(&peer->board->counts[counter].value, 1);
	xfi_peer_wake(peer, XFI_NEWS_COUNTER);
}

/* Cuts the targets down to `length` bytes, and fails if they hold fewer. */
int xfi_targets_trim(struct fi_rma_iov *targets, size_t count, size_t length)
{
	for (size_t i = 0; i < count; i++) {
		targets[i].len = xfi_min(targets[i].len, length);
		length -= targets[i].len;
	}
	return length || !count ? -FI_EINVAL : 0;
}

/* Goes through a target view by view. Without `apply` it only checks. */
static int walk(struct xfi_peer *peer, const struct xfi_access *access, struct fi_rma_iov target,
		xfi_apply_fn *apply, void *state)
{
	for (;;) {
		const struct xfi_view *view = xfi_view_for(peer, &target);
		int error = xfi_view_open(peer, &target, access->rights);
		uint64_t offset, run;

		if (error || !target.len)
			return error;
		offset = target.addr - view->start;
		run = xfi_min(target.len, view->length - offset);
		if (((uintptr_t)(view->local + offset) | run) & (access->unit - 1))
			return FI_EINVAL;
		if (apply)
			error = xfi_access_apply(peer, access, view->local + offset, run, apply,
						 state);
		if (error || run == target.len)
			return error;
		target.addr += run;
		target.len -= run;
	}
}

static bool first_with_its_key(const struct xfi_access *access, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (access->targets[i].key == access->targets[index].key)
			return false;
	return true;
}

/* Checks every target before any is touched, and finds out how many records it will take. */
static int check(struct xfi_peer *peer, const struct xfi_access *access, struct audience *audiences,
		 size_t *records)
{
	audiences[0].has_data = access->flags & FI_REMOTE_CQ_DATA &&
				access->rights & FI_REMOTE_WRITE;
	for (size_t i = 0; i < access->target_count; i++) {
		const struct fi_rma_iov *target = &access->targets[i];
		int error = xfi_view_open(peer, target, access->rights);

		if (!error && access->rights & FI_REMOTE_WRITE && first_with_its_key(access, i)) {
			const struct xfi_region *region = xfi_view_for(peer, target)->region;

			audiences[i].counter = atomic_load(&region->counter);
			audiences[i].reported = atomic_load(&region->reported);
		}
		if (!error)
			error = walk(peer, access, *target, NULL, NULL);
		if (error)
			return error;
		*records += audiences[i].reported || audiences[i].has_data;
	}
	return 0;
}

static void append_records(struct xfi_peer *peer, const struct xfi_access *access,
			   const struct audience *audiences)
{
	uint64_t length = 0;

	for (size_t i = 0; i < access->target_count; i++)
		length += access->targets[i].len;
	for (size_t i = 0; i < access->target_count; i++)
		if (audiences[i].reported || audiences[i].has_data)
			*xfi_channel_append(peer, 0) = (struct xfi_record){
				.kind = access->kind & FI_RMA ? XFI_RECORD_WRITE :
								XFI_RECORD_ATOMIC,
				.flags = audiences[i].has_data ? XFI_RECORD_HAS_DATA : 0,
				.length = length,
				.tag = access->targets[i].key,
				.data = audiences[i].has_data ? access->data : 0,
			};
}

/* Returns 0, an error for the completion, or -FI_EAGAIN before anything has changed. */
static int perform(struct xfi_peer *peer, const struct xfi_access *access, xfi_apply_fn *apply,
		   void *state)
{
	struct audience audiences[XFI_IOV_LIMIT] = { 0 };
	uint32_t endpoint_counter;
	size_t records = 0;
	int error = peer->inbox ? check(peer, access, audiences, &records) : peer->error;

	if (error)
		return error;
	if ((access->flags & FI_FENCE && peer->open_tickets) ||
	    (records && xfi_channel_reserve(peer, records * xfi_record_size(0))))
		return -FI_EAGAIN;
	endpoint_counter = atomic_load(xfi_endpoint_counter(peer, access->kind));
	for (size_t i = 0; i < access->target_count && !error; i++)
		error = walk(peer, access, access->targets[i], apply, state);
	if (error)
		return error;

	for (size_t i = 0; i < access->target_count; i++)
		xfi_access_count(peer, audiences[i].counter);
	xfi_access_count(peer, endpoint_counter);
	if (records) {
		append_records(peer, access, audiences);
		xfi_channel_publish(peer);
	}
	return 0;
}

int xfi_access_generally(struct xfi_ep *ep, const struct xfi_access *access, xfi_apply_fn *apply,
			 void *state)
{
	struct xfi_peer *peer;
	int ret = xfi_peer_resolve(ep, access->destination, &peer);

	if (ret)
		return ret;
	ret = perform(peer, access, apply, state);
	if (ret == -FI_EAGAIN) {
		xfi_progress(ep->domain);
		return ret;
	}
	xfi_complete_tx(ep, access->kind, access->flags, access->context, ret);
	return 0;
}
