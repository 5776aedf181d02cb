// SPDX-License-Identifier: MIT
#include "keys.h"

static struct xrma_md *md;

void keys_open(void)
{
	require_ok(xrma_md_open(NULL, &md), "xrma_md_open");
}

void keys_pack(char *buffer, size_t bytes, char packed[XRMA_KEY_SIZE])
{
	struct xrma_mem *mem;

	require_ok(xrma_mem_register(md, buffer, bytes, 0, &mem), "xrma_mem_register");
	require_ok(xrma_key_pack(mem, packed, XRMA_KEY_SIZE), "xrma_key_pack");
}

void keys_hold(const char packed[XRMA_KEY_SIZE])
{
	static struct xrma_key key;

	require_ok(xrma_key_unpack(md, packed, XRMA_KEY_SIZE, &key), "xrma_key_unpack");
}

uint64_t keys_read(const char packed[XRMA_KEY_SIZE], uint64_t address)
{
	struct xrma_key key;
	uint64_t word;
	void *pointer;

	if (xrma_key_unpack(md, packed, XRMA_KEY_SIZE, &key) ||
	    xrma_key_pointer(&key, address, sizeof(word), &pointer))
		give_up("xrma_key_unpack", "failed");
	word = *(volatile uint64_t *)pointer;
	xrma_key_release(&key);
	return word;
}
