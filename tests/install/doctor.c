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

/* For this test alone, as in a container */
static void cover_with_empty(const char *directory)
{
	ASSERT_SYS(unshare(CLONE_NEWNS));
	ASSERT_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_SYS(mount("empty", directory, "tmpfs", 0, NULL));
}

/* Leaves at most that node in /dev: a mode of 0 leaves it out too. */
static void keep_only(const char *path, mode_t mode, unsigned int minor_offset)
{
	struct stat real;

	ASSERT_SYS(stat(path, &real));
	cover_with_empty("/dev");
	umask(0);
	/* Offsets lead to minor numbers that no driver has. */
	if (mode)
		ASSERT_SYS(mknod(path, S_IFCHR | mode,
				 makedev(major(real.st_rdev), minor(real.st_rdev) + minor_offset)));
}

static void replace_device(mode_t mode, unsigned int minor_offset)
{
	keep_only(XRMA_DEVICE_PATH, mode, minor_offset);
}

static json_t *doctor(int status)
{
	return parse(TOOL(status, "doctor --json"));
}

/* `fix` is part of the fix that must be named, or NULL if there must be none. */
static void assert_finding(json_t *report, const char *name, const char *status, const char *fix)
{
	json_t *check = named(at(report, "checks"), name);

	ASSERT_MEMBERS(check, "{'status': '%s'}", status);
	if (fix)
		ASSERT_HAS(json_string_value(at(check, "fix")) ?: "", fix);
	else
		ASSERT_MEMBERS(check, "{'fix': null}");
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
	setenv("FI_XRMA_NETWORK", "no-such-network", 1);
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

TEST(apptainer_is_told_its_own_option, .runs = 2)
{
	setenv(_i ? "SINGULARITY_CONTAINER" : "APPTAINER_CONTAINER", "/home/a/image.sif", 1);
	replace_device(0, 0);
	assert_finding(doctor(1), "device", "failed", "--bind /dev/xrma");
	ASSERT_LACKS(TOOL(1, "doctor"), "--device");
}

TEST(dev_xpmem_alone_is_enough, .runs = 2)
{
	uint64_t faults = node_counter(XRMA_COUNTER_FAULTS);
	json_t *report;

	keep_only("/dev/xpmem", 0666, 0);
	if (_i)
		cover_with_empty("/sys");
	become_user(USER_ALICE, USER_ALICE);
	report = doctor(0);
	ASSERT_MEMBERS(report, "{'ready': true}");
	assert_finding(report, "module", "ok", NULL);
	assert_finding(report, "device", "warning", "--device /dev/xrma");
	assert_finding(report, "xpmem", "ok", NULL);
	assert_finding(report, "provider", "skipped", NULL);
	assert_finding(report, "transfer", "ok", NULL);
	if (!_i)
		ck_assert_uint_gt(node_counter(XRMA_COUNTER_FAULTS), faults);
}

TEST(a_dev_xpmem_of_another_driver_is_not_enough)
{
	replace_device(0, 0);
	/* The numbers of /dev/null */
	ASSERT_SYS(mknod("/dev/xpmem", S_IFCHR | 0666, makedev(1, 3)));
	assert_finding(doctor(1), "device", "failed", "--device /dev/xrma");
}

/* SELinux gives the same error as nodev does, and the guest has no policy. */
TEST(a_refusal_that_the_mode_does_not_explain_points_to_selinux)
{
	replace_device(0666, 0);
	ASSERT_SYS(mount(NULL, "/dev", NULL, MS_REMOUNT | MS_NODEV, NULL));
	become_user(USER_ALICE, USER_ALICE);
	assert_finding(doctor(1), "device", "failed", "setsebool -P container_use_devices on");
	ASSERT_LACKS(TOOL(1, "doctor"), "chmod");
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
	char *ls, *stat, *selftest;
	json_t *report;

	unload();
	report = doctor(1);
	ls = TOOL(3, "ls");
	stat = TOOL(3, "stat --json");
	selftest = TOOL(3, "selftest");
	shell(LOAD);

	assert_finding(report, "module", "failed", "dkms autoinstall && modprobe xrma");
	assert_finding(report, "transfer", "skipped", NULL);
	ASSERT_HAS(ls, "modprobe xrma");
	ASSERT_HAS(stat, "modprobe xrma");
	ASSERT_HAS(selftest, "modprobe xrma");
}

/* Whether, with no module in sight, the doctor's fix mentions `part` once `command` has run */
static bool fix_mentions(const char *part, const char *command)
{
	shell(command);
	return strstr(json_string_value(at(named(at(doctor(1), "checks"), "module"), "fix")), part);
}

static void hide_module(void)
{
	replace_device(0, 0);
	cover_with_empty("/sys/module");
}

TEST(suses_refusal_of_unsupported_modules_is_explained)
{
	const char *fix = "allow_unsupported_modules 1";

	hide_module();
	cover_with_empty("/etc");
	cover_with_empty("/usr/local");
	ck_assert(!fix_mentions(fix, "mkdir -p /etc/modprobe.d /usr/local/lib/modprobe.d"));
	ck_assert(fix_mentions(fix, "printf '# allow_unsupported_modules 1\\n\\t"
				    "allow_unsupported_modules  0\\r\\n' "
				    ">/usr/local/lib/modprobe.d/10-unsupported-modules.conf"));
	/* An earlier name does not count, a later one does, and so does the same name in /etc. */
	ck_assert(fix_mentions(fix, "echo allow_unsupported_modules 1 >/etc/modprobe.d/00.conf"));
	ck_assert(!fix_mentions(fix, "mv /etc/modprobe.d/00.conf /etc/modprobe.d/20.conf"));
	ck_assert(!fix_mentions(fix, "cd /etc/modprobe.d && rm 20.conf && "
				     ": >10-unsupported-modules.conf"));
}

TEST(page_table_check_is_named_as_a_reason_not_to_load)
{
	const char *fix = "page_table_check=off";

	hide_module();
	cover_with_empty("/tmp");
	shell(": >/tmp/cmdline");
	ASSERT_SYS(mount("/tmp/cmdline", "/proc/cmdline", NULL, MS_BIND, NULL));
	ck_assert(!fix_mentions(fix, "echo quiet >/proc/cmdline"));
	ck_assert(fix_mentions(fix, "echo quiet page_table_check=on >/proc/cmdline"));
	ck_assert(
		!fix_mentions(fix, "echo page_table_check=1 page_table_check=off >/proc/cmdline"));
}

TEST(a_container_is_not_told_to_install_the_module)
{
	hide_module();
	setenv("APPTAINER_CONTAINER", "/home/a/image.sif", 1);
	assert_finding(doctor(1), "module", "failed", "on the host");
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
