// SPDX-License-Identifier: MIT
/* The bridge's rules, on the real module and a stand-in provider. providers.c has real ones. */
#include "helpers/fabric.h"

static const struct stand_in_region *provider_half(const struct xrma_fabric_mr *mr)
{
	return (const struct stand_in_region *)xrma_fabric_fid(mr);
}

static struct xrma_fabric_key unpack_both(struct wire_key packed)
{
	struct xrma_fabric_key key;

	ASSERT_OK(xrma_fabric_unpack(bridge, &packed, sizeof(packed), &key));
	return key;
}

/* Where byte 10 of the key is */
static struct xrma_target target_of(const struct xrma_fabric_key *key)
{
	struct xrma_target target;

	ASSERT_OK(xrma_fabric_resolve(key, key->address + 10, 1, &target));
	return target;
}

static uint64_t route_of(struct wire_key packed)
{
	struct xrma_fabric_key key = unpack_both(packed);
	uint64_t route = key.route;

	ck_assert(!!target_of(&key).pointer == (route == XRMA_ROUTE_POINTER));
	ASSERT_OK(xrma_fabric_release(&key));
	return route;
}

static const struct {
	int mr_mode;
	bool virtual_address, providers_key;
} modes[] = {
	{ 0, false, false },
	{ FI_MR_SCALABLE, false, false },
	{ FI_MR_BASIC, true, true },
	{ FI_MR_VIRT_ADDR | FI_MR_LOCAL | FI_MR_ALLOCATED, true, false },
	{ FI_MR_PROV_KEY, false, true },
	{ FI_MR_ENDPOINT, false, false },
	{ FI_MR_ENDPOINT | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR, true, true },
	{ FI_MR_RMA_EVENT, false, false },
};

TEST(one_call_registers_with_both_in_the_providers_mode, .runs = ARRAY_SIZE(modes))
{
	char *buffer = (char *)map_pattern(PAGE, 1) + 3;
	const struct stand_in_region *half;
	struct xrma_fabric_key key;
	struct xrma_fabric_mr *mr;
	struct xrma_target target;

	open_domain();
	open_stand_in(modes[_i].mr_mode, 8);
	mr = register_both(buffer, 100, 0);
	half = provider_half(mr);
	ck_assert_uint_eq(stats().registrations, 1);
	ck_assert(half->address == buffer && half->length == 100);
	ck_assert(half->bound == !!(modes[_i].mr_mode & FI_MR_ENDPOINT));

	key = unpack_both(pack_both(mr));
	target = target_of(&key);
	ck_assert_mem_eq(target.pointer, buffer + 10, 90);
	ck_assert_uint_eq(target.rma_address,
			  (modes[_i].virtual_address ? (uintptr_t)buffer : 0) + 10);
	ck_assert_uint_eq(target.rma_key,
			  modes[_i].providers_key ? STAND_IN_KEY : half->requested_key);
	ASSERT_OK(xrma_fabric_release(&key));
	ASSERT_ERROR(xrma_fabric_close(bridge), EBUSY);
	ASSERT_OK(xrma_fabric_deregister(mr));
	ck_assert_int_eq(stand_in.open_regions, 0);
	close_bridge();
}

TEST(requested_keys_fit_the_provider_and_a_taken_one_is_passed_over)
{
	struct xrma_fabric_mr *first, *second;

	open_stand_in(0, 2);
	first = register_both(&first, 1, 0);
	stand_in.taken_keys = 1000;
	second = register_both(&first, 1, 0);
	ck_assert_uint_le(pack_both(first).rma_key, UINT16_MAX);
	ck_assert_uint_eq(pack_both(second).rma_key, (uint16_t)(pack_both(first).rma_key + 1001));
	ASSERT_OK(xrma_fabric_deregister(second));
	ASSERT_OK(xrma_fabric_deregister(first));

	stand_in.taken_keys = INT32_MAX;
	ASSERT_ERROR(xrma_fabric_register(bridge, &first, 1, 0, &first), FI_ENOKEY);
	close_bridge();
}

TEST(on_cxi_keys_start_among_its_fast_ones_and_are_not_reused)
{
	struct fi_fabric_attr cxi = { .prov_name = "cxi" };

	stand_in.info.fabric_attr = &cxi;
	open_stand_in(FI_MR_ENDPOINT | FI_MR_ALLOCATED, 4);
	for (uint64_t key = 50; key < 110; key++) {
		struct xrma_fabric_mr *mr = register_both(&cxi, 1, 0);

		ck_assert_uint_eq(pack_both(mr).rma_key, key);
		ASSERT_OK(xrma_fabric_deregister(mr));
	}
	close_bridge();
}

