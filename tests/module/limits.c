// SPDX-License-Identifier: MIT
/* An unprivileged user cannot exhaust the node. */
#include <sys/resource.h>

#include "helpers/helpers.h"

enum {
	SEGMENT,
	PERMIT,
	PIN,
	OBJECT_KINDS
};

static char page[1];

static int create(int kind, uint64_t segment, uint64_t *id)
{
	if (kind == SEGMENT)
		return xrma_make(page, 1, 0600, 0, id);
	return kind == PERMIT ? xrma_get(segment, 0, id, NULL) : xrma_pin(page, 1, id);
}

static int destroy(int kind, uint64_t id)
{
	if (kind == SEGMENT)
		return xrma_remove(id);
	return kind == PERMIT ? xrma_release(id) : xrma_unpin(id);
}

static uint64_t stated_limit(int kind)
{
	struct xrma_ioc_query limits = query();

	if (kind == SEGMENT)
		return limits.out_max_segments;
	return kind == PERMIT ? limits.out_max_permits : limits.out_max_pins;
}

static void run_into_limit(int kind, uint64_t segment)
{
	uint64_t limit = stated_limit(kind), last = 0, id;

	for (uint64_t i = 0; i < limit; i++)
		ASSERT_OK(create(kind, segment, &last));
	ASSERT_ERROR(create(kind, segment, &id), ENOSPC);
	ASSERT_OK(destroy(kind, last));
	ASSERT_OK(create(kind, segment, &id));
	ASSERT_ERROR(create(kind, segment, &id), ENOSPC);
}

TEST(the_query_states_the_limits_and_they_suit_1024_ranks)
{
	struct xrma_ioc_query limits = query();

#define PARAMETER(name) read_number("/sys/module/xrma/parameters/" name)
	ck_assert_uint_eq(limits.out_max_segments, PARAMETER("max_segments"));
	ck_assert_uint_eq(limits.out_max_permits, PARAMETER("max_permits"));
	ck_assert_uint_eq(limits.out_max_pins, PARAMETER("max_pins"));
	ck_assert_uint_eq(limits.out_max_pinned_regions, PARAMETER("max_pinned_regions"));
	ck_assert_uint_eq(limits.out_max_pinned_bytes, PARAMETER("max_pinned_bytes"));
	ck_assert_uint_eq(limits.out_max_cache_bytes, PARAMETER("max_cache_bytes"));
	/* Each rank may hold a permit to many segments of every other. */
	ck_assert_uint_ge(limits.out_max_segments, 1024);
	ck_assert_uint_ge(limits.out_max_permits, 64 * 1024);
}

TEST(each_process_has_its_own_limit, .runs = OBJECT_KINDS)
{
	static const char *const parameters[] = { "max_segments", "max_permits", "max_pins" };
	uint64_t segment = make_range(page, 1, 0666);

	change_parameter(parameters[_i], 10);
	ck_assert_uint_eq(stated_limit(_i), 10);
	PEER_CALL(peer_start_as(USER_ALICE), run_into_limit, _i, segment);
	PEER_CALL(peer_start_as(USER_ALICE), run_into_limit, _i, segment);
}

TEST(a_second_descriptor_gives_no_second_allowance)
{
	struct xrma_ioc_make make = { sizeof(make), XRMA_MAKE_WHOLE, .mode = 0600 };

	change_parameter("max_segments", 1);
	make_whole(0600);
	ASSERT_ERRNO(ioctl(open_device(), XRMA_IOC_MAKE, &make), ENOSPC);
}

TEST(the_default_limits_can_be_reached, .runs = OBJECT_KINDS, .tags = "heavy", .timeout = 600)
{
	struct peer *user = peer_start_as(USER_ALICE);

	PEER_CALL(user, run_into_limit, _i, make_range(page, 1, 0666));
	peer_kill(user);
}

TEST(attachments_end_at_the_limit_on_mappings)
{
	uint64_t permit = get_permit(make_whole(0600), 0), count = 0;
	void *view;
	int error;

	change_setting("/proc/sys/vm/max_map_count", "300");
	while (!(error = xrma_attach(permit, (uintptr_t)page, 1, 0, &view)) && count <= 300)
		count++;
	ASSERT_ERROR(error, ENOMEM);
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), count);
	ASSERT_OK(xrma_release(permit));
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 0);
}

