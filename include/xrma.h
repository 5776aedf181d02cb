/* SPDX-License-Identifier: MIT */
/*
 * libxrma: map or copy another process's memory.
 *
 * Calls return 0 or a negative errno value; <xrma/abi.h> has the table, the
 * flags and each call's rules. The first call opens the device, so any call can
 * also give -ENODEV (no module) or -EPERM (no access to the device).
 *
 * Every call is thread-safe. The child of a fork starts afresh: it has none of
 * its parent's segments, permits, attachments or pins.
 */
#ifndef XRMA_H
#define XRMA_H

#include <stddef.h>
#include <stdint.h>

#include <xrma/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a value returned by this library means, and the fix where there is one. */
const char *xrma_strerror(int error);

/* The library's release, such as "1.2.3". */
const char *xrma_version(void);

/* The process's descriptor, for poll(). The library owns it. */
int xrma_fd(void);

int xrma_query(struct xrma_ioc_query *query, size_t query_size);

/* The owner's side */
int xrma_make(const void *address, size_t length, unsigned int mode, unsigned int flags,
	      uint64_t *segment);
int xrma_remove(uint64_t segment);
int xrma_pin(const void *address, size_t length, uint64_t *pin);
int xrma_unpin(uint64_t pin);

/* The offsets that a segment covers */
struct xrma_extent {
	uint64_t offset;
	uint64_t length;
};

/* The peer's side. `extent` and `copied` may be NULL. */
int xrma_get(uint64_t segment, unsigned int flags, uint64_t *permit, struct xrma_extent *extent);
int xrma_release(uint64_t permit);
int xrma_attach(uint64_t permit, uint64_t offset, size_t length, unsigned int flags,
		void **address);
/* With XRMA_ATTACH_FIXED, which it adds: the first page goes at `where`. */
int xrma_attach_at(uint64_t permit, uint64_t offset, size_t length, unsigned int flags, void *where,
		   void **address);
int xrma_detach(const void *address);
int xrma_prefault(const void *address, size_t length, unsigned int flags);
int xrma_copy(uint64_t permit, const struct xrma_copy_vec *vecs, size_t count, unsigned int flags,
	      uint64_t *copied);
int xrma_read(uint64_t permit, uint64_t offset, void *to, size_t length);
int xrma_write(uint64_t permit, uint64_t offset, const void *from, size_t length);

/* Noticing that a peer has gone */
int xrma_next_event(uint64_t *permit, uint64_t *segment);
int xrma_check_permit(uint64_t permit);
int xrma_check_attachment(const void *address);
/* The process's status page. The pointer is not valid in a forked child. */
int xrma_status_page(const volatile struct xrma_status **status);

/* These two return how many counters or records exist, and store what fits. */
int xrma_counters(uint64_t process, unsigned int flags, uint64_t *values, size_t capacity);
int xrma_list(enum xrma_list_kind kind, uint64_t process, void *records, size_t record_size,
	      size_t capacity);

#ifdef __cplusplus
}
#endif

#endif /* XRMA_H */
