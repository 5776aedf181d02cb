// SPDX-License-Identifier: GPL-2.0-only
/*
 * page_table_check hits a BUG when an anonymous page is mapped writable twice.
 * Recent kernels leave special PTEs, such as ours, out of that count. Their
 * headers do not say so, so we show the checker a PTE and see if it counts it.
 */
#include <linux/uaccess.h>

#include "core/objects.h"

#ifdef CONFIG_PAGE_TABLE_CHECK
#include <linux/page_table_check.h>

/* The checker's counts are in a page's extension, whose size the kernel keeps to itself. */
#define LARGEST_EXTENSION 256

/* Whether mapping @pte changes its page's extension, supposing that those have @size bytes. */
static bool __init is_counted(pte_t pte, size_t size)
{
	void *extension = (void *)__pfn_to_section(pte_pfn(pte))->page_ext + pte_pfn(pte) * size;
	char before[LARGEST_EXTENSION], during[LARGEST_EXTENSION], after[LARGEST_EXTENSION];
	pte_t slot = __pte(0);
	long err;

	err = copy_from_kernel_nofault(before, extension, size);
	if (err || !xrma_table_check_set(current->mm, &slot, pte))
		return false;
	err = copy_from_kernel_nofault(during, extension, size);
	/* Replacing a PTE takes its count back. */
	xrma_table_check_set(current->mm, &pte, __pte(0));
	err |= copy_from_kernel_nofault(after, extension, size);
	return !err && memcmp(before, during, size) && !memcmp(before, after, size);
}

static bool __init skips_special_ptes(struct page *page)
{
	pte_t pte = pfn_pte(page_to_pfn(page), vm_get_page_prot(VM_READ));
	size_t size;

	/* An ordinary PTE is always counted, which tells the size. */
	for (size = sizeof(long); size <= LARGEST_EXTENSION; size += sizeof(long))
		if (is_counted(pte, size))
			return !is_counted(pte_mkspecial(pte), size);
	return false;
}

int __init xrma_table_check_verify(void)
{
	struct page *page;
	bool skips;

	if (static_branch_likely(&page_table_check_disabled))
		return 0;
	page = alloc_page(GFP_KERNEL);
	if (!page)
		return -ENOMEM;
	skips = skips_special_ptes(page);
	__free_page(page);
	if (skips)
		return 0;
	pr_err("not loading: this kernel's page_table_check would crash on shared pages; boot with page_table_check=off\n");
	return -EOPNOTSUPP;
}
#else
int __init xrma_table_check_verify(void)
{
	return 0;
}
#endif
