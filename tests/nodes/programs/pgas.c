// SPDX-License-Identifier: MIT
/*
 * Usage: pgas HOST_OF_RANK_0 RANK
 *
 * One of four ranks of a job in the style of OpenSHMEM, on whichever provider FI_PROVIDER names.
 * Ranks 0 and 1 share a node, as do 2 and 3. In the end rank 1 kills itself.
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include "put_get/job.h"

#define RANKS 4
#define WORDS 20000
#define ROUNDS 50
#define VICTIM 1

static struct heap {
	uint64_t blocks[RANKS][WORDS];
	uint64_t counter, finished, scratch[RANKS];
} heap;

static struct card {
	char name[128];
	uint64_t base, key;
} cards[RANKS];

static struct job job = { .size = RANKS };
static struct fid_ep *ep;
static struct fid_cq *cq;
static struct fid_cntr *done;
static uint64_t issued;

#define MUST(condition) \
	((condition) ? (void)0 : errx(1, "rank %d, line %d: %s", job.rank, __LINE__, #condition))

/* The three arguments that name a peer's copy of a part of our heap */
#define THEIRS(peer, part) \
	(peer), cards[peer].base + ((char *)(part) - (char *)&heap), cards[peer].key

/* Gives 0 or the call's error. */
#define POST(call)                                      \
	({                                              \
		ssize_t posted;                         \
		while ((posted = (call)) == -FI_EAGAIN) \
			fi_cntr_read(done);             \
		issued += !posted;                      \
		posted;                                 \
	})

#define DO(call) MUST(!POST(call) && !fi_cntr_wait(done, issued, -1))

static void start(void)
{
	const uint64_t rights = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	struct fi_info *hints = fi_allocinfo(), *info;
	struct card *own = &cards[job.rank];
	size_t size = sizeof(own->name);
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_stx *stx;
	struct fid_av *av;
	struct fid_mr *mr;

	MUST(hints);
	hints->caps = FI_RMA | FI_ATOMIC | FI_REMOTE_COMM;
	*hints->ep_attr = (struct fi_ep_attr){ .type = FI_EP_RDM, .tx_ctx_cnt = FI_SHARED_CONTEXT };
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	MUST(!fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	MUST(!fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(!fi_domain(fabric, info, &domain, NULL));
	MUST(!fi_av_open(domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &av, NULL));
	MUST(!fi_cq_open(domain, &(struct fi_cq_attr){ .wait_obj = FI_WAIT_UNSPEC }, &cq, NULL));
	MUST(!fi_cntr_open(domain, &(struct fi_cntr_attr){ .wait_obj = FI_WAIT_UNSPEC }, &done,
			   NULL));
	MUST(!fi_stx_context(domain, NULL, &stx, NULL));
	MUST(!fi_endpoint(domain, info, &ep, NULL));
	MUST(!fi_ep_bind(ep, &stx->fid, 0) && !fi_ep_bind(ep, &av->fid, 0));
	MUST(!fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION));
	MUST(!fi_ep_bind(ep, &done->fid, FI_READ | FI_WRITE) && !fi_enable(ep));
	MUST(!fi_mr_reg(domain, &heap, sizeof(heap), rights, 0, 1, 0, &mr, NULL));

	MUST(!fi_getname(&ep->fid, own->name, &size));
	own->base = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)&heap : 0;
	own->key = fi_mr_key(mr);
	job_exchange(&job, cards, sizeof(*own));
	for (int peer = 0; peer < RANKS; peer++)
		MUST(fi_av_insert(av, cards[peer].name, 1, NULL, 0, NULL) == 1);
}

static uint64_t word(uint64_t from, uint64_t to, uint64_t index)
{
	return (from + 1) << 48 | to << 32 | index;
}

static void all_to_all(void)
{
	static uint64_t block[WORDS];

	for (int peer = 0; peer < RANKS; peer++) {
		for (size_t i = 0; i < WORDS; i++)
			block[i] = word(job.rank, peer, i);
		DO(fi_write(ep, block, sizeof(block), NULL, THEIRS(peer, heap.blocks[job.rank]),
			    NULL));
	}
	job_barrier(&job);
	for (int peer = 0; peer < RANKS; peer++) {
		DO(fi_read(ep, block, sizeof(block), NULL, THEIRS(peer, heap.blocks[peer]), NULL));
		for (size_t i = 0; i < WORDS; i++)
			MUST(heap.blocks[peer][i] == word(peer, job.rank, i) &&
			     block[i] == word(peer, peer, i));
	}
}