TEST(an_attachment_counts_against_the_limit_on_address_space)
{
	const struct rlimit limit = { 4 * GIB, 4 * GIB };
	uint64_t permit = get_permit(make_whole(0600), 0);
	void *view;

	ASSERT_SYS(setrlimit(RLIMIT_AS, &limit));
	ASSERT_ERROR(xrma_attach(permit, 0, 8 * GIB, 0, &view), ENOMEM);
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 0);
}

/* A cgroup's figure runs ahead by up to 64 pages for each CPU. */
static void assert_charged(const char *cgroup, uint64_t before, uint64_t bytes)
{
	uint64_t slack = 64 * PAGE * sysconf(_SC_NPROCESSORS_ONLN);

	ck_assert_uint_gt(bytes, slack);
	ck_assert_uint_ge(read_number("%s/memory.current", cgroup) + slack, before + bytes);
}

TEST(objects_are_charged_to_the_cgroup, .runs = OBJECT_KINDS, .tags = "heavy")
{
	/* None can be smaller than an id, a range and a node of a tree. */
	enum {
		COUNT = 50000,
		LEAST_SIZE = 48
	};
	const char *cgroup = enter_cgroup("objects");
	uint64_t segment = make_range(page, 1, 0600), id;
	uint64_t before = read_number("%s/memory.current", cgroup);

	for (int i = 0; i < COUNT; i++)
		ASSERT_OK(create(_i, segment, &id));
	assert_charged(cgroup, before, (uint64_t)COUNT * LEAST_SIZE);
}

/* One page in each 2 MiB is the dearest way to use the cache. They all share the zero page. */
static char *map_sparse(size_t count)
{
	char *memory = map_aligned(count * HUGE_PAGE);

	ASSERT_SYS(madvise(memory, count * HUGE_PAGE, MADV_NOHUGEPAGE));
	for (size_t i = 0; i < count; i++)
		touch_pages(memory + i * HUGE_PAGE, 1);
	return memory;
}

TEST(the_translation_cache_is_charged_to_a_cgroup)
{
	enum {
		COUNT = 1024
	};
	const char *cgroup = enter_cgroup("cache");
	uint64_t permit = get_permit(make_range(map_sparse(COUNT), COUNT * HUGE_PAGE, 0600), 0);
	uint64_t before = read_number("%s/memory.current", cgroup);
	char byte;

	for (size_t i = 0; i < COUNT; i++)
		ASSERT_OK(xrma_read(permit, i * HUGE_PAGE, &byte, 1));
	assert_charged(cgroup, before, OWN_COUNTER(CACHE_BYTES));
}

TEST(what_a_background_repair_caches_is_charged_to_the_owners_cgroup)
{
	enum {
		COUNT = 1024
	};
	const char *cgroup = enter_cgroup("repair");
	char *memory = map_sparse(COUNT);
	uint64_t before;

	for (size_t i = 0; i < COUNT; i++)
		pin(memory + i * HUGE_PAGE, PAGE);
	ASSERT_SYS(mprotect(memory, COUNT * HUGE_PAGE, PROT_NONE));
	await_own_counter(XRMA_COUNTER_CACHE_BYTES, 0);
	before = read_number("%s/memory.current", cgroup);
	ASSERT_SYS(mprotect(memory, COUNT * HUGE_PAGE, PROT_READ));
	AWAIT(OWN_COUNTER(CACHE_BYTES) >= COUNT * PAGE);
	assert_charged(cgroup, before, COUNT * PAGE);
}

static void hoard(uint64_t segment)
{
	const char *cgroup = enter_cgroup("hoard");

	ASSERT_OK(write_text("3M", "%s/memory.max", cgroup));
	become_user(USER_ALICE, USER_ALICE);
	while (!try_get(segment, 0))
		;
	_exit(try_get(segment, 0) == -ENOSPC);
}

TEST(a_cgroups_limit_stops_a_hoarder_before_the_modules_does, .tags = "heavy")
{
	struct peer *peer = peer_start();
	int status;

	PEER_BEGIN(peer, hoard, make_range(page, 1, 0666));
	ASSERT_SYS(waitpid(peer->pid, &status, 0));
	ck_assert_msg(!status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL), "status %#x",
		      status);
}

