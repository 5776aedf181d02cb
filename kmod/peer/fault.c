// SPDX-License-Identifier: GPL-2.0-only
/*
 * A peer's page faults. With the peer's own lock held we only try the owner's.
 * Whatever has to wait drops ours first, and has the fault repeated.
 */
#include <linux/file.h>
#include <linux/sched/signal.h>

#include "peer/peer.h"
#include "core/trace.h"

#define FIRST_REACH	(16 * PAGE_SIZE)

/* 16, 64, 512 pages. Always mapping the most would make sparse access dear. */
static unsigned long next_reach(unsigned long reach)
{
	return reach == FIRST_REACH ? 4 * reach : XRMA_CHUNK_SIZE;
}

/* Move @stream on to a fault at @address, if that is where it was heading. */
static bool stream_follow(struct xrma_stream *stream, unsigned long address)
{
	struct xrma_range last = stream->window;

	if (!stream->reach)
		return false;
	/* The same fault again, or a page of the window that was not resident. */
	if (xrma_range_has(last, address))
		return true;

	if (address - last.end < FIRST_REACH) {
		stream->reach = next_reach(stream->reach);
		stream->window = xrma_range(address, address + stream->reach);
	} else if (last.start - address <= FIRST_REACH) {
		stream->reach = next_reach(stream->reach);
		address += PAGE_SIZE;
		stream->window = xrma_range(address - min(address, stream->reach), address);
	} else {
		return false;
	}
	return true;
}

/* Several streams, so that threads, or a copy's two ends, do not reset each other. */
static struct xrma_range choose_window(struct xrma_attachment *attachment, unsigned long address,
				       struct xrma_range bounds)
{
	struct xrma_stream *stream = attachment->streams;

	while (stream < attachment->streams + XRMA_STREAMS && !stream_follow(stream, address))
		stream++;
	if (stream == attachment->streams + XRMA_STREAMS) {
		stream = &attachment->streams[attachment->next_stream++ % XRMA_STREAMS];
		stream->reach = FIRST_REACH;
		stream->window = xrma_range_block(address, FIRST_REACH);
	}
	stream->window = xrma_range_intersect(stream->window, bounds);
	return stream->window;
}

/* Allocate in the owner ahead of the peer only while it goes page by page. */
static void plan_populate(struct xrma_attachment *attachment, struct xrma_span *span)
{
	struct xrma_range *last = &attachment->last_populated;
	unsigned long length = PAGE_SIZE;

	if (span->address == last->end)
		length = 4 * xrma_range_length(*last);
	span->populate_end = clamp(span->address + length, span->address + PAGE_SIZE,
				   span->window.end);
	*last = xrma_range(span->address, span->populate_end);
}

static enum xrma_counter sigbus_reason(int err)
{
	switch (err) {
	case -EIDRM:
		return XRMA_COUNTER_SIGBUS_GONE;
	case -XRMA_EHOLE:
		return XRMA_COUNTER_SIGBUS_HOLE;
	case -XRMA_EDENIED:
		return XRMA_COUNTER_SIGBUS_DENIED;
	default:
		return XRMA_COUNTER_SIGBUS_BACKING;
	}
}

static void record_sigbus(struct vm_fault *vmf, const struct xrma_span *span, int err)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	struct xrma_space *peer = attachment->permit->peer;
	struct xrma_range page = xrma_range_block(span->address, PAGE_SIZE);
	struct pid *owner = get_pid(attachment->owner->pid);

	spin_lock(&peer->cache_lock);
	peer->last_sigbus.address = vmf->address;
	peer->last_sigbus.reason = sigbus_reason(err);
	swap(peer->last_sigbus.owner, owner);
	spin_unlock(&peer->cache_lock);
	put_pid(owner);

	xrma_count(peer, sigbus_reason(err), 1);
	trace_xrma_sigbus(attachment->permit->segment, &page, span->write, err);
}

/* The scratch page lives as long as the peer, so its PTEs need no arming. */
static vm_fault_t map_scratch(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct xrma_attachment *attachment = vma->vm_private_data;

	/* The core makes the PTE writable only if it is still there: a scratch one. */
	if (vmf->flags & FAULT_FLAG_MKWRITE)
		return 0;
	return vmf_insert_pfn_prot(vma, vmf->address & PAGE_MASK,
				   page_to_pfn(attachment->permit->peer->scratch),
				   vm_get_page_prot(vma->vm_flags));
}

static vm_fault_t fail(struct vm_fault *vmf, const struct xrma_span *span, int err)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;

	if (!attachment->broken)
		record_sigbus(vmf, span, err);
	if (!attachment->no_sigbus)
		return VM_FAULT_SIGBUS;

	if (!attachment->broken) {
		WRITE_ONCE(attachment->broken, true);
		xrma_status_note_loss(attachment->permit);
		xrma_disarm(attachment);
	}
	return map_scratch(vmf);
}

/* An error can only be returned with the lock held, so it waits for the repeat. */
static int take_failure(struct xrma_attachment *attachment, struct vm_fault *vmf,
			unsigned long address)
{
	if (attachment->failure.task != current)
		return 0;
	attachment->failure.task = NULL;
	if (attachment->failure.address != address || !(vmf->flags & FAULT_FLAG_TRIED))
		return 0;
	return attachment->failure.err;
}

