/* SPDX-License-Identifier: MIT */
/*
 * The attach cache: windows onto other processes' segments, kept for reuse.
 *
 * It is not exported. It needs only libxrma's public calls, so the libfabric
 * provider links a copy of its own. Every call is thread-safe. The child of
 * fork() finds the cache empty, and the windows that it held give -EBADFD.
 *
 * The kernel keeps a window true to its owner's memory, so nothing here watches
 * malloc or mmap. The limits bound what is cached. A window that leaves the
 * cache while it is held stays mapped until it is put.
 */
#ifndef XRMA_LIB_ATTACH_CACHE_H
#define XRMA_LIB_ATTACH_CACHE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <xrma/md.h>

#include "ranges.h"

struct attach_cache;
struct cached_segment;

struct window {
	/* Fixed while the window is held */
	struct range range; /* start and end, as offsets; empty if only a permit */
	uintptr_t shift; /* the local address of an offset, less that offset */
	uint64_t permit; /* for xrma_read() and xrma_write() */
	bool writable;

	/* The cache's own */
	bool cached;
	int error; /* why it no longer shows the owner's memory */
	atomic_size_t references; /* its holders, and the cache while it is cached */
	const volatile uint64_t *losses; /* in the status page */
	_Atomic uint64_t
		checked_at; /* the value of *losses when the window was last known to be good */
	struct attach_cache *cache;
	struct cached_segment *segment;
	struct window *next_merged;
	LIST_ENTRY(window) segment_link;
	TAILQ_ENTRY(window) lru_link;
};

/*
 * Uses the cache_* fields of @settings, which must be valid, as those from
 * xrma_settings_read() are. @attach_flags is 0 or XRMA_ATTACH_NO_SIGBUS.
 */
int attach_cache_open(const struct xrma_settings *settings, unsigned int attach_flags,
		      struct attach_cache **cache);
/* Flushes, and gives -EBUSY if a window is still held. */
int attach_cache_close(struct attach_cache *cache);

/*
 * Hold a window that shows [@offset, @offset + @length) of segment @id, writable if
 * the segment allows it. A @length of 0 gives a permit and maps nothing. A hit
 * makes no system call, unless the process has had a loss since its last use.
 * -ENOENT: the segment is gone. -ERANGE: the range is not inside it.
 */
int attach_cache_get(struct attach_cache *cache, uint64_t id, uint64_t offset, uint64_t length,
		     struct window **window);

/* Drop what is cached of one segment, or of all. */
void attach_cache_forget(struct attach_cache *cache, uint64_t id);
void attach_cache_flush(struct attach_cache *cache);

/* Sets the cache_* fields. */
void attach_cache_stats(struct attach_cache *cache, struct xrma_md_stats *stats);

/* The slow halves of the inline calls below */
__attribute__((cold)) int window_recheck(struct window *window);
__attribute__((cold)) void window_destroy(struct window *window);

static inline void *window_pointer(const struct window *window, uint64_t offset)
{
	return (void *)(window->shift + (uintptr_t)offset);
}

/* Whether the process has lost no segment or attachment since the window was checked */
static inline bool window_is_current(struct window *window)
{
	return *window->losses == atomic_load_explicit(&window->checked_at, memory_order_relaxed);
}

/*
 * 0 if every access so far reached the owner's memory. Otherwise, and from then
 * on: -EIDRM (the segment is gone), -ENXIO (some access, by any thread, broke a
 * NO_SIGBUS window: put it and get a new one) or -EBADFD (inherited by fork).
 */
static inline int window_check(struct window *window)
{
	/* Keep earlier accesses before the load. An x86 store is translated in order. */
#ifdef __x86_64__
	atomic_signal_fence(memory_order_seq_cst);
#else
	atomic_thread_fence(memory_order_seq_cst);
#endif
	return window_is_current(window) ? 0 : window_recheck(window);
}

static inline void window_put(struct window *window)
{
	if (atomic_fetch_sub_explicit(&window->references, 1, memory_order_acq_rel) == 1)
		window_destroy(window);
}

#endif /* XRMA_LIB_ATTACH_CACHE_H */
