/* SPDX-License-Identifier: GPL-2.0-only */
/* How a step on the way to an owner's page turned out. */
#ifndef XRMA_RESULT_H
#define XRMA_RESULT_H

#include <linux/errno.h>
#include <linux/types.h>

enum xrma_result {
	XRMA_DONE,

	/* Not yet. The caller has a step to take, and then tries again. */
	XRMA_NOT_CACHED,	/* look at the owner's page tables */
	XRMA_NOT_RESIDENT,	/* the page has to be faulted in, which may take long */
	XRMA_OWNER_BUSY,	/* the trylock of the owner's mmap lock failed */
	XRMA_CHANGING,		/* an invalidation of the page may not have ended */
	XRMA_CHANGED,		/* one came in between */
	XRMA_NO_TABLE,		/* the peer has no page table there */
	XRMA_IN_THE_WAY,	/* it has a mapping that cannot be made writable in place */
	XRMA_OTHER_VMA,		/* a failed mremap() left two VMAs, and the other is armed */
	XRMA_BUFFER_ABSENT,	/* a copy's local page has to be faulted in */

	/* Final */
	XRMA_GONE,		/* the segment or the permit has ended */
	XRMA_HOLE,		/* the owner has nothing mapped there */
	XRMA_DENIED,		/* its protection, or its kind of memory */
	XRMA_BAD_BACKING,	/* past a file's end, an I/O error, poison */
	XRMA_BAD_BUFFER,	/* a copy's local address */
	XRMA_NO_MEMORY,
	XRMA_KILLED,
};

static inline bool xrma_may_pass(enum xrma_result result)
{
	return result != XRMA_DONE && result < XRMA_GONE;
}

/* What a caller of an ioctl is told */
static inline int xrma_result_errno(enum xrma_result result)
{
	switch (result) {
	case XRMA_DONE:
		return 0;
	case XRMA_GONE:
		return -EIDRM;
	case XRMA_HOLE:
	case XRMA_DENIED:
	case XRMA_BAD_BACKING:
		return -ENXIO;
	case XRMA_BAD_BUFFER:
		return -EFAULT;
	case XRMA_NO_MEMORY:
		return -ENOMEM;
	case XRMA_KILLED:
		return -EINTR;
	default:
		return -EAGAIN;
	}
}

#endif /* XRMA_RESULT_H */
