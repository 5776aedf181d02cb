/* SPDX-License-Identifier: MIT */
/* Kprobes on the kernel's locking functions and on x86's TLB flush. For a guest with one CPU. */
#ifndef BENCH_PROBES_H
#define BENCH_PROBES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_TRACED_LOCKS 4096

struct trace {
	size_t flushes, lock_count;
	/* One for each time that a lock was taken */
	struct {
		uint64_t address;
		bool exclusive;
	} locks[MAX_TRACED_LOCKS];
};

void probes_add(void);
void probes_remove(void);

/* What the kernel does while `operation` runs */
void probes_trace(void (*operation)(void), struct trace *trace);

bool trace_has_lock(const struct trace *trace, uint64_t address);

#endif /* BENCH_PROBES_H */
