// SPDX-License-Identifier: MIT
/*
 * The owner's memory changes between one transparent huge page and small pages. Only its start is
 * used, since a huge page can be 512 MiB: where there is no room for one, little is allocated.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "selftest.h"
#include "system.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define PAGES 64
#define HOLE_PAGE 5

static void share_a_huge_range(void)
{
	size_t size = strtoul(first_line(THP_DIRECTORY "/hpage_pmd_size").chars, NULL, 10);

	if (!size)
		skip("the kernel has no transparent huge pages, or /sys is not mounted");
	share_buffer(size, PAGES * page_size(), size);
	now_checking("before any change");
}

/* In the owner */
static bool buffer_is_huge(void)
{
	static const char field[] = "\nAnonHugePages:";
	char *mappings = read_file("/proc/self/smaps"), *found;
	char start[32];
	bool huge;

	snprintf(start, sizeof(start), "\n%08" PRIxPTR "-", (uintptr_t)buffer->memory);
	found = mappings ? strstr(mappings, start) : NULL;
	found = found ? strstr(found, field) : NULL;
	if (!found)
		skip("/proc/self/smaps does not show which pages are huge");
	huge = strtoul(found + strlen(field), NULL, 10) > 0;
	free(mappings);
	return huge;
}

static void advise(size_t offset, size_t length, int advice)
{
	require_system(madvise(buffer->memory + offset, length, advice), "madvise()");
}

static void owner_gets_a_huge_page(void)
{
	advise(0, buffer->mapped, MADV_HUGEPAGE);
	owner_writes();
	if (!buffer_is_huge())
		skip("the kernel gave no huge page of %s: they are turned off, or none is free",
		     size_text(buffer->mapped).chars);
}

/* MADV_FREE of a part splits the page itself, and MADV_DONTNEED at least its mapping. */
static void owner_splits(void)
{
	/* Or khugepaged could undo the split. */
	advise(0, buffer->mapped, MADV_NOHUGEPAGE);
	advise(HOLE_PAGE * page_size(), page_size(), MADV_FREE);
	advise(HOLE_PAGE * page_size(), page_size(), MADV_DONTNEED);
	if (buffer_is_huge())
		skip("the kernel did not split the huge page");
}

void check_huge_split(void)
{
	size_t hole = HOLE_PAGE * page_size();

	share_a_huge_range();
	run_in(&buffer->owner, owner_gets_a_huge_page);
	expect_coherence();

	now_checking("after the split");
	run_in(&buffer->owner, owner_splits);
	peer_expects(0, hole, buffer->generation);
	peer_expects(hole, hole + page_size(), 0);
	peer_expects(hole + page_size(), buffer->used, buffer->generation);
	expect_coherence();
}

/* A kernel without MADV_COLLAPSE leaves it to khugepaged, which may not come in time. */
static void owner_collapses(void)
{
	int64_t since = nanoseconds_now();

	advise(0, buffer->mapped, MADV_HUGEPAGE);
	while (madvise(buffer->memory, buffer->mapped, MADV_COLLAPSE) && !buffer_is_huge())
		if (!keep_waiting(since))
			skip("neither MADV_COLLAPSE nor khugepaged made a huge page of %s in time",
			     size_text(buffer->mapped).chars);
}

void check_huge_collapse(void)
{
	share_a_huge_range();
	expect_coherence();

	now_checking("after the collapse");
	run_in(&buffer->owner, owner_collapses);
	peer_expects(0, buffer->used, buffer->generation);
	expect_coherence();
}