static vm_fault_t resolve_unlocked(struct vm_fault *vmf, const struct xrma_span *span)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	int err;

	if (!(vmf->flags & FAULT_FLAG_RETRY_NOWAIT)) {
		/* Another thread may unmap the VMA, whose file keeps this module loaded. */
		struct file *file = get_file(vmf->vma->vm_file);

		kref_get(&attachment->ref);
		release_fault_lock(vmf);
		err = xrma_resolve(attachment->owner, span);
		if (err && err != -EINTR) {
			mutex_lock(&attachment->install_lock);
			attachment->failure.task = current;
			attachment->failure.address = span->address;
			attachment->failure.err = err;
			mutex_unlock(&attachment->install_lock);
		}
		xrma_attachment_put(attachment);
		fput(file);
	}
	/* wp_pfn_shared() would take a bare RETRY for success. */
	return VM_FAULT_RETRY | VM_FAULT_NOPAGE;
}

/* For a caller that cannot let go of its lock, such as a futex. It will loop. */
static int resolve_locked(struct xrma_space *owner, const struct xrma_span *span, int err)
{
	if (err == -ENOENT)
		err = xrma_fault_in(owner, span, false);
	if (err == -EBUSY || err == -EINPROGRESS || err == -EAGAIN) {
		schedule_timeout_killable(1);
		err = 0;
	}
	return fatal_signal_pending(current) ? -EINTR : err;
}

static bool is_transient(int err)
{
	return err == -ENOENT || err == -EBUSY || err == -EAGAIN || err == -EINPROGRESS;
}

/* Where a mapping cannot be upgraded in place, the read-only one makes way. */
static void make_way_for_write(struct xrma_attachment *attachment, struct xrma_range window)
{
	struct xrma_gate_budget budget = {};

	down_write(&attachment->owner->cache_sem);
	xrma_zap(attachment, window, &budget);
	up_write(&attachment->owner->cache_sem);
}

/* All that can be done without waiting for the owner. */
static int serve(struct vm_fault *vmf, struct xrma_span *span, struct vm_fault *huge_vmf)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	struct xrma_space *peer = attachment->permit->peer;
	int failure = take_failure(attachment, vmf, span->address);
	int err;

	if ((vmf->flags & FAULT_FLAG_MKWRITE) && !xrma_install_upgrades_ptes())
		make_way_for_write(attachment, span->window);

	err = xrma_install(vmf->vma, vmf->pmd, span, huge_vmf);
	if (err != -ENOENT) {
		xrma_count(peer, XRMA_COUNTER_HITS, !err);
		return err;
	}
	if (failure)
		return failure;

	xrma_count(peer, XRMA_COUNTER_MISSES, 1);
	err = xrma_snapshot(attachment->owner, span, false);
	if (err == -ENOENT)
		plan_populate(attachment, span);
	if (err)
		return err;
	err = xrma_install(vmf->vma, vmf->pmd, span, huge_vmf);
	return err == -ENOENT ? -EAGAIN : err;
}

/* @whole_pmd: this is ->huge_fault, which may settle for PTEs too. */
vm_fault_t xrma_fault(struct vm_fault *vmf, bool whole_pmd)
{
	struct vm_area_struct *vma = vmf->vma;
	struct xrma_attachment *attachment = vma->vm_private_data;
	unsigned long source = attachment->source.start +
			       ((vmf->address & PAGE_MASK) - vma->vm_start);
	struct xrma_range bounds = xrma_install_bounds(vma, source);
	bool huge = whole_pmd && xrma_range_length(bounds) == PMD_SIZE && xrma_maps_huge();
	struct xrma_span span = {
		.address = source,
		.populate_end = source + PAGE_SIZE,
		.write = vmf->flags & FAULT_FLAG_WRITE,
		.speculative = true,
	};
	vm_fault_t result = VM_FAULT_NOPAGE;
	int err;

	xrma_count(attachment->permit->peer, XRMA_COUNTER_FAULTS, 1);
	mutex_lock(&attachment->install_lock);
	span.window = choose_window(attachment, source, bounds);
	err = serve(vmf, &span, huge ? vmf : NULL);
	trace_xrma_fault(attachment->permit->segment, &span.window, span.write, err);

	if (is_transient(err)) {
		mutex_unlock(&attachment->install_lock);
		if (vmf->flags & FAULT_FLAG_ALLOW_RETRY)
			return resolve_unlocked(vmf, &span);
		err = resolve_locked(attachment->owner, &span, err);
		mutex_lock(&attachment->install_lock);
	}

	/* Not FALLBACK: the core would clear the PMD outside cache_sem, and a zap could miss its flush. */
	if (err == -EEXIST)
		make_way_for_write(attachment, bounds);
	else if (err == -ENOMEM)
		result = VM_FAULT_OOM;
	else if (err == -EINTR)	/* ends the loop of a caller that looks for no signal */
		result = VM_FAULT_SIGBUS;
	else if (err)
		result = fail(vmf, &span, err);
	mutex_unlock(&attachment->install_lock);
	return result;
}
