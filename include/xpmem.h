/* SPDX-License-Identifier: MIT */
/*
 * XPMEM's programming interface, served by xrma. Link with -lxpmem.
 *
 * A call that fails returns -1 and sets errno; xrma_strerror() explains it.
 */
#ifndef XPMEM_H
#define XPMEM_H

#include <linux/types.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A segment and a permit. Both are positive when valid. */
typedef __s64 xpmem_segid_t;
typedef __s64 xpmem_apid_t;

/* A place in a segment */
struct xpmem_addr {
	xpmem_apid_t apid;
	off_t offset;
};

/* With address 0, makes a segment of the whole address space. */
#define XPMEM_MAXADDR_SIZE ((size_t)-1)

/* From /dev/xpmem, for an inherited descriptor. This library never gives it. */
#define XPMEM_ERRNO_NOPROC 2004

/* xpmem_get() takes one of these, or 0 for as much as the mode allows. */
#define XPMEM_RDONLY 0x1
#define XPMEM_RDWR 0x2

/* The one permit type. Its value is a file mode, cast to a pointer. */
enum {
	XPMEM_PERMIT_MODE = 0x1
};

/* Opens the device now. Optional: every other call does so when needed. */
int xpmem_init(void);

/* The XPMEM release whose interface this is, as 0xMmppp. */
int xpmem_version(void);

xpmem_segid_t xpmem_make(void *vaddr, size_t size, int permit_type, void *permit_value);
int xpmem_remove(xpmem_segid_t segid);

xpmem_apid_t xpmem_get(xpmem_segid_t segid, int flags, int permit_type, void *permit_value);
int xpmem_release(xpmem_apid_t apid);

/* A vaddr other than NULL replaces what is mapped there. Fails with (void *)-1. */
void *xpmem_attach(struct xpmem_addr addr, size_t size, void *vaddr);
int xpmem_detach(void *vaddr);

#ifdef __cplusplus
}
#endif

#endif /* XPMEM_H */
