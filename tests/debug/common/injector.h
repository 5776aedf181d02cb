/* SPDX-License-Identifier: MIT */
/*
 * The kernel's fault injection, for one thread. It counts slab allocations, page allocations and
 * copies from or to user space, and fails the nth of them.
 */
#ifndef TESTS_DEBUG_INJECTOR_H
#define TESTS_DEBUG_INJECTOR_H

#include <stdbool.h>

/* As root, for the rest of the test. False if the kernel has no fault injection. */
bool injector_prepare(void);
/* The calling thread's injector, or -1 */
int injector_open(void);
void injector_arm(int injector, unsigned int nth);
/* Returns whether something was made to fail. */
bool injector_disarm(int injector);

#endif /* TESTS_DEBUG_INJECTOR_H */
