// SPDX-License-Identifier: GPL-2.0-only
/* /dev/xpmem: the front end for programs that bring XPMEM's own library. */
#include <linux/module.h>
#include <linux/uaccess.h>

#include "module.h"

#define XPMEM_IOC_VERSION	_IO('x', 0)
#define XPMEM_IOC_MAKE		_IO('x', 1)
#define XPMEM_IOC_REMOVE	_IO('x', 2)
#define XPMEM_IOC_GET		_IO('x', 3)
#define XPMEM_IOC_RELEASE	_IO('x', 4)
#define XPMEM_IOC_ATTACH	_IO('x', 5)
#define XPMEM_IOC_DETACH	_IO('x', 6)
#define XPMEM_IOC_FORK_BEGIN	_IO('x', 7)
#define XPMEM_IOC_FORK_END	_IO('x', 8)

#define XPMEM_VERSION		0x27004
#define XPMEM_ALL_ADDRESSES	U64_MAX
#define XPMEM_PERMIT_MODE	1
#define XPMEM_READ_ONLY		1
#define XPMEM_READ_WRITE	2
/* Tells a forked child's library to open the device anew. */
#define XPMEM_ENOPROC		2004

struct xpmem_make {
	u64 address;
	u64 length;
	s32 permit_type;
	u64 mode;
	u64 out_segment;
};

struct xpmem_get {
	s64 segment;
	s32 access;
	s32 permit_type;
	u64 mode;
	u64 out_permit;
};

struct xpmem_attach {
	s64 permit;
	s64 offset;
	u64 length;
	u64 address;
	s32 unused[2];
};

static int make(struct xrma_space *space, struct xpmem_make __user *user)
{
	struct xpmem_make args;
	u32 flags = 0;
	u64 id;
	int err;

	if (copy_from_user(&args, user, sizeof(args)))
		return -EFAULT;
	if (args.permit_type != XPMEM_PERMIT_MODE || args.mode > 0777)
		return -EINVAL;
	if (args.length == XPMEM_ALL_ADDRESSES) {
		flags = args.address ? 0 : XRMA_MAKE_WHOLE;
		args.length = args.address ? TASK_SIZE_MAX - args.address : 0;
	}

	err = xrma_segment_make(space, args.address, args.length, args.mode, flags, &id);
	if (!err && put_user(id, &user->out_segment)) {
		xrma_segment_remove(space, id);
		return -EFAULT;
	}
	return err;
}

static int get(struct xrma_space *space, struct xpmem_get __user *user)
{
	struct xrma_ioc_get request = {};
	struct xpmem_get args;
	int err;

	if (copy_from_user(&args, user, sizeof(args)))
		return -EFAULT;
	if (args.segment <= 0 || args.permit_type != XPMEM_PERMIT_MODE ||
	    (args.access != XPMEM_READ_ONLY && args.access != XPMEM_READ_WRITE))
		return -EINVAL;

	request.segment = args.segment;
	request.flags = args.access == XPMEM_READ_WRITE ? XRMA_GET_WRITE : 0;
	err = xrma_permit_issue(space, &request, XRMA_ID_BITS);
	if (!err && put_user(request.out_permit, &user->out_permit)) {
		xrma_permit_release(space, request.out_permit);
		return -EFAULT;
	}
	return err;
}

static int attach(struct xrma_space *space, struct xpmem_attach __user *user)
{
	struct xrma_ioc_attach request = {};
	struct xpmem_attach args;
	int err;

	if (copy_from_user(&args, user, sizeof(args)))
		return -EFAULT;
	if (args.permit <= 0 || args.offset < 0)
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

/* The calls whose argument is one number. */
static int end(struct xrma_space *space, unsigned int command, s64 __user *user)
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

static long xpmem_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct xrma_space *space = xrma_space_of(file);
	void __user *user = (void __user *)argument;

	if (command < XPMEM_IOC_VERSION || command > XPMEM_IOC_FORK_END)
		return -ENOTTY;
	if (command == XPMEM_IOC_VERSION)
		return XPMEM_VERSION;
	if (!space)
		return -XPMEM_ENOPROC;

	switch (command) {
	case XPMEM_IOC_MAKE:
		return make(space, user);
	case XPMEM_IOC_GET:
		return get(space, user);
	case XPMEM_IOC_ATTACH:
		return attach(space, user);
	case XPMEM_IOC_FORK_BEGIN:
	case XPMEM_IOC_FORK_END:
		/* XPMEM drops its pins around a fork; the notifier needs no such help. */
		return 0;
	default:
		return end(space, command, user);
	}
}

static const struct file_operations xpmem_fops = {
	.owner = THIS_MODULE,
	.open = xrma_file_open,
	.release = xrma_file_release,
	.unlocked_ioctl = xpmem_ioctl,
	.poll = xrma_file_poll,
};

struct miscdevice xrma_xpmem_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "xpmem",
	.fops = &xpmem_fops,
	.mode = 0666,
};
