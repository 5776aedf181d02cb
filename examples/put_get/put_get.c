// SPDX-License-Identifier: MIT
/*
 * One put and get program over two routes: by pointer to the ranks on this
 * node, and through libfabric to the others. Start it once for each rank:
 *
 *	put_get HOST PORT RANK SIZE
 *
 * HOST is rank 0's address. The provider is tcp, unless FI_PROVIDER names another.
 */
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

#include <xrma/fabric.h>

#include "job.h"

/* The heap has a slot for each rank to put into, and then a scratch slot. */
#define SLOT_SIZE ((size_t)256 << 10)

/* As in OpenSHMEM, the heap is at the same address in every rank. Linux leaves this one free. */
#define HEAP_ADDRESS ((void *)((uintptr_t)64 << 30))

#define MUST_XRMA(call) must(#call, call, xrma_strerror)
#define MUST_FI(call) must(#call, (int)(call), fi_strerror)

static struct job job;

static struct fi_info *info;
static struct fid_fabric *network;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *endpoint;

static struct xrma_md *md;
static struct xrma_fabric *bridge;
static struct xrma_regions *regions;
static struct xrma_region *heap, *statics;

/* Static data can be reached too. Each rank puts here how many bytes it has delivered. */
static uint64_t delivered[JOB_MAX_RANKS];

static void must(const char *call, int result, const char *(*explain)(int))
{
	if (result < 0)
		errx(1, "rank %d: %s: %s", job.rank, call, explain(-result));
}

static void open_libfabric(void)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_CONTEXT };
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		err(1, "fi_allocinfo");
	hints->caps = FI_RMA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	/* The bridge copes with whichever of these the provider keeps. */
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	setenv("FI_PROVIDER", "tcp,ofi_rxm", 0);
	MUST_FI(fi_getinfo(FI_VERSION(1, 9), job.host, NULL, FI_SOURCE, hints, &info));
	fi_freeinfo(hints);

	MUST_FI(fi_fabric(info->fabric_attr, &network, NULL));
	MUST_FI(fi_domain(network, info, &domain, NULL));
	MUST_FI(fi_av_open(domain, &av_attr, &av, NULL));
	MUST_FI(fi_cq_open(domain, &cq_attr, &cq, NULL));
	MUST_FI(fi_endpoint(domain, info, &endpoint, NULL));
	MUST_FI(fi_ep_bind(endpoint, &av->fid, 0));
	MUST_FI(fi_ep_bind(endpoint, &cq->fid, FI_TRANSMIT | FI_RECV));
	MUST_FI(fi_enable(endpoint));
}

static void open_regions(void)
{
	int error = xrma_md_open(NULL, &md);

	if (error == -ENODEV)
		warnx("using libfabric alone. %s", xrma_strerror(error));
	else
		must("xrma_md_open", error, xrma_strerror);
	MUST_XRMA(xrma_fabric_open(md, info, domain, endpoint, &bridge));
	MUST_XRMA(xrma_regions_open_as(bridge, job.size, job.rank, &regions));
	MUST_XRMA(
		xrma_region_alloc_at(regions, HEAP_ADDRESS, (job.size + 1) * SLOT_SIZE, 0, &heap));
	MUST_XRMA(xrma_region_adopt(regions, delivered, sizeof(delivered), 0, &statics));
	/* A region's context is ours. We keep there what libfabric wants for a local buffer. */
	heap->context = fi_mr_desc(xrma_fabric_fid(heap->mr));
	statics->context = fi_mr_desc(xrma_fabric_fid(statics->mr));
}

static void meet_peers(void)
{
	const size_t size = XRMA_FABRIC_KEY_SIZE;
	struct card {
		char name[FI_NAME_MAX];
		char heap_key[XRMA_FABRIC_KEY_SIZE];
		char statics_key[XRMA_FABRIC_KEY_SIZE];
	} cards[JOB_MAX_RANKS] = { 0 };
	size_t length = FI_NAME_MAX;

	MUST_FI(fi_getname(&endpoint->fid, cards[job.rank].name, &length));
	MUST_XRMA(xrma_fabric_pack(heap->mr, cards[job.rank].heap_key, size));
	MUST_XRMA(xrma_fabric_pack(statics->mr, cards[job.rank].statics_key, size));
	job_exchange(&job, cards, sizeof(cards[0]));

	/* An FI_AV_TABLE numbers its entries in order, so a rank is its own fi_addr_t. */
	for (int rank = 0; rank < job.size; rank++) {
		if (fi_av_insert(av, cards[rank].name, 1, NULL, 0, NULL) != 1)
			errx(1, "libfabric refuses the address of rank %d", rank);
		MUST_XRMA(xrma_region_set_key(heap, rank, cards[rank].heap_key, size));
		MUST_XRMA(xrma_region_set_key(statics, rank, cards[rank].statics_key, size));
	}
}

