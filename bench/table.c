// SPDX-License-Identifier: MIT
/*
 * Turning an address into the target of a put: by the region table, in two calls (xrma) or in one
 * (xrma-one-call), and by a key that the caller already has in hand (bare-key).
 */
#include <unistd.h>

#include <xrma/fabric.h>

#include "harness.h"

#define REGION_SIZE 64
#define MOST_REGIONS 1024
#define LOOKUPS 2048

/* The peers */
enum {
	NEAR,
	FAR,
	PEERS
};

static struct xrma_fabric *bridges[PEERS];
static struct xrma_regions *table;
static char memory[MOST_REGIONS][REGION_SIZE], theirs[MOST_REGIONS][REGION_SIZE];
static struct xrma_fabric_key keys[PEERS][MOST_REGIONS];

static void open_table(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct xrma_md *md;

	require(hints, "fi_allocinfo");
	hints->caps = FI_RMA;
	hints->ep_attr->type = FI_EP_RDM;
	setenv("FI_PROVIDER", "tcp,ofi_rxm", 1);
	require_ok(fi_getinfo(FI_VERSION(1, 9), "127.0.0.1", NULL, FI_SOURCE, hints, &info),
		   "fi_getinfo");
	require_ok(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
	require_ok(fi_domain(fabric, info, &domain, NULL), "fi_domain");
	require_ok(xrma_md_open(NULL, &md), "xrma_md_open");
	require_ok(xrma_fabric_open(md, info, domain, NULL, &bridges[NEAR]), "xrma_fabric_open");
	/* Without a memory domain, its keys are like another node's. */
	require_ok(xrma_fabric_open(NULL, info, domain, NULL, &bridges[FAR]), "xrma_fabric_open");
	require_ok(xrma_regions_open(bridges[NEAR], PEERS, &table), "xrma_regions_open");
}

static void add_region(size_t i)
{
	char packed[XRMA_FABRIC_KEY_SIZE];
	struct xrma_region *region;
	struct xrma_fabric_mr *mr;

	require_ok(xrma_region_adopt(table, memory[i], REGION_SIZE, 0, &region), "adopting");
	for (size_t peer = 0; peer < PEERS; peer++) {
		require_ok(xrma_fabric_register(bridges[peer], theirs[i], REGION_SIZE, 0, &mr),
			   "registering");
		require_ok(xrma_fabric_pack(mr, packed, sizeof(packed)), "packing");
		require_ok(xrma_region_set_key(region, peer, packed, sizeof(packed)),
			   "setting a key");
		require_ok(xrma_fabric_unpack(bridges[NEAR], packed, sizeof(packed),
					      &keys[peer][i]),
			   "unpacking");
	}
}

typedef int lookup(size_t peer, size_t i, struct xrma_target *target);

static int by_two_calls(size_t peer, size_t i, struct xrma_target *target)
{
	struct xrma_region *region;
	size_t offset;
	int error = xrma_regions_find(table, &memory[i][8], &region, &offset);

	return error ? error : xrma_region_resolve(region, peer, offset, 8, target);
}

static int by_one_call(size_t peer, size_t i, struct xrma_target *target)
{
	return xrma_regions_resolve(table, peer, &memory[i][8], 8, target);
}

static int by_bare_key(size_t peer, size_t i, struct xrma_target *target)
{
	return xrma_fabric_resolve(&keys[peer][i], keys[peer][i].address + 8, 8, target);
}

static void check_targets(lookup *look_up, size_t peer, size_t regions)
{
	for (size_t i = 0; i < regions; i++) {
		struct xrma_target target = { 0 };

		theirs[i][8]++;
		require_ok(look_up(peer, i, &target), "a lookup");
		if (target.rma_key != keys[peer][i].rma_key || !target.pointer != (peer == FAR) ||
		    (target.pointer && *(volatile char *)target.pointer != theirs[i][8]))
			give_up("checking the data", "a lookup gave the wrong target");
	}
}

/* Inlined, so that no method pays for a call through a pointer. `regions` is a power of two. */
static inline __attribute__((always_inline)) void measure(lookup *look_up, size_t peer,
							  size_t regions)
{
	char row[40];

	(void)snprintf(row, sizeof(row), "table-%s-%zu", peer == NEAR ? "near" : "far", regions);
	check_targets(look_up, peer, regions);
	for (int sample = 0; sample < MANY; sample++) {
		struct stopwatch watch = stopwatch_start();
		struct xrma_target target;
		int error = 0;

		for (size_t i = 0; i < LOOKUPS; i++)
			error |= look_up(peer, i & (regions - 1), &target);
		stopwatch_stop(watch, row, LOOKUPS);
		require_ok(error, "a lookup");
	}
}

int main(int argc, char **argv)
{
	/* A heap and static data, as in OpenSHMEM; and a region for each of many arrays */
	static const size_t counts[] = { 2, MOST_REGIONS };
	size_t regions = 0;

	harness_init(argc, argv);
	open_table();
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		while (regions < counts[i])
			add_region(regions++);
		for (size_t peer = 0; peer < PEERS; peer++) {
			if (method_is("bare-key"))
				measure(by_bare_key, peer, regions);
			else if (method_is("xrma-one-call"))
				measure(by_one_call, peer, regions);
			else
				measure(by_two_calls, peer, regions);
		}
	}
	/* libfabric would complain of what is still open. */
	_exit(0);
}
