// SPDX-License-Identifier: MIT
/* The region table */
#include "helpers/fabric.h"

#define SLOTS 24

static struct xrma_region *allocate(size_t length, unsigned int flags)
{
	struct xrma_region *region;

	ASSERT_OK(xrma_region_alloc(table, length, flags, &region));
	ck_assert_uint_eq(region->length, length);
	ck_assert_uint_eq((uintptr_t)region->address % WINDOW, 0);
	return region;
}

static void offer(struct wire_key *key, unsigned int flags)
{
	struct xrma_region *region;

	open_table();
	region = allocate(2 * PAGE, flags);
	ck_assert(all_bytes_are(region->address, 2 * PAGE, 0));
	pattern_fill(region->address, 2 * PAGE, 1);
	*key = pack_both(region->mr);
}

TEST(a_local_peers_region_is_reached_by_pointer_until_the_peer_goes, .runs = SCOPES)
{
	struct wire_key *key = map_shared(sizeof(*key));
	struct peer *peer = peer_start();
	struct xrma_region *region;
	struct xrma_target target;

	PEER_CALL(peer, offer, key, SCOPE(_i));
	open_table();
	region = allocate(PAGE, SCOPE(_i));
	ASSERT_OK(xrma_region_set_key(region, 2, key, sizeof(*key)));
	ASSERT_OK(xrma_region_resolve(region, 2, PAGE + 1, 100, &target));
	ck_assert(pattern_matches_from(target.pointer, 100, 1, PAGE + 1));
	ASSERT_ERROR(xrma_region_resolve(region, 2, 2 * PAGE, 1, &target), ERANGE);
	ASSERT_ERROR(xrma_region_resolve(region, 2, SIZE_MAX, 2, &target), ERANGE);
	peer_exit(peer);
	ASSERT_ERROR(xrma_region_resolve(region, 2, 0, 1, &target), EIDRM);
	close_table();
}

TEST(senseless_calls_and_a_providers_refusals_change_nothing)
{
	struct xrma_region *region, *found;
	struct xrma_regions *other;
	struct xrma_target target;
	struct wire_key key;
	void *address;

	open_table();
	region = allocate(PAGE, 0);
	address = region->address;
	key = pack_both(region->mr);
	ASSERT_OK(xrma_region_set_key(region, 0, &key, sizeof(key)));

	ASSERT_ERROR(xrma_regions_open(bridge, 0, &other), EINVAL);
	ASSERT_ERROR(xrma_region_alloc(table, 0, 0, &found), EINVAL);
	ASSERT_ERROR(xrma_region_alloc(table, SIZE_MAX, 0, &found), ENOMEM);
	ASSERT_ERROR(xrma_region_set_key(region, PEERS, &key, sizeof(key)), EINVAL);
	ASSERT_ERROR(xrma_region_set_key(region, 0, &key, sizeof(key) - 1), EBADMSG);
	key.length = 0;
	ASSERT_ERROR(xrma_region_set_key(region, 0, &key, sizeof(key)), EINVAL);
	ASSERT_ERROR(xrma_region_resolve(region, PEERS, 0, 1, &target), EINVAL);
	ASSERT_ERROR(xrma_regions_find_remote(table, PEERS, key.address, &found, NULL), EINVAL);
	ASSERT_ERROR(xrma_regions_find_remote(table, 0, UINT64_MAX, &found, NULL), ENOENT);
	stand_in.failing = STEP_REGISTER;
	ASSERT_ERROR(xrma_region_alloc(table, PAGE, 0, &found), STAND_IN_ERROR);
	stand_in.failing = STEP_CLOSE;
	ASSERT_ERROR(xrma_region_free(region), STAND_IN_ERROR);
	ASSERT_ERROR(xrma_regions_close(table), STAND_IN_ERROR);
	stand_in.failing = STEP_NONE;

	ASSERT_OK(xrma_region_resolve(region, 0, 0, PAGE, &target));
	ck_assert_int_eq(try_load(target.pointer), 0);
	ASSERT_OK(xrma_region_free(region));
	ck_assert_int_eq(try_load(address), SIGSEGV);
	close_table();
}

