// SPDX-License-Identifier: MIT
/*
 * What the linked mode adds to an 8-byte put and its completion, for the initiator. The methods
 * are xrma-linked, and tcp for its network alone. The linked mode reaches a target that has no
 * /dev/xrma as it would one on another node.
 */
#include <sched.h>
#include <sys/mount.h>

#include <rdma/fi_rma.h>

#include "endpoint.h"
#include "meter.h"

#define NETWORK "tcp;ofi_rxm"
/* A sample is a mean, so that it has its share of the reads that poll the network. */
#define LOCAL_PUTS 1024
#define REMOTE_PUTS 16

enum rank {
	NEIGHBOUR,
	STRANGER,
	INITIATOR,
	RANKS
};

static struct {
	char names[RANKS][NAME_SIZE];
	uint64_t expected;
} * shared;

/* Each process has its own of these. */
static enum rank rank;
static uint64_t word;

#define MUST(call) ((call) ? give_up(#call, "it failed") : (void)0)

/* tcp takes offsets, and the caller's keys. */
static void join(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_mr *mr;

	MUST(!hints);
	if (rank == STRANGER)
		MUST(unshare(CLONE_NEWNS) || mount("/dev/null", "/dev/xrma", NULL, MS_BIND, NULL));
	hints->fabric_attr->prov_name = strdup(method_is("tcp") ? NETWORK : "xrma");
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->caps = FI_RMA | FI_ATOMIC;
	MUST(fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
	endpoint_open(info, (struct fi_cq_attr){ .format = FI_CQ_FORMAT_CONTEXT }, 0,
		      shared->names[rank]);
	MUST(fi_mr_reg(domain, &word, sizeof(word), FI_REMOTE_WRITE, 0, 1, 0, &mr, NULL));
}

static void make_progress(void)
{
	fi_cq_read(cq, NULL, 0);
}

static void await_word(void)
{
	for (int turns = 0; *(volatile uint64_t *)&word != shared->expected; turns++) {
		MUST(turns == 100000);
		make_progress();
	}
}

/* Only the calls that succeed are counted. */
static void put(struct process target, fi_addr_t address, struct meter *meter)
{
	struct fi_cq_entry entry;
	struct stopwatch watch;
	ssize_t result;

	shared->expected++;
	for (int call = 0; call < 2; call++) {
		for (;;) {
			watch = stopwatch_start();
			if (call)
				result = fi_cq_read(cq, &entry, 1);
			else
				result = fi_write(ep, &shared->expected, sizeof(word), NULL,
						  address, 0, 1, NULL);
			if (result != -FI_EAGAIN)
				break;
			process_call(target, make_progress);
			if (!call)
				make_progress();
		}
		meter_add(meter, watch);
		MUST(result < 0);
	}
}

static void measure(const char *row, struct process target, enum rank to, int puts)
{
	fi_addr_t address = endpoint_meet(shared->names[to]);

	for (int sample = -1; sample < MANY; sample++) {
		struct meter meter = { 0 };

		for (int i = 0; i < puts; i++)
			put(target, address, &meter);
		process_call(target, await_word);
		if (sample >= 0)
			record(row, meter.spent / puts, meter.faults);
	}
}

static void leave(void)
{
	MUST(fi_close(&ep->fid));
}

int main(int argc, char **argv)
{
	struct process targets[INITIATOR];

	harness_init(argc, argv);
	shared = new_shared(sizeof(*shared));
	setenv("FI_XRMA_NETWORK", NETWORK, 1);
	/* libfabric starts slowly, so it does so once, before the forks. */
	fi_getparams(&(struct fi_param *){ NULL }, &(int){ 0 });
	for (rank = 0; rank < INITIATOR; rank++) {
		targets[rank] = process_start();
		process_call(targets[rank], join);
	}
	join();
	measure("linked-local", targets[NEIGHBOUR], NEIGHBOUR,
		method_is("tcp") ? REMOTE_PUTS : LOCAL_PUTS);
	measure("linked-remote", targets[STRANGER], STRANGER, REMOTE_PUTS);
	leave();
	for (int i = 0; i < INITIATOR; i++) {
		process_call(targets[i], leave);
		process_stop(targets[i]);
	}
	return 0;
}
