/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the kernels that xrma builds on. See probes.txt. */
#ifndef XRMA_COMPAT_H
#define XRMA_COMPAT_H

#include <linux/hugetlb_inline.h>
#include <linux/magic.h>
#include <linux/mempolicy.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/coredump.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/version.h>
#include <linux/workqueue.h>

#include "probed.h"

#ifndef VM_SHADOW_STACK
#define VM_SHADOW_STACK VM_NONE
#endif

#ifndef __uninitialized
#define __uninitialized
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

#ifndef HAVE_FOLIOS
/* Before folios, the kernel's own gave an address the alignment of its offset for DAX alone. */
static inline unsigned long xrma_get_aligned_area(struct file *file, unsigned long address,
						  unsigned long length, unsigned long pgoff,
						  unsigned long flags)
{
	struct mm_struct *mm = current->mm;
	unsigned long area;

	if (!address && !(flags & MAP_FIXED) && length >= PMD_SIZE) {
		area = mm->get_unmapped_area(file, 0, length + PMD_SIZE, pgoff, flags);
		if (!IS_ERR_VALUE(area))
			return area + (((pgoff << PAGE_SHIFT) - area) & ~PMD_MASK);
	}
	return mm->get_unmapped_area(file, address, length, pgoff, flags);
}

#undef thp_get_unmapped_area
#define thp_get_unmapped_area xrma_get_aligned_area
#endif

/* The task is only the one whose fault counts go up. */
#ifdef HAVE_GUP_TAKES_TASK
#define fixup_user_fault(...) fixup_user_fault(current, __VA_ARGS__)
#define pin_user_pages_remote(...) pin_user_pages_remote(NULL, __VA_ARGS__)
#endif

#ifndef HAVE_EXPORTED_mmput_async
static inline void xrma_mmput_work(struct work_struct *work)
{
	mmput(container_of(work, struct mm_struct, async_put_work));
}

/* The last reference passes to the work item, so nobody else can need that item meanwhile. */
static inline void xrma_mmput_on(struct workqueue_struct *queue, struct mm_struct *mm)
{
	if (atomic_add_unless(&mm->mm_users, -1, 1))
		return;
	INIT_WORK(&mm->async_put_work, xrma_mmput_work);
	queue_work(queue, &mm->async_put_work);
}

/* On the module's own queue, because unloading has to wait for the work. */
#define mmput_async(mm) xrma_mmput_on(xrma_workqueue, mm)
#endif

/*
 * Does this event end the address space? RHEL 8 leaves the type of a release at 0, which is
 * UNMAP. The only other unmap of everything is exit_mmap()'s, which follows the release.
 */
static inline bool xrma_is_release(const struct mmu_notifier_range *event)
{
#if defined(RHEL_MAJOR) && RHEL_MAJOR == 8
	if (event->event == MMU_NOTIFY_UNMAP && event->end == ULONG_MAX)
		return true;
#endif
	return event->event == MMU_NOTIFY_RELEASE;
}

/*
 * Whether collapse_pte_mapped_thp() tells notifiers of the PTEs that it drops (CVE-2022-48991).
 * The fix changed no header, so where there is no later change to probe, the version decides.
 */
#define XRMA_STABLE_SINCE(major, minor, patch)                     \
	(LINUX_VERSION_CODE >= KERNEL_VERSION(major, minor, patch) && \
	 LINUX_VERSION_CODE < KERNEL_VERSION(major, (minor) + 1, 0))

#if defined(HAVE_MADV_COLLAPSE)
#define XRMA_COLLAPSE_NOTIFIES true
#elif defined(RHEL_RELEASE_CODE)
#define XRMA_COLLAPSE_NOTIFIES (RHEL_RELEASE_CODE >= RHEL_RELEASE_VERSION(9, 3))
#else
#define XRMA_COLLAPSE_NOTIFIES (XRMA_STABLE_SINCE(5, 10, 159) || XRMA_STABLE_SINCE(5, 15, 83))
#endif

/*
 * Could the kernel drop, with no notifier, the PTE (not a PMD) that maps @pfn at @address? It
 * could then free the page under a peer, so such a PTE must not be cached. khugepaged does it to
 * the parts of a file's huge page that lie where one PMD would put them.
 */
static inline bool xrma_pte_may_vanish(struct vm_area_struct *vma, unsigned long address,
				       unsigned long pfn)
{
	struct page *page;

	if (XRMA_COLLAPSE_NOTIFIES || !vma->vm_file || is_vm_hugetlb_page(vma) || !pfn_valid(pfn))
		return false;
	if (file_inode(vma->vm_file)->i_sb->s_magic != TMPFS_MAGIC &&
	    !IS_ENABLED(CONFIG_READ_ONLY_THP_FOR_FS))
		return false;
	page = pfn_to_page(pfn);
	return PageCompound(page) && !PageAnon(page) &&
	       IS_ALIGNED(address - PFN_PHYS(pfn), PMD_SIZE);
}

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

#ifdef CONFIG_NUMA
static inline bool xrma_policy_is_local(const struct mempolicy *policy)
{
#ifdef MPOL_F_LOCAL
	if (policy->mode == MPOL_PREFERRED && (policy->flags & MPOL_F_LOCAL))
		return true;
#endif
	return policy->mode == MPOL_LOCAL;
}

static inline void xrma_policy_prefer(struct mempolicy *policy, int node)
{
	policy->mode = MPOL_PREFERRED;
#ifdef MPOL_F_LOCAL
	policy->flags &= ~MPOL_F_LOCAL;
#endif
#ifdef HAVE_POLICY_NODES
	policy->nodes = nodemask_of_node(node);
#else
	policy->v.preferred_node = node;
#endif
}

static inline void xrma_policy_set_home(struct mempolicy *policy, int node)
{
#ifdef HAVE_POLICY_HOME_NODE
	policy->home_node = node;
#endif
}
#endif

#ifdef CONFIG_PAGE_TABLE_CHECK
#include <linux/page_table_check.h>

/* Tell the checker that @slot gets @pte. False on a kernel whose checker has no such call. */
static inline bool xrma_table_check_set(struct mm_struct *mm, pte_t *slot, pte_t pte)
{
#if defined(HAVE_TABLE_CHECK_PTES_AT)
	page_table_check_ptes_set(mm, 0, slot, pte, 1);
	return true;
#elif defined(HAVE_TABLE_CHECK_PTES)
	page_table_check_ptes_set(mm, slot, pte, 1);
	return true;
#else
	return false;
#endif
}
#endif

/* A PMD can be marked special, so that the core leaves its page alone. */
#ifdef CONFIG_ARCH_SUPPORTS_PMD_PFNMAP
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
