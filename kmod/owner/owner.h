/* SPDX-License-Identifier: GPL-2.0-only */
/* The owner's side: segments, translations, pins, and taking PTEs away. */
#ifndef XRMA_OWNER_H
#define XRMA_OWNER_H

#include "core/objects.h"
#include "owner/pin.h"
#include "owner/segment.h"

/**
 * struct xrma_span - a request for an owner's pages, all in one chunk
 * @address: the page that is needed
 * @window: those around it that are worth translating, if they are resident
 * @populate_end: the pages from @address to here are faulted in if they are not
 * @write: they are wanted for writing
 * @speculative: nobody has asked for the pages after @address yet
 */
struct xrma_span {
	unsigned long address;
	struct xrma_range window;
	unsigned long populate_end;
	bool write;
	bool speculative;
};

/* All of @range that is in the chunk of its start. */
static inline struct xrma_span xrma_span_of(struct xrma_range range, bool write)
{
	range = xrma_range_intersect(xrma_range_pages(range),
				     xrma_range_block(range.start, XRMA_CHUNK_SIZE));
	return (struct xrma_span){
		.address = range.start,
		.window = range,
		.populate_end = range.end,
		.write = write,
	};
}

/* How long one invalidation has waited at gates. */
struct xrma_gate_budget {
	u64 spent_ns;
};

void xrma_forget(struct xrma_space *owner, struct xrma_range range);
void xrma_cache_trim(struct xrma_space *owner);
bool xrma_evict_chunk(struct xrma_space *owner);

/* snapshot.c */
struct vm_area_struct *xrma_source_vma(struct mm_struct *mm, unsigned long address, bool write);
int xrma_owner_lock(struct xrma_space *owner, bool may_wait);
void xrma_owner_unlock(struct xrma_space *owner);
struct xrma_chunk *xrma_find_chunk(struct xrma_space *owner, unsigned long address);
unsigned long xrma_peek_entry(struct xrma_space *owner, unsigned long address, bool write);
struct xrma_range xrma_peek_run(struct xrma_space *owner, struct xrma_range range, bool write,
				bool *cached);
int xrma_snapshot(struct xrma_space *owner, const struct xrma_span *span, bool may_wait);
void xrma_snapshots_exclude(struct xrma_space *owner, struct xrma_range range);

/* fault_in.c */
int xrma_fault_in(struct xrma_space *owner, const struct xrma_span *span, bool may_wait);
int xrma_resolve(struct xrma_space *owner, const struct xrma_span *span);

/* Writing such a mapping allocates blocks and starts I/O. */
static inline bool xrma_vma_has_writeback(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_SHARED) && vma->vm_ops && vma->vm_ops->page_mkwrite;
}

/* pending.c */
void xrma_pending_init(struct xrma_space *space);
void xrma_pending_note(struct xrma_space *space, const struct mmu_notifier_range *event,
		      struct xrma_range range, unsigned long seq);
struct xrma_range xrma_pending_range(struct xrma_space *space, bool hugetlb);
void xrma_pending_watch(struct xrma_space *space);
int xrma_pending_wait(struct xrma_space *space, struct xrma_range range, bool hugetlb);

/* zap.c */
void xrma_arm(struct xrma_attachment *attachment, struct vm_area_struct *vma);
void xrma_zap(struct xrma_attachment *attachment, struct xrma_range source,
	      struct xrma_gate_budget *budget);
void xrma_disarm(struct xrma_attachment *attachment);
void xrma_disarm_segment(struct xrma_segment *segment);

#endif /* XRMA_OWNER_H */
