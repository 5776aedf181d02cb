/* SPDX-License-Identifier: MIT */
/*
 * Five ranks attach each other's arenas, and their own. In each, one thread keeps changing the
 * arena while two others read and write all five. A ledger in shared memory says what each access
 * has to find. One rank, the victim, is killed and replaced again and again.
 */
#ifndef TESTS_DEBUG_STRESS_H
#define TESTS_DEBUG_STRESS_H

#include <inttypes.h>
#include <stdatomic.h>

#include "debug/common/dice.h"
#include "debug/common/node.h"

#define RANKS 5
#define VICTIM (RANKS - 1)
#define ACCESSORS 2
#define THREADS (ACCESSORS + 1)
#define BYSTANDER "/sys/kernel/debug/bystander/"

/* Far from where mmap() places things, so that holes stay holes */
#define ARENA ((char *)(1UL << 44))
#define ARENA_SIZE (8 * MIB)
#define SMALL_VIEWS (ARENA + 2 * GIB)

/* An arena has a zone for each kind of memory. */
enum zone {
	ZONE_THP,
	ZONE_HUGETLB,
	ZONE_SMALL,
	ZONE_SHMEM,
	ZONE_DISK,
	ZONE_PRIVATE_FILE,
	ZONES
};

/* A zone has this many watched pages, evenly spread. Each starts with a word for every writer. */
#define SPOTS 16
#define WRITERS (RANKS * ACCESSORS + 1)
#define OWNER_WRITER (WRITERS - 1)

/* Neighbouring spots of one zone, with the pages up to the next spot */
struct stretch {
	enum zone zone;
	unsigned int first;
	unsigned int count;
};

#define FOR_EACH_SPOT(spot, all)                                   \
	for (struct stretch spot = { (all).zone, (all).first, 1 }; \
	     spot.first < (all).first + (all).count; spot.first++)

enum protection {
	OPEN,
	READ_ONLY,
	CLOSED,
	CHANGING,
	PROTECTIONS
};

/* What the ledger knows of one spot */
struct record {
	_Atomic uint32_t epoch; /* odd while the owner wipes it */
	_Atomic uint32_t protection; /* an enum protection, plus PROTECTIONS for each change */
	atomic_bool lazy; /* the last wipe was MADV_FREE, which may leave the old words */
	_Atomic uint64_t words[WRITERS];
};

struct rank {
	_Atomic pid_t pid;
	_Atomic uint64_t segment;
	_Atomic uint32_t generation; /* rises when a new process has taken the place */
	atomic_bool doomed; /* not up yet, or about to end */
	atomic_bool must_exhaust_memory;
	_Atomic uint32_t busy_spot; /* where the owner is at work, as zone * SPOTS + spot */
	_Atomic uint64_t beats[THREADS];
	struct record records[ZONES][SPOTS];
};

/* What has to have happened for a run to mean something, besides each move and route */
enum tally {
	TALLY_WORDS_CHECKED,
	TALLY_STORES,
	TALLY_REFUSALS,
	TALLY_PINS,
	TALLY_VIEW_CHANGES,
	TALLY_SWAPPED,
	TALLY_MIGRATED,
	TALLY_SIGKILLS,
	TALLY_OOM_KILLS,
	TALLIES
};

#define MOST_KINDS 32

struct ledger {
	atomic_bool peers_may_store;
	atomic_bool stop;
	_Atomic uint64_t tallies[TALLIES];
	_Atomic uint64_t moves[MOST_KINDS];
	_Atomic uint64_t routes[MOST_KINDS];
	struct rank ranks[RANKS];
};

extern struct ledger *ledger;

/* rank.c */
extern unsigned int my_rank;
extern const char *my_cgroup;
_Noreturn void run_rank(unsigned int rank);

static inline struct rank *me(void)
{
	return &ledger->ranks[my_rank];
}

/* arena.c */
void arena_create(void);
/* Maps the stretch afresh, over whatever is there. */
void arena_map(struct stretch stretch);
const char *zone_name(enum zone zone);
int zone_file(enum zone zone);
bool zone_is_shared(enum zone zone);
struct stretch whole_zone(enum zone zone);
struct stretch random_stretch(enum zone zone);
size_t stretch_offset(struct stretch stretch);
size_t stretch_length(struct stretch stretch);
off_t stretch_file_offset(struct stretch stretch);

static inline char *stretch_start(struct stretch stretch)
{
	return ARENA + stretch_offset(stretch);
}

/* views.c: this process's way to an arena */
struct view {
	unsigned int rank;
	char *base;
	_Atomic uint64_t permit;
	_Atomic uint32_t generation; /* of the rank, when it was attached */
	_Atomic uint32_t changes; /* odd while the view cannot be relied on */
};

extern struct view views[RANKS];
/* The arena itself, not through the module */
extern struct view home;
void views_create(void);
/* For one thread only: attach ranks that are new, and upset one view. */
void views_refresh(void);
void views_upset_one(void);

/* routes.c: ways to reach a view. They return 0, a signal, or a negative errno value. */
struct route {
	const char *name;
	unsigned int weight;
	int (*read)(const struct view *view, size_t offset, uint64_t words[WRITERS]);
	int (*write)(const struct view *view, size_t offset, uint64_t word);
};

extern const struct route *const direct_route;
void routes_init(void);
const struct route *random_route(void);
/* NULL past the last */
const char *route_name(size_t index);

/* oracle.c. These two judge the access, and return whether it went through. */
bool checked_read(const struct view *view, struct stretch spot, const struct route *route);
bool checked_write(const struct view *view, struct stretch spot, const struct route *route,
		   unsigned int writer);
/* The owner announces what it does to its arena. */
void begin_wipe(struct stretch stretch, bool lazy);
void end_wipe(struct stretch stretch);
void announce_protection(struct stretch stretch, enum protection protection);
/* Not 0 if all of the stretch is open, and the same again only if it has stayed so */
uint64_t open_since(struct stretch stretch);

/* accessor.c, owner.c: one step of each kind of thread */
void accessor_step(unsigned int accessor);
void owner_step(void);
/* NULL past the last */
const char *move_name(size_t index);

/* evidence.c */
void evidence_start(void);
/* The name of something that should have happened by now and has not, or NULL */
const char *evidence_missing(void);
void evidence_print(void);

#endif /* TESTS_DEBUG_STRESS_H */
