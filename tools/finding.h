/* SPDX-License-Identifier: MIT */
/* The result of one check of xrma doctor or xrma selftest. */
#ifndef XRMA_TOOL_FINDING_H
#define XRMA_TOOL_FINDING_H

#include "tool.h"

enum verdict {
	VERDICT_OK,
	VERDICT_SKIPPED,
	VERDICT_WARNING, /* xrma works, but not as well or as widely as it could */
	VERDICT_FAILED,
	VERDICT_COUNT
};

struct finding {
	enum verdict verdict;
	char detail[512];
	char fix[768]; /* empty if there is nothing to do */
};

const char *verdict_name(enum verdict verdict);

PRINTF_LIKE(3)
void conclude(struct finding *finding, enum verdict verdict, const char *format, ...);
PRINTF_LIKE(2) void prescribe(struct finding *finding, const char *format, ...);

/*
 * Runs a check in a child process, so that a crash or a hang is a finding too. Such a
 * failure has no fix yet. Processes that the check starts share its finding.
 */
void check_in_child(void (*check)(struct finding *finding), struct finding *finding);

/* A line, and another for the fix. `name_width` lines up the details of one report. */
void print_finding(const char *name, int name_width, const struct finding *finding);
/* The members of an object that the caller has begun */
void json_finding(const char *name, const struct finding *finding);

#endif /* XRMA_TOOL_FINDING_H */
