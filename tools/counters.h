/* SPDX-License-Identifier: MIT */
#ifndef XRMA_TOOL_COUNTERS_H
#define XRMA_TOOL_COUNTERS_H

#include <stdbool.h>

#include <xrma.h>

struct counter {
	const char *name; /* as in /sys/class/misc/xrma/counters/ */
	const char *meaning;
	bool is_level; /* goes down as well as up */
	bool is_size;
	bool is_sigbus;
};

extern const struct counter counters[XRMA_COUNTER_COUNT];

#endif /* XRMA_TOOL_COUNTERS_H */
