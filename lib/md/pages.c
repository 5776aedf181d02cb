// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "pages.h"

size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* What one page of page-table entries maps */
size_t huge_page_size(void)
{
	return page_size() * (page_size() / sizeof(uint64_t));
}

/* A small buffer is not worth a whole huge page of memory. */
static size_t mapped_length(size_t length)
{
	size_t unit = length < huge_page_size() ? page_size() : huge_page_size();

	return roundup(length, unit);
}

int pages_map(size_t length, void **address)
{
	size_t huge = huge_page_size(), head;
	char *room;

	if (!length)
		return -EINVAL;
	if (length > SIZE_MAX - 2 * huge)
		return -ENOMEM;
	length = mapped_length(length);
	room = mmap(NULL, length + huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	if (room == MAP_FAILED)
		return -ENOMEM;

	head = -(uintptr_t)room % huge;
	if (head)
		munmap(room, head);
	munmap(room + head + length, huge - head);
	/* Only advice: a kernel without huge pages refuses it. */
	if (length >= huge)
		madvise(room + head, length, MADV_HUGEPAGE);
	*address = room + head;
	return 0;
}

void pages_unmap(void *address, size_t length)
{
	munmap(address, mapped_length(length));
}
