// SPDX-License-Identifier: MIT
/* libxpmem: one ioctl for each call. XPMEM's rules are the module's, in kmod/xpmem.c. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <uapi/xpmem_ioctl.h>
#include <xpmem.h>
#include <xrma.h>

/* What the calls go through: libxrma's descriptor, or else the next one */
static atomic_int device_fd = -1;
/* Of /dev/xpmem, if this library had to open it */
static atomic_int own_fd = -1;
/* Detaching this does nothing, and fails only if the descriptor is of no use. */
static uint64_t nowhere = UINT64_MAX;

static void forget_parent(void)
{
	int fd = atomic_exchange(&own_fd, -1);

	if (fd >= 0)
		close(fd);
	atomic_store(&device_fd, -1);
}

/* If this fails, a child still recovers, as after a fork that runs no handlers. */
__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_parent);
}

/*
 * /dev/xrma comes first, since /dev/xpmem may be turned off or be another driver's. But a container
 * may have only /dev/xpmem, and an older module serves these calls only there.
 */
static int open_device(void)
{
	int fd = xrma_fd(), error = fd < 0 ? -fd : ENODEV;

	if (fd < 0 || ioctl(fd, XPMEM_IOC_DETACH, &nowhere)) {
		fd = open(XPMEM_DEVICE_PATH, O_RDWR | O_CLOEXEC);
		if (fd < 0) {
			errno = error;
			return -1;
		}
		atomic_store(&own_fd, fd);
	}
	atomic_store(&device_fd, fd);
	return fd;
}

static int call(unsigned long request, void *argument)
{
	int fd = atomic_load(&device_fd);

	if (fd >= 0) {
		if (!ioctl(fd, request, argument))
			return 0;
		/* A child of _Fork() or clone(), or a daemon that closed every descriptor */
		if (errno != XPMEM_ERRNO_NOPROC && errno != EBADF && errno != ENOTTY)
			return -1;
		/* The number may be the application's by now, so no fork may close it. */
		atomic_compare_exchange_strong(&own_fd, &fd, -1);
	}
	fd = open_device();
	return fd < 0 ? -1 : ioctl(fd, request, argument);
}

int xpmem_init(void)
{
	return call(XPMEM_IOC_DETACH, &nowhere);
}

/* UCX takes a result of 0 or more to mean that the module is there. */
int xpmem_version(void)
{
	return xpmem_init() ? -1 : XPMEM_INTERFACE_VERSION;
}

xpmem_segid_t xpmem_make(void *vaddr, size_t size, int permit_type, void *permit_value)
{
	struct xpmem_ioc_make make = {
		.address = (uintptr_t)vaddr,
		.length = size,
		.permit_type = permit_type,
		.mode = (uintptr_t)permit_value,
	};

	return call(XPMEM_IOC_MAKE, &make) ? -1 : make.out_segment;
}

int xpmem_remove(xpmem_segid_t segid)
{
	return call(XPMEM_IOC_REMOVE, &segid);
}

xpmem_apid_t xpmem_get(xpmem_segid_t segid, int flags, int permit_type, void *permit_value)
{
	struct xpmem_ioc_get get = {
		.segment = segid,
		.access = flags,
		.permit_type = permit_type,
	};

	/* Clients pass NULL or a mode here, and XPMEM ignores both. */
	(void)permit_value;
	return call(XPMEM_IOC_GET, &get) ? -1 : get.out_permit;
}

int xpmem_release(xpmem_apid_t apid)
{
	return call(XPMEM_IOC_RELEASE, &apid);
}

void *xpmem_attach(struct xpmem_addr addr, size_t size, void *vaddr)
{
	struct xpmem_ioc_attach attach = {
		.permit = addr.apid,
		.offset = addr.offset,
		.length = size,
		.address = (uintptr_t)vaddr,
	};

	return call(XPMEM_IOC_ATTACH, &attach) ? MAP_FAILED : (void *)(uintptr_t)attach.address;
}

int xpmem_detach(void *vaddr)
{
	uint64_t address = (uintptr_t)vaddr;

	return call(XPMEM_IOC_DETACH, &address);
}
