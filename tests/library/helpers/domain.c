// SPDX-License-Identifier: MIT
#include "helpers.h"

struct xrma_md *md;

void open_domain(void)
{
	ASSERT_OK(xrma_md_open(NULL, &md));
}

void open_domain_from(const char *const *settings)
{
	struct xrma_settings chosen;

	ASSERT_OK(xrma_settings_read(&chosen, sizeof(chosen)));
	for (; *settings; settings += 2)
		ASSERT_OK(xrma_settings_set(&chosen, settings[0], settings[1]));
	ASSERT_OK(xrma_md_open(&chosen, &md));
}

void close_domain(void)
{
	ASSERT_OK(xrma_md_close(md));
	md = NULL;
	await_own_counter(XRMA_COUNTER_SEGMENTS, 0);
	await_own_counter(XRMA_COUNTER_PERMITS, 0);
	await_own_counter(XRMA_COUNTER_ATTACHMENTS, 0);
	await_own_counter(XRMA_COUNTER_PINS, 0);
}

struct xrma_md_stats stats(void)
{
	struct xrma_md_stats found;

	ASSERT_OK(xrma_md_stats(md, &found, sizeof(found)));
	return found;
}

struct xrma_mem *must_register(const void *address, size_t length, unsigned int flags)
{
	struct xrma_mem *mem;

	ASSERT_OK(xrma_mem_register(md, address, length, flags, &mem));
	return mem;
}

struct packed pack_key(const struct xrma_mem *mem)
{
	struct packed packed;

	ASSERT_OK(xrma_key_pack(mem, &packed, sizeof(packed)));
	return packed;
}

struct packed narrow(struct packed whole, size_t offset, size_t length)
{
	return (struct packed){ whole.segment, whole.address + offset, length };
}

struct xrma_key unpack_key(struct packed packed)
{
	struct xrma_key key;

	ASSERT_OK(xrma_key_unpack(md, &packed, sizeof(packed), &key));
	return key;
}

int try_unpack(struct packed packed)
{
	struct xrma_key key;
	int error = xrma_key_unpack(md, &packed, sizeof(packed), &key);

	return error ? error : xrma_key_release(&key);
}

char *view_of(const struct xrma_key *key)
{
	void *pointer;

	ASSERT_OK(xrma_key_pointer(key, key->address, key->length, &pointer));
	return pointer;
}

char *map_windows(size_t length)
{
	char *room = map_anonymous(length + WINDOW);

	ASSERT_SYS(madvise(room, length + WINDOW, MADV_NOHUGEPAGE));
	return room + -(uintptr_t)room % WINDOW;
}
