// SPDX-License-Identifier: MIT
/* One-sided access in general: several targets, regions in pieces, misaligned atomics, notices */
#include "transport/access.h"
#include "transport/cell.h"

/* What checking the targets has found that an access needs */
struct plan {
	uint32_t counters[XFI_IOV_LIMIT]; /* of the regions that it writes */
	uint64_t keys[XFI_IOV_LIMIT]; /* of those that are bound to a queue */
	size_t key_count;
	bool has_data;
	bool misaligned;
};

void xfi_access_count(struct xfi_peer *peer, uint32_t counter)
{
	if (!counter || counter > XFI_COUNTERS)
		return;
	atomic_fetch_add(&peer->shared->counts[counter].value, 1);
	xfi_peer_wake(peer, XFI_WAKE_COUNTER);
}

/* Cuts the targets down to `length` bytes, and fails if they hold fewer. */
int xfi_targets_trim(struct fi_rma_iov *targets, size_t count, size_t length)
{
	for (size_t i = 0; i < count; i++) {
		targets[i].len = xfi_min(targets[i].len, length);
		length -= targets[i].len;
	}
	return length ? -FI_EINVAL : 0;
}

/* Maps the start of a target, gives as much of it as one mapping shows, and moves it past that. */
static int take_run(struct xfi_peer *peer, uint64_t rights, struct fi_rma_iov *target,
		    struct iovec *run)
{
	int error = xfi_mapping_open(peer, target, rights);
	const struct xfi_mapping *mapping = xfi_mapping_for(peer, target);
	uint64_t offset = target->addr - mapping->start;

	if (error)
		return error;
	run->iov_base = mapping->local + offset;
	run->iov_len = xfi_min(target->len, mapping->length - offset);
	target->addr += run->iov_len;
	target->len -= run->iov_len;
	return 0;
}

static int walk(struct xfi_peer *peer, const struct xfi_access *access, struct fi_rma_iov target,
		xfi_apply_fn *apply, void *state)
{
	struct iovec run;
	int error = 0;

	while (target.len && !error) {
		error = take_run(peer, access->rights, &target, &run);
		if (!error)
			error = xfi_access_apply(peer, access, run.iov_base, run.iov_len, apply,
						 state);
	}
	return error;
}

/* Maps all of a target, and adds to `bits` those of each run's address and length. */
static int find_alignment(struct xfi_peer *peer, const struct xfi_access *access,
			  struct fi_rma_iov target, uintptr_t *bits)
{
	struct iovec run = { 0 };
	int error = 0;

	while (target.len && !error) {
		error = take_run(peer, access->rights, &target, &run);
		*bits |= (uintptr_t)run.iov_base | run.iov_len;
	}
	return error;
}

/* With the target's lock for misaligned atomics held */
static int update_element(struct xfi_peer *peer, const struct xfi_access *access,
			  struct fi_rma_iov element, xfi_apply_fn *apply, void *state)
{
	uint64_t old = 0, new;
	uintptr_t bits = 0;
	char *at = (char *)&old;
	int error = find_alignment(peer, access, element, &bits);

	/* A region in pieces can have some that are aligned, which others update without the lock. */
	if (!error && !(bits & (access->unit - 1)))
		return walk(peer, access, element, apply, state);
	if (!error)
		error = walk(peer, access, element, xfi_read_to_buffer, &at);
	if (error)
		return error;
	new = old;
	apply(state, (char *)&new, access->unit);
	at = (char *)&new;
	return new == old ? 0 : walk(peer, access, element, xfi_write_from_buffer, &at);
}

static int update_elements(struct xfi_peer *peer, const struct xfi_access *access,
			   xfi_apply_fn *apply, void *state)
{
	struct xfi_held_lock lock;
	int error = xfi_misaligned_lock(peer, &lock);

	if (error)
		return error;
	for (size_t i = 0; i < access->target_count; i++) {
		const struct fi_rma_iov *target = &access->targets[i];

		for (uint64_t done = 0; done < target->len && !error; done += access->unit)
			error = update_element(peer, access,
					       (struct fi_rma_iov){ target->addr + done,
								    access->unit, target->key },
					       apply, state);
	}
	xfi_misaligned_unlock(&lock);
	return error;
}

static bool first_with_its_key(const struct xfi_access *access, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (access->targets[i].key == access->targets[index].key)
			return false;
	return true;
}

static void plan_reports(struct xfi_peer *peer, const struct xfi_access *access, size_t index,
			 struct plan *plan)
{
	const struct fi_rma_iov *target = &access->targets[index];
	const struct xfi_region *region = xfi_mapping_for(peer, target)->region;

	if (!(access->rights & FI_REMOTE_WRITE) || !first_with_its_key(access, index))
		return;
	plan->counters[index] = atomic_load(&region->counter);
	if (atomic_load(&region->reported))
		plan->keys[plan->key_count++] = target->key;
}

