// SPDX-License-Identifier: MIT
#include "helpers.h"
#include "xpmem_device.h"

/* Padding and unused fields hold garbage, as they do on a client's stack. */
#define GARBAGE(argument) memset(&(argument), 0xa5, sizeof(argument))

static int call(unsigned long request, void *argument)
{
	static int fd = -1;
	int result = fd < 0 ? -1 : ioctl(fd, request, argument);

	if (fd < 0 || (result < 0 && errno == XPMEM_ERRNO_NOPROC)) {
		ASSERT_SYS(fd = open(XPMEM_DEVICE, O_RDWR | O_CLOEXEC));
		result = ioctl(fd, request, argument);
	}
	return result;
}

static int device_version(void)
{
	return call(XPMEM_CMD_VERSION, NULL);
}

static xpmem_segid_t device_make(void *address, size_t size, int permit_type, void *mode)
{
	struct {
		void *address;
		size_t size;
		int permit_type;
		void *mode;
		xpmem_segid_t segid;
	} make;

	GARBAGE(make);
	make.address = address;
	make.size = size;
	make.permit_type = permit_type;
	make.mode = mode;
	return call(XPMEM_CMD_MAKE, &make) ? -1 : make.segid;
}

static int device_remove(xpmem_segid_t segid)
{
	return call(XPMEM_CMD_REMOVE, &segid);
}

static xpmem_apid_t device_get(xpmem_segid_t segid, int access, int permit_type, void *mode)
{
	struct {
		xpmem_segid_t segid;
		int access;
		int permit_type;
		void *mode;
		xpmem_apid_t apid;
	} get = { segid, access, permit_type, mode, -1 };

	return call(XPMEM_CMD_GET, &get) ? -1 : get.apid;
}

static int device_release(xpmem_apid_t apid)
{
	return call(XPMEM_CMD_RELEASE, &apid);
}

static void *device_attach(struct xpmem_addr from, size_t size, void *address)
{
	struct {
		struct xpmem_addr from;
		size_t size;
		void *address;
		int fd;
		int flags;
	} map;

	GARBAGE(map);
	map.from = from;
	map.size = size;
	map.address = address;
	return call(XPMEM_CMD_ATTACH, &map) ? MAP_FAILED : map.address;
}

static int device_detach(void *address)
{
	return call(XPMEM_CMD_DETACH, &address);
}

const struct xpmem_calls through_device = {
	device_version, device_make,   device_remove, device_get,
	device_release, device_attach, device_detach,
};
