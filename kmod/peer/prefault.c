// SPDX-License-Identifier: GPL-2.0-only
/* Mapping a range of an attachment ahead of its use. */
#include <linux/mmu_context.h>
#include <linux/sched/signal.h>

#include "base/tables.h"
#include "peer/peer.h"

/* Install what the cache still has of @span, and move @done past that. */
static int install_span(struct xrma_attachment *attachment, struct xrma_span *span,
			unsigned long *done)
{
	struct vm_area_struct *vma = xrma_attachment_vma(attachment);
	enum xrma_result result;
	unsigned long address;
	int err;

	if (!vma)
		return -ENOENT;
	if (!(vma->vm_flags & (span->write ? VM_WRITE : VM_READ)) ||
	    !arch_vma_access_permitted(vma, span->write, false, false))
		return -EACCES;
	span->window = xrma_range_intersect(span->window,
					    xrma_window_bounds(vma, span->address, PMD_SIZE));
	address = xrma_local_address(vma, span->address);

	/* Only the core can allocate the upper page tables, and offer a huge mapping. */
	err = fixup_user_fault(vma->vm_mm, address, span->write ? FAULT_FLAG_WRITE : 0, NULL);
	if (err)
		return err == -ENOMEM ? err : 0;

	result = xrma_install(vma, xrma_find_pmd(vma->vm_mm, address), span, NULL, false);
	if (result == XRMA_DONE)
		*done = span->window.end;
	return result == XRMA_NO_MEMORY ? -ENOMEM : 0;
}

/* Make one step of progress at the start of @source, or prepare for one. */
static int prefault_some(struct xrma_attachment *attachment, struct xrma_range *source, bool write)
{
	struct xrma_span span = xrma_span_of(*source, write);
	struct xrma_range run;
	bool cached;
	int err;

	if (READ_ONCE(attachment->broken))
		return -ENXIO;
	if (!xrma_permit_is_live(attachment->permit))
		return -EIDRM;

	run = xrma_peek_run(attachment->owner, *source, write, &cached);
	if (!cached) {
		xrma_count(attachment->permit->peer, XRMA_COUNTER_MISSES, 1);
		return xrma_result_errno(xrma_translate_wait(attachment->owner, &span));
	}
	span.window = run;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	err = install_span(attachment, &span, &source->start);
	mmap_read_unlock(current->mm);
	return err;
}

int xrma_prefault(u64 address, u64 length, bool write)
{
	struct xrma_attachment *attachment;
	struct xrma_range local, source;
	unsigned long start;
	int err = 0;

	if (!xrma_range_from_user(&local, address, length))
		return -EINVAL;
	attachment = xrma_attachment_at(address, &start);
	if (IS_ERR(attachment))
		return PTR_ERR(attachment);

	if (local.end - start > xrma_range_length(attachment->source))
		err = -EINVAL;
	else if (write && !attachment->writable)
		err = -EACCES;
	source = xrma_range_pages(xrma_range(attachment->source.start + (local.start - start),
					     attachment->source.start + (local.end - start)));

	while (!err && !xrma_range_empty(source)) {
		err = fatal_signal_pending(current) ? -EINTR :
						      prefault_some(attachment, &source, write);
		cond_resched();
	}
	xrma_attachment_put(attachment);
	return err;
}
