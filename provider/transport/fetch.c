// SPDX-License-Identifier: MIT
/*
 * The single copy of a message that came by reference, from the sender's buffer to the receiver's.
 *
 * Mapping a buffer pays only if it is used again. So the kernel copies from one that is new, and
 * one that has been seen lately goes through the attach cache. A small message comes by reference
 * only while cells or memory are short, which is no time to map more.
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

static int copy_by_kernel(struct xfi_peer *peer, struct xfi_range from, struct xfi_cursor *to)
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
		return -FI_ENOMEM;
	return ret ? xfi_peer_failure(peer) : 0;
}

static int fetch_range(struct xfi_peer *peer, struct xfi_range from, struct xfi_cursor *to,
		       bool may_map)
{
	struct window *window;
	int ret;

	if (!may_map || !seen_before(peer, from.address) ||
	    attach_cache_get(peer->ep->domain->cache, peer->name.segment, from.address, from.length,
			     &window))
		return copy_by_kernel(peer, from, to);
	xfi_scatter(to, window_pointer(window, from.address), from.length);
	ret = window_check(window);
	window_put(window);
	return ret ? xfi_peer_failure(peer) : 0;
}

/* Copies the first `length` bytes, for which `iov` has room. Gives an error for the completion. */
int xfi_fetch(struct xfi_peer *peer, const struct xfi_record *record, const void *body,
	      const struct iovec *iov, size_t length)
{
	const struct xfi_range *ranges = body;
	struct xfi_cursor to = { iov, 0 };
	int error = peer->inbox ? 0 : peer->error;

	for (size_t i = 0; i < record->body_size / sizeof(*ranges) && !error; i++) {
		struct xfi_range from = ranges[i];

		from.length = xfi_min(from.length, length);
		length -= from.length;
		if (from.length)
			error = fetch_range(peer, from, &to, record->length > XFI_INJECT_SIZE);
	}
	return !error && length ? -FI_EIO : error;
}
