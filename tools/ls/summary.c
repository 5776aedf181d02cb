// SPDX-License-Identifier: MIT
/* The summary of xrma ls: a line for each job, which is one user's processes in one cgroup. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "ls.h"
#include "text.h"

/* The heading, and the lines that follow the jobs */
#define OTHER_ROWS 4

struct job {
	const struct xrma_process_info *first; /* the process with the lowest pid */
	char *cgroup; /* or NULL */
	uint64_t processes, heirs, segments, permits, attachments, pinned_bytes;
};

/* A job of this one process. ENOENT if that has ended. */
static int read_job(const struct listed_process *process, struct job *job)
{
	uint64_t counters[XRMA_COUNTER_COUNT] = { 0 };
	int result = process->is_heir ?
			     0 :
			     xrma_counters(process->info.serial, 0, counters, XRMA_COUNTER_COUNT);

	if (result < 0)
		return result;
	*job = (struct job){
		.first = &process->info,
		.cgroup = job_cgroup(process->info.pid),
		.processes = 1,
		.heirs = process->is_heir,
		.segments = counters[XRMA_COUNTER_SEGMENTS],
		.permits = counters[XRMA_COUNTER_PERMITS],
		.attachments = counters[XRMA_COUNTER_ATTACHMENTS],
		.pinned_bytes = counters[XRMA_COUNTER_PINNED_BYTES],
	};
	return 0;
}

static int compare_identities(const struct job *a, const struct job *b)
{
	if (a->first->uid != b->first->uid)
		return COMPARE(a->first->uid, b->first->uid);
	return strcmp(a->cgroup ? a->cgroup : "", b->cgroup ? b->cgroup : "");
}

static int by_identity(const void *left, const void *right)
{
	const struct job *a = left, *b = right;
	int order = compare_identities(a, b);

	return order ? order : COMPARE(a->first->pid, b->first->pid);
}

static int largest_first(const void *left, const void *right)
{
	const struct job *a = left, *b = right;

	return a->processes == b->processes ? COMPARE(a->first->pid, b->first->pid) :
					      COMPARE(b->processes, a->processes);
}

static void absorb(struct job *job, struct job *part)
{
	job->processes += part->processes;
	job->heirs += part->heirs;
	job->segments += part->segments;
	job->permits += part->permits;
	job->attachments += part->attachments;
	job->pinned_bytes += part->pinned_bytes;
	free(part->cgroup);
}

/* Returns how many are left. */
static size_t merge_jobs(struct job *jobs, size_t count)
{
	size_t merged = 0;

	qsort(jobs, count, sizeof(*jobs), by_identity);
	for (size_t i = 0; i < count; i++) {
		if (merged && !compare_identities(&jobs[merged - 1], &jobs[i]))
			absorb(&jobs[merged - 1], &jobs[i]);
		else
			jobs[merged++] = jobs[i];
	}
	qsort(jobs, merged, sizeof(*jobs), largest_first);
	return merged;
}

/* Valid until the next call. A user who has been given a cgroup chooses the names under it. */
static const char *cgroup_text(const struct job *job)
{
	static char text[ESCAPED_SIZE(PATH_MAX)];

	if (!job->cgroup)
		return NULL;
	escape(text, sizeof(text), job->cgroup);
	return text;
}

static void json_jobs(const struct job *jobs, size_t count)
{
	json_begin_object(NULL);
	json_begin_array("jobs");
	for (const struct job *job = jobs; job < jobs + count; job++) {
		json_begin_object(NULL);
		json_pid("pid", job->first->pid);
		json_integer("uid", job->first->uid);
		json_string("name", name_text(job->first).chars);
		json_string("cgroup", cgroup_text(job));
		json_integer("processes", job->processes);
		json_integer("segments", job->segments);
		json_integer("permits", job->permits);
		json_integer("attachments", job->attachments);
		json_integer("pinned_bytes", job->pinned_bytes);
		json_end_object();
	}
	json_end_array();
	json_end_object();
}

static void print_job(const struct job *job)
{
	printf("%7d %-10s %5" PRIu64 " %8" PRIu64 " %7" PRIu64 " %11" PRIu64 " %10s  %-15s %s\n",
	       job->first->pid, user_text(job->first->uid).chars, job->processes, job->segments,
	       job->permits, job->attachments, size_text(job->pinned_bytes).chars,
	       name_text(job->first).chars, job->cgroup ? cgroup_text(job) : "-");
}

static void print_jobs(const struct job *jobs, size_t count, size_t rows)
{
	size_t room = rows > OTHER_ROWS ? rows - OTHER_ROWS : 1;
	size_t shown = rows && count > room ? room : count;
	uint64_t processes = 0, heirs = 0;

	puts("    PID USER       PROCS SEGMENTS PERMITS ATTACHMENTS     PINNED  NAME            CGROUP");
	for (size_t i = 0; i < count; i++) {
		if (i < shown)
			print_job(&jobs[i]);
		processes += jobs[i].processes;
		heirs += jobs[i].heirs;
	}
	if (!rows)
		return;
	printf("A summary of %" PRIu64 " process%s in %zu job%s", processes,
	       processes == 1 ? "" : "es", count, count == 1 ? "" : "s");
	if (shown < count)
		printf("; --summary shows the other %zu", count - shown);
	puts(".");
	if (heirs)
		printf("Processes that only keep the device open for one that has ended: %" PRIu64
		       ".\n",
		       heirs);
	puts("--long lists everything, and --user, --cgroup and --pid select.");
}

int show_summary(const struct listing *listing, bool json, size_t rows)
{
	struct job *jobs = calloc(listing->count + 1, sizeof(*jobs));
	size_t count = 0;
	int error = 0;

	if (!jobs)
		return -ENOMEM;
	for (size_t i = 0; i < listing->count && !error; i++) {
		int result = read_job(&listing->processes[i], &jobs[count]);

		if (!result)
			count++;
		else if (result != -ENOENT)
			error = result;
	}
	count = merge_jobs(jobs, count);
	if (!error && json)
		json_jobs(jobs, count);
	else if (!error)
		print_jobs(jobs, count, rows);
	for (size_t i = 0; i < count; i++)
		free(jobs[i].cgroup);
	free(jobs);
	return error;
}
