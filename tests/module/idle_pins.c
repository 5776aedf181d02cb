// SPDX-License-Identifier: MIT
/* A pin that its owner has given up makes no call fail, and no job die. */
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "helpers/pins.h"

#define REGION (16 * PAGE)

/* The ways in which all but the first page of a buffer can have been pinned, and given up */
enum history {
	UNPINNED,
	SMALL_PIN_OUTLIVES_IT,
	SMALL_PIN_REUSES_IT,
	HISTORIES
};

static void give_up(char *memory, size_t length, enum history history)
{
	uint64_t whole = pin(memory, length);

	if (history == SMALL_PIN_OUTLIVES_IT)
		pin(memory, PAGE);
	ASSERT_OK(xrma_unpin(whole));
	if (history == SMALL_PIN_REUSES_IT)
		pin(memory, PAGE);
}

static void *try_hugetlb(size_t length)
{
	return mmap(NULL, length, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
}

/* In the second run the pin is still held, though its memory is not. */
TEST(unmapped_huge_pages_can_be_mapped_again_at_once, .runs = 2)
{
	size_t pool = make_pool_of_one_huge_page();

	for (int turn = 0; turn < 4; turn++) {
		uint64_t id;
		char *memory;

		ASSERT_SYS(memory = try_hugetlb(pool));
		id = pin(memory, pool);
		if (!_i)
			ASSERT_OK(xrma_unpin(id));
		ASSERT_SYS(munmap(memory, pool));
	}
}

TEST(truncated_huge_pages_can_be_allocated_again_at_once)
{
	size_t pool = make_pool_of_one_huge_page();
	int fd;

	ASSERT_SYS(fd = memfd_create("huge", MFD_HUGETLB));
	ASSERT_SYS(fallocate(fd, 0, 0, (off_t)pool));
	for (int turn = 0; turn < 4; turn++) {
		use_once(map_file(fd, pool, READ_WRITE, MAP_SHARED), pool);
		ASSERT_SYS(ftruncate(fd, 0));
		ASSERT_SYS(fallocate(fd, 0, 0, (off_t)pool));
	}
}

/* fork() copies the pinned pages, for which a full pool has no room. */
TEST(a_process_that_fills_the_pool_can_fork)
{
	size_t pool = make_pool_of_one_huge_page();
	char *memory;
	pid_t child;

	ASSERT_SYS(memory = try_hugetlb(pool));
	use_once(memory, pool);
	child = start_child();
	if (!child)
		_exit(0);
	reap_success(child);
}

TEST(fork_copies_no_page_that_was_given_up, .runs = HISTORIES)
{
	char *memory = map_small(REGION, 1);
	struct peer *child;

	give_up(memory, REGION, _i);
	child = peer_start();
	for (char *page = memory + PAGE; page < memory + REGION; page += PAGE)
		ck_assert_uint_eq(PEER_CALL(child, page_frame, page), page_frame(page));
}

TEST(a_small_pin_keeps_only_its_own_pages_in_use, .runs = HISTORIES)
{
	size_t held = _i == UNPINNED ? 0 : PAGE;
	char *memory = map_small(REGION, 1);
	int64_t before = kernel_pins();

	give_up(memory, REGION, _i);
	ck_assert_uint_eq(OWN_COUNTER(IDLE_BYTES), REGION - held);
	ck_assert(use_once(memory, REGION));
	AWAIT((run_shrinkers(), !OWN_COUNTER(IDLE_BYTES)));
	ck_assert_int_eq(kernel_pins() - before, held / PAGE);
}

/* With a region that cannot be repaired, so that nothing can be left to the worker */
static void make_the_worker_back_off(void)
{
	char *hole = map_small(PAGE, 1);

	pin(hole, PAGE);
	ASSERT_SYS(madvise(hole, PAGE, MADV_DONTNEED));
	sleep_ms(300);
}

enum freeing {
	BY_MUNMAP,
	BY_MADVISE,
	BY_PUNCHING,
	BY_TRUNCATING,
	FREEINGS
};

/* Each way twice: with the pin given up, and with it held. */
TEST(freed_memory_is_unpinned_when_the_call_returns, .runs = 2 * FREEINGS)
{
	int how = _i / 2, fd = memory_file(REGION, 1);
	char *memory = map_file(fd, REGION, READ_WRITE,
				how < BY_PUNCHING ? MAP_PRIVATE : MAP_SHARED);
	int64_t before = kernel_pins();
	uint64_t id;

	make_the_worker_back_off();
	id = pin(memory, REGION);
	if (_i % 2)
		ASSERT_OK(xrma_unpin(id));
	if (how == BY_MUNMAP)
		ASSERT_SYS(munmap(memory, REGION));
	if (how == BY_MADVISE)
		ASSERT_SYS(madvise(memory, REGION, MADV_DONTNEED));
	if (how == BY_PUNCHING)
		ASSERT_SYS(madvise(memory, REGION, MADV_REMOVE));
	if (how == BY_TRUNCATING)
		ASSERT_SYS(ftruncate(fd, 0));
	ck_assert_int_eq(kernel_pins(), before);
}

#define BUFFER (4 * MIB)
#define JOB_LIMIT "16M"

/* Goes through twice the memory that the job may have. Without swap it has to free it. */
static void register_and_close(bool swap, enum history history)
{
	const char *cgroup = enter_cgroup("churn");

	ASSERT_OK(write_text(JOB_LIMIT, "%s/memory.max", cgroup));
	if (!swap)
		ASSERT_OK(write_text("0", "%s/memory.swap.max", cgroup));
	for (int i = 0; i < 8; i++) {
		char *memory = map_anonymous(BUFFER);

		ASSERT_SYS(madvise(memory, BUFFER, MADV_NOHUGEPAGE));
		give_up(memory, BUFFER, history);
		if (!swap)
			ASSERT_SYS(munmap(memory, BUFFER));
	}
	ck_assert_uint_eq(read_field("oom_kill", "%s/memory.events", cgroup), 0);
}

TEST(a_job_that_frees_its_buffers_lives_in_its_cgroup)
{
	make_the_worker_back_off();
	register_and_close(false, UNPINNED);
}

TEST(a_job_that_can_swap_its_buffers_lives_in_its_cgroup, .runs = 2)
{
	const char *generations = "/sys/kernel/mm/lru_gen/enabled";

	/* The classic LRU is the one that kills sooner. */
	if (!access(generations, W_OK))
		change_setting(generations, "n");
	register_and_close(true, _i ? SMALL_PIN_OUTLIVES_IT : UNPINNED);
}

TEST(a_files_pages_can_be_reclaimed)
{
	char *memory = map_file(disk_file(REGION, 1), REGION, PROT_READ, MAP_SHARED);

	use_once(memory, REGION);
	/* No shrinker runs, so only reclaim's notice or old age can have dropped the region. */
	AWAIT((page_out(memory, REGION), !in_page_cache(memory)));
	ck_assert_uint_eq(OWN_COUNTER(PIN_EVICTIONS), 0);
}

/* The kernel charges a ring of performance events as it does an RDMA registration. */
static int map_ring(size_t pages)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
	};
	int fd;

	ASSERT_SYS(fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0));
	return SYS_RESULT(mmap(NULL, (1 + pages) * PAGE, READ_WRITE, MAP_SHARED, fd, 0));
}

