/* SPDX-License-Identifier: MIT */
/* What the library's tests share. Helpers that cannot do their job fail the test. */
#ifndef TESTS_LIBRARY_HELPERS_H
#define TESTS_LIBRARY_HELPERS_H

#include <xrma/md.h>

#include "support/support.h"

/* The default alignment of windows, and the size of a huge page */
#define WINDOW (2 * MIB)

/* A packed key as UCX defines it, written out again so that the library's copy is checked */
struct packed {
	int64_t segment;
	uint64_t address;
	uint64_t length;
};

/* For `.runs = SCOPES`: the flags of each scope */
#define SCOPES 2
#define SCOPE(i) ((i) ? XRMA_MEM_ISOLATED : 0)

/* domain.c. Each process has one domain under test, which a peer inherits. */
extern struct xrma_md *md;

void open_domain(void);
/* With names and values, as in open_domain_with("XRMA_CACHE_REGIONS", "2") */
#define open_domain_with(...) open_domain_from((const char *const[]){ __VA_ARGS__, NULL })
void open_domain_from(const char *const *settings);
/* Also checks that the process is left with no segment, permit, attachment or pin. */
void close_domain(void);
struct xrma_md_stats stats(void);

struct xrma_mem *must_register(const void *address, size_t length, unsigned int flags);
struct packed pack_key(const struct xrma_mem *mem);
/* The key of a part of the same memory */
struct packed narrow(struct packed whole, size_t offset, size_t length);
struct xrma_key unpack_key(struct packed packed);
/* The error, or 0 after releasing the key again */
int try_unpack(struct packed packed);
/* The pointer to a key's first byte */
char *view_of(const struct xrma_key *key);
/* Untouched, aligned to WINDOW, and never in huge pages */
char *map_windows(size_t length);

/* owner.c: another process with a domain of its own, and one registered buffer */
struct owner {
	struct peer *peer;
	char *buffer; /* in that process */
	struct xrma_mem *mem;
	struct packed key;
};

#define OWNER_SEED 7

/* The buffer starts a window and holds the pattern of OWNER_SEED. */
struct owner *owner_start(size_t length, unsigned int flags);
/* A sparse buffer, which has the pattern only in the first page of each window */
struct owner *owner_start_sparse(size_t windows);
void owner_deregister(struct owner *owner);
/* Whether a view of a sparse buffer shows the start of this window */
bool shows_window(const char *view, size_t window);

/* watch.c */
/* The number of the first system call that the function makes, which ends it; or -1. */
long first_system_call(void (*function)(void));
/* What the process has written to stderr since the last call. The first call starts to collect. */
const char *take_stderr(void);

#define ASSERT_CONTAINS(text, part)                                                           \
	do {                                                                                  \
		const char *whole_text = (text);                                              \
		ck_assert_msg(strstr(whole_text, part), "'%s' lacks '%s'", whole_text, part); \
	} while (0)

/* random.c: the same numbers for the same seed. XRMA_TEST_SEED is added to it. */
void seed_random(unsigned int seed);
uint64_t random_below(uint64_t limit);

#endif /* TESTS_LIBRARY_HELPERS_H */
