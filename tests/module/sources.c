// SPDX-License-Identifier: MIT
/* Every kind of memory that an owner can have */
#include <sys/auxv.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "helpers/helpers.h"

#define LENGTH (32 * PAGE)

static void assert_shareable(struct peer *peer, void *memory, size_t length)
{
	struct share share;

	pattern_fill(memory, length, 1);
	share = share_with(peer, memory, length);
	ASSERT_PEER_SEES(&share, 1);
	ASSERT_COHERENT(&share, 2);
}

TEST(heap)
{
	assert_shareable(peer_start(), malloc(50000), 50000);
}

TEST(stack)
{
	char buffer[50000];

	assert_shareable(peer_start(), buffer, sizeof(buffer));
}

TEST(data_and_bss)
{
	static char data[20000] = { 1 }, bss[20000];

	assert_shareable(peer_start(), data, sizeof(data));
	assert_shareable(peer_start(), bss, sizeof(bss));
}

TEST(read_only_data_through_a_writable_permit)
{
	static const char text[] = "read-only data";
	struct share share = share_with(peer_start(), (void *)text, sizeof(text));

	ck_assert_int_eq(PEER_CALL(share.peer, strcmp, share.view, text), 0);
	ck_assert_int_eq(PEER_CALL(share.peer, try_store, share.view, 0), SIGBUS);
	ck_assert_int_eq(PEER_CALL(share.peer, strcmp, share.view, text), 0);
}

/* Loads find the zero page, which a store must never reach. */
TEST(untouched_memory, .runs = 2)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(HUGE_PAGE), HUGE_PAGE);

	ASSERT_SYS(madvise(share.memory, HUGE_PAGE, _i ? MADV_HUGEPAGE : MADV_NOHUGEPAGE));
	ck_assert(PEER_CALL(peer, all_bytes_are, share.view, HUGE_PAGE, 0));
	PEER_CALL(peer, pattern_fill, share.view, LENGTH, 1);
	ck_assert(pattern_matches(share.memory, LENGTH, 1));
	ck_assert(all_bytes_are(share.memory + LENGTH, HUGE_PAGE - LENGTH, 0));
	ASSERT_COHERENT(&share, 2);
}

TEST(shared_anonymous_memory)
{
	struct peer *peer = peer_start();

	assert_shareable(peer, map_shared(LENGTH), LENGTH);
}

TEST(system_v_shared_memory)
{
	struct peer *peer = peer_start();
	int id = shmget(IPC_PRIVATE, LENGTH, 0600);
	void *memory;

	ASSERT_SYS(memory = shmat(id, NULL, 0));
	ASSERT_SYS(shmctl(id, IPC_RMID, NULL));
	assert_shareable(peer, memory, LENGTH);
}

TEST(a_shared_file_mapping_carries_stores_to_the_file, .runs = 2)
{
	struct peer *peer = peer_start();
	int fd = _i ? disk_file(LENGTH, 1) : memory_file(LENGTH, 1);
	struct share share = share_with(peer, map_file(fd, LENGTH, READ_WRITE, MAP_SHARED), LENGTH);

	ASSERT_PEER_SEES(&share, 1);
	ASSERT_COHERENT(&share, 2);
	ck_assert(pattern_matches(map_file(fd, LENGTH, PROT_READ, MAP_SHARED), LENGTH, 2));
}

TEST(a_private_file_mapping_keeps_stores_from_the_file, .runs = 2)
{
	struct peer *peer = peer_start();
	int fd = _i ? disk_file(LENGTH, 1) : memory_file(LENGTH, 1);
	struct share share = share_with(peer, map_file(fd, LENGTH, READ_WRITE, MAP_PRIVATE),
					LENGTH);

	ASSERT_PEER_SEES(&share, 1);
	PEER_CALL(peer, pattern_fill, share.view, LENGTH, 2);
	ck_assert(pattern_matches(share.memory, LENGTH, 2));
	ck_assert(pattern_matches(map_file(fd, LENGTH, PROT_READ, MAP_SHARED), LENGTH, 1));
}

TEST(a_file_that_has_to_be_read_from_disk)
{
	struct peer *peer = peer_start();
	int fd = disk_file(LENGTH, 1);
	struct share share = share_with(peer, map_file(fd, LENGTH, PROT_READ, MAP_SHARED), LENGTH);
	unsigned char cached;

	AWAIT(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) &&
	      !mincore(share.memory, PAGE, &cached) && !(cached & 1));
	ASSERT_PEER_SEES(&share, 1);
}

TEST(transparent_huge_pages_stay_huge)
{
	struct peer *peer = peer_start();
	char *memory = map_thp(2 * HUGE_PAGE, 1);

	assert_shareable(peer, memory, 2 * HUGE_PAGE);
	assert_shareable(peer, memory + HUGE_PAGE - 3 * PAGE - 1, LENGTH);
	ck_assert(is_thp(memory) && is_thp(memory + HUGE_PAGE));
}

