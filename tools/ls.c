// SPDX-License-Identifier: MIT
/* xrma ls: who exports what, and who maps it. The module decides what the caller may see. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "json.h"
#include "text.h"
#include "tool.h"

struct process {
	const struct xrma_process_info *info;
	uint64_t counters[XRMA_COUNTER_COUNT];
	struct xrma_segment_info *segments;
	struct xrma_permit_info *peers; /* sorted by segment, as the segments are */
	struct xrma_permit_info *permits;
	int segment_count;
	int peer_count;
	int permit_count;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_pid(const void *left, const void *right)
{
	const struct xrma_process_info *a = left, *b = right;

	return COMPARE(a->pid, b->pid);
}

static int by_serial(const void *left, const void *right)
{
	const struct xrma_segment_info *a = left, *b = right;

	return COMPARE(a->serial, b->serial);
}

static int by_segment(const void *left, const void *right)
{
	const struct xrma_permit_info *a = left, *b = right;

	return a->segment == b->segment ? COMPARE(a->holder_pid, b->holder_pid) :
					  COMPARE(a->segment, b->segment);
}

static int read_process(struct process *process)
{
	uint64_t serial = process->info->serial;
	int result = xrma_counters(serial, 0, process->counters, XRMA_COUNTER_COUNT);

	if (result < 0)
		return result;
	process->segment_count = read_list(XRMA_LIST_SEGMENTS, serial, sizeof(*process->segments),
					   (void **)&process->segments);
	if (process->segment_count < 0)
		return process->segment_count;
	process->peer_count = read_list(XRMA_LIST_PEERS, serial, sizeof(*process->peers),
					(void **)&process->peers);
	if (process->peer_count < 0)
		return process->peer_count;
	process->permit_count = read_list(XRMA_LIST_PERMITS, serial, sizeof(*process->permits),
					  (void **)&process->permits);
	if (process->permit_count < 0)
		return process->permit_count;

	qsort(process->segments, process->segment_count, sizeof(*process->segments), by_serial);
	qsort(process->peers, process->peer_count, sizeof(*process->peers), by_segment);
	qsort(process->permits, process->permit_count, sizeof(*process->permits), by_segment);
	return 0;
}

/* Steps through the peers of each segment in turn. `cursor` starts at 0. */
static const struct xrma_permit_info *next_peer(const struct process *process, uint64_t segment,
						int *cursor)
{
	while (*cursor < process->peer_count && process->peers[*cursor].segment <= segment) {
		const struct xrma_permit_info *peer = &process->peers[(*cursor)++];

		if (peer->segment == segment)
			return peer;
	}
	return NULL;
}

static void print_permit(const struct xrma_permit_info *permit, int32_t pid, uint32_t uid)
{
	if (pid)
		printf("process %d", pid);
	else
		fputs("an unseen process", stdout);
	printf(" (%s): %s, %s in %u attachment%s%s\n", user_text(uid).chars,
	       permit->flags & XRMA_PERMIT_WRITE ? "read-write" : "read-only",
	       size_text(permit->attached_bytes).chars, permit->attachments,
	       permit->attachments == 1 ? "" : "s",
	       permit->flags & XRMA_PERMIT_GONE ? ", segment gone" : "");
}

static void print_process(const struct process *process)
{
	const struct xrma_permit_info *permit;
	int cursor = 0;

	printf("%7d %-10s %8d %7d %11" PRIu64 " %10s  %s\n", process->info->pid,
	       user_text(process->info->uid).chars, process->segment_count, process->permit_count,
	       process->counters[XRMA_COUNTER_ATTACHMENTS],
	       size_text(process->counters[XRMA_COUNTER_PINNED_BYTES]).chars,
	       name_text(process->info).chars);
	for (int i = 0; i < process->segment_count; i++) {
		const struct xrma_segment_info *segment = &process->segments[i];

		printf("\texports #%" PRIu64 ": ", (uint64_t)segment->serial);
		if (segment->flags & XRMA_MAKE_WHOLE)
			fputs("its whole address space", stdout);
		else
			printf("%s at 0x%" PRIx64, size_text(segment->length).chars,
			       (uint64_t)segment->address);
		printf(", mode %04o\n", segment->mode);
		while ((permit = next_peer(process, segment->serial, &cursor))) {
			fputs("\t    to ", stdout);
			print_permit(permit, permit->holder_pid, permit->holder_uid);
		}
	}
	for (int i = 0; i < process->permit_count; i++) {
		permit = &process->permits[i];
		printf("\tmaps #%" PRIu64 " of ", (uint64_t)permit->segment);
		print_permit(permit, permit->owner_pid, permit->owner_uid);
	}
}