TEST(a_hole_is_refused_only_under_fi_mr_allocated, .runs = 2)
{
	char *buffer = map_anonymous(3 * PAGE);
	struct xrma_fabric_mr *mr;

	open_domain();
	open_stand_in(_i ? FI_MR_ALLOCATED : 0, 8);
	ASSERT_SYS(munmap(buffer + PAGE, PAGE));
	ASSERT_OK(xrma_fabric_deregister(register_both(buffer + 1, PAGE - 1, 0)));
	ASSERT_ERROR(xrma_fabric_register(bridge, buffer + 1, PAGE, 0, &mr), _i ? EFAULT : 0);
	if (!_i)
		ASSERT_OK(xrma_fabric_deregister(mr));
	ck_assert_int_eq(stand_in.open_regions, 0);
	close_bridge();
}

TEST(a_provider_that_the_key_cannot_describe_is_refused)
{
	struct fid_domain *domain = &stand_in.domain;

	init_stand_in(FI_MR_RAW, 8);
	ASSERT_ERROR(xrma_fabric_open(NULL, &stand_in.info, domain, NULL, &bridge), EOPNOTSUPP);
	init_stand_in(0, 16);
	ASSERT_ERROR(xrma_fabric_open(NULL, &stand_in.info, domain, NULL, &bridge), EOPNOTSUPP);
	init_stand_in(FI_MR_ENDPOINT, 8);
	ASSERT_ERROR(xrma_fabric_open(NULL, &stand_in.info, domain, NULL, &bridge), EINVAL);
	init_stand_in(0, 8);
	ASSERT_ERROR(xrma_fabric_open(NULL, NULL, domain, NULL, &bridge), EINVAL);
	ASSERT_ERROR(xrma_fabric_open(NULL, &stand_in.info, NULL, NULL, &bridge), EINVAL);
}

TEST(a_failure_of_either_half_undoes_the_other)
{
	const unsigned int flags = XRMA_MEM_ISOLATED | XRMA_MEM_PIN_YES;
	char *buffer = map_pattern(PAGE, 1);
	struct xrma_fabric_mr *mr;

	open_domain();
	open_stand_in(FI_MR_ENDPOINT, 8);
	for (stand_in.failing = STEP_REGISTER; stand_in.failing <= STEP_KEY; stand_in.failing++) {
		ASSERT_ERROR(xrma_fabric_register(bridge, buffer, PAGE, flags, &mr),
			     stand_in.failing == STEP_KEY ? FI_ENOKEY : STAND_IN_ERROR);
		ck_assert_int_eq(stand_in.open_regions, 0);
		ck_assert_uint_eq(own_counter(XRMA_COUNTER_SEGMENTS), 0);
		ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINS), 0);
	}
	stand_in.failing = STEP_NONE;
	change_parameter("max_pins", 0);
	ASSERT_ERROR(xrma_fabric_register(bridge, buffer, PAGE, flags, &mr), ENOSPC);
	ck_assert_int_eq(stand_in.open_regions, 0);
	close_bridge();
}

TEST(a_deregistration_that_the_provider_refuses_changes_nothing)
{
	struct xrma_fabric_key key;
	struct xrma_fabric_mr *mr;
	struct wire_key packed;

	open_domain();
	open_stand_in(0, 8);
	mr = register_both(map_anonymous(PAGE), PAGE, XRMA_MEM_ISOLATED);
	packed = pack_both(mr);
	stand_in.failing = STEP_CLOSE;
	ASSERT_ERROR(xrma_fabric_deregister(mr), STAND_IN_ERROR);
	ck_assert_uint_eq(route_of(packed), XRMA_ROUTE_POINTER);
	stand_in.failing = STEP_NONE;
	ASSERT_OK(xrma_fabric_deregister(mr));
	ASSERT_ERROR(xrma_fabric_unpack(bridge, &packed, sizeof(packed), &key), ENOENT);
	close_bridge();
}

TEST(read_only_holds_on_both_routes)
{
	struct xrma_fabric_key key;
	struct xrma_fabric_mr *mr;

	open_domain();
	open_stand_in(0, 8);
	mr = register_both(map_pattern(PAGE, 1), PAGE, XRMA_MEM_ISOLATED | XRMA_MEM_READ_ONLY);
	ck_assert_uint_eq(provider_half(mr)->access, FI_SEND | FI_WRITE | FI_REMOTE_READ);
	key = unpack_both(pack_both(mr));
	ck_assert_uint_eq(key.flags, 0);
	ck_assert_int_eq(try_store(target_of(&key).pointer, 0), SIGSEGV);
	ASSERT_OK(xrma_fabric_release(&key));
	ASSERT_OK(xrma_fabric_deregister(mr));
	close_bridge();
}

