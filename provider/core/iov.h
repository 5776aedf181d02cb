/* SPDX-License-Identifier: MIT */
/* Walking the application's lists of buffers */
#ifndef XFI_IOV_H
#define XFI_IOV_H

#include "core/objects.h"

/* A place in a list. Its user must not ask for more bytes than the list has left. */
struct xfi_cursor {
	const struct iovec *iov;
	size_t offset;
};

/* False if the list is too long for the provider, or its total for a size_t */
static inline bool xfi_iov_length(const struct iovec *iov, size_t count, size_t *length)
{
	*length = 0;
	if (count > XFI_IOV_LIMIT)
		return false;
	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(*length, iov[i].iov_len, length))
			return false;
	return true;
}

/* How many of the next `limit` bytes, which is not 0, lie together */
static inline size_t xfi_cursor_run(struct xfi_cursor *cursor, size_t limit)
{
	while (cursor->offset == cursor->iov->iov_len) {
		cursor->iov++;
		cursor->offset = 0;
	}
	return xfi_min(limit, cursor->iov->iov_len - cursor->offset);
}

/* Steps over a run, and returns its start. */
static inline void *xfi_cursor_take(struct xfi_cursor *cursor, size_t run)
{
	char *start = (char *)cursor->iov->iov_base + cursor->offset;

	cursor->offset += run;
	return start;
}

/*
 * A word is copied by one store. memcpy() may store it twice, which would undo the reply of a
 * peer that polls the word and then resets it.
 */
XFI_INLINE void xfi_copy(void *to, const void *from, size_t length)
{
	if (length == sizeof(uint64_t))
		memcpy(to, from, sizeof(uint64_t));
	else if (length == sizeof(uint32_t))
		memcpy(to, from, sizeof(uint32_t));
	else if (length == sizeof(uint16_t))
		memcpy(to, from, sizeof(uint16_t));
	else if (length)
		memcpy(to, from, length);
}

static inline void xfi_gather(char *to, struct xfi_cursor *from, size_t length)
{
	for (size_t run; length; to += run, length -= run) {
		run = xfi_cursor_run(from, length);
		xfi_copy(to, xfi_cursor_take(from, run), run);
	}
}

static inline void xfi_scatter(struct xfi_cursor *to, const char *from, size_t length)
{
	for (size_t run; length; from += run, length -= run) {
		run = xfi_cursor_run(to, length);
		xfi_copy(xfi_cursor_take(to, run), from, run);
	}
}

#endif /* XFI_IOV_H */
