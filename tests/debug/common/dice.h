/* SPDX-License-Identifier: MIT */
/* Seeded choices. Each thread has a sequence of its own. */
#ifndef TESTS_DEBUG_DICE_H
#define TESTS_DEBUG_DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A number from the environment */
uint64_t setting(const char *name, uint64_t otherwise);

/* Starts the calling thread on sequence `stream` of the seed, $XRMA_SEED. */
void dice_start(uint64_t stream);
uint64_t dice_seed(void);
uint64_t dice_bits(void);
/* From 0 to `sides` - 1 */
uint64_t roll(uint64_t sides);
bool one_in(uint64_t sides);

#define PICK(array) ((array)[roll(sizeof(array) / sizeof((array)[0]))])

/* The index of an element, each as likely as its member `weight` says */
#define PICK_WEIGHTED(array) \
	roll_weighted(&(array)[0].weight, sizeof(array) / sizeof((array)[0]), sizeof((array)[0]))
size_t roll_weighted(const unsigned int *first, size_t count, size_t stride);

#endif /* TESTS_DEBUG_DICE_H */
