// SPDX-License-Identifier: MIT
/* Reading the module's lists, which change while they are read. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "tool.h"

int read_list(enum xrma_list_kind kind, uint64_t process, size_t record_size, void **records)
{
	size_t capacity = 16;

	for (;;) {
		int count;

		*records = calloc(capacity, record_size);
		if (!*records)
			return -ENOMEM;
		count = xrma_list(kind, process, *records, record_size, capacity);
		if (count >= 0 && (size_t)count <= capacity)
			return count;
		free(*records);
		*records = NULL;
		if (count < 0)
			return count;
		capacity = 2 * (size_t)count;
	}
}

int find_process(pid_t pid, struct xrma_process_info *process)
{
	struct xrma_process_info *processes;
	int count = read_list(XRMA_LIST_PROCESSES, 0, sizeof(*processes), (void **)&processes);
	int result = count < 0 ? count : -ESRCH;

	for (int i = 0; i < count; i++) {
		if (processes[i].pid == pid) {
			*process = processes[i];
			result = 0;
		}
	}
	free(processes);
	return result;
}

int report_error(int error)
{
	fprintf(stderr, "xrma: %s\n", xrma_strerror(error));
	if (xrma_fd() >= 0)
		return EXIT_FAILURE;
	fputs("Run 'xrma doctor' to find the cause.\n", stderr);
	return EXIT_NO_DEVICE;
}

int report_process_error(pid_t pid, int error)
{
	if (error != -ESRCH)
		return report_error(error);
	fprintf(stderr, "xrma: process %d does not use xrma, has ended, or is not yours to see\n",
		pid);
	return EXIT_FAILURE;
}
