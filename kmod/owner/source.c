// SPDX-License-Identifier: GPL-2.0-only
/* Holding an owner's address space, and which of its mappings a peer may have. */
#include <linux/magic.h>
#include <linux/sched/mm.h>

#include "owner/owner.h"

/* Keep the owner's address space, and take its mmap lock. Only a trylock unless @may_wait. */
int xrma_owner_lock(struct xrma_space *owner, bool may_wait)
{
	if (READ_ONCE(owner->ended) || !mmget_not_zero(owner->mm))
		return -EIDRM;
	if (mmap_read_trylock(owner->mm) || (may_wait && !mmap_read_lock_killable(owner->mm)))
		return 0;
	mmput_async(owner->mm);
	return may_wait ? -EINTR : -EBUSY;
}

void xrma_owner_unlock(struct xrma_space *owner)
{
	mmap_read_unlock(owner->mm);
	/* Ours may be the last reference, and the caller may hold its own mmap lock. */
	mmput_async(owner->mm);
}

/*
 * What get_user_pages() would give, less DAX and shadow stacks. In a driver's
 * mapping, walk.c tells the ordinary pages from the others.
 */
static bool is_exportable(struct vm_area_struct *vma)
{
	if (vma->vm_flags & (VM_IO | VM_PFNMAP | VM_SHADOW_STACK))
		return false;
	if (!vma->vm_file)
		return true;
	return !vma_is_dax(vma) && file_inode(vma->vm_file)->i_sb->s_magic != SECRETMEM_MAGIC;
}

/* The VMA at @address, if its owner could make this access and a peer may too. */
struct vm_area_struct *xrma_source_vma(struct mm_struct *mm, unsigned long address, bool write)
{
	unsigned long needed = VM_READ | (write ? VM_WRITE : 0);
	struct vm_area_struct *vma = vma_lookup(mm, address);

	if (!vma)
		return ERR_PTR(-EFAULT);
	if ((vma->vm_flags & needed) != needed || !is_exportable(vma))
		return ERR_PTR(-EPERM);
	return vma;
}

/* Lock the owner, and find the VMA of @span's page. It stays locked only on success. */
enum xrma_result xrma_source_lock(struct xrma_space *owner, const struct xrma_span *span,
				  bool may_wait, struct vm_area_struct **vma)
{
	int err = xrma_owner_lock(owner, may_wait);

	if (err == -EIDRM)
		return XRMA_GONE;
	if (err)
		return may_wait ? XRMA_KILLED : XRMA_OWNER_BUSY;

	*vma = xrma_source_vma(owner->mm, span->address, span->write);
	if (!IS_ERR(*vma))
		return XRMA_DONE;
	xrma_owner_unlock(owner);
	return PTR_ERR(*vma) == -EFAULT ? XRMA_HOLE : XRMA_DENIED;
}
