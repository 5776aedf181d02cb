// SPDX-License-Identifier: MIT
/*
 * Usage: pgas RANKS
 *
 * A job in the style of OpenSHMEM, on whichever provider FI_PROVIDER names: FI_MR_BASIC, a
 * symmetric heap, counters in place of completions, and a barrier made of puts. It sends no
 * message, and a rank that waits for its peers makes no call into libfabric.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#define MAX_RANKS 16
#define WORDS 20000
#define ROUNDS 10
#define TICKETS 200

/* Every rank has one, each at another address. */
struct heap {
	volatile uint64_t arrivals[MAX_RANKS];
	uint64_t blocks[MAX_RANKS][WORDS];
	uint64_t next_ticket, ticket_sum;
	uint64_t lock, guarded;
};

/* What a launcher would pass around */
static struct {
	pthread_barrier_t barrier;
	struct {
		char name[64];
		uint64_t heap, key;
	} ranks[MAX_RANKS];
} * job;

static int rank, ranks;
static struct heap *heap;
static struct fid_ep *ep;
static struct fid_cntr *puts_done, *gets_done, *puts_arrived;
static uint64_t puts_issued, gets_issued;

static struct fid *opened[16];
static size_t opened_count;

#define REQUIRE(condition) require_at(__LINE__, #condition, (condition) ? 0 : -FI_EOTHER)
#define CALL(call) require_at(__LINE__, #call, (call))
/* For a call that sets `object`, which is closed at the end */
#define OPEN(object, call) (CALL(call), opened[opened_count++] = &(object)->fid)

static void require_at(int line, const char *what, long result)
{
	if (!result)
		return;
	fprintf(stderr, "rank %d, line %d: %s: %s\n", rank, line, what, fi_strerror(-result));
	exit(1);
}

static struct fi_info *find_provider(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	REQUIRE(hints);
	hints->caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT;
	hints->ep_attr->type = FI_EP_RDM;
	hints->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
	hints->domain_attr->mr_mode = FI_MR_BASIC;
	hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	hints->tx_attr->inject_size = 16;
	CALL(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static void open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_av *av)
{
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fid_stx *stx;
	struct fid_cq *cq;

	OPEN(cq, fi_cq_open(domain, &(struct fi_cq_attr){ 0 }, &cq, NULL));
	OPEN(puts_done, fi_cntr_open(domain, &cntr_attr, &puts_done, NULL));
	OPEN(gets_done, fi_cntr_open(domain, &cntr_attr, &gets_done, NULL));
	OPEN(puts_arrived, fi_cntr_open(domain, &cntr_attr, &puts_arrived, NULL));
	OPEN(stx, fi_stx_context(domain, NULL, &stx, NULL));
	OPEN(ep, fi_endpoint(domain, info, &ep, NULL));
	CALL(fi_ep_bind(ep, &stx->fid, 0));
	CALL(fi_ep_bind(ep, &av->fid, 0));
	CALL(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION));
	CALL(fi_ep_bind(ep, &puts_done->fid, FI_WRITE));
	CALL(fi_ep_bind(ep, &gets_done->fid, FI_READ));
	CALL(fi_enable(ep));
}

static void start(void)
{
	size_t size = sizeof(job->ranks[rank].name), skew = rank * sysconf(_SC_PAGESIZE);
	char *memory = calloc(1, sizeof(*heap) + skew);
	struct fi_info *info = find_provider();
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_mr *mr;

	REQUIRE(memory);
	heap = (struct heap *)(memory + skew);
	OPEN(fabric, fi_fabric(info->fabric_attr, &fabric, NULL));
	OPEN(domain, fi_domain(fabric, info, &domain, NULL));
	OPEN(av, fi_av_open(domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &av, NULL));
	open_endpoint(domain, info, av);
	OPEN(mr, fi_mr_reg(domain, heap, sizeof(*heap), FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0,
			   FI_RMA_EVENT, &mr, NULL));
	CALL(fi_mr_bind(mr, &puts_arrived->fid, FI_REMOTE_WRITE));
	fi_freeinfo(info);

	CALL(fi_getname(&ep->fid, job->ranks[rank].name, &size));
	job->ranks[rank].heap = (uintptr_t)heap;
	job->ranks[rank].key = fi_mr_key(mr);
	pthread_barrier_wait(&job->barrier);
	for (int peer = 0; peer < ranks; peer++)
		REQUIRE(fi_av_insert(av, job->ranks[peer].name, 1, NULL, 0, NULL) == 1);
}

/* The three arguments that name a peer's copy of an object in our heap */
#define AT(peer, object)                                                         \
	(peer), job->ranks[peer].heap + ((uintptr_t)(object) - (uintptr_t)heap), \
		job->ranks[peer].key

