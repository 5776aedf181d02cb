/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the kernels that xrma builds on. See probes.txt. */
#ifndef XRMA_COMPAT_H
#define XRMA_COMPAT_H

#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/sched/coredump.h>
#include <linux/sched/signal.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "probed.h"

#ifndef VM_SHADOW_STACK
#define VM_SHADOW_STACK VM_NONE
#endif

#ifndef SECRETMEM_MAGIC
#define SECRETMEM_MAGIC 0x5345434d
#endif

#ifndef HAVE_FAULT_COMPLETED
#define VM_FAULT_COMPLETED ((__force vm_fault_t)0)
#endif

/* Before there was a flag for it, this was the default. */
#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef HAVE_MAY_SPLIT
#define may_split split
#endif

#ifndef HAVE_FOLIOS
#define page_folio(page) compound_head(page)
#endif

#ifdef HAVE_ZAP_SPECIAL_VMA_RANGE
#define zap_vma_ptes zap_special_vma_range
#endif

#ifndef HAVE_VMA_LOOKUP
static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm, unsigned long address)
{
	struct vm_area_struct *vma = find_vma(mm, address);

	return vma && vma->vm_start <= address ? vma : NULL;
}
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

#ifdef HAVE_TASK_EXEC_STATE
#include <linux/sched/exec_state.h>

/* The tasks know, not the mm. The leader may have exited, so ask any that still has @mm. */
static inline bool xrma_mm_is_dumpable(struct mm_struct *mm, struct pid *tgid)
{
	struct task_struct *leader, *task;

	guard(rcu)();
	leader = pid_task(tgid, PIDTYPE_TGID);
	if (!leader)
		return false;
	for_each_thread(leader, task) {
		guard(spinlock)(&task->alloc_lock);
		if (task->mm == mm)
			return READ_ONCE(rcu_dereference(task->exec_state)->dumpable) ==
			       TASK_DUMPABLE_OWNER;
	}
	return false;
}
#else
static inline bool xrma_mm_is_dumpable(struct mm_struct *mm, struct pid *tgid)
{
	return get_dumpable(mm) == SUID_DUMP_USER;
}
#endif

static inline long xrma_pin_user_pages(struct mm_struct *mm, unsigned long start,
				       unsigned long count, unsigned int flags,
				       struct page **pages, int *locked)
{
#ifdef HAVE_PIN_REMOTE_NO_VMAS
	return pin_user_pages_remote(mm, start, count, flags, pages, locked);
#else
	/* These kernels refuse to drop the lock during a long-term pin. */
	long pinned = pin_user_pages_remote(mm, start, count, flags, pages, NULL, NULL);

	if (pinned != -EFAULT || !locked)
		return pinned;

	/* A userfaultfd is asked only by a fault that can drop it. A short-term pin's can. */
	pinned = pin_user_pages_remote(mm, start, 1, flags & ~FOLL_LONGTERM, pages, NULL, locked);
	if (pinned != 1)
		return pinned;
	unpin_user_page(pages[0]);
	if (!*locked && mmap_read_lock_killable(mm))
		return -EINTR;
	*locked = 1;
	return pin_user_pages_remote(mm, start, 1, flags, pages, NULL, NULL);
#endif
}

/* A PMD can be marked special, so that the core leaves its page alone. */
#ifdef CONFIG_ARCH_SUPPORTS_PMD_PFNMAP
#include <linux/page_table_check.h>
#ifndef HAVE_INSERT_PMD_PLAIN_PFN
#include <linux/pfn_t.h>
#endif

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
#ifdef HAVE_INSERT_PMD_PLAIN_PFN
	return vmf_insert_pfn_pmd(vmf, pfn, write);
#else
	return vmf_insert_pfn_pmd(vmf, pfn_to_pfn_t(pfn), write);
#endif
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

/*
 * Not the huge zero page, which alone has no mapping. Linux 7.3 takes any PMD of it for an
 * anonymous one, and oopses on the page table that was never deposited.
 */
static inline bool xrma_pmd_can_map(unsigned long pfn)
{
	return READ_ONCE(page_folio(pfn_to_page(pfn))->mapping);
}

/* set_active_memcg() for a task. Linux 5.10 does not export all that the real one needs. */
static inline struct mem_cgroup *xrma_set_active_memcg(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	swap(current->active_memcg, memcg);
#endif
	return memcg;
}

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
#ifndef HAVE_SHRINKER_NAMES
#define register_shrinker(shrinker, ...) register_shrinker(shrinker)
#endif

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
