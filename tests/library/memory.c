// SPDX-License-Identifier: MIT
/* Registering, allocating, advising and looking up */
#include "helpers/helpers.h"

static size_t resident_pages(char *address, size_t pages)
{
	unsigned char resident[pages];
	size_t count = 0;

	ASSERT_SYS(mincore(address, pages * PAGE, resident));
	for (size_t i = 0; i < pages; i++)
		count += resident[i] & 1;
	return count;
}

TEST(heap_stack_and_constants_can_be_registered_at_any_alignment, .runs = SCOPES)
{
	static const char constant[100] = "a constant";
	char on_stack[100] = "on the stack", *heap = strdup("...on the heap");
	const char *buffers[] = { constant, on_stack + 1, heap + 3 };

	open_domain();
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		struct xrma_mem *mem = must_register(buffers[i], 11, SCOPE(_i));
		struct xrma_key key = unpack_key(pack_key(mem));
		struct xrma_mem_attr attr;

		ASSERT_OK(xrma_mem_query(mem, &attr, sizeof(attr)));
		ck_assert_ptr_eq(attr.address, buffers[i]);
		ck_assert_uint_eq(attr.length, 11);
		ck_assert_uint_eq(attr.flags, SCOPE(_i));
		ck_assert_uint_eq(stats().registrations, 1);
		ck_assert_ptr_ne(view_of(&key), buffers[i]);
		ck_assert_mem_eq(view_of(&key), buffers[i], 11);
		ASSERT_OK(xrma_key_release(&key));
		ASSERT_OK(xrma_mem_deregister(mem));
	}
	free(heap);
	close_domain();
}

TEST(an_empty_registration_gives_a_valid_key, .runs = 2 * SCOPES)
{
	char *address = _i / SCOPES ? (char *)map_anonymous(PAGE) + 5 : NULL, byte;
	struct xrma_mem *mem;
	struct packed packed;
	struct xrma_key key;
	void *pointer;

	open_domain();
	mem = must_register(address, 0, SCOPE(_i % SCOPES) | XRMA_MEM_PIN_YES);
	packed = pack_key(mem);
	ck_assert_int_gt(packed.segment, 0);
	key = unpack_key(packed);
	ck_assert_uint_eq(key.address, (uintptr_t)address);
	ck_assert_uint_eq(key.length, 0);
	ck_assert_ptr_null(view_of(&key));
	ASSERT_ERROR(xrma_key_pointer(&key, key.address, 1, &pointer), ERANGE);
	ASSERT_OK(xrma_key_read(md, &packed, sizeof(packed), key.address, &byte, 0));
	ASSERT_ERROR(xrma_key_read(md, &packed, sizeof(packed), key.address, &byte, 1), ERANGE);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHES), 0);
	ASSERT_OK(xrma_key_release(&key));
	ASSERT_OK(xrma_mem_deregister(mem));
	close_domain();
}

TEST(a_senseless_registration_fails_and_leaves_nothing)
{
	char *buffer = map_anonymous(PAGE);
	struct xrma_mem *mem;

	open_domain();
	ASSERT_ERROR(xrma_mem_register(md, NULL, 1, 0, &mem), EINVAL);
	ASSERT_ERROR(xrma_mem_register(md, buffer, SIZE_MAX, 0, &mem), EINVAL);
	ASSERT_ERROR(xrma_mem_register(md, (void *)-PAGE, 2 * PAGE, 0, &mem), EINVAL);
	ASSERT_ERROR(xrma_mem_register(md, buffer, PAGE, 1U << 31, &mem), EOPNOTSUPP);
	ASSERT_ERROR(xrma_mem_register(md, buffer, PAGE, XRMA_MEM_READ_ONLY, &mem), EINVAL);
	ASSERT_ERROR(xrma_mem_register(md, buffer, PAGE, XRMA_MEM_PIN_YES | XRMA_MEM_PIN_NO, &mem),
		     EINVAL);
	change_parameter("max_segments", 0);
	ASSERT_ERROR(xrma_mem_register(md, buffer, PAGE, 0, &mem), ENOSPC);
	ASSERT_ERROR(xrma_mem_register(md, buffer, PAGE, XRMA_MEM_ISOLATED, &mem), ENOSPC);
	ck_assert_uint_eq(stats().registrations, 0);

	change_parameter("max_segments", 1);
	mem = must_register(buffer, PAGE, 0);
	ASSERT_OK(try_unpack(pack_key(mem)));
	ASSERT_OK(xrma_mem_deregister(mem));
	close_domain();
}

