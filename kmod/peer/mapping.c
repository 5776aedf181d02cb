// SPDX-License-Identifier: GPL-2.0-only
/*
 * The internal file behind a space's VMAs, and the status page. A VMA of the
 * device itself would hold it open, and a close could then revoke nothing.
 */
#include <linux/anon_inodes.h>
#include <linux/mman.h>
#include <linux/module.h>

#include "peer/peer.h"

static vm_fault_t status_fault(struct vm_fault *vmf)
{
	struct xrma_space *space = vmf->vma->vm_file->private_data;

	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(space->status));
}

static const struct vm_operations_struct status_vm_ops = {
	.fault = status_fault,
};

static int mapping_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct xrma_space *space = file->private_data;

	/* remap_file_pages() gets here too, with any range it likes. */
	if (READ_ONCE(space->mapper) != current)
		return -EACCES;

	/* VM_IO keeps madvise() from undoing VM_DONTCOPY. */
	vm_flags_mod(vma,
		     VM_PFNMAP | VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP | VM_HUGEPAGE,
		     VM_EXEC | VM_MAYEXEC | (vma->vm_flags & VM_WRITE ? 0 : VM_MAYWRITE));
	if (space->being_mapped)
		xrma_attachment_adopt(space->being_mapped, vma);
	else
		vma->vm_ops = &status_vm_ops;
	return 0;
}

static int mapping_release(struct inode *inode, struct file *file)
{
	file->f_mapping = inode->i_mapping;
	xrma_space_put(file->private_data);
	return 0;
}

static const struct file_operations mapping_fops = {
	.owner = THIS_MODULE,
	.mmap = mapping_mmap,
	.release = mapping_release,
	/* Aligns the VMA with its offset, which is the source address. */
	.get_unmapped_area = thp_get_unmapped_area,
};

int xrma_mapping_init(struct xrma_space *space)
{
	struct file *file;

	mutex_init(&space->map_lock);
	xrma_gate_init(space);
	space->status = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!space->status)
		return -ENOMEM;
	file = anon_inode_getfile("[xrma]", &mapping_fops, space, O_RDWR);
	if (IS_ERR(file))
		return PTR_ERR(file);
	xrma_space_get(space);

	address_space_init_once(&space->mapping);
	space->mapping.host = file_inode(file);
	space->mapping.a_ops = file->f_mapping->a_ops;
	file->f_mapping = &space->mapping;
	space->map_file = file;
	return 0;
}

/* Map @attachment, or the status page if that is NULL. @flags are mmap()'s. */
int xrma_mapping_create(struct xrma_space *space, struct xrma_attachment *attachment,
			unsigned long *address, unsigned long flags)
{
	struct xrma_range source = attachment ? attachment->source : xrma_range(0, PAGE_SIZE);
	unsigned long prot = PROT_READ | (attachment && attachment->writable ? PROT_WRITE : 0);
	unsigned long mapped;

	lockdep_assert_held(&space->map_lock);

	space->being_mapped = attachment;
	WRITE_ONCE(space->mapper, current);
	mapped = vm_mmap(space->map_file, *address, xrma_range_length(source), prot,
			 MAP_SHARED | flags, source.start);
	WRITE_ONCE(space->mapper, NULL);

	if (!IS_ERR_VALUE(mapped)) {
		*address = mapped;
		return 0;
	}
	switch ((long)mapped) {
	case -EEXIST:
	case -EINTR:
	case -ENOMEM:
		return (long)mapped;
	case -EAGAIN:	/* under mlockall(MCL_FUTURE) */
		return -ENOMEM;
	default:
		return -EINVAL;
	}
}

int xrma_status_map(struct xrma_space *space, u64 *address)
{
	unsigned long mapped = 0;
	int err;

	if (mutex_lock_killable(&space->map_lock))
		return -EINTR;
	err = xrma_mapping_create(space, NULL, &mapped, 0);
	mutex_unlock(&space->map_lock);
	*address = mapped;
	return err;
}
