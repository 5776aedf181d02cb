// SPDX-License-Identifier: MIT
/* The checks that the module is loaded, and recent enough. */
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "doctor.h"
#include "system.h"

static const struct obstacle {
	bool (*is_present)(void);
	const char *cause;
	const char *fix;
} obstacles[] = {
	{ signatures_are_enforced, "this kernel takes only signed modules",
	  "if the key is rejected: mokutil --import /var/lib/dkms/mok.pub, and reboot" },
	{ unsupported_modules_are_refused, "modprobe refuses modules that SUSE does not support",
	  "if it is called unsupported: put 'allow_unsupported_modules 1' in "
	  "/etc/modprobe.d/10-unsupported-modules.conf" },
	{ page_table_check_is_on,
	  "page_table_check is on, which crashes most kernels on shared pages",
	  "if xrma refuses to load for that, as dmesg tells: boot with page_table_check=off" },
};

static bool module_is_installed(const char *release)
{
	char *modules = read_file("/lib/modules/%s/modules.dep", release);
	bool found = modules && strstr(modules, "/xrma.ko");

	free(modules);
	return found;
}

static void add_obstacles(struct finding *finding)
{
	for (size_t i = 0; i < ARRAY_SIZE(obstacles); i++) {
		const struct finding before = *finding;

		if (obstacles[i].is_present()) {
			conclude(finding, VERDICT_FAILED, "%s, and %s", before.detail,
				 obstacles[i].cause);
			prescribe(finding, "%s; %s", before.fix, obstacles[i].fix);
		}
	}
}

void check_module(struct finding *finding)
{
	struct text version = first_line("/sys/module/xrma/version");
	struct utsname system;

	uname(&system);
	if (module_is_loaded()) {
		conclude(finding, VERDICT_OK, "xrma%s%s is loaded in Linux %s",
			 version.chars[0] ? " " : "", version.chars, system.release);
		return;
	}
	if (module_is_installed(system.release)) {
		conclude(finding, VERDICT_FAILED, "installed but not loaded");
		prescribe(finding, "as root: modprobe xrma");
	} else if (container() != CONTAINER_UNKNOWN) {
		conclude(finding, VERDICT_FAILED, "not loaded in Linux %s", system.release);
		prescribe(finding, "on the host, as root: dkms autoinstall && modprobe xrma");
	} else {
		conclude(finding, VERDICT_FAILED, "not loaded, and not installed for Linux %s",
			 system.release);
		prescribe(finding,
			  "install xrma-dkms and the headers of Linux %s, then as root: "
			  "dkms autoinstall && modprobe xrma",
			  system.release);
	}
	add_obstacles(finding);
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
