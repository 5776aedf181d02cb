// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mapping a small attachment as it is made, which saves its one fault. That pays
 * only for a peer that touches nearly all of them, so each peer has a score. It
 * comes from trials: attachments that are left to fault, to see whether they do.
 */
#include <linux/hash.h>

#include "base/tables.h"
#include "peer/peer.h"

/* Mapping and zapping in vain costs about as much as this many faults. */
#define WASTE 4
/* While it pays, one in 16 is a trial. A hash picks it, so as not to keep step with a loop. */
#define TRIAL_HASH_BITS 4

static void add_to_score(struct xrma_space *peer, int change)
{
	int score = READ_ONCE(peer->eager_score) + change;

	WRITE_ONCE(peer->eager_score, clamp(score, -2 * WASTE, WASTE));
}

/* No fault tells of an attachment that is never touched, so each counts as that at first. */
static void begin_trial(struct xrma_attachment *attachment)
{
	add_to_score(attachment->permit->peer, -WASTE);
	WRITE_ONCE(attachment->on_trial, true);
}

/* At its first fault. Nothing is faulted in eagerly, so only a resident page is a gain. */
void xrma_eager_end_trial(struct xrma_attachment *attachment, bool was_resident)
{
	WRITE_ONCE(attachment->on_trial, false);
	if (was_resident)
		add_to_score(attachment->permit->peer, WASTE + 1);
}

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

	lockdep_assert_held(&peer->map_lock);

	if (xrma_range_length(attachment->source) > XRMA_BLOCK_SIZE)
		return;
	if (READ_ONCE(peer->eager_score) <= 0 || !hash_32(++peer->eager_count, TRIAL_HASH_BITS)) {
		begin_trial(attachment);
		return;
	}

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
