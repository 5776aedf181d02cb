// SPDX-License-Identifier: MIT
/* The checks of the module, its device nodes and the system's settings. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "doctor.h"
#include "text.h"
#include "tool.h"

#define RELOAD "modprobe -r xrma && modprobe xrma"
#define THP_SETTING "/sys/kernel/mm/transparent_hugepage/enabled"
/* Less than this holds few of a job's buffers. */
#define AMPLE_MEMLOCK (64UL << 20)

/* Empty if the file cannot be read */
static struct text first_line(const char *path)
{
	struct text line = { "" };
	FILE *file = fopen(path, "re");

	if (file) {
		if (!fgets(line.chars, sizeof(line.chars), file))
			line.chars[0] = '\0';
		line.chars[strcspn(line.chars, "\n")] = '\0';
		fclose(file);
	}
	return line;
}

static bool parameter_is_off(const char *path)
{
	return !strcmp(first_line(path).chars, "N");
}

static bool module_is_loaded(void)
{
	/* A container may have the device but no /sys. */
	return xrma_fd() >= 0 || !access("/sys/module/xrma", F_OK);
}

static bool module_is_installed(const char *release)
{
	char path[PATH_MAX], *line = NULL;
	bool found = false;
	size_t size = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/lib/modules/%s/modules.dep", release);
	file = fopen(path, "re");
	if (!file)
		return false;
	while (!found && getline(&line, &size, file) > 0)
		found = strstr(line, "/xrma.ko");
	free(line);
	fclose(file);
	return found;
}

static bool signatures_are_enforced(void)
{
	struct text lockdown = first_line("/sys/kernel/security/lockdown");

	return !strcmp(first_line("/sys/module/module/parameters/sig_enforce").chars, "Y") ||
	       (lockdown.chars[0] && !strstr(lockdown.chars, "[none]"));
}

void check_module(struct finding *finding)
{
	struct text version = first_line("/sys/module/xrma/version");
	struct utsname system;

	uname(&system);
	if (module_is_loaded()) {
		conclude(finding, VERDICT_OK, "xrma%s%s is loaded in Linux %s",
			 version.chars[0] ? " " : "", version.chars, system.release);
	} else if (!module_is_installed(system.release)) {
		conclude(finding, VERDICT_FAILED, "not loaded, and not installed for Linux %s",
			 system.release);
		prescribe(finding,
			  "install xrma-dkms and the headers of Linux %s, then as root: "
			  "dkms autoinstall && modprobe xrma",
			  system.release);
	} else if (signatures_are_enforced()) {
		conclude(finding, VERDICT_FAILED,
			 "installed but not loaded, and this kernel takes only signed modules");
		prescribe(finding, "as root: modprobe xrma; if the key is rejected: "
				   "mokutil --import /var/lib/dkms/mok.pub, and reboot");
	} else {
		conclude(finding, VERDICT_FAILED, "installed but not loaded");
		prescribe(finding, "as root: modprobe xrma");
	}
}

/* A misc device's minor number can change with each load, so a node made by hand goes stale. */
static bool node_is_current(const char *name, const struct stat *node)
{
	char path[PATH_MAX], number[32];
	struct text expected;

	snprintf(path, sizeof(path), "/sys/class/misc/%s/dev", name);
	expected = first_line(path);
	snprintf(number, sizeof(number), "%u:%u", major(node->st_rdev), minor(node->st_rdev));
	return S_ISCHR(node->st_mode) && (!expected.chars[0] || !strcmp(expected.chars, number));
}

/* `severity` is what a node that cannot be opened amounts to. */
static void check_node(struct finding *finding, const char *name, enum verdict severity)
{
	struct stat node;
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/dev/%s", name);
	if (stat(path, &node)) {
		conclude(finding, severity, "%s: %s", path, strerror(errno));
		prescribe(finding,
			  "in a container, start it with --device %s; else as root: " RELOAD, path);
		return;
	}
	if (!node_is_current(name, &node)) {
		conclude(finding, severity, "%s is not the module's device", path);
		prescribe(finding, "in a container, restart it; else as root: rm %s && " RELOAD,
			  path);
		return;
	}
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0) {
		int error = errno;

		conclude(finding, severity, "cannot open %s, mode %04o: %s", path,
			 node.st_mode & 0777, strerror(error));
		if (error == EACCES)
			prescribe(finding, "join its group, or as root: chmod 0666 %s", path);
		else if (error == EPERM)
			prescribe(finding, "allow it in the device cgroup: --device %s", path);
		else
			prescribe(finding, "as root: " RELOAD);
		return;
	}
	close(fd);
	if (!node.st_uid && (node.st_mode & 0006) != 0006 &&
	    (!node.st_gid || (node.st_mode & 0060) != 0060)) {
		conclude(finding, VERDICT_WARNING, "%s has mode %04o: only root can use it", path,
			 node.st_mode & 0777);
		prescribe(finding, "as root: chmod 0666 %s", path);
		return;
	}
	conclude(finding, VERDICT_OK, "%s is served by xrma, mode %04o", path, node.st_mode & 0777);
}

