// SPDX-License-Identifier: MIT
/* What a symmetric heap needs of the region table */
#include "helpers/fabric.h"

/* Free in every process, and above the shadow memory of ASan */
#define HEAP ((char *)((uintptr_t)1 << 45))

static struct xrma_target resolve(size_t peer, const void *address, size_t length)
{
	struct xrma_target target;

	ASSERT_OK(xrma_regions_resolve(table, peer, address, length, &target));
	return target;
}

enum kind {
	STATIC,
	MALLOC,
	HUGETLB,
	KINDS
};

#define LENGTH 5000

static char *memory_of(enum kind kind)
{
	static char data[LENGTH + 3];
	static char *volatile heap; /* where the leak checker sees it */
	char *huge;

	if (kind == STATIC)
		return data + 3;
	if (kind == MALLOC)
		return heap = malloc(LENGTH);
	huge = mmap(NULL, WINDOW, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB,
		    -1, 0);
	ASSERT_SYS(huge);
	return huge;
}

static struct xrma_region *offer_existing(struct wire_key *key, enum kind kind, unsigned int flags)
{
	char *memory = memory_of(kind);
	struct xrma_region *region;

	pattern_fill(memory, LENGTH, 1);
	open_table();
	region = adopt(memory, LENGTH, flags);
	ck_assert(region->address == memory && region->length == LENGTH);
	*key = pack_both(region->mr);
	return region;
}

TEST(existing_memory_is_adopted_as_it_is_and_outlives_its_region, .runs = KINDS * SCOPES)
{
	struct wire_key *key = map_shared(sizeof(*key));
	struct peer *peer = peer_start();
	struct xrma_region *theirs;
	struct xrma_target target;
	char mine[LENGTH], *view;

	make_pool_of_one_huge_page();
	theirs = PEER_CALL(peer, offer_existing, key, _i % KINDS, SCOPE(_i / KINDS));
	open_table();
	set_key(adopt(mine, LENGTH, 0), 1, *key);
	view = resolve(1, mine, LENGTH).pointer;
	ck_assert(pattern_matches(view, LENGTH, 1));
	ck_assert_ptr_eq(resolve(1, mine + 100, 1).pointer, view + 100);
	pattern_fill(view, LENGTH, 2);

	ASSERT_OK(PEER_CALL(peer, xrma_region_free, theirs));
	ck_assert(PEER_CALL(peer, pattern_matches, (char *)key->address, LENGTH, 2));
	ASSERT_ERROR(xrma_regions_resolve(table, 1, mine, 1, &target), _i / KINDS ? EIDRM : 0);
	peer_exit(peer);
	close_table();
}

TEST(regions_may_touch_but_not_overlap)
{
	struct xrma_region *region, *refused;
	char memory[300];

	open_domain();
	open_stand_in(0, 8);
	ASSERT_OK(xrma_regions_open_as(bridge, PEERS, 0, &table));
	region = adopt(memory + 100, 100, 0);
	ASSERT_ERROR(xrma_region_adopt(table, memory, 101, 0, &refused), EEXIST);
	ASSERT_ERROR(xrma_region_adopt(table, memory + 199, 1, 0, &refused), EEXIST);
	ASSERT_ERROR(xrma_region_adopt(table, memory, 300, XRMA_MEM_ISOLATED, &refused), EEXIST);
	ASSERT_ERROR(xrma_region_adopt(table, memory, 0, 0, &refused), EINVAL);
	ASSERT_ERROR(xrma_region_adopt(table, NULL, 1, 0, &refused), EINVAL);
	ASSERT_ERROR(xrma_region_adopt(table, memory, SIZE_MAX, 0, &refused), EINVAL);
	ASSERT_ERROR(xrma_region_adopt(table, memory, 1, XRMA_MEM_FIXED, &refused), EINVAL);
	ck_assert_uint_eq(stats().registrations, 1);
	ck_assert_int_eq(stand_in.open_regions, 1);

	adopt(memory, 100, 0);
	adopt(memory + 200, 100, 0);
	ASSERT_OK(xrma_region_free(region));
	adopt(memory + 100, 100, 0);
	close_table();
}

static struct xrma_region *open_heap(struct wire_key *key, bool fixed)
{
	struct xrma_region *region;

	open_table();
	ASSERT_OK(fixed ? xrma_region_alloc_at(table, HEAP, PAGE, 0, &region) :
			  xrma_region_alloc(table, PAGE, 0, &region));
	*key = pack_both(region->mr);
	return region;
}

