// SPDX-License-Identifier: MIT
/* What is measured, in the order of the report, and what xrma aims for. */
#include "report.h"

const struct row rows[] = {
	{ "forward", "First touch of 64 MiB, a page", NULL },
	{ "backward", "First touch, backward, a page", NULL },
	{ "sparse", "First touch, sparse, a page touched", NULL },
	{ "huge", "First touch of huge pages, per 4 KiB", NULL },
	{ "again", "Attach and touch again, a page", NULL },
	{ "fourth", "A fourth process's touch, a page", NULL },
	{ "detach", "Detach a touched 64 MiB", NULL },
	{ "cycle", "Attach, touch and detach 4 KiB", NULL },
	{ "owner", "Owner's mmap, touch, munmap; 10,000 attachments", NULL },
	{ "attached-1m", "Copy 1 MiB from a warm mapping", NULL },
	{ "warm-4k", "Copy call, warm, 4 KiB, less the copy", NULL },
	{ "warm-64k", "Copy call, warm, 64 KiB, less the copy", NULL },
	{ "warm-1m", "Copy call, warm, 1 MiB, less the copy", NULL },
	{ "warm-16m", "Copy call, warm, 16 MiB, less the copy", NULL },
	{ "cold-4k", "Copy call, cold, 4 KiB, less the copy", NULL },
	{ "cold-64k", "Copy call, cold, 64 KiB, less the copy", NULL },
	{ "cold-1m", "Copy call, cold, 1 MiB, less the copy", NULL },
	{ "cold-16m", "Copy call, cold, 16 MiB, less the copy", NULL },
	{ "map-4k", "Attach, copy, detach 4 KiB, less the copy", NULL },
	{ "map-64k", "Attach, copy, detach 64 KiB, less the copy", NULL },
	{ "map-1m", "Attach, copy, detach 1 MiB, less the copy", NULL },
	{ "map-16m", "Attach, copy, detach 16 MiB, less the copy", NULL },
	{ "pin-first", "Pin 16 MiB", NULL },
	{ "pin-again", "Pin it again", NULL },
	{ "pinned-touch", "First touch of pinned memory, a page", NULL },
	{ "pinned-again", "Attach and touch that again, a page", NULL },
	{ "walks", "Walks of the owner's pages for 16 peers", "walks" },
	{ "memory", "Cache memory, of the bytes touched", "%" },
	{ "memory-huge", "Cache memory for huge pages", "%" },
	{ "key", "Unpack, use and release one cached key", NULL },
	{ "keys", "Unpack, use and release 16 keys in turn, a key", NULL },
	{ "key-calls", "System calls in that (1 if any)", "calls" },
	{ "fi-write", "fi_write, 8 bytes", NULL },
	{ "fi-read", "fi_read, 8 bytes", NULL },
	{ "fi-add", "Fetch-add, 8 bytes", NULL },
	{ "fi-write-1m", "fi_write, 1 MiB", NULL },
	{ "fi-send", "Message, 8 bytes", NULL },
	{ "fi-send-1m", "Message, 1 MiB, less the copy", NULL },
	{ "mpi-once", "MPI, 1 MiB, single-use buffer, less the copy", NULL },
	{ "mpi-reused", "MPI, 1 MiB, reused buffer, less the copy", NULL },
	{ 0 },
};

#define CHEAPER(row, times, method)                                                      \
	{                                                                                \
		row, NULL, method, 1.0 / (times), #times "x cheaper than " method, false \
	}
#define NO_DEARER(row, method)                                        \
	{                                                             \
		row, NULL, method, 1, "no dearer than " method, false \
	}
#define WITHIN(row, percent, method)                                                               \
	{                                                                                          \
		row, NULL, method, 1 + (percent) / 100.0, "within " #percent "% of " method, false \
	}

const struct target targets[] = {
	{ "forward", NULL, NULL, 380, "at most 380 instructions", true },
	{ "again", NULL, NULL, 95, "at most 95 instructions", true },
	CHEAPER("forward", 3, "XPMEM"),
	CHEAPER("backward", 3, "XPMEM"),
	CHEAPER("sparse", 2, "XPMEM"),
	CHEAPER("huge", 15, "XPMEM"),
	CHEAPER("again", 10, "XPMEM"),
	CHEAPER("fourth", 10, "XPMEM"),
	CHEAPER("detach", 1.5, "XPMEM"),
	NO_DEARER("cycle", "XPMEM"),
	WITHIN("owner", 15, "no-device"),
	CHEAPER("warm-4k", 2, "CMA"),
	CHEAPER("warm-1m", 4, "CMA"),
	CHEAPER("warm-16m", 4, "CMA"),
	NO_DEARER("cold-64k", "CMA"),
	NO_DEARER("cold-1m", "CMA"),
	NO_DEARER("cold-16m", "CMA"),
	{ "pin-again", "pin-first", NULL, 1.0 / 50, "50x cheaper than the first pin", false },
	{ "pinned-touch", "pinned-again", NULL, 1.05, "within 5% of attaching again", false },
	{ "walks", NULL, NULL, 1.05, "once, within 5%", false },
	{ "memory", NULL, NULL, 0.25, "at most 0.25%", false },
	{ "memory-huge", "memory", NULL, 0.1, "a tenth of that for small pages", false },
	CHEAPER("key", 2, "UCX"),
	CHEAPER("keys", 2, "UCX"),
	{ "key-calls", NULL, NULL, 0, "no system call", false },
	CHEAPER("fi-write", 3, "shm"),
	CHEAPER("fi-read", 3, "shm"),
	CHEAPER("fi-add", 3, "shm"),
	WITHIN("fi-write-1m", 5, "memcpy"),
	NO_DEARER("fi-send", "shm"),
	NO_DEARER("fi-send-1m", "shm"),
	{ 0 },
};
