// SPDX-License-Identifier: MIT
/*
 * khugepaged takes the page table from an owner that maps a huge page of tmpfs in small parts.
 * Some kernels tell no notifier. Reclaim then finds the page unmapped, and frees it.
 */
#include <stdatomic.h>

#include "helpers/helpers.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define KHUGEPAGED THP_SETTINGS "khugepaged/"
#define AN_HOUR_MS "3600000"
#define SHARED (16 * PAGE)

/* MADV_COLLAPSE came later than the notifier. */
static bool collapses_on_request(void)
{
	return !madvise(NULL, 0, MADV_COLLAPSE);
}

/* Lets khugepaged, which otherwise sleeps, make one more pass. */
static void run_khugepaged(void)
{
	uint64_t scans = read_number(KHUGEPAGED "full_scans");

	AWAIT((write_text(AN_HOUR_MS, KHUGEPAGED "scan_sleep_millisecs"),
	       read_number(KHUGEPAGED "full_scans") > scans));
}

static uint64_t kib_mapped_by_pmds(void)
{
	return read_field("ShmemPmdMapped", "/proc/self/smaps_rollup");
}

static atomic_bool keep_locking;

/* mincore() holds the mmap lock for reading while it works. */
static void *hold_mmap_lock(void *memory)
{
	unsigned char *resident = map_anonymous(HUGE_PAGE / PAGE);

	while (keep_locking)
		mincore(memory, HUGE_PAGE, resident);
	return NULL;
}

static bool is_huge_now(const char *memory)
{
	touch_pages(memory, 1);
	return is_thp(memory);
}

/*
 * Makes a huge page of small ones, and keeps their page table. An older khugepaged leaves the
 * table for its next pass if it cannot have the mmap lock at once.
 */
static void collapse_but_keep_the_table(char *memory)
{
	pthread_t thread;

	ASSERT_SYS(madvise(memory, HUGE_PAGE, MADV_NOHUGEPAGE));
	ASSERT_SYS(madvise(memory, HUGE_PAGE, MADV_REMOVE));
	pattern_fill(memory, HUGE_PAGE, 1);
	ASSERT_SYS(madvise(memory, HUGE_PAGE, MADV_HUGEPAGE));

	keep_locking = true;
	thread = start_thread(hold_mmap_lock, memory);
	AWAIT((run_khugepaged(), is_huge_now(memory)));
	keep_locking = false;
	join_thread(thread);
}

static void collapse_and_split_the_mapping(char *memory)
{
	pattern_fill(memory, HUGE_PAGE, 1);
	AWAIT(!madvise(memory, HUGE_PAGE, MADV_COLLAPSE));
	ASSERT_SYS(mprotect(memory, PAGE, PROT_READ));
	touch_pages(memory, 1);
	ASSERT_SYS(mprotect(memory, PAGE, READ_WRITE));
	/* Loads first: on RHEL 10.0 a store beside that one PTE would fault for ever. */
	touch_pages(memory, SHARED);
}

static void set_khugepaged_up(void)
{
	if (collapses_on_request()) {
		/* This keeps it away, and MADV_COLLAPSE works all the same. */
		change_setting(THP_SETTINGS "shmem_enabled", "never");
		return;
	}
	change_setting(KHUGEPAGED "scan_sleep_millisecs", AN_HOUR_MS);
	change_setting(THP_SETTINGS "shmem_enabled", "advise");
	/* It visits only a process that has had a huge page. */
	map_thp(HUGE_PAGE, 1);
}

/* False if khugepaged took the table too soon */
static bool peer_meets_small_parts(const struct share *share)
{
	int signal;

	if (collapses_on_request())
		collapse_and_split_the_mapping(share->memory);
	else
		collapse_but_keep_the_table(share->memory);
	pattern_fill(share->memory, SHARED, 1);

	/* Only a kernel that may not notify is allowed to refuse the page. */
	signal = PEER_CALL(share->peer, try_load, share->view);
	ck_assert(!signal || (signal == SIGBUS && !collapses_on_request()));
	return is_huge_now(share->memory) && !kib_mapped_by_pmds();
}

static void take_the_table(char *memory)
{
	if (collapses_on_request())
		AWAIT(!madvise(memory, HUGE_PAGE, MADV_COLLAPSE));
	else
		AWAIT((run_khugepaged(), !resident_pages(memory, SHARED)));
}

/* Not MADV_PAGEOUT, which needs the page mapped, and so would notify. */
static void reclaim(const char *cgroup, char *memory)
{
	unsigned char resident;

	AWAIT((write_text("0", "%s/memory.high", cgroup),
	       !mincore(memory, PAGE, &resident) && !(resident & 1)));
	ASSERT_OK(write_text("max", "%s/memory.high", cgroup));
}

TEST(a_peer_keeps_no_page_that_khugepaged_took_from_its_owner, .tags = "huge-tmpfs")
{
	struct peer *peer = peer_start();
	const char *cgroup = enter_cgroup("collapse");
	char *memory = map_aligned(HUGE_PAGE);
	int fd = memfd_create("collapse", 0);
	struct share share;

	ASSERT_SYS(ftruncate(fd, (off_t)HUGE_PAGE));
	/* Splitting the page notifies its first mapping even if that has no PTE. This is the first. */
	map_file(fd, HUGE_PAGE, PROT_NONE, MAP_SHARED);
	ASSERT_SYS(mmap(memory, HUGE_PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0));
	share = share_with(peer, memory, SHARED);
	set_khugepaged_up();
	AWAIT(peer_meets_small_parts(&share));
	take_the_table(memory);
	ASSERT_OK(write_text("0", "/sys/fs/cgroup/cgroup.procs"));
	reclaim(cgroup, memory);
	ck_assert(pattern_matches(memory, SHARED, 1));
	ASSERT_COHERENT(&share, 2);
}
