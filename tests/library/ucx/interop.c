// SPDX-License-Identifier: MIT
/* Keys that cross between xrma and a real UCX. It is built once for each UCX. */
#include <uct/api/uct.h>

#include "../helpers/helpers.h"

_Static_assert(UCT_VERNO_MINOR == EXPECTED_MINOR, "these are another UCX's headers");

#define ASSERT_UCS(call) ck_assert_str_eq(ucs_status_string(call), ucs_status_string(UCS_OK))

static const struct {
	size_t offset, length;
} shapes[] = { { 0, 4 * KIB }, { 4001, 1 }, { 123, 2 * MIB + 4567 } };

#define ROOM (2 * WINDOW)

static uct_component_h component;
static uct_md_h ucx_md;

static void open_ucx(void)
{
	uct_component_h *components;
	uct_md_config_t *config;
	uct_md_attr_t md_attr;
	unsigned int count;

	ASSERT_UCS(uct_query_components(&components, &count));
	while (count-- && !component) {
		uct_component_attr_t attr = { .field_mask = UCT_COMPONENT_ATTR_FIELD_NAME };

		ASSERT_UCS(uct_component_query(components[count], &attr));
		component = strcmp(attr.name, "xpmem") ? NULL : components[count];
	}
	uct_release_component_list(components);
	ck_assert_msg(component, "this UCX has no xpmem transport");
	ASSERT_UCS(uct_md_config_read(component, NULL, NULL, &config));
	ASSERT_UCS(uct_md_open(component, "xpmem", config, &ucx_md));
	uct_config_release(config);
	ASSERT_UCS(uct_md_query(ucx_md, &md_attr));
	ck_assert_uint_eq(md_attr.rkey_packed_size, XRMA_KEY_SIZE);
}

static void offer_by_xrma(struct owner *owner, size_t offset, size_t length, unsigned int flags)
{
	owner->mem = must_register(owner->buffer + offset, length, flags);
	owner->key = pack_key(owner->mem);
}

TEST(ucx_unpacks_our_keys, .runs = SCOPES)
{
	struct owner *owner = owner_start(ROOM, SCOPE(_i));

	open_ucx();
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		size_t offset = shapes[i].offset, length = shapes[i].length;
		char *buffer = owner->buffer + offset;
		uct_rkey_bundle_t key;
		void *view;

		PEER_CALL(owner->peer, offer_by_xrma, owner, offset, length, SCOPE(_i));
		PEER_CALL(owner->peer, pattern_fill, buffer, length, 1);
		ASSERT_UCS(uct_rkey_unpack(component, &owner->key, &key));
		ASSERT_UCS(uct_rkey_ptr(component, &key, (uintptr_t)buffer, &view));
		ck_assert(pattern_matches(view, length, 1));
		pattern_fill(view, length, 2);
		ck_assert(PEER_CALL(owner->peer, pattern_matches, buffer, length, 2));

		owner_deregister(owner);
		ck_assert_int_eq(try_load(view), _i ? SIGBUS : 0);
		ASSERT_UCS(uct_rkey_release(component, &key));
	}
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHES), ARRAY_SIZE(shapes));
}

static bool ucx_takes(struct owner *owner, size_t length, unsigned int flags)
{
	uct_rkey_bundle_t key;

	PEER_CALL(owner->peer, offer_by_xrma, owner, 1, length, flags);
	if (uct_rkey_unpack(component, &owner->key, &key) != UCS_OK)
		return false;
	ASSERT_UCS(uct_rkey_release(component, &key));
	return true;
}

/* UCX prints an error for each refusal. */
TEST(ucx_refuses_a_read_only_key_and_an_empty_isolated_one)
{
	struct owner *owner = owner_start(PAGE, XRMA_MEM_ISOLATED);

	open_ucx();
	ck_assert(!ucx_takes(owner, 1, XRMA_MEM_ISOLATED | XRMA_MEM_READ_ONLY));
	ck_assert(!ucx_takes(owner, 0, XRMA_MEM_ISOLATED));
	ck_assert(ucx_takes(owner, 0, 0));
}

static void offer_by_ucx(struct owner *owner, size_t offset, size_t length)
{
	uct_mem_h memory;

	pattern_fill(owner->buffer + offset, length, 1);
	ASSERT_UCS(uct_md_mem_reg(ucx_md, owner->buffer + offset, length, UCT_MD_MEM_ACCESS_ALL,
				  &memory));
	ASSERT_UCS(uct_md_mkey_pack(ucx_md, memory, &owner->key));
}

TEST(we_unpack_ucxs_keys_and_they_are_like_ours)
{
	struct owner *owner = owner_start(ROOM, 0);

	PEER_CALL(owner->peer, open_ucx);
	open_domain();
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		size_t offset = shapes[i].offset, length = shapes[i].length;
		char *buffer = owner->buffer + offset, first;
		struct xrma_key key;
		struct packed ours;

		PEER_CALL(owner->peer, offer_by_xrma, owner, offset, length, 0);
		ours = owner->key;
		PEER_CALL(owner->peer, offer_by_ucx, owner, offset, length);
		ck_assert_int_ne(owner->key.segment, ours.segment);
		ours.segment = owner->key.segment;
		ck_assert_mem_eq(&owner->key, &ours, XRMA_KEY_SIZE);

		key = unpack_key(owner->key);
		ck_assert(pattern_matches(view_of(&key), length, 1));
		pattern_fill(view_of(&key), length, 2);
		ck_assert(PEER_CALL(owner->peer, pattern_matches, buffer, length, 2));
		ASSERT_OK(xrma_key_read(md, &owner->key, XRMA_KEY_SIZE, key.address, &first, 1));
		ck_assert(pattern_matches(&first, 1, 2));
		ASSERT_OK(xrma_key_release(&key));
	}
	close_domain();
}