void check_device(struct finding *finding)
{
	if (module_is_loaded())
		check_node(finding, "xrma", VERDICT_FAILED);
	else
		conclude(finding, VERDICT_SKIPPED, "needs the module");
}

void check_abi(struct finding *finding)
{
	struct text version = first_line("/sys/module/xrma/version");
	struct xrma_ioc_query query;
	int error = xrma_query(&query, sizeof(query));

	if (error) {
		conclude(finding, VERDICT_FAILED, "the query failed: %s", xrma_strerror(error));
	} else if (query.out_abi_version < XRMA_ABI_VERSION) {
		conclude(finding, VERDICT_FAILED, "the module has ABI %u, and the library needs %d",
			 query.out_abi_version, XRMA_ABI_VERSION);
	} else if (version.chars[0] && strverscmp(version.chars, xrma_version()) < 0) {
		conclude(finding, VERDICT_WARNING, "module %s is older than library %s",
			 version.chars, xrma_version());
	} else {
		conclude(finding, VERDICT_OK, "the module has ABI %u, and library %s needs %d",
			 query.out_abi_version, xrma_version(), XRMA_ABI_VERSION);
		return;
	}
	prescribe(finding, "install xrma-dkms %s, then as root with no job running: " RELOAD,
		  xrma_version());
}

static bool has_feature(uint64_t feature)
{
	struct xrma_ioc_query query;

	return !xrma_query(&query, sizeof(query)) && (query.out_features & feature);
}

void check_xpmem(struct finding *finding)
{
	if (has_feature(XRMA_FEATURE_XPMEM_DEVICE)) {
		check_node(finding, "xpmem", VERDICT_WARNING);
	} else if (parameter_is_off("/sys/module/xrma/parameters/xpmem")) {
		conclude(finding, VERDICT_WARNING,
			 "/dev/xpmem is turned off: programs with their own libxpmem miss xrma");
		prescribe(finding, "as root: drop xpmem=0 from /etc/modprobe.d, then " RELOAD);
	} else if (!access("/sys/class/misc/xpmem", F_OK)) {
		conclude(finding, VERDICT_FAILED,
			 "another driver has /dev/xpmem, so XPMEM programs use it and not xrma");
		prescribe(finding, "as root: modprobe -r xpmem && " RELOAD
				   "; to keep both, load xrma with xpmem=0");
	} else {
		conclude(finding, VERDICT_FAILED, "/dev/xpmem was taken when xrma was loaded");
		prescribe(finding, "as root: " RELOAD);
	}
}

void check_memlock(struct finding *finding)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY) {
		conclude(finding, VERDICT_OK, "no limit on pinned memory");
	} else if (limit.rlim_cur >= AMPLE_MEMLOCK) {
		conclude(finding, VERDICT_OK, "a process may pin %s",
			 size_text(limit.rlim_cur).chars);
	} else {
		conclude(finding, VERDICT_WARNING,
			 "a process may pin only %s; attaching and copying need none",
			 size_text(limit.rlim_cur).chars);
		if (limit.rlim_max >= AMPLE_MEMLOCK)
			prescribe(finding, "ulimit -l hard");
		else
			prescribe(finding,
				  "put '* - memlock unlimited' in /etc/security/limits.conf, "
				  "or LimitMEMLOCK=infinity in the batch daemon's unit");
	}
}

void check_huge_pages(struct finding *finding)
{
	struct text setting = first_line(THP_SETTING);

	if (parameter_is_off("/sys/module/xrma/parameters/huge_mappings")) {
		conclude(finding, VERDICT_WARNING, "huge mappings are turned off");
		prescribe(finding,
			  "as root: drop huge_mappings=0 from /etc/modprobe.d, then " RELOAD);
	} else if (!has_feature(XRMA_FEATURE_HUGE_MAPPINGS)) {
		conclude(finding, VERDICT_WARNING,
			 "on this kernel, peers map huge pages as small ones, which is slower");
		prescribe(finding, "run Linux 6.12 or later, with transparent huge pages and "
				   "without page_table_check");
	} else if (strstr(setting.chars, "[never]")) {
		conclude(finding, VERDICT_WARNING, "transparent huge pages are turned off");
		prescribe(finding, "as root: echo madvise >" THP_SETTING);
	} else {
		conclude(finding, VERDICT_OK, "peers map huge pages whole");
	}
}
