// SPDX-License-Identifier: MIT
/* Keys: the peer's side of a memory domain. An unpacked key holds one window. */
#include "../cache/attach_cache.h"
#include "domain.h"
#include "packed_key.h"

int xrma_key_pack(const struct xrma_mem *mem, void *packed, size_t size)
{
	struct packed_key key;

	if (!mem || !packed || size < sizeof(key))
		return -EINVAL;
	if (mem_is_inherited(mem))
		return -EBADFD;
	key.segment = (int64_t)mem->segment;
	key.address = mem->range.start;
	key.length = mem->range.end - mem->range.start;
	memcpy(packed, &key, sizeof(key));
	return 0;
}

int xrma_key_unpack(struct xrma_md *md, const void *packed, size_t size, struct xrma_key *key)
{
	struct packed_key parsed;
	struct window *window;
	int error;

	if (!md || !key)
		return -EINVAL;
	key->handle = NULL;
	error = packed_key_parse(packed, size, &parsed);
	if (error)
		return error;
	key->address = parsed.address;
	key->length = parsed.length;
	error = attach_cache_get(md->cache, (uint64_t)parsed.segment, parsed.address, parsed.length,
				 &window);
	if (error)
		return error;
	key->flags = window->writable ? XRMA_KEY_WRITABLE : 0;
	key->handle = window;
	return 0;
}

static int store_pointer(const struct xrma_key *key, uint64_t address, void **pointer)
{
	*pointer = key->length ? window_pointer(key->handle, address) : NULL;
	return 0;
}

/* Apart, so that the usual case needs no stack frame. */
static __attribute__((noinline)) int recheck_and_store(const struct xrma_key *key, uint64_t address,
						       void **pointer)
{
	int error = window_recheck(key->handle);

	return error ? error : store_pointer(key, address, pointer);
}

int xrma_key_pointer(const struct xrma_key *key, uint64_t address, size_t length, void **pointer)
{
	if (!key || !key->handle || !pointer)
		return -EINVAL;
	if (!key_covers(key->address, key->length, address, length))
		return -ERANGE;
	if (!window_is_current(key->handle))
		return recheck_and_store(key, address, pointer);
	return store_pointer(key, address, pointer);
}

int xrma_key_release(struct xrma_key *key)
{
	struct window *window;

	if (!key || !key->handle)
		return -EINVAL;
	window = key->handle;
	key->handle = NULL;
	window_put(window);
	return 0;
}

static int copy(struct xrma_md *md, const void *packed, size_t size,
		const struct xrma_copy_vec *vec, unsigned int flags)
{
	struct packed_key key;
	struct window *window;
	int error = md ? packed_key_parse(packed, size, &key) : -EINVAL;

	if (error)
		return error;
	if (!key_covers(key.address, key.length, vec->offset, vec->length))
		return -ERANGE;
	error = attach_cache_get(md->cache, (uint64_t)key.segment, 0, 0, &window);
	if (error)
		return error;
	if (vec->length)
		error = xrma_copy(window->permit, vec, 1, flags, NULL);
	window_put(window);
	return error;
}

int xrma_key_read(struct xrma_md *md, const void *packed, size_t size, uint64_t address, void *to,
		  size_t length)
{
	struct xrma_copy_vec vec = { .local = (uintptr_t)to, .offset = address, .length = length };

	return copy(md, packed, size, &vec, 0);
}

int xrma_key_write(struct xrma_md *md, const void *packed, size_t size, uint64_t address,
		   const void *from, size_t length)
{
	struct xrma_copy_vec vec = { .local = (uintptr_t)from,
				     .offset = address,
				     .length = length };

	return copy(md, packed, size, &vec, XRMA_COPY_WRITE);
}
