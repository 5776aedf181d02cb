/* SPDX-License-Identifier: MIT */
/* The checks of xrma doctor. Each fills in one finding, with a fix unless it is ok or skipped. */
#ifndef XRMA_TOOL_DOCTOR_H
#define XRMA_TOOL_DOCTOR_H

#include <uapi/xpmem_ioctl.h>

#include "finding.h"

#define RELOAD "modprobe -r xrma && modprobe xrma"

void check_module(struct finding *finding);
void check_abi(struct finding *finding);
void check_device(struct finding *finding);
void check_xpmem(struct finding *finding);
void check_memlock(struct finding *finding);
void check_huge_pages(struct finding *finding);
void check_provider(struct finding *finding);
void check_transfer(struct finding *finding);

/* facts.c: what the checks ask about the node */

enum access {
	ACCESS_NONE,
	ACCESS_XPMEM_ONLY, /* there is no /dev/xrma, but xrma serves /dev/xpmem */
	ACCESS_FULL,
};

enum container {
	CONTAINER_UNKNOWN, /* or none */
	CONTAINER_APPTAINER,
	CONTAINER_OCI, /* Docker or Podman */
};

enum access device_access(void);
enum container container(void);
bool module_is_loaded(void);
bool has_feature(uint64_t feature);
bool parameter_is_off(const char *name);

/* obstacles.c: what can keep the module from loading */
bool signatures_are_enforced(void);
bool unsupported_modules_are_refused(void);
bool page_table_check_is_on(void);

/* xpmem_calls.c: through /dev/xpmem, with XPMEM's ioctls. They return 0 or -errno. */
int xpmem_export(void *memory, size_t length, uint64_t *segment);
int xpmem_map(uint64_t segment, size_t length, void **mapping);

#endif /* XRMA_TOOL_DOCTOR_H */
