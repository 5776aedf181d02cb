/* SPDX-License-Identifier: MIT */
/* For libFuzzer's targets. They run on the host: a parser needs no module. */
#ifndef TESTS_LIBRARY_FUZZ_H
#define TESTS_LIBRARY_FUZZ_H

#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Holds any sum or product of two 64-bit values */
typedef unsigned __int128 wide;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif /* TESTS_LIBRARY_FUZZ_H */