static void json_identity(int32_t pid, uint32_t uid)
{
	if (pid)
		json_integer("pid", (uint64_t)pid);
	else
		json_null("pid");
	json_integer("uid", uid);
}

static void json_permit(const struct xrma_permit_info *permit, int32_t pid, uint32_t uid)
{
	json_begin_object(NULL);
	json_integer("segment", permit->segment);
	json_identity(pid, uid);
	json_bool("writable", permit->flags & XRMA_PERMIT_WRITE);
	json_bool("gone", permit->flags & XRMA_PERMIT_GONE);
	json_integer("attachments", permit->attachments);
	json_integer("attached_bytes", permit->attached_bytes);
	json_end_object();
}

static void json_segment(const struct process *process, const struct xrma_segment_info *segment,
			 int *cursor)
{
	const struct xrma_permit_info *peer;
	char mode[16];

	snprintf(mode, sizeof(mode), "%04o", segment->mode);
	json_begin_object(NULL);
	json_integer("segment", segment->serial);
	json_bool("whole", segment->flags & XRMA_MAKE_WHOLE);
	if (segment->flags & XRMA_MAKE_WHOLE) {
		json_null("address");
		json_null("length");
	} else {
		json_address("address", segment->address);
		json_integer("length", segment->length);
	}
	json_string("mode", mode);
	json_begin_array("peers");
	while ((peer = next_peer(process, segment->serial, cursor)))
		json_permit(peer, peer->holder_pid, peer->holder_uid);
	json_end_array();
	json_end_object();
}

static void json_process(const struct process *process)
{
	int cursor = 0;

	json_begin_object(NULL);
	json_identity(process->info->pid, process->info->uid);
	json_string("name", name_text(process->info).chars);
	json_integer("pinned_bytes", process->counters[XRMA_COUNTER_PINNED_BYTES]);
	json_begin_array("exports");
	for (int i = 0; i < process->segment_count; i++)
		json_segment(process, &process->segments[i], &cursor);
	json_end_array();
	json_begin_array("maps");
	for (int i = 0; i < process->permit_count; i++)
		json_permit(&process->permits[i], process->permits[i].owner_pid,
			    process->permits[i].owner_uid);
	json_end_array();
	json_end_object();
}

static int show_process(const struct xrma_process_info *info, bool json)
{
	struct process process = { .info = info };
	int error = read_process(&process);

	if (!error && json)
		json_process(&process);
	else if (!error)
		print_process(&process);
	free(process.segments);
	free(process.peers);
	free(process.permits);
	/* It has ended since it was listed. */
	return error == -ENOENT ? 0 : error;
}

static int show_processes(const struct xrma_process_info *processes, int count, bool json)
{
	int error = 0;

	if (json) {
		json_begin_object(NULL);
		json_begin_array("processes");
	} else {
		puts("    PID USER       SEGMENTS PERMITS ATTACHMENTS     PINNED  NAME");
	}
	for (int i = 0; i < count && !error; i++)
		if (processes[i].pid != getpid())
			error = show_process(&processes[i], json);
	if (json) {
		json_end_array();
		json_end_object();
	}
	return error ? report_error(error) : EXIT_SUCCESS;
}

int run_ls(const struct options *options)
{
	struct xrma_process_info *processes;
	int count, status;

	if (options->pid) {
		struct xrma_process_info process;
		int error = find_process(options->pid, &process);

		return error ? report_process_error(options->pid, error) :
			       show_processes(&process, 1, options->json);
	}
	count = read_list(XRMA_LIST_PROCESSES, 0, sizeof(*processes), (void **)&processes);
	if (count < 0)
		return report_error(count);
	qsort(processes, count, sizeof(*processes), by_pid);
	status = show_processes(processes, count, options->json);
	free(processes);
	return status;
}
