// SPDX-License-Identifier: GPL-2.0-only
/* Getting an owner's page into the cache, and faulting it in on the owner's behalf if need be. */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/userfaultfd_k.h>

#include "owner/owner.h"

struct attempt {
	struct xrma_space *owner;
	struct xrma_span *span;
	enum xrma_patience patience;
	struct vm_area_struct *vma;	/* NULL while the owner is not locked */
};

static enum xrma_result lock_source(struct attempt *attempt)
{
	struct vm_area_struct *vma;
	enum xrma_result result = xrma_source_lock(attempt->owner, attempt->span,
						   attempt->patience == XRMA_MAY_WAIT, &vma);

	attempt->vma = result == XRMA_DONE ? vma : NULL;
	return result;
}

static bool is_plain_anonymous(struct vm_area_struct *vma)
{
	return vma_is_anonymous(vma) && !userfaultfd_armed(vma);
}

/* Would faulting in a page that nobody has asked for cost more than memory? */
static bool guessing_hurts(struct vm_area_struct *vma, bool write)
{
	return userfaultfd_armed(vma) || (write && xrma_vma_has_writeback(vma));
}

static enum xrma_result result_of_fault(vm_fault_t fault)
{
	if (fault & VM_FAULT_OOM)
		return XRMA_NO_MEMORY;
	if (fault & VM_FAULT_SIGSEGV)
		return XRMA_HOLE;	/* a guard region */
	return fault & VM_FAULT_ERROR ? XRMA_BAD_BACKING : XRMA_DONE;
}

/* Not fixup_user_fault(), which retakes the mmap lock unkillably. */
static enum xrma_result fault_in_page(struct attempt *attempt, unsigned long address,
				      enum xrma_page_state state)
{
	unsigned int flags = FAULT_FLAG_REMOTE | FAULT_FLAG_ALLOW_RETRY | FAULT_FLAG_KILLABLE;
	bool may_wait = attempt->patience == XRMA_MAY_WAIT;
	struct vm_area_struct *vma = attempt->vma;

	if (state == XRMA_PAGE_WITHHELD)
		return XRMA_DENIED;
	/* Allocating or copying an anonymous page waits for no disk and no program. */
	if (attempt->patience == XRMA_QUICK_ONLY &&
	    (state == XRMA_PAGE_AWAY || !is_plain_anonymous(vma)))
		return XRMA_NOT_RESIDENT;

	/*
	 * A load of untouched memory would get the zero page. The first store would
	 * then be a copy-on-write and an invalidation, and never get a huge page.
	 */
	if (attempt->span->write ||
	    (state == XRMA_PAGE_UNTOUCHED && is_plain_anonymous(vma) && (vma->vm_flags & VM_WRITE)))
		flags |= FAULT_FLAG_WRITE;
	if (!may_wait)
		flags |= FAULT_FLAG_RETRY_NOWAIT;

	for (;; flags |= FAULT_FLAG_TRIED) {
		vm_fault_t fault = handle_mm_fault(vma, address, flags, NULL);
		enum xrma_result result;

		if (!(fault & (VM_FAULT_RETRY | VM_FAULT_COMPLETED)))
			return result_of_fault(fault);
		/* Told not to wait, it keeps the lock, and never asks a userfaultfd handler. */
		if (!may_wait && (fault & VM_FAULT_RETRY))
			return userfaultfd_armed(vma) ? XRMA_BAD_BACKING : XRMA_NOT_RESIDENT;

		/* It has dropped the mmap lock, so the mappings may have changed. */
		attempt->vma = NULL;
		mmput_async(attempt->owner->mm);
		if (fatal_signal_pending(current))
			return XRMA_KILLED;
		result = lock_source(attempt);
		if (result != XRMA_DONE || (fault & VM_FAULT_COMPLETED))
			return result;
		vma = attempt->vma;
		if (!xrma_range_has(xrma_vma_range(vma), address) ||
		    ((flags & FAULT_FLAG_WRITE) && !(vma->vm_flags & VM_WRITE)))
			return XRMA_CHANGED;
	}
}

