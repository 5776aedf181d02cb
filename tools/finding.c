// SPDX-License-Identifier: MIT
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "finding.h"
#include "json.h"

#define CHILD_SECONDS 60
#define VERDICT_WIDTH 8

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[VERDICT_COUNT] = {
		[VERDICT_OK] = "ok",
		[VERDICT_SKIPPED] = "skipped",
		[VERDICT_WARNING] = "warning",
		[VERDICT_FAILED] = "failed",
	};

	return names[verdict];
}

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

/* A batch system may have left signals blocked or ignored. */
static void start_deadline(void)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(CHILD_SECONDS);
}

void check_in_child(void (*check)(struct finding *finding), struct finding *finding)
{
	struct finding *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;
	int status;

	/* While it is ignored, a child's exit status is lost. */
	signal(SIGCHLD, SIG_DFL);
	/* Or a child that calls exit() would write it again. */
	fflush(stdout);
	child = shared == MAP_FAILED ? -1 : fork();
	if (!child) {
		start_deadline();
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

void print_finding(const char *name, int name_width, const struct finding *finding)
{
	printf("%-*s %-*s %s\n", VERDICT_WIDTH, verdict_name(finding->verdict), name_width, name,
	       finding->detail);
	if (finding->fix[0])
		printf("%*s %s\n", VERDICT_WIDTH + 1 + name_width, "fix:", finding->fix);
}

void json_finding(const char *name, const struct finding *finding)
{
	json_string("name", name);
	json_string("status", verdict_name(finding->verdict));
	json_string("detail", finding->detail);
	json_string("fix", finding->fix[0] ? finding->fix : NULL);
}
