// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copying through a permit. cache_sem keeps the pages the owner's, so they need
 * no references; but nothing may fault under it.
 */
#include <linux/hash.h>
#include <linux/highmem.h>
#include <linux/kasan-checks.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "core/trace.h"
#include "peer/peer.h"

#define STEP_BYTES	SZ_256K	/* the most that an invalidation has to wait for */
#define BOUNCE_BYTES	64
#define FLAG_BYTES	64	/* a shorter copy is of a flag or a header, and will be repeated */
#define DEBUGGER_PATIENCE HZ

struct transfer {
	struct xrma_permit *permit;
	struct xrma_space *owner;
	bool write;
	char __user *local;
	struct xrma_range source;	/* what is left of the current entry */
	u64 copied;
};

static void advance(struct transfer *transfer, unsigned long bytes)
{
	transfer->local += bytes;
	transfer->source.start += bytes;
	transfer->copied += bytes;
}

static unsigned long to_page_end(unsigned long address)
{
	return PAGE_SIZE - offset_in_page(address);
}

/*
 * Copy as far as @run goes, which starts with the next byte's page. The raw calls
 * leave out the check of the kernel's side against slab and stack objects, which
 * a process's page never is. run_vector() has checked the user's side.
 */
static __always_inline enum xrma_result copy_run(struct transfer *transfer,
						 const struct xrma_run *run)
{
	unsigned long at = transfer->source.start, end = min(transfer->source.end, run->range.end);
	enum xrma_result result = XRMA_DONE;
	char __user *local = transfer->local;
	unsigned long page;

	lockdep_assert_held(&transfer->owner->cache_sem);

	pagefault_disable();
	for (page = 0; at < end; page++) {
		unsigned long entry = xrma_run_entry(run, page);
		unsigned long bytes = min(end - at, to_page_end(at)), left;
		void *remote;

		if (!xrma_entry_allows(entry, transfer->write)) {
			result = XRMA_NOT_CACHED;
			break;
		}
		remote = page_address(xrma_entry_page(entry)) + offset_in_page(at);
		kasan_check_read(remote, bytes);
		if (transfer->write) {
			left = raw_copy_from_user(remote, local, bytes);
			flush_dcache_page(xrma_entry_page(entry));
		} else {
			left = raw_copy_to_user(local, remote, bytes);
		}
		at += bytes - left;
		local += bytes - left;
		if (left) {
			result = XRMA_BUFFER_ABSENT;
			break;
		}
	}
	pagefault_enable();

	advance(transfer, at - transfer->source.start);
	return result;
}

/* Take cache_sem, and find the entries from the next byte on. It is held even after a failure. */
static __always_inline enum xrma_result lock_run(struct transfer *transfer, struct xrma_run *run)
{
	unsigned long at = transfer->source.start & PAGE_MASK;

	down_read(&transfer->owner->cache_sem);
	if (!xrma_permit_is_live(transfer->permit))
		return XRMA_GONE;
	*run = xrma_chunk_run(xrma_cache_find(&transfer->owner->cache, at),
			      xrma_range(at, xrma_range_block(at, STEP_BYTES).end), transfer->write);
	return xrma_range_has(run->range, at) ? XRMA_DONE : XRMA_NOT_CACHED;
}

/* One step */
static enum xrma_result copy_cached(struct transfer *transfer)
{
	struct xrma_run run;
	enum xrma_result result = lock_run(transfer, &run);

	if (result == XRMA_DONE)
		result = copy_run(transfer, &run);
	up_read(&transfer->owner->cache_sem);
	return result;
}

