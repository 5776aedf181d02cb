// SPDX-License-Identifier: MIT
/* Where attachments go, and what their process can do to them afterwards */
#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "helpers/helpers.h"

TEST(an_unaligned_attachment_points_at_its_first_byte)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);
	char *view = attach(import.permit, PAGE - 1, 2, 0);

	ck_assert_uint_eq((uintptr_t)view % PAGE, PAGE - 1);
	ck_assert(pattern_matches(view - (PAGE - 1), 2 * PAGE, 1));
	ASSERT_OK(xrma_detach(view + PAGE));
	ck_assert(!is_mapped(view));
	ck_assert(!is_mapped(view + 1));
}

TEST(no_page_outside_the_segment_can_be_attached)
{
	char *memory = map_pattern(4 * PAGE, 1);
	uintptr_t start = (uintptr_t)memory + PAGE + 100;
	uint64_t segment, permit;
	void *view;

	ASSERT_OK(xrma_make((void *)start, PAGE, 0600, XRMA_MAKE_ABSOLUTE, &segment));
	permit = get_permit(segment, 0);
	ck_assert(
		pattern_matches_from(attach(permit, start - 100, 2 * PAGE, 0), 2 * PAGE, 1, PAGE));
	ASSERT_ERROR(xrma_attach(permit, start - 101, 2, 0, &view), ERANGE);
	ASSERT_ERROR(xrma_attach(permit, start - 100, 2 * PAGE + 1, 0, &view), ERANGE);
	ASSERT_ERROR(xrma_attach(permit, 0, PAGE, 0, &view), ERANGE);

	/* An offset must not wrap round to the memory below the segment. */
	permit = get_permit(make_range((void *)start, PAGE, 0600), 0);
	ck_assert_int_lt(xrma_attach(permit, -PAGE, 1, 0, &view), 0);
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 1);
}

TEST(a_senseless_attachment_is_refused)
{
	uint64_t permit = get_permit(make_whole(0600), 0);
	struct xrma_ioc_attach stray_address = {
		.size = sizeof(stray_address), .permit = permit, .length = PAGE, .address = GIB
	};
	void *view;

	ASSERT_ERROR(xrma_attach(permit, 0, 0, 0, &view), EINVAL);
	ASSERT_ERROR(xrma_attach(permit, PAGE, SIZE_MAX, 0, &view), EINVAL);
	ASSERT_ERROR(xrma_attach(permit, UINT64_MAX, 2, 0, &view), EINVAL);
	ASSERT_ERROR(xrma_attach(permit, 0, PAGE, XRMA_ATTACH_REPLACE, &view), EINVAL);
	ASSERT_ERROR(xrma_attach_at(permit, 0, PAGE, 0, find_hole(PAGE) + 1, &view), EINVAL);
	ASSERT_ERRNO(ioctl(xrma_fd(), XRMA_IOC_ATTACH, &stray_address), EINVAL);
	ASSERT_ERROR(xrma_attach(permit, XRMA_WHOLE_LENGTH, 1, 0, &view), ERANGE);
	ASSERT_ERROR(xrma_attach(permit, 0, XRMA_WHOLE_LENGTH, 0, &view), ENOMEM);
	ASSERT_ERROR(xrma_attach_at(permit, 0, PAGE, 0, (void *)(-2 * PAGE), &view), ENOMEM);
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 0);
}

TEST(a_fixed_attachment_replaces_memory_only_when_told_to)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);
	char *taken = map_pattern(4 * PAGE, 2), *hole = find_hole(PAGE);
	void *view;

	ASSERT_OK(xrma_attach_at(import.permit, 7, 100, 0, hole, &view));
	ck_assert_ptr_eq(view, hole + 7);
	ASSERT_ERROR(xrma_attach_at(import.permit, 0, PAGE, 0, hole, &view), EEXIST);
	ASSERT_ERROR(xrma_attach_at(import.permit, 0, PAGE, 0, taken + PAGE, &view), EEXIST);
	ASSERT_ERROR(xrma_attach_at(import.permit, GIB, PAGE, XRMA_ATTACH_REPLACE, taken, &view),
		     ERANGE);
	ck_assert(pattern_matches(taken, 4 * PAGE, 2));

	ASSERT_OK(xrma_attach_at(import.permit, 0, PAGE, XRMA_ATTACH_REPLACE, taken + PAGE, &view));
	ck_assert(pattern_matches(taken, PAGE, 2));
	ck_assert(pattern_matches(taken + PAGE, PAGE, 1));
	ck_assert(pattern_matches_from(taken + 2 * PAGE, 2 * PAGE, 2, 2 * PAGE));
}

