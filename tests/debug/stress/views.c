// SPDX-License-Identifier: MIT
/* A rank's attachments. One thread changes them while the others go on using them. */
#include "stress.h"

#define VIEW_AT(n) (ARENA + GIB + (n)*2 * ARENA_SIZE)
#define SIDING VIEW_AT(RANKS)

struct view views[RANKS], home;

/* The view's own address is reserved for it, so whatever an access finds there is that arena. */
static int attach_view(struct view *view)
{
	void *address;

	return xrma_attach_at(view->permit, (uintptr_t)ARENA, ARENA_SIZE, XRMA_ATTACH_REPLACE,
			      view->base, &address);
}

/* Only the death of one of the two processes excuses an error. */
static void expect_success(struct view *view, const char *what, int error)
{
	const struct rank *rank = &ledger->ranks[view->rank];

	if (!error)
		return;
	if (!me()->doomed && !rank->doomed && rank->generation == view->generation)
		violation("wrongly refused", "rank %u, to %s its view of rank %u: %s", my_rank,
			  what, view->rank, strerror(-error));
	view->generation = 0;
}

static int get_anew(struct view *view)
{
	const struct rank *rank = &ledger->ranks[view->rank];
	uint64_t permit = 0;
	int error;

	if (view->permit)
		ASSERT_OK(xrma_release(view->permit));
	view->generation = rank->generation;
	error = xrma_get(rank->segment, XRMA_GET_WRITE, &permit, NULL);
	view->permit = error ? 0 : permit;
	return error ?: attach_view(view);
}

static int detach_and_attach(struct view *view)
{
	return xrma_detach(view->base) ?: attach_view(view);
}

static int unmap_and_attach(struct view *view)
{
	return SYS_RESULT(munmap(view->base, ARENA_SIZE)) ?: attach_view(view);
}

static int move_view(char *from, char *to)
{
	return SYS_RESULT(mremap(from, ARENA_SIZE, ARENA_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, to));
}

static int move_and_return(struct view *view)
{
	char *siding = SIDING + roll(2) * PAGE;
	struct view moved = { view->rank, siding, view->permit, view->generation, 0 };
	int error = move_view(view->base, siding);

	if (error)
		return error;
	checked_read(&moved, (struct stretch){ roll(ZONES), roll(SPOTS), 1 }, direct_route);
	return move_view(siding, view->base);
}

static int protect_and_restore(struct view *view)
{
	return SYS_RESULT(mprotect(view->base, ARENA_SIZE, one_in(2) ? PROT_READ : PROT_NONE)) ?:
		       SYS_RESULT(mprotect(view->base, ARENA_SIZE, READ_WRITE));
}

static void change_view(struct view *view, const char *what, int (*change)(struct view *view))
{
	view->changes++;
	expect_success(view, what, change(view));
	view->changes++;
}

void views_refresh(void)
{
	for (struct view *view = views; view < views + RANKS; view++)
		if (!ledger->ranks[view->rank].doomed &&
		    view->generation != ledger->ranks[view->rank].generation)
			change_view(view, "get", get_anew);
}

void views_upset_one(void)
{
	static const struct {
		const char *what;
		int (*change)(struct view *view);
	} upsets[] = {
		{ "get", get_anew },	       { "detach", detach_and_attach },
		{ "replace", attach_view },    { "munmap", unmap_and_attach },
		{ "mremap", move_and_return }, { "mprotect", protect_and_restore },
	};
	struct view *view = &PICK(views);
	size_t upset = roll(ARRAY_SIZE(upsets));

	if (!view->generation)
		return;
	change_view(view, upsets[upset].what, upsets[upset].change);
	ledger->tallies[TALLY_VIEW_CHANGES]++;
}

void views_create(void)
{
	home = (struct view){ .rank = my_rank, .base = ARENA, .generation = me()->generation };
	for (unsigned int rank = 0; rank < RANKS; rank++) {
		views[rank].rank = rank;
		/* Some are a page off, and so cannot have huge mappings. */
		views[rank].base = VIEW_AT(rank) + ((rank + my_rank) % 3 ? 0 : PAGE);
	}
	views_refresh();
}
