// SPDX-License-Identifier: MIT
/* How the allocator lays memory out when it is told of other page sizes. It needs --wrap. */
#include <stdio.h>

#include "../helpers/helpers.h"

long __real_sysconf(int name), __wrap_sysconf(int name);

static long claimed_page_size;

long __wrap_sysconf(int name)
{
	return name == _SC_PAGESIZE && claimed_page_size ? claimed_page_size : __real_sysconf(name);
}

/* The length of the mapping that starts at `address` if it asks for huge pages, or else 0 */
static size_t advised_length(const void *address)
{
	FILE *smaps = fopen("/proc/self/smaps", "r");
	uintptr_t start = 0, end = 0;
	size_t length = 0;
	char line[512];

	ck_assert_ptr_nonnull(smaps);
	while (fgets(line, sizeof(line), smaps)) {
		char *rest;
		uintptr_t number = strtoull(line, &rest, 16);

		if (*rest == '-') {
			start = number;
			end = strtoull(rest + 1, NULL, 16);
		} else if (start == (uintptr_t)address && strstr(line, " hg")) {
			length = end - start;
		}
	}
	ASSERT_SYS(fclose(smaps));
	return length;
}

static const struct {
	size_t page, length, alignment, advised;
} layouts[] = {
	{ 4 * KIB, MIB, 2 * MIB, 0 },
	{ 4 * KIB, 3 * MIB, 2 * MIB, 4 * MIB },
	{ 16 * KIB, 2 * MIB, 2 * MIB, 2 * MIB },
	{ 16 * KIB, 33 * MIB, 32 * MIB, 34 * MIB },
	{ 64 * KIB, MIB, 2 * MIB, 0 },
	{ 64 * KIB, 2 * MIB, 2 * MIB, 2 * MIB },
	{ 64 * KIB, 63 * MIB, 2 * MIB, 64 * MIB },
	{ 64 * KIB, 513 * MIB, 512 * MIB, 514 * MIB },
};

TEST(huge_pages_are_asked_for_from_2_mib_whatever_the_page_size, .runs = ARRAY_SIZE(layouts))
{
	struct xrma_mem *mem;
	void *address;

	open_domain();
	claimed_page_size = (long)layouts[_i].page;
	ASSERT_OK(xrma_mem_alloc(md, layouts[_i].length, 0, &address, &mem));
	ck_assert_uint_eq((uintptr_t)address % layouts[_i].alignment, 0);
	ck_assert_uint_eq(advised_length(address), layouts[_i].advised);
	ASSERT_OK(xrma_mem_free(mem));
	claimed_page_size = 0;
	ck_assert_int_eq(try_load((char *)address + layouts[_i].length - 1), SIGSEGV);
	close_domain();
}
