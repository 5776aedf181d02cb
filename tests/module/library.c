// SPDX-License-Identifier: MIT
/* How libxrma and libxpmem keep a descriptor, under threads and forks. Others test their calls. */
#include <dlfcn.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers/helpers.h"
#include "helpers/xpmem_device.h"

#define THREADS 4

static pthread_barrier_t together;

static void *use_every_call(void *seed)
{
	char *memory = map_anonymous(4 * PAGE);
	const volatile struct xrma_status *status;

	pthread_barrier_wait(&together);
	status = status_page();
	for (unsigned int round = 0; round < 25; round++) {
		unsigned int pattern = (uintptr_t)seed * 100 + round;
		uint64_t segment = make_range(memory, 4 * PAGE, 0600),
			 pinned = pin(memory, 4 * PAGE);
		uint64_t permit = get_permit(segment, XRMA_GET_WRITE);
		char *view = attach(permit, 0, 4 * PAGE, 0);

		pattern_fill(view, 4 * PAGE, pattern);
		if (!copy_matches(permit, 0, 4 * PAGE, pattern))
			ck_abort_msg("threads got each other's data");
		ASSERT_OK(xrma_detach(view));
		ASSERT_OK(xrma_unpin(pinned));
		ASSERT_OK(xrma_release(permit));
		ASSERT_OK(xrma_remove(segment));
	}
	return (void *)status;
}

static int count_descriptors(void)
{
	struct stat device, file;
	int count = 0;

	ASSERT_SYS(stat(XRMA_DEVICE_PATH, &device));
	for (int fd = 0; fd < 100; fd++)
		count += !fstat(fd, &file) && S_ISCHR(file.st_mode) &&
			 file.st_rdev == device.st_rdev;
	return count;
}

TEST(threads_that_start_together_share_one_descriptor)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&together, NULL, THREADS);
	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(use_every_call, (void *)i);
	for (int i = 0; i < THREADS; i++)
		ck_assert(join_thread(threads[i]) == status_page());
	ck_assert_int_eq(count_descriptors(), 1);
	ck_assert(fcntl(xrma_fd(), F_GETFD) & FD_CLOEXEC);
}

/* Run 1 forks behind the C library's back, so no handler runs. */
TEST(a_child_starts_afresh_and_can_attach_its_parent, .runs = 2)
{
	char *memory = map_pattern(PAGE, 1);
	uint64_t segment = make_range(memory, PAGE, 0600), permit = get_permit(segment, 0);
	pid_t child;

	status_page();
	child = _i ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
	if (!child) {
		ck_assert_uint_eq(status_page()->losses, 0);
		ASSERT_ERROR(xrma_release(permit), ENOENT);
		ASSERT_ERROR(xrma_remove(segment), ENOENT);
		pattern_fill(attach(get_permit(segment, XRMA_GET_WRITE), 0, PAGE, 0), PAGE, 2);
		_exit(!pattern_matches(memory, PAGE, 1));
	}
	reap_success(child);
	ck_assert(copy_matches(permit, 0, PAGE, 2));
}

TEST(a_fork_amid_other_threads_calls_leaves_the_child_working)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&together, NULL, THREADS + 1);
	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(use_every_call, (void *)i);
	pthread_barrier_wait(&together);
	for (int i = 0; i < 10; i++) {
		struct peer *child = peer_start();

		ASSERT_OK(PEER_CALL(child, try_get, PEER_CALL(child, make_whole, 0600), 0));
		ck_assert_uint_eq(PEER_COUNTER(child, SEGMENTS), 1);
		peer_exit(child);
	}
	for (int i = 0; i < THREADS; i++)
		join_thread(threads[i]);
}

/* As in a container */
static void hide_all_devices_but(const char *path)
{
	struct stat node;

	ASSERT_SYS(stat(path, &node));
	ASSERT_SYS(unshare(CLONE_NEWNS));
	ASSERT_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_SYS(mount("none", "/dev", "tmpfs", 0, NULL));
	ASSERT_SYS(mknod(path, node.st_mode, node.st_rdev));
}

static xpmem_segid_t xpmem_export(void *page)
{
	xpmem_segid_t segid = xpmem_make(page, PAGE, XPMEM_PERMIT_MODE, (void *)0600);

	ASSERT_SYS(segid);
	return segid;
}

static char *xpmem_import(xpmem_segid_t segid)
{
	struct xpmem_addr start = { xpmem_get(segid, XPMEM_RDWR, XPMEM_PERMIT_MODE, NULL), 0 };
	char *view;

	ASSERT_SYS(start.apid);
	ASSERT_SYS(view = xpmem_attach(start, PAGE, NULL));
	return view;
}

