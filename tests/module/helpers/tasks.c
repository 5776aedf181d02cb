// SPDX-License-Identifier: MIT
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers.h"

pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	ASSERT_OK(-pthread_create(&thread, NULL, function, argument));
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;

	ASSERT_OK(-pthread_join(thread, &result));
	return result;
}

pid_t start_child(void)
{
	pid_t child;

	ASSERT_SYS(child = fork());
	return child;
}

char task_state(pid_t pid)
{
	char stat[512];

	ck_assert_int_gt(read_text(stat, sizeof(stat), "/proc/%d/stat", pid), 0);
	return strrchr(stat, ')')[2];
}

void exec_sleeper(void)
{
	ASSERT_SYS(execlp("sleep", "sleep", "1000", NULL));
}

void await_exec(pid_t pid)
{
	char name[32];

	/* Not comm, which Linux 7.3 changes before it lets go of the old address space */
	AWAIT(read_text(name, sizeof(name), "/proc/%d/cmdline", pid) > 0 && !strcmp(name, "sleep"));
}

int trap_missing_pages(void *address, size_t length)
{
	struct uffdio_register range = {
		.range = { .start = (uintptr_t)address, .len = length },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	struct uffdio_api api = { .api = UFFD_API };
	int trap;

	ASSERT_SYS(trap = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK));
	ASSERT_SYS(ioctl(trap, UFFDIO_API, &api));
	ASSERT_SYS(ioctl(trap, UFFDIO_REGISTER, &range));
	return trap;
}

char *await_trapped_fault(int trap)
{
	struct uffd_msg message;

	AWAIT(read(trap, &message, sizeof(message)) == sizeof(message));
	ck_assert_int_eq(message.event, UFFD_EVENT_PAGEFAULT);
	return (char *)(uintptr_t)message.arg.pagefault.address;
}

void supply_pattern(int trap, void *address, size_t length, unsigned int seed)
{
	struct uffdio_copy copy = {
		.dst = (uintptr_t)address,
		.src = (uintptr_t)map_pattern(length, seed),
		.len = length,
	};

	ASSERT_SYS(ioctl(trap, UFFDIO_COPY, &copy));
}

const char *enter_cgroup(const char *name)
{
	static char directory[128];

	snprintf(directory, sizeof(directory), "/sys/fs/cgroup/%s", name);
	ASSERT_OK(write_text("+memory", "/sys/fs/cgroup/cgroup.subtree_control"));
	rmdir(directory);
	ASSERT_SYS(mkdir(directory, 0755));
	ASSERT_OK(write_text("0", "%s/cgroup.procs", directory));
	return directory;
}
