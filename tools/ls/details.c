// SPDX-License-Identifier: MIT
/* The long form of xrma ls: each process, with its segments and permits. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "json.h"
#include "ls.h"
#include "text.h"

struct process {
	const struct listed_process *listed;
	uint64_t counters[XRMA_COUNTER_COUNT];
	struct xrma_segment_info *segments;
	struct xrma_permit_info *peers; /* sorted by segment, as the segments are */
	struct xrma_permit_info *permits;
	int segment_count;
	int peer_count;
	int permit_count;
};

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
	uint64_t serial = process->listed->info.serial;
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

static void print_pid(int32_t pid)
{
	if (pid)
		printf("process %d", pid);
	else
		fputs("an unseen process", stdout);
}

static void print_permit(const struct xrma_permit_info *permit, int32_t pid, uint32_t uid)
{
	print_pid(pid);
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

	printf("%7d %-10s %8d %7d %11" PRIu64 " %10s  %s\n", process->listed->info.pid,
	       user_text(process->listed->info.uid).chars, process->segment_count,
	       process->permit_count, process->counters[XRMA_COUNTER_ATTACHMENTS],
	       size_text(process->counters[XRMA_COUNTER_PINNED_BYTES]).chars,
	       name_text(&process->listed->info).chars);
	if (process->listed->is_heir) {
		fputs("\tkeeps the device open for ", stdout);
		print_pid(process->listed->opener_pid);
		puts(", which has exited or called exec");
	}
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
	json_pid("pid", pid);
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
	json_identity(process->listed->info.pid, process->listed->info.uid);
	json_string("name", name_text(&process->listed->info).chars);
	if (process->listed->is_heir)
		json_pid("inherited_from", process->listed->opener_pid);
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

static int show_process(const struct listed_process *listed, bool json)
{
	struct process process = { .listed = listed };
	int error = listed->is_heir ? 0 : read_process(&process);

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

int show_details(const struct listing *listing, bool json)
{
	int error = 0;

	if (json) {
		json_begin_object(NULL);
		json_begin_array("processes");
	} else {
		puts("    PID USER       SEGMENTS PERMITS ATTACHMENTS     PINNED  NAME");
	}
	for (size_t i = 0; i < listing->count && !error; i++)
		error = show_process(&listing->processes[i], json);
	if (json) {
		json_end_array();
		json_end_object();
	}
	return error;
}

static size_t count_records(enum xrma_list_kind kind, uint64_t process)
{
	int count = xrma_list(kind, process, NULL, sizeof(uint64_t), 0);

	return count > 0 ? (size_t)count : 0;
}

bool details_fit(const struct listing *listing, size_t rows)
{
	size_t lines = 1 + listing->count;

	for (size_t i = 0; i < listing->count && lines <= rows; i++) {
		const struct listed_process *process = &listing->processes[i];

		if (process->is_heir)
			lines++;
		else
			lines += count_records(XRMA_LIST_SEGMENTS, process->info.serial) +
				 count_records(XRMA_LIST_PEERS, process->info.serial) +
				 count_records(XRMA_LIST_PERMITS, process->info.serial);
	}
	return lines <= rows;
}
