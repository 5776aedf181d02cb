// SPDX-License-Identifier: MIT
/*
 * Supplies a barrier that MVAPICH 4.1's MPI_Finalize() lacks. Over UCX, one rank may unmap its
 * queue while a slower one has yet to flush its endpoint to it. That is a SIGBUS on XPMEM and on
 * xrma alike, and an emulated rank is often that slow.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

void ucp_worker_destroy(void *worker);

static int launcher;

/* Each rank holds a shared lock on the one thing that they all know: their parent. */
static void __attribute__((constructor)) join_job(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", getppid());
	launcher = open(path, O_RDONLY | O_CLOEXEC);
	if (launcher < 0 || flock(launcher, LOCK_SH))
		err(1, "%s", path);
}

void ucp_worker_destroy(void *worker)
{
	void (*destroy)(void *worker) = dlsym(RTLD_NEXT, "ucp_worker_destroy");

	if (flock(launcher, LOCK_UN) || flock(launcher, LOCK_EX) || flock(launcher, LOCK_UN))
		err(1, "waiting for the other ranks");
	destroy(worker);
}
