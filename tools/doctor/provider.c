// SPDX-License-Identifier: MIT
/* Asks libfabric itself for the provider. It is loaded at run time, since it is optional. */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "doctor.h"

#define FI_TYPE_INFO 0

/* `make install` with a private PREFIX puts the provider here, where libfabric does not look. */
static bool find_private_provider(char directory[PATH_MAX])
{
	char path[PATH_MAX];
	Dl_info library;

	if (!dladdr(dlsym(RTLD_DEFAULT, "xrma_version"), &library) ||
	    !realpath(library.dli_fname, directory))
		return false;
	snprintf(path, sizeof(path), "%s/libfabric/libxrma-fi.so", dirname(directory));
	if (!realpath(path, directory))
		return false;
	*strrchr(directory, '/') = '\0';
	return true;
}

static void ask_libfabric(struct finding *finding)
{
	int (*getinfo)(uint32_t version, const char *node, const char *service, uint64_t flags,
		       const void *hints, void **info);
	char *(*tostr)(const void *data, int type);
	uint32_t (*get_version)(void);
	char directory[PATH_MAX];
	void *libfabric, *info;
	uint32_t version;

	/* The provider answers only those who name it. A network to link with is not asked about. */
	setenv("FI_PROVIDER", "xrma", 1);
	unsetenv("FI_XRMA_NETWORK");
	libfabric = dlopen("libfabric.so.1", RTLD_NOW);
	if (!libfabric) {
		conclude(finding, VERDICT_SKIPPED, "libfabric is not installed");
		return;
	}
	get_version = dlsym(libfabric, "fi_version");
	getinfo = dlsym(libfabric, "fi_getinfo");
	tostr = dlsym(libfabric, "fi_tostr");
	if (!get_version || !getinfo || !tostr) {
		conclude(finding, VERDICT_FAILED, "libfabric.so.1 lacks libfabric's functions");
		return;
	}

	version = get_version();
	if (!getinfo(version, NULL, NULL, 0, NULL, &info) &&
	    strstr(tostr(info, FI_TYPE_INFO), "prov_name: xrma")) {
		conclude(finding, VERDICT_OK, "libfabric %u.%u offers FI_PROVIDER=xrma",
			 version >> 16, version & 0xffff);
		return;
	}
	conclude(finding, VERDICT_WARNING, "libfabric %u.%u does not offer FI_PROVIDER=xrma",
		 version >> 16, version & 0xffff);
	if (find_private_provider(directory))
		prescribe(finding, "export FI_PROVIDER_PATH=%s", directory);
	else
		prescribe(finding, "install xrma-provider, or set FI_PROVIDER_PATH to the "
				   "directory of libxrma-fi.so");
}

void check_provider(struct finding *finding)
{
	check_in_child(ask_libfabric, finding);
	if (finding->verdict == VERDICT_FAILED && !finding->fix[0])
		prescribe(finding, "find the library at fault: FI_LOG_LEVEL=debug fi_info -p xrma");
}
