// SPDX-License-Identifier: MIT
/* The habits of XPMEM's clients. Run 0 goes through /dev/xpmem, and run 1 through libxpmem. */
#include "helpers/helpers.h"
#include "helpers/xpmem_device.h"

#define LENGTH (16 * PAGE)
#define MODE(m) ((void *)(m))

static const struct xpmem_calls through_library = {
	xpmem_version, xpmem_make,   xpmem_remove, xpmem_get,
	xpmem_release, xpmem_attach, xpmem_detach,
};

static const struct xpmem_calls *xpmem = &through_device;

/* Peers inherit the choice. */
static void choose_interface(int run)
{
	xpmem = run ? &through_library : &through_device;
}

static xpmem_segid_t export(void *address, size_t size, long mode)
{
	xpmem_segid_t segid = xpmem->make(address, size, XPMEM_PERMIT_MODE, MODE(mode));

	ASSERT_SYS(segid);
	ck_assert_int_gt(segid, 0);
	return segid;
}

static xpmem_apid_t obtain(xpmem_segid_t segid, int access, long mode)
{
	xpmem_apid_t apid = xpmem->get(segid, access, XPMEM_PERMIT_MODE, MODE(mode));

	ASSERT_SYS(apid);
	ck_assert_int_gt(apid, 0);
	return apid;
}

static void *try_map(xpmem_apid_t apid, off_t offset, size_t size, void *where)
{
	return xpmem->attach((struct xpmem_addr){ apid, offset }, size, where);
}

static char *map(xpmem_apid_t apid, uintptr_t offset, size_t size)
{
	char *view;

	ASSERT_SYS(view = try_map(apid, (off_t)offset, size, NULL));
	return view;
}

/* As import_from(), in the way of an MPI library */
static struct import import_whole(int run)
{
	struct import import = { .length = LENGTH };

	choose_interface(run);
	import.owner = peer_start();
	import.memory = PEER_CALL(import.owner, map_small, LENGTH, 1);
	import.segment = PEER_CALL(import.owner, export, NULL, XPMEM_MAXADDR_SIZE, 0600);
	import.permit = obtain((xpmem_segid_t)import.segment, XPMEM_RDWR, 0);
	import.view = map((xpmem_apid_t)import.permit, (uintptr_t)import.memory, LENGTH);
	ck_assert(pattern_matches(import.view, LENGTH, 1));
	return import;
}

TEST(the_header_has_xpmems_values)
{
	ck_assert(XPMEM_MAXADDR_SIZE == (size_t)-1 && XPMEM_ERRNO_NOPROC == 2004);
	ck_assert(XPMEM_RDONLY == 1 && XPMEM_RDWR == 2 && XPMEM_PERMIT_MODE == 1);
	ck_assert((xpmem_segid_t)-1 < 0 && (xpmem_apid_t)-1 < 0);
	ck_assert(sizeof(xpmem_segid_t) == 8 && sizeof(xpmem_apid_t) == 8);
	ck_assert(sizeof(struct xpmem_addr) == 16 && offsetof(struct xpmem_addr, offset) == 8);
	ck_assert_int_eq(through_device.version(), 0x27004);
	ck_assert_int_eq(xpmem_version(), 0x27004);
	ck_assert_int_eq(xpmem_init(), 0);
}

TEST(an_unprivileged_job_exports_everything_several_times, .runs = 2)
{
	static const long modes[] = { 0600, 0666 }, get_modes[] = { 0, 0600, 0666 };
	struct peer *owner;
	char *memory;

	choose_interface(_i);
	limit_locked_memory(64 * KIB);
	become_user(USER_ALICE, USER_ALICE);
	owner = peer_start();
	memory = PEER_CALL(owner, map_pattern, MIB, 0);
	for (int i = 0; i < 6; i++) {
		xpmem_segid_t segid = PEER_CALL(owner, export, NULL, XPMEM_MAXADDR_SIZE,
						modes[i % 2]);
		char *view = map(obtain(segid, XPMEM_RDWR, get_modes[i % 3]), (uintptr_t)memory,
				 MIB);

		ck_assert(pattern_matches(view, MIB, i));
		pattern_fill(view, MIB, i + 1);
	}
	ck_assert(PEER_CALL(owner, pattern_matches, memory, MIB, 6));
	ck_assert_uint_eq(OWN_COUNTER(ATTACHES), 6);
}

