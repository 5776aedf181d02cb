// SPDX-License-Identifier: MIT
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

#include "network.h"

#define LENGTH (64 * KIB)
#define OFFSET 1001

char *local_buffer;

static struct fi_info *info;
static struct fid_fabric *network;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *endpoint;
static struct xrma_fabric_mr *mr;

static struct {
	char names[2][256];
	struct wire_key key;
	char *buffer;
	atomic_bool done;
} * board;

struct fid_domain *open_provider(const struct provider *provider)
{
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
	open_domain();
	ASSERT_OK(xrma_fabric_open(md, info, domain, NULL, &bridge));
	return domain;
}

static void open_endpoint(void)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_CONTEXT };
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };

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

	open_provider(provider);
	open_endpoint();
	ASSERT_OK(fi_getname(&endpoint->fid, board->names[rank], &length));
	local_buffer = (char *)map_anonymous(LENGTH + 5) + 5;
	mr = register_both(local_buffer, LENGTH, 0);
	board->key = pack_both(mr);
	board->buffer = local_buffer;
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

struct peer *start_pair(const struct provider *provider)
{
	struct peer *owner;

	board = map_shared(sizeof(*board));
	owner = peer_start();
	join(provider, 0);
	PEER_CALL(owner, join, provider, 1);
	meet(1);
	PEER_CALL(owner, meet, 0);
	return owner;
}

/* 0, a negative error, or -FI_EAGAIN */
static int next_completion(void)
{
	struct fi_cq_err_entry failure = { 0 };
	struct fi_cq_entry entry;
	ssize_t count = fi_cq_read(cq, &entry, 1);

	if (count == -FI_EAVAIL && fi_cq_readerr(cq, &failure, 0) == 1)
		return -failure.err;
	return count == 1 ? 0 : (int)count;
}

static void serve(void)
{
	while (!atomic_load(&board->done)) {
		next_completion();
		sleep_ms(1);
	}
}

static int try_to_start(bool write, uint64_t address, uint64_t key)
{
	void *descriptor = fi_mr_desc(xrma_fabric_fid(mr));

	next_completion();
	if (write)
		return (int)fi_write(endpoint, local_buffer, PIECE, descriptor, 0, address, key,
				     NULL);
	return (int)fi_read(endpoint, local_buffer, PIECE, descriptor, 0, address, key, NULL);
}

int transfer(struct peer *owner, bool write, uint64_t rma_address, uint64_t rma_key)
{
	int error;

	atomic_store(&board->done, false);
	PEER_BEGIN(owner, serve);
	AWAIT((error = try_to_start(write, rma_address, rma_key)) != -FI_EAGAIN);
	ASSERT_OK(error);
	AWAIT((error = next_completion()) != -FI_EAGAIN);
	atomic_store(&board->done, true);
	peer_result(owner);
	return error;
}

void check_both_routes(const struct provider *provider)
{
	struct peer *owner = start_pair(provider);
	struct xrma_target near, far;
	struct xrma_fabric_key keys[2];

	ASSERT_OK(xrma_fabric_unpack(bridge, &board->key, sizeof(board->key), &keys[0]));
	board->key.node_id++;
	ASSERT_OK(xrma_fabric_unpack(bridge, &board->key, sizeof(board->key), &keys[1]));
	ASSERT_OK(xrma_fabric_resolve(&keys[0], keys[0].address + OFFSET, PIECE, &near));
	ASSERT_OK(xrma_fabric_resolve(&keys[1], keys[1].address + OFFSET, PIECE, &far));
	ck_assert(near.pointer && !far.pointer);
	ck_assert(near.rma_address == far.rma_address && near.rma_key == far.rma_key);
	ck_assert_int_eq(far.rma_address != OFFSET, provider->virtual_address);

	pattern_fill(near.pointer, PIECE, 1);
	ASSERT_OK(transfer(owner, false, far.rma_address, far.rma_key));
	ck_assert(pattern_matches(local_buffer, PIECE, 1));
	pattern_fill(local_buffer, PIECE, 2);
	ASSERT_OK(transfer(owner, true, far.rma_address, far.rma_key));
	ck_assert(pattern_matches(near.pointer, PIECE, 2));

	ck_assert(PEER_CALL(owner, pattern_matches, board->buffer + OFFSET, PIECE, 2));
	ASSERT_OK(xrma_fabric_release(&keys[0]));
	ASSERT_OK(xrma_fabric_release(&keys[1]));
	leave();
	PEER_CALL(owner, leave);
	peer_exit(owner);
}
