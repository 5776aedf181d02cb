/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the kernels that xrma builds on. See probes.txt. */
#ifndef XRMA_COMPAT_H
#define XRMA_COMPAT_H

#include <linux/mm.h>
#include <linux/page_table_check.h>
#include <linux/sched/coredump.h>
#include <linux/shrinker.h>
#include <linux/slab.h>

#include "probed.h"

#if !defined(CONFIG_64BIT) || !defined(CONFIG_MMU_NOTIFIER) || !defined(CONFIG_HMM_MIRROR)
#error "xrma needs a 64-bit kernel built with CONFIG_MMU_NOTIFIER and CONFIG_HMM_MIRROR"
#endif

#ifndef VM_SHADOW_STACK
#define VM_SHADOW_STACK VM_NONE
#endif

#ifndef HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, unsigned long set, unsigned long clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifndef HAVE_RELEASE_FAULT_LOCK
static inline void release_fault_lock(struct vm_fault *vmf)
{
	mmap_read_unlock(vmf->vma->vm_mm);
}
#endif

static inline bool xrma_mm_is_dumpable(struct mm_struct *mm)
{
	return get_dumpable(mm) == SUID_DUMP_USER;
}

static inline long xrma_pin_user_pages(struct mm_struct *mm, unsigned long start,
				       unsigned long count, unsigned int flags,
				       struct page **pages, int *locked)
{
#ifdef HAVE_PIN_REMOTE_NO_VMAS
	return pin_user_pages_remote(mm, start, count, flags, pages, locked);
#else
	/* These kernels refuse to drop the lock during a long-term pin. */
	return pin_user_pages_remote(mm, start, count, flags, pages, NULL, NULL);
#endif
}

/* A PMD can be marked special, so that the core leaves its page alone. */
#ifdef CONFIG_ARCH_SUPPORTS_PMD_PFNMAP
#include <linux/pfn_t.h>

#define XRMA_HAS_HUGE_MAPPINGS

static inline bool xrma_kernel_maps_huge(void)
{
#ifdef CONFIG_PAGE_TABLE_CHECK
	/* The checker takes a special PMD for a second mapping, and hits a BUG. */
	return static_branch_likely(&page_table_check_disabled);
#else
	return true;
#endif
}

static inline vm_fault_t xrma_insert_pmd(struct vm_fault *vmf, unsigned long pfn, bool write)
{
	return vmf_insert_pfn_pmd(vmf, pfn_to_pfn_t(pfn), write);
}
#else
static inline bool xrma_kernel_maps_huge(void)
{
	return false;
}

static inline vm_fault_t xrma_insert_pmd(struct vm_fault *vmf, unsigned long pfn, bool write)
{
	return VM_FAULT_FALLBACK;
}
#endif

typedef unsigned long xrma_shrink_fn(struct shrinker *shrinker, struct shrink_control *control);

#ifdef HAVE_SHRINKER_ALLOC
static inline struct shrinker *xrma_shrinker_start(const char *name, xrma_shrink_fn *count,
						   xrma_shrink_fn *scan)
{
	struct shrinker *shrinker = shrinker_alloc(0, "%s", name);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = count;
	shrinker->scan_objects = scan;
	shrinker_register(shrinker);
	return shrinker;
}

static inline void xrma_shrinker_stop(struct shrinker *shrinker)
{
	shrinker_free(shrinker);
}
#else
static inline struct shrinker *xrma_shrinker_start(const char *name, xrma_shrink_fn *count,
						   xrma_shrink_fn *scan)
{
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = count;
	shrinker->scan_objects = scan;
	shrinker->seeks = DEFAULT_SEEKS;
	if (register_shrinker(shrinker, "%s", name)) {
		kfree(shrinker);
		return NULL;
	}
	return shrinker;
}

static inline void xrma_shrinker_stop(struct shrinker *shrinker)
{
	unregister_shrinker(shrinker);
	kfree(shrinker);
}
#endif

#endif /* XRMA_COMPAT_H */
