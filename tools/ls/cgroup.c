// SPDX-License-Identifier: MIT
/*
 * A process's cgroups. /proc/PID/cgroup has a line NUMBER:CONTROLLERS:PATH for each hierarchy:
 * one with no controllers under cgroup v2, and several under v1.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "ls.h"
#include "system.h"

#define MOUNT_POINT "/sys/fs/cgroup"
/* Slurm puts a job's steps and tasks under a cgroup such as job_1234. */
#define SLURM_JOB "/job_"

/* Text that is not such a line is a path already. */
static const char *path_of(const char *line)
{
	const char *colon = strchr(line, ':');

	colon = colon && isdigit((unsigned char)line[0]) ? strchr(colon + 1, ':') : NULL;
	return colon ? colon + 1 : line;
}

/* What follows in `path` if it starts with the components of `start`, or else NULL */
static const char *after(const char *path, const char *start)
{
	for (;;) {
		size_t length;

		path += strspn(path, "/");
		start += strspn(start, "/");
		if (!start[0])
			return path;
		length = strcspn(start, "/");
		if (strcspn(path, "/") != length || strncmp(path, start, length) != 0)
			return NULL;
		path += length;
		start += length;
	}
}

static bool line_matches(const char *line, const char *wanted)
{
	const char *path = path_of(line), *mounted = after(wanted, MOUNT_POINT);

	/* Under v1, a directory for the hierarchy comes between the mount point and the path. */
	if (mounted && strncmp(line, "0::", 3) != 0)
		return mounted[strcspn(mounted, "/")] && after(path, strchr(mounted, '/'));
	if (mounted)
		return after(path, mounted);
	if (wanted[0] == '/')
		return after(path, wanted);
	for (; path; path = strchr(path + 1, '/'))
		if (after(path, wanted))
			return true;
	return false;
}

bool is_in_cgroup(pid_t pid, const char *wanted)
{
	char *lines = read_file("/proc/%d/cgroup", pid), *rest = lines, *line;
	bool found = false;

	while (!found && (line = strsep(&rest, "\n")) && line[0])
		found = line_matches(line, path_of(wanted));
	free(lines);
	return found;
}

/* That of a Slurm job, or else the longest path */
char *job_cgroup(pid_t pid)
{
	char *lines = read_file("/proc/%d/cgroup", pid), *rest = lines, *line, *cgroup;
	const char *best = "", *job = NULL;

	while (!job && (line = strsep(&rest, "\n"))) {
		const char *path = path_of(line);

		job = strstr(path, SLURM_JOB);
		if (job || strlen(path) > strlen(best))
			best = path;
	}
	if (job)
		cgroup = strndup(best, (size_t)(strchrnul(job + 1, '/') - best));
	else
		cgroup = best[0] ? strdup(best) : NULL;
	free(lines);
	return cgroup;
}
