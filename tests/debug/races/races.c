// SPDX-License-Identifier: MIT
/*
 * Each test forces the interleaving that one of the module's defences is there for.
 * tests/debug/mutant takes a defence out, and tests/debug/race-controls requires the failure.
 */
#include <sys/syscall.h>
#include <sys/uio.h>

#include "pause.h"

#define BYSTANDER "/sys/kernel/debug/bystander/"
#define OLD 1
#define NEW 2

/* An owner's memory, which a reader has attached but not touched */
struct scene {
	struct peer *owner;
	struct peer *reader;
	char *memory;
	uint64_t segment;
	uint64_t permit;
	char *view;
};

static struct scene scene_start(void)
{
	return (struct scene){ .owner = racer_start(), .reader = racer_start() };
}

static void scene_share(struct scene *scene, char *memory, size_t length)
{
	scene->memory = memory;
	scene->segment = PEER_CALL(scene->owner, make_range, memory, length, 0600);
	scene->permit = PEER_CALL(scene->reader, get_permit, scene->segment, 0);
	scene->view = PEER_CALL(scene->reader, attach, scene->permit, 0, length, 0);
}

static int copy_byte(uint64_t permit)
{
	char byte;

	return xrma_read(permit, 0, &byte, 1);
}

static void begin_reading(const struct scene *scene, bool by_copy)
{
	if (by_copy)
		PEER_BEGIN(scene->reader, copy_byte, scene->permit);
	else
		PEER_BEGIN(scene->reader, try_load, scene->view);
}

/* Ways to replace a page without the mmap lock for write, which would keep every peer out */
enum change {
	DISCARD,
	PUNCH,
	COPY_ON_WRITE,
	CHANGES
};

/* Something else keeps the page alive, so that a stale translation goes on showing OLD. */
static char *map_for_change(enum change change)
{
	char *page = change == PUNCH ?
			     map_file(memory_file(PAGE, 0), PAGE, READ_WRITE, MAP_SHARED) :
			     map_small(PAGE, 0);
	int ends[2];

	pattern_fill(page, PAGE, OLD);
	if (change == COPY_ON_WRITE) {
		if (!start_child())
			_exit(pause());
	} else {
		ASSERT_SYS(pipe(ends));
		ASSERT_SYS(vmsplice(ends[1], &(struct iovec){ page, PAGE }, 1, 0));
	}
	return page;
}

static void change_page(char *page, enum change change)
{
	if (change == COPY_ON_WRITE)
		*(volatile char *)page = *page;
	else
		ASSERT_SYS(madvise(page, PAGE, change == PUNCH ? MADV_REMOVE : MADV_DONTNEED));
}

static void assert_reader_has_the_new_page(const struct scene *scene)
{
	peer_result(scene->owner);
	ASSERT_OK(PEER_RESULT(scene->reader, int));
	PEER_CALL(scene->owner, pattern_fill, scene->memory, PAGE, NEW);
	ck_assert_msg(PEER_CALL(scene->reader, pattern_matches, scene->view, PAGE, NEW) &&
			      PEER_CALL(scene->reader, copy_matches, scene->permit, 0, PAGE, NEW),
		      "stale read");
}

/* The owner has announced the change. The reader then finds the old PTE still in place. */
TEST(a_page_whose_invalidation_has_begun_is_not_cached, .runs = 2 * CHANGES)
{
	struct scene scene = scene_start();
	int announced;

	scene_share(&scene, PEER_CALL(scene.owner, map_for_change, _i / 2), PAGE);
	announced = pause_in_invalidation(scene.owner, scene.owner, scene.memory);

	PEER_BEGIN(scene.owner, change_page, scene.memory, _i / 2);
	await_held(announced);
	begin_reading(&scene, _i % 2);
	await_done_or_asleep_in(scene.reader, "xrma");
	resume(announced);
	assert_reader_has_the_new_page(&scene);
}

/* The reader has read the old PTE. The whole change then happens before it is cached. */
TEST(a_snapshot_that_an_invalidation_overtakes_is_not_cached, .runs = 2 * CHANGES)
{
	struct scene scene = scene_start();
	int read;

	scene_share(&scene, PEER_CALL(scene.owner, map_for_change, _i / 2), PAGE);
	read = pause_after(scene.reader, "xrma_walk");

	begin_reading(&scene, _i % 2);
	await_held(read);
	PEER_BEGIN(scene.owner, change_page, scene.memory, _i / 2);
	await_done_or_asleep_in(scene.owner, "xrma");
	resume(read);
	assert_reader_has_the_new_page(&scene);
}

