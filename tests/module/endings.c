// SPDX-License-Identifier: MIT
/* Exit, exec, kill and close. main() checks after each test that nothing has leaked. */
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "helpers/helpers.h"

#define LENGTH (32 * PAGE)

enum ending {
	EXIT,
	KILL,
	CRASH,
	EXEC,
	CLOSE,
	THREAD_EXIT,
	THREAD_EXEC,
	THREAD_CLOSE,
	ENDINGS
};

static void *exit_process(void *unused __attribute__((unused)))
{
	_exit(0);
}

/* The descriptor stays open, so the exec alone has to revoke. */
static void *exec_process(void *unused __attribute__((unused)))
{
	ASSERT_SYS(dup(xrma_fd()));
	exec_sleeper();
	return NULL;
}

static void *close_device(void *unused __attribute__((unused)))
{
	ASSERT_SYS(close(xrma_fd()));
	return NULL;
}

static void in_thread(void *(*function)(void *))
{
	join_thread(start_thread(function, NULL));
}

/* Dumping core reads the address space, attachments aside. */
static void crash(void)
{
	const struct rlimit limit = { 256 * KIB, 256 * KIB };

	ASSERT_SYS(setrlimit(RLIMIT_CORE, &limit));
	ASSERT_SYS(chdir("/tmp"));
	abort();
}

static void end(struct peer *peer, enum ending how)
{
	int status;

	switch (how) {
	case EXIT:
		peer_exit(peer);
		break;
	case KILL:
		peer_kill(peer);
		break;
	case CRASH:
		PEER_BEGIN(peer, crash);
		ASSERT_SYS(waitpid(peer->pid, &status, 0));
		ck_assert(WIFSIGNALED(status));
		break;
	case EXEC:
		PEER_BEGIN(peer, exec_process, NULL);
		await_exec(peer->pid);
		break;
	case CLOSE:
		PEER_CALL(peer, close_device, NULL);
		break;
	case THREAD_EXIT:
		PEER_BEGIN(peer, in_thread, exit_process);
		reap_success(peer->pid);
		break;
	case THREAD_EXEC:
		PEER_BEGIN(peer, in_thread, exec_process);
		await_exec(peer->pid);
		break;
	default:
		PEER_CALL(peer, in_thread, close_device);
	}
}

static void assert_revoked(const struct import *import)
{
	void *view;
	char byte;

	ck_assert_int_eq(try_load(import->view), SIGBUS);
	ck_assert_int_eq(try_store(import->view + import->length - 1, 0), SIGBUS);
	ASSERT_ERROR(xrma_read(import->permit, 0, &byte, 1), EIDRM);
	ASSERT_ERROR(xrma_attach(import->permit, 0, 1, 0, &view), EIDRM);
	ASSERT_ERROR(xrma_check_permit(import->permit), EIDRM);
	ASSERT_ERROR(xrma_check_attachment(import->view), EIDRM);
	ASSERT_ERROR(try_get(import->segment, 0), ENOENT);
	ASSERT_OK(xrma_detach(import->view));
	ASSERT_OK(xrma_release(import->permit));
}

TEST(remove_revokes_before_it_returns)
{
	struct import import = import_from(peer_start(), LENGTH, 0);

	PEER_CALL(import.owner, pin, import.memory, LENGTH);
	ASSERT_OK(PEER_CALL(import.owner, xrma_remove, import.segment));
	assert_revoked(&import);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory, LENGTH, 1));
}

TEST(the_owners_end_revokes_and_frees, .runs = ENDINGS)
{
	struct import import = import_from(peer_start(), LENGTH, 0);

	PEER_CALL(import.owner, pin, import.memory, LENGTH);
	end(import.owner, _i);
	ck_assert_int_eq(try_load(import.view), SIGBUS);

	/* All this while the peer still holds its permit and attachment */
	await_node_counter(XRMA_COUNTER_SEGMENTS, 0);
	await_node_counter(XRMA_COUNTER_PINS, 0);
	await_node_counter(XRMA_COUNTER_PINNED_BYTES, 0);
	await_node_counter(XRMA_COUNTER_CACHE_BYTES, 0);
	assert_revoked(&import);
}

TEST(the_peers_end_leaves_the_owner_whole, .runs = ENDINGS)
{
	struct peer *next = peer_start();
	struct share share = share_warm(LENGTH);

	end(share.peer, _i);
	await_node_counter(XRMA_COUNTER_PERMITS, 0);
	ck_assert(pattern_matches(share.memory, LENGTH, 1));
	map_over(share.memory, LENGTH);
	share = share_with(next, share.memory, LENGTH);
	ASSERT_COHERENT(&share, 2);
}

