// SPDX-License-Identifier: MIT
/* The command line, and the exit statuses that xrma(1) promises. */
#include "command.h"

TEST(help_and_version_succeed)
{
	ASSERT_HAS(TOOL(0, "--help"), "Usage: xrma doctor");
	ck_assert_str_eq(TOOL(0, "--version"), "xrma " XRMA_VERSION "\n");
}

TEST(bad_usage_gives_2_and_says_why)
{
	static const char *const mistakes[][2] = {
		{ " ", "name a command" },
		{ "list", "unknown command 'list'" },
		{ "ls 7", "unexpected argument '7'" },
		{ "ls --all", "unrecognized option" },
		{ "ls --pid", "requires an argument" },
		{ "ls --pid ''", "--pid needs a whole number" },
		{ "ls --pid 99999999999", "--pid needs a whole number" },
		{ "ls --interval 1", "ls takes no --interval" },
		{ "doctor --pid 1", "doctor takes no --pid" },
		{ "selftest --pid 1", "selftest takes no --pid" },
		{ "stat --user root", "stat takes no --long" },
		{ "ls --user nobody-at-all", "there is no 'nobody-at-all'" },
		{ "ls --user ''", "--user needs" },
		{ "ls --user -1", "--user needs" },
		{ "ls --cgroup ''", "--cgroup needs" },
		{ "stat --c 2", "--count needs --interval" },
		{ "stat --count 2", "--count needs --interval" },
		{ "stat --interval 0", "--interval needs seconds" },
		{ "stat --interval nan", "--interval needs seconds" },
		{ "stat --interval 1s", "--interval needs seconds" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
		ASSERT_HAS(TOOL(2, "%s", mistakes[i][0]), mistakes[i][1]);
}

TEST(lost_output_is_a_failure)
{
	ASSERT_HAS(TOOL(1, "stat >/dev/full"), "cannot write the output");
	ASSERT_HAS(TOOL(1, "stat --interval 0.01 >/dev/full"), "cannot write the output");
}

TEST(a_process_that_does_not_use_xrma_gives_1)
{
	ASSERT_HAS(TOOL(1, "ls --pid 1"), "process 1 does not use xrma");
	ASSERT_HAS(TOOL(1, "stat --pid 1"), "process 1 does not use xrma");
}
