// SPDX-License-Identifier: MIT
/*
 * The single copy of a large message, from the sender's buffer to the receiver's.
 *
 * Mapping a buffer pays only if it is used again. So the kernel copies from one that is new, and
 * one that has been seen lately goes through the attach cache.
 */
#include "transport/transport.h"
#include "core/iov.h"

static bool seen_before(struct xfi_peer *peer, uint64_t address)
{
	uint64_t hash = (address * 0x9e3779b97f4a7c15ULL) >> 32;
	uint64_t *recent = &peer->recent_buffers[hash % XFI_RECENT_BUFFERS];
	bool seen = *recent == address;

	*recent = address;
	return seen;
}

static int copy_by_kernel(struct xfi_peer *peer, struct xfi_span from, struct xfi_cursor *to)
{
	struct xrma_copy_vec vecs[XFI_IOV_LIMIT];
	size_t count = 0;
	int ret;

	for (size_t run; from.length; from.address += run, from.length -= run) {
		run = xfi_cursor_run(to, from.length);
		vecs[count++] = (struct xrma_copy_vec){ (uintptr_t)xfi_cursor_take(to, run),
							from.address, run };
	}
	ret = xrma_copy(peer->permit, vecs, count, 0, NULL);
	if (ret == -ENOMEM)
		return FI_ENOMEM;
	return ret ? xfi_peer_failure(peer) : 0;
}

static int fetch_span(struct xfi_peer *peer, struct xfi_span from, struct xfi_cursor *to)
{
	struct window *window;
	int ret;

	if (!seen_before(peer, from.address) ||
	    attach_cache_get(peer->ep->domain->cache, peer->name.segment, from.address, from.length,
			     &window))
		return copy_by_kernel(peer, from, to);
	xfi_scatter(to, window_pointer(window, from.address), from.length);
	ret = window_check(window);
	window_put(window);
	return ret ? xfi_peer_failure(peer) : 0;
}

/* Copies the first `length` bytes, for which `iov` has room. Gives an error for the completion. */
int xfi_fetch(struct xfi_peer *peer, const struct xfi_span *spans, size_t span_count,
	      const struct iovec *iov, size_t length)
{
	struct xfi_cursor to = { iov, 0 };
	int error = peer->inbox ? 0 : peer->error;

	for (size_t i = 0; i < span_count && !error; i++) {
		struct xfi_span from = spans[i];

		from.length = xfi_min(from.length, length);
		length -= from.length;
		if (from.length)
			error = fetch_span(peer, from, &to);
	}
	return !error && length ? FI_EIO : error;
}