static bool copy_matches_old(uint64_t permit)
{
	static char buffer[256];

	memset(buffer, 0, sizeof(buffer));
	return !xrma_read(permit, 0, buffer, sizeof(buffer)) &&
	       pattern_matches(buffer, sizeof(buffer), OLD);
}

/* A first small copy uses the PTE that it has read without caching it. */
TEST(an_invalidation_waits_for_an_uncached_copy)
{
	struct scene scene = scene_start();
	int read;

	scene_share(&scene, PEER_CALL(scene.owner, map_for_change, DISCARD), PAGE);
	read = pause_after(scene.reader, "xrma_walk");

	PEER_BEGIN(scene.reader, copy_matches_old, scene.permit);
	await_held(read);
	PEER_BEGIN(scene.owner, change_page, scene.memory, DISCARD);
	await_done_or_asleep_in(scene.owner, "xrma");
	ck_assert_msg(!peer_is_done(scene.owner), "freed during a copy");
	resume(read);
	peer_result(scene.owner);
	ck_assert(PEER_RESULT(scene.reader, bool));
}

static void fork_and_reap(void)
{
	pid_t child = start_child();

	if (!child)
		_exit(0);
	reap_success(child);
}

/*
 * After a fork() a huge page is read-only. The reader sees that, and is slow to cache it.
 * Meanwhile the writer makes it writable, caches that, checks the entry, and is about to map it.
 */
TEST(a_late_read_only_snapshot_leaves_a_writable_huge_entry_alone)
{
	const size_t length = 16 * PAGE;
	struct peer *writer = racer_start();
	struct scene scene = scene_start();
	uint64_t permit, faults, misses;
	int read, checked;
	char *view;

	scene_share(&scene, PEER_CALL(scene.owner, map_thp, HUGE_PAGE, OLD), HUGE_PAGE);
	permit = PEER_CALL(writer, get_permit, scene.segment, XRMA_GET_WRITE);
	view = PEER_CALL(writer, attach, permit, 0, length, 0);
	PEER_CALL(scene.owner, fork_and_reap);
	read = pause_after(scene.reader, "xrma_walk");
	checked = pause_before(writer, "xrma_arm");

	begin_reading(&scene, true);
	await_held(read);
	PEER_BEGIN(writer, pattern_fill, view, PAGE, OLD);
	await_held(checked);
	resume(read);
	ASSERT_OK(PEER_RESULT(scene.reader, int));
	faults = NODE_COUNTER(FAULTS);
	resume(checked);
	peer_result(writer);

	ck_assert_msg(NODE_COUNTER(FAULTS) == faults, "the checked entry was not mapped");
	ck_assert(PEER_CALL(writer, pattern_matches, view, length, OLD));
	misses = PEER_COUNTER(writer, MISSES);
	ASSERT_OK(PEER_CALL(writer, copy_pattern_to, permit, 0, 1, NEW));
	ck_assert_msg(PEER_COUNTER(writer, MISSES) == misses, "write access lost");
}

static char *map_changed_file(void)
{
	char *page = map_file(memory_file(PAGE, OLD), PAGE, READ_WRITE, MAP_PRIVATE);

	pattern_fill(page, PAGE, NEW);
	return page;
}

/* The reaper takes a private page away, and a fault would bring the file's page in its place. */
TEST(a_reaped_owner_shows_nothing, .runs = 2)
{
	struct scene scene = scene_start();
	int dying, pidfd, result;

	scene_share(&scene, PEER_CALL(scene.owner, map_changed_file), PAGE);
	dying = pause_before(scene.owner, "do_exit");
	ASSERT_SYS(pidfd = (int)syscall(SYS_pidfd_open, scene.owner->pid, 0));

	ASSERT_SYS(kill(scene.owner->pid, SIGKILL));
	await_held(dying);
	ASSERT_SYS(syscall(SYS_process_mrelease, pidfd, 0));
	begin_reading(&scene, _i);
	result = PEER_RESULT(scene.reader, int);
	resume(dying);
	ck_assert_msg(result, "reaped memory was read");
	ck_assert_int_eq(result, _i ? -EIDRM : SIGBUS);
}

/* Returns the descriptor that keeps the notifier registered. */
static int register_notifier(void)
{
	int fd;

	ASSERT_SYS(fd = open(BYSTANDER "watch", O_WRONLY));
	ASSERT_SYS(write(fd, "1", 1));
	return fd;
}

static struct scene scene_with_a_mapped_page(void)
{
	struct scene scene = scene_start();

