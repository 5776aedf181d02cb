/* SPDX-License-Identifier: GPL-2.0-only */
/* Finding an address in a process's page tables, for which the kernel exports no batch call. */
#ifndef XRMA_TABLES_H
#define XRMA_TABLES_H

#include <linux/mm.h>

/* The bits of a PTE that are the same bits of its page's physical address */
#if defined(CONFIG_X86_64)
#define XRMA_PTE_ADDRESS_BITS PTE_PFN_MASK
#elif defined(CONFIG_ARM64)
#define XRMA_PTE_ADDRESS_BITS GENMASK(47, PAGE_SHIFT)
#else
#define XRMA_PTE_ADDRESS_BITS 0
#endif

/*
 * The PMD for @address, or NULL if no table holds it. The caller keeps a VMA at
 * @address from being unmapped, and with it the tables above the PTEs' own.
 * That VMA has no hugetlb pages.
 */
static inline pmd_t *xrma_find_pmd(struct mm_struct *mm, unsigned long address)
{
	pgd_t *pgd = pgd_offset(mm, address);
	p4d_t *p4d;
	pud_t *pud;

	if (pgd_none(READ_ONCE(*pgd)))
		return NULL;
	p4d = p4d_offset(pgd, address);
	if (p4d_none(READ_ONCE(*p4d)))
		return NULL;
	pud = pud_offset(p4d, address);
	if (pud_none(READ_ONCE(*pud)) || pud_bad(READ_ONCE(*pud)))
		return NULL;
	return pmd_offset(pud, address);
}

/* Its value, which is none if there is no such table. */
static inline pmd_t xrma_read_pmd(struct mm_struct *mm, unsigned long address)
{
	pmd_t *pmd = xrma_find_pmd(mm, address);

	return pmd ? READ_ONCE(*pmd) : __pmd(0);
}

static inline bool xrma_pmd_is_table(pmd_t pmd)
{
	return pmd_present(pmd) && !pmd_trans_huge(pmd) && !pmd_bad(pmd);
}

#endif /* XRMA_TABLES_H */
