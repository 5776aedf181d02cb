// SPDX-License-Identifier: MIT
/* The attach cache, one rule at a time. cache_model.c mixes them. */
#include <sys/resource.h>

#include "helpers/helpers.h"

static struct owner *owner;

static struct packed key_of(size_t window)
{
	return narrow(owner->key, window * WINDOW, PAGE);
}

/* Unpacks a window's key, checks its data and releases it. Returns whether that was a hit. */
static bool visit(size_t window)
{
	uint64_t attaches = own_counter(XRMA_COUNTER_ATTACHES), hits = stats().cache_hits;
	struct xrma_key key = unpack_key(key_of(window));
	bool hit = stats().cache_hits > hits;

	ck_assert(shows_window(view_of(&key), window));
	ASSERT_OK(xrma_key_release(&key));
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHES), attaches + !hit);
	return hit;
}

static void assert_cached(size_t regions, size_t bytes, size_t attachments)
{
	ck_assert_uint_eq(stats().cache_regions, regions);
	ck_assert_uint_eq(stats().cache_bytes, bytes);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHMENTS), attachments);
}

TEST(a_window_is_widened_to_the_alignment, .runs = 3)
{
	static const char *const names[] = { "4K", "64K", "2M" };
	const size_t alignment = (size_t[]){ 4 * KIB, 64 * KIB, 2 * MIB }[_i];

	owner = owner_start_sparse(3);
	open_domain_with("XRMA_CACHE_ALIGNMENT", names[_i]);
	ASSERT_OK(try_unpack(narrow(owner->key, WINDOW + 100, 1)));
	assert_cached(1, alignment, 1);
	ASSERT_OK(try_unpack(narrow(owner->key, WINDOW, alignment)));
	ck_assert_uint_eq(stats().cache_misses, 1);
	ASSERT_OK(try_unpack(narrow(owner->key, WINDOW, alignment + 1)));
	ck_assert_uint_eq(stats().cache_misses, 2);
	assert_cached(1, 2 * alignment, 1);
	close_domain();
}

TEST(idle_neighbours_merge)
{
	owner = owner_start_sparse(5);
	open_domain();
	ck_assert(!visit(0) && !visit(2) && !visit(4));
	assert_cached(3, 3 * WINDOW, 3);
	ck_assert(!visit(1));
	assert_cached(2, 4 * WINDOW, 2);
	ck_assert_uint_eq(stats().cache_merges, 2);
	ck_assert(visit(0) && visit(1) && visit(2) && visit(4));
	close_domain();
}

TEST(a_window_stays_mapped_until_its_last_key_is_released)
{
	struct xrma_key first, second;
	char *view;

	owner = owner_start_sparse(4);
	open_domain_with("XRMA_CACHE_REGIONS", "1");
	first = unpack_key(key_of(0));
	second = unpack_key(key_of(0));
	view = view_of(&first);
	ck_assert_ptr_eq(view_of(&second), view);

	/* A neighbour, an eviction and a flush */
	ck_assert(!visit(1) && !visit(3));
	ASSERT_OK(xrma_md_flush(md));
	assert_cached(0, 0, 1);
	ASSERT_OK(xrma_key_release(&first));
	ck_assert(shows_window(view, 0));
	ASSERT_OK(xrma_key_release(&second));
	assert_cached(0, 0, 0);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PERMITS), 0);
	close_domain();
}

TEST(the_least_recently_used_window_leaves_at_either_limit, .runs = 2)
{
	owner = owner_start_sparse(7);
	open_domain_with(_i ? "XRMA_CACHE_BYTES" : "XRMA_CACHE_REGIONS", _i ? "7M" : "3");
	ck_assert(!visit(0) && !visit(2) && !visit(4) && visit(0));
	ck_assert(!visit(6));
	assert_cached(3, 3 * WINDOW, 3);
	ck_assert_uint_eq(stats().cache_evictions, 1);
	ck_assert(visit(0) && visit(4) && visit(6) && !visit(2));
	close_domain();
}

TEST(a_window_that_the_limits_exclude_works_but_is_not_kept, .runs = 2)
{
	owner = owner_start_sparse(1);
	open_domain_with(_i ? "XRMA_CACHE_BYTES" : "XRMA_CACHE_REGIONS", _i ? "1M" : "0");
	ck_assert(!visit(0) && !visit(0));
	assert_cached(0, 0, 0);
	close_domain();
}

TEST(a_peer_that_goes_is_purged_and_the_others_stay, .runs = 2)
{
	struct owner *survivor = owner_start_sparse(1);

	owner = owner_start_sparse(3);
	open_domain();
	ck_assert(!visit(0) && !visit(2));
	ASSERT_OK(try_unpack(survivor->key));
	assert_cached(3, 3 * WINDOW, 3);
	(_i ? peer_kill : peer_exit)(owner->peer);

	/* Any unpack purges, whoever its key is from. */
	ASSERT_OK(try_unpack(survivor->key));
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PERMITS), 1);
	assert_cached(1, WINDOW, 1);
	ck_assert_uint_eq(stats().cache_purges, 1);
	ASSERT_ERROR(try_unpack(key_of(0)), ENOENT);
	owner = survivor;
	ck_assert(visit(0));
	close_domain();
}

