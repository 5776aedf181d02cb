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

/* attach.c */
int xrma_attach(struct xrma_space *peer, struct xrma_ioc_attach *args);
int xrma_detach(struct xrma_space *peer, u64 address);
int xrma_attachment_check(u64 address);
void xrma_attachment_adopt(struct xrma_attachment *attachment, struct vm_area_struct *vma);
struct xrma_attachment *xrma_attachment_at(unsigned long address, unsigned long *start);
struct vm_area_struct *xrma_attachment_vma(struct xrma_attachment *attachment);
void xrma_attachments_end(struct xrma_permit *permit, bool unmap_them);

/* fault.c, prefault.c */
vm_fault_t xrma_fault(struct vm_fault *vmf, bool whole_pmd);
int xrma_prefault(u64 address, u64 length, bool write);

/* install.c */
struct xrma_range xrma_install_bounds(struct vm_area_struct *vma, unsigned long source);
int xrma_install(struct vm_area_struct *vma, pmd_t *pmd, const struct xrma_span *span,
		 struct vm_fault *huge_vmf);
bool xrma_install_upgrades_ptes(void);

/* copy.c */
int xrma_copy(struct xrma_space *peer, struct xrma_ioc_copy *args);

#endif /* XRMA_PEER_H */
