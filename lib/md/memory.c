// SPDX-License-Identifier: MIT
/* Registrations: the owner's side of a memory domain. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "domain.h"
#include "mem_arguments.h"
#include "pages.h"

/* Linux 5.14; older C libraries lack the names. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

static void *mem_address(const struct xrma_mem *mem)
{
	return (void *)(uintptr_t)mem->range.start;
}

static size_t mem_length(const struct xrma_mem *mem)
{
	return mem->range.end - mem->range.start;
}

static enum xrma_pin_policy pin_policy(const struct xrma_mem *mem)
{
	switch (mem->flags & PIN_FLAGS) {
	case XRMA_MEM_PIN_TRY:
		return XRMA_PIN_TRY;
	case XRMA_MEM_PIN_YES:
		return XRMA_PIN_YES;
	case XRMA_MEM_PIN_NO:
		return XRMA_PIN_NO;
	default:
		return mem->md->settings.pin_policy;
	}
}

static int make_segment(struct xrma_mem *mem)
{
	unsigned int mode = mem->flags & XRMA_MEM_READ_ONLY ? 0400 : 0600;

	if (!(mem->flags & XRMA_MEM_ISOLATED))
		return domain_process_segment(mem->md, &mem->segment);
	if (mem_length(mem))
		return xrma_make(mem_address(mem), mem_length(mem), mode, XRMA_MAKE_ABSOLUTE,
				 &mem->segment);
	/* A segment cannot be empty, so take the byte at address 0, which exposes nothing. */
	return xrma_make(NULL, 1, mode, XRMA_MAKE_ABSOLUTE, &mem->segment);
}

static void remove_segment(const struct xrma_mem *mem)
{
	if (mem->flags & XRMA_MEM_ISOLATED)
		xrma_remove(mem->segment);
}

static int pin_by_policy(struct xrma_mem *mem)
{
	enum xrma_pin_policy policy = pin_policy(mem);
	struct xrma_md *md = mem->md;
	bool first;
	int error;

	if (policy == XRMA_PIN_NO || !mem_length(mem))
		return 0;
	error = xrma_pin(mem_address(mem), mem_length(mem), &mem->pin);
	/* "try" accepts every range that "no" does, even one with holes (EFAULT). */
	if (policy == XRMA_PIN_YES ||
	    (error != -EDQUOT && error != -ENOSPC && error != -ENOMEM && error != -EFAULT))
		return error;

	fork_lock_take(&md->lock);
	first = !md->stats.pin_fallbacks++;
	fork_lock_drop(&md->lock);
	log_line(&md->settings, first ? XRMA_LOG_INFO : XRMA_LOG_DEBUG,
		 "%zu bytes at %p are paged on demand: %s", mem_length(mem), mem_address(mem),
		 xrma_strerror(error));
	return 0;
}

static void add_to_domain(struct xrma_mem *mem)
{
	struct xrma_md *md = mem->md;

	fork_lock_take(&md->lock);
	ranges_insert(&md->registrations, &mem->range);
	md->open_count++;
	md->stats.registrations++;
	md->stats.pinned_registrations += mem->pin != 0;
	fork_lock_drop(&md->lock);
}

static void remove_from_domain(struct xrma_mem *mem)
{
	struct xrma_md *md = mem->md;

	fork_lock_take(&md->lock);
	md->open_count--;
	if (!mem_is_inherited(mem)) {
		ranges_remove(&md->registrations, &mem->range);
		md->stats.registrations--;
		md->stats.pinned_registrations -= mem->pin != 0;
	}
	fork_lock_drop(&md->lock);
}

static int create_mem(struct xrma_md *md, uint64_t start, uint64_t length, unsigned int flags,
		      bool allocated, struct xrma_mem **mem)
{
	struct xrma_mem *made = malloc(sizeof(*made));
	int error;

	if (!made)
		return -ENOMEM;
	*made = (struct xrma_mem){
		.range = { .start = start, .end = start + length },
		.md = md,
		.flags = flags,
		.forks = md->forks,
		.allocated = allocated,
	};
	error = make_segment(made);
	if (!error) {
		error = pin_by_policy(made);
		if (error)
			remove_segment(made);
	}
	if (error) {
		free(made);
		return error;
	}

	add_to_domain(made);
	log_line(&md->settings, XRMA_LOG_DEBUG, "registered %zu bytes at %p, flags %#x, %s",
		 mem_length(made), mem_address(made), flags, made->pin ? "pinned" : "not pinned");
	*mem = made;
	return 0;
}

