// SPDX-License-Identifier: MIT
/* Opening, querying and closing a domain */
#include <sched.h>
#include <sys/mount.h>

#include "helpers/helpers.h"

static struct xrma_md_attr query(void)
{
	struct xrma_md_attr attr;

	ASSERT_OK(xrma_md_query(md, &attr, sizeof(attr)));
	return attr;
}

TEST(a_query_gives_capabilities_key_size_and_limits)
{
	const uint64_t always = XRMA_MD_CAP_REGISTER | XRMA_MD_CAP_ALLOC | XRMA_MD_CAP_ADVISE |
				XRMA_MD_CAP_POINTER | XRMA_MD_CAP_COPY | XRMA_MD_CAP_ISOLATE;
	struct xrma_ioc_query module;
	struct xrma_md_attr attr;

	change_parameter("max_segments", 11);
	change_parameter("max_permits", 12);
	change_parameter("max_pins", 13);
	change_parameter("max_pinned_bytes", MIB);
	open_domain();
	ASSERT_OK(xrma_query(&module, sizeof(module)));
	attr = query();
	ck_assert_uint_eq(attr.capabilities & ~XRMA_MD_CAP_HUGE_MAPPINGS, always | XRMA_MD_CAP_PIN);
	ck_assert(!(attr.capabilities & XRMA_MD_CAP_HUGE_MAPPINGS) ==
		  !(module.out_features & XRMA_FEATURE_HUGE_MAPPINGS));
	ck_assert_uint_eq(attr.key_size, 24);
	ck_assert_uint_eq(attr.node_id, module.out_node_id);
	ck_assert_uint_eq(attr.page_size, PAGE);
	ck_assert_uint_eq(attr.alloc_alignment, WINDOW);
	ck_assert_uint_eq(attr.max_segments, 11);
	ck_assert_uint_eq(attr.max_permits, 12);
	ck_assert_uint_eq(attr.max_pins, 13);
	ck_assert_uint_eq(attr.max_pinned_bytes, MIB);

	limit_locked_memory(64 * KIB);
	ck_assert_uint_eq(query().max_pinned_bytes, 64 * KIB);
	limit_locked_memory(0);
	ck_assert(!(query().capabilities & XRMA_MD_CAP_PIN));
	close_domain();
}

TEST(older_and_newer_structs_get_what_fits)
{
	uint64_t words[32];

	open_domain();
	memset(words, 0xff, sizeof(words));
	ASSERT_OK(xrma_md_query(md, (struct xrma_md_attr *)words, 2 * sizeof(words[0])));
	ck_assert_uint_eq(words[1], XRMA_KEY_SIZE);
	ck_assert_uint_eq(words[2], UINT64_MAX);
	ASSERT_OK(xrma_md_query(md, (struct xrma_md_attr *)words, sizeof(words)));
	ck_assert_uint_eq(words[1], XRMA_KEY_SIZE);
	ck_assert_uint_eq(words[31], 0);
	close_domain();
}

TEST(close_is_refused_while_a_registration_or_a_key_is_open, .runs = SCOPES)
{
	struct owner *owner = owner_start(PAGE, 0);
	char *buffer = map_pattern(PAGE, 1);
	struct xrma_mem *mem;
	struct xrma_key key;

	open_domain();
	mem = must_register(buffer, PAGE, SCOPE(_i));
	ASSERT_ERROR(xrma_md_close(md), EBUSY);
	ASSERT_OK(try_unpack(pack_key(mem)));
	ASSERT_OK(xrma_mem_deregister(mem));

	key = unpack_key(owner->key);
	ASSERT_ERROR(xrma_md_close(md), EBUSY);
	ck_assert(pattern_matches(view_of(&key), PAGE, OWNER_SEED));
	ASSERT_OK(xrma_key_release(&key));
	close_domain();
}

TEST(domains_share_one_segment_until_the_last_closes)
{
	char *buffer = map_pattern(PAGE, 1);
	struct xrma_md *users[2];
	struct packed keys[2];

	for (int i = 0; i < 2; i++) {
		struct xrma_mem *mem;

		open_domain();
		users[i] = md;
		mem = must_register(buffer, PAGE, 0);
		keys[i] = pack_key(mem);
		ASSERT_OK(xrma_mem_deregister(mem));
	}
	ck_assert_int_eq(keys[0].segment, keys[1].segment);
	open_domain();
	ASSERT_OK(xrma_md_close(users[0]));
	ASSERT_OK(try_unpack(keys[0]));
	ASSERT_OK(xrma_md_close(users[1]));
	ASSERT_ERROR(try_unpack(keys[0]), ENOENT);
	close_domain();
}

