/* SPDX-License-Identifier: MIT */
/*
 * One-sided access, for RMA and atomics alike. The initiator does all of it before its call
 * returns: it checks the target's region, touches the memory, and raises the target's counters.
 */
#ifndef XFI_ACCESS_H
#define XFI_ACCESS_H

#include "core/completion.h"
#include "core/iov.h"
#include "transport/transport.h"

/* The most that one mapping shows of a larger region */
#define XFI_MAPPING_LIMIT (1ULL << 30)

struct xfi_access {
	fi_addr_t destination;
	const struct fi_rma_iov *targets;
	size_t target_count;
	uint64_t kind; /* FI_RMA or FI_ATOMIC, and FI_READ or FI_WRITE */
	uint64_t rights; /* that it needs */
	size_t unit; /* the size of an element, a power of two */
	uint64_t flags;
	uint64_t data;
	void *context;
};

/* Does the operation on the next `length` bytes of the targets, which are mapped at `remote`. */
typedef void xfi_apply_fn(void *state, char *remote, size_t length);

/* Two such, whose state is a pointer into a buffer, which they move on */
static inline void xfi_read_to_buffer(void *state, char *remote, size_t length)
{
	char **buffer = state;

	xfi_copy(*buffer, remote, length);
	*buffer += length;
}

static inline void xfi_write_from_buffer(void *state, char *remote, size_t length)
{
	const char **buffer = state;

	xfi_copy(remote, *buffer, length);
	*buffer += length;
}

int xfi_access_generally(struct xfi_ep *ep, const struct xfi_access *access, xfi_apply_fn *apply,
			 void *state);
void xfi_access_count(struct xfi_peer *peer, uint32_t counter);
int xfi_targets_trim(struct fi_rma_iov *targets, size_t count, size_t length);

static inline bool xfi_range_holds(uint64_t start, uint64_t length, const struct fi_rma_iov *target)
{
	uint64_t offset = target->addr - start;

	return offset <= length && target->len <= length - offset;
}

/* The one place where a mapping of this target can be */
static inline struct xfi_mapping *xfi_mapping_for(struct xfi_peer *peer,
						  const struct fi_rma_iov *target)
{
	return &peer->mappings[(target->key + target->addr / XFI_MAPPING_LIMIT) % XFI_MAPPINGS];
}

static inline bool xfi_mapping_serves(const struct xfi_mapping *mapping,
				      const struct fi_rma_iov *target, uint64_t rights)
{
	return mapping->key == target->key && (mapping->rights & rights) == rights &&
	       xfi_range_holds(mapping->start, mapping->length, target) &&
	       atomic_load(&mapping->region->serial) == mapping->serial;
}

/* Returns 0 or an error for the completion. */
XFI_INLINE int xfi_access_apply(struct xfi_peer *peer, const struct xfi_access *access,
				char *remote, size_t length, xfi_apply_fn *apply, void *state)
{
	if (!length)
		return 0;
	atomic_thread_fence(memory_order_release);
	apply(state, remote, length);
	/* Completion promises that every process can see a write. Atomics see to that alone. */
	if (access->kind == (FI_RMA | FI_WRITE))
		atomic_thread_fence(memory_order_seq_cst);
	return xfi_reached(peer->ep->domain, remote) ? 0 : xfi_peer_failure(peer);
}

static inline _Atomic uint32_t *xfi_endpoint_counter(const struct xfi_peer *peer, uint64_t kind)
{
	return kind & FI_READ ? &peer->inbox->read_counter : &peer->inbox->write_counter;
}

/* The common case: one target, a mapping that shows it, and no notice for the target's queues */
XFI_INLINE bool xfi_access_directly(struct xfi_ep *ep, const struct xfi_access *access,
				    xfi_apply_fn *apply, void *state)
{
	struct xfi_peer *peer = xfi_peer_known(ep, access->destination);
	const struct fi_rma_iov *target = access->targets;
	uint32_t region_counter = 0, endpoint_counter;
	const struct xfi_mapping *mapping;
	char *remote;
	int error;

	if (unlikely(!peer || access->target_count != 1 || !target->len ||
		     access->flags & (FI_REMOTE_CQ_DATA | FI_FENCE)))
		return false;
	mapping = xfi_mapping_for(peer, target);
	if (unlikely(!xfi_mapping_serves(mapping, target, access->rights)))
		return false;
	remote = mapping->local + (target->addr - mapping->start);
	if (unlikely((uintptr_t)remote & (access->unit - 1)))
		return false;
	/* Before the write: a target that sees it may close the region at once. */
	if (access->rights & FI_REMOTE_WRITE) {
		if (unlikely(atomic_load(&mapping->region->reported)))
			return false;
		region_counter = atomic_load(&mapping->region->counter);
	}
	endpoint_counter = atomic_load(xfi_endpoint_counter(peer, access->kind));

	error = xfi_access_apply(peer, access, remote, target->len, apply, state);
	if (region_counter && !error)
		xfi_access_count(peer, region_counter);
	if (endpoint_counter && !error)
		xfi_access_count(peer, endpoint_counter);
	xfi_complete_tx(ep, access->kind, access->flags, access->context, error);
	return true;
}

XFI_INLINE ssize_t xfi_access(struct fid_ep *fid, const struct xfi_access *access,
			      xfi_apply_fn *apply, void *state)
{
	struct xfi_ep *ep = xfi_ep_of(fid);
	int ret = 0;

	xfi_lock(ep->domain);
	xfi_notice_losses(ep->domain);
	if (unlikely(!xfi_access_directly(ep, access, apply, state))) {
		/* A copy, so that the original can stay in registers on the direct path */
		struct xfi_access copy = *access;

		ret = xfi_access_generally(ep, &copy, apply, state);
	}
	xfi_unlock(ep->domain);
	return ret;
}

#endif /* XFI_ACCESS_H */
