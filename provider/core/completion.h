/* SPDX-License-Identifier: MIT */
/* Reporting finished operations to completion queues and counters */
#ifndef XFI_COMPLETION_H
#define XFI_COMPLETION_H

#include "core/objects.h"

static inline void xfi_notify(struct xfi_domain *domain)
{
	if (unlikely(domain->listeners))
		xfi_wake_listeners(domain);
}

XFI_INLINE void xfi_cq_write(struct xfi_cq *cq, struct xfi_completion completion)
{
	if (unlikely(cq->tail - cq->head == cq->capacity) && !xfi_cq_grow(cq))
		return;
	cq->ring[cq->tail++ & (cq->capacity - 1)] = completion;
	xfi_notify(cq->domain);
}

XFI_INLINE void xfi_cntr_count(struct xfi_cntr *cntr, int error)
{
	if (!cntr)
		return;
	if (error)
		cntr->errors++;
	else
		atomic_fetch_add(cntr->value, 1);
	xfi_notify(cntr->domain);
}

/* As fi_inject(): the application expects no completion. */
static inline bool xfi_is_plain_inject(uint64_t flags)
{
	return (flags & (FI_INJECT | FI_COMPLETION)) == FI_INJECT;
}

/*
 * Ranks that have finished still get injects, such as a last acknowledgement. An error entry with
 * no context to report would only crash the runtime that reads it.
 */
static inline bool xfi_error_is_reported(uint64_t flags, const void *context, int error)
{
	return error != -FI_ECONNRESET || context || !xfi_is_plain_inject(flags);
}

/* `kind` is the completion's flags, and `flags` the operation's. */
XFI_INLINE void xfi_complete_tx(struct xfi_ep *ep, uint64_t kind, uint64_t flags, void *context,
				int error)
{
	enum xfi_cntr_role role = XFI_CNTR_SEND;

	if (kind & (FI_READ | FI_WRITE))
		role = kind & FI_READ ? XFI_CNTR_READ : XFI_CNTR_WRITE;
	if ((error ? xfi_error_is_reported(flags, context, error) : flags & FI_COMPLETION) &&
	    ep->tx.cq)
		xfi_cq_write(ep->tx.cq, (struct xfi_completion){
						.entry = { .op_context = context, .flags = kind },
						.source = FI_ADDR_NOTAVAIL,
						.error = error,
					});
	xfi_cntr_count(ep->cntrs[role], error);
}

/* The flags of a call that takes none */
static inline uint64_t xfi_tx_flags(struct fid_ep *fid)
{
	return xfi_ep_of(fid)->tx.op_flags | xfi_ep_of(fid)->tx.forced_flags;
}

static inline uint64_t xfi_rx_flags(struct fid_ep *fid)
{
	return xfi_ep_of(fid)->rx.op_flags | xfi_ep_of(fid)->rx.forced_flags;
}

/* Whether a call that takes flags can honour these */
static inline bool xfi_tx_flags_supported(uint64_t flags)
{
	/* The others that libfabric defines for transmits are hints, or are implemented. */
	return !(flags & (FI_TRIGGER | FI_MULTICAST | FI_COMMIT_COMPLETE));
}

#endif /* XFI_COMPLETION_H */
