// SPDX-License-Identifier: MIT
/* The settings of a system that can keep the module from loading. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "doctor.h"
#include "system.h"

/* In the order in which a file hides another of the same name */
#define MODPROBE_FILES "{/etc,/run,/usr/local/lib,/usr/lib,/lib}/modprobe.d/*.conf"

bool signatures_are_enforced(void)
{
	struct text lockdown = first_line("/sys/kernel/security/lockdown");

	return !strcmp(first_line("/sys/module/module/parameters/sig_enforce").chars, "Y") ||
	       (lockdown.chars[0] && !strstr(lockdown.chars, "[none]"));
}

/* False if the file does not say. */
static bool read_unsupported_setting(const char *path, bool *refused)
{
	char *contents = read_file("%s", path), *rest = contents, *line, value[8];
	bool found = false;

	while ((line = strsep(&rest, "\n"))) {
		if (sscanf(line, " allow_unsupported_modules %7s", value) == 1) {
			*refused = !strcmp(value, "0") || !strcmp(value, "no");
			found = true;
		}
	}
	free(contents);
	return found;
}

static bool is_hidden(const glob_t *files, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (!strcmp(basename(files->gl_pathv[i]), basename(files->gl_pathv[index])))
			return true;
	return false;
}

/* SUSE's modprobe has this setting. It reads the files by name, and the last word stands. */
bool unsupported_modules_are_refused(void)
{
	const char *last = "";
	bool refused = false;
	glob_t files;

	if (glob(MODPROBE_FILES, GLOB_BRACE, NULL, &files))
		return false;
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *path = files.gl_pathv[i];

		if (strcmp(basename(path), last) > 0 && !is_hidden(&files, i) &&
		    read_unsupported_setting(path, &refused))
			last = basename(path);
	}
	globfree(&files);
	return refused;
}

/* The kernel does not tell, so this goes by its configuration and its command line. */
bool page_table_check_is_on(void)
{
	char *config, *arguments = read_file("/proc/cmdline"), *rest = arguments, *word;
	struct utsname system;
	char value[3];
	bool on;

	uname(&system);
	config = read_file("/boot/config-%s", system.release);
	on = config && strstr(config, "\nCONFIG_PAGE_TABLE_CHECK_ENFORCED=y");
	while ((word = strsep(&rest, " \n")))
		if (sscanf(word, "page%*[-_]table%*[-_]check=%2s", value) == 1)
			on = strchr("1yYtT", value[0]) || !strcasecmp(value, "on");
	if (config && !strstr(config, "\nCONFIG_PAGE_TABLE_CHECK=y"))
		on = false;
	free(config);
	free(arguments);
	return on;
}
