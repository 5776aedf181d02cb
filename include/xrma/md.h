/* SPDX-License-Identifier: MIT */
/*
 * The memory domain: register a buffer, send its key, and turn a received key
 * into a pointer. The packed key is the one of UCX's xpmem transport.
 *
 * Calls return 0 or a negative errno value, for xrma_strerror(). They are
 * thread-safe. The child of fork() may go on using a domain, but what it
 * inherits of registrations and unpacked keys gives -EBADFD and can only be
 * ended. Structs that are passed with their size grow only at their end.
 */
#ifndef XRMA_MD_H
#define XRMA_MD_H

#include <xrma.h>

#ifdef __cplusplus
extern "C" {
#endif

struct xrma_md;
struct xrma_mem;

enum xrma_pin_policy {
	XRMA_PIN_TRY, /* pin within the limits, and page on demand beyond them */
	XRMA_PIN_YES, /* pin, or fail */
	XRMA_PIN_NO, /* page on demand: the default */
};

enum xrma_log_level {
	XRMA_LOG_NONE,
	XRMA_LOG_ERROR,
	XRMA_LOG_WARN,
	XRMA_LOG_INFO,
	XRMA_LOG_DEBUG,
};

#define XRMA_UNLIMITED UINT64_MAX

/* Fill it with xrma_settings_read() before changing a field. */
struct xrma_settings {
	uint64_t size; /* of this struct */
	uint64_t cache_regions; /* XRMA_CACHE_REGIONS: most windows in the attach cache */
	uint64_t cache_bytes; /* XRMA_CACHE_BYTES: most address space in them */
	uint64_t cache_alignment; /* XRMA_CACHE_ALIGNMENT: of windows; a power of two */
	uint32_t pin_policy; /* XRMA_PIN_POLICY: enum xrma_pin_policy */
	uint32_t log_level; /* XRMA_LOG_LEVEL: enum xrma_log_level */
};

/* The defaults, then the environment. A bad value is named on stderr: -EINVAL. */
int xrma_settings_read(struct xrma_settings *settings, size_t size);
/* As if from the environment: xrma_settings_set(&s, "XRMA_CACHE_BYTES", "512 MiB"). */
int xrma_settings_set(struct xrma_settings *settings, const char *name, const char *value);

/* The size of a packed key */
#define XRMA_KEY_SIZE 24

#define XRMA_MD_CAP_REGISTER (1U << 0)
#define XRMA_MD_CAP_ALLOC (1U << 1)
#define XRMA_MD_CAP_ADVISE (1U << 2)
#define XRMA_MD_CAP_POINTER (1U << 3)
#define XRMA_MD_CAP_COPY (1U << 4)
#define XRMA_MD_CAP_ISOLATE (1U << 5)
#define XRMA_MD_CAP_PIN (1U << 6) /* max_pinned_bytes allows at least a page */
#define XRMA_MD_CAP_HUGE_MAPPINGS (1U << 7)

struct xrma_md_attr {
	uint64_t capabilities; /* XRMA_MD_CAP_* */
	uint64_t key_size;
	uint64_t node_id; /* keys work between domains that agree on this */
	uint64_t page_size; /* the unit of protection */
	uint64_t alloc_alignment; /* of xrma_mem_alloc(), at least */
	uint64_t max_segments; /* one for each isolated registration, one for all others */
	uint64_t max_permits; /* one for each segment in use or in the cache */
	uint64_t max_pins;
	/* The lower of the module's limit and RLIMIT_MEMLOCK, which CAP_IPC_LOCK may exceed */
	uint64_t max_pinned_bytes;
};

struct xrma_md_stats {
	/* Levels */
	uint64_t registrations;
	uint64_t pinned_registrations;
	uint64_t cache_regions;
	uint64_t cache_bytes;
	/* Totals */
	uint64_t pin_fallbacks; /* registrations that XRMA_PIN_TRY left unpinned */
	uint64_t cache_hits;
	uint64_t cache_misses;
	uint64_t cache_merges; /* windows replaced by a larger one */
	uint64_t cache_evictions; /* windows dropped for room */
	uint64_t cache_purges; /* segments found to be gone */
};

/* NULL settings are those of xrma_settings_read(). */
int xrma_md_open(const struct xrma_settings *settings, struct xrma_md **md);
/* -EBUSY while it has registrations or unpacked keys. */
int xrma_md_close(struct xrma_md *md);
int xrma_md_query(struct xrma_md *md, struct xrma_md_attr *attr, size_t size);
int xrma_md_stats(struct xrma_md *md, struct xrma_md_stats *stats, size_t size);
/* Empty the attach cache. Unpacked keys stay valid. */
int xrma_md_flush(struct xrma_md *md);

/* A segment of its own: the kernel enforces range and rights, and revokes the key. */
#define XRMA_MEM_ISOLATED (1U << 0)
/* Peers cannot write. Needs XRMA_MEM_ISOLATED. */
#define XRMA_MEM_READ_ONLY (1U << 1)
/* At most one of these, in place of the domain's pin policy */
#define XRMA_MEM_PIN_TRY (1U << 2)
#define XRMA_MEM_PIN_YES (1U << 3)
#define XRMA_MEM_PIN_NO (1U << 4)
/* For xrma_mem_alloc(): at *address, which is page-aligned. -EEXIST if anything is there. */
#define XRMA_MEM_FIXED (1U << 5)

struct xrma_mem_attr {
	void *address;
	size_t length;
	uint32_t flags; /* as given */
	uint32_t pinned; /* 1 or 0 */
};

enum xrma_advice {
	XRMA_ADVICE_NORMAL, /* does nothing */
	XRMA_ADVICE_WILLNEED, /* fault the pages in now */
};

int xrma_mem_register(struct xrma_md *md, const void *address, size_t length, unsigned int flags,
		      struct xrma_mem **mem);
int xrma_mem_deregister(struct xrma_mem *mem);
/* Zeroed, aligned for huge pages, and registered. Only xrma_mem_free() ends it. */
int xrma_mem_alloc(struct xrma_md *md, size_t length, unsigned int flags, void **address,
		   struct xrma_mem **mem);
int xrma_mem_free(struct xrma_mem *mem);
int xrma_mem_advise(struct xrma_mem *mem, const void *address, size_t length,
		    enum xrma_advice advice);
/* A registration that holds the whole range, or -ENOENT. A length of 0 counts as 1. */
int xrma_mem_lookup(struct xrma_md *md, const void *address, size_t length, struct xrma_mem **mem);
int xrma_mem_query(const struct xrma_mem *mem, struct xrma_mem_attr *attr, size_t size);

#define XRMA_KEY_WRITABLE (1U << 0)

/* An unpacked key. The caller gives the room, may move it, and only reads it. */
struct xrma_key {
	uint64_t address; /* in the owner */
	uint64_t length;
	uint64_t flags; /* XRMA_KEY_* */
	void *handle; /* the library's */
};

/* `size` is the room at `packed`. These use its first XRMA_KEY_SIZE bytes. */
int xrma_key_pack(const struct xrma_mem *mem, void *packed, size_t size);
int xrma_key_unpack(struct xrma_md *md, const void *packed, size_t size, struct xrma_key *key);
/* Where the owner's `address` is mapped here, until the key is released. */
int xrma_key_pointer(const struct xrma_key *key, uint64_t address, size_t length, void **pointer);
int xrma_key_release(struct xrma_key *key);

/* Copy by a packed key. They map nothing, and give an error where a pointer gets SIGBUS. */
int xrma_key_read(struct xrma_md *md, const void *packed, size_t size, uint64_t address, void *to,
		  size_t length);
int xrma_key_write(struct xrma_md *md, const void *packed, size_t size, uint64_t address,
		   const void *from, size_t length);

#ifdef __cplusplus
}
#endif

#endif /* XRMA_MD_H */
