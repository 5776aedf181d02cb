/* SPDX-License-Identifier: MIT */
/* Two processes, each with a bridge to a real provider. Rank 1 owns the memory under test. */
#ifndef TESTS_LIBRARY_NETWORK_H
#define TESTS_LIBRARY_NETWORK_H

#include "helpers/fabric.h"

#define ANY_MODE (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

struct provider {
	const char *name;
	const char *node;
	int mr_mode; /* what the application can cope with */
	bool virtual_address; /* what the provider then chooses */
};

/* The bytes that a transfer moves, from or to the start of `local_buffer` */
#define PIECE (20 * KIB)
extern char *local_buffer;

/* This process alone: a memory domain and a bridge, and no endpoint */
struct fid_domain *open_provider(const struct provider *provider);

/* Returns rank 1. */
struct peer *start_pair(const struct provider *provider);
/* 0, or the negative error of the completion. Rank 1 drives its provider meanwhile. */
int transfer(struct peer *owner, bool write, uint64_t rma_address, uint64_t rma_key);

void check_both_routes(const struct provider *provider);

#endif /* TESTS_LIBRARY_NETWORK_H */
