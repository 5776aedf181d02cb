// SPDX-License-Identifier: MIT
/* Packing and unpacking, pointers, and copies by key */
#include "helpers/helpers.h"

TEST(a_packed_key_is_a_segment_an_address_and_a_length, .runs = SCOPES)
{
	char *buffer = (char *)map_pattern(PAGE, 1) + 3, bytes[1 + XRMA_KEY_SIZE + 1], copy[100];
	struct xrma_mem *mem;
	struct packed packed;
	struct xrma_key key;
	uint64_t permit;

	open_domain();
	mem = must_register(buffer, 100, SCOPE(_i));
	memset(bytes, 0xee, sizeof(bytes));
	ASSERT_ERROR(xrma_key_pack(mem, bytes, XRMA_KEY_SIZE - 1), EINVAL);
	/* Keys lie at any alignment inside messages. */
	ASSERT_OK(xrma_key_pack(mem, bytes + 1, XRMA_KEY_SIZE + 1));
	ck_assert(all_bytes_are(bytes, 1, 0xee) && all_bytes_are(bytes + 25, 1, 0xee));
	memcpy(&packed, bytes + 1, sizeof(packed));
	ck_assert_uint_eq(packed.address, (uintptr_t)buffer);
	ck_assert_uint_eq(packed.length, 100);

	/* UCX takes the address for the offset. */
	ASSERT_OK(xrma_get(packed.segment, XRMA_GET_WRITE, &permit, NULL));
	ASSERT_OK(xrma_read(permit, packed.address, copy, sizeof(copy)));
	ck_assert_mem_eq(copy, buffer, sizeof(copy));
	ASSERT_OK(xrma_release(permit));

	ASSERT_OK(xrma_key_unpack(md, bytes + 1, XRMA_KEY_SIZE + 1, &key));
	ck_assert_mem_eq(view_of(&key), buffer, 100);
	ASSERT_OK(xrma_key_release(&key));
	ASSERT_OK(xrma_mem_deregister(mem));
	close_domain();
}

TEST(a_pointer_loads_and_stores_the_owners_memory, .runs = SCOPES)
{
	const size_t length = WINDOW + 3 * PAGE + 5;
	struct owner *owner = owner_start(length, SCOPE(_i));
	struct xrma_key key;
	void *last;

	open_domain();
	key = unpack_key(owner->key);
	ck_assert_uint_eq(key.address, (uintptr_t)owner->buffer);
	ck_assert_uint_eq(key.length, length);
	ck_assert_uint_eq(key.flags, XRMA_KEY_WRITABLE);
	ck_assert(pattern_matches(view_of(&key), length, OWNER_SEED));
	ASSERT_OK(xrma_key_pointer(&key, key.address + length - 9, 9, &last));
	pattern_fill(last, 9, 2);
	ck_assert(PEER_CALL(owner->peer, pattern_matches, owner->buffer + length - 9, 9, 2));
	ASSERT_OK(xrma_key_release(&key));
	close_domain();
}

TEST(a_truncated_or_overflowing_key_is_malformed)
{
	struct owner *owner = owner_start(PAGE, 0);
	const struct packed good = owner->key, bad[] = {
		{ 0, good.address, 1 },
		{ -good.segment, good.address, 1 },
		{ good.segment, good.address, -good.address },
		{ good.segment, UINT64_MAX, 1 },
	};
	struct xrma_key key;
	char byte;

	open_domain();
	for (size_t size = 0; size < sizeof(good); size++) {
		ASSERT_ERROR(xrma_key_unpack(md, &good, size, &key), EBADMSG);
		ASSERT_ERROR(xrma_key_read(md, &good, size, good.address, &byte, 1), EBADMSG);
		ASSERT_ERROR(xrma_key_write(md, &good, size, good.address, "", 1), EBADMSG);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ASSERT_ERROR(try_unpack(bad[i]), EBADMSG);
	ASSERT_ERROR(xrma_key_release(&key), EINVAL);
	ASSERT_CONTAINS(xrma_strerror(-EBADMSG), "truncated");

	ASSERT_ERROR(try_unpack((struct packed){ good.segment ^ 1, good.address, 1 }), ENOENT);
	ASSERT_ERROR(try_unpack((struct packed){ good.segment, 1ULL << 63, 1 }), ERANGE);
	ASSERT_ERROR(try_unpack(narrow(good, 0, 1ULL << 60)), ENOMEM);
	ASSERT_OK(try_unpack(good));
	close_domain();
}

TEST(an_address_outside_the_key_is_refused, .runs = SCOPES)
{
	static const struct {
		int64_t offset, length;
	} outside[] = { { -1, 1 },  { -1, 2 }, { 0, 101 }, { 100, 1 },
			{ 101, 0 }, { 1, -1 }, { 50, -49 } };
	struct owner *owner = owner_start(100, SCOPE(_i));
	const struct packed *packed = &owner->key;
	struct xrma_key key;
	char copy[128] = "";
	void *pointer;

	open_domain();
	key = unpack_key(*packed);
	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		uint64_t address = key.address + outside[i].offset, length = outside[i].length;

		ASSERT_ERROR(xrma_key_pointer(&key, address, length, &pointer), ERANGE);
		ASSERT_ERROR(xrma_key_read(md, packed, 24, address, copy, length), ERANGE);
		ASSERT_ERROR(xrma_key_write(md, packed, 24, address, copy, length), ERANGE);
	}
	ck_assert(all_bytes_are(copy, sizeof(copy), 0));
	ck_assert(pattern_matches(view_of(&key), 100, OWNER_SEED));
	ASSERT_OK(xrma_key_pointer(&key, key.address + 100, 0, &pointer));

	ASSERT_OK(xrma_key_release(&key));
	ASSERT_ERROR(xrma_key_pointer(&key, key.address, 1, &pointer), EINVAL);
	ASSERT_ERROR(xrma_key_release(&key), EINVAL);
	close_domain();
}

