// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "system.h"

__attribute__((format(printf, 1, 0))) static char *vread_file(const char *format, va_list arguments)
{
	char path[PATH_MAX], *contents = NULL;
	size_t size = 0;
	FILE *file;

	vsnprintf(path, sizeof(path), format, arguments);
	file = fopen(path, "re");
	if (!file)
		return NULL;
	if (getdelim(&contents, &size, '\0', file) <= 0) {
		free(contents);
		contents = NULL;
	}
	fclose(file);
	return contents;
}

char *read_file(const char *path, ...)
{
	va_list arguments;
	char *contents;

	va_start(arguments, path);
	contents = vread_file(path, arguments);
	va_end(arguments);
	return contents;
}

struct text first_line(const char *path, ...)
{
	struct text line = { "" };
	va_list arguments;
	char *contents;

	va_start(arguments, path);
	contents = vread_file(path, arguments);
	va_end(arguments);
	if (contents)
		snprintf(line.chars, sizeof(line.chars), "%.*s", (int)strcspn(contents, "\n"),
			 contents);
	free(contents);
	return line;
}

/* The number after `key`, or -1 */
static long field(const char *text, const char *key)
{
	const char *found = text ? strstr(text, key) : NULL;

	return found ? strtol(found + strlen(key), NULL, 10) : -1;
}

bool find_opener(const char *process, int fd, struct opener *opener)
{
	char *info = read_file("/proc/%s/fdinfo/%d", process, fd);

	opener->pid = (pid_t)field(info, "\nxrma_pid:");
	opener->ended = field(info, "\nxrma_ended:") == 1;
	free(info);
	return opener->pid >= 0;
}

int64_t nanoseconds_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NANOSECONDS + time.tv_nsec;
}
