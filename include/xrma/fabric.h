/* SPDX-License-Identifier: MIT */
/*
 * libxrma-fabric: one registration and one key for both xrma, within a node,
 * and any libfabric provider, between nodes. Link with -lxrma-fabric -lxrma.
 *
 * Calls return 0 or a negative errno value, which may be the provider's. They
 * are thread-safe, except that those which make or end a registration or a
 * region call into the fid_domain, and so follow its threading model.
 */
#ifndef XRMA_FABRIC_H
#define XRMA_FABRIC_H

#include <rdma/fi_domain.h>

#include <xrma/md.h>

#ifdef __cplusplus
extern "C" {
#endif

struct xrma_fabric;
struct xrma_fabric_mr;

/*
 * `info` is what `domain` was opened with. `endpoint` is needed only under
 * FI_MR_ENDPOINT. With a NULL `md`, as on a node without the module, every peer
 * is reached through libfabric. The caller's objects must outlive the bridge.
 */
int xrma_fabric_open(struct xrma_md *md, const struct fi_info *info, struct fid_domain *domain,
		     struct fid_ep *endpoint, struct xrma_fabric **fabric);
/* -EBUSY while it has registrations or region tables. */
int xrma_fabric_close(struct xrma_fabric *fabric);

/* `flags` are XRMA_MEM_*. If either half fails, nothing stays registered. */
int xrma_fabric_register(struct xrma_fabric *fabric, const void *address, size_t length,
			 unsigned int flags, struct xrma_fabric_mr **mr);
int xrma_fabric_deregister(struct xrma_fabric_mr *mr);
/* The provider's half, for fi_mr_desc(). NULL if the length is 0. */
struct fid_mr *xrma_fabric_fid(const struct xrma_fabric_mr *mr);

#define XRMA_FABRIC_KEY_SIZE 56

/* An unpacked key. The caller gives the room, may move it, and only reads it. */
struct xrma_fabric_key {
	uint64_t address; /* in the owner */
	uint64_t length;
	uint64_t flags; /* XRMA_KEY_* */
	uint64_t rma_address; /* of the first byte */
	uint64_t rma_key;
	uint64_t route; /* enum xrma_route */
	struct xrma_key local; /* the library's */
};

enum xrma_route {
	XRMA_ROUTE_NONE, /* the key is released */
	XRMA_ROUTE_POINTER,
	XRMA_ROUTE_FABRIC,
};

/* How to reach some bytes. The arguments for fi_read() and fi_write() are always set. */
struct xrma_target {
	void *pointer; /* NULL unless the route is XRMA_ROUTE_POINTER */
	uint64_t rma_address;
	uint64_t rma_key;
};

int xrma_fabric_pack(const struct xrma_fabric_mr *mr, void *packed, size_t size);
int xrma_fabric_unpack(struct xrma_fabric *fabric, const void *packed, size_t size,
		       struct xrma_fabric_key *key);
/* `address` is the owner's, whatever the provider's mr_mode. */
int xrma_fabric_resolve(const struct xrma_fabric_key *key, uint64_t address, size_t length,
			struct xrma_target *target);
int xrma_fabric_release(struct xrma_fabric_key *key);

/*
 * A table of regions, each with a counterpart in any of the peers 0 to `peers` - 1.
 * Its lookups, the find and resolve calls, take no lock and write no shared memory.
 */
struct xrma_regions;

/* The library makes it. The caller may write `context`, and only reads the rest. */
struct xrma_region {
	void *address;
	size_t length;
	struct xrma_fabric_mr *mr; /* for xrma_fabric_pack() and xrma_fabric_fid() */
	void *context; /* NULL at first */
};

int xrma_regions_open(struct xrma_fabric *fabric, size_t peers, struct xrma_regions **table);
/* The caller is peer `self`, which resolves to the regions' own addresses and needs no key. */
int xrma_regions_open_as(struct xrma_fabric *fabric, size_t peers, size_t self,
			 struct xrma_regions **table);
/* Frees every region; xrma_regions_close() then ends the table too. */
int xrma_regions_clear(struct xrma_regions *table);
int xrma_regions_close(struct xrma_regions *table);

/* Zeroed, aligned for huge pages, and registered with `flags` and XRMA_MEM_ISOLATED */
int xrma_region_alloc(struct xrma_regions *table, size_t length, unsigned int flags,
		      struct xrma_region **region);
/* The same at a page-aligned `address`. -EEXIST if anything is mapped there. */
int xrma_region_alloc_at(struct xrma_regions *table, void *address, size_t length,
			 unsigned int flags, struct xrma_region **region);
/* Memory that stays the caller's, registered with `flags`. -EEXIST if it overlaps a region. */
int xrma_region_adopt(struct xrma_regions *table, void *address, size_t length, unsigned int flags,
		      struct xrma_region **region);
/* Memory that the table allocated is revoked and unmapped; adopted memory is deregistered. */
int xrma_region_free(struct xrma_region *region);
/* Record or replace the key of a peer's counterpart. -EEXIST if it overlaps another's. */
int xrma_region_set_key(struct xrma_region *region, size_t peer, const void *packed, size_t size);

/* How to reach the bytes at `offset` in a peer's counterpart */
int xrma_region_resolve(struct xrma_region *region, size_t peer, size_t offset, size_t length,
			struct xrma_target *target);
/* The same for a local address: xrma_regions_find() and xrma_region_resolve() in one */
int xrma_regions_resolve(struct xrma_regions *table, size_t peer, const void *address,
			 size_t length, struct xrma_target *target);

/* The region that holds an address, in O(log n), or -ENOENT. `offset` may be NULL. */
int xrma_regions_find(struct xrma_regions *table, const void *address, struct xrma_region **region,
		      size_t *offset);
int xrma_regions_find_remote(struct xrma_regions *table, size_t peer, uint64_t address,
			     struct xrma_region **region, size_t *offset);

#ifdef __cplusplus
}
#endif

#endif /* XRMA_FABRIC_H */
