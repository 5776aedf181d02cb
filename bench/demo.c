// SPDX-License-Identifier: MIT
/* Two processes share a buffer, check it, and say what that cost beside process_vm_readv(). */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <xrma.h>

#include "clock.h"

#define BYTES (16 << 20)
#define WORDS (BYTES / sizeof(uint64_t))
#define REPLY 0x600dULL

/* What the owner tells its peer */
static struct {
	uint64_t segment;
	uint64_t *address;
} offer;

static pid_t owner;
static uint64_t permit, *view, *inbox, *own_copy;

/* Takes 0 or a negative errno value. */
static void require(int error, const char *what)
{
	if (!error)
		return;
	fprintf(stderr, "demo: %s: %s\n", what, xrma_strerror(error));
	exit(1);
}

static void require_true(int condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "demo: %s\n", what);
	exit(1);
}

static uint64_t *new_buffer(void)
{
	uint64_t *buffer = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				-1, 0);

	require_true(buffer != MAP_FAILED, "out of memory");
	for (size_t i = 0; i < WORDS; i++)
		buffer[i] = i + 1;
	return buffer;
}

static void be_the_owner(int peer)
{
	char done;

	/* Only process_vm_readv() needs this. */
	prctl(PR_SET_PTRACER, getppid());
	offer.address = new_buffer();
	require(xrma_make(offer.address, BYTES, 0600, 0, &offer.segment), "xrma_make");
	require_true(write(peer, &offer, sizeof(offer)) == sizeof(offer), "the peer has gone");
	require_true(read(peer, &done, 1) == 1, "the peer has gone");
	require_true(offer.address[0] == REPLY, "the owner does not see the peer's store");
	require(xrma_remove(offer.segment), "xrma_remove");
}

static void copy_locally(size_t bytes)
{
	copy_like_the_kernel(inbox, own_copy, bytes);
}

static void copy_from_view(size_t bytes)
{
	copy_like_the_kernel(inbox, view, bytes);
}

static void attach_and_copy(size_t bytes)
{
	require(xrma_attach(permit, 0, BYTES, 0, (void **)&view), "xrma_attach");
	copy_from_view(bytes);
}

static void copy_by_call(size_t bytes)
{
	require(xrma_read(permit, 0, inbox, bytes), "xrma_read");
}

static void copy_by_cma(size_t bytes)
{
	struct iovec to = { inbox, bytes }, from = { offer.address, bytes };

	if (process_vm_readv(owner, &to, 1, &from, 1, 0) != (ssize_t)bytes) {
		perror("demo: process_vm_readv");
		exit(1);
	}
}

static double cost(void (*copy)(size_t), size_t bytes, int times)
{
	double start, spent;

	for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
		inbox[i] = 0;
	start = now();
	for (int i = 0; i < times; i++)
		copy(bytes);
	spent = now() - start;
	for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
		require_true(inbox[i] == i + 1, "the data is wrong");
	return spent / times;
}

static void show(const char *name, void (*copy)(size_t), double floor)
{
	double whole = cost(copy, BYTES, 1);

	printf("%-34s %12.0f %+16.0f", name, whole, whole - floor);
	if (copy != attach_and_copy)
		printf(" %10.0f", cost(copy, 8, 1000));
	putchar('\n');
}

static void be_the_peer(void)
{
	double floor;

	inbox = new_buffer();
	own_copy = new_buffer();
	require(xrma_get(offer.segment, XRMA_GET_WRITE, &permit, NULL), "xrma_get");
	printf("Process %d reads 16 MiB of process %d's memory. Cost in %s:\n\n", getpid(), owner,
	       unit_of_clock(clock_name()));
	floor = cost(copy_locally, BYTES, 1);
	printf("%-34s %12s %16s %10s\n", "", "16 MiB", "beyond the copy", "8 bytes");
	printf("%-34s %12.0f\n", "a copy within one process", floor);
	show("xrma: attach, first touch", attach_and_copy, floor);
	show("xrma: attached", copy_from_view, floor);
	show("xrma_read, without a mapping", copy_by_call, floor);
	show("process_vm_readv", copy_by_cma, floor);
	view[0] = REPLY;
	require(xrma_release(permit), "xrma_release");
}

int main(void)
{
	int ends[2], status;

	require_true(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), "no socket pair");
	owner = fork();
	require_true(owner >= 0, "cannot fork");
	close(ends[!owner]);
	if (!owner) {
		be_the_owner(ends[0]);
		return 0;
	}
	require_true(read(ends[1], &offer, sizeof(offer)) == sizeof(offer), "the owner failed");
	be_the_peer();
	require_true(write(ends[1], "", 1) == 1 && wait(&status) == owner && !status,
		     "the owner failed");
	printf("\nEvery word was right, and the owner saw the peer's store.\n%s\n",
	       note_on_clock(clock_name()));
	return 0;
}
