// SPDX-License-Identifier: MIT
/* Which processes xrma ls shows. The module and /proc decide what the caller may see. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ls.h"
#include "system.h"

static int append(struct listing *listing, const struct listed_process *process)
{
	struct listed_process *processes = reallocarray(listing->processes, listing->count + 1,
							sizeof(*processes));

	if (!processes)
		return -ENOMEM;
	processes[listing->count++] = *process;
	listing->processes = processes;
	return 0;
}

static int by_pid(const void *left, const void *right)
{
	const struct listed_process *a = left, *b = right;

	return COMPARE(a->info.pid, b->info.pid);
}

static void sort(struct listing *listing)
{
	if (listing->count)
		qsort(listing->processes, listing->count, sizeof(*listing->processes), by_pid);
}

static bool is_asked_for(pid_t pid, const struct options *options)
{
	return pid != getpid() && (!options->pid || pid == options->pid);
}

static int add_users(struct listing *listing, const struct options *options)
{
	struct xrma_process_info *users;
	int count = read_list(XRMA_LIST_PROCESSES, 0, sizeof(*users), (void **)&users);
	int error = count < 0 ? count : 0;

	for (int i = 0; i < count && !error; i++)
		if (is_asked_for(users[i].pid, options))
			error = append(listing, &(struct listed_process){ .info = users[i] });
	free(users);
	return error;
}

/* Only a link's text is read: stat() of another process's file could hang on its file system. */
static bool may_be_a_device(DIR *descriptors, const char *name)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(dirfd(descriptors), name, target, sizeof(target) - 1);

	target[length > 0 ? length : 0] = '\0';
	return strstr(target, "/xrma") || strstr(target, "/xpmem");
}

static bool has_inherited(const char *process, struct opener *opener)
{
	char path[PATH_MAX];
	const struct dirent *entry;
	bool found = false;
	DIR *descriptors;

	snprintf(path, sizeof(path), "/proc/%s/fd", process);
	descriptors = opendir(path);
	if (!descriptors)
		return false;
	while (!found && (entry = readdir(descriptors)))
		found = may_be_a_device(descriptors, entry->d_name) &&
			find_opener(process, (int)strtol(entry->d_name, NULL, 10), opener) &&
			opener->ended;
	closedir(descriptors);
	return found;
}

/* False if it is no heir, or has ended meanwhile */
static bool describe_heir(DIR *proc, const char *process, struct listed_process *heir)
{
	struct stat directory;
	struct opener opener;
	char *name;

	if (!has_inherited(process, &opener) || fstatat(dirfd(proc), process, &directory, 0))
		return false;
	name = read_file("/proc/%s/comm", process);
	if (!name)
		return false;
	/* The name may hold newlines, and the file adds one. */
	snprintf(heir->info.name, sizeof(heir->info.name), "%.*s", (int)strlen(name) - 1, name);
	free(name);
	heir->info.uid = directory.st_uid;
	heir->is_heir = true;
	heir->opener_pid = opener.pid;
	return true;
}

/* The module cannot know who holds its descriptors, so this searches /proc, as fuser does. */
static int add_heirs(struct listing *listing, const struct options *options)
{
	size_t users = listing->count;
	const struct dirent *entry;
	DIR *proc = opendir("/proc");
	int error = 0;

	if (!proc)
		return 0;
	while (!error && (entry = readdir(proc))) {
		struct listed_process heir = { .info.pid = (pid_t)strtol(entry->d_name, NULL, 10) };

		if (!heir.info.pid || !is_asked_for(heir.info.pid, options) ||
		    (users && bsearch(&heir, listing->processes, users, sizeof(heir), by_pid)))
			continue;
		if (describe_heir(proc, entry->d_name, &heir))
			error = append(listing, &heir);
	}
	closedir(proc);
	return error;
}

static void keep_selected(struct listing *listing, const struct options *options)
{
	size_t kept = 0;

	for (size_t i = 0; i < listing->count; i++) {
		const struct xrma_process_info *info = &listing->processes[i].info;

		if ((options->user == ANY_USER || info->uid == options->user) &&
		    (!options->cgroup || is_in_cgroup(info->pid, options->cgroup)))
			listing->processes[kept++] = listing->processes[i];
	}
	listing->count = kept;
}

int list_processes(const struct options *options, struct listing *listing)
{
	int error = add_users(listing, options);

	if (error)
		return error;
	sort(listing);
	error = add_heirs(listing, options);
	if (error)
		return error;
	if (options->pid && !listing->count)
		return -ESRCH;
	keep_selected(listing, options);
	sort(listing);
	return 0;
}