TEST(a_heap_lies_at_the_same_address_in_each_rank)
{
	struct wire_key *keys = map_shared(2 * sizeof(*keys));
	struct peer *peer = peer_start();
	struct xrma_region *heap = open_heap(&keys[0], true), *other;

	PEER_CALL(peer, open_heap, &keys[1], true);
	ck_assert(heap->address == HEAP && keys[1].address == (uintptr_t)HEAP);
	set_key(heap, 1, keys[1]);
	pattern_fill(resolve(1, HEAP, PAGE).pointer, PAGE, 1);
	ck_assert(PEER_CALL(peer, pattern_matches, HEAP, PAGE, 1));
	ck_assert(all_bytes_are(HEAP, PAGE, 0));

	HEAP[0] = 9;
	ASSERT_ERROR(xrma_region_alloc_at(table, HEAP - PAGE, PAGE + 1, 0, &other), EEXIST);
	ASSERT_ERROR(xrma_region_alloc_at(table, HEAP + PAGE + 1, 1, 0, &other), EINVAL);
	ASSERT_ERROR(xrma_region_alloc_at(table, NULL, 1, 0, &other), EINVAL);
	ASSERT_ERROR(xrma_region_alloc(table, 1, XRMA_MEM_FIXED, &other), EINVAL);
	ASSERT_OK(xrma_region_alloc_at(table, HEAP - WINDOW - PAGE, WINDOW + 1, 0, &other));
	ASSERT_OK(xrma_region_free(other));
	ck_assert_int_eq(HEAP[0], 9);
	peer_exit(peer);
	close_table();
	ck_assert_int_eq(try_load(HEAP), SIGSEGV);
}

static void free_and_map_over(struct xrma_region *region)
{
	void *address = region->address;

	ASSERT_OK(xrma_region_free(region));
	ASSERT_SYS(mmap(address, PAGE, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
}

TEST(a_late_put_to_a_freed_region_reaches_nothing, .runs = 2)
{
	struct wire_key *keys = map_shared(2 * sizeof(*keys));
	struct peer *peer = peer_start();
	struct xrma_region *theirs = PEER_CALL(peer, open_heap, &keys[1], _i);
	struct xrma_region *mine = open_heap(&keys[0], _i);
	struct xrma_target target;
	char *view;

	set_key(mine, 1, keys[1]);
	view = resolve(1, mine->address, 1).pointer;
	ck_assert_int_eq(try_store(view, 1), 0);
	PEER_CALL(peer, free_and_map_over, theirs);

	ck_assert_int_eq(try_store(view, 2), SIGBUS);
	ASSERT_ERROR(xrma_region_resolve(mine, 1, 0, 1, &target), EIDRM);
	ASSERT_ERROR(xrma_regions_resolve(table, 1, mine->address, 1, &target), EIDRM);
	ASSERT_ERROR(xrma_region_set_key(mine, 2, &keys[1], sizeof(keys[1])), ENOENT);
	ck_assert(PEER_CALL(peer, all_bytes_are, (char *)keys[1].address, PAGE, 0));
	peer_exit(peer);
	close_table();
}

TEST(the_own_rank_resolves_to_the_local_address_with_no_key, .runs = 2)
{
	struct xrma_region *region, *found;
	struct xrma_target target;
	struct wire_key key;
	char memory[100];

	if (_i)
		open_domain();
	open_stand_in(FI_MR_VIRT_ADDR, 8);
	ASSERT_ERROR(xrma_regions_open_as(bridge, PEERS, PEERS, &table), EINVAL);
	ASSERT_ERROR(xrma_regions_open_as(bridge, PEERS, SIZE_MAX, &table), EINVAL);
	ASSERT_OK(xrma_regions_open_as(bridge, PEERS, 1, &table));
	region = adopt(memory, sizeof(memory), 0);
	key = pack_both(region->mr);

	target = resolve(1, memory + 10, 90);
	ck_assert_ptr_eq(target.pointer, memory + 10);
	ck_assert(target.rma_address == key.rma_address + 10 && target.rma_key == key.rma_key);
	ASSERT_ERROR(xrma_regions_resolve(table, 1, memory + 10, 91, &target), ERANGE);
	ASSERT_ERROR(xrma_regions_resolve(table, 0, memory, 1, &target), ENOENT);
	ASSERT_OK(xrma_regions_find_remote(table, 1, (uintptr_t)memory, &found, NULL));
	ck_assert_ptr_eq(found, region);

	set_key(region, 1, key);
	key.rma_key++;
	ASSERT_ERROR(xrma_region_set_key(region, 1, &key, sizeof(key)), EINVAL);
	ck_assert_ptr_eq(resolve(1, memory, 1).pointer, memory);
	close_table();
}

/* Without a memory domain, a rank on another node could have sent the very same bytes. */
TEST(the_own_key_is_known_only_by_its_memory_domain, .runs = 2)
{
	struct xrma_region *region;

	if (_i)
		open_domain();
	open_stand_in(0, 8);
	ASSERT_OK(xrma_regions_open(bridge, PEERS, &table));
	ASSERT_OK(xrma_region_alloc(table, PAGE, 0, &region));
	set_key(region, 2, pack_both(region->mr));
	ck_assert_ptr_eq(resolve(2, region->address, PAGE).pointer, _i ? region->address : NULL);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHES), 0);
	close_table();
}

TEST(a_regions_context_starts_null_and_is_the_callers)
{
	struct xrma_region *region, *found;
	char memory[2];

	open_table();
	for (int round = 0; round < 2; round++) {
		region = adopt(memory, sizeof(memory), 0);
		ck_assert_ptr_null(region->context);
		region->context = &found;
		set_key(region, 0, far_key(1000, 2, 1));
		ASSERT_OK(xrma_regions_find_remote(table, 0, 1001, &found, NULL));
		ck_assert_ptr_eq(found->context, &found);
		ASSERT_OK(xrma_region_free(region));
	}
	close_table();
}
