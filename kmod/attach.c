// SPDX-License-Identifier: GPL-2.0-only
/* Attachments, and the VMAs that are their visible part. */
#include <linux/mman.h>

#include "core.h"
#include "trace.h"

static void attachment_free(struct kref *ref)
{
	struct xrma_attachment *attachment = container_of(ref, struct xrma_attachment, ref);

	xrma_permit_put(attachment->permit);
	kfree(attachment);
}

void xrma_attachment_put(struct xrma_attachment *attachment)
{
	kref_put(&attachment->ref, attachment_free);
}

static void attachment_vma_open(struct vm_area_struct *vma)
{
	struct xrma_attachment *attachment = vma->vm_private_data;

	attachment->vma_count++;
}

/* The notifier has disarmed it by now: the core unmaps before it closes. */
static void attachment_vma_close(struct vm_area_struct *vma)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	struct xrma_permit *permit = attachment->permit;

	WARN_ON_ONCE(READ_ONCE(attachment->armed) == vma);
	if (--attachment->vma_count)
		return;

	spin_lock(&permit->holder->permits_lock);
	list_del_init(&attachment->permit_link);
	permit->attachment_count--;
	permit->attached_bytes -= xrma_range_length(attachment->source);
	spin_unlock(&permit->holder->permits_lock);

	xrma_count(permit->holder, XRMA_COUNTER_ATTACHMENTS, -1);
	trace_xrma_detach(permit->segment, &attachment->source);
	xrma_attachment_put(attachment);
}

static int attachment_vma_may_split(struct vm_area_struct *vma, unsigned long address)
{
	return -EINVAL;
}

static int attachment_vma_moved(struct vm_area_struct *vma)
{
	struct xrma_attachment *attachment = vma->vm_private_data;

	/* Linux 5.10 moves a part without asking whether the VMA may be split. */
	if (vma->vm_end - vma->vm_start != xrma_range_length(attachment->source))
		return -EINVAL;
	attachment->address = vma->vm_start;
	return 0;
}

static vm_fault_t attachment_vma_fault(struct vm_fault *vmf)
{
	return xrma_fault(vmf, false);
}

#ifdef XRMA_HAS_HUGE_MAPPINGS
static vm_fault_t attachment_vma_huge_fault(struct vm_fault *vmf, unsigned int order)
{
	return order == PMD_ORDER ? xrma_fault(vmf, true) : VM_FAULT_FALLBACK;
}
#endif

#ifdef CONFIG_PER_VMA_LOCK
/* The core takes this method as the sign that faults need no mmap lock. */
static vm_fault_t attachment_vma_map_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	return 0;
}
#endif

static const struct vm_operations_struct attachment_vm_ops = {
	.open = attachment_vma_open,
	.close = attachment_vma_close,
	.may_split = attachment_vma_may_split,
	.mremap = attachment_vma_moved,
	.fault = attachment_vma_fault,
	.pfn_mkwrite = attachment_vma_fault,
#ifdef XRMA_HAS_HUGE_MAPPINGS
	.huge_fault = attachment_vma_huge_fault,
#endif
#ifdef CONFIG_PER_VMA_LOCK
	.map_pages = attachment_vma_map_pages,
#endif
};

/* Make a new VMA the attachment's. Its VMAs share one reference. */
void xrma_attachment_adopt(struct xrma_attachment *attachment, struct vm_area_struct *vma)
{
	struct xrma_permit *permit = attachment->permit;

	vma->vm_ops = &attachment_vm_ops;
	vma->vm_private_data = attachment;
	kref_get(&attachment->ref);
	attachment->address = vma->vm_start;
	attachment->vma_count = 1;

	spin_lock(&permit->holder->permits_lock);
	list_add_tail(&attachment->permit_link, &permit->attachments);
	permit->attachment_count++;
	permit->attached_bytes += xrma_range_length(attachment->source);
	spin_unlock(&permit->holder->permits_lock);

	xrma_count(permit->holder, XRMA_COUNTER_ATTACHMENTS, 1);
	xrma_count(permit->holder, XRMA_COUNTER_ATTACHES, 1);
	trace_xrma_attach(permit->segment, &attachment->source);
}

static int attach_permit(struct xrma_permit *permit, struct xrma_ioc_attach *args)
{
	struct xrma_space *holder = permit->holder, *owner = permit->segment->owner;
	unsigned long address = args->address, map_flags = 0;
	struct xrma_attachment *attachment;
	struct xrma_range source, pages;
	int err;

	err = xrma_segment_locate(permit->segment, args->offset, args->length, true, &source);
	if (err)
		return err;
	if (!xrma_permit_is_live(permit))
		return -EIDRM;
	pages = xrma_range_pages(source);

	if (args->flags & XRMA_ATTACH_REPLACE) {
		struct xrma_range target = xrma_range(address, address + xrma_range_length(pages));

		/* That would destroy the very memory that is asked for. */
		if (owner->mm == holder->mm && xrma_range_overlaps(pages, target))
			return -EINVAL;
		map_flags = MAP_FIXED;
	} else if (args->flags & XRMA_ATTACH_FIXED) {
		map_flags = MAP_FIXED_NOREPLACE;
	}

	if ((args->flags & XRMA_ATTACH_NO_SIGBUS) && !holder->scratch) {
		holder->scratch = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
		if (!holder->scratch)
			return -ENOMEM;
	}
	attachment = kzalloc(sizeof(*attachment), GFP_KERNEL_ACCOUNT);
	if (!attachment)
		return -ENOMEM;
	kref_init(&attachment->ref);
	kref_get(&permit->ref);
	attachment->permit = permit;
	attachment->owner = owner;
	attachment->source = pages;
	attachment->writable = permit->writable && !(args->flags & XRMA_ATTACH_READ_ONLY);
	attachment->no_sigbus = args->flags & XRMA_ATTACH_NO_SIGBUS;
	mutex_init(&attachment->install_lock);

	err = xrma_mapping_create(holder, attachment, &address, map_flags);
	xrma_attachment_put(attachment);
	args->out_address = address + offset_in_page(source.start);
	return err;
}

