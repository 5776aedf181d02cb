// SPDX-License-Identifier: MIT
/* The memory that a rank exports. Every zone reads as zeros when it is new. */
#include "stress.h"

/* One huge page: the stress test runs on x86-64 only. */
#define HUGE_ZONE (2 * MIB)
#define SMALL_ZONE (256 * KIB)
/* The small zones lie on both sides of a boundary between page tables. */
#define SMALL_ZONE_AT(n) (6 * MIB + (n)*SMALL_ZONE - 3 * SMALL_ZONE / 2)

static struct {
	const char *name;
	size_t offset;
	size_t length;
	int flags;
	int file;
} zones[ZONES] = {
	[ZONE_THP] = { "THP", 0, HUGE_ZONE, MAP_PRIVATE | MAP_ANONYMOUS, -1 },
	[ZONE_HUGETLB] = { "hugetlb", HUGE_ZONE, HUGE_ZONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1 },
	[ZONE_SMALL] = { "anonymous", SMALL_ZONE_AT(1), SMALL_ZONE, MAP_PRIVATE | MAP_ANONYMOUS,
			 -1 },
	[ZONE_SHMEM] = { "shmem", SMALL_ZONE_AT(0), SMALL_ZONE, MAP_SHARED, -1 },
	[ZONE_DISK] = { "disk", SMALL_ZONE_AT(2), SMALL_ZONE, MAP_SHARED, -1 },
	[ZONE_PRIVATE_FILE] = { "private file", SMALL_ZONE_AT(3), SMALL_ZONE, MAP_PRIVATE, -1 },
};

const char *zone_name(enum zone zone)
{
	return zones[zone].name;
}

int zone_file(enum zone zone)
{
	return zones[zone].file;
}

bool zone_is_shared(enum zone zone)
{
	return zones[zone].flags & MAP_SHARED;
}

struct stretch whole_zone(enum zone zone)
{
	return (struct stretch){ zone, 0, SPOTS };
}

struct stretch random_stretch(enum zone zone)
{
	unsigned int count = 1 + roll(SPOTS / 2);

	if (zone == ZONE_HUGETLB || one_in(zone == ZONE_THP ? 2 : 6))
		return whole_zone(zone);
	return (struct stretch){ zone, roll(SPOTS - count + 1), count };
}

size_t stretch_length(struct stretch stretch)
{
	return stretch.count * (zones[stretch.zone].length / SPOTS);
}

off_t stretch_file_offset(struct stretch stretch)
{
	return stretch.first * (zones[stretch.zone].length / SPOTS);
}

size_t stretch_offset(struct stretch stretch)
{
	return zones[stretch.zone].offset + stretch_file_offset(stretch);
}

void arena_map(struct stretch stretch)
{
	int file = zone_file(stretch.zone);

	ASSERT_SYS(mmap(stretch_start(stretch), stretch_length(stretch), READ_WRITE,
			zones[stretch.zone].flags | MAP_FIXED, file,
			file < 0 ? 0 : stretch_file_offset(stretch)));
	if (stretch.zone == ZONE_THP)
		ASSERT_SYS(madvise(stretch_start(stretch), stretch_length(stretch), MADV_HUGEPAGE));
}

void arena_create(void)
{
	ASSERT_SYS(zones[ZONE_SHMEM].file = memfd_create("shared", 0));
	ASSERT_SYS(zones[ZONE_PRIVATE_FILE].file = memfd_create("private", 0));
	ASSERT_SYS(zones[ZONE_DISK].file = open(DISK, O_TMPFILE | O_RDWR, 0600));
	for (enum zone zone = 0; zone < ZONES; zone++) {
		if (zone_file(zone) >= 0)
			ASSERT_SYS(ftruncate(zone_file(zone), zones[zone].length));
		arena_map(whole_zone(zone));
	}
}
