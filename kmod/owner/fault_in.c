// SPDX-License-Identifier: GPL-2.0-only
/* The slow way to an owner's page: fault it in on the owner's behalf, and wait. */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/userfaultfd_k.h>

#include "owner/owner.h"

static int fault_error(vm_fault_t fault)
{
	if (fault & VM_FAULT_OOM)
		return -ENOMEM;
	if (fault & VM_FAULT_SIGSEGV)
		return -XRMA_EHOLE;	/* a guard region */
	return fault & VM_FAULT_ERROR ? -XRMA_EBACKING : 0;
}

/* Would faulting in a page that nobody has asked for cost more than memory? */
static bool guessing_hurts(struct vm_area_struct *vma, bool write)
{
	return userfaultfd_armed(vma) || (write && xrma_vma_has_writeback(vma));
}

/*
 * Not fixup_user_fault(), which retakes the mmap lock unkillably. @locked says
 * whether we hold the owner, which a fault that sleeps lets go.
 */
static int fault_in(struct xrma_space *owner, const struct xrma_span *span, unsigned long address,
		    bool may_wait, bool *locked)
{
	unsigned int flags = FAULT_FLAG_REMOTE | FAULT_FLAG_ALLOW_RETRY | FAULT_FLAG_KILLABLE |
			     (span->write ? FAULT_FLAG_WRITE : 0) |
			     (may_wait ? 0 : FAULT_FLAG_RETRY_NOWAIT);

	for (;;) {
		struct vm_area_struct *vma;
		vm_fault_t fault;

		if (fatal_signal_pending(current))
			return -EINTR;
		if (!*locked) {
			int err = xrma_owner_lock(owner, may_wait);

			if (err)
				return err;
			*locked = true;
		}
		vma = xrma_source_vma(owner->mm, address, span->write);
		if (IS_ERR(vma))
			return PTR_ERR(vma);
		if (address != span->address && span->speculative &&
		    guessing_hurts(vma, span->write))
			return -ECANCELED;

		fault = handle_mm_fault(vma, address, flags, NULL);
		if (!(fault & (VM_FAULT_RETRY | VM_FAULT_COMPLETED)))
			return fault_error(fault);
		/* Told not to wait, it keeps the lock, and never asks a userfaultfd handler. */
		if (!may_wait && (fault & VM_FAULT_RETRY))
			return userfaultfd_armed(vma) ? -XRMA_EBACKING : -EBUSY;

		*locked = false;
		mmput_async(owner->mm);
		if (fault & VM_FAULT_COMPLETED)
			return 0;
		flags |= FAULT_FLAG_TRIED;
	}
}

/* Only the span's own page has to work. Without @may_wait, no other is tried. */
int xrma_fault_in(struct xrma_space *owner, const struct xrma_span *span, bool may_wait)
{
	unsigned long address, end = may_wait ? span->populate_end : 0;
	bool locked = false;
	int err = fault_in(owner, span, span->address, may_wait, &locked);

	for (address = span->address + PAGE_SIZE; !err && address < end; address += PAGE_SIZE)
		if (!xrma_peek_entry(owner, address, span->write) &&
		    fault_in(owner, span, address, true, &locked))
			break;
	if (locked)
		xrma_owner_unlock(owner);
	return err;
}

/* Get a span's page cached, whatever it takes. The caller holds no lock, and can be killed. */
int xrma_resolve(struct xrma_space *owner, const struct xrma_span *span)
{
	for (;;) {
		int err = xrma_snapshot(owner, span, true);

		if (err == -ENOENT)
			err = xrma_fault_in(owner, span, true);
		else if (err == -EINPROGRESS)
			err = xrma_pending_wait(owner, xrma_range_block(span->address, PAGE_SIZE),
					       true);
		else if (err == -EAGAIN)
			err = 0;
		else
			return err;

		if (err)
			return err;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
}
