// SPDX-License-Identifier: MIT
/* A domain across fork(). A peer is a forked child. */
#include "helpers/helpers.h"

static struct xrma_mem *registered, *allocated;
static struct xrma_key held;

static void end_what_is_inherited(void)
{
	struct xrma_mem_attr attr;
	struct xrma_mem *found;
	struct packed packed;
	void *pointer;

	ck_assert_uint_eq(stats().registrations + stats().cache_regions + stats().cache_hits, 0);
	ASSERT_OK(xrma_mem_query(registered, &attr, sizeof(attr)));
	ck_assert(!attr.pinned);
	ASSERT_ERROR(xrma_mem_lookup(md, attr.address, 1, &found), ENOENT);
	ASSERT_ERROR(xrma_key_pack(registered, &packed, sizeof(packed)), EBADFD);
	ASSERT_ERROR(xrma_mem_advise(registered, attr.address, 1, XRMA_ADVICE_WILLNEED), EBADFD);
	ASSERT_ERROR(xrma_key_pointer(&held, held.address, 1, &pointer), EBADFD);

	ASSERT_ERROR(xrma_md_close(md), EBUSY);
	ASSERT_OK(xrma_mem_deregister(registered));
	ASSERT_OK(xrma_mem_free(allocated));
	ASSERT_ERROR(xrma_md_close(md), EBUSY);
	ASSERT_OK(xrma_key_release(&held));
	close_domain();
}

TEST(a_child_can_only_end_what_it_inherits_and_the_parent_keeps_it, .runs = SCOPES)
{
	struct owner *owner = owner_start(PAGE, 0);
	struct peer *child;
	void *address;

	open_domain_with("XRMA_PIN_POLICY", "yes");
	registered = must_register(map_pattern(PAGE, 1), PAGE, SCOPE(_i));
	ASSERT_OK(xrma_mem_alloc(md, PAGE, SCOPE(_i), &address, &allocated));
	held = unpack_key(owner->key);
	ASSERT_OK(try_unpack(pack_key(registered)));
	child = peer_start();
	PEER_CALL(child, end_what_is_inherited);
	peer_exit(child);

	ck_assert(pattern_matches(view_of(&held), PAGE, OWNER_SEED));
	ASSERT_OK(try_unpack(pack_key(registered)));
	ASSERT_OK(try_unpack(pack_key(allocated)));
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINS), 2);
	ASSERT_OK(xrma_key_release(&held));
	ASSERT_OK(xrma_mem_deregister(registered));
	ASSERT_OK(xrma_mem_free(allocated));
	close_domain();
}

/* The new window may lie where the parent's did, so releasing the old key must not unmap it. */
static void swap_keys_with_parent(struct packed *keys, char *buffer)
{
	struct xrma_key key = unpack_key(keys[0]);

	pattern_fill(buffer, PAGE, 2);
	keys[1] = pack_key(must_register(buffer, PAGE, 0));
	ASSERT_OK(xrma_key_release(&held));
	ck_assert(pattern_matches(view_of(&key), PAGE, 1));
}

TEST(a_child_goes_on_with_the_domain_and_its_keys_name_its_own_memory)
{
	struct packed *keys = map_shared(2 * sizeof(*keys));
	char *buffer = map_pattern(PAGE, 1);
	struct peer *child;
	struct xrma_key key;

	open_domain();
	registered = must_register(buffer, PAGE, 0);
	keys[0] = pack_key(registered);
	held = unpack_key(keys[0]);
	child = peer_start();
	PEER_CALL(child, swap_keys_with_parent, keys, buffer);

	ck_assert_int_ne(keys[1].segment, keys[0].segment);
	key = unpack_key(keys[1]);
	ck_assert(pattern_matches(view_of(&key), PAGE, 2));
	ck_assert(pattern_matches(view_of(&held), PAGE, 1));
	peer_exit(child);
	ASSERT_OK(xrma_key_release(&key));
	ASSERT_OK(xrma_key_release(&held));
	ASSERT_OK(xrma_mem_deregister(registered));
	close_domain();
}
