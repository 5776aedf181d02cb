// SPDX-License-Identifier: MIT
/* xrma ls on a node with jobs: the summary, and selection by user and by cgroup. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "command.h"

#define CGROUPS "/sys/fs/cgroup"

static void move_to(const char *cgroup, const struct peer *peer)
{
	char path[256], pid[16];

	snprintf(path, sizeof(path), CGROUPS "%s/", cgroup);
	for (char *slash = path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		ck_assert(!mkdir(path, 0755) || errno == EEXIST);
	}
	snprintf(pid, sizeof(pid), "%d", peer->pid);
	ASSERT_OK(write_text(pid, "%s/cgroup.procs", path));
}

/* As Slurm does, with a cgroup for each task. The listing has five lines for it. */
static struct pair start_job(uid_t user, int number)
{
	struct pair pair = start_pair(user, user);
	char cgroup[128];

	for (int task = 0; task < 2; task++) {
		snprintf(cgroup, sizeof(cgroup), "/slurm/job_%d/step_0/task_%d", number, task);
		move_to(cgroup, task ? pair.reader : pair.owner);
	}
	return pair;
}

static size_t selected(const char *options)
{
	return json_array_size(at(parse(TOOL(0, "ls --json %s", options)), "processes"));
}

TEST(only_a_terminal_that_would_overflow_gets_a_summary)
{
	struct pair pair = start_job(USER_ALICE, 1);
	char *summary, options[32];

	start_job(USER_ALICE, 1);
	ck_assert_uint_eq(count_lines(TOOL(0, "ls")), 11);
	/* The prompt needs a row too. */
	ck_assert_uint_eq(count_lines(tool_on_terminal(12, "ls")), 11);
	summary = tool_on_terminal(11, "ls");
	ASSERT_HAS(summary, " 1001           4        2       2           2        0 B  ");
	ASSERT_HAS(summary, " /slurm/job_1\r\nA summary of 4 processes in 1 job.\r\n--long ");

	ck_assert_uint_eq(count_lines(tool_on_terminal(3, "ls --long")), 11);
	ck_assert_uint_eq(json_array_size(at(parse(tool_on_terminal(3, "ls -j")), "processes")), 4);
	snprintf(options, sizeof(options), "ls --pid %d", pair.owner->pid);
	ASSERT_HAS(tool_on_terminal(3, options), "exports #");
	/* A terminal that does not tell its height has the usual one. */
	ck_assert_uint_eq(count_lines(tool_on_terminal(0, "ls")), 11);
}

TEST(the_summary_has_a_line_for_each_job_and_fits_the_terminal)
{
	struct pair first;
	json_t *jobs;
	char *summary;

	for (int number = 1; number <= 3; number++)
		start_job(USER_ALICE, number);
	first = start_job(USER_BOB, 4);
	start_job(USER_BOB, 4);

	jobs = at(parse(TOOL(0, "ls --summary --json")), "jobs");
	ck_assert_uint_eq(json_array_size(jobs), 4);
	ASSERT_MEMBERS(at(jobs, "0"),
		       "{'pid': %d, 'uid': 1002, 'cgroup': '/slurm/job_4', 'processes': 4, "
		       "'segments': 2, 'permits': 2, 'attachments': 2, 'pinned_bytes': 0}",
		       first.owner->pid);
	ck_assert_uint_eq(count_lines(TOOL(0, "ls --summary")), 5);

	summary = tool_on_terminal(7, "ls");
	ck_assert_uint_le(count_lines(summary), 6);
	ASSERT_HAS(summary, "job_4");
	ASSERT_HAS(summary, "10 processes in 4 jobs; --summary shows the other 2.");
}

TEST(processes_are_selected_by_user_and_by_cgroup)
{
	static const struct {
		const char *options;
		size_t count;
	} selections[] = {
		{ "--user 1001", 4 },
		{ "--user root", 2 },
		{ "--user 1002", 0 },
		{ "--cgroup job_1", 2 },
		{ "--cgroup job_12/", 4 },
		{ "--cgroup job_", 0 },
		{ "--cgroup job_12/step_0/task_1", 2 },
		{ "--cgroup /job_12", 0 },
		{ "--cgroup /slurm//job_12", 4 },
		{ "--cgroup /", 6 },
		{ "--cgroup " CGROUPS "/slurm/job_1", 2 },
		{ "--cgroup 0::/slurm/job_1", 2 },
		{ "--cgroup job_12 --user root", 2 },
	};

	start_job(USER_ALICE, 1);
	start_job(USER_ALICE, 12);
	start_job(0, 12);
	for (size_t i = 0; i < ARRAY_SIZE(selections); i++)
		ck_assert_msg(selected(selections[i].options) == selections[i].count,
			      "%s does not select %zu", selections[i].options, selections[i].count);
}

TEST(a_job_is_found_under_cgroup_v1)
{
	struct pair pair = start_pair(USER_ALICE, USER_ALICE);

	ASSERT_SYS(unshare(CLONE_NEWNS));
	ASSERT_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_SYS(mount("hierarchies", CGROUPS, "tmpfs", 0, NULL));
	ASSERT_SYS(mkdir(CGROUPS "/jobs", 0755));
	ASSERT_SYS(mount("jobs", CGROUPS "/jobs", "cgroup", 0, "none,name=jobs"));
	move_to("/jobs/slurm/uid_1001/job_7/step_0", pair.owner);

	ck_assert_uint_eq(selected("--cgroup job_7"), 1);
	ck_assert_uint_eq(selected("--cgroup /slurm/uid_1001"), 1);
	ck_assert_uint_eq(selected("--cgroup " CGROUPS "/jobs/slurm/uid_1001/job_7"), 1);
	ASSERT_HAS(TOOL(0, "ls --summary"), " /slurm/uid_1001/job_7\n");
}

TEST(a_cgroups_name_is_escaped)
{
	struct pair pair = start_pair(USER_ALICE, USER_ALICE);
	const char *escaped = "/a\\x1b[2J\"\\xff";

	move_to("/a\033[2J\"\xff", pair.owner);
	ASSERT_HAS(TOOL(0, "ls --summary"), escaped);
	ck_assert_str_eq(json_string_value(at(parse(TOOL(0, "ls -s -j")), "jobs.0.cgroup")),
			 escaped);
}