/* Runs 2 and 3 fork behind the C library's back. */
TEST(libxpmem_works_with_either_device_alone_and_in_a_child, .runs = 4)
{
	char *memory = map_pattern(PAGE, 1);
	xpmem_segid_t segid;
	pid_t child;

	hide_all_devices_but(_i % 2 ? XPMEM_DEVICE : XRMA_DEVICE_PATH);
	ck_assert_int_eq(xpmem_version(), 0x27004);
	segid = xpmem_export(memory);
	child = _i / 2 ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
	if (!child) {
		pattern_fill(xpmem_import(segid), PAGE, 2);
		_exit(0);
	}
	reap_success(child);
	ck_assert(pattern_matches(memory, PAGE, 2));
	ASSERT_SYS(xpmem_remove(segid));
}

TEST(libxpmem_shares_libxrmas_descriptor_and_objects)
{
	char *memory = map_pattern(PAGE, 1), *view;
	xpmem_segid_t segid = xpmem_export(memory);

	ck_assert(copy_matches(get_permit(segid, 0), 0, PAGE, 1));
	view = xpmem_import(make_range(memory, PAGE, 0600));
	ck_assert(pattern_matches(view, PAGE, 1));
	ASSERT_OK(xrma_detach(view));
	ASSERT_OK(xrma_remove(segid));
	ck_assert_int_eq(count_descriptors(), 1);
}

TEST(libxpmem_recovers_when_its_descriptor_is_closed, .runs = 2)
{
	char *memory = map_pattern(PAGE, 1);
	int fd = dup(STDOUT_FILENO);

	hide_all_devices_but(_i ? XPMEM_DEVICE : XRMA_DEVICE_PATH);
	/* The library takes the lowest free number. */
	close(fd);
	ASSERT_SYS(xpmem_init());
	ASSERT_SYS(close(fd));
	ck_assert(pattern_matches(xpmem_import(xpmem_export(memory)), PAGE, 1));
}

TEST(a_null_result_pointer_is_an_error_and_makes_nothing)
{
	char *memory = map_pattern(PAGE, 1);
	uint64_t segment = make_range(memory, PAGE, 0600), permit = get_permit(segment, 0);

	ASSERT_ERROR(xrma_make(memory, PAGE, 0600, 0, NULL), EFAULT);
	ASSERT_ERROR(xrma_get(segment, 0, NULL, NULL), EFAULT);
	ASSERT_ERROR(xrma_attach(permit, 0, PAGE, 0, NULL), EFAULT);
	ASSERT_ERROR(xrma_pin(memory, PAGE, NULL), EFAULT);
	ASSERT_ERROR(xrma_query(NULL, sizeof(struct xrma_ioc_query)), EFAULT);
	ck_assert_uint_eq(OWN_COUNTER(SEGMENTS) + OWN_COUNTER(PERMITS), 2);
	ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS) + OWN_COUNTER(PINS), 0);
}

TEST(a_closed_device_gives_an_error_that_names_the_fix)
{
	struct peer *user = peer_start_as(USER_ALICE);
	int error;

	ASSERT_SYS(chmod(XRMA_DEVICE_PATH, 0600));
	error = PEER_CALL(user, xrma_fd);
	ASSERT_SYS(chmod(XRMA_DEVICE_PATH, 0666));
	ASSERT_ERROR(error, EPERM);
	ck_assert_ptr_nonnull(strstr(xrma_strerror(error), "udev"));
	ck_assert_int_ge(PEER_CALL(user, xrma_fd), 0);
}

TEST(released_symbols_keep_their_version)
{
	static const char *const names[] = {
		"xrma_attach",	     "xrma_attach_at", "xrma_check_attachment",
		"xrma_check_permit", "xrma_copy",      "xrma_counters",
		"xrma_detach",	     "xrma_fd",	       "xrma_get",
		"xrma_list",	     "xrma_make",      "xrma_next_event",
		"xrma_pin",	     "xrma_prefault",  "xrma_query",
		"xrma_read",	     "xrma_release",   "xrma_remove",
		"xrma_status_page",  "xrma_strerror",  "xrma_unpin",
		"xrma_version",	     "xrma_write",
	};
	void *library = dlopen("libxrma.so.0", RTLD_NOW | RTLD_NOLOAD);

	ck_assert_ptr_nonnull(library);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		ck_assert_msg(dlvsym(library, names[i], "XRMA_0.1"), "no %s@XRMA_0.1", names[i]);
	ck_assert_ptr_null(dlsym(library, "xrma_ioctl"));
	ck_assert_ptr_nonnull(dlopen("libxpmem.so.0", RTLD_NOW | RTLD_NOLOAD));
}

TEST(the_library_and_the_module_have_the_projects_version)
{
	char version[32];

	ck_assert_str_eq(xrma_version(), XRMA_VERSION);
	ck_assert_int_gt(read_text(version, sizeof(version), "/sys/module/xrma/version"), 0);
	ck_assert_str_eq(version, XRMA_VERSION "\n");
}

TEST(a_cplusplus_program_can_use_both_libraries, .tags = "c++")
{
	uint64_t attaches = NODE_COUNTER(ATTACHES);

	ck_assert_int_eq(system("$BUILD/tests/module/cplusplus"), 0);
	ck_assert_uint_eq(NODE_COUNTER(ATTACHES), attaches + 2);
}