int xrma_attach(struct xrma_space *holder, struct xrma_ioc_attach *args)
{
	struct xrma_permit *permit;
	int err = -ENOENT;

	if (args->flags & XRMA_ATTACH_FIXED) {
		if (!args->address || !PAGE_ALIGNED(args->address))
			return -EINVAL;
	} else if (args->address || (args->flags & XRMA_ATTACH_REPLACE)) {
		return -EINVAL;
	}

	/* Held from the lookup on, so that a release cannot miss this attachment. */
	if (mutex_lock_killable(&holder->map_lock))
		return -EINTR;
	permit = xrma_permit_lookup(holder, args->permit);
	if (permit) {
		err = attach_permit(permit, args);
		xrma_permit_put(permit);
	}
	mutex_unlock(&holder->map_lock);
	return err;
}

/* A reference to the caller's attachment that has @address, and where that starts. */
struct xrma_attachment *xrma_attachment_at(unsigned long address, unsigned long *start)
{
	struct xrma_attachment *attachment;
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(current->mm))
		return ERR_PTR(-EINTR);
	vma = vma_lookup(current->mm, address);
	if (!vma) {
		attachment = ERR_PTR(-ENOENT);
	} else if (vma->vm_ops != &attachment_vm_ops) {
		attachment = ERR_PTR(-EINVAL);
	} else {
		attachment = vma->vm_private_data;
		kref_get(&attachment->ref);
		*start = vma->vm_start;
	}
	mmap_read_unlock(current->mm);
	return attachment;
}

/* NULL once the caller has unmapped it. */
struct vm_area_struct *xrma_attachment_vma(struct xrma_attachment *attachment)
{
	struct vm_area_struct *vma = vma_lookup(current->mm, attachment->address);

	if (vma && vma->vm_ops == &attachment_vm_ops && vma->vm_private_data == attachment)
		return vma;
	return NULL;
}

/*
 * No exported call unmaps under a lock that is already held. map_lock keeps our
 * own calls from reusing the range between the lookup and this.
 */
static int unmap(struct xrma_attachment *attachment, unsigned long start)
{
	int err = vm_munmap(start, xrma_range_length(attachment->source));

	return err == -EPERM ? -EINVAL : err;	/* mseal() */
}

int xrma_detach(struct xrma_space *holder, u64 address)
{
	struct xrma_attachment *attachment;
	unsigned long start;
	int err;

	if (mutex_lock_killable(&holder->map_lock))
		return -EINTR;
	attachment = xrma_attachment_at(address, &start);
	if (IS_ERR(attachment)) {
		err = PTR_ERR(attachment);
	} else {
		err = unmap(attachment, start);
		xrma_attachment_put(attachment);
	}
	mutex_unlock(&holder->map_lock);
	return err;
}

int xrma_attachment_check(u64 address)
{
	struct xrma_attachment *attachment;
	unsigned long start;
	int err = 0;

	attachment = xrma_attachment_at(address, &start);
	if (IS_ERR(attachment))
		return PTR_ERR(attachment);
	if (READ_ONCE(attachment->broken))
		err = -ENXIO;
	else if (!xrma_permit_is_live(attachment->permit))
		err = -EIDRM;
	xrma_attachment_put(attachment);
	return err;
}

static void unmap_if_mapped(struct xrma_attachment *attachment)
{
	struct vm_area_struct *vma;
	unsigned long start;

	if (mmap_read_lock_killable(current->mm))
		return;
	vma = xrma_attachment_vma(attachment);
	start = attachment->address;
	mmap_read_unlock(current->mm);
	if (vma)
		unmap(attachment, start);
}

/* The attachments of a released permit. One that cannot be unmapped is still revoked. */
void xrma_attachments_end(struct xrma_permit *permit, bool unmap_them)
{
	struct xrma_attachment *attachment;

	for (;;) {
		spin_lock(&permit->holder->permits_lock);
		attachment = list_first_entry_or_null(&permit->attachments, struct xrma_attachment,
						      permit_link);
		if (attachment) {
			list_del_init(&attachment->permit_link);
			kref_get(&attachment->ref);
		}
		spin_unlock(&permit->holder->permits_lock);
		if (!attachment)
			return;

		xrma_disarm(attachment);
		if (unmap_them)
			unmap_if_mapped(attachment);
		xrma_attachment_put(attachment);
		cond_resched();
	}
}
