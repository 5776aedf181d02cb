// SPDX-License-Identifier: GPL-2.0-only
/* Stands for another driver that has taken the name /dev/xpmem. It serves no ioctl. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

static const struct file_operations holder_operations = {
	.owner = THIS_MODULE,
};

static struct miscdevice holder = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "xpmem",
	.fops = &holder_operations,
};
module_misc_device(holder);

MODULE_DESCRIPTION("Holds the name /dev/xpmem, for a test");
MODULE_LICENSE("GPL");
