/* SPDX-License-Identifier: MIT */
/* Private zeroed memory, laid out so that it can be made of huge pages. */
#ifndef XRMA_LIB_PAGES_H
#define XRMA_LIB_PAGES_H

#include <stdbool.h>
#include <stddef.h>

/*
 * The huge page that every page size has. With 4 KiB pages it is a PMD. With
 * 16 or 64 KiB it is a run of contiguous PTEs, and a PMD is 32 or 512 MiB.
 */
#define ALLOC_ALIGNMENT ((size_t)2 << 20)

size_t page_size(void);

/* Of @flags, these read XRMA_MEM_FIXED, with which *@address says where. */
int pages_map(void **address, size_t length, unsigned int flags);
void pages_unmap(void *address, size_t length, unsigned int flags);

/* Whether the range has no hole. It faults nothing in. */
bool pages_are_mapped(const void *address, size_t length);

#endif /* XRMA_LIB_PAGES_H */
