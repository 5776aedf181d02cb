// SPDX-License-Identifier: MIT
/* hugetlb pages of other sizes than a PMD's. arm64 builds some from runs of smaller entries. */
#include <glob.h>

#include "helpers/helpers.h"

/* A larger page needs a pool that is reserved at boot. */
#define LARGEST_PAGE (32 * MIB)

/* The share straddles two pages, and starts and ends inside them. */
static void assert_follows(size_t page_size, int sharing)
{
	struct peer *peer = peer_start();
	char *memory = map_hugetlb_of(page_size, 2 * page_size, sharing, 1);
	struct share share = share_with(peer, memory + page_size - 3 * PAGE, 9 * PAGE);

	ck_assert(PEER_CALL(peer, pattern_matches_from, share.view, share.length, 1,
			    page_size - 3 * PAGE));
	ASSERT_COHERENT(&share, 2);

	/* A private page is copied, at the next store, for as long as the child lives. */
	peer_start();
	ASSERT_COHERENT(&share, 3);

	ASSERT_SYS(munmap(memory + page_size, page_size));
	ck_assert(PEER_CALL(peer, pattern_matches, share.view, 3 * PAGE, 3));
	ck_assert_int_eq(PEER_CALL(peer, try_load, share.view + 3 * PAGE), SIGBUS);
}

TEST(a_peer_follows_hugetlb_pages_of_every_size, .runs = 2)
{
	size_t tried = 0;
	glob_t pools;

	ASSERT_OK(glob("/sys/kernel/mm/hugepages/hugepages-*kB", 0, NULL, &pools));
	for (size_t i = 0; i < pools.gl_pathc; i++) {
		size_t page_size = strtoul(strrchr(pools.gl_pathv[i], '-') + 1, NULL, 10) * KIB;

		if (page_size > LARGEST_PAGE)
			continue;
		assert_follows(page_size, _i ? MAP_SHARED : MAP_PRIVATE);
		tried++;
	}
	ck_assert_uint_gt(tried, 0);
	globfree(&pools);
}