/* Under FI_MR_PROV_KEY, the stand-in has one key for everything. */
TEST(read_only_earns_one_warning_where_the_key_also_writes)
{
	const unsigned int flags = XRMA_MEM_ISOLATED | XRMA_MEM_READ_ONLY;

	open_domain();
	open_stand_in(FI_MR_PROV_KEY, 8);
	take_stderr();
	for (int turn = 0; turn < 2; turn++) {
		ASSERT_OK(xrma_fabric_deregister(register_both(&turn, 1, flags)));
		ck_assert_int_eq(!!strstr(take_stderr(), "FI_MR_CACHE_MAX_COUNT=0"), !turn);
	}
	ck_assert_int_eq(stand_in.open_regions, 0);
	close_bridge();
}

TEST(an_empty_registration_gives_a_key_and_no_region, .runs = 2)
{
	struct xrma_fabric_key key;
	struct xrma_fabric_mr *mr;
	struct xrma_target target;

	if (_i)
		open_domain();
	open_stand_in(0, 8);
	mr = register_both(NULL, 0, 0);
	ck_assert_ptr_null(xrma_fabric_fid(mr));
	key = unpack_both(pack_both(mr));
	ASSERT_OK(xrma_fabric_resolve(&key, 0, 0, &target));
	ASSERT_ERROR(xrma_fabric_resolve(&key, 0, 1, &target), ERANGE);
	ASSERT_OK(xrma_fabric_release(&key));
	ASSERT_OK(xrma_fabric_deregister(mr));
	close_bridge();
}

TEST(a_key_from_another_node_is_not_local_even_if_its_segment_is)
{
	struct xrma_fabric_mr *mr;
	struct wire_key packed;

	open_domain();
	open_stand_in(0, 8);
	mr = register_both(map_anonymous(PAGE), PAGE, 0);
	for (int bit = 0; bit < 64; bit++) {
		packed = pack_both(mr);
		packed.node_id ^= 1ULL << bit;
		ck_assert_uint_eq(route_of(packed), XRMA_ROUTE_FABRIC);
	}
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PERMITS), 0);
	ck_assert_uint_eq(route_of(pack_both(mr)), XRMA_ROUTE_POINTER);
	ASSERT_OK(xrma_fabric_deregister(mr));
	close_bridge();
}

static void offer(struct wire_key *packed, bool with_domain)
{
	if (with_domain)
		open_domain();
	open_stand_in(0, 8);
	*packed = pack_both(register_both(map_anonymous(PAGE), PAGE, 0));
}

TEST(a_pointer_needs_a_domain_on_both_sides_and_one_user, .runs = 5)
{
	struct wire_key *packed = map_shared(sizeof(*packed));
	struct peer *owner = peer_start();
	bool other_user = _i == 4;

	PEER_CALL(owner, offer, packed, (_i & 1) || other_user);
	if (other_user)
		become_user(USER_BOB, USER_BOB);
	if (_i >= 2)
		open_domain();
	open_stand_in(0, 8);
	ck_assert_uint_eq(route_of(*packed), _i == 3 ? XRMA_ROUTE_POINTER : XRMA_ROUTE_FABRIC);
	peer_exit(owner);
	close_bridge();
}

TEST(bad_keys_and_addresses_fail_on_both_routes, .runs = 2)
{
	struct wire_key good, bad[4];
	struct xrma_fabric_key key;
	struct xrma_fabric_mr *mr;
	struct xrma_target target;

	if (_i)
		open_domain();
	open_stand_in(0, 8);
	mr = register_both(map_anonymous(PAGE), 100, 0);
	ASSERT_ERROR(xrma_fabric_pack(mr, &good, sizeof(good) - 1), EINVAL);
	good = bad[0] = bad[1] = bad[2] = bad[3] = pack_both(mr);
	ck_assert_mem_eq(good.magic, "XRF1", 4);
	bad[0].magic[3]++;
	bad[1].flags |= 2;
	bad[2].address = UINT64_MAX - 50;
	bad[3].rma_address = UINT64_MAX - 50;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ASSERT_ERROR(xrma_fabric_unpack(bridge, &bad[i], sizeof(good), &key), EBADMSG);
	ASSERT_ERROR(xrma_fabric_unpack(bridge, &good, sizeof(good) - 1, &key), EBADMSG);
	ASSERT_ERROR(xrma_fabric_release(&key), EINVAL);

	key = unpack_both(good);
	ASSERT_ERROR(xrma_fabric_resolve(&key, key.address - 1, 1, &target), ERANGE);
	ASSERT_ERROR(xrma_fabric_resolve(&key, key.address + 1, 100, &target), ERANGE);
	ASSERT_ERROR(xrma_fabric_resolve(&key, key.address + 1, SIZE_MAX, &target), ERANGE);
	ASSERT_OK(xrma_fabric_release(&key));
	ASSERT_ERROR(xrma_fabric_resolve(&key, key.address, 1, &target), EINVAL);
	ASSERT_OK(xrma_fabric_deregister(mr));
	close_bridge();
}