static void destroy_mem(struct xrma_mem *mem)
{
	if (!mem_is_inherited(mem)) {
		remove_segment(mem);
		if (mem->pin)
			xrma_unpin(mem->pin);
	}
	remove_from_domain(mem);
	if (mem->allocated)
		pages_unmap(mem_address(mem), mem_length(mem), mem->flags);
	free(mem);
}

int xrma_mem_register(struct xrma_md *md, const void *address, size_t length, unsigned int flags,
		      struct xrma_mem **mem)
{
	int error = md && mem ? check_registration(address, length, flags) : -EINVAL;

	return error ? error : create_mem(md, (uintptr_t)address, length, flags, false, mem);
}

int xrma_mem_deregister(struct xrma_mem *mem)
{
	if (!mem || mem->allocated)
		return -EINVAL;
	destroy_mem(mem);
	return 0;
}

int xrma_mem_alloc(struct xrma_md *md, size_t length, unsigned int flags, void **address,
		   struct xrma_mem **mem)
{
	int error = md && address && mem ? check_mem_flags(flags & ~XRMA_MEM_FIXED) : -EINVAL;
	void *pages;

	if (error)
		return error;
	pages = flags & XRMA_MEM_FIXED ? *address : NULL;
	error = pages_map(&pages, length, flags);
	if (error)
		return error;
	error = create_mem(md, (uintptr_t)pages, length, flags, true, mem);
	if (error)
		pages_unmap(pages, length, flags);
	else
		*address = pages;
	return error;
}

int xrma_mem_free(struct xrma_mem *mem)
{
	if (!mem || !mem->allocated)
		return -EINVAL;
	destroy_mem(mem);
	return 0;
}

static int populate(const void *address, size_t length)
{
	size_t head = (uintptr_t)address % page_size();
	void *first_page = (void *)((uintptr_t)address - head);
	uint64_t brief_pin;
	int error;

	/* EINVAL means that the memory does not allow it, or that the kernel is old. */
	if (!madvise(first_page, head + length, MADV_POPULATE_WRITE))
		return 0;
	if (errno == EINVAL && !madvise(first_page, head + length, MADV_POPULATE_READ))
		return 0;
	/* ENOMEM means either a hole or a lack of memory. */
	if (errno == ENOMEM)
		return pages_are_mapped(address, length) ? -ENOMEM : -EFAULT;
	if (errno != EINVAL)
		return -errno;

	/* Before Linux 5.14, a pin is the one way to fault memory in without touching it. */
	error = xrma_pin(address, length, &brief_pin);
	return error ? error : xrma_unpin(brief_pin);
}

int xrma_mem_advise(struct xrma_mem *mem, const void *address, size_t length,
		    enum xrma_advice advice)
{
	uint64_t start = (uintptr_t)address;

	if (!mem)
		return -EINVAL;
	if (advice != XRMA_ADVICE_NORMAL && advice != XRMA_ADVICE_WILLNEED)
		return -EOPNOTSUPP;
	if (mem_is_inherited(mem))
		return -EBADFD;
	if (start < mem->range.start || start > mem->range.end || length > mem->range.end - start)
		return -ERANGE;
	return advice == XRMA_ADVICE_WILLNEED && length ? populate(address, length) : 0;
}

int xrma_mem_lookup(struct xrma_md *md, const void *address, size_t length, struct xrma_mem **mem)
{
	uint64_t start = (uintptr_t)address, limit = start + MAX(length, 1);
	struct range *found;

	if (!md || !mem || limit < start)
		return -EINVAL;
	fork_lock_take(&md->lock);
	found = ranges_find(md->registrations, start, limit);
	fork_lock_drop(&md->lock);
	if (!found)
		return -ENOENT;
	_Static_assert(offsetof(struct xrma_mem, range) == 0, "the cast needs it");
	*mem = (struct xrma_mem *)found;
	return 0;
}

int xrma_mem_query(const struct xrma_mem *mem, struct xrma_mem_attr *attr, size_t size)
{
	struct xrma_mem_attr found;

	if (!mem)
		return -EINVAL;
	found = (struct xrma_mem_attr){
		.address = mem_address(mem),
		.length = mem_length(mem),
		.flags = mem->flags,
		.pinned = mem->pin && !mem_is_inherited(mem),
	};
	return copy_out(attr, size, &found, sizeof(found));
}
