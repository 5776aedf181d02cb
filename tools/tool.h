/* SPDX-License-Identifier: MIT */
/* What the commands of the xrma tool share. */
#ifndef XRMA_TOOL_H
#define XRMA_TOOL_H

#include <stdbool.h>
#include <sys/types.h>

#include <xrma.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

/* With EXIT_SUCCESS and EXIT_FAILURE, these are promised in xrma(1). */
#define EXIT_USAGE 2
#define EXIT_NO_DEVICE 3

#define ANY_USER ((uid_t)-1)

enum layout {
	LAYOUT_TO_FIT, /* long, unless that would overflow a terminal */
	LAYOUT_LONG,
	LAYOUT_SUMMARY,
};

struct options {
	bool json;
	enum layout layout;
	pid_t pid; /* 0 for the whole node */
	uid_t user;
	const char *cgroup; /* or NULL for any */
	double interval; /* seconds, or 0 to report once */
	long count; /* reports at that interval, or 0 for no end */
};

int run_doctor(const struct options *options);
int run_ls(const struct options *options);
int run_selftest(const struct options *options);
int run_stat(const struct options *options);

/*
 * Reads a whole list into memory that the caller frees. Returns how many records it has, or a
 * negative errno value and no memory.
 */
int read_list(enum xrma_list_kind kind, uint64_t process, size_t record_size, void **records);

/* Returns 0, -ESRCH if the caller sees no user of xrma with that pid, or another error. */
int find_process(pid_t pid, struct xrma_process_info *process);

/* These explain an error on stderr, and return the exit status for it. */
int report_error(int error);
int report_process_error(pid_t pid, int error);

#endif /* XRMA_TOOL_H */
