/* SPDX-License-Identifier: MIT */
/* For the linked mode's tests within one node. They run on the network in FI_XRMA_NETWORK. */
#ifndef TESTS_NODES_LINKED_H
#define TESTS_NODES_LINKED_H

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

#endif /* TESTS_NODES_LINKED_H */
