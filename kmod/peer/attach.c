// SPDX-License-Identifier: GPL-2.0-only
/* Attachments, and the VMAs that are their visible part. */
#include <linux/mman.h>

#include "peer/peer.h"
#include "core/trace.h"

static int attach_permit(struct xrma_permit *permit, struct xrma_ioc_attach *args)
{
	struct xrma_space *peer = permit->peer, *owner = permit->segment->owner;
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
		if (owner->mm == peer->mm && xrma_range_overlaps(pages, target))
			return -EINVAL;
		map_flags = MAP_FIXED;
	} else if (args->flags & XRMA_ATTACH_FIXED) {
		map_flags = MAP_FIXED_NOREPLACE;
	}

	if ((args->flags & XRMA_ATTACH_NO_SIGBUS) && !peer->scratch) {
		peer->scratch = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
		if (!peer->scratch)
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
	init_rwsem(&attachment->install_sem);
	mutex_init(&attachment->table_lock);

	err = xrma_mapping_create(peer, attachment, &address, map_flags);
	if (!err)
		xrma_eager_map(attachment);
	xrma_attachment_put(attachment);
	args->out_address = address + offset_in_page(source.start);
	return err;
}

int xrma_attach(struct xrma_space *peer, struct xrma_ioc_attach *args)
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
	if (mutex_lock_killable(&peer->map_lock))
		return -EINTR;
	permit = xrma_permit_lookup(peer, args->permit);
	if (permit) {
		err = attach_permit(permit, args);
		xrma_permit_put(permit);
	}
	mutex_unlock(&peer->map_lock);
	return err;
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

int xrma_detach(struct xrma_space *peer, u64 address)
{
	struct xrma_attachment *attachment;
	unsigned long start;
	int err;

	if (mutex_lock_killable(&peer->map_lock))
		return -EINTR;
	attachment = xrma_attachment_at(address, &start);
	if (IS_ERR(attachment)) {
		err = PTR_ERR(attachment);
	} else {
		err = unmap(attachment, start);
		xrma_attachment_put(attachment);
	}
	mutex_unlock(&peer->map_lock);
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
		spin_lock(&permit->peer->permits_lock);
		attachment = list_first_entry_or_null(&permit->attachments, struct xrma_attachment,
						      permit_link);
		if (attachment) {
			list_del_init(&attachment->permit_link);
			kref_get(&attachment->ref);
		}
		spin_unlock(&permit->peer->permits_lock);
		if (!attachment)
			return;

		xrma_disarm(attachment);
		if (unmap_them)
			unmap_if_mapped(attachment);
		xrma_attachment_put(attachment);
		cond_resched();
	}
}
