// SPDX-License-Identifier: GPL-2.0-only
/* An attachment's VMA. */
#include "peer/peer.h"
#include "core/trace.h"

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

	spin_lock(&permit->peer->permits_lock);
	list_del_init(&attachment->permit_link);
	permit->attachment_count--;
	permit->attached_bytes -= xrma_range_length(attachment->source);
	spin_unlock(&permit->peer->permits_lock);

	xrma_count(permit->peer, XRMA_COUNTER_ATTACHMENTS, -1);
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
	.access = xrma_access,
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

	spin_lock(&permit->peer->permits_lock);
	list_add_tail(&attachment->permit_link, &permit->attachments);
	permit->attachment_count++;
	permit->attached_bytes += xrma_range_length(attachment->source);
	spin_unlock(&permit->peer->permits_lock);

	xrma_count(permit->peer, XRMA_COUNTER_ATTACHMENTS, 1);
	xrma_count(permit->peer, XRMA_COUNTER_ATTACHES, 1);
	trace_xrma_attach(permit->segment, &attachment->source);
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
