/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* XPMEM's ioctls, as the module and libxpmem use them. Not installed. */
#ifndef _UAPI_XPMEM_IOCTL_H
#define _UAPI_XPMEM_IOCTL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define XPMEM_DEVICE_PATH "/dev/xpmem"

/* 2.7.4 */
#define XPMEM_INTERFACE_VERSION 0x27004

/* /dev/xrma serves all of these but the first. */
#define XPMEM_IOC_VERSION    _IO('x', 0) /* no argument; returns it */
#define XPMEM_IOC_MAKE	     _IO('x', 1) /* xpmem_ioc_make */
#define XPMEM_IOC_REMOVE     _IO('x', 2) /* __s64: a segment */
#define XPMEM_IOC_GET	     _IO('x', 3) /* xpmem_ioc_get */
#define XPMEM_IOC_RELEASE    _IO('x', 4) /* __s64: a permit */
#define XPMEM_IOC_ATTACH     _IO('x', 5) /* xpmem_ioc_attach */
#define XPMEM_IOC_DETACH     _IO('x', 6) /* __u64: an address */
#define XPMEM_IOC_FORK_BEGIN _IO('x', 7) /* no argument */
#define XPMEM_IOC_FORK_END   _IO('x', 8) /* no argument */

struct xpmem_ioc_make {
	__u64 address;
	__u64 length;
	__s32 permit_type;
	__u64 mode;
	__s64 out_segment;
};

struct xpmem_ioc_get {
	__s64 segment;
	__s32 access;
	__s32 permit_type;
	__u64 unused;
	__s64 out_permit;
};

struct xpmem_ioc_attach {
	__s64 permit;
	__s64 offset;
	__u64 length;
	__u64 address; /* in, or 0 for any; and out */
	__s32 unused[2];
};

#endif /* _UAPI_XPMEM_IOCTL_H */
