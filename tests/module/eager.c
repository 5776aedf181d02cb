// SPDX-License-Identifier: MIT
/* Small attachments, which are mapped as they are made for a peer that touches them */
#include "helpers/helpers.h"

#define TURNS ((size_t)128)
/* So far apart that no turn finds its page cached by another */
#define STEP (32 * PAGE)
#define LENGTH (TURNS * STEP)

/* Attaches a page at a time, and touches one in `period`, or none. Returns the faults. */
static uint64_t cycle(const struct import *import, size_t period)
{
	uint64_t faults = OWN_COUNTER(FAULTS);

	for (size_t turn = 0; turn < TURNS; turn++) {
		char *view = attach(import->permit, turn * STEP, PAGE, 0);

		if (period && turn % period == 0)
			touch_pages(view, PAGE);
		ASSERT_OK(xrma_detach(view));
	}
	return OWN_COUNTER(FAULTS) - faults;
}

static void earn_eagerness(void)
{
	struct import import = cold_import(map_small, LENGTH);

	ck_assert_uint_le(cycle(&import, 1), TURNS / 4);
}

/* An attachment of the first page that has been read with no fault */
static char *attach_eagerly(const struct import *import, unsigned int flags)
{
	earn_eagerness();
	for (int attempt = 0; attempt < 4; attempt++) {
		uint64_t faults = OWN_COUNTER(FAULTS);
		char *view = attach(import->permit, 0, PAGE, flags);

		ck_assert(pattern_matches(view, PAGE, 1));
		if (OWN_COUNTER(FAULTS) == faults)
			return view;
	}
	ck_abort_msg("every attachment took a fault");
	return NULL;
}

TEST(a_peer_that_touches_every_one_is_spared_most_faults)
{
	struct import import = cold_import(map_small, LENGTH);

	/* First with nothing cached, and then with everything */
	ck_assert_uint_le(cycle(&import, 1), TURNS / 8);
	ck_assert_uint_le(cycle(&import, 1), TURNS / 8);
}

TEST(little_is_mapped_in_vain_for_a_peer_that_stops_doing_so, .runs = 5)
{
	static const size_t periods[] = { 0, 2, 3, 4, 13 };
	struct import import = cold_import(map_small, LENGTH);
	size_t touched = periods[_i] ? (TURNS + periods[_i] - 1) / periods[_i] : 0;

	earn_eagerness();
	cycle(&import, periods[_i]);
	/* A turn walks one block at most. */
	ck_assert_uint_le(PEER_COUNTER(import.owner, WALKED_PAGES), 16 * (touched + TURNS / 4));
}

static char *map_untouched(size_t length, unsigned int seed)
{
	char *memory = map_small(length, seed);

	ASSERT_SYS(madvise(memory, length, MADV_DONTNEED));
	return memory;
}

TEST(attaching_allocates_nothing_in_the_owner)
{
	struct import import = cold_import(map_untouched, LENGTH);

	earn_eagerness();
	cycle(&import, 0);
	ck_assert_uint_eq(PEER_CALL(import.owner, resident_pages, import.memory, LENGTH), 0);
}

TEST(the_view_follows_the_owner)
{
	struct import import = cold_import(map_small, LENGTH);
	char *view = attach_eagerly(&import, 0);

	pattern_fill(view, PAGE, 2);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory, PAGE, 2));
	PEER_CALL(import.owner, map_over, import.memory, PAGE);
	PEER_CALL(import.owner, pattern_fill, import.memory, PAGE, 3);
	ck_assert(pattern_matches(view, PAGE, 3));
	ASSERT_OK(PEER_CALL(import.owner, xrma_remove, import.segment));
	ck_assert_int_eq(try_load(view), SIGBUS);
}

TEST(it_grants_no_store_that_a_fault_would_refuse, .runs = 2)
{
	struct import import = cold_import(map_small, LENGTH);
	bool by_owner = _i;
	char *view;

	if (by_owner)
		ASSERT_SYS(PEER_CALL(import.owner, mprotect, import.memory, PAGE, PROT_READ));
	view = attach_eagerly(&import, by_owner ? 0 : XRMA_ATTACH_READ_ONLY);
	ck_assert_int_eq(try_store(view, 1), by_owner ? SIGBUS : SIGSEGV);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory, PAGE, 1));
}
