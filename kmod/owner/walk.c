// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reading an owner's page tables, under its mmap lock. This faults nothing in,
 * and looks at no struct page. snapshot.c decides how much of it can be trusted.
 *
 * Until Linux 6.4 the mmap lock keeps a table of PTEs alive. Later kernels may
 * free an empty one without that lock, but only after an RCU grace period.
 *
 * A PTE that NUMA balancing has marked still names the owner's page, and the
 * VMA says that it may be read. So it is taken as it is, as by get_user_pages().
 * A marked PMD is not: before Linux 5.13 its page is migrated with no notifier.
 */
#include <linux/hmm.h>
#include <linux/hugetlb_inline.h>

#include "base/tables.h"
#include "owner/owner.h"

static unsigned long make_entry(unsigned long pfn, bool writable, bool dirty)
{
	unsigned long entry = PFN_PHYS(pfn) | XRMA_ENTRY_READ;

	return writable ? entry | XRMA_ENTRY_WRITE | (dirty ? 0 : XRMA_ENTRY_CLEAN) : entry;
}

/* A special PTE shows no ordinary page, unless it is the zero page. */
static unsigned long entry_of_pte(struct vm_area_struct *vma, pte_t pte, unsigned long address)
{
	if (!pte_present(pte) || (pte_special(pte) && !is_zero_pfn(pte_pfn(pte))) ||
	    xrma_pte_may_vanish(vma, address, pte_pfn(pte)))
		return 0;
	return make_entry(pte_pfn(pte), pte_write(pte), pte_dirty(pte));
}

/* A driver's huge PMD may show no ordinary page either. */
static unsigned long entry_of_pmd(struct vm_area_struct *vma, pmd_t pmd, unsigned long address)
{
	if (!pmd_present(pmd) || pmd_protnone(pmd) || !pmd_trans_huge(pmd) ||
	    (vma->vm_flags & VM_MIXEDMAP))
		return 0;
	return make_entry(pmd_pfn(pmd) + xrma_chunk_slot(address), pmd_write(pmd), pmd_dirty(pmd)) |
	       XRMA_ENTRY_HUGE;
}

/* Neighbours mostly differ in their addresses alone, which saves decoding each. */
static unsigned long walk_ptes(struct vm_area_struct *vma, const pte_t *ptes,
			       struct xrma_range range, unsigned long *entries)
{
	unsigned long count = xrma_range_count(range), flags = 0, i = 0;
	const unsigned long address_bits = XRMA_PTE_ADDRESS_BITS;

	while (i < count) {
		pte_t first = READ_ONCE(ptes[i]);
		unsigned long entry = entry_of_pte(vma, first, range.start + i * PAGE_SIZE);
		unsigned long value = pte_val(first);

		entries[i++] = entry;
		flags |= entry;
		if (!entry || pte_special(first) || (!XRMA_COLLAPSE_NOTIFIES && vma->vm_file)) {
			for (; i < count && pte_none(READ_ONCE(ptes[i])); i++)
				entries[i] = 0;
			continue;
		}
		for (; i < count; i++) {
			unsigned long difference = READ_ONCE(*(const unsigned long *)&ptes[i]) ^ value;

			if (difference & ~address_bits)
				break;
			entries[i] = entry ^ difference;
		}
	}
	return flags;
}

static unsigned long fill_run(unsigned long first, unsigned long count, unsigned long *entries)
{
	unsigned long i;

	for (i = 0; i < count; i++)
		entries[i] = first ? first + i * PAGE_SIZE : 0;
	return first;
}

/* hugetlb has page tables and locks of its own, which hmm_range_fault() knows. */
static unsigned long walk_hugetlb(struct xrma_space *owner, struct xrma_range range,
				  unsigned long *entries)
{
	unsigned long count = xrma_range_count(range), flags = 0, i;
	struct hmm_range request = {
		.notifier = &owner->notifier,
		.start = range.start,
		.end = range.end,
		.hmm_pfns = entries,
	};
	int err;

	/* The list of snapshots does the work of this sequence number, and more exactly. */
	do {
		request.notifier_seq = READ_ONCE(owner->notifier.invalidate_seq);
		err = hmm_range_fault(&request);
	} while (err == -EBUSY);

	for (i = 0; i < count; i++) {
		unsigned long found = entries[i];

		entries[i] = 0;
		if (err || !(found & HMM_PFN_VALID))
			continue;
		entries[i] = make_entry(page_to_pfn(hmm_pfn_to_page(found)), found & HMM_PFN_WRITE,
					false);
		if (hmm_pfn_to_map_order(found) >= PMD_SHIFT - PAGE_SHIFT)
			entries[i] |= XRMA_ENTRY_HUGE;
		flags |= entries[i];
	}
	return flags;
}

/*
 * Make an entry for each page of @range, which lies in @vma and in one chunk.
 * Returns every flag that any of them has.
 */
noinline unsigned long xrma_walk(struct xrma_space *owner, struct vm_area_struct *vma,
				 struct xrma_range range, unsigned long *entries)
{
	unsigned long count = xrma_range_count(range), flags;
	pmd_t pmd;

	if (is_vm_hugetlb_page(vma))
		return walk_hugetlb(owner, range, entries) & ~PAGE_MASK;

	rcu_read_lock();
	pmd = xrma_read_pmd(owner->mm, range.start);
	if (xrma_pmd_is_table(pmd))
		flags = walk_ptes(vma, pte_offset_kernel(&pmd, range.start), range, entries);
	else
		flags = fill_run(entry_of_pmd(vma, pmd, range.start), count, entries);
	rcu_read_unlock();
	return flags & ~PAGE_MASK;
}

/* What stands between the page at @address and this access. A hint: it may change at once. */
enum xrma_page_state xrma_page_state(struct xrma_space *owner, struct vm_area_struct *vma,
				     unsigned long address, bool write)
{
	bool none = false, present = false;
	unsigned long entry;
	pmd_t pmd;

	if (is_vm_hugetlb_page(vma)) {
		walk_hugetlb(owner, xrma_range_block(address, PAGE_SIZE), &entry);
	} else {
		rcu_read_lock();
		pmd = xrma_read_pmd(owner->mm, address);
		if (xrma_pmd_is_table(pmd)) {
			pte_t pte = READ_ONCE(*pte_offset_kernel(&pmd, address));

			entry = entry_of_pte(vma, pte, address);
			none = pte_none(pte);
			present = pte_present(pte);
		} else {
			entry = entry_of_pmd(vma, pmd, address);
			none = pmd_none(pmd);
			present = pmd_present(pmd) && !pmd_protnone(pmd);
		}
		rcu_read_unlock();
	}

	if (xrma_entry_allows(entry, write))
		return entry & XRMA_ENTRY_HUGE ? XRMA_PAGE_READY_HUGE : XRMA_PAGE_READY;
	if (entry)
		return XRMA_PAGE_READ_ONLY;
	if (present)
		return XRMA_PAGE_WITHHELD;
	return none ? XRMA_PAGE_UNTOUCHED : XRMA_PAGE_AWAY;
}