static uint64_t fetch_add(int peer, uint64_t *target, uint64_t value)
{
	uint64_t old;

	DO(fi_fetch_atomic(ep, &value, 1, NULL, &old, NULL, THEIRS(peer, target), FI_UINT64, FI_SUM,
			   NULL));
	return old;
}

/* Ranks 0 and 1 are far faster, so they go on for as long as the other node's ranks do. */
static void add_to_one_counter(void)
{
	uint64_t added[RANKS] = { 0 }, *own = &added[job.rank];

	job_barrier(&job);
	while (*own < ROUNDS || (job.rank < 2 && fetch_add(0, &heap.finished, 0) < 2)) {
		fetch_add(0, &heap.counter, 1);
		/* The thread that serves the other node needs a CPU too. */
		if (!(++*own % 256))
			usleep(100);
	}
	if (job.rank >= 2)
		fetch_add(0, &heap.finished, 1);
	job_exchange(&job, added, sizeof(*own));
	MUST(fetch_add(0, &heap.counter, 0) == added[0] + added[1] + added[2] + added[3]);
}

/* Soft-RoCE's packets to its own node pass no interface. */
static uint64_t packets_sent(void)
{
	static const char *const counters[] = {
		"/sys/class/net/lo/statistics/tx_packets",
		"/sys/class/net/eth0/statistics/tx_packets",
		"/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts",
	};
	uint64_t sum = 0;

	for (size_t i = 0; i < sizeof(counters) / sizeof(counters[0]); i++) {
		FILE *file = fopen(counters[i], "r");
		char text[32];

		MUST(file && fgets(text, sizeof(text), file));
		sum += strtoull(text, NULL, 10);
		fclose(file);
	}
	return sum;
}

/* That this node sends while the rank puts to a peer, gets from it and adds to it */
static uint64_t packets_for(int peer)
{
	uint64_t *target = &heap.scratch[job.rank], before, back;

	job_barrier(&job);
	before = packets_sent();
	for (uint64_t i = 0; i < ROUNDS; i++) {
		DO(fi_write(ep, &i, sizeof(i), NULL, THEIRS(peer, target), NULL));
		MUST(fetch_add(peer, target, 1) == i);
		DO(fi_read(ep, &back, sizeof(back), NULL, THEIRS(peer, target), NULL));
		MUST(back == i + 1);
	}
	return packets_sent() - before;
}

/* The launcher's barriers send a few packets too, but fewer than any one kind of call would. */
static void only_remote_traffic_crosses_the_network(void)
{
	uint64_t local = packets_for(job.rank ^ 1), remote = packets_for(job.rank ^ 2);

	printf("rank %d: %d calls took %ju packets to its neighbour, and %ju to the other node\n",
	       job.rank, 3 * ROUNDS, (uintmax_t)local, (uintmax_t)remote);
	MUST(local < ROUNDS && remote >= 3 * ROUNDS);
}

/* Gives 0 or a positive error. */
static int put_to_victim(void)
{
	struct fi_cq_err_entry failure = { 0 };
	ssize_t ret = POST(fi_write(ep, heap.blocks, 8, NULL, THEIRS(VICTIM, heap.scratch), NULL));
	struct fi_cq_entry entry;

	if (ret)
		return -ret;
	/* rxm reports a failed put to the queue alone. */
	while (fi_cntr_read(done) < issued && fi_cq_sread(cq, &entry, 1, NULL, 10) != -FI_EAVAIL)
		;
	if (fi_cq_readerr(cq, &failure, 0) != 1)
		return 0;
	issued--;
	return failure.err;
}

/* The second error is for a put that starts when the connection is long gone. */
static void outlive_the_victim(void)
{
	int error;

	job_barrier(&job);
	if (job.rank == VICTIM)
		raise(SIGKILL);
	while (!(error = put_to_victim()))
		usleep(1000);
	printf("rank %d: a put to the killed rank gave: %s\n", job.rank, fi_strerror(error));
	usleep(100000);
	MUST(put_to_victim());
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: pgas HOST_OF_RANK_0 RANK");
	setvbuf(stdout, NULL, _IOLBF, 0);
	job.rank = atoi(argv[2]);
	MUST(job.rank >= 0 && job.rank < RANKS);
	job_join(&job, argv[1], "7000");
	start();
	all_to_all();
	add_to_one_counter();
	only_remote_traffic_crosses_the_network();
	outlive_the_victim();
	/* libfabric's exit handlers would unload rxm under its thread. */
	MUST(!fi_close(&ep->fid));
	return 0;
}
