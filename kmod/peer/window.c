// SPDX-License-Identifier: GPL-2.0-only
/*
 * How much a fault maps, and how much it allocates in the owner. Both are
 * guessed from what the peer has mapped around the fault. Its page tables thus
 * hold all the state, for any number of threads and streams, with no lock.
 */
#include <linux/sizes.h>

#include "base/tables.h"
#include "peer/peer.h"

/* A fault maps one block, or four next to a mapped one, or all that it can next to four. */
#define WINDOW_RAMP	(4 * XRMA_BLOCK_SIZE)
#define WINDOW_MOST	(512 * PAGE_SIZE)
/* With so many blocks mapped in WINDOW_MOST, access is dense even if it has no direction. */
#define DENSE_BLOCKS	6
/* The most that one fault allocates. In bytes, since pages may be large. */
#define AHEAD_MOST	SZ_2M

/* The page table of a fault. The fault's lock keeps it, and the VMA's other tables, alive. */
struct view {
	struct vm_area_struct *vma;
	struct xrma_range attached;
	struct xrma_range bounds;
	const pte_t *ptes;	/* from bounds.start on, or NULL if there is no table */
	bool write;
};

/* The most that one fault can cover around @source: in one chunk, and in one page table. */
struct xrma_range xrma_window_bounds(struct vm_area_struct *vma, unsigned long source,
				     unsigned long size)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	unsigned long into = xrma_local_address(vma, source) & (size - 1);
	struct xrma_range aligned = xrma_range(source - min(source, into), source + (size - into));

	return xrma_range_intersect(xrma_range_intersect(attachment->source, aligned),
				    xrma_range_block(source, XRMA_CHUNK_SIZE));
}

static __always_inline struct view view_of(struct vm_fault *vmf, const struct xrma_span *span)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	pmd_t pmd = READ_ONCE(*vmf->pmd);
	struct view view = {
		.vma = vmf->vma,
		.attached = attachment->source,
		.bounds = xrma_window_bounds(vmf->vma, span->address, WINDOW_MOST),
		.write = span->write,
	};

	if (xrma_pmd_is_table(pmd))
		view.ptes = pte_offset_kernel(&pmd, xrma_local_address(view.vma, view.bounds.start));
	return view;
}

/* The PTE that shows @source. A huge mapping counts as none. */
static pte_t view_pte(const struct view *view, unsigned long source)
{
	unsigned long local;
	pmd_t pmd;

	if (xrma_range_has(view->bounds, source))
		return view->ptes ? READ_ONCE(view->ptes[(source - view->bounds.start) >> PAGE_SHIFT]) :
				    __pte(0);
	if (!xrma_range_has(view->attached, source))
		return __pte(0);
	local = xrma_local_address(view->vma, source);
	pmd = xrma_read_pmd(view->vma->vm_mm, local);
	return xrma_pmd_is_table(pmd) ? READ_ONCE(*pte_offset_kernel(&pmd, local)) : __pte(0);
}

static bool pte_serves(pte_t pte, bool write)
{
	return !pte_none(pte) && (!write || pte_write(pte));
}

static bool is_mapped(const struct view *view, unsigned long source)
{
	return pte_serves(view_pte(view, source), view->write);
}

/* xrma_install() leaves a page at the edge of a guess marked as not accessed. */
static bool was_used(const struct view *view, unsigned long source)
{
	pte_t pte = view_pte(view, source);

	return pte_serves(pte, view->write) && pte_young(pte);
}

static bool is_dense(const struct view *view)
{
	unsigned long pages = xrma_range_count(view->bounds), page;
	unsigned int mapped = 0;

	for (page = 0; view->ptes && page < pages; page += XRMA_BLOCK_PAGES)
		if (pte_serves(READ_ONCE(view->ptes[page]), view->write) && ++mapped == DENSE_BLOCKS)
			return true;
	return false;
}

