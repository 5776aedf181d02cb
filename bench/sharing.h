/* SPDX-License-Identifier: MIT */
/*
 * One numbered buffer in an owner process, and its peers' view of it, by any of the methods:
 * xrma (libxrma), xrma-xpmem and XPMEM (the library $XPMEM_LIB, on /dev/xpmem), and memfd.
 * Other methods get an owner that exports nothing.
 */
#ifndef BENCH_SHARING_H
#define BENCH_SHARING_H

#include "harness.h"

/* The current owner's buffer, visible to all processes */
struct source {
	pid_t pid;
	char *address;
	size_t bytes;
	bool huge;
	uint64_t id;
};

extern struct source *source;
/* In a peer that uses xrma */
extern uint64_t permit;

/* New processes, so that no cache has seen them */
struct process start_owner(size_t bytes, bool huge);
/* The owner calls `allocate` to set source->address. Not for memfd. */
struct process start_owner_of(void (*allocate)(void), size_t bytes, bool huge);
struct process start_peer(void);

/* Says so on stderr if the kernel gave the owner small pages instead. */
bool source_is_huge(void);

char *attach(size_t offset, size_t bytes);
void detach(char *view, size_t bytes);
/* Reads one word of each page of a view of the whole buffer. */
void touch_forward(const char *view);

#endif /* BENCH_SHARING_H */
