/* SPDX-License-Identifier: MIT */
/* Atomic operations on arrays of elements, by the CPU's own atomic instructions */
#ifndef XFI_ARITHMETIC_H
#define XFI_ARITHMETIC_H

#include "core/objects.h"

/* Each array is NULL if the operation has no use for it, and needs no alignment. */
struct xfi_operands {
	enum fi_op op;
	const char *operand;
	const char *compare;
	char *result;
};

struct xfi_datatype {
	size_t size;
	uint32_t ops; /* a bit for each enum fi_op that it supports */
	/* Takes a struct xfi_operands, and moves its arrays on by `length` bytes. */
	void (*apply)(void *operands, char *target, size_t length);
};

/* Wider types would need a lock, which an initiator could hold while it is stopped. */
extern const struct xfi_datatype xfi_datatypes[FI_DOUBLE + 1];

#endif /* XFI_ARITHMETIC_H */
