// SPDX-License-Identifier: MIT
/* The owner changes memory that the peer has mapped, and the peer's view has to follow. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftest.h"
#include "system.h"

#define PAGES 64

static void share_and_touch(void)
{
	share_buffer(PAGES * page_size(), PAGES * page_size(), page_size());
	now_checking("before any change");
	expect_coherence();
}

static void owner_unmaps(void)
{
	require_system(munmap(buffer->memory, buffer->mapped), "munmap()");
}

static void owner_maps(void)
{
	map_small_pages(buffer->memory, buffer->mapped);
}

void check_munmap(void)
{
	share_and_touch();
	now_checking("after munmap()");
	run_in(&buffer->owner, owner_unmaps);
	peer_expects_nothing();

	now_checking("after mmap() at the same address");
	run_in(&buffer->owner, owner_maps);
	expect_coherence();

	now_checking("after mmap() over the old memory");
	run_in(&buffer->owner, owner_maps);
	peer_expects(0, buffer->used, 0);
	expect_coherence();
}

void check_dontneed(void)
{
	share_and_touch();
	now_checking("after MADV_DONTNEED");
	run_in(&buffer->owner, owner_discards);
	peer_expects(0, buffer->used, 0);
	expect_coherence();
}

/* These two are the owner's, and its child inherits them. */
static struct helper child;
static uint32_t generation_at_fork;

static void owner_forks(void)
{
	generation_at_fork = buffer->generation;
	child = start_helper();
}

static void child_expects_its_copy(void)
{
	expect_data("the owner's child", buffer->memory, 0, buffer->used, generation_at_fork);
}

static void owner_asks_child(void)
{
	run_in(&child, child_expects_its_copy);
}

/* The first to write to a page has it copied: the owner in one half, and the peer in the other. */
static void owner_writes_first_half(void)
{
	write_data(buffer->memory, buffer->used / 2, ++buffer->generation);
}

void check_fork(void)
{
	share_and_touch();
	now_checking("after fork()");
	run_in(&buffer->owner, owner_forks);
	peer_expects(0, buffer->used, buffer->generation);

	now_checking("after fork() and the owner's stores");
	run_in(&buffer->owner, owner_writes_first_half);
	peer_expects(0, buffer->used / 2, buffer->generation);

	now_checking("after fork() and the peer's stores");
	peer_writes();
	run_in(&buffer->owner, owner_expects_data);
	run_in(&buffer->owner, owner_asks_child);
}

static void protect(int protection)
{
	require_system(mprotect(buffer->memory, buffer->mapped, protection), "mprotect()");
}

static void owner_allows_reads(void)
{
	protect(PROT_READ);
}

static void owner_allows_nothing(void)
{
	protect(PROT_NONE);
}

static void owner_allows_all(void)
{
	protect(PROT_READ | PROT_WRITE);
}

void check_mprotect(void)
{
	share_and_touch();
	now_checking("after mprotect(PROT_READ)");
	run_in(&buffer->owner, owner_allows_reads);
	if (!store_gets_sigbus(buffer->view))
		fail("the peer can still write");
	if (!xrma_write(buffer->permit, 0, "", 1))
		fail("the copy call can still write");
	peer_expects(0, buffer->used, buffer->generation);

	now_checking("after mprotect(PROT_NONE)");
	run_in(&buffer->owner, owner_allows_nothing);
	peer_expects_nothing();

	now_checking("after mprotect(PROT_READ | PROT_WRITE)");
	run_in(&buffer->owner, owner_allows_all);
	peer_expects(0, buffer->used, buffer->generation);
	expect_coherence();
}

/* The child answers in the owner's place, and keeps the device open: no close() helps the module. */
static void owner_leaves_a_child(void)
{
	pid_t pid;

	/* In a child, libxrma closes the descriptor that it knows of. */
	require_system(dup(xrma_fd()), "dup()");
	pid = fork();
	require_system(pid, "fork()");
	if (pid)
		_exit(EXIT_SUCCESS);
}

void check_exit(void)
{
	int64_t since;

	share_and_touch();
	now_checking("after the owner's exit, with its child alive");
	run_in(&buffer->owner, owner_leaves_a_child);
	require_system(waitpid(buffer->owner.pid, NULL, 0), "waitpid()");

	/* A program such as ps can keep an address space for a moment after the exit. */
	since = nanoseconds_now();
	while (xrma_check_permit(buffer->permit) != -EIDRM)
		if (!keep_waiting(since))
			fail("its segment has not ended");
	while (!load_gets_sigbus(buffer->view) && keep_waiting(since))
		;
	peer_expects_nothing();
	/* This reaches the child. */
	run_in(&buffer->owner, owner_expects_data);
}
