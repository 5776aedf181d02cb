// SPDX-License-Identifier: MIT
/* Namespaces, and descriptors that leave their address space */
#include <sched.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "helpers/helpers.h"

/* The peer goes on as root and pid 1 of new namespaces, while its old self waits. */
static void enter_container(void)
{
	char uid_map[32], gid_map[32];
	pid_t child;

	snprintf(uid_map, sizeof(uid_map), "0 %u 1", geteuid());
	snprintf(gid_map, sizeof(gid_map), "0 %u 1", getegid());
	ASSERT_SYS(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS));
	ASSERT_OK(write_text("deny", "/proc/self/setgroups"));
	ASSERT_OK(write_text(uid_map, "/proc/self/uid_map"));
	ASSERT_OK(write_text(gid_map, "/proc/self/gid_map"));
	child = start_child();
	if (child) {
		reap_success(child);
		_exit(0);
	}
	ck_assert_int_eq(getpid(), 1);
	ck_assert_int_eq(geteuid(), 0);
}

static struct peer *start_container(uid_t uid)
{
	struct peer *peer = peer_start_as(uid);

	PEER_CALL(peer, enter_container);
	return peer;
}

TEST(one_user_shares_between_sibling_containers)
{
	struct peer *owner, *peer;
	uint64_t permit;
	char *memory, *view;

	change_setting("/proc/sys/kernel/yama/ptrace_scope", "1");
	owner = start_container(USER_ALICE);
	peer = start_container(USER_ALICE);
	memory = PEER_CALL(owner, map_pattern, MIB, 1);
	permit = PEER_CALL(peer, get_permit, PEER_CALL(owner, make_whole, 0600), XRMA_GET_WRITE);
	view = PEER_CALL(peer, attach, permit, (uintptr_t)memory, MIB, 0);

	ck_assert(PEER_CALL(peer, pattern_matches, view, MIB, 1));
	ASSERT_OK(PEER_CALL(peer, copy_pattern_to, permit, (uintptr_t)memory, MIB, 2));
	ck_assert(PEER_CALL(owner, pattern_matches, memory, MIB, 2));

	/* Both are pid 1, yet one's exit is not the other's. */
	PEER_CALL(peer, make_whole, 0600);
	peer_exit(owner);
	ck_assert_int_eq(PEER_CALL(peer, try_load, view), SIGBUS);
	ck_assert_uint_eq(PEER_COUNTER(peer, SEGMENTS), 1);
}

TEST(root_of_a_container_is_not_another_containers_root)
{
	struct peer *alice = start_container(USER_ALICE), *bob = start_container(USER_BOB);
	struct peer *alice_outside = peer_start_as(USER_ALICE);
	char *memory = PEER_CALL(alice, map_anonymous, PAGE);
	uint64_t range = PEER_CALL(alice, make_range, memory, PAGE, 0660);

	ASSERT_ERROR(PEER_CALL(bob, try_get, range, 0), EACCES);
	ASSERT_ERROR(PEER_CALL(bob, try_get, PEER_CALL(alice, make_whole, 0666), 0), EACCES);
	ASSERT_ERROR(PEER_CALL(bob, try_get, make_range(memory, PAGE, 0660), 0), EACCES);
	ASSERT_ERROR(try_get(range, 0), EACCES);
	ASSERT_OK(PEER_CALL(alice_outside, try_get, range, XRMA_GET_WRITE));
}

TEST(root_of_a_container_gains_no_locked_memory)
{
	struct peer *peer = start_container(USER_ALICE);
	static uint64_t id;

	PEER_CALL(peer, limit_locked_memory, 64 * KIB);
	ASSERT_ERROR(PEER_CALL(peer, xrma_pin, PEER_CALL(peer, map_anonymous, MIB), MIB, &id),
		     EDQUOT);
}