TEST(allocated_memory_is_aligned_zeroed_registered_and_freed, .runs = SCOPES)
{
	const size_t lengths[] = { 1, PAGE + 1, WINDOW + 1 };

	open_domain();
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct xrma_mem *mem;
		struct xrma_key key;
		char *buffer;

		ASSERT_OK(xrma_mem_alloc(md, lengths[i], SCOPE(_i), (void **)&buffer, &mem));
		ck_assert_uint_eq((uintptr_t)buffer % WINDOW, 0);
		ck_assert(all_bytes_are(buffer, lengths[i], 0));
		key = unpack_key(pack_key(mem));
		ck_assert_uint_eq(key.length, lengths[i]);
		view_of(&key)[lengths[i] - 1] = 9;
		ck_assert_int_eq(buffer[lengths[i] - 1], 9);
		ASSERT_OK(xrma_key_release(&key));

		ASSERT_ERROR(xrma_mem_deregister(mem), EINVAL);
		ASSERT_OK(xrma_mem_free(mem));
		ck_assert_int_eq(try_load(buffer), SIGSEGV);
		ck_assert_int_eq(try_load(buffer + lengths[i] - 1), SIGSEGV);
	}
	close_domain();
}

TEST(a_large_allocation_gets_huge_pages_where_they_must_be_asked_for)
{
	struct xrma_mem *mem;
	void *buffer;

	change_setting("/sys/kernel/mm/transparent_hugepage/enabled", "madvise");
	open_domain();
	ASSERT_OK(xrma_mem_alloc(md, 2 * WINDOW, XRMA_MEM_PIN_YES, &buffer, &mem));
	ck_assert_uint_ge(read_field("AnonHugePages", "/proc/self/smaps_rollup") * KIB, 2 * WINDOW);
	ASSERT_OK(xrma_mem_free(mem));
	close_domain();
}

TEST(a_fixed_allocation_takes_exactly_its_pages_and_replaces_nothing, .runs = SCOPES)
{
	const unsigned int flags = XRMA_MEM_FIXED | SCOPE(_i);
	const size_t length = WINDOW + 1;
	char *room = map_pattern(WINDOW + 3 * PAGE, 1), *after = room + WINDOW + 2 * PAGE;
	void *address = room + PAGE;
	struct xrma_mem *mem;
	struct xrma_key key;

	open_domain();
	ASSERT_SYS(munmap(address, length));
	ASSERT_ERROR(xrma_mem_alloc(md, length + PAGE, flags, &address, &mem), EEXIST);
	ASSERT_OK(xrma_mem_alloc(md, length, flags, &address, &mem));
	ck_assert_ptr_eq(address, room + PAGE);
	ck_assert(all_bytes_are(address, length, 0));
	key = unpack_key(pack_key(mem));
	view_of(&key)[WINDOW] = 9;
	ck_assert_int_eq(room[PAGE + WINDOW], 9);
	ASSERT_OK(xrma_key_release(&key));

	ASSERT_OK(xrma_mem_free(mem));
	ck_assert_int_eq(try_load(room + PAGE + WINDOW), SIGSEGV);
	ck_assert(pattern_matches(room, PAGE, 1));
	ck_assert(pattern_matches_from(after, PAGE, 1, after - room));
	close_domain();
}

TEST(a_fixed_allocation_needs_an_address_that_can_be_mapped)
{
	static const struct {
		uintptr_t address;
		int error;
	} cases[] = { { 0, EINVAL }, { 64 * GIB + 1, EINVAL }, { -GIB, ENOMEM } };
	struct xrma_mem *mem;

	open_domain();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		void *address = (void *)cases[i].address;

		ASSERT_ERROR(xrma_mem_alloc(md, 1, XRMA_MEM_FIXED, &address, &mem), cases[i].error);
		ck_assert_uint_eq((uintptr_t)address, cases[i].address);
	}
	ASSERT_ERROR(xrma_mem_register(md, &mem, 1, XRMA_MEM_FIXED, &mem), EINVAL);
	close_domain();
}

TEST(a_failed_allocation_keeps_no_memory)
{
	struct xrma_mem *mem;
	uint64_t before;
	void *buffer;

	become_user(USER_ALICE, USER_ALICE);
	limit_locked_memory(PAGE);
	open_domain();
	before = read_field("VmSize", "/proc/self/status") * KIB;
	ASSERT_ERROR(xrma_mem_alloc(md, 0, 0, &buffer, &mem), EINVAL);
	ASSERT_ERROR(xrma_mem_alloc(md, SIZE_MAX, 0, &buffer, &mem), ENOMEM);
	ASSERT_ERROR(xrma_mem_alloc(md, (size_t)1 << 60, 0, &buffer, &mem), ENOMEM);
	ASSERT_ERROR(xrma_mem_alloc(md, 64 * MIB, XRMA_MEM_PIN_YES, &buffer, &mem), EDQUOT);
	ck_assert_uint_lt(read_field("VmSize", "/proc/self/status") * KIB, before + 32 * MIB);

	mem = must_register(map_anonymous(PAGE), PAGE, 0);
	ASSERT_ERROR(xrma_mem_free(mem), EINVAL);
	ASSERT_OK(xrma_mem_deregister(mem));
	close_domain();
}

