// SPDX-License-Identifier: GPL-2.0-only
/* Turning cached translations into a peer's page-table entries. */
#include "peer/peer.h"

/* Entries to install, all under one page table. */
struct run {
	struct vm_area_struct *vma;
	unsigned long address;
	unsigned long count;
	const unsigned long *table;	/* the first entry's slot, or NULL */
	unsigned long huge;		/* or else the first entry itself, of a huge page */
};

static unsigned long run_entry(const struct run *run, unsigned long i)
{
	return run->table ? READ_ONCE(run->table[i]) : run->huge + i;
}

/* Read-only PTEs are left clean, because mprotect() makes dirty shared ones writable. */
static pgprot_t run_prot(const struct run *run, bool writable)
{
	return vm_get_page_prot(run->vma->vm_flags & ~(writable ? VM_NONE : VM_WRITE));
}

#if defined(CONFIG_X86_64) && !defined(XRMA_PORTABLE_PTES)
/* Called for the run's first PTE, with the lock of the table that holds them all. */
static int set_ptes_of_run(pte_t *pte, unsigned long address, void *data)
{
	const struct run run = *(struct run *)data;
	bool may_write = run.vma->vm_flags & VM_WRITE;
	pteval_t read_only = pte_val(pte_mkspecial(pfn_pte(0, run_prot(&run, false))));
	pteval_t writable = pte_val(pte_mkdirty(pte_mkspecial(pfn_pte(0, run_prot(&run, true)))));
	unsigned long i;

	for (i = 0; i < run.count; i++, pte++, address += PAGE_SIZE) {
		unsigned long entry = run_entry(&run, i);
		bool write = may_write && (entry & HMM_PFN_WRITE);
		pte_t old = ptep_get(pte);

		/* A present PTE shows the same page. Adding write access needs no flush. */
		if (!entry || (!pte_none(old) && (!write || pte_write(old))))
			continue;
		set_pte_at(run.vma->vm_mm, address, pte,
			   __pte(PFN_PHYS(xrma_entry_pfn(entry)) | (write ? writable : read_only)));
	}
	return 0;
}

static int install_run(struct run *run)
{
	return apply_to_page_range(run->vma->vm_mm, run->address, PAGE_SIZE, set_ptes_of_run, run);
}

bool xrma_install_upgrades_ptes(void)
{
	return true;
}
#else
/* Ten times dearer, but other architectures do not export what setting a PTE takes. */
static int install_run(struct run *run)
{
	pgprot_t read_only = run_prot(run, false), writable = run_prot(run, true);
	unsigned long i;

	for (i = 0; i < run->count; i++) {
		unsigned long entry = run_entry(run, i);

		if (entry && vmf_insert_pfn_prot(run->vma, run->address + i * PAGE_SIZE,
						 xrma_entry_pfn(entry),
						 entry & HMM_PFN_WRITE ? writable : read_only) !=
			     VM_FAULT_NOPAGE)
			return -ENOMEM;
	}
	return 0;
}

bool xrma_install_upgrades_ptes(void)
{
	return false;
}
#endif

static unsigned long local_address(struct vm_area_struct *vma, unsigned long source)
{
	struct xrma_attachment *attachment = vma->vm_private_data;

	return vma->vm_start + (source - attachment->source.start);
}

/* The most that one install can cover around @source: one chunk, and one page table. */
struct xrma_range xrma_install_bounds(struct vm_area_struct *vma, unsigned long source)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	unsigned long into_table = local_address(vma, source) & ~PMD_MASK;
	struct xrma_range table = xrma_range(source - min(source, into_table),
					     source + (PMD_SIZE - into_table));

	return xrma_range_intersect(xrma_range_intersect(attachment->source, table),
				    xrma_range_block(source, XRMA_CHUNK_SIZE));
}

static int leave_pte(pte_t *pte, unsigned long address, void *data)
{
	return 0;
}

/*
 * Two things cannot be mended under cache_sem for read. -ENOBUFS: there is no page
 * table yet. -EXDEV: another VMA is the armed one, which happens when mremap()
 * runs out of memory and leaves the old VMA beside the new.
 */
static int install_cached(struct vm_area_struct *vma, pmd_t *pmd, const struct xrma_span *span,
			  struct vm_fault *huge_vmf)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	struct xrma_range window = span->window;
	struct xrma_chunk *chunk;
	struct run run = { vma };
	unsigned long huge;
	pmd_t current_pmd;

	if (!xrma_permit_is_live(attachment->permit) || attachment->broken)
		return -EIDRM;
	chunk = xrma_find_chunk(attachment->owner, span->address);
	if (!xrma_chunk_entry(chunk, span->address, span->write))
		return -ENOENT;
	if (!attachment->armed)
		xrma_arm(attachment, vma);
	else if (attachment->armed != vma)
		return -EXDEV;

	huge = READ_ONCE(chunk->huge);
	if (!xrma_entry_allows(huge, span->write))
		huge = 0;
	/* Others can only clear a huge PMD: a table or a new one takes install_lock. */
	current_pmd = READ_ONCE(*pmd);
	if (pmd_none(current_pmd) || pmd_trans_huge(current_pmd)) {
		if (huge && huge_vmf && xrma_pmd_can_map(xrma_entry_pfn(huge))) {
			bool write = (huge & HMM_PFN_WRITE) && (vma->vm_flags & VM_WRITE);

			xrma_count(attachment->permit->peer, XRMA_COUNTER_HUGE_MAPPINGS, 1);
			return xrma_insert_pmd(huge_vmf, xrma_entry_pfn(huge), write) ==
			       VM_FAULT_NOPAGE ? 0 : -ENOMEM;
		}
		return pmd_none(current_pmd) ? -ENOBUFS : -EEXIST;
	}

	run.address = local_address(vma, window.start);
	run.count = xrma_range_length(window) >> PAGE_SHIFT;
	if (huge)
		run.huge = huge + xrma_chunk_slot(window.start);
	else
		run.table = chunk->table + xrma_chunk_slot(window.start);
	return install_run(&run);
}

/**
 * xrma_install() - map what the cache has of a span
 * @vma: an attachment, which the caller has locked
 * @pmd: its PMD for the span
 * @span: with a window inside xrma_install_bounds()
 * @huge_vmf: the fault, if the whole PMD may be mapped at once
 *
 * Return: 0, -ENOENT if the needed page is not cached, -EEXIST if a huge mapping
 * is in the way, -EIDRM or -ENOMEM.
 */
int xrma_install(struct vm_area_struct *vma, pmd_t *pmd, const struct xrma_span *span,
		 struct vm_fault *huge_vmf)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	int err;

	lockdep_assert_held(&attachment->install_lock);

	for (;;) {
		down_read(&attachment->owner->cache_sem);
		err = install_cached(vma, pmd, span, huge_vmf);
		up_read(&attachment->owner->cache_sem);
		if (err == -EXDEV)
			xrma_disarm(attachment);
		else if (err != -ENOBUFS)
			return err;
		else if (apply_to_page_range(vma->vm_mm, local_address(vma, span->address),
					     PAGE_SIZE, leave_pte, NULL))
			return -ENOMEM;
	}
}
