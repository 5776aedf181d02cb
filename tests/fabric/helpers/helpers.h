/* SPDX-License-Identifier: MIT */
/* Helpers for the provider's tests, which reach it only through libfabric */
#ifndef TESTS_FABRIC_HELPERS_H
#define TESTS_FABRIC_HELPERS_H

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "support/support.h"

#define API FI_VERSION(1, 17)
#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)
/* For waits that must not run out, even on a very busy emulator */
#define LONG_WAIT_MS 60000
/* Message sizes on either side of the inject size */
#define SMALL ((size_t)100)
#define LARGE (100 * KIB + 3)
#define CONTEXT(number) ((void *)(uintptr_t)(number))

/* Zero is a default: every capability, offsets and requested keys, and a tagged queue. */
struct options {
	uint64_t caps;
	int mr_mode;
	enum fi_threading threading;
	enum fi_progress progress, control_progress;
	uint64_t bind_flags; /* for the queue */
	struct fi_cq_attr cq;
	size_t receives; /* that can be posted */
	const char *service;
	bool disabled; /* so that the test can bind more */
};

struct name {
	char bytes[64];
};

/* node.c: an endpoint in a domain of its own, with one queue for both of its sides */
struct node {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct name name;
};

struct fi_info *new_hints(void);
void node_open(struct node *node, struct options options);
void node_close(struct node *node);
fi_addr_t node_meet(struct node *node, const struct name *name);
struct fid_mr *node_register(struct node *node, void *memory, size_t length, uint64_t access);
struct fid_cntr *node_cntr_open(struct node *node, enum fi_wait_obj wait_obj);
struct fid_eq *node_eq_open(struct node *node);

/* The next completion must be a success, or that error, and have that context. */
struct fi_cq_tagged_entry expect_success(struct node *node, void *context);
struct fi_cq_err_entry expect_failure(struct node *node, void *context, int error);
void expect_nothing(struct node *node);

/* Two nodes in this process, each at address 0 of the other */
extern struct node sender, receiver;
void pair_open(struct options options);

/* remote.c: `self` in this process and in a peer, each at address 0 of the other */
struct remote {
	struct peer *process;
	struct options options;
	struct name name, our_name;
	/* Its latest region. The pointers mean something only in the peer. */
	char *memory;
	struct fid_mr *mr;
	uint64_t base, key;
};

extern struct node self;
/* Before this process opens anything, since a child cannot use its parent's objects */
struct remote *remote_start(struct options options);
/* Returns its address. */
fi_addr_t remote_meet(struct remote *remote);
/* Starts one, opens `self` alike, and has them meet. */
struct remote *remote_open(struct options options);
/* The region holds the pattern of REMOTE_SEED. */
#define REMOTE_SEED 7
void remote_expose(struct remote *remote, size_t length, uint64_t access);
bool remote_is_untouched(struct remote *remote, size_t length);
uint64_t remote_word(struct remote *remote, size_t index);
void remote_stop(struct remote *remote);
void remote_continue(struct remote *remote);
/* Returns once the module has ended it, which can be after it is reaped. */
void remote_kill(struct remote *remote);

/* To run in a peer, on its `self` and with its address 0 */
void close_fid(struct fid *fid);
void expect_one_success(void *context);
/* Posts a tagged send of the pattern with the tag as its seed, and does not wait. */
void send_pattern(size_t length, uint64_t tag);
void receive_pattern(size_t length, uint64_t tag);

#endif /* TESTS_FABRIC_HELPERS_H */
