// SPDX-License-Identifier: GPL-2.0-only
/*
 * A peer's page faults. With the peer's own lock held we only try the owner's.
 * Whatever has to wait drops ours first, and has the fault repeated.
 */
#include <linux/file.h>

#include "core/trace.h"
#include "peer/peer.h"

/* An error can only be returned with the lock held, so it is kept for the repeat. */
static void keep_failure(struct xrma_attachment *attachment, unsigned long address,
			 enum xrma_result result)
{
	mutex_lock(&attachment->table_lock);
	WRITE_ONCE(attachment->failure.task, current);
	attachment->failure.address = address;
	attachment->failure.result = result;
	mutex_unlock(&attachment->table_lock);
}

static enum xrma_result take_failure(struct vm_fault *vmf, unsigned long address)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	enum xrma_result result = XRMA_DONE;

	if (READ_ONCE(attachment->failure.task) != current)
		return XRMA_DONE;
	mutex_lock(&attachment->table_lock);
	if (attachment->failure.task == current) {
		WRITE_ONCE(attachment->failure.task, NULL);
		if (attachment->failure.address == address && (vmf->flags & FAULT_FLAG_TRIED))
			result = attachment->failure.result;
	}
	mutex_unlock(&attachment->table_lock);
	return result;
}

static vm_fault_t wait_and_repeat(struct vm_fault *vmf, const struct xrma_span *span)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;

	if (!(vmf->flags & FAULT_FLAG_RETRY_NOWAIT)) {
		/* Another thread may unmap the VMA, whose file keeps this module loaded. */
		struct file *file = get_file(vmf->vma->vm_file);
		enum xrma_result result;

		kref_get(&attachment->ref);
		release_fault_lock(vmf);
		result = xrma_translate_wait(attachment->owner, span);
		if (result != XRMA_DONE && result != XRMA_KILLED)
			keep_failure(attachment, span->address, result);
		xrma_attachment_put(attachment);
		fput(file);
	}
	/* wp_pfn_shared() would take a bare RETRY for success. */
	return VM_FAULT_RETRY | VM_FAULT_NOPAGE;
}

/* All that can be done without waiting for the owner. */
static enum xrma_result serve(struct vm_fault *vmf, struct xrma_span *span, bool huge)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	enum xrma_result result, failure = take_failure(vmf, span->address);
	struct xrma_space *peer = attachment->permit->peer;
	struct xrma_range window;

	if (!xrma_attachment_is_live(attachment))
		return XRMA_GONE;
	span->no_chunk = xrma_cache_lacks_chunk(&attachment->owner->cache, span->address);
	if (!span->no_chunk) {
		result = xrma_install(vmf->vma, vmf->pmd, span, vmf, huge);
		if (result == XRMA_DONE)
			xrma_count(peer, XRMA_COUNTER_HITS, 1);
		if (result != XRMA_NOT_CACHED)
			return result;
	}
	if (failure != XRMA_DONE)
		return failure;

	xrma_count(peer, XRMA_COUNTER_MISSES, 1);
	span->ahead = xrma_choose_ahead(vmf, span);
	window = span->window;
	span->window = xrma_window_to_cache(attachment, span);
	result = xrma_translate(attachment->owner, span, XRMA_QUICK_ONLY);
	if (!span->faulted_in)
		span->window = window;
	if (result != XRMA_DONE)
		return result;
	return xrma_install(vmf->vma, vmf->pmd, span, vmf, huge);
}

static bool may_map_pmd(struct vm_area_struct *vma, unsigned long source)
{
	return xrma_range_length(xrma_window_bounds(vma, source, PMD_SIZE)) == PMD_SIZE &&
	       xrma_maps_huge();
}

/*
 * @whole_pmd: this is ->huge_fault. It settles for PTEs itself and never falls
 * back, since the core would clear a huge PMD where no invalidation expects it.
 */
vm_fault_t xrma_fault(struct vm_fault *vmf, bool whole_pmd)
{
	struct vm_area_struct *vma = vmf->vma;
	struct xrma_attachment *attachment = vma->vm_private_data;
	struct xrma_span span = {
		.address = xrma_source_address(vma, vmf->address & PAGE_MASK),
		.write = vmf->flags & FAULT_FLAG_WRITE,
		.guessed = true,
	};
	enum xrma_result result;

	xrma_count(attachment->permit->peer, XRMA_COUNTER_FAULTS, 1);
	span.window = xrma_choose_window(vmf, &span);
	result = serve(vmf, &span, whole_pmd && may_map_pmd(vma, span.address));
	trace_xrma_fault(attachment->permit->segment, &span.window, span.write,
			 xrma_result_errno(result));
	if (READ_ONCE(attachment->on_trial))
		xrma_trial_end(attachment, result == XRMA_DONE && !span.faulted_in);

	if (xrma_may_pass(result)) {
		if (vmf->flags & FAULT_FLAG_ALLOW_RETRY)
			return wait_and_repeat(vmf, &span);
		result = xrma_translate_or_nap(attachment->owner, &span);
	}

	switch (result) {
	case XRMA_DONE:
		return VM_FAULT_NOPAGE;
	case XRMA_NO_MEMORY:
		return VM_FAULT_OOM;
	case XRMA_KILLED:
		/* This ends the loop of a caller that looks for no signal. */
		return VM_FAULT_SIGBUS;
	default:
		return xrma_fault_fails(vmf, &span, result);
	}
}
