/* SPDX-License-Identifier: MIT */
/* Holding a peer up inside the kernel, with pause.ko. A pause is a descriptor, and works once. */
#ifndef TESTS_DEBUG_PAUSE_H
#define TESTS_DEBUG_PAUSE_H

#include "module/helpers/helpers.h"

/*
 * At a function the peer spins, and gets a CPU to itself for that. Place every pause before the
 * first one holds, since placing one waits for all CPUs.
 */
int pause_before(struct peer *peer, const char *function);
int pause_after(struct peer *peer, const char *function);
/* Once xrma has heard of an invalidation of `address` in `process`, and before any PTE changes */
int pause_in_invalidation(struct peer *peer, const struct peer *process, const void *address);

bool is_held(int pause);
void await_held(int pause);
/* Fails the test unless the peer was still held. */
void resume(int pause);
/* Until the peer's call has returned, or sleeps with `text` in its kernel stack */
void await_done_or_asleep_in(struct peer *peer, const char *text);
/* A peer that leaves the other CPUs to those that spin */
struct peer *racer_start(void);

#endif /* TESTS_DEBUG_PAUSE_H */
