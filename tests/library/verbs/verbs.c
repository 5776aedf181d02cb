// SPDX-License-Identifier: MIT
/* The bridge on libfabric's verbs provider, over Soft-RoCE on the first of two guests */
#include "../network.h"

static const struct provider verbs = { "verbs,ofi_rxm", "10.0.0.1", ANY_MODE, true };

#define READ_ONLY (XRMA_MEM_ISOLATED | XRMA_MEM_READ_ONLY)

TEST(what_one_route_writes_the_other_reads)
{
	check_both_routes(&verbs);
}

/* The limit has room for the provider's pin or for ours, but not for both. */
TEST(the_provider_has_first_call_on_the_memlock_limit, .runs = 3)
{
	const unsigned int flags[] = { 0, XRMA_MEM_PIN_TRY, XRMA_MEM_PIN_YES };
	const bool insists = flags[_i] == XRMA_MEM_PIN_YES;
	const size_t length = 6 * MIB;
	struct xrma_fabric_mr *mr;
	struct fid_domain *domain;
	struct fid_mr *plain;
	char *buffer;

	become_user(USER_ALICE, USER_ALICE);
	limit_locked_memory(8 * MIB);
	domain = open_provider(&verbs);
	buffer = map_pattern(length, 1);
	ASSERT_ERROR(xrma_fabric_register(bridge, buffer, length, flags[_i], &mr),
		     insists ? EDQUOT : 0);
	ck_assert_uint_eq(stats().pin_fallbacks, flags[_i] == XRMA_MEM_PIN_TRY);
	if (!insists) {
		ck_assert_uint_ge(read_field("VmPin", "/proc/self/status") * KIB, length);
		ASSERT_OK(xrma_fabric_deregister(mr));
	}

	buffer = map_pattern(length, 2);
	ASSERT_OK(fi_mr_reg(domain, buffer, length, FI_REMOTE_WRITE, 0, 0, 0, &plain, NULL));
	ASSERT_OK(fi_close(&plain->fid));
	close_bridge();
}

TEST(read_only_earns_a_warning_only_while_the_registration_cache_is_on, .runs = 2)
{
	if (_i)
		setenv("FI_MR_CACHE_MAX_COUNT", "0", 1);
	open_provider(&verbs);
	take_stderr();
	ASSERT_OK(xrma_fabric_deregister(register_both(map_pattern(PAGE, 1), PAGE, READ_ONLY)));
	ck_assert_int_eq(!!strstr(take_stderr(), "in spite of XRMA_MEM_READ_ONLY"), !_i);
	close_bridge();
}

static struct xrma_region *offer(struct wire_key *key, unsigned int flags)
{
	struct xrma_region *region;

	ASSERT_OK(xrma_regions_open(bridge, 1, &table));
	ASSERT_OK(xrma_region_alloc(table, PIECE, flags, &region));
	pattern_fill(region->address, PIECE, 1);
	*key = pack_both(region->mr);
	return region;
}

TEST(read_only_holds_with_the_cache_off)
{
	struct wire_key *key = map_shared(sizeof(*key));
	struct peer *owner;

	setenv("FI_MR_CACHE_MAX_COUNT", "0", 1);
	owner = start_pair(&verbs);
	PEER_CALL(owner, offer, key, READ_ONLY);
	ASSERT_OK(transfer(owner, false, key->rma_address, key->rma_key));
	ck_assert(pattern_matches(local_buffer, PIECE, 1));
	pattern_fill(local_buffer, PIECE, 2);
	ck_assert_int_lt(transfer(owner, true, key->rma_address, key->rma_key), 0);
	ck_assert(PEER_CALL(owner, pattern_matches, (void *)key->address, PIECE, 1));
}

static void free_and_allocate_again(struct xrma_region *region)
{
	void *address = region->address;

	ASSERT_OK(xrma_region_free(region));
	ASSERT_OK(xrma_region_alloc_at(table, address, PIECE, 0, &region));
}

TEST(a_late_put_does_not_reach_the_next_region_at_that_address)
{
	struct wire_key *key = map_shared(sizeof(*key));
	struct peer *owner = start_pair(&verbs);
	struct xrma_region *region = PEER_CALL(owner, offer, key, 0);

	pattern_fill(local_buffer, PIECE, 2);
	ASSERT_OK(transfer(owner, true, key->rma_address, key->rma_key));
	ck_assert(PEER_CALL(owner, pattern_matches, (void *)key->address, PIECE, 2));
	PEER_CALL(owner, free_and_allocate_again, region);
	/* The cache may keep the old pages registered for a while, so the put need not fail. */
	transfer(owner, true, key->rma_address, key->rma_key);
	ck_assert(PEER_CALL(owner, all_bytes_are, (void *)key->address, PIECE, 0));
}
