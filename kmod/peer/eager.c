// SPDX-License-Identifier: GPL-2.0-only
/* Mapping a small attachment as it is made, which saves its one fault. */
#include "base/tables.h"
#include "peer/peer.h"

static void map_resident(struct xrma_attachment *attachment, struct vm_area_struct *vma, pmd_t *pmd)
{
	struct xrma_span span = {
		.address = attachment->source.start,
		.window = xrma_window_bounds(vma, attachment->source.start, PMD_SIZE),
		.guessed = true,
	}, to_cache;

	span.no_chunk = xrma_cache_lacks_chunk(&attachment->owner->cache, span.address);
	if (!span.no_chunk && xrma_install(vma, pmd, &span, NULL, false) != XRMA_NOT_CACHED)
		return;
	to_cache = span;
	to_cache.window = xrma_window_to_cache(attachment, &span);
	if (xrma_snapshot(attachment->owner, &to_cache, false) == XRMA_DONE)
		xrma_install(vma, pmd, &span, NULL, false);
}

/* This waits for no mmap lock, and cannot fail: what it leaves out is left to a fault. */
void xrma_eager_map(struct xrma_attachment *attachment)
{
	struct xrma_space *peer = attachment->permit->peer;
	struct vm_area_struct *vma;

	if (xrma_range_length(attachment->source) > XRMA_BLOCK_SIZE ||
	    xrma_trial_try_begin(attachment))
		return;

	if (!mmap_read_trylock(peer->mm))
		return;
	/* Another thread may have unmapped or protected it already. */
	vma = xrma_attachment_vma(attachment);
	if (vma && (vma->vm_flags & VM_READ)) {
		pmd_t *pmd = xrma_find_pmd(peer->mm, vma->vm_start);

		if (pmd)
			map_resident(attachment, vma, pmd);
	}
	mmap_read_unlock(peer->mm);
}
