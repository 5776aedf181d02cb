// SPDX-License-Identifier: MIT
/* What the doctor's checks ask about the module, and about where the caller runs. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor.h"
#include "system.h"

static bool exists(const char *path)
{
	return !access(path, F_OK);
}

/* XPMEM's own module may be behind that name. */
static bool xrma_serves_xpmem(void)
{
	int fd = open(XPMEM_DEVICE_PATH, O_RDWR | O_CLOEXEC);
	struct opener opener;
	bool served;

	if (fd < 0)
		return false;
	served = find_opener("self", fd, &opener);
	close(fd);
	return served;
}

enum access device_access(void)
{
	if (xrma_fd() >= 0)
		return ACCESS_FULL;
	return !exists(XRMA_DEVICE_PATH) && xrma_serves_xpmem() ? ACCESS_XPMEM_ONLY : ACCESS_NONE;
}

/* Apptainer comes first, since an image that it converts may keep Docker's file. */
enum container container(void)
{
	if (getenv("APPTAINER_CONTAINER") || getenv("APPTAINER_NAME") ||
	    getenv("SINGULARITY_CONTAINER") || getenv("SINGULARITY_NAME") ||
	    exists("/.singularity.d"))
		return CONTAINER_APPTAINER;
	if (exists("/.dockerenv") || exists("/run/.containerenv"))
		return CONTAINER_OCI;
	return CONTAINER_UNKNOWN;
}

bool module_is_loaded(void)
{
	/* A container may have a device but no /sys. */
	return device_access() != ACCESS_NONE || exists("/sys/module/xrma");
}

bool has_feature(uint64_t feature)
{
	struct xrma_ioc_query query;

	return !xrma_query(&query, sizeof(query)) && (query.out_features & feature);
}

bool parameter_is_off(const char *name)
{
	return !strcmp(first_line("/sys/module/xrma/parameters/%s", name).chars, "N");
}
