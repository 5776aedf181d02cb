// SPDX-License-Identifier: MIT
/* The slow halves of completion.h */
#include <stdio.h>

#include "core/objects.h"

bool xfi_cq_grow(struct xfi_cq *cq)
{
	struct xfi_completion *ring = reallocarray(cq->ring, 2 * cq->capacity, sizeof(*ring));

	if (!ring) {
		XFI_WARN(FI_LOG_CQ, "out of memory: a completion is lost\n");
		cq->overrun = true;
		return false;
	}
	/* With a copy in each half, every position finds its entry under the wider mask. */
	memcpy(ring + cq->capacity, ring, cq->capacity * sizeof(*ring));
	cq->ring = ring;
	cq->capacity *= 2;
	return true;
}

/* For the strerror calls, which get the positive number of an error entry */
const char *xfi_describe_error(int prov_errno, char *buffer, size_t size)
{
	const char *text;

	switch (prov_errno) {
	case FI_ECONNRESET:
		text = "The peer has closed its endpoint or died";
		break;
	case FI_EKEYREJECTED:
		text = "The target has no open memory region with this key";
		break;
	case FI_EACCES:
		text = "The access is outside the memory region's range or rights";
		break;
	case FI_EFAULT:
		text = "A buffer is not mapped, or does not allow this access";
		break;
	default:
		text = fi_strerror(prov_errno);
	}
	if (!buffer || !size)
		return text;
	(void)snprintf(buffer, size, "%s", text);
	return buffer;
}
