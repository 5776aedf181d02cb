// SPDX-License-Identifier: MIT
/* The three pin policies */
#include "helpers/fabric.h"

#define LIMIT (16 * PAGE)

static void become_limited_user(void)
{
	become_user(USER_ALICE, USER_ALICE);
	limit_locked_memory(LIMIT);
}

static bool is_pinned(const struct xrma_mem *mem)
{
	struct xrma_mem_attr attr;

	ASSERT_OK(xrma_mem_query(mem, &attr, sizeof(attr)));
	return attr.pinned;
}

static uint64_t anonymous_bytes(void)
{
	return read_field("RssAnon", "/proc/self/status") * KIB;
}

TEST(by_default_no_way_of_registering_commits_memory, .runs = SCOPES)
{
	const size_t length = 256 * MIB;
	char *buffer = map_anonymous(length);
	uint64_t before = anonymous_bytes();
	struct xrma_mem *registered, *allocated;
	struct xrma_region *region;
	struct xrma_fabric_mr *mr;
	void *address;

	open_domain();
	open_stand_in(FI_MR_ALLOCATED, 8);
	registered = must_register(buffer, length, SCOPE(_i));
	ASSERT_OK(xrma_mem_alloc(md, length, SCOPE(_i), &address, &allocated));
	mr = register_both(buffer, length, SCOPE(_i));
	ASSERT_OK(xrma_regions_open(bridge, 1, &table));
	ASSERT_OK(xrma_region_alloc(table, length, SCOPE(_i), &region));

	ck_assert_uint_lt(anonymous_bytes(), before + length / 8);
	ck_assert_uint_eq(stats().registrations, 4);
	ck_assert_uint_eq(stats().pinned_registrations + stats().pin_fallbacks, 0);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINNED_BYTES), 0);

	ASSERT_OK(xrma_regions_close(table));
	ASSERT_OK(xrma_fabric_deregister(mr));
	ASSERT_OK(xrma_mem_free(allocated));
	ASSERT_OK(xrma_mem_deregister(registered));
	close_bridge();
}

TEST(a_pinned_registration_goes_through_the_kernels_pin_cache, .runs = SCOPES)
{
	char *buffer = map_pattern(LIMIT, 1);

	become_limited_user();
	open_domain_with("XRMA_PIN_POLICY", "try");
	for (unsigned int round = 0; round < 3; round++) {
		struct xrma_mem *mem = must_register(buffer, LIMIT, SCOPE(_i));

		ck_assert(is_pinned(mem));
		ck_assert_uint_eq(stats().pinned_registrations, 1);
		ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINNED_BYTES), LIMIT);
		ck_assert_uint_eq(own_counter(XRMA_COUNTER_PIN_MISSES), 1);
		ck_assert_uint_eq(own_counter(XRMA_COUNTER_PIN_HITS), round);
		ASSERT_OK(xrma_mem_deregister(mem));
		ck_assert_uint_eq(stats().pinned_registrations, 0);
		ck_assert_uint_eq(own_counter(XRMA_COUNTER_IDLE_BYTES), LIMIT);
	}
	ck_assert_uint_eq(stats().pin_fallbacks, 0);
	close_domain();
}

enum obstacle {
	MEMLOCK,
	MAX_BYTES,
	MAX_PINS,
	HOLE,
	OBSTACLES
};

/* Makes the pinning of 2 * LIMIT bytes at `buffer` fail, and returns the error. */
static int obstruct(enum obstacle obstacle, char *buffer)
{
	switch (obstacle) {
	case MEMLOCK:
		become_limited_user();
		return EDQUOT;
	case MAX_BYTES:
		change_parameter("max_pinned_bytes", LIMIT);
		return EDQUOT;
	case MAX_PINS:
		change_parameter("max_pins", 0);
		return ENOSPC;
	default:
		ASSERT_SYS(mprotect(buffer + LIMIT, PAGE, PROT_NONE));
		return EFAULT;
	}
}

TEST(try_falls_back_to_paging_on_demand_and_counts_it, .runs = OBSTACLES)
{
	char *buffer = map_pattern(2 * LIMIT, 1);
	struct xrma_mem *mem;
	struct xrma_key key;

	obstruct(_i, buffer);
	open_domain_with("XRMA_PIN_POLICY", "try");
	mem = must_register(buffer, 2 * LIMIT, 0);
	ck_assert(!is_pinned(mem));
	ck_assert_uint_eq(stats().pin_fallbacks, 1);
	ck_assert_uint_eq(stats().pinned_registrations, 0);
	key = unpack_key(pack_key(mem));
	ck_assert(pattern_matches(view_of(&key), LIMIT, 1));
	ASSERT_OK(xrma_key_release(&key));
	ASSERT_OK(xrma_mem_deregister(mem));
	close_domain();
}

TEST(yes_fails_instead_and_undoes_the_segment, .runs = OBSTACLES)
{
	char *buffer = map_pattern(2 * LIMIT, 1);
	int error = obstruct(_i, buffer);
	struct xrma_mem *mem;

	open_domain_with("XRMA_PIN_POLICY", "yes");
	ASSERT_ERROR(xrma_mem_register(md, buffer, 2 * LIMIT, XRMA_MEM_ISOLATED, &mem), error);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_SEGMENTS), 0);
	ASSERT_ERROR(xrma_mem_register(md, buffer, 2 * LIMIT, 0, &mem), error);
	ck_assert_uint_eq(stats().pin_fallbacks, 0);
	close_domain();
}

TEST(try_pins_again_once_there_is_room)
{
	char *buffer = map_pattern(2 * LIMIT, 1);
	struct xrma_mem *first, *second, *third;

	become_limited_user();
	open_domain_with("XRMA_PIN_POLICY", "try");
	first = must_register(buffer, LIMIT, 0);
	second = must_register(buffer + LIMIT, LIMIT, 0);
	ck_assert(is_pinned(first) && !is_pinned(second));
	ASSERT_OK(xrma_mem_deregister(first));
	third = must_register(buffer + LIMIT, LIMIT, 0);
	ck_assert(is_pinned(third));
	ck_assert_uint_eq(stats().pin_fallbacks, 1);
	ASSERT_OK(xrma_mem_deregister(second));
	ASSERT_OK(xrma_mem_deregister(third));
	close_domain();
}

TEST(a_flag_overrides_the_domains_policy, .runs = 3)
{
	static const char *const policies[] = { "try", "yes", "no" };
	const unsigned int flags[] = { 0, XRMA_MEM_PIN_TRY, XRMA_MEM_PIN_YES, XRMA_MEM_PIN_NO };
	const bool pinned[] = { _i != XRMA_PIN_NO, true, true, false };
	char *buffer = map_pattern(PAGE, 1);

	setenv("XRMA_PIN_POLICY", policies[_i], 1);
	open_domain();
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct xrma_mem *mem = must_register(buffer, PAGE, flags[i]);

		ck_assert_int_eq(is_pinned(mem), pinned[i]);
		ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINS), pinned[i]);
		ASSERT_OK(xrma_mem_deregister(mem));
	}
	close_domain();
}
