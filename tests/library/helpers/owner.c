// SPDX-License-Identifier: MIT
#include "helpers.h"

static void offer(struct owner *owner, size_t length, unsigned int flags)
{
	open_domain();
	owner->mem = must_register(owner->buffer, length, flags);
	owner->key = pack_key(owner->mem);
}

static struct owner *start(size_t length)
{
	/* Here the leak checker sees the peers, which a test need not end. */
	static struct peer *volatile peers[16];
	static size_t count;
	struct owner *owner = map_shared(sizeof(*owner));

	ck_assert_uint_lt(count, ARRAY_SIZE(peers));
	owner->peer = peer_start();
	peers[count++] = owner->peer;
	owner->buffer = PEER_CALL(owner->peer, map_windows, length);
	return owner;
}

struct owner *owner_start(size_t length, unsigned int flags)
{
	struct owner *owner = start(length);

	PEER_CALL(owner->peer, pattern_fill, owner->buffer, length, OWNER_SEED);
	PEER_CALL(owner->peer, offer, owner, length, flags);
	return owner;
}

static void mark_windows(char *buffer, size_t windows)
{
	for (size_t i = 0; i < windows; i++)
		pattern_fill(buffer + i * WINDOW, PAGE, OWNER_SEED + i);
}

struct owner *owner_start_sparse(size_t windows)
{
	struct owner *owner = start(windows * WINDOW);

	PEER_CALL(owner->peer, mark_windows, owner->buffer, windows);
	PEER_CALL(owner->peer, offer, owner, windows * WINDOW, XRMA_MEM_PIN_NO);
	return owner;
}

bool shows_window(const char *view, size_t window)
{
	return pattern_matches(view, 64, OWNER_SEED + window);
}

void owner_deregister(struct owner *owner)
{
	ASSERT_OK(PEER_CALL(owner->peer, xrma_mem_deregister, owner->mem));
}