TEST(mode_0666_does_not_open_a_job_to_other_users, .runs = 2)
{
	xpmem_segid_t segid;

	choose_interface(_i);
	segid = PEER_CALL(peer_start_as(USER_ALICE), export, NULL, XPMEM_MAXADDR_SIZE, 0666);
	become_user(USER_BOB, USER_BOB);
	ASSERT_ERRNO(xpmem->get(segid, XPMEM_RDONLY, XPMEM_PERMIT_MODE, MODE(0666)), EACCES);
}

TEST(a_bounded_segment_starts_at_offset_zero, .runs = 2)
{
	char *memory = map_pattern(LENGTH, 1), *view;
	xpmem_apid_t apid;

	choose_interface(_i);
	apid = obtain(export(memory, LENGTH, 0666), XPMEM_RDONLY, 0666);
	view = map(apid, 0, LENGTH);
	ck_assert(pattern_matches(view, LENGTH, 1));
	ck_assert_int_eq(try_store(view, 0), SIGSEGV);
	ck_assert(pattern_matches_from(map(apid, PAGE + 3, 10), 10, 1, PAGE + 3));
	ASSERT_ERRNO(try_map(apid, 0, LENGTH + 1, NULL), EINVAL);
}

TEST(a_segment_may_be_unaligned_or_reach_to_the_top, .runs = 2)
{
	char *memory = map_pattern(LENGTH, 1);
	xpmem_apid_t apid;

	choose_interface(_i);
	apid = obtain(export(memory + 12, 100, 0600), XPMEM_RDWR, 0);
	ck_assert(pattern_matches_from(map(apid, 0, 100), 100, 1, 12));
	apid = obtain(export(memory, XPMEM_MAXADDR_SIZE, 0600), XPMEM_RDWR, 0);
	ck_assert(pattern_matches(map(apid, 0, LENGTH), LENGTH, 1));
}

TEST(a_get_without_flags_gives_what_the_mode_allows_even_to_root, .runs = 2)
{
	char *memory = map_pattern(PAGE, 1), *view;

	choose_interface(_i);
	view = map(obtain(export(memory, PAGE, 0600), 0, 0), 0, PAGE);
	pattern_fill(view, PAGE, 2);
	view = map(obtain(export(memory, PAGE, 0400), 0, 0), 0, PAGE);
	ck_assert(pattern_matches(view, PAGE, 2));
	ck_assert_int_eq(try_store(view, 0), SIGSEGV);
	ASSERT_ERRNO(xpmem->get(export(memory, PAGE, 0200), 0, XPMEM_PERMIT_MODE, NULL), EACCES);
	ck_assert_uint_eq(OWN_COUNTER(PERMITS), 2);
}

TEST(ids_have_56_random_bits, .runs = 4)
{
	uint64_t in_any = 0, in_all = UINT64_MAX;

	choose_interface(_i % 2);
	for (int i = 0; i < 128; i++) {
		xpmem_segid_t segid = export(NULL, PAGE, 0600);
		uint64_t id = _i / 2 ? obtain(segid, XPMEM_RDWR, 0) : segid;

		in_any |= id;
		in_all &= id;
	}
	ck_assert_uint_eq(in_any, (1ULL << 56) - 1);
	ck_assert_uint_eq(in_all, 0);
}

TEST(a_process_attaches_its_own_heap_stack_bss_and_constants, .runs = 2)
{
	static const char constant[] = "constant";
	static char bss[16];
	char stack[16] = "stack";
	const char *places[] = { constant, strcpy(bss, "bss"), stack, strdup("heap") };
	xpmem_apid_t apid;

	choose_interface(_i);
	apid = obtain(export(NULL, XPMEM_MAXADDR_SIZE, 0600), XPMEM_RDWR, 0);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		/* Padded to 8 MiB, and one byte more: over holes, other attachments and the top */
		uintptr_t within = (uintptr_t)places[i] % (8 * MIB);
		char *view = map(apid, (uintptr_t)places[i] - within, 8 * MIB + 1);

		ck_assert_str_eq(view + within, places[i]);
		ck_assert(is_mapped(view + 8 * MIB));
	}
}

TEST(a_window_may_span_a_tebibyte_and_the_top_of_the_address_space, .runs = 2)
{
	const size_t size = 1024 * GIB;
	char text[] = "stack", *view;
	uintptr_t start = (uintptr_t)text / PAGE * PAGE;

	choose_interface(_i);
	view = map(obtain(export(NULL, XPMEM_MAXADDR_SIZE, 0600), XPMEM_RDWR, 0), start, size);
	ck_assert_str_eq(view + ((uintptr_t)text - start), text);
	ck_assert_int_eq(try_load(view + size - 1), SIGBUS);
	ASSERT_SYS(xpmem->detach(view + size / 2));
	ck_assert(!is_mapped(view));
}

