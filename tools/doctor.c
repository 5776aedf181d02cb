// SPDX-License-Identifier: MIT
/* xrma doctor: runs the checks, and reports what they found. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "doctor.h"
#include "json.h"
#include "tool.h"

#define CHILD_SECONDS 60

static const struct check {
	const char *name;
	void (*run)(struct finding *finding);
	bool needs_device;
} checks[] = {
	{ "module", check_module, false },    { "device", check_device, false },
	{ "abi", check_abi, true },	      { "xpmem", check_xpmem, true },
	{ "memlock", check_memlock, false },  { "huge_pages", check_huge_pages, true },
	{ "provider", check_provider, true }, { "transfer", check_transfer, true },
};

static const char *const verdict_names[] = {
	[VERDICT_OK] = "ok",
	[VERDICT_SKIPPED] = "skipped",
	[VERDICT_WARNING] = "warning",
	[VERDICT_FAILED] = "failed",
};

void conclude(struct finding *finding, enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	finding->verdict = verdict;
	va_start(arguments, format);
	vsnprintf(finding->detail, sizeof(finding->detail), format, arguments);
	va_end(arguments);
}

void prescribe(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding->fix, sizeof(finding->fix), format, arguments);
	va_end(arguments);
}

void check_in_child(void (*check)(struct finding *finding), struct finding *finding)
{
	struct finding *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = shared == MAP_FAILED ? -1 : fork();
	int status;

	if (!child) {
		alarm(CHILD_SECONDS);
		check(shared);
		_exit(EXIT_SUCCESS);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0) {
		conclude(finding, VERDICT_FAILED, "cannot start a process: %s", strerror(errno));
		prescribe(finding, "raise ulimit -u, or free some memory");
	} else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
		conclude(finding, VERDICT_FAILED, "no answer in %d seconds", CHILD_SECONDS);
	} else if (WIFSIGNALED(status)) {
		conclude(finding, VERDICT_FAILED, "the check died: %s",
			 strsignal(WTERMSIG(status)));
	} else if (WEXITSTATUS(status)) {
		conclude(finding, VERDICT_FAILED, "the check exited with %d", WEXITSTATUS(status));
	} else {
		*finding = *shared;
	}
	if (shared != MAP_FAILED)
		munmap(shared, sizeof(*shared));
}

static void show_finding(const char *name, const struct finding *finding, bool json)
{
	if (json) {
		json_begin_object(NULL);
		json_string("name", name);
		json_string("status", verdict_names[finding->verdict]);
		json_string("detail", finding->detail);
		json_string("fix", finding->fix[0] ? finding->fix : NULL);
		json_end_object();
	} else {
		printf("%-8s %-11s %s\n", verdict_names[finding->verdict], name, finding->detail);
		if (finding->fix[0])
			printf("%20s %s\n", "fix:", finding->fix);
	}
	/* Or a child that calls exit() would write it again. */
	fflush(stdout);
}

int run_doctor(const struct options *options)
{
	bool have_device = xrma_fd() >= 0;
	int totals[ARRAY_SIZE(verdict_names)] = { 0 };
	bool ready;

	/* A batch system may leave it ignored, which loses the children's exit status. */
	signal(SIGCHLD, SIG_DFL);
	if (options->json) {
		json_begin_object(NULL);
		json_begin_array("checks");
	}
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = { 0 };

		if (checks[i].needs_device && !have_device)
			conclude(&finding, VERDICT_SKIPPED, "needs the device");
		else
			checks[i].run(&finding);
		show_finding(checks[i].name, &finding, options->json);
		totals[finding.verdict]++;
	}

	ready = have_device && !totals[VERDICT_FAILED];
	if (options->json) {
		json_end_array();
		json_bool("ready", ready);
		json_end_object();
	} else {
		printf("\nxrma is %s: %d failed, %d warning%s.\n", ready ? "ready" : "not ready",
		       totals[VERDICT_FAILED], totals[VERDICT_WARNING],
		       totals[VERDICT_WARNING] == 1 ? "" : "s");
	}
	return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}
