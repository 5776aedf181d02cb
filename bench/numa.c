// SPDX-License-Identifier: MIT
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness.h"
#include "numa.h"

#define BALANCING "/proc/sys/kernel/numa_balancing"
#define SCANNER "/sys/kernel/debug/sched/numa_balancing/"
#define PATIENCE 5e9

static size_t pages_scanned(void)
{
	static const char label[] = "numa_pte_updates ";
	FILE *file = fopen("/proc/vmstat", "r");
	size_t count = 0;
	char line[128];

	require(file, "/proc/vmstat");
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, label, strlen(label)))
			count = strtoul(line + strlen(label), NULL, 10);
	fclose(file);
	return count;
}

static void *spin_until_scanned(void *pages)
{
	const size_t goal = pages_scanned() + *(size_t *)pages;
	const double start = now();

	write_setting(BALANCING, "1");
	while (pages_scanned() < goal)
		if (now() - start > PATIENCE)
			give_up("NUMA balancing", "no scan came");
	write_setting(BALANCING, "0");
	return NULL;
}

/* The scan spares the local pages of a process with one thread. A new thread also scans soon. */
void numa_await_scan(size_t pages)
{
	pthread_t thread;

	if (!getenv("GUEST_KERNEL"))
		give_up("NUMA balancing", "its settings are changed in guests only");
	write_setting(SCANNER "scan_delay_ms", "1");
	write_setting(SCANNER "scan_period_min_ms", "1");
	write_setting(SCANNER "scan_period_max_ms", "10");
	require_ok(-pthread_create(&thread, NULL, spin_until_scanned, &pages), "pthread_create");
	pthread_join(thread, NULL);
}

void numa_bind_to_second_node(void)
{
	const unsigned long nodes = 1 << 1;

	require(!syscall(SYS_set_mempolicy, MPOL_BIND, &nodes, 8 * sizeof(nodes)),
		"binding to node 1");
}
