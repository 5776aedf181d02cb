// SPDX-License-Identifier: MIT
/* The bridge on real providers: two processes, and the same bytes by both routes */
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

#include "helpers/fabric.h"

#define LENGTH (64 * KIB)
#define OFFSET 1001
#define PIECE (20 * KIB)

#define ANY_MODE (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

static const struct provider {
	const char *name;
	const char *node;
	int mr_mode; /* what the application can cope with */
	bool virtual_address; /* what the provider then chooses */
} providers[] = {
	{ "tcp,ofi_rxm", "127.0.0.1", ANY_MODE, false },
	{ "tcp,ofi_rxm", "127.0.0.1", FI_MR_BASIC, true },
	{ "sockets", "127.0.0.1", 0, false },
	{ "sockets", "127.0.0.1", FI_MR_BASIC, true },
	{ "shm", NULL, 0, false },
	{ "shm", NULL, ANY_MODE, true },
	{ "xrma", NULL, FI_MR_BASIC, true },
};

static struct fi_info *info;
static struct fid_fabric *network;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *endpoint;
static struct xrma_fabric_mr *mr;
static char *buffer;

static struct {
	char names[2][256];
	struct wire_key key;
	char *buffer;
	atomic_bool done;
} * board;

static void open_endpoint(const struct provider *provider)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_CONTEXT };
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	const char *node = provider->node;
	struct fi_info *hints;

	setenv("FI_PROVIDER", provider->name, 1);
	hints = fi_allocinfo();
	hints->caps = FI_RMA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	hints->domain_attr->mr_mode = provider->mr_mode;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	ASSERT_OK(fi_getinfo(FI_VERSION(1, 9), node, NULL, node ? FI_SOURCE : 0, hints, &info));
	fi_freeinfo(hints);
	ck_assert_int_eq(strncmp(info->fabric_attr->prov_name, provider->name, 3), 0);

	ASSERT_OK(fi_fabric(info->fabric_attr, &network, NULL));
	ASSERT_OK(fi_domain(network, info, &domain, NULL));
	ASSERT_OK(fi_cq_open(domain, &cq_attr, &cq, NULL));
	ASSERT_OK(fi_av_open(domain, &av_attr, &av, NULL));
	ASSERT_OK(fi_endpoint(domain, info, &endpoint, NULL));
	ASSERT_OK(fi_ep_bind(endpoint, &cq->fid, FI_TRANSMIT | FI_RECV));
	ASSERT_OK(fi_ep_bind(endpoint, &av->fid, 0));
	ASSERT_OK(fi_enable(endpoint));
}

static void join(const struct provider *provider, int rank)
{
	size_t length = sizeof(board->names[rank]);

	open_endpoint(provider);
	ASSERT_OK(fi_getname(&endpoint->fid, board->names[rank], &length));
	open_domain();
	ASSERT_OK(xrma_fabric_open(md, info, domain, endpoint, &bridge));
	buffer = (char *)map_anonymous(LENGTH + 5) + 5;
	mr = register_both(buffer, LENGTH, 0);
	board->key = pack_both(mr);
	board->buffer = buffer;
}

static void meet(int rank)
{
	ck_assert_int_eq(fi_av_insert(av, board->names[rank], 1, NULL, 0, NULL), 1);
}

static void leave(void)
{
	ASSERT_OK(fi_close(&endpoint->fid));
	ASSERT_OK(xrma_fabric_deregister(mr));
	ASSERT_OK(xrma_fabric_close(bridge));
	ASSERT_OK(fi_close(&av->fid));
	ASSERT_OK(fi_close(&cq->fid));
	ASSERT_OK(fi_close(&domain->fid));
	ASSERT_OK(fi_close(&network->fid));
	fi_freeinfo(info);
	close_domain();
}

static bool has_completed(void)
{
	struct fi_cq_entry entry;
	ssize_t count = fi_cq_read(cq, &entry, 1);

	if (count < 0 && count != -FI_EAGAIN)
		ck_abort_msg("a transfer failed: %s", fi_strerror((int)-count));
	return count == 1;
}

static void serve(void)
{
	while (!atomic_load(&board->done) && !has_completed())
		sleep_ms(1);
}

static bool has_started(bool write, const struct xrma_target *target)
{
	void *descriptor = fi_mr_desc(xrma_fabric_fid(mr));
	uint64_t address = target->rma_address, key = target->rma_key;
	ssize_t result;

	has_completed();
	result = write ? fi_write(endpoint, buffer, PIECE, descriptor, 0, address, key, NULL) :
			 fi_read(endpoint, buffer, PIECE, descriptor, 0, address, key, NULL);
	if (result != -FI_EAGAIN)
		ASSERT_OK(result);
	return !result;
}

static void transfer(bool write, const struct xrma_target *target)
{
	AWAIT(has_started(write, target));
	AWAIT(has_completed());
}

TEST(what_one_route_writes_the_other_reads, .runs = ARRAY_SIZE(providers))
{
	struct xrma_target near, far;
	struct xrma_fabric_key keys[2];
	struct peer *owner;

	board = map_shared(sizeof(*board));
	owner = peer_start();
	join(&providers[_i], 0);
	PEER_CALL(owner, join, &providers[_i], 1);
	meet(1);
	PEER_CALL(owner, meet, 0);
	PEER_BEGIN(owner, serve);

	ASSERT_OK(xrma_fabric_unpack(bridge, &board->key, sizeof(board->key), &keys[0]));
	board->key.node_id++;
	ASSERT_OK(xrma_fabric_unpack(bridge, &board->key, sizeof(board->key), &keys[1]));
	ASSERT_OK(xrma_fabric_resolve(&keys[0], keys[0].address + OFFSET, PIECE, &near));
	ASSERT_OK(xrma_fabric_resolve(&keys[1], keys[1].address + OFFSET, PIECE, &far));
	ck_assert(near.pointer && !far.pointer);
	ck_assert(near.rma_address == far.rma_address && near.rma_key == far.rma_key);
	ck_assert_int_eq(far.rma_address != OFFSET, providers[_i].virtual_address);

	pattern_fill(near.pointer, PIECE, 1);
	transfer(false, &far);
	ck_assert(pattern_matches(buffer, PIECE, 1));
	pattern_fill(buffer, PIECE, 2);
	transfer(true, &far);
	ck_assert(pattern_matches(near.pointer, PIECE, 2));

	atomic_store(&board->done, true);
	peer_result(owner);
	ck_assert(PEER_CALL(owner, pattern_matches, board->buffer + OFFSET, PIECE, 2));
	ASSERT_OK(xrma_fabric_release(&keys[0]));
	ASSERT_OK(xrma_fabric_release(&keys[1]));
	leave();
	PEER_CALL(owner, leave);
	peer_exit(owner);
}
