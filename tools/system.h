/* SPDX-License-Identifier: MIT */
/* What the tool reads from /proc, /sys and the clock. Paths are printf formats. */
#ifndef XRMA_TOOL_SYSTEM_H
#define XRMA_TOOL_SYSTEM_H

#include "text.h"
#include "tool.h"

#define THP_DIRECTORY "/sys/kernel/mm/transparent_hugepage"
#define NANOSECONDS 1000000000LL

/* Without its newline. Empty if the file cannot be read. */
PRINTF_LIKE(1) struct text first_line(const char *path, ...);
/* A whole text file, which the caller frees. NULL if it is empty or cannot be read. */
PRINTF_LIKE(1) char *read_file(const char *path, ...);

/* Who opened a descriptor, as the module tells in its fdinfo */
struct opener {
	pid_t pid; /* 0 if the caller's pid namespace does not show it */
	bool ended;
};

/* `process` is a name in /proc. False unless xrma serves the descriptor, by either device. */
bool find_opener(const char *process, int fd, struct opener *opener);

int64_t nanoseconds_now(void);

#endif /* XRMA_TOOL_SYSTEM_H */