TEST(an_attachment_is_kept_across_the_owners_changes, .runs = 2)
{
	struct import import = import_whole(_i);
	struct peer *owner = import.owner;

	ASSERT_OK(PEER_CALL(owner, munmap, import.memory, LENGTH));
	ck_assert_int_eq(try_load(import.view), SIGBUS);
	PEER_CALL(owner, map_over, import.memory, LENGTH);
	pattern_fill(import.view, LENGTH, 2);
	PEER_CALL(owner, peer_start);
	ck_assert(pattern_matches(import.view, LENGTH, 2));
	PEER_CALL(owner, pattern_fill, import.memory, LENGTH, 3);
	ck_assert(pattern_matches(import.view, LENGTH, 3));
	ASSERT_OK(PEER_CALL(owner, madvise, import.memory, LENGTH, MADV_DONTNEED));
	ck_assert(all_bytes_are(import.view, LENGTH, 0));
}

TEST(a_given_address_replaces_what_is_there, .runs = 2)
{
	struct import import = import_whole(_i);
	char *where = map_pattern(LENGTH, 2);

	ck_assert_ptr_eq(try_map(import.permit, (off_t)import.memory, LENGTH, where), where);
	ck_assert(pattern_matches(where, LENGTH, 1));
}

TEST(release_comes_before_detach, .runs = 2)
{
	struct import import = import_whole(_i);

	ASSERT_SYS(xpmem->release(import.permit));
	ck_assert(!is_mapped(import.view));
	ASSERT_SYS(xpmem->detach(import.view));
	ck_assert_int_eq(xpmem->release(import.permit), -1);
	ASSERT_ERRNO(xpmem->release(0), EINVAL);
}

static void remove_segment(xpmem_segid_t segid)
{
	ASSERT_SYS(xpmem->remove(segid));
}

TEST(cleaning_up_succeeds_after_the_owners_remove_or_exit, .runs = 4)
{
	struct import import = import_whole(_i % 2);

	if (_i / 2)
		peer_exit(import.owner);
	else
		PEER_CALL(import.owner, remove_segment, import.segment);
	ck_assert_int_eq(try_load(import.view), SIGBUS);
	ASSERT_ERRNO(try_map(import.permit, (off_t)import.memory, PAGE, NULL), ENOENT);
	ASSERT_ERRNO(xpmem->get(import.segment, XPMEM_RDWR, XPMEM_PERMIT_MODE, NULL), ENOENT);
	ASSERT_SYS(xpmem->detach(import.view + LENGTH - 1));
	ASSERT_SYS(xpmem->release(import.permit));
}

TEST(senseless_calls_fail_and_change_nothing, .runs = 2)
{
	struct import import = import_whole(_i);
	char *memory = map_pattern(PAGE, 1);

	ASSERT_ERRNO(xpmem->make(memory, 0, XPMEM_PERMIT_MODE, MODE(0600)), EINVAL);
	ASSERT_ERRNO(xpmem->make(memory, XPMEM_MAXADDR_SIZE - 1, XPMEM_PERMIT_MODE, MODE(0600)),
		     EINVAL);
	ASSERT_ERRNO(xpmem->make((void *)-PAGE, XPMEM_MAXADDR_SIZE, XPMEM_PERMIT_MODE, MODE(0600)),
		     EINVAL);
	ASSERT_ERRNO(xpmem->make(memory, PAGE, 2, MODE(0600)), EINVAL);
	ASSERT_ERRNO(xpmem->make(memory, PAGE, XPMEM_PERMIT_MODE, MODE(1L << 32 | 0600)), EINVAL);
	ASSERT_ERRNO(xpmem->get(import.segment, 3, XPMEM_PERMIT_MODE, NULL), EINVAL);
	ASSERT_ERRNO(xpmem->get(import.segment, XPMEM_RDWR, 0, NULL), EINVAL);
	ASSERT_ERRNO(xpmem->get(-1, XPMEM_RDWR, XPMEM_PERMIT_MODE, NULL), EINVAL);
	ASSERT_ERRNO(xpmem->get(UNKNOWN_ID, XPMEM_RDWR, XPMEM_PERMIT_MODE, NULL), ENOENT);
	ASSERT_ERRNO(xpmem->remove(import.segment), EACCES);
	ASSERT_ERRNO(xpmem->remove(UNKNOWN_ID), ENOENT);
	ASSERT_ERRNO(xpmem->remove(-1), EINVAL);
	ASSERT_ERRNO(xpmem->release(UNKNOWN_ID), ENOENT);
	ASSERT_ERRNO(try_map(UNKNOWN_ID, 0, PAGE, NULL), ENOENT);
	ASSERT_ERRNO(try_map(0, 0, PAGE, NULL), EINVAL);
	ASSERT_ERRNO(try_map(import.permit, 0, PAGE, (void *)-PAGE), EINVAL);
	ASSERT_ERRNO(try_map(import.permit, 0, 0, NULL), EINVAL);
	ASSERT_ERRNO(try_map(import.permit, -1, PAGE, NULL), EINVAL);
	ASSERT_ERRNO(try_map(import.permit, 0, PAGE, memory + 1), EINVAL);
	ASSERT_ERRNO(xpmem->detach(memory), EINVAL);
	ck_assert(pattern_matches(memory, PAGE, 1));
	ck_assert_uint_eq(OWN_COUNTER(SEGMENTS), 0);
	ck_assert_uint_eq(OWN_COUNTER(PERMITS), 1);
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 1);
}