static void put(int peer, const volatile void *to, const void *from, size_t size)
{
	CALL(fi_write(ep, from, size, NULL, AT(peer, to), NULL));
	puts_issued++;
}

static void quiet(void)
{
	CALL(fi_cntr_wait(puts_done, puts_issued, -1));
}

static void get(int peer, const void *from, void *to, size_t size)
{
	CALL(fi_read(ep, to, size, NULL, AT(peer, from), NULL));
	CALL(fi_cntr_wait(gets_done, ++gets_issued, -1));
}

static uint64_t fetch_add(int peer, const uint64_t *word, uint64_t value)
{
	uint64_t old;

	CALL(fi_fetch_atomic(ep, &value, 1, NULL, &old, NULL, AT(peer, word), FI_UINT64, FI_SUM,
			     NULL));
	CALL(fi_cntr_wait(gets_done, ++gets_issued, -1));
	return old;
}

static uint64_t compare_swap(int peer, const uint64_t *word, uint64_t expected, uint64_t value)
{
	uint64_t old;

	CALL(fi_compare_atomic(ep, &value, 1, NULL, &expected, NULL, &old, NULL, AT(peer, word),
			       FI_UINT64, FI_CSWAP, NULL));
	CALL(fi_cntr_wait(gets_done, ++gets_issued, -1));
	return old;
}

static void barrier(void)
{
	static uint64_t epoch;

	quiet();
	epoch++;
	for (int peer = 0; peer < ranks; peer++)
		put(peer, &heap->arrivals[rank], &epoch, sizeof(epoch));
	quiet();
	for (int peer = 0; peer < ranks; peer++)
		while (heap->arrivals[peer] < epoch)
			sched_yield();
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
}

static uint64_t word(uint64_t round, uint64_t from, uint64_t to, size_t index)
{
	return round << 48 | from << 40 | to << 32 | index;
}

static void all_to_all(int round)
{
	static uint64_t block[WORDS];
	int next = (rank + 1) % ranks;

	for (int peer = 0; peer < ranks; peer++) {
		for (size_t i = 0; i < WORDS; i++)
			block[i] = word(round, rank, peer, i);
		put(peer, heap->blocks[rank], block, sizeof(block));
		quiet();
	}
	barrier();
	for (int peer = 0; peer < ranks; peer++)
		for (size_t i = 0; i < WORDS; i++)
			REQUIRE(heap->blocks[peer][i] == word(round, peer, rank, i));
	get(next, heap->blocks[0], block, sizeof(block));
	for (size_t i = 0; i < WORDS; i++)
		REQUIRE(block[i] == word(round, 0, next, i));
	barrier();
}

/* A round has a put and two barriers from each rank. */
static void count_arrivals(void)
{
	uint64_t expected = 3 * ROUNDS * ranks;

	CALL(fi_cntr_wait(puts_arrived, expected, -1));
	REQUIRE(fi_cntr_read(puts_arrived) == expected);
	pthread_barrier_wait(&job->barrier);
}

static void contend(void)
{
	uint64_t total = TICKETS * ranks, value;

	for (int i = 0; i < TICKETS; i++) {
		fetch_add(0, &heap->ticket_sum, fetch_add(0, &heap->next_ticket, 1));
		while (compare_swap(0, &heap->lock, 0, rank + 1))
			sched_yield();
		get(0, &heap->guarded, &value, sizeof(value));
		value++;
		put(0, &heap->guarded, &value, sizeof(value));
		quiet();
		REQUIRE(compare_swap(0, &heap->lock, rank + 1, 0) == (uint64_t)rank + 1);
	}
	barrier();
	REQUIRE(rank || (heap->guarded == total && heap->ticket_sum == total * (total - 1) / 2));
}

static void run(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	start();
	for (int round = 1; round <= ROUNDS; round++)
		all_to_all(round);
	count_arrivals();
	contend();
	REQUIRE(!fi_cntr_readerr(puts_done) && !fi_cntr_readerr(gets_done));
	while (opened_count)
		CALL(fi_close(opened[--opened_count]));
	exit(0);
}

int main(int argc, char **argv)
{
	pthread_barrierattr_t attr;
	int status;

	ranks = argc == 2 ? atoi(argv[1]) : 0;
	if (ranks < 1 || ranks > MAX_RANKS) {
		fprintf(stderr, "usage: pgas RANKS, from 1 to %d\n", MAX_RANKS);
		return 2;
	}
	job = mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	REQUIRE(job != MAP_FAILED);
	pthread_barrierattr_init(&attr);
	pthread_barrierattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&job->barrier, &attr, ranks);
	for (rank = 0; rank < ranks; rank++) {
		pid_t child = fork();

		REQUIRE(child >= 0);
		if (!child)
			run();
	}
	while (wait(&status) > 0)
		if (status)
			return 1;
	printf("%d ranks checked %d rounds\n", ranks, ROUNDS);
	return 0;
}
