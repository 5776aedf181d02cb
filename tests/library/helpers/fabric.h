/* SPDX-License-Identifier: MIT */
/* For tests of the bridge */
#ifndef TESTS_LIBRARY_FABRIC_H
#define TESTS_LIBRARY_FABRIC_H

#include <stdatomic.h>

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <xrma/fabric.h>

#include "helpers.h"

/* The released format of the bridge's key, on a little-endian machine */
struct wire_key {
	char magic[4];
	uint32_t flags;
	uint64_t node_id;
	uint64_t segment;
	uint64_t address;
	uint64_t length;
	uint64_t rma_address;
	uint64_t rma_key;
};

/* bridge.c. Each process has one bridge under test. */
extern struct xrma_fabric *bridge;

struct xrma_fabric_mr *register_both(const void *address, size_t length, unsigned int flags);
struct wire_key pack_both(const struct xrma_fabric_mr *mr);
/* Also closes the memory domain, if there is one. */
void close_bridge(void);

#define PEERS 3
extern struct xrma_regions *table;

/* A table of PEERS, with a memory domain and a bridge to the stand-in */
void open_table(void);
void close_table(void);
struct xrma_region *adopt(void *address, size_t length, unsigned int flags);
void set_key(struct xrma_region *region, size_t peer, struct wire_key key);
/* A key as from another node */
struct wire_key far_key(uint64_t address, uint64_t length, uint64_t rma_key);

/*
 * stand_in.c: a provider that only registers, for the modes and the failures that the software
 * providers lack. A test may change the first fields at any time.
 */
enum stand_in_step {
	STEP_NONE,
	STEP_REGISTER,
	STEP_BIND,
	STEP_ENABLE,
	STEP_KEY,
	STEP_CLOSE
};

#define STAND_IN_ERROR FI_EIO
#define STAND_IN_KEY 0x1234

extern struct stand_in {
	enum stand_in_step failing; /* with STAND_IN_ERROR, or for STEP_KEY by having no key */
	int taken_keys; /* how many more requested keys it refuses */

	atomic_int open_regions;
	struct fi_domain_attr attr;
	struct fi_info info;
	struct fid_domain domain;
	struct fid_ep endpoint;
} stand_in;

struct stand_in_region {
	struct fid_mr fid;
	const void *address;
	size_t length;
	uint64_t access, requested_key;
	bool bound;
};

void init_stand_in(int mr_mode, size_t key_size);
/* Also opens the bridge on it and on `md`, which may be NULL. */
void open_stand_in(int mr_mode, size_t key_size);

#endif /* TESTS_LIBRARY_FABRIC_H */
