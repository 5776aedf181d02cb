// SPDX-License-Identifier: MIT
/* Whatever protection a peer gives its attachment, it shows the owner's pages or nothing. */
#include "helpers/helpers.h"

#define PAGES 16
#define LENGTH (PAGES * PAGE)

static const int protections[] = { PROT_NONE, PROT_READ, PROT_WRITE, READ_WRITE };

/* Leaves the caller's page-table entries read-only. */
static void fork_and_reap(void)
{
	pid_t child = start_child();

	if (!child)
		_exit(0);
	reap_success(child);
}

static int first_byte(const unsigned char *memory)
{
	return *memory;
}

static bool pages_after_first_match(const char *memory)
{
	return pattern_matches_from(memory + PAGE, LENGTH - PAGE, 1, PAGE);
}

enum {
	NO_FORK,
	FORK_FIRST,
	FORK_WHEN_MAPPED,
	FORK_TIMES
};

TEST(every_protection_shows_the_owners_memory, .runs = 4 * FORK_TIMES)
{
	bool store = _i & 1, huge = _i & 2;
	int fork_time = _i / 4;
	size_t length = huge ? HUGE_PAGE : LENGTH;
	struct peer *owner = peer_start();
	char *memory = huge ? PEER_CALL(owner, map_thp, length, 1) :
			      PEER_CALL(owner, map_small, length, 1);
	uint64_t segment = PEER_CALL(owner, make_range, memory, length, 0600);
	uint64_t permit = get_permit(segment, XRMA_GET_WRITE);

	for (size_t i = 0; i < ARRAY_SIZE(protections); i++) {
		int protection = protections[i];
		bool allowed = store ? protection & PROT_WRITE : protection != PROT_NONE;
		char *view = attach(permit, 0, length, 0);
		unsigned char value = 100 + i;

		if (fork_time == FORK_WHEN_MAPPED)
			touch_pages(view, LENGTH);
		if (fork_time != NO_FORK)
			PEER_CALL(owner, fork_and_reap);
		ASSERT_SYS(mprotect(view, length, protection));

		ck_assert_int_eq(store ? try_store(view, value) : try_load(view),
				 allowed ? 0 : SIGSEGV);
		/* The access mapped its neighbours too. What can be written can be read. */
		if (protection != PROT_NONE)
			ck_assert(pages_after_first_match(view));
		if (store && allowed)
			ck_assert_int_eq(PEER_CALL(owner, first_byte, (void *)memory), value);

		ASSERT_SYS(mprotect(view, length, READ_WRITE));
		ck_assert(pages_after_first_match(view));
		ck_assert_int_eq(first_byte((void *)view),
				 PEER_CALL(owner, first_byte, (void *)memory));
		ASSERT_OK(xrma_detach(view));
	}
}

/* mprotect() must not make an entry writable that the owner shares with its child. */
TEST(a_change_of_protection_lets_no_store_reach_the_owners_child, .runs = ARRAY_SIZE(protections))
{
	struct share share = share_warm(LENGTH);
	struct peer *child = peer_start();

	ASSERT_PEER_SEES(&share, 1);
	ASSERT_OK(PEER_CALL(share.peer, mprotect, share.view, LENGTH, protections[_i]));
	PEER_CALL(share.peer, try_load, share.view);
	ASSERT_OK(PEER_CALL(share.peer, mprotect, share.view, LENGTH, READ_WRITE));
	PEER_CALL(share.peer, pattern_fill, share.view, LENGTH, 2);
	ck_assert(pattern_matches(share.memory, LENGTH, 2));
	ck_assert(PEER_CALL(child, pattern_matches, share.memory, LENGTH, 1));
}

/* Its entries are not present meanwhile, and still have to be taken away. */
TEST(an_inaccessible_attachment_follows_the_owner)
{
	struct share share = share_warm(LENGTH);

	ASSERT_OK(PEER_CALL(share.peer, mprotect, share.view, LENGTH, PROT_NONE));
	map_over(share.memory, LENGTH);
	pattern_fill(share.memory, LENGTH, 2);
	ASSERT_OK(PEER_CALL(share.peer, mprotect, share.view, LENGTH, READ_WRITE));
	ASSERT_PEER_SEES(&share, 2);
}

TEST(an_attachment_cannot_be_made_executable)
{
	struct import import = import_from(peer_start(), PAGE, 0);

	ASSERT_ERRNO(mprotect(import.view, PAGE, PROT_EXEC), EACCES);
	ASSERT_ERRNO(mprotect(import.view, PAGE, PROT_READ | PROT_EXEC), EACCES);
}
