// SPDX-License-Identifier: MIT
/* What each scope protects against, row by row as in docs/library.md */
#include "helpers/helpers.h"

static void offer_part(struct owner *owner, size_t offset, size_t length, unsigned int flags)
{
	owner->mem = must_register(owner->buffer + offset, length, flags);
	owner->key = pack_key(owner->mem);
}

TEST(default_keys_name_one_segment_and_share_a_peers_attachment)
{
	struct owner *owner = owner_start(4 * PAGE, 0);
	int64_t segment = owner->key.segment;

	open_domain();
	for (size_t i = 0; i < 4; i++) {
		PEER_CALL(owner->peer, offer_part, owner, i * PAGE, PAGE, 0);
		ck_assert_int_eq(owner->key.segment, segment);
		ASSERT_OK(try_unpack(owner->key));
	}
	ck_assert_uint_eq(node_counter(XRMA_COUNTER_SEGMENTS), 1);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHES), 1);
	close_domain();
}

TEST(a_default_key_outlives_its_registration_and_can_be_widened)
{
	struct owner *owner = owner_start(2 * PAGE, 0);
	struct xrma_key key;

	PEER_CALL(owner->peer, offer_part, owner, 0, 1, 0);
	owner_deregister(owner);
	open_domain();
	key = unpack_key(narrow(owner->key, 0, 2 * PAGE));
	ck_assert(pattern_matches(view_of(&key), 2 * PAGE, OWNER_SEED));
	ASSERT_OK(xrma_key_release(&key));
	close_domain();
}

TEST(an_isolated_key_cannot_be_widened)
{
	struct owner *owner = owner_start(4 * PAGE, XRMA_MEM_ISOLATED);
	int64_t other_segment = owner->key.segment;
	struct packed wider[3];
	char byte;

	PEER_CALL(owner->peer, offer_part, owner, PAGE + 100, PAGE, XRMA_MEM_ISOLATED);
	ck_assert_int_ne(owner->key.segment, other_segment);
	wider[0] = narrow(owner->key, -1, 1);
	wider[1] = narrow(owner->key, PAGE, 1);
	wider[2] = narrow(owner->key, 2 * PAGE, 1);
	open_domain();
	ASSERT_OK(try_unpack(owner->key));
	for (size_t i = 0; i < ARRAY_SIZE(wider); i++) {
		const struct packed *key = &wider[i];

		ASSERT_ERROR(try_unpack(*key), ERANGE);
		ASSERT_ERROR(xrma_key_read(md, key, sizeof(*key), key->address, &byte, 1), ERANGE);
		ASSERT_ERROR(xrma_key_write(md, key, sizeof(*key), key->address, "", 1), ERANGE);
	}
	close_domain();
}

TEST(the_unit_of_isolation_is_a_page)
{
	struct owner *owner = owner_start(4 * PAGE, XRMA_MEM_ISOLATED);
	struct xrma_permit_info permit;
	struct xrma_key key;

	PEER_CALL(owner->peer, offer_part, owner, PAGE + 100, PAGE, XRMA_MEM_ISOLATED);
	open_domain();
	key = unpack_key(owner->key);
	ck_assert(pattern_matches_from(view_of(&key) - 100, 2 * PAGE, OWNER_SEED, PAGE));
	ck_assert_int_eq(xrma_list(XRMA_LIST_PERMITS, 0, &permit, sizeof(permit), 1), 1);
	ck_assert_uint_eq(permit.attached_bytes, 2 * PAGE);
	ASSERT_OK(xrma_key_release(&key));
	close_domain();
}

TEST(the_kernel_keeps_a_read_only_key_from_writing)
{
	struct owner *owner = owner_start(PAGE, XRMA_MEM_ISOLATED | XRMA_MEM_READ_ONLY);
	struct xrma_key key;
	char copy[8];

	open_domain();
	key = unpack_key(owner->key);
	ck_assert_uint_eq(key.flags, 0);
	ck_assert_int_eq(try_store(view_of(&key), 0), SIGSEGV);
	ASSERT_ERRNO(mprotect(view_of(&key), PAGE, PROT_READ | PROT_WRITE), EACCES);
	ASSERT_ERROR(xrma_key_write(md, &owner->key, XRMA_KEY_SIZE, key.address, "", 1), EACCES);
	ASSERT_OK(xrma_key_read(md, &owner->key, XRMA_KEY_SIZE, key.address, copy, sizeof(copy)));
	ck_assert(pattern_matches(copy, sizeof(copy), OWNER_SEED));
	ck_assert(pattern_matches(view_of(&key), PAGE, OWNER_SEED));
	ASSERT_OK(xrma_key_release(&key));
	close_domain();
}

TEST(deregistering_revokes_an_isolated_key_at_once)
{
	struct owner *owner = owner_start(PAGE, XRMA_MEM_ISOLATED);
	struct xrma_key key;
	char *view, byte;
	void *pointer;

	open_domain();
	key = unpack_key(owner->key);
	view = view_of(&key);
	ck_assert(pattern_matches(view, PAGE, OWNER_SEED));
	owner_deregister(owner);

	ck_assert_int_eq(try_load(view), SIGBUS);
	ASSERT_ERROR(xrma_key_pointer(&key, key.address, 1, &pointer), EIDRM);
	ASSERT_ERROR(try_unpack(owner->key), ENOENT);
	ASSERT_ERROR(xrma_key_read(md, &owner->key, XRMA_KEY_SIZE, key.address, &byte, 1), ENOENT);
	ck_assert_int_eq(try_store(view, 0), SIGBUS);
	ck_assert(PEER_CALL(owner->peer, pattern_matches, owner->buffer, PAGE, OWNER_SEED));
	ASSERT_OK(xrma_key_release(&key));
	close_domain();
}

TEST(another_users_process_is_refused, .runs = SCOPES)
{
	struct owner *owner = owner_start(PAGE, SCOPE(_i));
	char byte;

	become_user(USER_BOB, USER_BOB);
	open_domain();
	ASSERT_ERROR(try_unpack(owner->key), EACCES);
	ASSERT_ERROR(xrma_key_read(md, &owner->key, XRMA_KEY_SIZE, owner->key.address, &byte, 1),
		     EACCES);
	close_domain();
}
