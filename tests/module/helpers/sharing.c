// SPDX-License-Identifier: MIT
#include "helpers.h"

uint64_t make_range(const void *address, size_t length, unsigned int mode)
{
	uint64_t segment;

	ASSERT_OK(xrma_make(address, length, mode, 0, &segment));
	return segment;
}

uint64_t make_whole(unsigned int mode)
{
	uint64_t segment;

	ASSERT_OK(xrma_make(NULL, 0, mode, XRMA_MAKE_WHOLE, &segment));
	return segment;
}

uint64_t get_permit(uint64_t segment, unsigned int flags)
{
	uint64_t permit;

	ASSERT_OK(xrma_get(segment, flags, &permit, NULL));
	return permit;
}

int try_get(uint64_t segment, unsigned int flags)
{
	uint64_t permit;

	return xrma_get(segment, flags, &permit, NULL);
}

char *attach(uint64_t permit, uint64_t offset, size_t length, unsigned int flags)
{
	void *view;

	ASSERT_OK(xrma_attach(permit, offset, length, flags, &view));
	return view;
}

uint64_t pin(const void *address, size_t length)
{
	uint64_t id;

	ASSERT_OK(xrma_pin(address, length, &id));
	return id;
}

struct xrma_ioc_query query(void)
{
	struct xrma_ioc_query answer;

	ASSERT_OK(xrma_query(&answer, sizeof(answer)));
	return answer;
}

int open_device(void)
{
	int fd;

	ASSERT_SYS(fd = open(XRMA_DEVICE_PATH, O_RDWR));
	return fd;
}

const volatile struct xrma_status *status_page(void)
{
	const volatile struct xrma_status *status;

	ASSERT_OK(xrma_status_page(&status));
	return status;
}

struct share share_with(struct peer *peer, void *memory, size_t length)
{
	struct share share = { .peer = peer, .memory = memory, .length = length };

	share.segment = make_range(memory, length, 0666);
	share.permit = PEER_CALL(peer, get_permit, share.segment, XRMA_GET_WRITE);
	share.view = PEER_CALL(peer, attach, share.permit, 0, length, 0);
	return share;
}

struct share share_warm(size_t length)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_small(length, 0), length);

	PEER_CALL(peer, pattern_fill, share.view, length, 1);
	ck_assert(pattern_matches(share.memory, length, 1));
	return share;
}

struct import import_from(struct peer *owner, size_t length, unsigned int attach_flags)
{
	struct import import = { .owner = owner, .length = length };

	import.memory = PEER_CALL(owner, map_small, length, 1);
	import.segment = PEER_CALL(owner, make_range, import.memory, length, 0666);
	import.permit = get_permit(import.segment, XRMA_GET_WRITE);
	import.view = attach(import.permit, 0, length, attach_flags);
	ck_assert(pattern_matches(import.view, length, 1));
	return import;
}

bool copy_matches(uint64_t permit, uint64_t offset, size_t length, unsigned int seed)
{
	char *buffer = map_anonymous(length);
	bool matches;

	ASSERT_OK(xrma_read(permit, offset, buffer, length));
	matches = pattern_matches(buffer, length, seed);
	munmap(buffer, length);
	return matches;
}

int copy_pattern_to(uint64_t permit, uint64_t offset, size_t length, unsigned int seed)
{
	char *buffer = map_pattern(length, seed);
	int error = xrma_write(permit, offset, buffer, length);

	munmap(buffer, length);
	return error;
}

void assert_peer_sees(const char *file, int line, const struct share *share, unsigned int seed)
{
	if (!PEER_CALL(share->peer, pattern_matches, share->view, share->length, seed))
		ck_abort_msg("%s:%d: the peer's loads are stale", file, line);
	if (!PEER_CALL(share->peer, copy_matches, share->permit, 0, share->length, seed))
		ck_abort_msg("%s:%d: the peer's copy is stale", file, line);
}

void assert_coherent(const char *file, int line, const struct share *share, unsigned int seed)
{
	pattern_fill(share->memory, share->length, seed + 1000);
	assert_peer_sees(file, line, share, seed + 1000);

	ASSERT_OK(PEER_CALL(share->peer, copy_pattern_to, share->permit, 0, share->length,
			    seed + 2000));
	if (!pattern_matches(share->memory, share->length, seed + 2000))
		ck_abort_msg("%s:%d: the peer's copy was lost", file, line);

	PEER_CALL(share->peer, pattern_fill, share->view, share->length, seed);
	if (!pattern_matches(share->memory, share->length, seed))
		ck_abort_msg("%s:%d: the peer's stores were lost", file, line);
}

struct import cold_import(char *(*map)(size_t, unsigned int), size_t length)
{
	struct import import = { .owner = peer_start(), .length = length };

	import.memory = PEER_CALL(import.owner, map, length, 1);
	import.segment = PEER_CALL(import.owner, make_range, import.memory, length, 0600);
	import.permit = get_permit(import.segment, XRMA_GET_WRITE);
	import.view = attach(import.permit, 0, length, 0);
	return import;
}
