// SPDX-License-Identifier: MIT
/* The state from which each attempt starts. It avoids libxrma, which never closes the device. */
#include "injection.h"

#define SMALL_LENGTH (4 * PAGE)

static char *map_cold_file(int fd, size_t length)
{
	char *memory = map_file(fd, length, READ_WRITE, MAP_SHARED);

	ASSERT_OK(-posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	close(fd);
	return memory;
}

static char *map_source(enum source source, size_t length)
{
	char *memory;

	switch (source) {
	case RESIDENT:
		return map_pattern(length, PATTERN);
	case UNTOUCHED:
		return map_aligned(length);
	case ZERO_PAGE:
		memory = map_aligned(length);
		touch_pages(memory, length);
		return memory;
	case HUGE:
		return map_thp(length, PATTERN);
	case SWAPPED:
		memory = map_pattern(length, PATTERN);
		swap_out(memory, length);
		return memory;
	case UNTOUCHED_SHMEM:
		return map_shared(length);
	case ON_DISK:
		return map_cold_file(disk_file(length, PATTERN), length);
	}
	abort();
}

bool shows_owners_memory(const struct fixture *fixture, const void *bytes, size_t length)
{
	if (fixture->source == UNTOUCHED || fixture->source == ZERO_PAGE ||
	    fixture->source == UNTOUCHED_SHMEM)
		return all_bytes_are(bytes, length, 0);
	return pattern_matches(bytes, length, PATTERN);
}

void must_ioctl(unsigned long request, union arguments *arguments)
{
	int fd = open_device();

	ASSERT_SYS(ioctl(fd, request, arguments));
	close(fd);
}

void fixture_init(struct fixture *fixture)
{
	fixture->levels = map_shared(sizeof(*fixture->levels));
	fixture->owner = peer_start();
}

/* The owner asks, since the caller may have no device open, and sysfs takes far longer. */
struct levels node_levels(const struct fixture *fixture)
{
	uint64_t *counts = fixture->levels->counts;

	ck_assert_int_gt(PEER_CALL(fixture->owner, xrma_counters, 0, XRMA_COUNTERS_NODE, counts,
				   ARRAY_SIZE(fixture->levels->counts)),
			 0);
	return *fixture->levels;
}

/* The owner keeps its device open. */
static bool only_owner_is_left(const struct fixture *fixture)
{
	const struct levels idle = { .counts[XRMA_COUNTER_PROCESSES] = 1 },
			    now = node_levels(fixture);

	return !memcmp(&now, &idle, sizeof(now));
}

void fixture_set_up(struct fixture *fixture, const struct scenario *scenario)
{
	union arguments arguments;

	fixture->source = scenario->source;
	fixture->length = scenario->source == HUGE ? HUGE_PAGE : SMALL_LENGTH;
	fixture->memory = PEER_CALL(fixture->owner, map_source, fixture->source, fixture->length);
	fixture->segment = PEER_CALL(fixture->owner, make_range, fixture->memory, fixture->length,
				     0600);
	map_over(LOCAL, fixture->length);
	fixture->fd = -1;

	if (scenario->stage >= OPENED)
		ASSERT_SYS(fixture->fd = open(is_xpmem_request(scenario->request) ?
						      XPMEM_DEVICE :
						      XRMA_DEVICE_PATH,
					      O_RDWR));
	if (scenario->stage >= PERMITTED) {
		SET_ARGUMENTS(&arguments, get, .flags = XRMA_GET_WRITE,
			      .segment = fixture->segment);
		must_ioctl(XRMA_IOC_GET, &arguments);
		fixture->permit = arguments.get.out_permit;
	}
	if (scenario->stage >= ATTACHED) {
		SET_ARGUMENTS(&arguments, attach, .flags = XRMA_ATTACH_FIXED,
			      .permit = fixture->permit, .length = fixture->length,
			      .address = (uintptr_t)VIEW);
		must_ioctl(XRMA_IOC_ATTACH, &arguments);
	}
	if (scenario->stage >= READ_ONCE)
		touch_pages(VIEW, fixture->length);
	if (scenario->prepare)
		scenario->prepare(fixture);
}

static void withdraw(uint64_t segment, char *memory, size_t length)
{
	/* Some scenarios have removed it already. */
	xrma_remove(segment);
	ASSERT_SYS(munmap(memory, length));
}

void fixture_tear_down(struct fixture *fixture)
{
	ASSERT_SYS(munmap(VIEW, LOCAL + fixture->length - VIEW));
	close(fixture->fd);
	PEER_CALL(fixture->owner, withdraw, fixture->segment, fixture->memory, fixture->length);

	AWAIT(only_owner_is_left(fixture));
	ASSERT_OK((long)read_field("VmPin", "/proc/self/status"));
}
