/* SPDX-License-Identifier: MIT */
/* For the linked mode's tests within one node. They run on the network in FI_XRMA_NETWORK. */
#ifndef TESTS_NODES_LINKED_H
#define TESTS_NODES_LINKED_H

#include <sched.h>
#include <sys/mount.h>

#include "fabric/helpers/helpers.h"

#define KEYED_BY_PROVIDER (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

/* A peer only answers requests, so its network needs a thread. */
#define LINKED(...)        \
	((struct options){ \
		.mr_mode = KEYED_BY_PROVIDER, .progress = FI_PROGRESS_AUTO, __VA_ARGS__ })

/* The network refuses a call until it has connected. */
#define RETRY(call)                                      \
	({                                               \
		ssize_t retried;                         \
		AWAIT((retried = (call)) != -FI_EAGAIN); \
		retried;                                 \
	})

#define WORD(remote, index) (remote)->base + (index) * sizeof(uint64_t), (remote)->key

/* Then the process is reached, and reaches others, as one on another node would. */
static inline void lose_the_device(void)
{
	ASSERT_SYS(unshare(CLONE_NEWNS));
	ASSERT_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_SYS(mount("/dev/null", "/dev/xrma", NULL, MS_BIND, NULL));
}

#endif /* TESTS_NODES_LINKED_H */