TEST(other_users_of_the_memlock_limit_get_all_of_it, .tags = "perf")
{
	char *memory = map_small(3 * REGION, 1);
	uint64_t id;

	change_setting("/proc/sys/kernel/perf_event_paranoid", "2");
	change_setting("/proc/sys/kernel/perf_event_mlock_kb", "0");
	limit_locked_memory(4 * REGION);
	become_user(USER_ALICE, USER_ALICE);

	id = pin(memory, 3 * REGION);
	ASSERT_ERROR(map_ring(2 * REGION / PAGE), EPERM);
	ASSERT_OK(xrma_unpin(id));
	ck_assert_uint_eq(charged(), 0);
	ASSERT_OK(map_ring(2 * REGION / PAGE));
	/* Nor does a hit in the cache take the process past its limit. */
	ASSERT_ERROR(xrma_pin(memory, 3 * REGION, &id), EDQUOT);
}

static void *pin_in_thread(void *memory)
{
	pin(memory, PAGE);
	return NULL;
}

TEST(a_pin_that_is_stuck_does_not_protect_idle_regions, .runs = 2)
{
	char *memory = map_small(REGION, 1), *missing = map_aligned(PAGE);
	int trap = trap_missing_pages(missing, PAGE);
	pthread_t thread;

	use_once(memory, REGION);
	thread = start_thread(pin_in_thread, missing);
	await_trapped_fault(trap);
	if (_i)
		ASSERT_SYS(munmap(memory, REGION));
	else
		for (int i = 0; i < 10 && OWN_COUNTER(IDLE_BYTES); i++)
			run_shrinkers();
	ck_assert_uint_eq(OWN_COUNTER(IDLE_BYTES), 0);
	supply_pattern(trap, missing, PAGE, 2);
	join_thread(thread);
}

/* Like compaction, MADV_PAGEOUT passes over a pinned anonymous page without a notice. */
TEST(an_idle_region_ends_by_itself, .tags = "heavy")
{
	char *memory = map_small(REGION, 1);

	use_once(memory, REGION);
	await_own_counter(XRMA_COUNTER_IDLE_BYTES, 0);
	swap_out(memory, REGION);
}