/* Checks every target before any is touched. */
static int check(struct xfi_peer *peer, const struct xfi_access *access, struct plan *plan)
{
	uintptr_t bits = 0;

	for (size_t i = 0; i < access->target_count; i++) {
		const struct fi_rma_iov *target = &access->targets[i];
		int error = xfi_mapping_open(peer, target, access->rights);

		/* As in InfiniBand, a target of no bytes needs no key. Runtimes signal with one. */
		if (!target->len && (error == -FI_EKEYREJECTED || error == -FI_EACCES))
			continue;
		if (error)
			return error;
		plan_reports(peer, access, i, plan);
		error = find_alignment(peer, access, *target, &bits);
		if (error)
			return error;
	}
	if (access->rights & ~peer->inbox->rights)
		return xfi_reached(peer->ep->domain, peer->inbox) ? -FI_EACCES : peer->error;
	plan->misaligned = bits & (access->unit - 1);
	plan->has_data = access->flags & FI_REMOTE_CQ_DATA && access->rights & FI_REMOTE_WRITE;
	return 0;
}

/* Gives 0, an error for the completion, or -FI_EAGAIN before anything has changed. */
static int perform(struct xfi_peer *peer, const struct xfi_access *access, const struct plan *plan,
		   xfi_apply_fn *apply, void *state)
{
	uint32_t endpoint_counter = atomic_load(xfi_endpoint_counter(peer, access->kind));
	int error = 0;

	if (plan->misaligned)
		error = update_elements(peer, access, apply, state);
	else
		for (size_t i = 0; i < access->target_count && !error; i++)
			error = walk(peer, access, access->targets[i], apply, state);
	if (error)
		return error;
	for (size_t i = 0; i < access->target_count; i++)
		xfi_access_count(peer, plan->counters[i]);
	xfi_access_count(peer, endpoint_counter);
	return 0;
}

static void write_notice(const struct xfi_access *access, const struct plan *plan,
			 struct xfi_record *record, void *keys)
{
	*record = (struct xfi_record){
		.kind = access->kind & FI_RMA ? XFI_RECORD_WRITE : XFI_RECORD_ATOMIC,
		.flags = plan->has_data ? XFI_RECORD_HAS_DATA : 0,
		.body_size = plan->key_count * sizeof(*plan->keys),
		.data = plan->has_data ? access->data : 0,
	};
	for (size_t i = 0; i < access->target_count; i++)
		record->length += access->targets[i].len;
	memcpy(keys, plan->keys, record->body_size);
}

/*
 * The same, for an access that the target's queues are to hear of. If the inbox has no room, the
 * notice and the completion wait in the backlog, and `deferred` is set.
 */
static int perform_and_notify(struct xfi_peer *peer, const struct xfi_access *access,
			      const struct plan *plan, xfi_apply_fn *apply, void *state,
			      bool *deferred)
{
	struct xfi_cell *cell = NULL;
	int error = xfi_sender_join(peer);

	if (error)
		return error;
	if (TAILQ_EMPTY(&peer->backlog) && !atomic_load(&peer->inbox->notices_held))
		cell = xfi_cell_claim(peer, sizeof(plan->keys));
	if (!cell &&
	    (xfi_is_plain_inject(access->flags) || !xfi_pending_reserve(peer->ep, XFI_TX_SIZE)))
		return -FI_EAGAIN;
	error = perform(peer, access, plan, apply, state);
	if (cell && error) {
		xfi_cell_free(cell);
	} else if (cell) {
		write_notice(access, plan, &cell->record, cell->body);
		xfi_cell_publish_other(peer, cell);
	} else if (!error) {
		struct xfi_pending *pending = xfi_pending_start(peer, access->kind, access->flags,
								access->context);

		write_notice(access, plan, &pending->record, pending->keys);
		xfi_backlog_flush(peer);
		*deferred = true;
	}
	return error;
}

int xfi_access_generally(struct xfi_ep *ep, const struct xfi_access *access, xfi_apply_fn *apply,
			 void *state)
{
	struct plan plan = { 0 };
	bool deferred = false;
	struct xfi_peer *peer;
	int ret = xfi_peer_resolve(ep, access->destination, &peer);

	if (ret)
		return ret;
	ret = peer->inbox ? check(peer, access, &plan) : peer->error;
	/* The network's atomics would not take the lock, so it gets these from every rank. */
	if (!ret && plan.misaligned && ep->domain->linked)
		return -FI_EOPNOTSUPP;
	if (!ret && access->flags & FI_FENCE && !xfi_fence_is_clear(peer))
		ret = -FI_EAGAIN;
	else if (!ret && (plan.has_data || plan.key_count))
		ret = perform_and_notify(peer, access, &plan, apply, state, &deferred);
	else if (!ret)
		ret = perform(peer, access, &plan, apply, state);

	if (ret == -FI_EAGAIN) {
		xfi_progress(ep->domain);
		return ret;
	}
	if (!deferred)
		xfi_complete_tx(ep, access->kind, access->flags, access->context, ret);
	return 0;
}
