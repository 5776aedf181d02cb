/* SPDX-License-Identifier: MIT */
/* Values as people write them. Case and surrounding blanks do not matter. */
#ifndef XRMA_LIB_QUANTITY_H
#define XRMA_LIB_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

/* "4096", "512M", "512 MiB", "1.5g" or "inf". Units are powers of 1024, as in UCX. */
bool parse_quantity(const char *text, uint64_t *value);

bool is_word(const char *text, const char *word);

#endif /* XRMA_LIB_QUANTITY_H */
