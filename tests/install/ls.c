// SPDX-License-Identifier: MIT
/* xrma ls */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>

#include "command.h"

static json_t *processes(void)
{
	return at(parse(TOOL(0, "ls --json")), "processes");
}

static size_t process_count(void)
{
	return json_array_size(processes());
}

static json_t *process(const struct peer *peer)
{
	return at(parse(TOOL(0, "ls --json --pid %d", peer->pid)), "processes.0");
}

static void pin(void *memory)
{
	uint64_t id;

	ASSERT_OK(xrma_pin(memory, PAIR_LENGTH, &id));
}

static void export_everything(int times)
{
	uint64_t segment;

	while (times--)
		ASSERT_OK(xrma_make(NULL, 0, 0600, XRMA_MAKE_WHOLE, &segment));
}

TEST(an_idle_node_lists_nobody)
{
	ck_assert_str_eq(TOOL(0, "ls --json"), "{\"processes\":[]}\n");
}

TEST(it_shows_who_exports_who_maps_and_what_is_pinned)
{
	struct pair pair = start_pair(USER_ALICE, USER_BOB);
	json_t *owner, *reader;
	char *text, line[128];

	PEER_CALL(pair.owner, pin, pair.memory);
	owner = process(pair.owner);
	reader = process(pair.reader);
	ASSERT_MEMBERS(owner, "{'pid': %d, 'uid': 1001, 'pinned_bytes': 32768, 'maps': []}",
		       pair.owner->pid);
	ASSERT_MEMBERS(at(owner, "exports.0"),
		       "{'whole': false, 'address': '%p', 'length': 32768, 'mode': '0644'}",
		       pair.memory);
	ASSERT_MEMBERS(at(owner, "exports.0.peers.0"),
		       "{'pid': %d, 'uid': 1002, 'writable': false, 'attached_bytes': 32768}",
		       pair.reader->pid);
	ASSERT_MEMBERS(reader, "{'uid': 1002, 'pinned_bytes': 0, 'exports': []}");
	ASSERT_MEMBERS(at(reader, "maps.0"), "{'pid': %d, 'attachments': 1, 'gone': false}",
		       pair.owner->pid);
	ck_assert(json_equal(at(reader, "maps.0.segment"), at(owner, "exports.0.segment")));

	text = TOOL(0, "ls");
	snprintf(line, sizeof(line), ": 32.0 KiB at %p, mode 0644\n\t    to process %d (1002): %s",
		 pair.memory, pair.reader->pid, "read-only, 32.0 KiB in 1 attachment\n");
	ASSERT_HAS(text, line);

	peer_kill(pair.owner);
	ASSERT_MEMBERS(at(process(pair.reader), "maps.0"), "{'gone': true}");
}

TEST(a_user_sees_their_own_processes_and_root_sees_all)
{
	struct pair pair = start_pair(USER_ALICE, USER_BOB);
	json_t *seen;

	ck_assert_uint_eq(json_array_size(processes()), 2);
	become_user(USER_BOB, USER_BOB);
	seen = processes();
	ck_assert_uint_eq(json_array_size(seen), 1);
	ASSERT_MEMBERS(at(seen, "0"), "{'pid': %d}", pair.reader->pid);
	ASSERT_HAS(TOOL(1, "ls --pid %d", pair.owner->pid), "not yours to see");
	ASSERT_HAS(TOOL(1, "stat --pid %d", pair.owner->pid), "not yours to see");
}

TEST(no_id_is_shown_even_to_root)
{
	struct pair pair = start_pair(USER_ALICE, USER_BOB);
	const char *outputs[] = { TOOL(0, "ls"), TOOL(0, "ls --json") };
	const uint64_t ids[] = { pair.segment, pair.permit };

	for (int i = 0; i < 4; i++) {
		char decimal[32], hexadecimal[32];

		snprintf(decimal, sizeof(decimal), "%" PRIu64, ids[i / 2]);
		snprintf(hexadecimal, sizeof(hexadecimal), "%" PRIx64, ids[i / 2]);
		ASSERT_HAS(outputs[i % 2], "0644");
		ck_assert(!strstr(outputs[i % 2], decimal) && !strstr(outputs[i % 2], hexadecimal));
	}
}

TEST(names_are_escaped)
{
	const char *escaped = "a\\x1b[2J\\x0a\"\\x5c\\xff";

	ASSERT_SYS(prctl(PR_SET_NAME, "a\033[2J\n\"\\\xff"));
	export_everything(1);
	ASSERT_HAS(TOOL(0, "ls"), escaped);
	ASSERT_HAS(TOOL(0, "stat --pid %d", getpid()), escaped);
	ASSERT_HAS(TOOL(0, "ls --summary"), escaped);
	ck_assert_str_eq(json_string_value(at(processes(), "0.name")), escaped);
	ck_assert_str_eq(json_string_value(at(parse(TOOL(0, "ls -s -j")), "jobs.0.name")), escaped);
	ck_assert_str_eq(json_string_value(at(parse(TOOL(0, "stat -j -p %d", getpid())), "name")),
			 escaped);
}

TEST(a_long_list_is_complete)
{
	json_t *exports;

	export_everything(300);
	exports = at(processes(), "0.exports");
	ck_assert_uint_eq(json_array_size(exports), 300);
	ASSERT_MEMBERS(at(exports, "299"), "{'whole': true, 'address': null, 'peers': []}");
}

/* XPMEM's library leaves its descriptor open in a child. */
static pid_t open_and_fork(const char *device)
{
	pid_t child;

	ASSERT_SYS(open(device, O_RDWR));
	ASSERT_SYS(prctl(PR_SET_NAME, "\033]0;heir\a\n"));
	ASSERT_SYS(child = fork());
	if (!child)
		for (;;)
			pause();
	return child;
}

TEST(the_child_that_keeps_a_dead_ranks_descriptor_is_listed, .runs = 2)
{
	struct peer *rank = peer_start_as(USER_ALICE), *other = peer_start_as(USER_BOB);
	pid_t child = PEER_CALL(rank, open_and_fork, _i ? "/dev/xpmem" : XRMA_DEVICE_PATH);
	pid_t dead = rank->pid;
	char line[128];
	json_t *seen;

	ck_assert_uint_eq(json_array_size(processes()), 1);
	peer_kill(rank);
	seen = processes();
	ck_assert_uint_eq(json_array_size(seen), 1);
	ASSERT_MEMBERS(at(seen, "0"),
		       "{'pid': %d, 'uid': 1001, 'inherited_from': %d, 'exports': [], 'maps': []}",
		       child, dead);
	snprintf(line, sizeof(line),
		 "\\x1b]0;heir\\x07\\x0a\n\tkeeps the device open for process %d,", dead);
	ASSERT_HAS(TOOL(0, "ls --pid %d", child), line);
	ck_assert_uint_eq(PEER_CALL(other, process_count), 0);
	ASSERT_SYS(kill(child, SIGKILL));
	AWAIT(!process_count());
}