TEST(without_the_device_open_fails_quietly_and_the_error_names_the_fix)
{
	ASSERT_SYS(unshare(CLONE_NEWNS));
	ASSERT_SYS(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL));
	ASSERT_SYS(mount("empty", "/dev", "tmpfs", 0, NULL));
	take_stderr();
	ASSERT_ERROR(xrma_md_open(NULL, &md), ENODEV);
	ck_assert_str_eq(take_stderr(), "");
	ASSERT_CONTAINS(xrma_strerror(-ENODEV), "modprobe xrma");
}

TEST(null_arguments_are_errors)
{
	struct xrma_md_stats counters;
	struct xrma_mem_attr mem_attr;
	struct xrma_md_attr attr;
	struct xrma_mem *mem, *other;
	struct packed packed;
	struct xrma_key key;
	void *pointer;

	open_domain();
	mem = must_register(map_anonymous(PAGE), PAGE, 0);
	packed = pack_key(mem);
	key = unpack_key(packed);

	ASSERT_ERROR(xrma_md_open(NULL, NULL), EINVAL);
	ASSERT_ERROR(xrma_md_close(NULL), EINVAL);
	ASSERT_ERROR(xrma_md_flush(NULL), EINVAL);
	ASSERT_ERROR(xrma_md_query(NULL, &attr, sizeof(attr)), EINVAL);
	ASSERT_ERROR(xrma_md_query(md, NULL, sizeof(attr)), EINVAL);
	ASSERT_ERROR(xrma_md_stats(NULL, &counters, sizeof(counters)), EINVAL);
	ASSERT_ERROR(xrma_md_stats(md, NULL, sizeof(counters)), EINVAL);
	ASSERT_ERROR(xrma_mem_register(NULL, &key, 1, 0, &other), EINVAL);
	ASSERT_ERROR(xrma_mem_register(md, &key, 1, 0, NULL), EINVAL);
	ASSERT_ERROR(xrma_mem_deregister(NULL), EINVAL);
	ASSERT_ERROR(xrma_mem_alloc(NULL, 1, 0, &pointer, &other), EINVAL);
	ASSERT_ERROR(xrma_mem_alloc(md, 1, 0, NULL, &other), EINVAL);
	ASSERT_ERROR(xrma_mem_alloc(md, 1, 0, &pointer, NULL), EINVAL);
	ASSERT_ERROR(xrma_mem_free(NULL), EINVAL);
	ASSERT_ERROR(xrma_mem_advise(NULL, &key, 1, XRMA_ADVICE_NORMAL), EINVAL);
	ASSERT_ERROR(xrma_mem_lookup(NULL, &key, 1, &other), EINVAL);
	ASSERT_ERROR(xrma_mem_lookup(md, &key, 1, NULL), EINVAL);
	ASSERT_ERROR(xrma_mem_query(NULL, &mem_attr, sizeof(mem_attr)), EINVAL);
	ASSERT_ERROR(xrma_mem_query(mem, NULL, sizeof(mem_attr)), EINVAL);
	ASSERT_ERROR(xrma_key_pack(NULL, &packed, sizeof(packed)), EINVAL);
	ASSERT_ERROR(xrma_key_pack(mem, NULL, sizeof(packed)), EINVAL);
	ASSERT_ERROR(xrma_key_unpack(NULL, &packed, sizeof(packed), &key), EINVAL);
	ASSERT_ERROR(xrma_key_unpack(md, &packed, sizeof(packed), NULL), EINVAL);
	ASSERT_ERROR(xrma_key_pointer(NULL, key.address, 1, &pointer), EINVAL);
	ASSERT_ERROR(xrma_key_pointer(&key, key.address, 1, NULL), EINVAL);
	ASSERT_ERROR(xrma_key_release(NULL), EINVAL);
	ASSERT_ERROR(xrma_key_read(NULL, &packed, sizeof(packed), key.address, &attr, 1), EINVAL);
	ASSERT_ERROR(xrma_key_read(md, NULL, sizeof(packed), key.address, &attr, 1), EBADMSG);
	ASSERT_ERROR(xrma_key_read(md, &packed, sizeof(packed), key.address, NULL, 1), EFAULT);
	ASSERT_ERROR(xrma_key_write(md, &packed, sizeof(packed), key.address, NULL, 1), EFAULT);

	ASSERT_OK(xrma_key_release(&key));
	ASSERT_OK(xrma_mem_deregister(mem));
	close_domain();
}