TEST(attachments_outlive_the_last_close_but_show_nothing)
{
	struct import import = import_from(peer_start(), LENGTH, 0);
	const volatile struct xrma_status *status = status_page();
	int copy = dup(xrma_fd()), second = open_device();

	close(xrma_fd());
	close(copy);
	ck_assert(pattern_matches(import.view, LENGTH, 1));
	close(second);
	ck_assert_int_eq(try_load(import.view), SIGBUS);
	ck_assert_int_eq(try_load(status), 0);

	/* A new descriptor starts afresh, and revives nothing. */
	ASSERT_ERROR(xrma_check_permit(import.permit), ENOENT);
	ck_assert(pattern_matches(attach(get_permit(import.segment, 0), 0, LENGTH, 0), LENGTH, 1));
	ck_assert_int_eq(try_load(import.view), SIGBUS);
	ASSERT_SYS(munmap(import.view, LENGTH));
}

static pid_t fork_keeping_descriptor(void)
{
	pid_t child;

	ASSERT_SYS(dup(xrma_fd()));
	child = start_child();
	while (!child)
		pause();
	return child;
}

TEST(an_exit_revokes_though_a_child_holds_the_descriptor)
{
	struct import import = import_from(peer_start(), LENGTH, 0);

	PEER_CALL(import.owner, pin, import.memory, LENGTH);
	PEER_CALL(import.owner, fork_keeping_descriptor);
	peer_exit(import.owner);
	assert_revoked(&import);
	await_node_counter(XRMA_COUNTER_SEGMENTS, 0);
	await_node_counter(XRMA_COUNTER_PINNED_BYTES, 0);
}

TEST(a_childs_close_and_exit_revoke_nothing)
{
	struct share share = share_warm(LENGTH);
	pid_t child = fork_keeping_descriptor();

	ASSERT_SYS(kill(child, SIGKILL));
	ASSERT_SYS(waitpid(child, NULL, 0));
	/* This child runs in our address space until its exec. */
	ck_assert_int_eq(system("true"), 0);
	ASSERT_COHERENT(&share, 2);
}

static void *export_range(void *memory)
{
	return (void *)make_range(memory, LENGTH, 0600);
}

