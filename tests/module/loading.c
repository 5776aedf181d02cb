// SPDX-License-Identifier: MIT
/* Loading and unloading. Each test leaves the module loaded as it found it. */
#include <sys/klog.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers/helpers.h"
#include "helpers/xpmem_device.h"

static void load(const char *name, const char *parameters)
{
	const char *directory = getenv("GUEST_MODULES");
	char path[256];
	int fd;

	ck_assert_msg(directory, "this test is for a guest of tests/guest/run");
	snprintf(path, sizeof(path), "%s/%s.ko", directory, name);
	ASSERT_SYS(fd = open(path, O_RDONLY));
	ASSERT_SYS(syscall(SYS_finit_module, fd, parameters, 0));
	close(fd);
}

static int try_unload(const char *name)
{
	ck_assert_msg(getenv("GUEST_MODULES"), "this test is for a guest of tests/guest/run");
	return SYS_RESULT(syscall(SYS_delete_module, name, O_NONBLOCK));
}

static void unload(void)
{
	AWAIT(!try_unload("xrma"));
}

static uint64_t features(void)
{
	return query().out_features;
}

static uint64_t node_id(void)
{
	return query().out_node_id;
}

/* The caller keeps the device closed, so that it can unload. */
static uint64_t ask_child(uint64_t (*question)(void))
{
	struct peer *child = peer_start();
	uint64_t answer = PEER_CALL(child, question);

	peer_exit(child);
	return answer;
}

TEST(both_devices_are_open_to_every_user)
{
	struct stat node;

	ASSERT_SYS(stat(XRMA_DEVICE_PATH, &node));
	ck_assert_uint_eq(node.st_mode, S_IFCHR | 0666);
	ASSERT_SYS(stat(XPMEM_DEVICE, &node));
	ck_assert_uint_eq(node.st_mode, S_IFCHR | 0666);
}

TEST(without_the_module_the_error_names_the_fix, .tags = "reload")
{
	uint64_t old_id = ask_child(node_id), id;
	int error, version, make_errno;

	unload();
	error = xrma_make(NULL, 0, 0600, XRMA_MAKE_WHOLE, &id);
	version = xpmem_version();
	make_errno = -SYS_RESULT(xpmem_make(NULL, XPMEM_MAXADDR_SIZE, XPMEM_PERMIT_MODE, NULL));
	load("xrma", "");

	ASSERT_ERROR(error, ENODEV);
	ck_assert_ptr_nonnull(strstr(xrma_strerror(error), "modprobe xrma"));
	ck_assert_int_eq(version, -1);
	ck_assert_int_eq(make_errno, ENODEV);
	/* The failure is not remembered, and the old ids mean nothing. */
	ck_assert_uint_ne(node_id(), old_id);
}

/* Each of these would call into freed code. */
TEST(the_module_stays_while_anything_of_its_own_is_left, .runs = 4, .tags = "reload")
{
	char *mapping = NULL;
	int fd = _i == 1 ? open(XPMEM_DEVICE, O_RDWR) : xrma_fd();

	if (_i == 2)
		mapping = attach(get_permit(make_whole(0600), 0), 0, PAGE, 0);
	if (_i == 3)
		mapping = (char *)status_page();
	if (mapping)
		close(fd);
	ASSERT_ERROR(try_unload("xrma"), EWOULDBLOCK);
	ASSERT_SYS(mapping ? munmap(mapping, PAGE) : close(fd));
	AWAIT(!read_number("/sys/module/xrma/refcnt"));
}

TEST(a_process_that_used_the_module_can_outlive_it, .tags = "reload")
{
	struct share share = share_warm(MIB);

	pin(share.memory, MIB);
	map_over(share.memory, PAGE);
	close(xrma_fd());
	peer_kill(share.peer);
	unload();
	/* No notifier and no delayed work may be left to call. */
	ASSERT_SYS(munmap(share.memory, MIB));
	run_shrinkers();
	sleep_ms(1200);
	load("xrma", "");
	ck_assert_int_ge(xrma_fd(), 0);
	share = share_warm(PAGE);
	ASSERT_COHERENT(&share, 2);
}

TEST(the_xpmem_device_can_be_turned_off, .tags = "reload")
{
	uint64_t offered;
	int error;

	unload();
	load("xrma", "xpmem=0 share_whole=1");
	error = SYS_RESULT(access(XPMEM_DEVICE, F_OK));
	offered = ask_child(features);
	unload();
	load("xrma", "");

	ASSERT_ERROR(error, ENOENT);
	ck_assert(!(offered & XRMA_FEATURE_XPMEM_DEVICE));
	ck_assert(offered & XRMA_FEATURE_SHARE_WHOLE);
}

static int other_drivers_answer(void)
{
	int fd = open(XPMEM_DEVICE, O_RDWR),
	    answer = SYS_RESULT(ioctl(fd, XPMEM_CMD_VERSION, NULL));

	close(fd);
	return answer;
}

TEST(another_drivers_xpmem_is_left_alone, .tags = "reload name-clash")
{
	enum {
		READ_ALL = 3
	};
	static char log[8 * KIB];
	int while_loaded, afterwards;
	const char *since;
	uint64_t offered;

	unload();
	load("name_holder", "");
	ASSERT_OK(write_text("before the clash\n", "/dev/kmsg"));
	load("xrma", "");
	ASSERT_SYS(klogctl(READ_ALL, log, sizeof(log) - 1));
	offered = ask_child(features);
	while_loaded = other_drivers_answer();
	unload();
	afterwards = other_drivers_answer();
	ASSERT_OK(try_unload("name_holder"));
	load("xrma", "");

	ck_assert(!(offered & XRMA_FEATURE_XPMEM_DEVICE));
	ASSERT_ERROR(while_loaded, ENOTTY);
	ASSERT_ERROR(afterwards, ENOTTY);
	since = strstr(log, "before the clash");
	ck_assert_ptr_nonnull(since);
	ck_assert_msg(strstr(since, "xrma: ") && strstr(since, XPMEM_DEVICE), "it said: %s", since);
	ck_assert_msg(!strcasestr(since, "call trace"), "the clash looks like a crash in the log");
}
