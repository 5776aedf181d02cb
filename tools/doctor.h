/* SPDX-License-Identifier: MIT */
/* The checks of xrma doctor. Each fills in one finding. */
#ifndef XRMA_TOOL_DOCTOR_H
#define XRMA_TOOL_DOCTOR_H

#include <stddef.h>

enum verdict {
	VERDICT_OK,
	VERDICT_SKIPPED,
	VERDICT_WARNING, /* xrma works, but not as well or as widely as it could */
	VERDICT_FAILED,
};

struct finding {
	enum verdict verdict;
	char detail[512];
	char fix[512]; /* every warning and failure has one */
};

__attribute__((format(printf, 3, 4))) void conclude(struct finding *finding, enum verdict verdict,
						    const char *format, ...);
__attribute__((format(printf, 2, 3))) void prescribe(struct finding *finding, const char *format,
						     ...);

void check_module(struct finding *finding);
void check_device(struct finding *finding);
void check_abi(struct finding *finding);
void check_xpmem(struct finding *finding);
void check_memlock(struct finding *finding);
void check_huge_pages(struct finding *finding);
void check_provider(struct finding *finding);
void check_transfer(struct finding *finding);

/*
 * Runs a check in a child process, so that a crash or a hang is a finding too. Such a
 * failure has no fix yet.
 */
void check_in_child(void (*check)(struct finding *finding), struct finding *finding);

#endif /* XRMA_TOOL_DOCTOR_H */