TEST(an_attachment_can_replace_another)
{
	struct import first = import_from(peer_start(), 4 * PAGE, 0);
	uint64_t permit = get_permit(make_range(map_pattern(4 * PAGE, 2), 4 * PAGE, 0600), 0);
	void *view;

	ASSERT_OK(xrma_attach_at(permit, 0, 4 * PAGE, XRMA_ATTACH_REPLACE, first.view, &view));
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 1);
	ASSERT_OK(xrma_release(first.permit));
	ck_assert(pattern_matches(view, 4 * PAGE, 2));
}

TEST(detach_refuses_what_is_no_attachment)
{
	char *memory = map_pattern(PAGE, 1);

	ASSERT_ERROR(xrma_detach(memory), EINVAL);
	ASSERT_ERROR(xrma_detach((const void *)status_page()), EINVAL);
	ASSERT_ERROR(xrma_detach(find_hole(PAGE)), ENOENT);
	ASSERT_ERROR(xrma_detach((void *)-1), ENOENT);
	ASSERT_ERROR(xrma_check_attachment(memory), EINVAL);
	ASSERT_ERROR(xrma_check_attachment(NULL), ENOENT);
	ck_assert(pattern_matches(memory, PAGE, 1));
}

TEST(neighbouring_attachments_do_not_merge)
{
	struct import import = import_from(peer_start(), 2 * PAGE, 0);
	char *hole = find_hole(2 * PAGE);
	void *view;

	ASSERT_OK(xrma_attach_at(import.permit, 0, PAGE, 0, hole, &view));
	ASSERT_OK(xrma_attach_at(import.permit, PAGE, PAGE, 0, hole + PAGE, &view));
	ck_assert(pattern_matches(hole, 2 * PAGE, 1));
	ASSERT_OK(xrma_detach(hole + PAGE));
	ck_assert(pattern_matches(hole, PAGE, 1));
}

TEST(munmap_detaches)
{
	struct share share = share_warm(8 * PAGE);

	ASSERT_OK(PEER_CALL(share.peer, munmap, share.view, share.length));
	ck_assert_uint_eq(PEER_COUNTER(share.peer, ATTACHMENTS), 0);
	ASSERT_ERROR(PEER_CALL(share.peer, xrma_detach, share.view), ENOENT);

	/* The owner's next change must not reach what the peer has there now. */
	PEER_CALL(share.peer, map_over, share.view, share.length);
	PEER_CALL(share.peer, pattern_fill, share.view, share.length, 2);
	ASSERT_SYS(munmap(share.memory, share.length));
	ck_assert(PEER_CALL(share.peer, pattern_matches, share.view, share.length, 2));
}

static void assert_still_follows(const struct import *import, char *view)
{
	ck_assert(pattern_matches(view, import->length, 1));
	PEER_CALL(import->owner, map_over, import->memory, import->length);
	PEER_CALL(import->owner, pattern_fill, import->memory, import->length, 2);
	ck_assert(pattern_matches(view, import->length, 2));
	pattern_fill(view, import->length, 3);
	ck_assert(PEER_CALL(import->owner, pattern_matches, import->memory, import->length, 3));
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 1);
}

TEST(an_attachment_cannot_be_split_or_resized)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);
	char *view = import.view;

	for (size_t page = 0; page < 4; page++) {
		char *part = view + page * PAGE;

		ASSERT_ERRNO(munmap(part, PAGE), EINVAL);
		ASSERT_ERRNO(mprotect(part, PAGE, PROT_READ), EINVAL);
		/* Older kernels call every failure to unmap ENOMEM. */
		ck_assert(mmap(part, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
			       0) == MAP_FAILED &&
			  (errno == EINVAL || errno == ENOMEM));
		ASSERT_ERRNO(mremap(part, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
				    find_hole(PAGE)),
			     EINVAL);
	}
	ASSERT_ERRNO(mremap(view, 4 * PAGE, 2 * PAGE, 0), EINVAL);
	ASSERT_ERRNO(mremap(view, 4 * PAGE, 8 * PAGE, MREMAP_MAYMOVE), EFAULT);
	assert_still_follows(&import, view);
}

TEST(an_attachment_cannot_be_duplicated_or_pointed_elsewhere)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);
	char *view = import.view;

	ck_assert(mremap(view, 0, 4 * PAGE, MREMAP_MAYMOVE) == MAP_FAILED);
	ck_assert(mremap(view, 4 * PAGE, 4 * PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) ==
		  MAP_FAILED);
	ck_assert_int_eq(remap_file_pages(view, PAGE, 0, 100, 0), -1);
	assert_still_follows(&import, view);

	/* The kernel may unmap the old range before the module can refuse the new one. */
	ck_assert_int_eq(remap_file_pages(view, 4 * PAGE, 0, 100, 0), -1);
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), is_mapped(view));
}

