// SPDX-License-Identifier: MIT
/* The paths that make no system call. Check's assertions make some, so errors are only counted. */
#include <sys/syscall.h>

#include "helpers/helpers.h"

#define WINDOWS 8

static struct packed keys[WINDOWS + 1];
static int errors;

static void use_keys(void)
{
	for (size_t round = 0; round < 3 * ARRAY_SIZE(keys); round++) {
		const struct packed *packed = &keys[round % ARRAY_SIZE(keys)];
		struct xrma_key key;
		void *pointer;

		errors += xrma_key_unpack(md, packed, sizeof(*packed), &key) ||
			  xrma_key_pointer(&key, packed->address, 64, &pointer) ||
			  !shows_window(pointer, round % ARRAY_SIZE(keys) % WINDOWS * 2) ||
			  xrma_key_release(&key);
	}
}

static void fill_the_cache(void)
{
	struct owner *owner = owner_start_sparse(2 * WINDOWS);

	for (size_t i = 0; i < WINDOWS; i++)
		keys[i] = narrow(owner->key, 2 * i * WINDOW, PAGE);
	keys[WINDOWS] = owner_start(PAGE, XRMA_MEM_ISOLATED)->key;
	open_domain();
	use_keys();
}

TEST(a_hit_makes_none_and_a_miss_is_caught, .tags = "unsanitized")
{
	fill_the_cache();
	ck_assert_int_eq(first_system_call(use_keys), -1);
	ck_assert_int_eq(errors, 0);
	ASSERT_OK(xrma_md_flush(md));
	ck_assert_int_eq(first_system_call(use_keys), SYS_ioctl);
}

TEST(after_a_loss_each_window_is_checked_only_once, .tags = "unsanitized")
{
	struct owner *leaving = owner_start(PAGE, 0);

	fill_the_cache();
	ASSERT_OK(try_unpack(leaving->key));
	peer_exit(leaving->peer);
	use_keys();
	ck_assert_int_eq(first_system_call(use_keys), -1);
	ck_assert_int_eq(errors, 0);
	close_domain();
}

TEST(a_loss_costs_the_windows_of_other_segments_none, .tags = "unsanitized")
{
	struct owner *leaving = owner_start(PAGE, 0);

	fill_the_cache();
	ASSERT_OK(try_unpack(leaving->key));
	peer_exit(leaving->peer);
	AWAIT(stats().cache_purges == 1);
	ck_assert_int_eq(first_system_call(use_keys), -1);
	ck_assert_int_eq(errors, 0);
	close_domain();
}

static void register_buffers(void)
{
	static char buffers[100][100];

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		struct xrma_mem *mem, *found;

		errors += xrma_mem_register(md, buffers[i], sizeof(buffers[i]), 0, &mem) ||
			  xrma_key_pack(mem, &keys[0], sizeof(keys[0])) ||
			  xrma_mem_lookup(md, buffers[i], 1, &found) || xrma_mem_deregister(mem);
	}
}

TEST(a_default_registration_makes_none_after_the_first, .tags = "unsanitized")
{
	open_domain();
	ASSERT_OK(xrma_mem_deregister(must_register(&errors, sizeof(errors), 0)));
	ck_assert_int_eq(first_system_call(register_buffers), -1);
	ck_assert_int_eq(errors, 0);
	ASSERT_OK(try_unpack(keys[0]));
	close_domain();
}
