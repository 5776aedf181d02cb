// SPDX-License-Identifier: MIT
/* Stops itself if it runs setuid and the xrma descriptor on its standard input is refused. */
#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <xrma/abi.h>

int main(void)
{
	struct xrma_ioc_make make = { sizeof(make), XRMA_MAKE_WHOLE, .mode = 0666 };

	if (getuid() == geteuid())
		return 1;
	if (!ioctl(STDIN_FILENO, XRMA_IOC_MAKE, &make) || errno != EBADFD)
		return 2;
	return raise(SIGSTOP);
}
