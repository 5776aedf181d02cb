// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdio.h>

#include "injector.h"
#include "support/support.h"

#define DEBUGFS "/sys/kernel/debug/"

bool injector_prepare(void)
{
	if (access(DEBUGFS "failslab", F_OK))
		return false;
	/* By default only atomic allocations of several pages count. */
	change_setting(DEBUGFS "failslab/ignore-gfp-wait", "N");
	change_setting(DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N");
	change_setting(DEBUGFS "fail_page_alloc/ignore-gfp-highmem", "N");
	change_setting(DEBUGFS "fail_page_alloc/min-order", "0");
	change_setting(DEBUGFS "failslab/verbose", "0");
	change_setting(DEBUGFS "fail_page_alloc/verbose", "0");
	change_setting(DEBUGFS "fail_usercopy/verbose", "0");
	return true;
}

int injector_open(void)
{
	return open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
}

void injector_arm(int injector, unsigned int nth)
{
	char text[16];

	ASSERT_SYS(pwrite(injector, text, snprintf(text, sizeof(text), "%u", nth), 0));
}

/* The injector may still be armed, and then strikes one of these very calls. */
bool injector_disarm(int injector)
{
	char left[16];

	if (pread(injector, left, sizeof(left), 0) > 0 && left[0] == '0')
		return true;
	if (pwrite(injector, "0", 1, 0) != 1)
		ASSERT_SYS(pwrite(injector, "0", 1, 0));
	return false;
}