TEST(the_file_behind_an_attachment_maps_nothing)
{
	struct import import = import_from(peer_start(), PAGE, 0);
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/self/map_files/%lx-%lx", (uintptr_t)import.view,
		 (uintptr_t)import.view + PAGE);
	ASSERT_SYS(faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW));
	fd = open(path, O_RDWR);
	ck_assert(fd < 0 || mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED);
	assert_still_follows(&import, import.view);
}

/* The long one moves whole page tables. */
TEST(a_moved_attachment_still_follows_its_owner, .runs = 2)
{
	struct import import = import_from(peer_start(), _i ? 2 * HUGE_PAGE : 4 * PAGE, 0);
	char *moved = find_hole(import.length);

	ASSERT_SYS(mremap(import.view, import.length, import.length, MREMAP_MAYMOVE | MREMAP_FIXED,
			  moved));
	ck_assert(!is_mapped(import.view));
	assert_still_follows(&import, moved);
	ASSERT_OK(xrma_release(import.permit));
	ck_assert(!is_mapped(moved));
}

TEST(a_moved_attachment_is_revoked_before_its_next_fault)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);
	char *moved = find_hole(import.length);

	ASSERT_SYS(mremap(import.view, import.length, import.length, MREMAP_MAYMOVE | MREMAP_FIXED,
			  moved));
	peer_exit(import.owner);
	ck_assert_int_eq(try_load(moved), SIGBUS);
}

TEST(mprotect_of_a_whole_attachment_works)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);

	ASSERT_SYS(mprotect(import.view, import.length, PROT_READ));
	ck_assert_int_eq(try_store(import.view, 0), SIGSEGV);
	ASSERT_SYS(mprotect(import.view, import.length, PROT_NONE));
	ck_assert_int_eq(try_load(import.view), SIGSEGV);
	/* Inaccessible entries have to be zapped too. */
	PEER_CALL(import.owner, map_over, import.memory, import.length);
	ASSERT_SYS(mprotect(import.view, import.length, READ_WRITE));
	ck_assert(all_bytes_are(import.view, import.length, 0));

	pattern_fill(import.view, import.length, 1);
	assert_still_follows(&import, import.view);
}

TEST(advice_on_an_attachment_does_not_reach_the_owner)
{
	static const int advice[] = { MADV_DONTNEED, MADV_REMOVE,   MADV_FREE,	   MADV_PAGEOUT,
				      MADV_WILLNEED, MADV_HUGEPAGE, MADV_MERGEABLE };
	struct import import = import_from(peer_start(), 4 * PAGE, 0);

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		madvise(import.view, import.length, advice[i]);
	ASSERT_SYS(mlock(import.view, import.length));
	assert_still_follows(&import, import.view);
}

TEST(a_child_inherits_no_attachment)
{
	struct import import = import_from(peer_start(), 4 * PAGE, 0);

	ASSERT_ERRNO(madvise(import.view, import.length, MADV_DOFORK), EINVAL);
	ck_assert(!PEER_CALL(peer_start(), is_mapped, import.view));
	assert_still_follows(&import, import.view);
}

TEST(a_process_can_attach_itself)
{
	char *memory = map_pattern(64 * PAGE, 1);
	char *view = attach(get_permit(make_whole(0600), XRMA_GET_WRITE), (uintptr_t)memory,
			    64 * PAGE, 0);

	ck_assert(pattern_matches(view, 64 * PAGE, 1));
	map_over(memory, 64 * PAGE);
	pattern_fill(view, 64 * PAGE, 2);
	ck_assert(pattern_matches(memory, 64 * PAGE, 2));
	ASSERT_SYS(munmap(memory, 64 * PAGE));
	ck_assert_int_eq(try_load(view), SIGBUS);
}

TEST(an_attachment_of_its_own_address_does_not_recurse)
{
	char *hole = find_hole(PAGE);
	void *view;

	ASSERT_OK(xrma_attach_at(get_permit(make_whole(0600), 0), (uintptr_t)hole, PAGE, 0, hole,
				 &view));
	ck_assert_int_eq(try_load(view), SIGBUS);
}

static void refresh_and_read(char *own, const char *view, size_t length)
{
	for (int round = 0; round < 200; round++) {
		ASSERT_SYS(madvise(own, length, MADV_DONTNEED));
		touch_pages(view, length);
	}
	pattern_fill(own, length, getpid());
}