/* Also serves the other ranks' operations. True if one of ours has completed. */
static bool poll_completion(void)
{
	struct fi_cq_err_entry failure = { 0 };
	struct fi_cq_entry entry;
	ssize_t count = fi_cq_read(cq, &entry, 1);

	if (count == -FI_EAGAIN) {
		sched_yield();
		return false;
	}
	if (count == -FI_EAVAIL && fi_cq_readerr(cq, &failure, 0) == 1)
		count = -failure.err;
	must("a transfer", (int)count, fi_strerror);
	return true;
}

static void progress(void)
{
	poll_completion();
}

enum direction {
	PUT,
	GET
};

/* Between `local` and a rank's counterpart of our address `remote`. Returns the route's name. */
static const char *transfer(enum direction direction, void *local, int rank, const void *remote,
			    size_t length)
{
	struct xrma_target target;
	struct xrma_region *region;
	ssize_t result;

	MUST_XRMA(xrma_regions_resolve(regions, rank, remote, length, &target));
	if (target.pointer) {
		if (direction == PUT)
			memcpy(target.pointer, local, length);
		else
			memcpy(local, target.pointer, length);
		return "pointer";
	}

	MUST_XRMA(xrma_regions_find(regions, local, &region, NULL));
	do {
		progress();
		if (direction == PUT)
			result = fi_write(endpoint, local, length, region->context, rank,
					  target.rma_address, target.rma_key, NULL);
		else
			result = fi_read(endpoint, local, length, region->context, rank,
					 target.rma_address, target.rma_key, NULL);
	} while (result == -FI_EAGAIN);
	must("starting a transfer", (int)result, fi_strerror);
	while (!poll_completion())
		;
	return info->fabric_attr->prov_name;
}

static unsigned char message_byte(int from, int to, size_t index)
{
	return (unsigned char)(1 + (index + 67UL * from + to) % 251);
}

static unsigned char *slot(int number)
{
	return (unsigned char *)heap->address + number * SLOT_SIZE;
}

static void check_message(const unsigned char *message, int from, int to)
{
	for (size_t i = 0; i < SLOT_SIZE; i++)
		if (message[i] != message_byte(from, to, i))
			errx(1, "rank %d: byte %zu from %d to %d is wrong", job.rank, i, from, to);
}

static void put_and_get(int rank)
{
	unsigned char *scratch = slot(job.size);
	uint64_t *count = &delivered[job.rank];
	const char *route;

	for (size_t i = 0; i < SLOT_SIZE; i++)
		scratch[i] = message_byte(job.rank, rank, i);
	transfer(PUT, scratch, rank, slot(job.rank), SLOT_SIZE);
	memset(scratch, 0, SLOT_SIZE);
	route = transfer(GET, scratch, rank, slot(job.rank), SLOT_SIZE);
	check_message(scratch, job.rank, rank);

	*count = SLOT_SIZE;
	if (rank == job.rank)
		return;
	transfer(PUT, count, rank, count, sizeof(*count));
	printf("rank %d to rank %d: put and got %zu bytes by %s\n", job.rank, rank, SLOT_SIZE,
	       route);
}

static void close_all(void)
{
	/* Regions that are bound to the endpoint go before it. Others may be in use until it goes. */
	if (info->domain_attr->mr_mode & FI_MR_ENDPOINT)
		MUST_XRMA(xrma_regions_clear(regions));
	MUST_FI(fi_close(&endpoint->fid));
	MUST_XRMA(xrma_regions_close(regions));
	MUST_XRMA(xrma_fabric_close(bridge));
	if (md)
		MUST_XRMA(xrma_md_close(md));
	MUST_FI(fi_close(&cq->fid));
	MUST_FI(fi_close(&av->fid));
	MUST_FI(fi_close(&domain->fid));
	MUST_FI(fi_close(&network->fid));
	fi_freeinfo(info);
}

static int number(const char *name, const char *text, int min, int max)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < min || value > max)
		errx(2, "%s must be from %d to %d, not '%s'", name, min, max, text);
	return (int)value;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: put_get HOST PORT RANK SIZE");
	job.size = number("SIZE", argv[4], 2, JOB_MAX_RANKS);
	job.rank = number("RANK", argv[3], 0, job.size - 1);
	job_join(&job, argv[1], argv[2]);
	open_libfabric();
	open_regions();
	meet_peers();
	job.progress = progress;

	/* Our own rank needs no special care: it resolves to our own addresses. */
	for (int rank = 0; rank < job.size; rank++)
		put_and_get(rank);
	job_barrier(&job);
	for (int rank = 0; rank < job.size; rank++) {
		if (delivered[rank] != SLOT_SIZE)
			errx(1, "rank %d: rank %d has not delivered", job.rank, rank);
		check_message(slot(rank), rank, job.rank);
	}
	close_all();
	return 0;
}
