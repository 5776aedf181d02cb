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
 * @window: those around it that are worth translating, if it is resident
 * @ahead: those that are faulted in with it, if it is not. They become the window.
 * @write: they are wanted for writing
 * @guessed: nobody has asked for any page but the one at @address
 * @faulted_in: set when the page was not resident
 * @no_chunk: a hint that the cache has no chunk for it
 * @resident: a hint that the page is resident now, from xrma_span_look()
 * @huge: and that it is part of a huge page
 */
struct xrma_span {
	unsigned long address;
	struct xrma_range window;
	struct xrma_range ahead;
	bool write;
	bool guessed;
	bool faulted_in;
	bool no_chunk;
	bool resident;
	bool huge;
};

/* All of @range that is in the chunk of its start. */
static inline struct xrma_span xrma_span_of(struct xrma_range range, bool write)
{
	range = xrma_range_intersect(xrma_range_pages(range),
				     xrma_range_block(range.start, XRMA_CHUNK_SIZE));
	return (struct xrma_span){
		.address = range.start,
		.window = range,
		.ahead = range,
		.write = write,
	};
}

/* source.c */
int xrma_owner_lock(struct xrma_space *owner, bool may_wait);
void xrma_owner_unlock(struct xrma_space *owner);
struct vm_area_struct *xrma_source_vma(struct mm_struct *mm, unsigned long address, bool write);
enum xrma_result xrma_source_lock(struct xrma_space *owner, const struct xrma_span *span,
				  bool may_wait, struct vm_area_struct **vma);

/* Writing such a mapping allocates blocks and starts I/O. */
static inline bool xrma_vma_has_writeback(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_SHARED) && vma->vm_ops && vma->vm_ops->page_mkwrite;
}

/* walk.c */
enum xrma_page_state {
	XRMA_PAGE_READY,
	XRMA_PAGE_READY_HUGE,	/* and so is the rest of its chunk */
	XRMA_PAGE_READ_ONLY,	/* but it is wanted for writing */
	XRMA_PAGE_UNTOUCHED,
	XRMA_PAGE_AWAY,		/* in swap, being moved, or not known */
	XRMA_PAGE_WITHHELD,	/* get_user_pages() would not give it */
};

unsigned long xrma_walk(struct xrma_space *owner, struct vm_area_struct *vma,
			struct xrma_range range, unsigned long *entries);
enum xrma_page_state xrma_page_state(struct xrma_space *owner, struct vm_area_struct *vma,
				     unsigned long address, bool write);

static inline enum xrma_page_state xrma_span_look(struct xrma_space *owner,
						  struct vm_area_struct *vma,
						  struct xrma_span *span)
{
	enum xrma_page_state state = xrma_page_state(owner, vma, span->address, span->write);

	span->huge = state == XRMA_PAGE_READY_HUGE;
	span->resident = span->huge || state == XRMA_PAGE_READY;
	return state;
}

/* pending.c */
void xrma_pending_init(struct xrma_space *space);
void xrma_pending_note(struct xrma_space *space, const struct mmu_notifier_range *event,
		       struct xrma_range range, unsigned long seq);
struct xrma_range xrma_pending_range(struct xrma_space *space, bool hugetlb);
void xrma_pending_watch(struct xrma_space *space);
int xrma_pending_wait(struct xrma_space *space, struct xrma_range range, bool hugetlb);

/* snapshot.c */
#define XRMA_LOAN_PAGES 16

/**
 * struct xrma_snapshot - a reading of the owner's page tables, listed while it lasts
 * @link: in xrma_space.snapshots
 * @address: the page that is needed
 * @trusted: the part of its chunk, around it, that no invalidation has touched
 * @lent: its entries are being used uncached, so an invalidation has to wait
 */
struct xrma_snapshot {
	struct list_head link;
	unsigned long address;
	struct xrma_range trusted;
	bool lent;
};

/* Entries that are good until xrma_loan_end(), without being cached */
struct xrma_loan {
	struct xrma_snapshot snapshot;
	unsigned long entries[XRMA_LOAN_PAGES];
};

bool xrma_snapshots_exclude(struct xrma_space *owner, struct xrma_range range);
enum xrma_result xrma_snapshot_vma(struct xrma_space *owner, struct vm_area_struct *vma,
				   const struct xrma_span *span);
enum xrma_result xrma_snapshot(struct xrma_space *owner, struct xrma_span *span, bool may_wait);
bool xrma_loan_begin(struct xrma_space *owner, struct xrma_span *span, struct xrma_loan *loan);
void xrma_loan_end(struct xrma_space *owner, struct xrma_loan *loan);
struct xrma_range xrma_peek_run(struct xrma_space *owner, struct xrma_range range, bool write,
				bool *cached);

/* placement.c */
struct xrma_placement;
struct xrma_placement *xrma_placement_begin(struct xrma_space *owner);
void xrma_placement_end(struct xrma_placement *placement);

/* fault_in.c */
enum xrma_patience {
	XRMA_QUICK_ONLY,	/* the caller holds its own mmap or VMA lock, and can drop it */
	XRMA_ONE_ATTEMPT,	/* it cannot drop it */
	XRMA_MAY_WAIT,		/* it holds none */
};

enum xrma_result xrma_translate(struct xrma_space *owner, struct xrma_span *span,
				enum xrma_patience patience);
enum xrma_result xrma_translate_or_nap(struct xrma_space *owner, struct xrma_span *span);
enum xrma_result xrma_translate_wait(struct xrma_space *owner, const struct xrma_span *span);

/* gate.c */
/* How long one invalidation has waited at gates. */
struct xrma_gate_budget {
	u64 spent_ns;
};

void xrma_gate_init(struct xrma_space *peer);
bool xrma_gate_enter(struct xrma_space *peer, struct xrma_gate_budget *budget);
void xrma_gate_leave(struct xrma_space *peer, bool entered);

/* zap.c */
void xrma_zap(struct xrma_attachment *attachment, struct xrma_range source,
	      struct xrma_gate_budget *budget);
void xrma_forget(struct xrma_space *owner, struct xrma_range range);
void xrma_zap_segment(struct xrma_segment *segment);

/* evict.c */
bool xrma_evict_chunk(struct xrma_space *owner);
void xrma_cache_trim(struct xrma_space *owner);

#endif /* XRMA_OWNER_H */
