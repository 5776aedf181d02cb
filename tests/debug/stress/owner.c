// SPDX-License-Identifier: MIT
/* The thread that changes a rank's memory under its peers. */
#include <linux/mempolicy.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "stress.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Where mremap() parks a stretch */
#define SIDING(stretch) (stretch_start(stretch) + 2 * ARENA_SIZE)

#define IN(zone) (1U << ZONE_##zone)
#define ANONYMOUS (IN(SMALL) | IN(THP))
#define PRIVATE (ANONYMOUS | IN(HUGETLB) | IN(PRIVATE_FILE))
#define SHARED (IN(SHMEM) | IN(DISK))
#define ANYWHERE (PRIVATE | SHARED)

static int advise(struct stretch stretch, int advice)
{
	return SYS_RESULT(madvise(stretch_start(stretch), stretch_length(stretch), advice));
}

static void write_at_home(struct stretch spot)
{
	checked_write(&home, spot, direct_route, OWNER_WRITER);
}

/* True if the spot now has a page-table entry in an attachment: this process's own. */
static bool read_attached(struct stretch spot)
{
	return checked_read(&views[my_rank], spot, direct_route);
}

/* Peers get a moment in which they must be refused. The owner tries as a peer too. */
static void stay(struct stretch stretch, enum protection protection)
{
	struct stretch spot = { stretch.zone, stretch.first, 1 };

	announce_protection(stretch, protection);
	read_attached(spot);
	if (ledger->peers_may_store)
		checked_write(&views[my_rank], spot, random_route(), OWNER_WRITER);
	announce_protection(stretch, CHANGING);
}

static void map_over_it(struct stretch stretch)
{
	if (!zone_is_shared(stretch.zone))
		begin_wipe(stretch, false);
	arena_map(stretch);
	if (!zone_is_shared(stretch.zone))
		end_wipe(stretch);
}

static void unmap(struct stretch stretch)
{
	announce_protection(stretch, CHANGING);
	ASSERT_SYS(munmap(stretch_start(stretch), stretch_length(stretch)));
	stay(stretch, CLOSED);
	map_over_it(stretch);
	announce_protection(stretch, OPEN);
}

/* False if the stretch is made of several VMAs, which mremap() refuses. */
static bool move_to_siding(struct stretch stretch, int flags)
{
	size_t length = stretch_length(stretch);
	int error = SYS_RESULT(mremap(stretch_start(stretch), length, length,
				      MREMAP_MAYMOVE | MREMAP_FIXED | flags, SIDING(stretch)));

	if (error != -EFAULT || stretch.count == 1)
		ASSERT_OK(error);
	return !error;
}

static void move_and_return(struct stretch stretch)
{
	size_t length = stretch_length(stretch);

	announce_protection(stretch, CHANGING);
	if (move_to_siding(stretch, 0)) {
		stay(stretch, CLOSED);
		ASSERT_SYS(mremap(SIDING(stretch), length, length, MREMAP_MAYMOVE | MREMAP_FIXED,
				  stretch_start(stretch)));
	}
	announce_protection(stretch, OPEN);
}

static void move_pages_away(struct stretch stretch)
{
	begin_wipe(stretch, false);
	if (move_to_siding(stretch, MREMAP_DONTUNMAP))
		ASSERT_SYS(munmap(SIDING(stretch), stretch_length(stretch)));
	else
		arena_map(stretch);
	end_wipe(stretch);
}

static void drop(struct stretch stretch)
{
	if (!zone_is_shared(stretch.zone))
		begin_wipe(stretch, false);
	ASSERT_OK(advise(stretch, MADV_DONTNEED));
	if (!zone_is_shared(stretch.zone))
		end_wipe(stretch);
}

/* A peer's store has to keep the page from being dropped, as the owner's would. */
static void free_lazily(struct stretch stretch)
{
	begin_wipe(stretch, true);
	ASSERT_OK(advise(stretch, MADV_FREE));
	end_wipe(stretch);
	sleep_ms(2);
	ASSERT_OK(advise(stretch, MADV_PAGEOUT));
}

