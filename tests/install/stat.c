// SPDX-License-Identifier: MIT
/* xrma stat */
#include "command.h"

static json_t *stat_of(const struct peer *peer)
{
	return parse(TOOL(0, "stat --json --pid %d", peer->pid));
}

static void copy_out(uint64_t permit)
{
	ASSERT_OK(xrma_read(permit, 0, map_anonymous(PAIR_LENGTH), PAIR_LENGTH));
}

static json_t *next_report(FILE *tool)
{
	char line[4096];

	ck_assert_ptr_nonnull(fgets(line, sizeof(line), tool));
	return parse(line);
}

TEST(the_nodes_counters_are_those_of_sysfs)
{
	struct pair pair = start_pair(USER_ALICE, USER_BOB);
	json_t *report, *counters;
	double hits;

	PEER_CALL(pair.reader, copy_out, pair.permit);
	PEER_CALL(pair.reader, copy_out, pair.permit);
	become_user(USER_BOB, USER_BOB);
	report = parse(TOOL(0, "stat --json"));
	counters = at(report, "counters");
	ck_assert_uint_eq(json_object_size(counters), XRMA_COUNTER_COUNT);
	ASSERT_MEMBERS(counters, "{'processes': 2, 'segments': 1, 'attachments': 1}");
	for (int i = XRMA_COUNTER_SEGMENTS; i < XRMA_COUNTER_COUNT; i++)
		ck_assert_uint_eq(json_integer_value(at(counters, counter_name(i))),
				  node_counter(i));

	hits = (double)node_counter(XRMA_COUNTER_HITS);
	ck_assert_double_gt(hits, 0);
	ck_assert_double_eq_tol(json_real_value(at(report, "hit_rate")),
				hits / (hits + (double)node_counter(XRMA_COUNTER_MISSES)), 1e-4);
}

TEST(it_says_whether_a_job_really_uses_xrma)
{
	struct pair pair = start_pair(USER_ALICE, USER_ALICE);

	become_user(USER_ALICE, USER_ALICE);
	ASSERT_HAS(TOOL(0, "stat --pid %d", pair.reader->pid), "No peer's memory has been reached");
	ASSERT_MEMBERS(stat_of(pair.reader), "{'hit_rate': null, 'seconds': null}");
	ck_assert(PEER_CALL(pair.reader, pattern_matches, pair.view, PAIR_LENGTH, 1));
	ASSERT_HAS(TOOL(0, "stat --pid %d", pair.reader->pid), "Peers' memory has been reached");
	ASSERT_HAS(TOOL(0, "stat --pid %d", pair.owner->pid), "made ready for peers");
}

TEST(it_says_why_an_access_got_sigbus, .runs = 3)
{
	static const char *const reasons[][2] = {
		{ "sigbus_hole", "nothing mapped" },
		{ "sigbus_denied", "protection" },
		{ "sigbus_gone", "removed the segment" },
	};
	struct pair pair = start_pair(USER_ALICE, USER_BOB);

	ck_assert_ptr_null(json_object_get(stat_of(pair.reader), "last_sigbus"));
	if (_i == 0)
		ASSERT_OK(PEER_CALL(pair.owner, munmap, pair.memory, PAIR_LENGTH));
	else if (_i == 1)
		ASSERT_OK(PEER_CALL(pair.owner, mprotect, pair.memory, PAIR_LENGTH, PROT_NONE));
	else
		ASSERT_OK(PEER_CALL(pair.owner, xrma_remove, pair.segment));
	ck_assert_int_eq(PEER_CALL(pair.reader, try_load, pair.view + PAGE), SIGBUS);

	ASSERT_MEMBERS(at(stat_of(pair.reader), "last_sigbus"),
		       "{'address': '%p', 'owner_pid': %d, 'reason': '%s'}", pair.view + PAGE,
		       pair.owner->pid, reasons[_i][0]);
	/* The node still knows when the job has died. */
	peer_kill(pair.reader);
	ASSERT_HAS(TOOL(0, "stat | grep ^SIGBUS"), reasons[_i][1]);
}

TEST(an_interval_shows_what_happened_in_it)
{
	struct pair pair = start_pair(USER_ALICE, USER_BOB);
	json_t *report;
	FILE *tool;

	PEER_CALL(pair.reader, copy_out, pair.permit);
	tool = tool_start("stat --json --interval 0.05 --pid %d", pair.reader->pid);
	report = next_report(tool);
	ASSERT_MEMBERS(at(report, "counters"), "{'attachments': 1, 'attaches': 0, 'copies': 0}");
	ck_assert_double_ge(json_real_value(at(report, "seconds")), 0.05);

	PEER_CALL(pair.reader, copy_out, pair.permit);
	while (!json_integer_value(at(report, "counters.copied_bytes")))
		report = next_report(tool);
	ASSERT_MEMBERS(at(report, "counters"), "{'copied_bytes': 32768}");
	ASSERT_MEMBERS(at(next_report(tool), "counters"), "{'copied_bytes': 0}");

	peer_exit(pair.reader);
	ASSERT_HAS(tool_finish(tool, 0), "has stopped using xrma");
}

TEST(a_count_ends_the_reports)
{
	ck_assert_str_eq(TOOL(0, "stat --interval 0.01 --count 3 | wc -l"), "4\n");
	ASSERT_HAS(TOOL(0, "stat -i 0.01 -c 1"), "PROCS");
}