	scene_share(&scene, PEER_CALL(scene.owner, map_for_change, DISCARD), PAGE);
	ck_assert(PEER_CALL(scene.reader, pattern_matches, scene.view, PAGE, OLD));
	return scene;
}

/* The owner is in the middle of zapping the reader's PTEs, as the reader starts a VM. */
TEST(a_notifier_is_not_registered_during_a_zap)
{
	struct scene scene = scene_with_a_mapped_page();
	uint64_t unpaired = read_number(BYSTANDER "unpaired");
	int zapping = pause_in_invalidation(scene.owner, scene.reader, scene.view);

	PEER_BEGIN(scene.owner, change_page, scene.memory, DISCARD);
	await_held(zapping);
	PEER_BEGIN(scene.reader, register_notifier);
	await_done_or_asleep_in(scene.reader, "mm_take_all_locks");
	resume(zapping);
	peer_result(scene.owner);
	peer_result(scene.reader);
	ck_assert_msg(read_number(BYSTANDER "unpaired") == unpaired, "an end without a start");
}

/* The other order: the registration has the gate, and stalls. */
TEST(an_owner_gives_up_on_a_gate_that_stays_shut)
{
	struct scene scene = scene_with_a_mapped_page();
	int registering = pause_after(scene.reader, "mm_take_all_locks");

	PEER_BEGIN(scene.reader, register_notifier);
	await_held(registering);
	PEER_CALL(scene.owner, change_page, scene.memory, DISCARD);
	resume(registering);
	peer_result(scene.reader);
	ck_assert_uint_eq(PEER_COUNTER(scene.owner, GATE_TIMEOUTS), 1);
	ck_assert(PEER_CALL(scene.reader, all_bytes_are, scene.view, PAGE, 0));
}

/* The reader has cleared its PTE, but a TLB may still have it. The owner has to flush for it. */
TEST(an_owner_does_not_skip_a_peer_that_has_yet_to_flush)
{
	struct scene scene = scene_with_a_mapped_page();
	int zapping = pause_in_invalidation(scene.owner, scene.reader, scene.view);
	int flushing = pause_before(scene.reader, "tlb_finish_mmu");

	PEER_BEGIN(scene.reader, munmap, scene.view, PAGE);
	await_held(flushing);
	PEER_BEGIN(scene.owner, change_page, scene.memory, DISCARD);
	AWAIT(peer_is_done(scene.owner) || is_held(zapping));
	ck_assert_msg(is_held(zapping), "freed before the flush");
	resume(zapping);
	resume(flushing);
	peer_result(scene.owner);
	ASSERT_SYS(PEER_RESULT(scene.reader, int));
}

/* A CPU quota can stop a peer anywhere in a detach, for as long as it likes. */
TEST(a_peer_that_stalls_in_its_detach_holds_up_nobody)
{
	struct scene scene = scene_with_a_mapped_page(), other = scene;
	int detaching = pause_in_invalidation(scene.reader, scene.reader, scene.view);

	other.reader = racer_start();
	scene_share(&other, scene.memory, PAGE);
	PEER_BEGIN(scene.reader, xrma_detach, scene.view);
	await_held(detaching);

	PEER_BEGIN(scene.owner, change_page, scene.memory, DISCARD);
	await_done_or_asleep_in(scene.owner, "xrma");
	ck_assert_msg(peer_is_done(scene.owner), "the owner is held up");
	begin_reading(&other, false);
	assert_reader_has_the_new_page(&other);
	resume(detaching);
	ASSERT_OK(PEER_RESULT(scene.reader, int));
}

static void leave_idle_region(char *memory)
{
	ASSERT_OK(xrma_unpin(pin(memory, PAGE)));
}

/* Else a call that needs the freed memory could still find it pinned. */
TEST(an_unmap_waits_for_whoever_is_unpinning_its_memory)
{
	struct peer *owner = racer_start(), *shrinker = racer_start();
	char *memory = PEER_CALL(owner, map_small, PAGE, OLD);
	int unpinning = pause_before(shrinker, "unpin_user_page");

	PEER_CALL(owner, leave_idle_region, memory);
	PEER_BEGIN(shrinker, run_shrinkers);
	await_held(unpinning);
	PEER_BEGIN(owner, munmap, memory, PAGE);
	await_done_or_asleep_in(owner, "xrma");
	ck_assert_msg(!peer_is_done(owner), "unmapped but pinned");
	resume(unpinning);
	peer_result(shrinker);
	ASSERT_SYS(PEER_RESULT(owner, int));
}
