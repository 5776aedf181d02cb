// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting a region its pages and their translations. With @may_wait the caller
 * is the owner, in its ioctl. Without, it is the repair worker.
 */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "owner/owner.h"

/* The most that one call pins. The fast one runs with interrupts off. */
#define PIN_BATCH 512UL

/* Cut @batch down to its first VMA, and choose the flags for that. */
static int plan_batch(struct xrma_space *space, struct xrma_range *batch, unsigned int *flags,
		      bool may_wait)
{
	struct vm_area_struct *vma;
	int err = xrma_owner_lock(space, may_wait);

	if (err)
		return err;
	vma = xrma_source_vma(space->mm, batch->start, false);
	if (!IS_ERR(vma)) {
		batch->end = min3(batch->end, vma->vm_end, batch->start + PIN_BATCH * PAGE_SIZE);
		*flags = FOLL_LONGTERM | (may_wait ? 0 : FOLL_NOWAIT);
		/* Make it ready for peers' stores, unless writeback will take that back anyway. */
		if (may_wait && (vma->vm_flags & VM_WRITE) && !xrma_vma_has_writeback(vma))
			*flags |= FOLL_WRITE;
	}
	xrma_owner_unlock(space);
	return PTR_ERR_OR_ZERO(vma);
}

/* Returns how many pages from the start of @batch are in @pages, or an error. */
static long pin_batch(struct xrma_space *space, struct xrma_range batch, struct page **pages,
		      bool may_wait)
{
	unsigned long count;
	unsigned int flags;
	int locked = 1;
	long result;

	result = plan_batch(space, &batch, &flags, may_wait);
	if (result)
		return result;
	count = xrma_range_length(batch) >> PAGE_SHIFT;

	/* On older kernels the fast call gives up on a userfaultfd, and the slow one does not. */
	if (may_wait) {
		result = pin_user_pages_fast(batch.start, count, flags, pages);
		if (result && result != -EFAULT)
			return result;
	}

	result = xrma_owner_lock(space, may_wait);
	if (result)
		return result;
	result = xrma_pin_user_pages(space->mm, batch.start, count, flags, pages,
				     may_wait ? &locked : NULL);
	if (locked)
		xrma_owner_unlock(space);
	else
		mmput_async(space->mm);
	return result ?: -EFAULT;
}

/* Pin @range, which lies in @region, and advance it past what was pinned. */
int xrma_pin_pages(struct xrma_space *space, struct xrma_pinned *region, struct xrma_range *range,
		   bool may_wait)
{
	unsigned long most = min(xrma_range_length(*range) >> PAGE_SHIFT, PIN_BATCH);
	struct page **pages = kmalloc_array(most, sizeof(*pages), GFP_KERNEL);
	int err = pages ? 0 : -ENOMEM;

	lockdep_assert_held(&space->pins.lock);

	while (!err && !xrma_range_empty(*range)) {
		struct page **slots = xrma_pinned_slot(region, range->start);
		long i, count = pin_batch(space, *range, pages, may_wait);

		if (count < 0) {
			err = count == -ENOMEM ? -ENOMEM : -EFAULT;
		} else {
			xrma_pins_lock_regions(space);
			for (i = 0; i < count; i++)
				xrma_pinned_replace_page(&slots[i], pages[i]);
			xrma_pins_unlock_regions(space);
			range->start += count * PAGE_SIZE;
		}
		if (fatal_signal_pending(current))
			err = -EINTR;
		cond_resched();
	}
	kfree(pages);
	return err;
}

/* So that a peer's first touch is a hit. It is no error if that cannot be had. */
void xrma_pin_translate(struct xrma_space *space, struct xrma_range range, bool may_wait)
{
	while (!xrma_range_empty(range) && !fatal_signal_pending(current)) {
		struct xrma_span span = xrma_span_of(range, false);
		struct vm_area_struct *vma;

		/* A snapshot stays in one VMA, so the next one starts where that ends. */
		if (xrma_owner_lock(space, may_wait))
			return;
		vma = find_vma(space->mm, range.start);
		if (!vma)
			range.start = range.end;
		else if (vma->vm_start > range.start)
			range.start = vma->vm_start;
		else
			range.start = min(span.window.end, vma->vm_end);
		xrma_owner_unlock(space);

		xrma_snapshot(space, &span, may_wait);
		cond_resched();
	}
}
