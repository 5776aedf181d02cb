// SPDX-License-Identifier: GPL-2.0-only
/* Turning cached translations into a peer's page-table entries. */
#include <linux/mm.h>
#include <asm/pgalloc.h>

#include "base/tables.h"
#include "peer/peer.h"

/* Read-only PTEs are left clean, because mprotect() makes dirty shared ones writable. */
static pgprot_t protection_of(struct vm_area_struct *vma, bool writable)
{
	/* Without VM_READ, those of a write-only VMA would be PROT_NONE, whose frame x86 inverts. */
	return vm_get_page_prot((vma->vm_flags | VM_READ) & ~(writable ? VM_NONE : VM_WRITE));
}

#if (defined(CONFIG_X86_64) || defined(CONFIG_ARM64)) && !defined(XRMA_PORTABLE_PTES)
#ifdef CONFIG_ARM64
#define address_in_pte(entry) __phys_to_pte_val((entry) & PAGE_MASK)
#else
#define address_in_pte(entry) ((entry) & PAGE_MASK)
#endif

/* Only x86 drops a read-only TLB entry when a store faults on it, so that no flush is needed. */
#define UPGRADES_IN_PLACE IS_ENABLED(CONFIG_X86_64)

/* Make a PTE that is there already writable, if @pte is. It shows the same page. */
static noinline bool upgrade_pte(pte_t *slot, pte_t pte)
{
	if (pte_write(READ_ONCE(*slot)) || !pte_write(pte))
		return true;
	if (UPGRADES_IN_PLACE)
		set_pte(slot, pte);
	return UPGRADES_IN_PLACE;
}

/*
 * Returns false if a PTE could not be upgraded. Ours are special and never
 * executable, so no cache, tag or checker has to hear of them.
 */
static __always_inline bool set_run(struct vm_area_struct *vma, pte_t *slot,
				    const struct xrma_run *run)
{
	pte_t read_only = pte_mkspecial(pfn_pte(0, protection_of(vma, false)));
	pte_t writable = pte_mkdirty(pte_mkspecial(pfn_pte(0, protection_of(vma, true))));
	const pteval_t bits[] = {
		[0] = pte_val(read_only),
		[XRMA_ENTRY_WRITE] = pte_val(vma->vm_flags & VM_WRITE ? writable : read_only),
	};
	unsigned long count = xrma_range_count(run->range), i;
	bool whole = true;

	for (i = 0; i < count; i++, slot++) {
		unsigned long entry = xrma_run_entry(run, i);
		pte_t pte;

		if (unlikely(!entry))
			continue;
		pte = __pte(address_in_pte(entry) | bits[entry & XRMA_ENTRY_WRITE]);
		if (likely(pte_none(READ_ONCE(*slot))))
			set_pte(slot, pte);
		else if (!upgrade_pte(slot, pte))
			whole = false;
	}
	return whole;
}

/* Whether the peer goes on to use the far end of a guess decides the next. See window.c. */
static void mark_end_of_guess(pte_t *ptes, const struct xrma_span *span, struct xrma_range mapped)
{
	pte_t *slot = span->address == mapped.start ? ptes + xrma_range_count(mapped) - 1 : ptes;
	pte_t pte = READ_ONCE(*slot);

	if (xrma_range_count(mapped) > 1 && !pte_none(pte))
		set_pte(slot, pte_mkold(pte));
}

static enum xrma_result install_run(struct vm_area_struct *vma, pmd_t *pmd,
				    const struct xrma_span *span, struct xrma_run run)
{
	pte_t *ptes = pte_offset_kernel(pmd, xrma_local_address(vma, run.range.start));
	spinlock_t *lock = pte_lockptr(vma->vm_mm, pmd);
	bool whole;

	spin_lock(lock);
	/* Each kind of run gets a loop of its own. */
	if (run.slots)
		whole = set_run(vma, ptes, &run);
	else
		whole = set_run(vma, ptes, &(struct xrma_run){ run.range, NULL, run.huge });
	if (span->faulted_in)
		mark_end_of_guess(ptes, span, run.range);
	spin_unlock(lock);
	return whole || !span->write ? XRMA_DONE : XRMA_IN_THE_WAY;
}
#else
/* Ten times dearer, but other architectures do not export what setting a PTE takes. */
static enum xrma_result install_run(struct vm_area_struct *vma, pmd_t *pmd,
				    const struct xrma_span *span, struct xrma_run run)
{
	unsigned long address = xrma_local_address(vma, run.range.start), i;
	const pte_t *ptes = pte_offset_kernel(pmd, address);

	for (i = 0; i < xrma_range_count(run.range); i++, address += PAGE_SIZE) {
		unsigned long entry = xrma_run_entry(&run, i);
		bool writable = entry & XRMA_ENTRY_WRITE;
		pte_t old = READ_ONCE(ptes[i]);

		if (span->write && writable && !pte_none(old) && !pte_write(old))
			return XRMA_IN_THE_WAY;
		if (entry && vmf_insert_pfn_prot(vma, address, xrma_entry_pfn(entry),
						 protection_of(vma, writable)) != VM_FAULT_NOPAGE)
			return XRMA_NO_MEMORY;
	}
	return XRMA_DONE;
}
#endif

