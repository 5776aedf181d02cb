// SPDX-License-Identifier: MIT
/* One domain or table used by many threads. These also run under TSan. */
#include <pthread.h>
#include <stdatomic.h>

#include "helpers/fabric.h"

#define THREADS 4
#define WINDOWS 8

/* Check's assertions take a lock, and so would hide races from TSan. */
#define REQUIRE(condition) \
	if (!(condition))  \
	ck_abort_msg("%s", #condition)

static struct owner *owner;
static pthread_t threads[THREADS];
static void (*work)(void);
static int rounds = 300;
static atomic_int rounds_done;
static atomic_bool keep_going;

static void *repeat(void *number)
{
	seed_random((uintptr_t)number);
	for (int round = 0; round < rounds || atomic_load(&keep_going); round++) {
		work();
		atomic_fetch_add_explicit(&rounds_done, 1, memory_order_relaxed);
	}
	return NULL;
}

static void start_threads(void (*function)(void))
{
	work = function;
	for (uintptr_t i = 0; i < THREADS; i++)
		ASSERT_OK(-pthread_create(&threads[i], NULL, repeat, (void *)i));
}

static void join_threads(void)
{
	atomic_store(&keep_going, false);
	for (int i = 0; i < THREADS; i++)
		ASSERT_OK(-pthread_join(threads[i], NULL));
}

static void use_a_window(void)
{
	size_t window = random_below(WINDOWS);
	struct packed packed = narrow(owner->key, window * WINDOW, PAGE);
	struct xrma_key key;
	void *pointer;

	REQUIRE(!xrma_key_unpack(md, &packed, sizeof(packed), &key));
	REQUIRE(!xrma_key_pointer(&key, key.address, 64, &pointer));
	if (!random_below(50))
		REQUIRE(!xrma_md_flush(md));
	REQUIRE(shows_window(pointer, window));
	REQUIRE(!xrma_key_release(&key));
}

TEST(threads_share_a_cache_that_merges_and_evicts, .runs = 2)
{
	owner = owner_start_sparse(WINDOWS);
	open_domain_with("XRMA_CACHE_BYTES", _i ? "6M" : "inf");
	start_threads(use_a_window);
	join_threads();
	ck_assert_uint_eq(stats().cache_hits + stats().cache_misses, THREADS * rounds);
	close_domain();
}

static void hit_many_times(void)
{
	for (int i = 0; i < 100; i++)
		REQUIRE(!try_unpack(narrow(owner->key, i % 2 * 2 * WINDOW, 1)));
}

TEST(no_hit_is_lost_under_contention)
{
	owner = owner_start_sparse(3);
	open_domain();
	start_threads(hit_many_times);
	join_threads();
	ck_assert_uint_eq(stats().cache_misses, 2);
	ck_assert_uint_eq(stats().cache_hits, THREADS * rounds * 100 - 2);
	close_domain();
}

static void register_and_revoke(void)
{
	uint64_t word = random_below(UINT64_MAX), copy;
	unsigned int flags = SCOPE(random_below(SCOPES));
	struct xrma_mem *mem, *found;
	struct packed packed;
	struct xrma_key key;
	void *pointer;

	REQUIRE(!xrma_mem_register(md, &word, sizeof(word), flags, &mem));
	REQUIRE(!xrma_mem_lookup(md, &word, sizeof(word), &found) && found == mem);
	REQUIRE(!xrma_key_pack(mem, &packed, sizeof(packed)));
	REQUIRE(!xrma_key_unpack(md, &packed, sizeof(packed), &key));
	REQUIRE(!xrma_key_read(md, &packed, sizeof(packed), key.address, &copy, sizeof(copy)));
	REQUIRE(copy == word);
	REQUIRE(!xrma_mem_deregister(mem));
	REQUIRE(xrma_key_pointer(&key, key.address, 1, &pointer) == (flags ? -EIDRM : 0));
	REQUIRE(!xrma_key_release(&key));
}

TEST(threads_register_and_revoke_amid_each_others_keys)
{
	open_domain_with("XRMA_PIN_POLICY", "try");
	start_threads(register_and_revoke);
	join_threads();
	ck_assert_uint_eq(stats().registrations + stats().pinned_registrations, 0);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PERMITS), 1);
	close_domain();
}

