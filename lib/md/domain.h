/* SPDX-License-Identifier: MIT */
/* What the parts of the memory domain share. */
#ifndef XRMA_LIB_DOMAIN_H
#define XRMA_LIB_DOMAIN_H

#include <stdbool.h>

#include <xrma/md.h>

#include "../cache/fork_lock.h"
#include "../cache/ranges.h"

struct xrma_md {
	struct attach_cache *cache;
	struct xrma_settings settings;
	bool uses_process_segment;

	struct fork_lock lock; /* guards the fields below */
	struct range *registrations;
	size_t open_count; /* of registrations, inherited ones included */
	unsigned int forks; /* how many lie between the process that opened it and this one */
	struct xrma_md_stats stats; /* the cache_* fields are kept in the cache */
};

struct xrma_mem {
	struct range range;
	struct xrma_md *md;
	uint64_t segment;
	uint64_t pin; /* 0 if paged on demand */
	unsigned int flags;
	unsigned int forks; /* md->forks when it was made */
	bool allocated;
};

/* Whether it came through fork(), so that its segment and its pin are another process's */
static inline bool mem_is_inherited(const struct xrma_mem *mem)
{
	return mem->forks != mem->md->forks;
}

/* The id of the process-wide segment, which lasts until its last user closes. */
int domain_process_segment(struct xrma_md *md, uint64_t *segment);

/* Check a caller's settings, and copy them. */
int settings_accept(struct xrma_settings *to, const struct xrma_settings *from);

/* One line on stderr, if the settings ask for this level. */
__attribute__((format(printf, 3, 4))) void log_line(const struct xrma_settings *settings,
						    enum xrma_log_level level, const char *format,
						    ...);

/* Fill a caller's struct, which may be older and shorter or newer and longer. */
int copy_out(void *to, size_t to_size, const void *from, size_t from_size);

#endif /* XRMA_LIB_DOMAIN_H */