/* The core does not expect a page table to appear meanwhile, hence table_lock. */
static enum xrma_result install_pmd(struct vm_fault *vmf, unsigned long entry)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	bool write = (entry & XRMA_ENTRY_WRITE) && (vmf->vma->vm_flags & VM_WRITE);

	lockdep_assert_held(&attachment->table_lock);

	xrma_count(attachment->permit->peer, XRMA_COUNTER_HUGE_MAPPINGS, 1);
	if (xrma_insert_pmd(vmf, ALIGN_DOWN(xrma_entry_pfn(entry), XRMA_CHUNK_PAGES), write) !=
	    VM_FAULT_NOPAGE)
		return XRMA_NO_MEMORY;
	return XRMA_DONE;
}

static enum xrma_result install_cached(struct vm_area_struct *vma, pmd_t *pmd,
				       const struct xrma_span *span, struct vm_fault *huge_vmf)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	pmd_t current_pmd = READ_ONCE(*pmd);
	struct xrma_run run;
	bool as_pmd;

	if (!xrma_attachment_is_live(attachment))
		return XRMA_GONE;
	/* From here on only @run is used: the chunk can change under us. */
	run = xrma_chunk_run(xrma_cache_find(&attachment->owner->cache, span->address),
			     span->window, span->write);
	if (!xrma_run_lookup(&run, span->address, span->write))
		return XRMA_NOT_CACHED;

	as_pmd = huge_vmf && !run.slots && !xrma_pmd_is_table(current_pmd) &&
		 xrma_pmd_can_map(xrma_entry_pfn(run.huge));
	if (!as_pmd && pmd_none(current_pmd))
		return XRMA_NO_TABLE;
	if (!xrma_arm(attachment, vma, as_pmd ? xrma_range_block(span->address, PMD_SIZE) : run.range))
		return XRMA_OTHER_VMA;
	if (as_pmd)
		return install_pmd(huge_vmf, run.huge);
	if (xrma_pmd_is_table(current_pmd))
		return install_run(vma, pmd, span, run);
	return span->write && !pmd_write(current_pmd) ? XRMA_IN_THE_WAY : XRMA_DONE;
}

static int leave_pte(pte_t *pte, unsigned long address, void *data)
{
	return 0;
}

/* The core has a page table ready for ->fault, and frees it if we do not take it. */
static void take_spare_table(struct vm_fault *vmf)
{
	struct mm_struct *mm = vmf->vma->vm_mm;
	spinlock_t *lock = pmd_lock(mm, vmf->pmd);

	if (pmd_none(*vmf->pmd)) {
		mm_inc_nr_ptes(mm);
		/* Whoever sees the table must see it zeroed. */
		smp_wmb();
		pmd_populate(mm, vmf->pmd, vmf->prealloc_pte);
		vmf->prealloc_pte = NULL;
	}
	spin_unlock(lock);
}

static int add_table(struct vm_area_struct *vma, pmd_t *pmd, unsigned long source,
		     struct vm_fault *vmf)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	int err = 0;

	mutex_lock(&attachment->table_lock);
	if (vmf && vmf->prealloc_pte)
		take_spare_table(vmf);
	else if (pmd_none(READ_ONCE(*pmd)))
		err = apply_to_page_range(vma->vm_mm, xrma_local_address(vma, source), PAGE_SIZE,
					  leave_pte, NULL);
	mutex_unlock(&attachment->table_lock);
	return err;
}

/**
 * xrma_install() - map what the cache has of a span
 * @vma: an attachment, which the caller has locked
 * @pmd: its PMD for the span
 * @span: with a window inside xrma_window_bounds()
 * @vmf: the fault, if this is one
 * @huge: the fault may map the whole PMD at once
 *
 * Return: XRMA_DONE, XRMA_NOT_CACHED, XRMA_GONE or XRMA_NO_MEMORY.
 */
enum xrma_result xrma_install(struct vm_area_struct *vma, pmd_t *pmd, const struct xrma_span *span,
			      struct vm_fault *vmf, bool huge)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	enum xrma_result result = vmf && vmf->prealloc_pte ? XRMA_NO_TABLE : XRMA_CHANGED;

	for (;;) {
		if (result == XRMA_NO_TABLE && add_table(vma, pmd, span->address, vmf))
			return XRMA_NO_MEMORY;

		if (huge)
			mutex_lock(&attachment->table_lock);
		down_read(&attachment->install_sem);
		down_read(&attachment->owner->cache_sem);
		result = install_cached(vma, pmd, span, huge ? vmf : NULL);
		up_read(&attachment->owner->cache_sem);
		up_read(&attachment->install_sem);
		if (huge)
			mutex_unlock(&attachment->table_lock);

		if (result == XRMA_OTHER_VMA)
			xrma_disarm(attachment);
		else if (result == XRMA_IN_THE_WAY)
			xrma_clear_ptes(attachment, xrma_pmd_is_table(READ_ONCE(*pmd)) ?
						    span->window :
						    xrma_window_bounds(vma, span->address, PMD_SIZE));
		else if (result != XRMA_NO_TABLE)
			return result;
	}
}
