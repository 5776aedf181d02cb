// SPDX-License-Identifier: MIT
/* xrma selftest on a good module. The script without-zap runs it on a faulty one. */
#include <sys/prctl.h>

#include "command.h"

static const char *const checks[] = { "munmap",	       "dontneed", "fork", "huge_split",
				      "huge_collapse", "mprotect", "exit" };
static const char *const timings[] = { "first_touch", "warm_copy", "copy_call", "process_vm_readv",
				       "memcpy" };

TEST(a_user_with_no_locked_memory_passes_and_gets_figures)
{
	uint64_t copied = node_counter(XRMA_COUNTER_COPIED_BYTES);
	json_t *report;

	limit_locked_memory(0);
	become_user(USER_ALICE, USER_ALICE);
	report = parse(TOOL(0, "selftest --json"));
	ASSERT_MEMBERS(report, "{'passed': true, 'page_size': %zu}", PAGE);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		ASSERT_MEMBERS(named(at(report, "checks"), checks[i]), "{'status': 'ok'}");
	for (size_t i = 0; i < ARRAY_SIZE(timings); i++) {
		json_t *timing = named(at(report, "timings"), timings[i]);

		ASSERT_MEMBERS(timing, "{'status': 'ok'}");
		ASSERT_MEMBERS(at(timing, "transfers.3"), "{'bytes': %zu}", 16 * MIB);
		ck_assert_double_gt(json_real_value(at(timing, "transfers.0.microseconds")), 0);
	}
	ck_assert_uint_gt(node_counter(XRMA_COUNTER_COPIED_BYTES), copied + 16 * MIB);
}

TEST(what_the_node_cannot_do_is_named_as_skipped)
{
	char *text;

	ASSERT_SYS(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	text = TOOL(0, "selftest");
	ASSERT_HAS(text, "\nskipped  huge_split       the kernel gave no huge page");
	ASSERT_HAS(text, "\nok       process_vm_readv  ");
	ASSERT_HAS(text, "\nSkipped, and so not tested: huge_split, huge_collapse.\n"
			 "The self-test passed.\n");
}

TEST(a_module_that_refuses_to_share_fails)
{
	json_t *report;

	change_parameter("max_permits", 0);
	report = parse(TOOL(1, "selftest --json"));
	ASSERT_MEMBERS(report, "{'passed': false}");
	ASSERT_MEMBERS(at(report, "checks.0"), "{'status': 'failed'}");
	ASSERT_HAS(json_string_value(at(report, "checks.0.detail")), "xrma_get() failed");
	ASSERT_MEMBERS(at(report, "timings.0"), "{'status': 'failed', 'transfers': []}");
}