TEST(a_hundred_thousand_buffers_stay_within_the_bounds, .tags = "heavy", .timeout = 900)
{
	enum {
		COUNT = 100000
	};
	const size_t stride = 16 * PAGE, bound = MIB;
	char *memory = map_aligned(COUNT * stride), byte;
	uint64_t permit = get_permit(make_range(memory, COUNT * stride, 0600), 0);
	uint64_t regions = query().out_max_pinned_regions;

	/* Read-only, so that the buffers cost the guest page tables alone. */
	ASSERT_SYS(madvise(memory, COUNT * stride, MADV_NOHUGEPAGE));
	ASSERT_SYS(mprotect(memory, COUNT * stride, PROT_READ));
	change_parameter("max_cache_bytes", bound);
	for (size_t i = 0; i < COUNT; i++) {
		ASSERT_OK(xrma_unpin(pin(memory + i * stride, 1)));
		ASSERT_OK(xrma_read(permit, i * stride, &byte, 1));
		if (i % 1000 == 999) {
			ck_assert_uint_le(OWN_COUNTER(PINNED_REGIONS), regions);
			ck_assert_uint_le(OWN_COUNTER(CACHE_BYTES), bound);
		}
	}
	ck_assert_uint_eq(OWN_COUNTER(PIN_MISSES), COUNT);
	ck_assert_uint_ge(OWN_COUNTER(PIN_EVICTIONS), COUNT - regions);
	ck_assert_uint_gt(OWN_COUNTER(EVICTIONS), 0);
}

#define LONG_COPY (2 * GIB + 3 * PIECE)
#define PIECE (8 * MIB)

/* One small file over and over, but with a page of its own at the end of each piece */
static char *map_long(unsigned int seed)
{
	char *memory = map_aligned(LONG_COPY);
	int fd = memory_file(PIECE, seed);

	for (size_t at = 0; at < LONG_COPY; at += PIECE) {
		ASSERT_SYS(
			mmap(memory + at, PIECE - PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0));
		pattern_fill_from(memory + at + PIECE - PAGE, PAGE, seed, at);
	}
	return memory;
}

TEST(a_copy_of_more_than_2_gib_is_complete, .tags = "heavy", .timeout = 900)
{
	struct peer *owner = peer_start();
	char *memory = PEER_CALL(owner, map_long, 1), *buffer = map_long(2);
	uint64_t permit = get_permit(PEER_CALL(owner, make_range, memory, LONG_COPY, 0600), 0);
	struct xrma_copy_vec vec = { (uintptr_t)buffer, 0, LONG_COPY };
	uint64_t copied;

	ASSERT_OK(xrma_copy(permit, &vec, 1, 0, &copied));
	ck_assert_uint_eq(copied, LONG_COPY);
	ck_assert(pattern_matches(buffer, PIECE - PAGE, 1));
	for (size_t at = 0; at < LONG_COPY; at += PIECE)
		ck_assert(pattern_matches_from(buffer + at + PIECE - PAGE, PAGE, 1, at));
}

/* Two tebibytes: it cannot end by itself before the test's time is up. */
static int copy_endlessly(uint64_t segment)
{
	static struct xrma_copy_vec vecs[1024];
	uintptr_t buffer = (uintptr_t)map_long(2);

	for (size_t i = 0; i < ARRAY_SIZE(vecs); i++)
		vecs[i] = (struct xrma_copy_vec){ buffer, 0, LONG_COPY };
	return xrma_copy(get_permit(segment, 0), vecs, ARRAY_SIZE(vecs), 0, NULL);
}

TEST(a_long_copy_holds_up_neither_a_kill_nor_the_owner, .runs = 2)
{
	struct peer *peer = peer_start();
	char *memory = map_long(1);
	uint64_t segment = make_range(memory, LONG_COPY, 0600);

	PEER_BEGIN(peer, copy_endlessly, segment);
	AWAIT(OWN_COUNTER(CACHE_BYTES));
	ASSERT_SYS(madvise(memory, LONG_COPY, MADV_DONTNEED));
	if (_i) {
		ASSERT_OK(xrma_remove(segment));
		ASSERT_ERROR(PEER_RESULT(peer, int), EIDRM);
	}
	peer_kill(peer);
}

static int prefault_endlessly(uint64_t segment)
{
	return xrma_prefault(attach(get_permit(segment, 0), 0, 512 * GIB, 0), 512 * GIB, 0);
}

TEST(a_long_prefault_can_be_killed)
{
	struct peer *peer = peer_start();
	char *memory = map_anonymous(512 * GIB);

	ASSERT_SYS(madvise(memory, 512 * GIB, MADV_NOHUGEPAGE));
	PEER_BEGIN(peer, prefault_endlessly, make_range(memory, 512 * GIB, 0600));
	AWAIT(OWN_COUNTER(CACHE_BYTES));
	peer_kill(peer);
	ck_assert_uint_eq(resident_pages(memory + 256 * GIB, PAGE), 0);
}
