/* SPDX-License-Identifier: MIT */
/* For the tests of the pin cache */
#ifndef TESTS_MODULE_PINS_H
#define TESTS_MODULE_PINS_H

#include "helpers.h"

/* The bytes that the kernel holds against the caller's RLIMIT_MEMLOCK */
size_t charged(void);
/* The pins of single pages that the kernel holds on the whole node */
int64_t kernel_pins(void);
/* Whether a page of a file is in memory, mapped or not */
bool in_page_cache(void *page);
/* Leaves an idle region behind, and says whether there was one already. */
bool use_once(const void *address, size_t length);

#endif /* TESTS_MODULE_PINS_H */
