// SPDX-License-Identifier: MIT
/* xrma selftest: runs the checks and the timings, and reports them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "json.h"
#include "selftest.h"
#include "text.h"

#define NAME_WIDTH 16
#define COLUMN_WIDTH 12

static const struct check {
	const char *name;
	void (*run)(void);
	const char *meaning;
} checks[] = {
	{ "munmap", check_munmap, "a peer follows munmap() and mmap()" },
	{ "dontneed", check_dontneed, "a peer follows MADV_DONTNEED" },
	{ "fork", check_fork, "a peer follows fork() and copy-on-write" },
	{ "huge_split", check_huge_split, "a peer follows the split of a huge page" },
	{ "huge_collapse", check_huge_collapse, "a peer follows a collapse into a huge page" },
	{ "mprotect", check_mprotect, "a peer follows mprotect()" },
	{ "exit", check_exit, "the owner's exit ends a peer's view, with a child alive" },
}, timings[] = {
	{ "first_touch", time_first_touch, "memcpy() from a new attachment of new pages" },
	{ "warm_copy", time_warm_copy, "memcpy() from an attachment that has been read" },
	{ "copy_call", time_copy_call, "xrma_read(), repeated" },
	{ "process_vm_readv", time_process_vm_readv, "the kernel's own call, without xrma" },
	{ "memcpy", time_memcpy, "within one process" },
};

/* Of those that have run */
static struct outcome {
	const char *name;
	enum verdict verdict;
} outcomes[ARRAY_SIZE(checks) + ARRAY_SIZE(timings)];
static size_t outcome_count;

static struct finding run(const struct check *check)
{
	struct finding finding = { 0 };

	run_check(check->run, &finding);
	if (finding.verdict == VERDICT_OK)
		conclude(&finding, VERDICT_OK, "%s", check->meaning);
	outcomes[outcome_count++] = (struct outcome){ check->name, finding.verdict };
	return finding;
}

static bool any(enum verdict verdict)
{
	for (size_t i = 0; i < outcome_count; i++)
		if (outcomes[i].verdict == verdict)
			return true;
	return false;
}

static void print_names(const char *heading, enum verdict verdict)
{
	const char *separator = heading;

	for (size_t i = 0; i < outcome_count; i++) {
		if (outcomes[i].verdict == verdict) {
			printf("%s%s", separator, outcomes[i].name);
			separator = ", ";
		}
	}
	if (separator != heading)
		puts(".");
}

static void print_timing(const struct check *timing, struct finding finding)
{
	size_t length = 0;

	for (size_t i = 0; i < TIMED_SIZES && finding.verdict == VERDICT_OK; i++)
		length += (size_t)snprintf(finding.detail + length, sizeof(finding.detail) - length,
					   "%*.2f", COLUMN_WIDTH, timing_seconds[i] * 1e6);
	print_finding(timing->name, NAME_WIDTH, &finding);
}

static void report_as_text(const struct utsname *system)
{
	printf("xrma %s on Linux %s, %s, with pages of %s\n\n", xrma_version(), system->release,
	       system->machine, size_text(page_size()).chars);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = run(&checks[i]);

		print_finding(checks[i].name, NAME_WIDTH, &finding);
	}

	fputs("\nMicroseconds to copy      ", stdout);
	for (size_t i = 0; i < TIMED_SIZES; i++)
		printf("%*s", COLUMN_WIDTH, size_text(timed_sizes[i]).chars);
	putchar('\n');
	for (size_t i = 0; i < ARRAY_SIZE(timings); i++)
		print_timing(&timings[i], run(&timings[i]));

	putchar('\n');
	print_names("Skipped, and so not tested: ", VERDICT_SKIPPED);
	print_names("Failed: ", VERDICT_FAILED);
	puts(any(VERDICT_FAILED) ?
		     "The self-test failed. Unless a fix is named, keep jobs off xrma and report it." :
		     "The self-test passed.");
}

static void json_timing(const struct check *timing, struct finding finding)
{
	json_begin_object(NULL);
	json_finding(timing->name, &finding);
	json_begin_array("transfers");
	for (size_t i = 0; i < TIMED_SIZES && finding.verdict == VERDICT_OK; i++) {
		json_begin_object(NULL);
		json_integer("bytes", timed_sizes[i]);
		json_real("microseconds", timing_seconds[i] * 1e6);
		json_end_object();
	}
	json_end_array();
	json_end_object();
}

static void report_as_json(const struct utsname *system)
{
	json_begin_object(NULL);
	json_string("version", xrma_version());
	json_string("kernel", system->release);
	json_string("machine", system->machine);
	json_integer("page_size", page_size());
	json_begin_array("checks");
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = run(&checks[i]);

		json_begin_object(NULL);
		json_finding(checks[i].name, &finding);
		json_end_object();
	}
	json_end_array();
	json_begin_array("timings");
	for (size_t i = 0; i < ARRAY_SIZE(timings); i++)
		json_timing(&timings[i], run(&timings[i]));
	json_end_array();
	json_bool("passed", !any(VERDICT_FAILED));
	json_end_object();
}

int run_selftest(const struct options *options)
{
	struct utsname system;
	int fd = xrma_fd();

	if (fd < 0)
		return report_error(fd);
	timing_seconds = mmap(NULL, TIMED_SIZES * sizeof(*timing_seconds), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (timing_seconds == MAP_FAILED)
		return report_error(-errno);
	uname(&system);
	if (options->json)
		report_as_json(&system);
	else
		report_as_text(&system);
	return any(VERDICT_FAILED) ? EXIT_FAILURE : EXIT_SUCCESS;
}