TEST(huge_pages_of_shared_memory, .tags = "huge-tmpfs")
{
	struct peer *peer = peer_start();
	char *memory = map_aligned(HUGE_PAGE);

	change_setting("/sys/kernel/mm/transparent_hugepage/shmem_enabled", "always");
	ASSERT_SYS(
		mmap(memory, HUGE_PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	assert_shareable(peer, memory, HUGE_PAGE);
	ck_assert(is_thp(memory));
}

TEST(hugetlb_pages, .runs = 2)
{
	struct peer *peer = peer_start();
	char *memory = map_hugetlb(2 * HUGE_PAGE, _i ? MAP_SHARED : MAP_PRIVATE, 1);

	assert_shareable(peer, memory + HUGE_PAGE - 3 * PAGE - 1, LENGTH);
	assert_shareable(peer, memory, 2 * HUGE_PAGE);
}

TEST(untouched_hugetlb_pages)
{
	struct peer *peer = peer_start();
	char *memory = map_hugetlb(HUGE_PAGE, MAP_SHARED, 1);
	struct share share = share_with(peer, memory, HUGE_PAGE);

	ASSERT_PEER_SEES(&share, 1);
	ASSERT_SYS(madvise(memory, HUGE_PAGE, MADV_REMOVE));
	ck_assert(PEER_CALL(peer, all_bytes_are, share.view, HUGE_PAGE, 0));
	ASSERT_COHERENT(&share, 2);
}

/* One fault's window meets all of these, and each page has to get its own treatment. */
TEST(one_attachment_over_many_kinds_and_holes)
{
	struct peer *peer = peer_start();
	char *memory = map_small(6 * PAGE, 1);
	struct share share = share_with(peer, memory, 6 * PAGE);
	const int loads[] = { 0, SIGBUS, 0, SIGBUS, 0, 0 };
	const int stores[] = { 0, SIGBUS, SIGBUS, SIGBUS, 0, 0 };

	ASSERT_SYS(munmap(memory + PAGE, PAGE));
	ASSERT_SYS(mprotect(memory + 2 * PAGE, PAGE, PROT_READ));
	ASSERT_SYS(mprotect(memory + 3 * PAGE, PAGE, PROT_NONE));
	ASSERT_SYS(mmap(memory + 4 * PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED,
			disk_file(PAGE, 2), 0));
	for (size_t page = 0; page < 6; page++) {
		ck_assert_int_eq(PEER_CALL(peer, try_load, share.view + page * PAGE), loads[page]);
		ck_assert_int_eq(PEER_CALL(peer, try_store, share.view + page * PAGE, 0),
				 stores[page]);
		if (!loads[page])
			ck_assert_int_eq(memory[page * PAGE] == 0, !stores[page]);
	}
}

static void assert_withheld(char *memory)
{
	uint64_t permit = get_permit(make_range(memory, PAGE, 0600), 0), id;
	uint64_t denied = OWN_COUNTER(SIGBUS_DENIED);
	char byte;

	ck_assert_int_eq(try_load(memory), 0);
	ck_assert_int_eq(try_load(attach(permit, 0, PAGE, 0)), SIGBUS);
	ck_assert_uint_eq(OWN_COUNTER(SIGBUS_DENIED), denied + 1);
	ASSERT_ERROR(xrma_read(permit, 0, &byte, 1), ENXIO);
	ASSERT_ERROR(xrma_pin(memory, PAGE, &id), EFAULT);
}

TEST(an_attachment_cannot_be_passed_on)
{
	assert_withheld(import_from(peer_start(), PAGE, 0).view);
}

TEST(a_drivers_page_is_withheld)
{
	assert_withheld((char *)status_page());
}

TEST(secret_memory_is_withheld, .tags = "secretmem")
{
	int fd;

	ASSERT_SYS(fd = (int)syscall(SYS_memfd_secret, 0));
	ASSERT_SYS(ftruncate(fd, (off_t)PAGE));
	assert_withheld(map_file(fd, PAGE, READ_WRITE, MAP_SHARED));
}

TEST(a_peer_does_not_grow_the_owners_stack)
{
	char *stack = find_hole(MIB) + MIB;
	char *view = attach(get_permit(make_whole(0600), XRMA_GET_WRITE), (uintptr_t)stack - PAGE,
			    2 * PAGE, 0);

	ASSERT_SYS(mmap(stack, PAGE, READ_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0));
	ck_assert_int_eq(try_store(view + PAGE, 1), 0);
	ck_assert_int_eq(try_store(view, 1), SIGBUS);
	ck_assert(!is_mapped(stack - PAGE));
}

TEST(a_page_that_the_owner_supplies_on_demand)
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_aligned(PAGE), PAGE);
	int trap = trap_missing_pages(share.memory, PAGE);

	PEER_BEGIN(peer, pattern_matches, share.view, PAGE, 1);
	ck_assert_ptr_eq(await_trapped_fault(trap), share.memory);
	supply_pattern(trap, share.memory, PAGE, 1);
	ck_assert(PEER_RESULT(peer, bool));
}
