// SPDX-License-Identifier: GPL-2.0-only
/*
 * XPMEM's rules, in terms of xrma's objects: the one implementation, behind
 * XPMEM's own libraries on /dev/xpmem and behind ours on either device.
 * docs/abi.md lists where they differ from XPMEM's.
 */
#include <linux/module.h>
#include <linux/uaccess.h>
#include <uapi/xpmem_ioctl.h>

#include "module.h"

/* As in <xpmem.h> */
#define XPMEM_MAXADDR_SIZE	U64_MAX
#define XPMEM_PERMIT_MODE	1
#define XPMEM_RDONLY		1
#define XPMEM_RDWR		2
/* Tells a forked child's library to open the device anew. */
#define XPMEM_ERRNO_NOPROC	2004

/* XPMEM's ids are short, and clients count on two of them fitting in 30 bytes as hex strings. */
#define XPMEM_ID_BITS		56

static int xpmem_make(struct xrma_space *space, struct xpmem_ioc_make __user *user)
{
	struct xrma_ioc_make request = {};
	struct xpmem_ioc_make args;
	int err;

	if (copy_from_user(&args, user, sizeof(args)))
		return -EFAULT;
	if (args.permit_type != XPMEM_PERMIT_MODE || args.mode > 0777)
		return -EINVAL;

	request.address = args.address;
	request.mode = args.mode;
	if (args.length != XPMEM_MAXADDR_SIZE)
		request.length = args.length;
	else if (args.address)
		request.length = TASK_SIZE_MAX - args.address;
	else
		request.flags = XRMA_MAKE_WHOLE;
	err = xrma_segment_make(space, &request, XPMEM_ID_BITS, args.out_segment);
	if (!err && put_user(request.out_segment, &user->out_segment)) {
		xrma_segment_remove(space, request.out_segment);
		return -EFAULT;
	}
	return err;
}

static int xpmem_get(struct xrma_space *space, struct xpmem_ioc_get __user *user)
{
	struct xrma_ioc_get request = {};
	struct xpmem_ioc_get args;
	int err;

	if (copy_from_user(&args, user, sizeof(args)))
		return -EFAULT;
	if (args.segment <= 0 || args.permit_type != XPMEM_PERMIT_MODE ||
	    (args.access && args.access != XPMEM_RDONLY && args.access != XPMEM_RDWR))
		return -EINVAL;

	request.segment = args.segment;
	request.flags = args.access == XPMEM_RDONLY ? 0 : XRMA_GET_WRITE;
	err = xrma_permit_issue(space, &request, XPMEM_ID_BITS);
	/* With neither flag, XPMEM checks for reading and grants writing. We grant what is allowed. */
	if (err == -EACCES && !args.access) {
		request.flags = 0;
		err = xrma_permit_issue(space, &request, XPMEM_ID_BITS);
	}
	if (!err && put_user(request.out_permit, &user->out_permit)) {
		xrma_permit_release(space, request.out_permit);
		return -EFAULT;
	}
	return err;
}

static int xpmem_attach(struct xrma_space *space, struct xpmem_ioc_attach __user *user)
{
	struct xrma_ioc_attach request = {};
	struct xpmem_ioc_attach args;
	int err;

	if (copy_from_user(&args, user, sizeof(args)))
		return -EFAULT;
	if (args.permit <= 0 || args.offset < 0 || args.address >= TASK_SIZE_MAX)
		return -EINVAL;

	request.permit = args.permit;
	request.offset = args.offset;
	request.length = args.length;
	request.address = args.address;
	request.flags = args.address ? XRMA_ATTACH_FIXED | XRMA_ATTACH_REPLACE : 0;
	err = xrma_attach(space, &request);
	if (!err && put_user(request.out_address, &user->address)) {
		xrma_detach(space, request.out_address);
		return -EFAULT;
	}
	if (err == -ERANGE)
		return -EINVAL;
	return err == -EIDRM ? -ENOENT : err;
}

/* Remove, release and detach, whose argument is one number */
static int xpmem_end(struct xrma_space *space, unsigned int command, s64 __user *user)
{
	s64 value;
	int err;

	if (get_user(value, user))
		return -EFAULT;
	if (command == XPMEM_IOC_DETACH) {
		err = xrma_detach(space, value);
		/* Clients detach what their release has already unmapped. */
		return err == -ENOENT ? 0 : err;
	}
	if (value <= 0)
		return -EINVAL;
	if (command == XPMEM_IOC_REMOVE)
		return xrma_segment_remove(space, value);
	return xrma_permit_release(space, value);
}

/* The calls that both devices serve */
long xrma_xpmem_call(struct file *file, unsigned int command, void __user *user)
{
	struct xrma_space *space = xrma_space_of(file);

	if (command < XPMEM_IOC_MAKE || command > XPMEM_IOC_FORK_END)
		return -ENOTTY;
	if (!space)
		return -XPMEM_ERRNO_NOPROC;

	switch (command) {
	case XPMEM_IOC_MAKE:
		return xpmem_make(space, user);
	case XPMEM_IOC_GET:
		return xpmem_get(space, user);
	case XPMEM_IOC_ATTACH:
		return xpmem_attach(space, user);
	case XPMEM_IOC_FORK_BEGIN:
	case XPMEM_IOC_FORK_END:
		/* XPMEM drops its pins around a fork; the notifier needs no such help. */
		return 0;
	default:
		return xpmem_end(space, command, user);
	}
}

static long xpmem_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	if (command == XPMEM_IOC_VERSION)
		return XPMEM_INTERFACE_VERSION;
	return xrma_xpmem_call(file, command, (void __user *)argument);
}

static const struct file_operations xpmem_fops = {
	.owner = THIS_MODULE,
	.open = xrma_proc_open,
	.flush = xrma_proc_flush,
	.release = xrma_proc_release,
	.unlocked_ioctl = xpmem_ioctl,
	.poll = xrma_file_poll,
	.show_fdinfo = xrma_show_fdinfo,
};

struct miscdevice xrma_xpmem_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "xpmem",
	.fops = &xpmem_fops,
	.mode = 0666,
};