/* Grow @block towards the ends of @limit, up to the nearest mapped blocks. */
static struct xrma_range grow_over_gap(const struct view *view, struct xrma_range block,
				       struct xrma_range limit)
{
	limit = xrma_range_intersect(limit, view->bounds);
	if (!view->ptes)
		return limit;
	while (block.end < limit.end && !is_mapped(view, block.end))
		block.end += XRMA_BLOCK_SIZE;
	while (block.start > limit.start && !is_mapped(view, block.start - PAGE_SIZE))
		block.start -= min(block.start, XRMA_BLOCK_SIZE);
	return xrma_range_intersect(block, limit);
}

/* The pages that are mapped with the one at @address, if they are resident. */
struct xrma_range xrma_choose_window(struct vm_fault *vmf, const struct xrma_span *span)
{
	struct xrma_range limit = xrma_window_bounds(vmf->vma, span->address, WINDOW_MOST);
	struct xrma_range block = xrma_range_block(span->address, XRMA_BLOCK_SIZE);
	struct view view;

	if (xrma_range_covers(block, limit))
		return limit;
	block = xrma_range_intersect(block, limit);
	view = view_of(vmf, span);

	/* A block that is partly mapped was tried before, so the rest of the window was too. */
	if (is_mapped(&view, block.start) || is_mapped(&view, block.end - PAGE_SIZE))
		return block;

	if (is_mapped(&view, block.start - PAGE_SIZE)) {
		limit.start = block.start;
		if (!is_mapped(&view, block.start - WINDOW_RAMP))
			limit.end = block.start + WINDOW_RAMP;
	} else if (is_mapped(&view, block.end)) {
		limit.end = block.end;
		if (!is_mapped(&view, block.end + WINDOW_RAMP - PAGE_SIZE))
			limit.start = block.end - min(block.end, WINDOW_RAMP);
	} else if (!is_dense(&view)) {
		return block;
	}
	return grow_over_gap(&view, block, limit);
}

/* In a chunk that is in use, the next small attachment may well want the same block. */
struct xrma_range xrma_window_to_cache(const struct xrma_attachment *attachment,
				       const struct xrma_span *span)
{
	struct xrma_range block = xrma_range_block(span->address, XRMA_BLOCK_SIZE);

	if (span->no_chunk || xrma_range_length(span->window) >= XRMA_BLOCK_SIZE)
		return span->window;
	block = xrma_range_intersect(block, xrma_range_pages(attachment->permit->segment->range));
	return xrma_range_hull(span->window, block);
}

/* Three times the run of mapped pages that ends next to @address. @step leads into that run. */
static unsigned long ahead_of_run(const struct view *view, unsigned long address, long step)
{
	unsigned long pages = 1;

	if (!was_used(view, address + step))
		return 0;
	while (3 * pages * PAGE_SIZE < AHEAD_MOST && is_mapped(view, address + 4 * pages * step))
		pages *= 4;
	return min_t(unsigned long, 3 * pages * PAGE_SIZE, AHEAD_MOST);
}

/*
 * The pages that are faulted in with the needed one, if it is not resident. Only
 * a peer that has just used a neighbour gets any, so a sparse one gets none.
 */
struct xrma_range xrma_choose_ahead(struct vm_fault *vmf, const struct xrma_span *span)
{
	struct xrma_range ahead = xrma_range_block(span->address, PAGE_SIZE);
	unsigned long forward;
	struct view view;

	if (xrma_range_covers(ahead, span->window))
		return ahead;
	view = view_of(vmf, span);
	forward = ahead_of_run(&view, span->address, -(long)PAGE_SIZE);
	if (forward && !is_mapped(&view, ahead.end))
		ahead.end = ahead.start + forward;
	else if (!forward)
		ahead.start = ahead.end - clamp(ahead_of_run(&view, span->address, PAGE_SIZE),
						PAGE_SIZE, ahead.end);
	return xrma_range_intersect(ahead, view.bounds);
}