TEST(mutual_attachments_do_not_deadlock)
{
	struct share ours = share_warm(16 * PAGE);
	struct import theirs = import_from(ours.peer, ours.length, 0);

	PEER_BEGIN(ours.peer, refresh_and_read, theirs.memory, ours.view, ours.length);
	refresh_and_read(ours.memory, theirs.view, ours.length);
	peer_result(ours.peer);
	ASSERT_PEER_SEES(&ours, getpid());
	ck_assert(pattern_matches(theirs.view, theirs.length, ours.peer->pid));
}

TEST(system_calls_can_use_a_cold_attachment_as_their_buffer)
{
	struct import import = import_from(peer_start(), 8 * PAGE, 0);
	size_t length = import.length;
	int fd = memory_file(length, 2);

	ck_assert_int_eq(pread(fd, attach(import.permit, 0, length, 0), length, 0), length);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory, length, 2));

	PEER_CALL(import.owner, map_over, import.memory, length);
	ck_assert_int_eq(pwrite(fd, import.view, length, 0), length);
	ck_assert(all_bytes_are(map_file(fd, length, PROT_READ, MAP_SHARED), length, 0));

	peer_exit(import.owner);
	ASSERT_ERRNO(pwrite(fd, import.view, length, 0), EFAULT);
}

/* The kernel takes this fault with no leave to drop its lock and retry. */
TEST(a_futex_operation_can_fault_in_an_attachment)
{
	struct import import = import_from(peer_start(), PAGE, 0);
	uint32_t *word = (uint32_t *)import.view, other = 0;

	PEER_CALL(import.owner, map_over, import.memory, PAGE);
	ASSERT_SYS(syscall(SYS_futex, &other, FUTEX_WAKE_OP_PRIVATE, 1, 1, word,
			   FUTEX_OP(FUTEX_OP_SET, 42, FUTEX_OP_CMP_EQ, 0)));
	ck_assert_uint_eq(*word, 42);

	ASSERT_OK(PEER_CALL(import.owner, munmap, import.memory, PAGE));
	ASSERT_ERRNO(syscall(SYS_futex, &other, FUTEX_WAKE_OP_PRIVATE, 1, 1, word,
			     FUTEX_OP(FUTEX_OP_SET, 42, FUTEX_OP_CMP_EQ, 0)),
		     EFAULT);
}

/* A reference to the page would outlive revocation. */
TEST(the_kernel_takes_no_reference_through_an_attachment)
{
	struct import import = import_from(peer_start(), PAGE, 0);
	struct iovec remote = { import.view, PAGE }, local = { map_anonymous(PAGE), PAGE };
	int fd = disk_file(PAGE, 2), ends[2];

	ASSERT_ERRNO(process_vm_readv(getpid(), &local, 1, &remote, 1, 0), EFAULT);
	ASSERT_SYS(pipe(ends));
	ASSERT_ERRNO(vmsplice(ends[1], &remote, 1, 0), EFAULT);
	ASSERT_SYS(fcntl(fd, F_SETFL, O_DIRECT));
	ASSERT_ERRNO(pread(fd, import.view, PAGE, 0), EFAULT);
	ck_assert(pattern_matches(import.view, PAGE, 1));
}

TEST(attaching_needs_no_locked_memory)
{
	struct peer *peer = peer_start_as(USER_ALICE);
	struct share share;

	become_user(USER_ALICE, USER_ALICE);
	limit_locked_memory(0);
	PEER_CALL(peer, limit_locked_memory, 0);
	share = share_with(peer, map_anonymous(MIB), MIB);
	ASSERT_COHERENT(&share, 1);
	ck_assert_uint_eq(read_field("VmPin", "/proc/self/status"), 0);
	ck_assert_uint_eq(read_field("VmLck", "/proc/%d/status", peer->pid), 0);
}

/* mmap() checks the limit before the module is asked, but nothing is charged. */
TEST(under_mlockall_an_attachment_has_to_fit_the_limit)
{
	struct import import = import_from(peer_start(), 256 * PAGE, 0);
	void *view;

	limit_locked_memory(16 * PAGE);
	become_user(USER_ALICE, USER_ALICE);
	ASSERT_SYS(mlockall(MCL_FUTURE));
	for (int i = 0; i < 4; i++)
		ck_assert(pattern_matches(attach(import.permit, 0, 8 * PAGE, 0), 8 * PAGE, 1));
	ASSERT_ERROR(xrma_attach(import.permit, 0, import.length, 0, &view), ENOMEM);
}