static int try_release(xpmem_apid_t apid)
{
	return SYS_RESULT(xpmem->release(apid));
}

TEST(another_process_cannot_end_a_permit, .runs = 2)
{
	struct import import = import_whole(_i);

	ASSERT_ERROR(PEER_CALL(import.owner, try_release, import.permit), ENOENT);
	ck_assert(pattern_matches(import.view, LENGTH, 1));
}

TEST(a_forked_child_starts_afresh, .runs = 2)
{
	struct import import = import_whole(_i);
	struct peer *child = peer_start();
	xpmem_apid_t apid = PEER_CALL(child, obtain, import.segment, XPMEM_RDWR, 0);
	char *view = PEER_CALL(child, map, apid, (uintptr_t)import.memory, LENGTH);

	PEER_CALL(child, pattern_fill, view, LENGTH, 2);
	peer_exit(child);
	ck_assert(pattern_matches(import.view, LENGTH, 2));
}

static void assert_refused_in_child(int fd)
{
	uint64_t argument[8] = { 0 };

	for (int request = XPMEM_CMD_MAKE; request <= XPMEM_CMD_DETACH; request++)
		ASSERT_ERRNO(ioctl(fd, request, argument), XPMEM_ERRNO_NOPROC);
}

TEST(each_device_refuses_other_processes_bad_pointers_and_other_requests, .runs = 2)
{
	struct xrma_ioc_query native = { .size = sizeof(native) };
	uint64_t *make = map_anonymous(PAGE);
	int fd = open(_i ? XRMA_DEVICE_PATH : XPMEM_DEVICE, O_RDWR);

	PEER_CALL(peer_start(), assert_refused_in_child, fd);
	for (int request = XPMEM_CMD_MAKE; request <= XPMEM_CMD_DETACH; request++)
		ASSERT_ERRNO(ioctl(fd, request, NULL), EFAULT);
	ASSERT_ERRNO(ioctl(fd, _IO('x', 100), make), ENOTTY);
	ck_assert_int_eq(SYS_RESULT(ioctl(fd, XRMA_IOC_QUERY, &native)), _i ? 0 : -ENOTTY);

	make[1] = XPMEM_MAXADDR_SIZE;
	make[2] = XPMEM_PERMIT_MODE;
	ASSERT_SYS(mprotect(make, PAGE, PROT_READ));
	ASSERT_ERRNO(ioctl(fd, XPMEM_CMD_MAKE, make), EFAULT);
	ck_assert_uint_eq(OWN_COUNTER(SEGMENTS), 0);
}

TEST(ids_work_across_both_devices)
{
	struct import import = import_whole(0);
	uint64_t native = PEER_CALL(import.owner, make_range, import.memory, LENGTH, 0600);

	ck_assert(copy_matches(get_permit(import.segment, 0), (uintptr_t)import.memory, LENGTH, 1));
	ck_assert(copy_matches(import.permit, (uintptr_t)import.memory, LENGTH, 1));
	ck_assert(pattern_matches(map(obtain(native, XPMEM_RDWR, 0), 0, LENGTH), LENGTH, 1));

	/* The other device is still open. */
	close(xrma_fd());
	ck_assert(pattern_matches(import.view, LENGTH, 1));
	ASSERT_OK(xrma_detach(import.view));
}