static void replace_memory(char *address, unsigned int seed)
{
	ASSERT_SYS(munmap(address, PAGE));
	ASSERT_SYS(mmap(address, PAGE, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
	pattern_fill(address, PAGE, seed);
}

TEST(a_cached_window_follows_the_owners_munmap_and_mmap, .runs = 2)
{
	owner = owner_start(PAGE, _i ? XRMA_MEM_PIN_YES : XRMA_MEM_PIN_NO);
	open_domain();
	ck_assert(!visit(0));
	for (unsigned int seed = 20; seed < 23; seed++) {
		struct xrma_key key;

		PEER_CALL(owner->peer, replace_memory, owner->buffer, seed);
		key = unpack_key(owner->key);
		ck_assert(pattern_matches(view_of(&key), PAGE, seed));
		ASSERT_OK(xrma_key_release(&key));
	}
	ck_assert_uint_eq(stats().cache_misses, 1);
	close_domain();
}

TEST(the_cache_gives_up_its_permits_when_they_run_out)
{
	struct owner *owners[3];
	struct xrma_key held[2];

	for (int i = 0; i < 3; i++)
		owners[i] = owner_start(PAGE, 0);
	change_parameter("max_permits", 2);
	open_domain();
	for (int i = 0; i < 6; i++)
		ASSERT_OK(try_unpack(owners[i % 3]->key));

	for (int i = 0; i < 2; i++)
		held[i] = unpack_key(owners[i]->key);
	ASSERT_ERROR(try_unpack(owners[2]->key), ENOSPC);
	for (int i = 0; i < 2; i++) {
		ck_assert(shows_window(view_of(&held[i]), 0));
		ASSERT_OK(xrma_key_release(&held[i]));
	}
	close_domain();
}

TEST(the_cache_gives_up_its_windows_when_address_space_runs_out, .tags = "unsanitized")
{
	struct rlimit limit = { .rlim_max = RLIM_INFINITY };

	owner = owner_start_sparse(32);
	open_domain();
	limit.rlim_cur = read_field("VmSize", "/proc/self/status") * KIB + 8 * WINDOW;
	ASSERT_SYS(setrlimit(RLIMIT_AS, &limit));
	for (size_t window = 0; window < 32; window += 2)
		ck_assert(!visit(window));
	ck_assert_uint_gt(stats().cache_evictions, 0);
	close_domain();
}

TEST(the_application_still_gets_the_events_of_the_caches_permits)
{
	uint64_t permit, segment;

	owner = owner_start_sparse(1);
	open_domain();
	ck_assert(!visit(0));
	peer_exit(owner->peer);
	ASSERT_OK(xrma_next_event(&permit, &segment));
	ck_assert_int_eq(segment, owner->key.segment);
	ASSERT_ERROR(try_unpack(key_of(0)), ENOENT);
	ck_assert_uint_eq(stats().cache_hits, 0);
	close_domain();
}

/* The status page names only the latest losses, and the first is that of the key under test. */
TEST(a_loss_is_noticed_however_many_follow_it, .runs = 3)
{
	const int others = XRMA_STATUS_RECENT - 2 + _i;
	char *buffer = map_pattern(PAGE, 1);
	struct xrma_mem *kept, *revoked;
	struct xrma_key good, bad;
	void *pointer;

	open_domain();
	kept = must_register(buffer, PAGE, XRMA_MEM_ISOLATED);
	revoked = must_register(buffer, PAGE, XRMA_MEM_ISOLATED);
	bad = unpack_key(pack_key(revoked));
	good = unpack_key(pack_key(kept));
	ASSERT_OK(xrma_mem_deregister(revoked));
	for (int i = 0; i < others; i++) {
		uint64_t segment, permit;

		ASSERT_OK(xrma_make(buffer, PAGE, 0600, 0, &segment));
		ASSERT_OK(xrma_get(segment, 0, &permit, NULL));
		ASSERT_OK(xrma_remove(segment));
		ASSERT_OK(xrma_release(permit));
	}

	ck_assert_uint_eq(stats().cache_purges, 1);
	ASSERT_ERROR(xrma_key_pointer(&bad, bad.address, 1, &pointer), EIDRM);
	ck_assert(pattern_matches(view_of(&good), PAGE, 1));
	ASSERT_OK(xrma_key_release(&bad));
	ASSERT_OK(xrma_key_release(&good));
	ASSERT_OK(xrma_mem_deregister(kept));
	close_domain();
}