/* The rest of the span's pages, for as long as that goes well. */
static void fault_in_ahead(struct attempt *attempt)
{
	struct xrma_span *span = attempt->span;
	unsigned long address;

	for (address = span->ahead.start; address < span->ahead.end; address += PAGE_SIZE) {
		struct vm_area_struct *vma = attempt->vma;
		enum xrma_page_state state;

		if (address == span->address || address < vma->vm_start)
			continue;
		if (address >= vma->vm_end || fatal_signal_pending(current) ||
		    (span->guessed && guessing_hurts(vma, span->write)))
			return;
		state = xrma_page_state(attempt->owner, vma, address, span->write);
		if (state == XRMA_PAGE_READY_HUGE)
			return;
		if (state != XRMA_PAGE_READY && fault_in_page(attempt, address, state) != XRMA_DONE)
			return;
	}
}

/* Only the span's own page has to work. */
static enum xrma_result fault_in(struct attempt *attempt, enum xrma_page_state state)
{
	struct xrma_placement *placement = xrma_placement_begin(attempt->owner);
	struct xrma_span *span = attempt->span;
	enum xrma_result result;

	if (IS_ERR(placement))
		return XRMA_NO_MEMORY;
	result = fault_in_page(attempt, span->address, state);
	if (result == XRMA_DONE && attempt->patience != XRMA_ONE_ATTEMPT)
		fault_in_ahead(attempt);
	xrma_placement_end(placement);

	if (result != XRMA_DONE)
		return result;
	if (!attempt->vma)
		return XRMA_CHANGED;
	xrma_span_look(attempt->owner, attempt->vma, span);
	/* The rest of the window is most likely absent too, and not worth a walk. */
	if (!span->huge) {
		span->window = span->ahead;
		span->faulted_in = true;
	}
	return XRMA_DONE;
}

/* One attempt to cache @span's page. After XRMA_DONE it was cached, but may be gone again. */
enum xrma_result xrma_translate(struct xrma_space *owner, struct xrma_span *span,
				enum xrma_patience patience)
{
	struct attempt attempt = { .owner = owner, .span = span, .patience = patience };
	enum xrma_result result = lock_source(&attempt);
	enum xrma_page_state state;

	if (result != XRMA_DONE)
		return result;
	state = xrma_span_look(owner, attempt.vma, span);
	if (!span->resident)
		result = fault_in(&attempt, state);
	if (result == XRMA_DONE)
		result = xrma_snapshot_vma(owner, attempt.vma, span);
	if (attempt.vma)
		xrma_owner_unlock(owner);
	xrma_cache_trim(owner);
	return result;
}

/* For a caller that cannot let go of its own lock, such as a futex. It looks again, and loops. */
enum xrma_result xrma_translate_or_nap(struct xrma_space *owner, struct xrma_span *span)
{
	enum xrma_result result = xrma_translate(owner, span, XRMA_ONE_ATTEMPT);

	if (xrma_may_pass(result)) {
		schedule_timeout_killable(1);
		result = XRMA_DONE;
	}
	return fatal_signal_pending(current) ? XRMA_KILLED : result;
}

/* Get @span's page cached, whatever it takes. The caller holds no lock, and can be killed. */
enum xrma_result xrma_translate_wait(struct xrma_space *owner, const struct xrma_span *span)
{
	struct xrma_range page = xrma_range_block(span->address, PAGE_SIZE);

	for (;;) {
		struct xrma_span copy = *span;
		enum xrma_result result;

		copy.no_chunk = xrma_cache_lacks_chunk(&owner->cache, span->address);
		result = xrma_translate(owner, &copy, XRMA_MAY_WAIT);
		if (!xrma_may_pass(result))
			return result;
		if (result == XRMA_CHANGING)
			xrma_pending_wait(owner, page, true);
		if (fatal_signal_pending(current))
			return XRMA_KILLED;
		cond_resched();
	}
}
