// SPDX-License-Identifier: MIT
/* The checks of the two device nodes. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "doctor.h"
#include "system.h"

/* A misc device's minor number can change with each load, so a node made by hand goes stale. */
static bool node_is_current(const char *path, const struct stat *node)
{
	struct text expected = first_line("/sys/class/misc/%s/dev", basename(path));
	char number[32];

	snprintf(number, sizeof(number), "%u:%u", major(node->st_rdev), minor(node->st_rdev));
	return S_ISCHR(node->st_mode) && (!expected.chars[0] || !strcmp(expected.chars, number));
}

static void prescribe_passing_in(struct finding *finding, const char *path)
{
	if (container() == CONTAINER_APPTAINER)
		prescribe(finding, "start Apptainer with --bind %s, or without --contain", path);
	else
		prescribe(finding,
			  "in a container, start it with --device %s; else as root: " RELOAD, path);
}

/* For EACCES that the node's mode does not explain */
static void prescribe_policy(struct finding *finding)
{
	prescribe(finding, "for a container under SELinux, on the host as root: "
			   "setsebool -P container_use_devices on; "
			   "else look for a denial in the audit log, or for nodev in /proc/mounts");
}

static bool mode_admits_caller(const struct stat *node)
{
	int shift = node->st_uid == geteuid() ? 6 : 0;

	if (!shift && (node->st_gid == getegid() || group_member(node->st_gid)))
		shift = 3;
	return (node->st_mode >> shift & 06) == 06;
}

static void explain_refusal(struct finding *finding, const char *path, const struct stat *node,
			    int error)
{
	if (error == EACCES && mode_admits_caller(node))
		prescribe_policy(finding);
	else if (error == EACCES)
		prescribe(finding, "join its group, or as root: chmod 0666 %s", path);
	else if (error == EPERM && container() == CONTAINER_APPTAINER)
		prescribe(finding, "allow it in the job's device cgroup");
	else if (error == EPERM)
		prescribe(finding, "allow it in the device cgroup: --device %s", path);
	else
		prescribe(finding, "as root: " RELOAD);
}

/* `severity` is what a node that cannot be opened amounts to. */
static void check_node(struct finding *finding, const char *path, enum verdict severity)
{
	struct stat node;
	int fd, error;

	if (stat(path, &node)) {
		error = errno;
		conclude(finding, severity, "%s: %s", path, strerror(error));
		if (error == EACCES)
			prescribe_policy(finding);
		else
			prescribe_passing_in(finding, path);
		return;
	}
	if (!node_is_current(path, &node)) {
		conclude(finding, severity, "%s is not the module's device", path);
		prescribe(finding, "in a container, restart it; else as root: rm %s && " RELOAD,
			  path);
		return;
	}
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0) {
		error = errno;
		conclude(finding, severity, "cannot open %s, mode %04o: %s", path,
			 node.st_mode & 0777, strerror(error));
		explain_refusal(finding, path, &node, error);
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
	if (device_access() == ACCESS_XPMEM_ONLY) {
		conclude(finding, VERDICT_WARNING,
			 "there is no " XRMA_DEVICE_PATH ": XPMEM programs can use xrma, "
			 "but libxrma and the provider cannot");
		prescribe_passing_in(finding, XRMA_DEVICE_PATH);
	} else if (module_is_loaded()) {
		check_node(finding, XRMA_DEVICE_PATH, VERDICT_FAILED);
	} else {
		conclude(finding, VERDICT_SKIPPED, "needs the module");
	}
}

void check_xpmem(struct finding *finding)
{
	if (has_feature(XRMA_FEATURE_XPMEM_DEVICE) || device_access() == ACCESS_XPMEM_ONLY) {
		check_node(finding, XPMEM_DEVICE_PATH, VERDICT_WARNING);
	} else if (parameter_is_off("xpmem")) {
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