TEST(copies_by_key_map_nothing_and_share_a_permit, .runs = SCOPES)
{
	const size_t length = 5 * PAGE;
	struct owner *owner = owner_start(length + 1, SCOPE(_i));
	uint64_t address = owner->key.address + 1;
	char *copy = map_anonymous(length);

	open_domain();
	ASSERT_OK(xrma_key_read(md, &owner->key, XRMA_KEY_SIZE, address, copy, length));
	ck_assert(pattern_matches_from(copy, length, OWNER_SEED, 1));
	pattern_fill(copy, length, 2);
	ASSERT_OK(xrma_key_write(md, &owner->key, XRMA_KEY_SIZE, address, copy, length));
	ck_assert(PEER_CALL(owner->peer, pattern_matches, owner->buffer + 1, length, 2));
	ck_assert(PEER_CALL(owner->peer, pattern_matches, owner->buffer, 1, OWNER_SEED));
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHES), 0);
	ck_assert_uint_eq(stats().cache_misses, 1);
	close_domain();
}

TEST(a_copy_gives_an_error_where_a_pointer_gets_sigbus, .runs = SCOPES)
{
	struct owner *owner = owner_start(2 * PAGE, SCOPE(_i));
	const struct packed *packed = &owner->key;
	char *view, byte;
	struct xrma_key key;

	open_domain();
	key = unpack_key(*packed);
	view = view_of(&key);
	ASSERT_OK(xrma_key_read(md, packed, 24, key.address, &byte, 1));

	ASSERT_SYS(PEER_CALL(owner->peer, munmap, owner->buffer + PAGE, PAGE));
	ck_assert_int_eq(try_load(view + PAGE), SIGBUS);
	ASSERT_ERROR(xrma_key_read(md, packed, 24, key.address + PAGE, &byte, 1), ENXIO);
	ASSERT_ERROR(xrma_key_write(md, packed, 24, key.address + PAGE, &byte, 1), ENXIO);

	peer_kill(owner->peer);
	ck_assert_int_eq(try_load(view), SIGBUS);
	ASSERT_ERROR(xrma_key_read(md, packed, 24, key.address, &byte, 1), ENOENT);
	ASSERT_ERROR(xrma_key_write(md, packed, 24, key.address, &byte, 1), ENOENT);
	ASSERT_OK(xrma_key_release(&key));
	close_domain();
}

static uint64_t mutate(uint64_t word)
{
	switch (random_below(6)) {
	case 0:
		return word ^ 1ULL << random_below(64);
	case 1:
		return word + random_below(4 * PAGE) - 2 * PAGE;
	case 2:
		return -random_below(3);
	default:
		return word;
	}
}

/* The fuzzers run without the module. This takes damaged keys through the cache and the kernel. */
TEST(a_damaged_isolated_key_fails_or_stays_inside_its_buffer)
{
	struct owner *owner = owner_start(3 * PAGE + 10, XRMA_MEM_ISOLATED);
	const struct packed good = owner->key;

	seed_random(1);
	open_domain_with("XRMA_CACHE_ALIGNMENT", "4K", "XRMA_CACHE_BYTES", "8K");
	for (int round = 0; round < 3000; round++) {
		struct packed packed;
		struct xrma_key key;
		uint64_t offset;
		bool valid;
		int error;

		packed.segment = (int64_t)mutate(good.segment);
		packed.address = mutate(good.address + PAGE);
		packed.length = mutate(100);
		offset = packed.address - good.address;
		valid = packed.segment == good.segment &&
			(!packed.length ||
			 (offset < good.length && packed.length <= good.length - offset));
		error = xrma_key_unpack(md, &packed, sizeof(packed), &key);
		ck_assert_msg(valid == !error, "round %d: %s", round, xrma_strerror(error));
		if (error)
			continue;
		ck_assert(pattern_matches_from(view_of(&key), key.length, OWNER_SEED, offset));
		ASSERT_OK(xrma_key_release(&key));
	}
	close_domain();
}
