/* SPDX-License-Identifier: MIT */
/* States that NUMA puts an owner's memory in. Both need a machine with two nodes. */
#ifndef BENCH_NUMA_H
#define BENCH_NUMA_H

#include <stddef.h>

/*
 * Returns once automatic balancing has made that many of this process's pages inaccessible, to
 * sample them, and turns balancing off. It changes the kernel's settings, so it is for guests only.
 */
void numa_await_scan(size_t pages);

/* As `numactl --membind=1` does */
void numa_bind_to_second_node(void);

#endif /* BENCH_NUMA_H */
