// SPDX-License-Identifier: MIT
/* libxpmem: XPMEM's calls in terms of libxrma's. */
#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>

#include <xpmem.h>
#include <xrma.h>

/* 2.7.4 */
#define XPMEM_INTERFACE_VERSION 0x27004

static int fail(int error)
{
	errno = -error;
	return -1;
}

static int finish(int error)
{
	return error < 0 ? fail(error) : 0;
}

int xpmem_init(void)
{
	return finish(xrma_fd());
}

/* UCX takes a result of 0 or more to mean that the module is there. */
int xpmem_version(void)
{
	return xpmem_init() ? -1 : XPMEM_INTERFACE_VERSION;
}

xpmem_segid_t xpmem_make(void *vaddr, size_t size, int permit_type, void *permit_value)
{
	bool whole = !vaddr && size == XPMEM_MAXADDR_SIZE;
	uintptr_t mode = (uintptr_t)permit_value;
	uint64_t segment;
	int error;

	if (permit_type != XPMEM_PERMIT_MODE || mode > 0777)
		return fail(-EINVAL);
	error = xrma_make(vaddr, whole ? 0 : size, (unsigned int)mode, whole ? XRMA_MAKE_WHOLE : 0,
			  &segment);
	return error ? fail(error) : (xpmem_segid_t)segment;
}

int xpmem_remove(xpmem_segid_t segid)
{
	return finish(segid > 0 ? xrma_remove((uint64_t)segid) : -EINVAL);
}

xpmem_apid_t xpmem_get(xpmem_segid_t segid, int flags, int permit_type, void *permit_value)
{
	uint64_t permit;
	int error;

	/* Clients pass NULL or a mode here, and XPMEM ignores both. */
	(void)permit_value;
	if (segid <= 0 || permit_type != XPMEM_PERMIT_MODE ||
	    (flags != XPMEM_RDONLY && flags != XPMEM_RDWR))
		return fail(-EINVAL);
	error = xrma_get((uint64_t)segid, flags == XPMEM_RDWR ? XRMA_GET_WRITE : 0, &permit, NULL);
	return error ? fail(error) : (xpmem_apid_t)permit;
}

int xpmem_release(xpmem_apid_t apid)
{
	return finish(apid > 0 ? xrma_release((uint64_t)apid) : -EINVAL);
}

void *xpmem_attach(struct xpmem_addr addr, size_t size, void *vaddr)
{
	uint64_t permit = (uint64_t)addr.apid, offset = (uint64_t)addr.offset;
	void *address = NULL;
	int error;

	if (addr.apid <= 0 || addr.offset < 0)
		error = -EINVAL;
	else if (vaddr)
		error = xrma_attach_at(permit, offset, size, XRMA_ATTACH_REPLACE, vaddr, &address);
	else
		error = xrma_attach(permit, offset, size, 0, &address);
	return finish(error) ? MAP_FAILED : address;
}

int xpmem_detach(void *vaddr)
{
	int error = xrma_detach(vaddr);

	/* Clients detach after a release, which has unmapped the attachment already. */
	return finish(error == -ENOENT ? 0 : error);
}