static void protect(struct stretch stretch)
{
	bool readable = one_in(2);

	announce_protection(stretch, CHANGING);
	ASSERT_SYS(mprotect(stretch_start(stretch), stretch_length(stretch),
			    readable ? PROT_READ : PROT_NONE));
	stay(stretch, readable ? READ_ONLY : CLOSED);
	ASSERT_SYS(mprotect(stretch_start(stretch), stretch_length(stretch), READ_WRITE));
	announce_protection(stretch, OPEN);
}

static void punch_hole(struct stretch stretch)
{
	begin_wipe(stretch, false);
	ASSERT_SYS(fallocate(zone_file(stretch.zone), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			     stretch_file_offset(stretch), stretch_length(stretch)));
	end_wipe(stretch);
}

/* Clean pages are then dropped, so the next reader sees what reached the disk. */
static void write_back(struct stretch stretch)
{
	ASSERT_SYS(msync(stretch_start(stretch), stretch_length(stretch), MS_SYNC));
	ASSERT_OK(advise(stretch, MADV_PAGEOUT));
}

/* No store of a peer's may reach the child's copy. MADV_FREE can still zero it. */
static _Noreturn void watch_own_copy(struct stretch stretch)
{
	uint64_t before[SPOTS][WRITERS], after[WRITERS];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	FOR_EACH_SPOT(spot, stretch)
		ASSERT_OK(direct_route->read(&home, stretch_offset(spot), before[spot.first]));
	sleep_ms(10);
	FOR_EACH_SPOT(spot, stretch) {
		ASSERT_OK(direct_route->read(&home, stretch_offset(spot), after));
		for (int i = 0; i < WRITERS; i++)
			if (after[i] && after[i] != before[spot.first][i])
				violation("stale write",
					  "a child of rank %u sees its %s zone change", my_rank,
					  zone_name(stretch.zone));
	}
	_exit(0);
}

static void fork_child(struct stretch stretch)
{
	pid_t child = start_child();

	if (!child)
		watch_own_copy(stretch);
	FOR_EACH_SPOT(spot, stretch)
		if (one_in(2))
			write_at_home(spot);
	reap_success(child);
}

static void swap(struct stretch stretch)
{
	bool attached[SPOTS];

	FOR_EACH_SPOT(spot, stretch)
		attached[spot.first] = read_attached(spot);
	ASSERT_OK(advise(stretch, MADV_PAGEOUT));
	FOR_EACH_SPOT(spot, stretch)
		if (attached[spot.first] && swapped_pages(stretch_start(spot), PAGE))
			ledger->tallies[TALLY_SWAPPED]++;
}

/* This also frees the swap cache, so that pages have to come back from the disk. */
static void reclaim(struct stretch stretch __attribute__((unused)))
{
	int error = write_text("1M", "%s/memory.reclaim", my_cgroup);

	if (error != -EAGAIN)
		ASSERT_OK(error);
}

static void send_to_some_node(struct stretch stretch)
{
	void *pages[SPOTS];
	int nodes[SPOTS], status[SPOTS], count = 0;

	FOR_EACH_SPOT(spot, stretch) {
		pages[count] = stretch_start(spot);
		nodes[count++] = roll(2);
	}
	ASSERT_SYS(syscall(SYS_move_pages, 0, count, pages, nodes, status, MPOL_MF_MOVE_ALL));
}

/*
 * The store gives each spot a page of its own. Only this thread forks, swaps or wipes, so only
 * migration can then change the frame.
 */
