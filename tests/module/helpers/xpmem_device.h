/* SPDX-License-Identifier: MIT */
/* XPMEM's calls, made the way that a client's own copy of libxpmem makes them. */
#ifndef TESTS_MODULE_XPMEM_DEVICE_H
#define TESTS_MODULE_XPMEM_DEVICE_H

#include <sys/ioctl.h>
#include <xpmem.h>

#define XPMEM_DEVICE "/dev/xpmem"

enum {
	XPMEM_CMD_VERSION = _IO('x', 0),
	XPMEM_CMD_MAKE,
	XPMEM_CMD_REMOVE,
	XPMEM_CMD_GET,
	XPMEM_CMD_RELEASE,
	XPMEM_CMD_ATTACH,
	XPMEM_CMD_DETACH,
};

struct xpmem_calls {
	int (*version)(void);
	xpmem_segid_t (*make)(void *address, size_t size, int permit_type, void *mode);
	int (*remove)(xpmem_segid_t segid);
	xpmem_apid_t (*get)(xpmem_segid_t segid, int access, int permit_type, void *mode);
	int (*release)(xpmem_apid_t apid);
	void *(*attach)(struct xpmem_addr from, size_t size, void *address);
	int (*detach)(void *address);
};

extern const struct xpmem_calls through_device;

#endif /* TESTS_MODULE_XPMEM_DEVICE_H */
