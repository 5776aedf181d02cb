/* SPDX-License-Identifier: MIT */
/* A scenario is one call, made again and again from a cold start, with another step failing. */
#ifndef TESTS_DEBUG_INJECTION_H
#define TESTS_DEBUG_INJECTION_H

#include "debug/common/arguments.h"
#include "debug/common/node.h"

/* Each has page tables to itself, at every level, so those have to be allocated too. */
#define VIEW ((char *)(1UL << 44))
#define ELSEWHERE ((char *)(2UL << 44))
#define LOCAL ((char *)(3UL << 44))

#define PATTERN 1
#define NEW_PATTERN 2

/* How far the caller has come before the call. Each includes those before it. */
enum stage {
	CLOSED_DEVICE,
	OPENED,
	PERMITTED,
	ATTACHED,
	READ_ONCE
};

/* The owner's memory. The untouched kinds hold zeros, the others PATTERN. */
enum source {
	RESIDENT,
	UNTOUCHED,
	ZERO_PAGE, /* which the owner has only read */
	HUGE,
	SWAPPED,
	UNTOUCHED_SHMEM,
	ON_DISK
};

struct levels {
	uint64_t counts[XRMA_COUNTER_CACHE_BYTES + 1];
};

struct fixture {
	struct peer *owner;
	struct levels *levels; /* shared with the owner */
	enum source source;
	char *memory; /* in the owner */
	size_t length; /* of that, of VIEW, and of the untouched memory at LOCAL */
	uint64_t segment;
	int fd; /* of the device that the request is for */
	uint64_t permit;
	union arguments arguments;
};

struct scenario {
	const char *name;
	enum stage stage;
	enum source source;
	void (*prepare)(struct fixture *fixture);
	unsigned long request; /* the ioctl to make, or else */
	int (*call)(struct fixture *fixture);
	void (*verify)(struct fixture *fixture);
	bool allocates; /* so that some failure has to show */
};

/* scenarios.c */
extern const struct scenario scenarios[];
extern const size_t scenario_count;

/* fixture.c */
void fixture_init(struct fixture *fixture);
struct levels node_levels(const struct fixture *fixture);
void fixture_set_up(struct fixture *fixture, const struct scenario *scenario);
/* Ends everything, and waits for the node's levels to fall. */
void fixture_tear_down(struct fixture *fixture);
/* On /dev/xrma, whichever device the scenario uses. It has to succeed. */
void must_ioctl(unsigned long request, union arguments *arguments);
bool shows_owners_memory(const struct fixture *fixture, const void *bytes, size_t length);

#endif /* TESTS_DEBUG_INJECTION_H */
