// SPDX-License-Identifier: MIT
/* What a worker does to its memory between calls. Most of these may fail, and often do. */
#include <poll.h>
#include <sys/syscall.h>

#include "fuzz.h"

#define SYSTEM_CALL(name, ...) SYSTEM_CALL_WITH(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_WITH(number, a, b, c, d, e, f, ...) unlucky_syscall(number, a, b, c, d, e, f)

/* A whole attachment, a part of one, or whatever is at some pages */
static struct object target(void)
{
	struct object range = pool_pick(&mine.attachments);

	if (!in_playground(range) || range.length > PLAYGROUND_SIZE || one_in(3))
		return random_pages();
	if (one_in(4)) {
		range = random_part(range);
		range.start -= range.start % PAGE;
	}
	return range;
}

static int random_protection(void)
{
	return one_in(3) ? (int)roll(8) : READ_WRITE;
}

static int random_sharing(void)
{
	return one_in(2) ? MAP_SHARED : MAP_PRIVATE;
}

static void map_memory(void)
{
	struct object range = target();

	SYSTEM_CALL(mmap, range.start, range.length, random_protection(),
		    (one_in(4) ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (range.length >= HUGE_PAGE)
		SYSTEM_CALL(madvise, range.start, range.length, MADV_HUGEPAGE);
}

/* The file may end before the mapping does. */
static void map_some_file(void)
{
	struct object range = target();
	int file = one_in(4) ? open(DISK, O_TMPFILE | O_RDWR, 0600) : memfd_create("fuzz", 0);

	ASSERT_SYS(ftruncate(file, one_in(3) ? roll(range.length + 1) : range.length));
	SYSTEM_CALL(mmap, range.start, range.length, random_protection(),
		    random_sharing() | MAP_FIXED, file, 0);
	close(file);
}

static void map_device(void)
{
	if (SYSTEM_CALL(mmap, 0, PAGE, random_protection(), random_sharing(),
			one_in(2) ? mine.xrma_fd : mine.xpmem_fd, roll(4) * PAGE) >= 0)
		violation("breach", "the device itself can be mapped");
}

static void unmap_memory(void)
{
	struct object range = target();

	SYSTEM_CALL(munmap, range.start, range.length);
}

/* An old length of 0 asks for a second mapping of the same pages. */
static void remap(void)
{
	static const int ways[] = { 0, MREMAP_MAYMOVE | MREMAP_FIXED, MREMAP_MAYMOVE | MREMAP_FIXED,
				    MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP };
	struct object from = target(), to = random_pages();

	if (!one_in(4))
		to.length = from.length;
	if (SYSTEM_CALL(mremap, from.start, one_in(12) ? 0 : from.length, to.length, PICK(ways),
			to.start) == (long)to.start)
		pool_add(&mine.attachments, to);
}

static void remap_pages(void)
{
	struct object range = target();

	SYSTEM_CALL(remap_file_pages, range.start, range.length, 0, roll(4), 0);
}

static void change_protection(void)
{
	struct object range = target();

	SYSTEM_CALL(mprotect, range.start, range.length, random_protection());
}

static void give_advice(void)
{
	static const int advice[] = {
		MADV_DONTNEED,	 MADV_FREE,	     MADV_REMOVE,	  MADV_PAGEOUT,
		MADV_COLD,	 MADV_WILLNEED,	     MADV_DOFORK,	  MADV_DONTFORK,
		MADV_WIPEONFORK, MADV_HUGEPAGE,	     MADV_NOHUGEPAGE,	  MADV_DODUMP,
		MADV_RANDOM,	 MADV_POPULATE_READ, MADV_POPULATE_WRITE, MADV_MERGEABLE,
	};
	struct object range = target();

	SYSTEM_CALL(madvise, range.start, range.length, PICK(advice));
}

static void lock_memory(void)
{
	struct object range = target();

	SYSTEM_CALL(mlock, range.start, range.length);
	SYSTEM_CALL(munlock, range.start, range.length);
}

/* Outside the playground an old address may be anything by now, so it is only read. */
static void touch(void)
{
	struct object range = one_in(4) ? random_bytes() :
					  random_part(pool_pick(&mine.attachments));
	char *byte = (char *)(uintptr_t)range.start;

	if (in_playground(range) && one_in(2))
		try_store(byte, dice_bits());
	else
		try_load(byte);
}

static void poll_devices(void)
{
	struct pollfd devices[] = { { mine.xrma_fd, POLLIN, 0 }, { mine.xpmem_fd, POLLIN, 0 } };

	ASSERT_SYS(poll(devices, ARRAY_SIZE(devices), 0));
	if ((devices[0].revents | devices[1].revents) & ~POLLIN)
		violation("wrong result", "poll() gave %#x",
			  devices[0].revents | devices[1].revents);
}

static void open_and_close(void)
{
	long fd = SYSTEM_CALL(openat, AT_FDCWD, (long)(one_in(2) ? XRMA_DEVICE_PATH : XPMEM_DEVICE),
			      O_RDWR);

	if (fd >= 0)
		close(fd);
}

static const struct {
	const char *name;
	unsigned int weight;
	void (*make)(void);
} moves[] = {
	{ "load or store", 150, touch },
	{ "mmap", 40, map_memory },
	{ "mmap of a file", 10, map_some_file },
	{ "mmap of a device", 2, map_device },
	{ "munmap", 8, unmap_memory },
	{ "mremap", 30, remap },
	{ "remap_file_pages", 4, remap_pages },
	{ "mprotect", 30, change_protection },
	{ "madvise", 30, give_advice },
	{ "mlock", 4, lock_memory },
	{ "poll", 4, poll_devices },
	{ "open and close", 4, open_and_close },
	{ "fork", 1, fork_and_play },
};

_Static_assert(ARRAY_SIZE(moves) <= MOST_KINDS, "the board counts each move");

const char *memory_move_name(size_t index)
{
	return index < ARRAY_SIZE(moves) ? moves[index].name : NULL;
}

void make_random_move(void)
{
	size_t move = PICK_WEIGHTED(moves);

	moves[move].make();
	board->moves[move]++;
}

/* An attachment cannot be split, so this covers the longest that could be there. */
void furnish_playground(void)
{
	ASSERT_SYS(munmap((void *)(PLAYGROUND - 2 * LONGEST), 4 * LONGEST));
	map_over((void *)PLAYGROUND, PLAYGROUND_SIZE);
	if (one_in(4))
		ASSERT_SYS(madvise((void *)PLAYGROUND, PLAYGROUND_SIZE, MADV_HUGEPAGE));
}
