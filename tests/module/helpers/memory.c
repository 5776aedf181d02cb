// SPDX-License-Identifier: MIT
#include <linux/kernel-page-flags.h>

#include "helpers.h"

/* Documentation/admin-guide/mm/pagemap.rst */
#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_FRAME ((1ULL << 55) - 1)

size_t huge_page_size(void)
{
	static size_t size;

	if (!size)
		size = read_number(THP_SETTINGS "hpage_pmd_size");
	return size;
}

/* The rest of the reservation stays inaccessible, so the kernel merges the range with nothing. */
char *map_aligned(size_t length)
{
	char *room, *memory;

	ASSERT_SYS(room = mmap(NULL, length + HUGE_PAGE + PAGE, PROT_NONE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
	memory = room + HUGE_PAGE - (uintptr_t)room % HUGE_PAGE;
	ASSERT_SYS(mprotect(memory, length, READ_WRITE));
	return memory;
}

char *map_small(size_t length, unsigned int seed)
{
	char *memory = map_aligned(length);

	ASSERT_SYS(madvise(memory, length, MADV_NOHUGEPAGE));
	pattern_fill(memory, length, seed);
	return memory;
}

char *map_thp(size_t length, unsigned int seed)
{
	char *memory = map_aligned(length);

	ASSERT_SYS(madvise(memory, length, MADV_HUGEPAGE));
	pattern_fill(memory, length, seed);
	for (size_t at = 0; at < length; at += HUGE_PAGE)
		ck_assert_msg(is_thp(memory + at), "the kernel gave no transparent huge page");
	return memory;
}

char *map_hugetlb_of(size_t page_size, size_t length, int sharing, unsigned int seed)
{
	int size_flag = __builtin_ctzl(page_size) << MAP_HUGE_SHIFT;
	char pool[128], *memory;

	snprintf(pool, sizeof(pool), "/sys/kernel/mm/hugepages/hugepages-%zukB/nr_hugepages",
		 page_size / KIB);
	change_setting(pool, "8");
	ASSERT_SYS(memory = mmap(NULL, length, READ_WRITE,
				 sharing | MAP_ANONYMOUS | MAP_HUGETLB | size_flag, -1, 0));
	pattern_fill(memory, length, seed);
	return memory;
}

char *map_hugetlb(size_t length, int sharing, unsigned int seed)
{
	return map_hugetlb_of(HUGE_PAGE, length, sharing, seed);
}

char *map_file(int fd, size_t length, int protection, int sharing)
{
	char *memory;

	ASSERT_SYS(memory = mmap(NULL, length, protection, sharing, fd, 0));
	return memory;
}

void map_over(void *address, size_t length)
{
	ASSERT_SYS(
		mmap(address, length, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

/* Far below where mmap() places things, so the hole stays one. */
char *find_hole(size_t length)
{
	static uintptr_t next = 64 * GIB;
	char *hole = (char *)next;

	next += (length / GIB + 2) * GIB;
	ck_assert(!is_mapped(hole));
	return hole;
}

static int fill_file(int fd, size_t length, unsigned int seed)
{
	char *contents = map_pattern(length, seed);

	ck_assert_int_eq(write(fd, contents, length), length);
	ASSERT_SYS(fsync(fd));
	munmap(contents, length);
	return fd;
}

int memory_file(size_t length, unsigned int seed)
{
	int fd;

	ASSERT_SYS(fd = memfd_create("test", MFD_ALLOW_SEALING));
	return fill_file(fd, length, seed);
}

int disk_file(size_t length, unsigned int seed)
{
	int fd;

	ASSERT_SYS(fd = open(DISK, O_TMPFILE | O_RDWR, 0600));
	return fill_file(fd, length, seed);
}

bool disk_matches(int fd, size_t length, unsigned int seed)
{
	char *buffer = map_anonymous(length);
	bool matches;

	ASSERT_SYS(fsync(fd));
	ASSERT_SYS(fcntl(fd, F_SETFL, O_DIRECT));
	ck_assert_int_eq(pread(fd, buffer, length, 0), length);
	ASSERT_SYS(fcntl(fd, F_SETFL, 0));
	matches = pattern_matches(buffer, length, seed);
	munmap(buffer, length);
	return matches;
}

static char *page_of(const void *address)
{
	return (char *)address - (uintptr_t)address % PAGE;
}

bool is_mapped(const void *address)
{
	return !msync(page_of(address), PAGE, MS_ASYNC);
}

static void read_entries(const char *path, uint64_t first, uint64_t *entries, size_t count)
{
	ssize_t size = (ssize_t)(count * sizeof(*entries));
	int fd;

	ASSERT_SYS(fd = open(path, O_RDONLY));
	if (pread(fd, entries, size, (off_t)(first * sizeof(*entries))) != size)
		ck_abort_msg("cannot read %s", path);
	close(fd);
}

uint64_t page_frame(const void *address)
{
	uint64_t entry;

	read_entries("/proc/self/pagemap", (uintptr_t)address / PAGE, &entry, 1);
	return entry & PAGEMAP_PRESENT ? entry & PAGEMAP_FRAME : 0;
}

static size_t count_pages(const void *address, size_t length, uint64_t flag)
{
	size_t pages = length / PAGE, count = 0;
	uint64_t *entries = calloc(pages, sizeof(*entries));

	read_entries("/proc/self/pagemap", (uintptr_t)address / PAGE, entries, pages);
	for (size_t i = 0; i < pages; i++)
		count += !!(entries[i] & flag);
	free(entries);
	return count;
}

size_t resident_pages(const void *address, size_t length)
{
	return count_pages(address, length, PAGEMAP_PRESENT);
}

size_t swapped_pages(const void *address, size_t length)
{
	return count_pages(address, length, PAGEMAP_SWAPPED);
}

bool is_thp(const void *address)
{
	uint64_t flags;

	read_entries("/proc/kpageflags", page_frame(address), &flags, 1);
	return flags & 1ULL << KPF_THP;
}

void page_out(void *address, size_t length)
{
	/* Reclaim skips pages that still wait in another CPU's batch; this drains them all. */
	write_text("1", "/proc/sys/vm/compact_memory");
	ASSERT_SYS(madvise(address, length, MADV_PAGEOUT));
}

void swap_out(void *address, size_t length)
{
	ASSERT_SYS(madvise(address, length, MADV_PAGEOUT));
	AWAIT(swapped_pages(address, length) == length / PAGE ||
	      (page_out(address, length), false));
}

void touch_pages(const char *address, size_t length)
{
	for (size_t at = 0, step = PAGE; at < length; at += step)
		(void)*(const volatile char *)(address + at);
}

void run_shrinkers(void)
{
	ASSERT_OK(write_text("2", "/proc/sys/vm/drop_caches"));
}