/* Copy @bytes, all in the next page, to or from the kernel's @buffer. */
static enum xrma_result copy_with_kernel(struct transfer *transfer, void *buffer,
					 unsigned long bytes)
{
	struct xrma_run run;
	enum xrma_result result = lock_run(transfer, &run);
	unsigned long entry = result == XRMA_DONE ? xrma_run_entry(&run, 0) : 0;

	if (xrma_entry_allows(entry, transfer->write)) {
		struct page *page = xrma_entry_page(entry);
		void *remote = page_address(page) + offset_in_page(transfer->source.start);

		if (transfer->write) {
			memcpy(remote, buffer, bytes);
			flush_dcache_page(page);
		} else {
			memcpy(buffer, remote, bytes);
		}
	} else if (result == XRMA_DONE) {
		result = XRMA_NOT_CACHED;
	}
	up_read(&transfer->owner->cache_sem);
	return result;
}

/*
 * Move a few bytes by way of the stack, taking the local fault outside cache_sem.
 * Unlike a dummy access this always advances, and touches nothing else.
 */
static noinline enum xrma_result copy_bounced(struct transfer *transfer)
{
	unsigned long at = transfer->source.start;
	unsigned long bytes = min3(transfer->source.end - at, to_page_end(at),
				   to_page_end((unsigned long)transfer->local));
	char bounce[BOUNCE_BYTES];
	enum xrma_result result;

	bytes = min(bytes, sizeof(bounce));
	if (transfer->write && copy_from_user(bounce, transfer->local, bytes))
		return XRMA_BAD_BUFFER;
	result = copy_with_kernel(transfer, bounce, bytes);
	if (result != XRMA_DONE)
		return result;
	if (!transfer->write && copy_to_user(transfer->local, bounce, bytes))
		return XRMA_BAD_BUFFER;
	advance(transfer, bytes);
	return XRMA_DONE;
}

/*
 * A new chunk costs several small copies, and is wasted on a buffer that is used
 * once. So a small copy makes one only if its chunk was missed before. A wrong
 * answer costs time only.
 */
static bool is_worth_caching(struct transfer *transfer, const struct xrma_span *span)
{
	unsigned long chunk = span->address / XRMA_CHUNK_SIZE + (unsigned long)transfer->owner;
	struct xrma_space *peer = transfer->permit->peer;

	if (xrma_range_length(transfer->source) < FLAG_BYTES ||
	    xrma_range_length(span->window) > XRMA_LOAN_PAGES * PAGE_SIZE ||
	    test_and_set_bit(hash_long(chunk, XRMA_SEEN_ORDER), peer->seen_chunks))
		return true;
	/* Forget them all before too many hashes collide. */
	if (!(atomic_inc_return(&peer->seen_count) % (1 << (XRMA_SEEN_ORDER - 3))))
		bitmap_zero(peer->seen_chunks, 1 << XRMA_SEEN_ORDER);
	return false;
}

/* Returns whether that got to the end of @span, which may be cut short. */
static bool copy_uncached(struct transfer *transfer, struct xrma_span span)
{
	enum xrma_result result = XRMA_GONE;
	struct xrma_loan loan;

	if (!xrma_loan_begin(transfer->owner, &span, &loan))
		return false;
	if (xrma_permit_is_live(transfer->permit))
		result = copy_run(transfer, &(struct xrma_run){ span.window, loan.entries });
	xrma_loan_end(transfer->owner, &loan);
	return result == XRMA_DONE;
}

static noinline enum xrma_result copy_missed(struct transfer *transfer)
{
	struct xrma_span span = xrma_span_of(transfer->source, transfer->write);

	xrma_count(transfer->permit->peer, XRMA_COUNTER_MISSES, 1);
	if (!is_worth_caching(transfer, &span)) {
		if (copy_uncached(transfer, span))
			return XRMA_DONE;
		span = xrma_span_of(transfer->source, transfer->write);
	}
	return xrma_translate_wait(transfer->owner, &span);
}

