// SPDX-License-Identifier: MIT
#include "arguments.h"
#include "module/helpers/helpers.h"

static void assert_device(const char *path, int type, bool (*is_covered)(unsigned long request))
{
	int fd;

	ASSERT_SYS(fd = open(path, O_RDWR));
	for (int number = 0; number < 1 << _IOC_NRBITS; number++)
		if (SYS_RESULT(ioctl(fd, _IO(type, number), NULL)) != -ENOTTY &&
		    !is_covered(_IO(type, number)))
			ck_abort_msg("nothing tries ioctl %d of %s", number, path);
	close(fd);
}

void assert_every_ioctl(bool (*is_covered)(unsigned long request))
{
	assert_device(XRMA_DEVICE_PATH, XRMA_IOC_TYPE, is_covered);
	assert_device(XPMEM_DEVICE, 'x', is_covered);
}
