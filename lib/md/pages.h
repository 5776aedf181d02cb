/* SPDX-License-Identifier: MIT */
/* Private zeroed memory, laid out so that it can be made of huge pages. */
#ifndef XRMA_LIB_PAGES_H
#define XRMA_LIB_PAGES_H

#include <stddef.h>

size_t page_size(void);
size_t huge_page_size(void);

int pages_map(size_t length, void **address);
void pages_unmap(void *address, size_t length);

#endif /* XRMA_LIB_PAGES_H */