static int copy_entry(struct transfer *transfer)
{
	bool missed = false;

	for (;;) {
		enum xrma_result result = copy_cached(transfer);

		if (result == XRMA_BUFFER_ABSENT)
			result = copy_bounced(transfer);
		if (result == XRMA_DONE && !missed)
			xrma_count(transfer->permit->peer, XRMA_COUNTER_HITS, 1);
		missed = result == XRMA_NOT_CACHED;
		if (missed)
			result = copy_missed(transfer);
		if (result != XRMA_DONE)
			return xrma_result_errno(result);
		if (xrma_range_empty(transfer->source))
			return 0;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
}

static int read_vec(struct xrma_copy_vec *vec, const struct xrma_copy_vec __user *user)
{
	if (!user_read_access_begin(user, sizeof(*user)))
		return -EFAULT;
	unsafe_get_user(vec->local, &user->local, fault);
	unsafe_get_user(vec->offset, &user->offset, fault);
	unsafe_get_user(vec->length, &user->length, fault);
	user_read_access_end();
	return 0;
fault:
	user_read_access_end();
	return -EFAULT;
}

/* Check the entries, and copy them too unless it is a @dry_run. They may change in between. */
static int run_vector(struct transfer *transfer, const struct xrma_ioc_copy *args, bool dry_run)
{
	const struct xrma_copy_vec __user *next = u64_to_user_ptr(args->vecs);
	struct xrma_segment *segment = transfer->permit->segment;
	u32 left = args->count;

	for (;;) {
		struct xrma_copy_vec vec;
		struct xrma_range source;
		int err = read_vec(&vec, next++) ?:
			  xrma_segment_locate(segment, vec.offset, vec.length, false, &source);

		if (err)
			return err;
		transfer->local = u64_to_user_ptr(vec.local);
		if (!access_ok(transfer->local, vec.length))
			return -EFAULT;
		if (!dry_run) {
			transfer->source = source;
			err = copy_entry(transfer);
			trace_xrma_copy(segment, &source, transfer->write, err);
		}
		if (err || !--left)
			return err;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
}

int xrma_copy(struct xrma_space *peer, struct xrma_ioc_copy *args)
{
	struct transfer transfer = { .write = args->flags & XRMA_COPY_WRITE };
	int err = 0;

	args->out_copied = 0;
	if (!args->count || args->count > XRMA_MAX_COPY_VECS)
		return -EINVAL;
	transfer.permit = xrma_permit_lookup(peer, args->permit);
	if (!transfer.permit)
		return -ENOENT;
	transfer.owner = transfer.permit->segment->owner;

	if (transfer.write && !transfer.permit->writable)
		err = -EACCES;
	else if (args->count > 1)
		err = run_vector(&transfer, args, true);
	if (!err)
		err = run_vector(&transfer, args, false);
	xrma_permit_put(transfer.permit);

	if (transfer.copied) {
		xrma_count(peer, XRMA_COUNTER_COPIES, 1);
		xrma_count(peer, XRMA_COUNTER_COPIED_BYTES, transfer.copied);
	}
	args->out_copied = transfer.copied;
	return err;
}

/*
 * ->access, for debuggers and /proc/PID/mem. It allows what a load or store of
 * the peer's would, and forces nothing. The caller holds the peer's mmap lock,
 * so the wait for the owner is bounded.
 */
int xrma_access(struct vm_area_struct *vma, unsigned long address, void *buffer, int length,
		int write)
{
	struct xrma_attachment *attachment = vma->vm_private_data;
	unsigned long at = xrma_source_address(vma, address), end = jiffies + DEBUGGER_PATIENCE;
	unsigned long bytes = min_t(unsigned long, length, to_page_end(at));
	struct transfer transfer = {
		.permit = attachment->permit,
		.owner = attachment->owner,
		.write = write,
		.source = xrma_range(at, at + bytes),
	};
	enum xrma_result result;

	if (READ_ONCE(attachment->broken) || !(vma->vm_flags & (write ? VM_WRITE : VM_READ)))
		return -EACCES;
	while ((result = copy_with_kernel(&transfer, buffer, bytes)) == XRMA_NOT_CACHED) {
		struct xrma_span span = xrma_span_of(transfer.source, write);

		if (time_after(jiffies, end) ||
		    xrma_translate_or_nap(transfer.owner, &span) != XRMA_DONE)
			break;
	}
	return result == XRMA_DONE ? bytes : -EIO;
}
