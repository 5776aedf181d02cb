// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copying through a permit. cache_sem keeps the cached pages the owner's, so they
 * need no references; but nothing may fault under it.
 */
#include <linux/highmem.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "peer/peer.h"
#include "core/trace.h"

#define STEP_BYTES	SZ_256K	/* the most that an invalidation has to wait for */
#define BOUNCE_BYTES	64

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

static struct page *entry_page(unsigned long entry)
{
	return pfn_to_page(xrma_entry_pfn(entry));
}

static unsigned long to_page_end(unsigned long address)
{
	return PAGE_SIZE - offset_in_page(address);
}

/* Take cache_sem, and find the next byte's chunk. cache_sem is held even after an error. */
static int lock_chunk(struct transfer *transfer, struct xrma_chunk **chunk)
{
	down_read(&transfer->owner->cache_sem);
	if (!xrma_permit_is_live(transfer->permit))
		return -EIDRM;
	*chunk = xrma_find_chunk(transfer->owner, transfer->source.start);
	return 0;
}

/* One step. -ENOENT: the next page is not cached. -EFAULT: the local one is not mapped. */
static int copy_cached(struct transfer *transfer)
{
	unsigned long at = transfer->source.start;
	unsigned long end = min(transfer->source.end, ALIGN_DOWN(at, STEP_BYTES) + STEP_BYTES);
	char __user *local = transfer->local;
	struct xrma_chunk *chunk;
	int err = lock_chunk(transfer, &chunk);

	pagefault_disable();
	while (!err && at < end) {
		unsigned long entry = xrma_chunk_entry(chunk, at, transfer->write);
		unsigned long bytes = min(end - at, to_page_end(at)), left;
		void *remote;

		if (!entry) {
			err = -ENOENT;
			break;
		}
		remote = page_address(entry_page(entry)) + offset_in_page(at);
		if (transfer->write) {
			left = __copy_from_user_inatomic(remote, local, bytes);
			flush_dcache_page(entry_page(entry));
		} else {
			left = __copy_to_user_inatomic(local, remote, bytes);
		}
		at += bytes - left;
		local += bytes - left;
		if (left)
			err = -EFAULT;
	}
	pagefault_enable();
	up_read(&transfer->owner->cache_sem);

	advance(transfer, at - transfer->source.start);
	return err;
}

/*
 * Move a few bytes by way of the stack, taking the local fault outside cache_sem.
 * Unlike a dummy access this always advances, and touches nothing else.
 */
static int copy_bounced(struct transfer *transfer)
{
	unsigned long at = transfer->source.start, entry = 0;
	unsigned long bytes = min3(transfer->source.end - at, to_page_end(at),
				   to_page_end((unsigned long)transfer->local));
	struct xrma_chunk *chunk;
	char bounce[BOUNCE_BYTES];
	int err;

	bytes = min(bytes, sizeof(bounce));
	if (transfer->write && copy_from_user(bounce, transfer->local, bytes))
		return -EFAULT;

	err = lock_chunk(transfer, &chunk);
	if (!err)
		entry = xrma_chunk_entry(chunk, at, transfer->write);
	if (entry) {
		void *remote = page_address(entry_page(entry)) + offset_in_page(at);

		if (transfer->write) {
			memcpy(remote, bounce, bytes);
			flush_dcache_page(entry_page(entry));
		} else {
			memcpy(bounce, remote, bytes);
		}
	}
	up_read(&transfer->owner->cache_sem);
	if (!entry)
		return err ?: -ENOENT;

	if (!transfer->write && copy_to_user(transfer->local, bounce, bytes))
		return -EFAULT;
	advance(transfer, bytes);
	return 0;
}

static int copy_entry(struct transfer *transfer)
{
	struct xrma_space *peer = transfer->permit->peer;
	bool missed = false;

	for (;;) {
		int err = copy_cached(transfer);

		if (err == -EFAULT)
			err = copy_bounced(transfer);
		if (!err && !missed)
			xrma_count(peer, XRMA_COUNTER_HITS, 1);
		missed = err == -ENOENT;
		if (missed) {
			struct xrma_span span = xrma_span_of(transfer->source, transfer->write);

			xrma_count(peer, XRMA_COUNTER_MISSES, 1);
			err = xrma_resolve(transfer->owner, &span);
		}
		if (err || xrma_range_empty(transfer->source))
			return xrma_user_error(err);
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