static void copy_until_gone(void)
{
	static __thread bool gone;
	char copy[64];
	int error = try_unpack(owner->key);

	if (!error)
		error = xrma_key_read(md, &owner->key, XRMA_KEY_SIZE, owner->key.address, copy, 64);
	REQUIRE(error ? error == -ENOENT || error == -EIDRM : !gone && shows_window(copy, 0));
	gone = error;
}

TEST(an_owner_dies_while_threads_use_its_key)
{
	owner = owner_start_sparse(1);
	open_domain();
	atomic_store(&keep_going, true);
	start_threads(copy_until_gone);
	AWAIT(atomic_load(&rounds_done) > 100);
	peer_kill(owner->peer);
	join_threads();
	ck_assert_uint_eq(stats().cache_purges, 1);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PERMITS), 0);
	close_domain();
}

static void use_both_sides(void)
{
	use_a_window();
	register_and_revoke();
	sleep_ms(1);
}

/* gcc 12's ASan does not lock its allocator across fork(), so a child could hang in malloc(). */
TEST(a_child_forked_amid_threads_can_use_the_domain, .tags = "unsanitized")
{
	owner = owner_start_sparse(WINDOWS);
	open_domain_with("XRMA_CACHE_REGIONS", "3");
	atomic_store(&keep_going, true);
	rounds = 1;
	start_threads(use_both_sides);
	for (int i = 0; i < 20; i++) {
		struct peer *child = peer_start();

		PEER_CALL(child, use_both_sides);
		peer_exit(child);
	}
	join_threads();
	close_domain();
}

static void use_a_region(void)
{
	struct xrma_region *region, *found;
	struct xrma_target target;
	struct wire_key key;

	REQUIRE(!xrma_region_alloc(table, PAGE, XRMA_MEM_PIN_NO, &region));
	REQUIRE(!xrma_fabric_pack(region->mr, &key, sizeof(key)));
	REQUIRE(!xrma_region_set_key(region, 0, &key, sizeof(key)));
	REQUIRE(!xrma_regions_find(table, region->address, &found, NULL) && found == region);
	REQUIRE(!xrma_regions_find_remote(table, 0, key.address, &found, NULL) && found == region);
	REQUIRE(!xrma_region_resolve(region, 0, 1, 1, &target) && target.pointer);
	REQUIRE(!xrma_region_free(region));
}

TEST(threads_share_a_region_table)
{
	open_domain();
	open_stand_in(0, 8);
	ASSERT_OK(xrma_regions_open(bridge, 1, &table));
	rounds = 40;
	start_threads(use_a_region);
	join_threads();
	ck_assert_int_eq(stand_in.open_regions, 0);
	ASSERT_OK(xrma_regions_close(table));
	close_bridge();
}

static struct xrma_region *steady;
static char memory[64][16];

/* Key n is the only one with its address, its length and its rma_key. */
static struct wire_key numbered_key(uint64_t n)
{
	return far_key(1000 * n, 16 + n, n);
}

static void look_up_or_change(void)
{
	char *address = memory[random_below(ARRAY_SIZE(memory))];
	struct wire_key key = numbered_key(random_below(100));
	struct xrma_region *region;
	struct xrma_target target;
	size_t offset;
	int error;

	error = xrma_region_adopt(table, address, 16, 0, &region);
	REQUIRE(!error || error == -EEXIST);
	REQUIRE(!xrma_region_set_key(steady, 1, &key, sizeof(key)));
	for (int i = 0; i < 20; i++) {
		struct xrma_region *found;

		REQUIRE(!xrma_regions_find(table, (char *)steady->address + 5, &found, &offset));
		REQUIRE(found == steady && offset == 5);
		REQUIRE(!xrma_regions_resolve(table, 1, steady->address, 16, &target));
		REQUIRE(target.rma_address == 1000 * target.rma_key);
	}
	REQUIRE(error || !xrma_region_free(region));
}

TEST(lookups_go_on_while_other_threads_change_the_table)
{
	open_table();
	steady = adopt(memory[31], 16, 0);
	start_threads(look_up_or_change);
	join_threads();
	close_table();
}
