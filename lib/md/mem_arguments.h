/* SPDX-License-Identifier: MIT */
/* What a registration may ask for. The bridge holds to it even without a memory domain. */
#ifndef XRMA_LIB_MEM_ARGUMENTS_H
#define XRMA_LIB_MEM_ARGUMENTS_H

#include <errno.h>
#include <sys/param.h>

#include <xrma/md.h>

#define PIN_FLAGS (XRMA_MEM_PIN_TRY | XRMA_MEM_PIN_YES | XRMA_MEM_PIN_NO)

static inline int check_mem_flags(unsigned int flags)
{
	if (flags & ~(XRMA_MEM_ISOLATED | XRMA_MEM_READ_ONLY | XRMA_MEM_FIXED | PIN_FLAGS))
		return -EOPNOTSUPP;
	/* It is for allocators, which take it out first. */
	if (flags & XRMA_MEM_FIXED)
		return -EINVAL;
	/* The process-wide segment is writable, so read-only would be a false promise. */
	if ((flags & XRMA_MEM_READ_ONLY) && !(flags & XRMA_MEM_ISOLATED))
		return -EINVAL;
	return powerof2(flags & PIN_FLAGS) ? 0 : -EINVAL;
}

static inline int check_registration(const void *address, size_t length, unsigned int flags)
{
	if ((!address && length) || length > XRMA_WHOLE_LENGTH ||
	    (uintptr_t)address > XRMA_WHOLE_LENGTH - length)
		return -EINVAL;
	return check_mem_flags(flags);
}

#endif /* XRMA_LIB_MEM_ARGUMENTS_H */
