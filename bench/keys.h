/* SPDX-License-Identifier: MIT */
/* What keys.c needs of a library: keys-xrma.c and keys-ucx.c each provide it. */
#ifndef BENCH_KEYS_H
#define BENCH_KEYS_H

#include <xrma/md.h>

#include "harness.h"

void keys_open(void);
/* Registers the buffer for good. */
void keys_pack(char *buffer, size_t bytes, char packed[XRMA_KEY_SIZE]);
/* Unpacks the key for good. UCX drops a peer's whole cache with its last key. */
void keys_hold(const char packed[XRMA_KEY_SIZE]);
/* Unpacks the key, reads the word at the owner's address, and releases the key. */
uint64_t keys_read(const char packed[XRMA_KEY_SIZE], uint64_t address);

#endif /* BENCH_KEYS_H */