/* The model. A key of length 0 is not set. */
static struct slot {
	struct xrma_region *region;
	struct wire_key keys[PEERS];
} slots[SLOTS];

/* Small, so that the peers' ranges collide */
#define REMOTE_SPACE 2000

static void free_slot(struct slot *slot)
{
	ASSERT_OK(xrma_region_free(slot->region));
	*slot = (struct slot){ 0 };
}

static void set_some_key(struct slot *slot)
{
	struct wire_key key = pack_both(slot->region->mr);
	size_t peer = random_below(PEERS);
	bool overlaps = false;

	key.node_id++;
	key.address = random_below(REMOTE_SPACE);
	key.length = 1 + random_below(100);
	key.rma_address = random_below(1000000);
	key.rma_key = random_below(1000000);
	for (struct slot *other = slots; other < slots + SLOTS; other++)
		overlaps |= other != slot && key.address + key.length > other->keys[peer].address &&
			    key.address < other->keys[peer].address + other->keys[peer].length;
	ASSERT_ERROR(xrma_region_set_key(slot->region, peer, &key, sizeof(key)),
		     overlaps ? EEXIST : 0);
	if (!overlaps)
		slot->keys[peer] = key;
}

static void check_resolving(const struct slot *slot)
{
	size_t peer = random_below(PEERS), offset = random_below(80), length = random_below(30);
	const struct wire_key *key = &slot->keys[peer];
	int error = !key->length ? ENOENT : offset + length > key->length ? ERANGE : 0;
	struct xrma_target target;

	ASSERT_ERROR(xrma_region_resolve(slot->region, peer, offset, length, &target), error);
	ck_assert(error || (!target.pointer && target.rma_key == key->rma_key &&
			    target.rma_address == key->rma_address + offset));
}

/* A `peer` of PEERS means this process. */
static void check_finding(size_t peer, uint64_t address)
{
	struct xrma_region *expected = NULL, *found = NULL;
	size_t expected_offset = 0, offset = 0;

	for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
		uint64_t start, length;

		if (!slot->region)
			continue;
		start = peer == PEERS ? (uintptr_t)slot->region->address : slot->keys[peer].address;
		length = peer == PEERS ? slot->region->length : slot->keys[peer].length;
		if (address >= start && address < start + length) {
			expected = slot->region;
			expected_offset = address - start;
		}
	}
	ASSERT_ERROR(peer == PEERS ?
			     xrma_regions_find(table, (void *)address, &found, &offset) :
			     xrma_regions_find_remote(table, peer, address, &found, &offset),
		     expected ? 0 : ENOENT);
	ck_assert(found == expected && offset == expected_offset);
}

TEST(the_table_agrees_with_a_model, .runs = 3)
{
	seed_random(_i);
	open_table();
	for (int step = 0; step < 1000; step++) {
		struct slot *slot = &slots[random_below(SLOTS)];
		uint64_t choice = random_below(300), nearby;

		if (!slot->region)
			slot->region = allocate(1 + random_below(100), XRMA_MEM_PIN_NO);
		nearby = (uintptr_t)slot->region->address + random_below(120) - 10;
		check_resolving(slot);
		if (choice < 1) {
			ASSERT_OK(xrma_regions_clear(table));
			memset(slots, 0, sizeof(slots));
			ck_assert_uint_eq(stats().registrations, 0);
		} else if (choice < 40) {
			free_slot(slot);
		} else {
			set_some_key(slot);
		}
		check_finding(PEERS, nearby);
		for (size_t peer = 0; peer < PEERS; peer++)
			check_finding(peer, random_below(REMOTE_SPACE));
	}
	close_table();
}
