/* SPDX-License-Identifier: MIT */
/* What the parts of xrma ls share. Results of type int are 0 or a negative errno value. */
#ifndef XRMA_TOOL_LS_H
#define XRMA_TOOL_LS_H

#include "tool.h"

/*
 * An heir does not use xrma. It has inherited a descriptor from a process that has ended, and so
 * keeps the module from unloading. Its info has only a pid, a uid and a name.
 */
struct listed_process {
	struct xrma_process_info info;
	bool is_heir;
	pid_t opener_pid; /* of an heir's descriptor */
};

struct listing {
	struct listed_process *processes;
	size_t count;
};

/* processes.c: those that the caller may see and the options select, by pid. The caller frees. */
int list_processes(const struct options *options, struct listing *listing);

/* cgroup.c. `wanted` is as xrma(1) describes for --cgroup. */
bool is_in_cgroup(pid_t pid, const char *wanted);
/* The cgroup that best names the process's job, which the caller frees. NULL if it is unknown. */
char *job_cgroup(pid_t pid);

/* details.c */
int show_details(const struct listing *listing, bool json);
bool details_fit(const struct listing *listing, size_t rows);

/* summary.c: as text, it leaves out the smallest jobs to fit in `rows`, unless that is 0. */
int show_summary(const struct listing *listing, bool json, size_t rows);

#endif /* XRMA_TOOL_LS_H */
