/* SPDX-License-Identifier: MIT */
/* The key of UCX's xpmem transport: native byte order, and any alignment. */
#ifndef XRMA_LIB_PACKED_KEY_H
#define XRMA_LIB_PACKED_KEY_H

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include <xrma/md.h>

/* Offsets in the segment are the owner's addresses. */
struct packed_key {
	int64_t segment;
	uint64_t address;
	uint64_t length;
};

_Static_assert(sizeof(struct packed_key) == XRMA_KEY_SIZE, "UCX's layout");

static inline int packed_key_parse(const void *packed, size_t size, struct packed_key *key)
{
	if (!packed || size < sizeof(*key))
		return -EBADMSG;
	memcpy(key, packed, sizeof(*key));
	return key->segment <= 0 || key->address + key->length < key->address ? -EBADMSG : 0;
}

/* Whether @length bytes at @address lie in a key's range, with no sum to overflow */
static inline bool key_covers(uint64_t key_address, uint64_t key_length, uint64_t address,
			      uint64_t length)
{
	uint64_t offset = address - key_address;

	return offset <= key_length && length <= key_length - offset;
}

#endif /* XRMA_LIB_PACKED_KEY_H */
