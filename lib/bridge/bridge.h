/* SPDX-License-Identifier: MIT */
/* What the parts of the bridge share. */
#ifndef XRMA_LIB_BRIDGE_H
#define XRMA_LIB_BRIDGE_H

#include <stdatomic.h>
#include <stdbool.h>

#include <xrma/fabric.h>

struct xrma_fabric {
	struct xrma_md *md; /* may be NULL */
	uint64_t node_id; /* 0 without an md */
	struct fid_domain *domain;
	struct fid_ep *endpoint;
	int mr_mode; /* FI_MR_* bits, never one of the old named modes */
	uint64_t key_mask; /* the bits that a requested key may use */
	_Atomic uint64_t next_key;
	atomic_bool read_only_tried; /* to see whether the provider honours XRMA_MEM_READ_ONLY */
	atomic_size_t users; /* registrations and region tables */
};

struct xrma_fabric_mr {
	struct xrma_fabric *fabric;
	struct xrma_mem *mem; /* NULL without an md */
	struct fid_mr *fid; /* NULL if the length is 0 */
	uint64_t address;
	uint64_t length;
	uint64_t rma_key;
	unsigned int flags;
};

/* What a peer passes to fi_read() and fi_write() for the first byte */
static inline uint64_t mr_rma_address(const struct xrma_fabric_mr *mr)
{
	return mr->fabric->mr_mode & FI_MR_VIRT_ADDR ? mr->address : 0;
}

#endif /* XRMA_LIB_BRIDGE_H */
