// SPDX-License-Identifier: GPL-2.0-only
/* A module that only warns, to show that the guest runner notices. */
#include <linux/module.h>

static int __init warns_init(void)
{
	WARN(1, "on purpose\n");
	return 0;
}
module_init(warns_init);

MODULE_DESCRIPTION("Warns when it is loaded");
MODULE_LICENSE("GPL");
