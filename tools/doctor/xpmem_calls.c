// SPDX-License-Identifier: MIT
/* Sharing through /dev/xpmem, as XPMEM's own library does. The descriptors stay open. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include <xpmem.h>

#include "doctor.h"

int xpmem_export(void *memory, size_t length, uint64_t *segment)
{
	struct xpmem_ioc_make make = {
		.address = (uintptr_t)memory,
		.length = length,
		.permit_type = XPMEM_PERMIT_MODE,
		.mode = 0600,
	};
	int fd = open(XPMEM_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0 || ioctl(fd, XPMEM_IOC_MAKE, &make))
		return -errno;
	*segment = (uint64_t)make.out_segment;
	return 0;
}

int xpmem_map(uint64_t segment, size_t length, void **mapping)
{
	struct xpmem_ioc_get get = {
		.segment = (int64_t)segment,
		.access = XPMEM_RDWR,
		.permit_type = XPMEM_PERMIT_MODE,
	};
	struct xpmem_ioc_attach attach = { .length = length };
	int fd = open(XPMEM_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0 || ioctl(fd, XPMEM_IOC_GET, &get))
		return -errno;
	attach.permit = get.out_permit;
	if (ioctl(fd, XPMEM_IOC_ATTACH, &attach))
		return -errno;
	*mapping = (void *)(uintptr_t)attach.address;
	return 0;
}
