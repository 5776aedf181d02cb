/* SPDX-License-Identifier: GPL-2.0-only */
/* The peer's side: permits, attachments, faults and copies. */
#ifndef XRMA_PEER_H
#define XRMA_PEER_H

#include "owner/owner.h"

/* permit.c */
int xrma_permit_issue(struct xrma_space *peer, struct xrma_ioc_get *args, unsigned int id_bits);
int xrma_permit_release(struct xrma_space *peer, u64 id);
int xrma_permit_check(struct xrma_space *peer, u64 id);
void xrma_permits_end(struct xrma_space *peer);

/* mapping.c */
int xrma_mapping_init(struct xrma_space *space);
int xrma_mapping_create(struct xrma_space *space, struct xrma_attachment *attachment,
			unsigned long *address, unsigned long flags);
int xrma_status_map(struct xrma_space *space, u64 *address);

/* attach.c, vma.c */
int xrma_attach(struct xrma_space *peer, struct xrma_ioc_attach *args);
int xrma_detach(struct xrma_space *peer, u64 address);
int xrma_attachment_check(u64 address);
void xrma_attachment_adopt(struct xrma_attachment *attachment, struct vm_area_struct *vma);
struct xrma_attachment *xrma_attachment_at(unsigned long address, unsigned long *start);
struct vm_area_struct *xrma_attachment_vma(struct xrma_attachment *attachment);
void xrma_attachments_end(struct xrma_permit *permit, bool unmap_them);

/* arm.c */
bool xrma_arm(struct xrma_attachment *attachment, struct vm_area_struct *vma,
	      struct xrma_range window);
void xrma_clear_ptes(struct xrma_attachment *attachment, struct xrma_range source);
void xrma_disarm(struct xrma_attachment *attachment);

/* window.c */
struct xrma_range xrma_window_bounds(struct vm_area_struct *vma, unsigned long source,
				     unsigned long size);
struct xrma_range xrma_choose_window(struct vm_fault *vmf, const struct xrma_span *span);
struct xrma_range xrma_window_to_cache(const struct xrma_attachment *attachment,
				       const struct xrma_span *span);
struct xrma_range xrma_choose_ahead(struct vm_fault *vmf, const struct xrma_span *span);

/* install.c */
enum xrma_result xrma_install(struct vm_area_struct *vma, pmd_t *pmd, const struct xrma_span *span,
			      struct vm_fault *vmf, bool huge);

/* trials.c, eager.c */
bool xrma_trial_try_begin(struct xrma_attachment *attachment);
void xrma_trial_end(struct xrma_attachment *attachment, bool was_resident);
void xrma_eager_map(struct xrma_attachment *attachment);

/* sigbus.c, fault.c, prefault.c */
vm_fault_t xrma_fault_fails(struct vm_fault *vmf, const struct xrma_span *span,
			    enum xrma_result result);
vm_fault_t xrma_fault(struct vm_fault *vmf, bool whole_pmd);
int xrma_prefault(u64 address, u64 length, bool write);

/* copy.c */
int xrma_copy(struct xrma_space *peer, struct xrma_ioc_copy *args);
int xrma_access(struct vm_area_struct *vma, unsigned long address, void *buffer, int length,
		int write);

#endif /* XRMA_PEER_H */