TEST(a_segment_outlives_the_thread_that_made_it)
{
	char *memory = map_pattern(LENGTH, 1);
	uint64_t segment = (uint64_t)join_thread(start_thread(export_range, memory));

	ck_assert(pattern_matches(attach(get_permit(segment, 0), 0, LENGTH, 0), LENGTH, 1));
	ASSERT_OK(xrma_remove(segment));
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void end_main_thread(void)
{
	start_thread(sleep_for_ever, NULL);
	syscall(SYS_exit, 0);
}

TEST(a_segment_outlives_the_main_thread)
{
	struct import import = import_from(peer_start(), LENGTH, 0);

	PEER_CALL(import.owner, map_over, import.memory, LENGTH);
	PEER_BEGIN(import.owner, end_main_thread);
	AWAIT(task_state(import.owner->pid) == 'Z');
	pattern_fill(import.view, LENGTH, 2);
	ck_assert(copy_matches(get_permit(import.segment, 0), 0, LENGTH, 2));

	ASSERT_SYS(kill(import.owner->pid, SIGKILL));
	ASSERT_SYS(waitpid(import.owner->pid, NULL, 0));
	AWAIT(xrma_check_permit(import.permit));
	assert_revoked(&import);
}

/* `steps` is a permutation's number in the factorial base. */
static void tear_down(struct import *import, int steps)
{
	enum {
		REMOVE,
		RELEASE,
		DETACH,
		OWNER_EXIT
	} left[] = { REMOVE, RELEASE, DETACH, OWNER_EXIT };
	bool attached = true, alive = true;

	for (int count = ARRAY_SIZE(left); count; steps /= count--) {
		int step = left[steps % count];

		left[steps % count] = left[count - 1];
		if (step == REMOVE && alive)
			ASSERT_OK(PEER_CALL(import->owner, xrma_remove, import->segment));
		if (step == RELEASE)
			ASSERT_OK(xrma_release(import->permit));
		if (step == DETACH)
			ASSERT_ERROR(xrma_detach(import->view), attached ? 0 : ENOENT);
		if (step == OWNER_EXIT)
			peer_exit(import->owner);
		attached &= step != RELEASE && step != DETACH;
		alive &= step != OWNER_EXIT;
		ck_assert_int_eq(is_mapped(import->view), attached);
	}
}

TEST(remove_release_detach_and_exit_work_in_any_order)
{
	for (int order = 0; order < 24; order++) {
		struct import import = import_from(peer_start(), PAGE, 0);

		tear_down(&import, order);
		ck_assert_uint_eq(OWN_COUNTER(PERMITS) + OWN_COUNTER(ATTACHMENTS), 0);
	}
}

static void keep_faulting(char *own, const char *view)
{
	for (;;) {
		madvise(own, LENGTH, MADV_DONTNEED);
		try_load(view);
		try_load(view + LENGTH - 1);
	}
}

TEST(a_ring_of_busy_processes_can_be_killed_at_once)
{
	for (int round = 0; round < 8; round++) {
		struct peer *ring[] = { peer_start(), peer_start(), peer_start() };
		uint64_t segments[3], faults = NODE_COUNTER(FAULTS);
		char *memory[3];

		for (int i = 0; i < 3; i++) {
			memory[i] = PEER_CALL(ring[i], map_small, LENGTH, 1);
			segments[i] = PEER_CALL(ring[i], make_range, memory[i], LENGTH, 0600);
		}
		for (int i = 0; i < 3; i++) {
			uint64_t permit = PEER_CALL(ring[i], get_permit, segments[(i + 1) % 3], 0);
			char *view = PEER_CALL(ring[i], attach, permit, 0, LENGTH, 0);

			PEER_BEGIN(ring[i], keep_faulting, memory[i], view);
		}
		AWAIT(NODE_COUNTER(FAULTS) > faults + 20);
		for (int i = 0; i < 3; i++)
			ASSERT_SYS(kill(ring[(i + round) % 3]->pid, SIGKILL));
		for (int i = 0; i < 3; i++)
			peer_kill(ring[i]);
	}
}

static void *attach_until_released(void *permit)
{
	void *view;
	int error;

	while (!(error = xrma_attach(*(uint64_t *)permit, 0, LENGTH, 0, &view)))
		try_load(view);
	ASSERT_ERROR(error, ENOENT);
	return NULL;
}

TEST(a_release_that_races_attaches_leaves_none_behind)
{
	struct import import = import_from(peer_start(), LENGTH, 0);

	for (int round = 0; round < 20; round++) {
		uint64_t permit = get_permit(import.segment, 0);
		pthread_t thread = start_thread(attach_until_released, &permit);

		while (OWN_COUNTER(ATTACHMENTS) < 3)
			sched_yield();
		ASSERT_OK(xrma_release(permit));
		join_thread(thread);
		ck_assert_uint_eq(OWN_COUNTER(ATTACHMENTS), 1);
	}
}

static void store_until_revoked(char *view)
{
	while (!try_store(view, 1) && !try_store(view + LENGTH - 1, 1))
		;
}

TEST(no_store_lands_after_a_remove_that_races_it)
{
	struct peer *peer = peer_start();
	volatile char *memory = map_small(LENGTH, 1);

	for (int round = 0; round < 30; round++) {
		struct share share = share_with(peer, (char *)memory, LENGTH);

		PEER_BEGIN(peer, store_until_revoked, share.view);
		while (round % 2 && memory[0] != 1)
			sched_yield();
		ASSERT_SYS(madvise(share.memory, LENGTH, MADV_DONTNEED));
		ASSERT_OK(xrma_remove(share.segment));
		memory[0] = memory[LENGTH - 1] = 0;
		peer_result(peer);
		ck_assert(!memory[0] && !memory[LENGTH - 1]);
	}
}

static void *open_and_close(void *unused)
{
	struct xrma_ioc_make make = { sizeof(make), XRMA_MAKE_WHOLE, .mode = 0600 };
	struct xrma_ioc_id remove = { .size = sizeof(remove) };

	for (int i = 0; i < 100; i++) {
		int fd = open_device();

		ASSERT_SYS(ioctl(fd, XRMA_IOC_MAKE, &make));
		remove.id = make.out_segment;
		ASSERT_SYS(ioctl(fd, XRMA_IOC_REMOVE, &remove));
		close(fd);
	}
	return unused;
}

TEST(an_open_that_races_the_last_close_gets_a_working_descriptor)
{
	pthread_t thread = start_thread(open_and_close, NULL);

	open_and_close(NULL);
	join_thread(thread);
}
