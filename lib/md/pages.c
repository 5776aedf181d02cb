// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include <xrma/md.h>

#include "pages.h"

size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* What one page of page-table entries maps */
static size_t pmd_size(void)
{
	return page_size() * (page_size() / sizeof(uint64_t));
}

/* A small buffer is not worth a huge page, and a fixed one may have a neighbour just after it. */
static size_t mapped_length(size_t length, unsigned int flags)
{
	bool exact = length < ALLOC_ALIGNMENT || (flags & XRMA_MEM_FIXED);
	size_t unit = exact ? page_size() : ALLOC_ALIGNMENT;

	return roundup(length, unit);
}

static void *map(void *address, size_t length, int flags)
{
	return mmap(address, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
		    -1, 0);
}

static int map_aligned(void **address, size_t length)
{
	size_t alignment = length >= pmd_size() ? pmd_size() : ALLOC_ALIGNMENT, head;
	char *room = map(NULL, length + alignment, 0);

	if (room == MAP_FAILED)
		return -ENOMEM;
	head = -(uintptr_t)room % alignment;
	if (head)
		munmap(room, head);
	munmap(room + head + length, alignment - head);
	*address = room + head;
	return 0;
}

static int map_fixed(void *address, size_t length)
{
	if (!address || (uintptr_t)address % page_size())
		return -EINVAL;
	if (map(address, length, MAP_FIXED_NOREPLACE) != MAP_FAILED)
		return 0;
	/* Below vm.mmap_min_addr. To our callers, EPERM and EACCES would mean something else. */
	if (errno == EPERM || errno == EACCES)
		return -EINVAL;
	return errno == EEXIST ? -EEXIST : -ENOMEM;
}

int pages_map(void **address, size_t length, unsigned int flags)
{
	int error;

	if (!length)
		return -EINVAL;
	if (length > SIZE_MAX - 2 * pmd_size())
		return -ENOMEM;
	length = mapped_length(length, flags);
	error = flags & XRMA_MEM_FIXED ? map_fixed(*address, length) : map_aligned(address, length);
	/* Only advice: the kernel takes the largest size that is enabled and fits, if any. */
	if (!error && length >= ALLOC_ALIGNMENT)
		madvise(*address, length, MADV_HUGEPAGE);
	return error;
}

void pages_unmap(void *address, size_t length, unsigned int flags)
{
	munmap(address, mapped_length(length, flags));
}

bool pages_are_mapped(const void *address, size_t length)
{
	size_t head = (uintptr_t)address % page_size();

	/* On Linux, MS_ASYNC does nothing but look for holes. */
	return !msync((void *)((uintptr_t)address - head), head + length, MS_ASYNC) ||
	       errno != ENOMEM;
}
