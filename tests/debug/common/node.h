/* SPDX-License-Identifier: MIT */
/* What a test that runs wild must not do to the node: hang, or keep pages pinned. */
#ifndef TESTS_DEBUG_NODE_H
#define TESTS_DEBUG_NODE_H

#include "module/helpers/helpers.h"

/* Prints "KIND: details" at once, since the guest may not last, and fails the test. */
PRINTF_LIKE(2) _Noreturn void violation(const char *kind, const char *format, ...);

/* Something that has to keep counting */
struct pulse {
	uint64_t count;
	double since;
};

/* Reports a stuck task, with the kernel's stack traces, if `count` has long stood still. */
void check_pulse(struct pulse *pulse, uint64_t count, const char *who);

/* Pages that anyone on the node holds with pin_user_pages() */
uint64_t pinned_pages(void);
void await_pinned_pages(uint64_t pages);

#endif /* TESTS_DEBUG_NODE_H */
