// SPDX-License-Identifier: MIT
/*
 * The process's descriptor and status page. Both are made on first use and
 * published by compare-and-swap, so there is no lock for a child to inherit.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <xrma.h>

#include "device.h"

static atomic_int device_fd = -1;
static _Atomic(struct xrma_status *) status_page;

static void forget_parent(void)
{
	int fd = atomic_exchange(&device_fd, -1);

	if (fd >= 0)
		close(fd);
	atomic_store(&status_page, NULL);
}

/* If this fails, a child still recovers: see xrma_ioctl(). */
__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_parent);
}

/*
 * Replace @stale, which is -1 at first. It is not closed: another thread may be
 * about to use it, or it may have become one of the application's.
 */
static int open_device(int stale)
{
	int fd = open(XRMA_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0) {
		/* ENOENT and EACCES mean something else to our callers. */
		if (errno == ENOENT || errno == ENXIO)
			return -ENODEV;
		return errno == EACCES ? -EPERM : -errno;
	}
	if (atomic_compare_exchange_strong(&device_fd, &stale, fd))
		return fd;
	close(fd);
	return stale;
}

int xrma_ioctl(unsigned long request, void *argument)
{
	int fd = atomic_load(&device_fd);

	if (fd >= 0) {
		if (!ioctl(fd, request, argument))
			return 0;
		if (errno != EBADFD && errno != EBADF)
			return -errno;
		/* A child of _Fork() or clone(), or a daemon that closed every descriptor. */
		atomic_store(&status_page, NULL);
	}
	fd = open_device(fd);
	if (fd < 0)
		return fd;
	return ioctl(fd, request, argument) ? -errno : 0;
}

/* Make sure that the descriptor is open, and is this process's own. */
static int claim_device(void)
{
	struct xrma_ioc_query query = { .size = sizeof(query) };

	return xrma_ioctl(XRMA_IOC_QUERY, &query);
}

int xrma_fd(void)
{
	int error = claim_device();

	return error ? error : atomic_load(&device_fd);
}

int xrma_status_page(const volatile struct xrma_status **status)
{
	struct xrma_ioc_map_status map = { .size = sizeof(map) };
	struct xrma_status *page, *mapped;
	int error;

	if (!status)
		return -EFAULT;
	error = claim_device();
	if (error)
		return error;

	page = atomic_load(&status_page);
	if (!page) {
		error = xrma_ioctl(XRMA_IOC_MAP_STATUS, &map);
		if (error)
			return error;
		mapped = (struct xrma_status *)(uintptr_t)map.out_address;
		if (atomic_compare_exchange_strong(&status_page, &page, mapped))
			page = mapped;
		else
			munmap(mapped, sizeof(*mapped));
	}
	*status = page;
	return 0;
}
