// SPDX-License-Identifier: MIT
/* xrma doctor, on a node that is broken in one way at a time. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "command.h"

#define LOAD "insmod \"$XRMA_KO\" "

static void shell(const char *command)
{
	ck_assert_msg(getenv("XRMA_KO"), "this test is for a guest of tests/guest/run");
	ck_assert_msg(!system(command), "failed: %s", command);
}

static void unload(void)
{
	AWAIT(!read_number("/sys/module/xrma/refcnt"));
	shell("rmmod xrma");
}

/* A /dev of this test's own, as in a container. A mode of 0 leaves the node out. */
static void replace_device(mode_t mode, unsigned int minor_offset)
{
	struct stat real;

	ASSERT_SYS(stat(XRMA_DEVICE_PATH, &real));
	ASSERT_SYS(unshare(CLONE_NEWNS));
	ASSERT_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_SYS(mount("dev", "/dev", "tmpfs", 0, NULL));
	umask(0);
	/* Offsets lead to minor numbers that no driver has. */
	if (mode)
		ASSERT_SYS(mknod(XRMA_DEVICE_PATH, S_IFCHR | mode,
				 makedev(major(real.st_rdev), minor(real.st_rdev) + minor_offset)));
}

static json_t *doctor(int status)
{
	return parse(TOOL(status, "doctor --json"));
}

/* `fix` is part of the fix that must be named, or NULL if there must be none. */
static void assert_finding(json_t *report, const char *name, const char *status, const char *fix)
{
	json_t *check;
	size_t i;

	json_array_foreach(at(report, "checks"), i, check)
	{
		if (strcmp(json_string_value(at(check, "name")), name))
			continue;
		ASSERT_MEMBERS(check, "{'status': '%s'}", status);
		if (fix)
			ASSERT_HAS(json_string_value(at(check, "fix")) ?: "", fix);
		else
			ASSERT_MEMBERS(check, "{'fix': null}");
		return;
	}
	ck_abort_msg("there is no check %s", name);
}

TEST(a_user_passes_every_check_on_a_good_node)
{
	static const char *const names[] = { "module",	"device",     "abi",	  "xpmem",
					     "memlock", "huge_pages", "provider", "transfer" };
	uint64_t faults = node_counter(XRMA_COUNTER_FAULTS);
	uint64_t copied = node_counter(XRMA_COUNTER_COPIED_BYTES);
	char libraries[4096];
	json_t *report;

	snprintf(libraries, sizeof(libraries), "%s/lib", getenv("BUILD"));
	setenv("FI_PROVIDER_PATH", libraries, 1);
	limit_locked_memory(64 * MIB);
	become_user(USER_ALICE, USER_ALICE);
	report = doctor(0);
	ASSERT_MEMBERS(report, "{'ready': true}");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_finding(report, names[i], "ok", NULL);
	/* The transfer was real. */
	ck_assert_uint_gt(node_counter(XRMA_COUNTER_FAULTS), faults);
	ck_assert_uint_eq(node_counter(XRMA_COUNTER_COPIED_BYTES), copied + 4 * MIB);
	ASSERT_HAS(TOOL(0, "doctor"), "xrma is ready: 0 failed, 0 warnings.");
}

TEST(what_only_slows_jobs_down_is_a_warning)
{
	const struct rlimit raisable = { 64 * KIB, RLIM_INFINITY };
	json_t *report;

	ASSERT_SYS(setrlimit(RLIMIT_MEMLOCK, &raisable));
	change_parameter("huge_mappings", 0);
	report = doctor(0);
	assert_finding(report, "memlock", "warning", "ulimit -l hard");
	assert_finding(report, "huge_pages", "warning", "huge_mappings=0");
	assert_finding(report, "provider", "warning", "FI_PROVIDER_PATH");

	limit_locked_memory(64 * KIB);
	change_parameter("huge_mappings", 1);
	change_setting("/sys/kernel/mm/transparent_hugepage/enabled", "never");
	report = doctor(0);
	assert_finding(report, "memlock", "warning", "limits.conf");
	assert_finding(report, "huge_pages", "warning", "transparent_hugepage/enabled");
}

TEST(a_transfer_that_fails_is_a_failure)
{
	json_t *report;

	change_parameter("max_permits", 0);
	report = doctor(1);
	ASSERT_MEMBERS(report, "{'ready': false}");
	assert_finding(report, "transfer", "failed", "max_permits");
}

TEST(a_container_is_told_which_devices_to_pass_in)
{
	replace_device(0, 0);
	assert_finding(doctor(1), "device", "failed", "--device /dev/xrma");
}

TEST(a_node_with_another_number_is_noticed)
{
	replace_device(0666, 100000);
	assert_finding(doctor(1), "device", "failed", "rm /dev/xrma");
}

TEST(a_node_for_root_only_warns_root_and_fails_a_user)
{
	json_t *report;

	replace_device(0600, 0);
	report = doctor(0);
	assert_finding(report, "device", "warning", "chmod 0666 /dev/xrma");
	assert_finding(report, "xpmem", "warning", "--device /dev/xpmem");
	become_user(USER_ALICE, USER_ALICE);
	assert_finding(doctor(1), "device", "failed", "chmod 0666 /dev/xrma");
	ASSERT_HAS(TOOL(3, "ls"), "xrma doctor");
}

TEST(without_the_module_every_command_says_what_to_do)
{
	char *ls, *stat;
	json_t *report;

	unload();
	report = doctor(1);
	ls = TOOL(3, "ls");
	stat = TOOL(3, "stat --json");
	shell(LOAD);

	assert_finding(report, "module", "failed", "dkms autoinstall && modprobe xrma");
	assert_finding(report, "transfer", "skipped", NULL);
	ASSERT_HAS(ls, "modprobe xrma");
	ASSERT_HAS(stat, "modprobe xrma");
}

TEST(a_clash_with_xpmem_fails_unless_it_is_meant)
{
	json_t *clashing, *afterwards, *meant;

	unload();
	shell("insmod \"$GUEST_MODULES/name_holder.ko\" && " LOAD);
	clashing = doctor(1);
	shell("rmmod name_holder");
	afterwards = doctor(1);
	unload();
	shell(LOAD "xpmem=0");
	meant = doctor(0);
	unload();
	shell(LOAD);

	assert_finding(clashing, "xpmem", "failed", "modprobe -r xpmem");
	assert_finding(afterwards, "xpmem", "failed", "modprobe -r xrma && modprobe xrma");
	assert_finding(meant, "xpmem", "warning", "xpmem=0");
}