TEST(advice_faults_in_exactly_the_pages_of_its_range, .runs = 2)
{
	char *buffer = map_windows(16 * PAGE);
	struct xrma_mem *mem;

	if (_i)
		ASSERT_SYS(mprotect(buffer, 16 * PAGE, PROT_READ));
	open_domain();
	mem = must_register(buffer, 16 * PAGE, XRMA_MEM_PIN_NO);
	ASSERT_OK(xrma_mem_advise(mem, buffer, 16 * PAGE, XRMA_ADVICE_NORMAL));
	ASSERT_OK(xrma_mem_advise(mem, buffer + 1, 0, XRMA_ADVICE_WILLNEED));
	ck_assert_uint_eq(resident_pages(buffer, 16), 0);
	ASSERT_OK(xrma_mem_advise(mem, buffer + 4 * PAGE + 1, 2 * PAGE, XRMA_ADVICE_WILLNEED));
	ck_assert_uint_eq(resident_pages(buffer + 4 * PAGE, 3), 3);
	ck_assert_uint_eq(resident_pages(buffer, 16), 3);
	ASSERT_OK(xrma_mem_deregister(mem));
	close_domain();
}

TEST(advice_outside_the_registration_or_on_a_hole_fails)
{
	char *buffer = map_anonymous(4 * PAGE);
	struct xrma_mem *mem;

	open_domain();
	mem = must_register(buffer + PAGE, 2 * PAGE, XRMA_MEM_PIN_NO);
	ASSERT_ERROR(xrma_mem_advise(mem, buffer + PAGE - 1, 2, XRMA_ADVICE_WILLNEED), ERANGE);
	ASSERT_ERROR(xrma_mem_advise(mem, buffer + 3 * PAGE, 1, XRMA_ADVICE_WILLNEED), ERANGE);
	ASSERT_ERROR(xrma_mem_advise(mem, buffer + PAGE, SIZE_MAX, XRMA_ADVICE_WILLNEED), ERANGE);
	ASSERT_ERROR(xrma_mem_advise(mem, buffer + PAGE, 1, 99), EOPNOTSUPP);
	ASSERT_SYS(mprotect(buffer + PAGE, PAGE, PROT_NONE));
	ASSERT_ERROR(xrma_mem_advise(mem, buffer + PAGE, 1, XRMA_ADVICE_WILLNEED), EFAULT);
	ASSERT_SYS(munmap(buffer + 2 * PAGE, PAGE));
	ASSERT_ERROR(xrma_mem_advise(mem, buffer + 2 * PAGE, 1, XRMA_ADVICE_WILLNEED), EFAULT);
	ASSERT_OK(xrma_mem_deregister(mem));
	close_domain();
}

static struct xrma_mem *holder(const char *address, size_t length)
{
	struct xrma_mem *mem = NULL;
	int error = xrma_mem_lookup(md, address, length, &mem);

	ck_assert_int_eq(error, mem ? 0 : -ENOENT);
	return mem;
}

TEST(lookup_finds_a_registration_that_holds_the_whole_range)
{
	char *buffer = map_anonymous(PAGE);
	struct xrma_mem *low, *high, *empty, *found;

	open_domain();
	low = must_register(buffer + 100, 200, 0);
	high = must_register(buffer + 200, 200, XRMA_MEM_ISOLATED);
	empty = must_register(buffer + 500, 0, 0);
	ck_assert_ptr_null(holder(buffer + 99, 1));
	ck_assert_ptr_eq(holder(buffer + 100, 0), low);
	ck_assert_ptr_eq(holder(buffer + 100, 200), low);
	ck_assert_ptr_null(holder(buffer + 100, 201));
	ck_assert_ptr_eq(holder(buffer + 250, 51), high);
	ck_assert_ptr_eq(holder(buffer + 399, 1), high);
	ck_assert_ptr_null(holder(buffer + 400, 0));
	ck_assert_ptr_null(holder(buffer + 500, 0));
	ASSERT_ERROR(xrma_mem_lookup(md, buffer, SIZE_MAX, &found), EINVAL);

	ASSERT_OK(xrma_mem_deregister(low));
	ck_assert_ptr_null(holder(buffer + 100, 1));
	ck_assert_ptr_eq(holder(buffer + 250, 1), high);
	ASSERT_OK(xrma_mem_deregister(high));
	ASSERT_OK(xrma_mem_deregister(empty));
	close_domain();
}