TEST(a_container_sees_its_own_pids_and_uids_only)
{
	struct xrma_process_info *process = map_shared(2 * sizeof(*process));
	struct xrma_permit_info *permit = map_shared(sizeof(*permit));
	struct peer *inside = start_container(USER_ALICE), *sibling = start_container(USER_ALICE);
	uint64_t segment = PEER_CALL(inside, make_whole, 0600);

	PEER_CALL(sibling, get_permit, segment, 0);
	make_whole(0600);
	ck_assert_int_eq(PEER_CALL(inside, xrma_list, XRMA_LIST_PROCESSES, 0, process,
				   sizeof(*process), 2),
			 1);
	ck_assert_int_eq(process->pid, 1);
	ck_assert_int_eq(process->uid, 0);

	ck_assert_int_eq(
		PEER_CALL(inside, xrma_list, XRMA_LIST_PEERS, 0, permit, sizeof(*permit), 1), 1);
	ck_assert_int_eq(permit->owner_pid, 1);
	ck_assert_int_eq(permit->holder_pid, 0);
	ck_assert_int_eq(permit->holder_uid, 0);

	ck_assert_int_eq(xrma_list(XRMA_LIST_PEERS, process->serial, permit, sizeof(*permit), 1),
			 1);
	ck_assert_int_gt(permit->owner_pid, inside->pid);
	ck_assert_int_eq(permit->owner_uid, USER_ALICE);
}

/* Sends or receives a descriptor. */
static int pass_descriptor(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	char byte = 0;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	ASSERT_SYS(fd >= 0 ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, 0));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static void assert_useless(int fd, uint64_t permit)
{
	struct xrma_ioc_make make = { sizeof(make), XRMA_MAKE_WHOLE, .mode = 0666 };
	struct xrma_ioc_attach map = { sizeof(map), .permit = permit, .length = PAGE };

	ASSERT_ERRNO(ioctl(fd, XRMA_IOC_MAKE, &make), EBADFD);
	ASSERT_ERRNO(ioctl(fd, XRMA_IOC_ATTACH, &map), EBADFD);
	ASSERT_ERROR(xrma_check_permit(permit), ENOENT);
}

TEST(a_descriptor_sent_over_a_socket_gives_no_access)
{
	struct peer *receiver;
	uint64_t permit;
	int sockets[2], fd;

	ASSERT_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	receiver = peer_start();
	permit = get_permit(make_whole(0600), XRMA_GET_WRITE);
	pass_descriptor(sockets[0], xrma_fd());
	fd = PEER_CALL(receiver, pass_descriptor, sockets[1], -1);
	PEER_CALL(receiver, assert_useless, fd, permit);

	ASSERT_OK(PEER_CALL(receiver, close, fd));
	ASSERT_OK(xrma_check_permit(permit));
}

#define SETUID_PROGRAM "/tmp/use-stdin"

static void exec_with_descriptor(void)
{
	ASSERT_SYS(dup2(xrma_fd(), STDIN_FILENO));
	ASSERT_SYS(execl(SETUID_PROGRAM, SETUID_PROGRAM, NULL));
}

TEST(a_setuid_exec_ends_the_segments_and_disables_the_descriptor)
{
	struct peer *owner = peer_start_as(USER_ALICE);
	uint64_t segment = PEER_CALL(owner, make_whole, 0600), permit;
	char byte;
	int status;

	ck_assert_int_eq(system("install -m 4755 $BUILD/tests/module/use-stdin " SETUID_PROGRAM),
			 0);
	become_user(USER_ALICE, USER_ALICE);
	permit = get_permit(segment, XRMA_GET_WRITE);
	ASSERT_OK(xrma_read(permit, (uintptr_t)&byte, &byte, 1));

	PEER_BEGIN(owner, exec_with_descriptor);
	ASSERT_SYS(waitpid(owner->pid, &status, WUNTRACED));
	ck_assert_msg(WIFSTOPPED(status), "the program ended with status %#x", status);
	ASSERT_ERROR(xrma_read(permit, (uintptr_t)&byte, &byte, 1), EIDRM);
	ASSERT_ERROR(try_get(segment, 0), ENOENT);
}
