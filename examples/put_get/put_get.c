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
static struct xrma_region *heap;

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

static void open_heap(void)
{
	int error = xrma_md_open(NULL, &md);

	if (error == -ENODEV)
		warnx("using libfabric alone. %s", xrma_strerror(error));
	else
		must("xrma_md_open", error, xrma_strerror);
	MUST_XRMA(xrma_fabric_open(md, info, domain, endpoint, &bridge));
	MUST_XRMA(xrma_regions_open(bridge, job.size, &regions));
	MUST_XRMA(xrma_region_alloc(regions, (job.size + 1) * SLOT_SIZE, 0, &heap));
}

static void meet_peers(void)
{
	struct card {
		char name[FI_NAME_MAX];
		char key[XRMA_FABRIC_KEY_SIZE];
	} cards[JOB_MAX_RANKS] = { 0 };
	size_t length = FI_NAME_MAX;

	MUST_FI(fi_getname(&endpoint->fid, cards[job.rank].name, &length));
	MUST_XRMA(xrma_fabric_pack(heap->mr, cards[job.rank].key, XRMA_FABRIC_KEY_SIZE));
	job_exchange(&job, cards, sizeof(cards[0]));

	/* An FI_AV_TABLE numbers its entries in order, so a rank is its own fi_addr_t. */
	for (int rank = 0; rank < job.size; rank++) {
		if (fi_av_insert(av, cards[rank].name, 1, NULL, 0, NULL) != 1)
			errx(1, "libfabric refuses the address of rank %d", rank);
		MUST_XRMA(xrma_region_set_key(heap, rank, cards[rank].key, XRMA_FABRIC_KEY_SIZE));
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

/* Between `local`, in our heap, and `offset` in a rank's. Returns the route's name. */
static const char *transfer(enum direction direction, void *local, int rank, size_t offset)
{
	void *descriptor = fi_mr_desc(xrma_fabric_fid(heap->mr));
	struct xrma_target target;
	ssize_t result;

	MUST_XRMA(xrma_region_resolve(heap, rank, offset, SLOT_SIZE, &target));
	if (target.pointer) {
		if (direction == PUT)
			memcpy(target.pointer, local, SLOT_SIZE);
		else
			memcpy(local, target.pointer, SLOT_SIZE);
		return "pointer";
	}

	do {
		progress();
		if (direction == PUT)
			result = fi_write(endpoint, local, SLOT_SIZE, descriptor, rank,
					  target.rma_address, target.rma_key, NULL);
		else
			result = fi_read(endpoint, local, SLOT_SIZE, descriptor, rank,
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

static void check_message(const unsigned char *slot, int from, int to)
{
	for (size_t i = 0; i < SLOT_SIZE; i++)
		if (slot[i] != message_byte(from, to, i))
			errx(1, "rank %d: byte %zu from %d to %d is wrong", job.rank, i, from, to);
}

static void put_and_get(int rank)
{
	unsigned char *scratch = (unsigned char *)heap->address + job.size * SLOT_SIZE;
	const char *route;

	for (size_t i = 0; i < SLOT_SIZE; i++)
		scratch[i] = message_byte(job.rank, rank, i);
	transfer(PUT, scratch, rank, job.rank * SLOT_SIZE);
	memset(scratch, 0, SLOT_SIZE);
	route = transfer(GET, scratch, rank, job.rank * SLOT_SIZE);
	check_message(scratch, job.rank, rank);
	printf("rank %d to rank %d: put and got %zu bytes by %s\n", job.rank, rank, SLOT_SIZE,
	       route);
}

static void close_all(void)
{
	/* A provider may refuse to close a region while its endpoint is open. */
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
	open_heap();
	meet_peers();
	job.progress = progress;

	for (int rank = 0; rank < job.size; rank++)
		if (rank != job.rank)
			put_and_get(rank);
	job_barrier(&job);
	for (int rank = 0; rank < job.size; rank++)
		if (rank != job.rank)
			check_message((unsigned char *)heap->address + rank * SLOT_SIZE, rank,
				      job.rank);
	close_all();
	return 0;
}