static void migrate(struct stretch stretch)
{
	uint64_t frames[SPOTS];

	stretch = whole_zone(stretch.zone);
	FOR_EACH_SPOT(spot, stretch) {
		write_at_home(spot);
		frames[spot.first] = read_attached(spot) ? page_frame(stretch_start(spot)) : 0;
	}
	if (!access("/sys/devices/system/node/node1", F_OK) && !one_in(4))
		send_to_some_node(stretch);
	else
		ASSERT_OK(write_text("1", "/proc/sys/vm/compact_memory"));
	FOR_EACH_SPOT(spot, stretch) {
		uint64_t frame = page_frame(stretch_start(spot));

		if (frames[spot.first] && frame && frame != frames[spot.first])
			ledger->tallies[TALLY_MIGRATED]++;
	}
}

/* Advice for a part of a huge page splits it. */
static void split(struct stretch stretch)
{
	stretch.count = 1;
	ASSERT_OK(advise(stretch, MADV_COLD));
}

/* It often fails, for a pin or because the zone is several VMAs. The kernel counts successes. */
static void collapse(struct stretch stretch)
{
	advise(whole_zone(stretch.zone), MADV_COLLAPSE);
}

static void register_notifier(struct stretch stretch __attribute__((unused)))
{
	ASSERT_OK(write_text("1", BYSTANDER "watch"));
}

static void shrink(struct stretch stretch __attribute__((unused)))
{
	run_shrinkers();
}

static const struct {
	const char *name;
	unsigned int weight;
	unsigned int zones;
	void (*make)(struct stretch stretch);
} moves[] = {
	{ "munmap", 16, ANYWHERE, unmap },
	{ "mmap over", 16, ANYWHERE, map_over_it },
	{ "mremap", 16, ANYWHERE, move_and_return },
	{ "MREMAP_DONTUNMAP", 8, ANONYMOUS, move_pages_away },
	{ "MADV_DONTNEED", 16, ANYWHERE, drop },
	{ "MADV_FREE", 12, ANONYMOUS, free_lazily },
	{ "mprotect", 16, ANYWHERE, protect },
	{ "hole punch", 16, SHARED, punch_hole },
	{ "writeback", 8, IN(DISK), write_back },
	{ "fork", 4, PRIVATE, fork_child },
	{ "MADV_PAGEOUT", 24, ANYWHERE & ~IN(HUGETLB), swap },
	{ "cgroup reclaim", 3, ANYWHERE, reclaim },
	{ "compaction", 2, IN(SMALL) | IN(SHMEM), migrate },
	{ "THP split", 8, IN(THP), split },
	{ "THP collapse", 8, IN(THP), collapse },
	{ "notifier registration", 8, ANYWHERE, register_notifier },
	{ "shrinkers", 1, ANYWHERE, shrink },
};

_Static_assert(ARRAY_SIZE(moves) <= MOST_KINDS, "the ledger counts each move");

const char *move_name(size_t index)
{
	return index < ARRAY_SIZE(moves) ? moves[index].name : NULL;
}

void owner_step(void)
{
	/* Each move comes once at the start, so that a short run has the rare ones too. */
	uint64_t turn = me()->beats[ACCESSORS];
	size_t move = turn < ARRAY_SIZE(moves) ? (turn + 3 * my_rank) % ARRAY_SIZE(moves) :
						 PICK_WEIGHTED(moves);
	struct stretch stretch;
	enum zone zone;

	/* Every move in hugetlb memory clears or copies 2 MiB, so it gets fewer. */
	do
		zone = roll(ZONES);
	while (!(moves[move].zones & 1U << zone) || (zone == ZONE_HUGETLB && !one_in(4)));
	stretch = random_stretch(zone);
	me()->busy_spot = zone * SPOTS + stretch.first + roll(stretch.count);

	moves[move].make(stretch);
	ledger->moves[move]++;

	/* Half stay untouched, for peers to bring in. */
	FOR_EACH_SPOT(spot, stretch) {
		if (one_in(2))
			continue;
		checked_read(&home, spot, direct_route);
		if (one_in(2))
			write_at_home(spot);
		read_attached(spot);
	}
}
