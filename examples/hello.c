// SPDX-License-Identifier: MIT
/*
 * A parent exports a buffer. Its child maps the buffer, reads it, and answers with plain stores.
 *
 *	cc hello.c -o hello $(pkg-config --cflags --libs xrma)
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <xrma.h>

#define LENGTH 64

static void check(int error, const char *call)
{
	if (error) {
		fprintf(stderr, "%s: %s\n", call, xrma_strerror(error));
		exit(EXIT_FAILURE);
	}
}

/* The id is all that a peer needs. Unrelated processes send it over any channel. */
static void answer(uint64_t segment)
{
	uint64_t permit;
	void *view;

	check(xrma_get(segment, XRMA_GET_WRITE, &permit, NULL), "xrma_get");
	check(xrma_attach(permit, 0, LENGTH, 0, &view), "xrma_attach");
	printf("the child reads: %s\n", (char *)view);
	snprintf(view, LENGTH, "hello, parent");
	check(xrma_detach(view), "xrma_detach");
	check(xrma_release(permit), "xrma_release");
}

int main(void)
{
	static char buffer[LENGTH];
	uint64_t segment;
	pid_t child;
	int status;

	snprintf(buffer, LENGTH, "hello, child");
	check(xrma_make(buffer, LENGTH, 0600, 0, &segment), "xrma_make");

	child = fork();
	if (child < 0) {
		perror("fork");
		return EXIT_FAILURE;
	}
	if (!child) {
		answer(segment);
		return EXIT_SUCCESS;
	}
	if (waitpid(child, &status, 0) < 0 || status)
		return EXIT_FAILURE;

	printf("the parent reads: %s\n", buffer);
	check(xrma_remove(segment), "xrma_remove");
	return EXIT_SUCCESS;
}
