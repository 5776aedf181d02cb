// SPDX-License-Identifier: MIT
/*
 * One libfabric operation, until it has completed and its data has arrived. The method is the
 * provider's name, or starts with "shm-" if the environment has shm use /dev/xpmem. The target
 * makes progress only while the operation needs it to.
 */
#include <sys/prctl.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "endpoint.h"
#include "meter.h"

#define WARM_UP 4
#define MAX_TURNS 100000

enum operation {
	WRITE,
	READ,
	FETCH_ADD,
	SEND
};

static struct {
	char names[2][NAME_SIZE];
	uint64_t address, key; /* of the target's buffer */
	size_t bytes;
	uint64_t stamp; /* in the first and last word of the data */
	bool arrived;
	int receives; /* that the target has posted and not completed */
	struct meter meter;
} * shared;

/* Each process has its own of these. */
static struct fi_info *info;
static struct fid_mr *mr;
static fi_addr_t peer;
static uint64_t *buffer;
static struct fi_context2 context;

static struct process target;

static bool shm_uses_xpmem(void)
{
	return !strncmp(method, "shm-", 4);
}

static void open_endpoint(bool is_target)
{
	size_t bytes = MIB * scale;
	struct fi_info *hints = fi_allocinfo();

	require(hints, "fi_allocinfo");
	hints->caps = FI_MSG | FI_RMA | FI_ATOMIC;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	/* Without an order shm makes a CMA call even for 8 bytes, which costs it more. */
	hints->tx_attr->msg_order = FI_ORDER_RAW;
	hints->fabric_attr->prov_name = strdup(shm_uses_xpmem() ? "shm" : method);
	require_fi(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info), "fi_getinfo");
	fi_freeinfo(hints);

	endpoint_open(info, (struct fi_cq_attr){ .format = FI_CQ_FORMAT_CONTEXT }, 0,
		      shared->names[is_target]);

	buffer = (uint64_t *)(is_target ? new_inbox(bytes) : new_buffer(bytes, false));
	require_fi(fi_mr_reg(domain, buffer, bytes, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0, &mr,
			     NULL),
		   "fi_mr_reg");
}

static void close_endpoint(void)
{
	struct fid *all[] = { &mr->fid, &ep->fid, &cq->fid, &av->fid, &domain->fid, &fabric->fid };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		require_fi(fi_close(all[i]), "fi_close");
	fi_freeinfo(info);
}

static bool poll_once(void)
{
	struct fi_cq_entry entry;
	struct stopwatch watch = stopwatch_start();
	ssize_t result = fi_cq_read(cq, &entry, 1);

	meter_add(&shared->meter, watch);
	if (result != -FI_EAGAIN)
		require_fi(result, "fi_cq_read");
	return result == 1;
}

static void stamp_buffer(void)
{
	buffer[0] = buffer[shared->bytes / 8 - 1] = shared->stamp;
}

static bool buffer_is_stamped(void)
{
	return buffer[0] == shared->stamp && buffer[shared->bytes / 8 - 1] == shared->stamp;
}

static void target_open(void)
{
	open_endpoint(true);
	shared->address = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)buffer : 0;
	shared->key = fi_mr_key(mr);
}

static void target_meet(void)
{
	peer = endpoint_meet(shared->names[0]);
}

static void target_post(void)
{
	struct stopwatch watch = stopwatch_start();
	ssize_t result = fi_recv(ep, buffer, shared->bytes, NULL, FI_ADDR_UNSPEC, &context);

	meter_add(&shared->meter, watch);
	require_fi(result, "fi_recv");
	shared->receives++;
}

static void target_poll(void)
{
	shared->receives -= poll_once();
}

static void target_look(void)
{
	shared->arrived = !shared->receives && buffer_is_stamped();
}

static void give_target_a_turn(int *turns)
{
	if (++*turns > MAX_TURNS)
		give_up("an operation", "it did not complete with the right data");
	process_call(target, target_poll);
}

static bool post(enum operation operation)
{
	static const uint64_t one = 1;
	const uint64_t address = shared->address, key = shared->key;
	const size_t bytes = shared->bytes;
	struct stopwatch watch = stopwatch_start();
	ssize_t result;

	if (operation == WRITE)
		result = fi_write(ep, buffer, bytes, NULL, peer, address, key, &context);
	else if (operation == READ)
		result = fi_read(ep, buffer, bytes, NULL, peer, address, key, &context);
	else if (operation == FETCH_ADD)
		result = fi_fetch_atomic(ep, &one, 1, NULL, buffer, NULL, peer, address, key,
					 FI_UINT64, FI_SUM, &context);
	else
		result = fi_send(ep, buffer, bytes, NULL, peer, &context);
	meter_add(&shared->meter, watch);
	if (result != -FI_EAGAIN)
		require_fi(result, "posting an operation");
	return !result;
}

static void perform(enum operation operation)
{
	const bool fetches = operation == READ || operation == FETCH_ADD;
	int turns = 0;

	shared->stamp += 2;
	if (fetches)
		process_call(target, stamp_buffer);
	else
		stamp_buffer();
	if (operation == SEND)
		process_call(target, target_post);
	while (!post(operation)) {
		give_target_a_turn(&turns);
		poll_once();
	}
	while (!poll_once())
		give_target_a_turn(&turns);
	if (fetches && !buffer_is_stamped())
		give_up("checking the data", "the wrong word was fetched");
	shared->stamp += operation == FETCH_ADD;
	for (process_call(target, target_look); !shared->arrived; process_call(target, target_look))
		give_target_a_turn(&turns);
}

/*
 * The cost of the copy that the provider makes. Even one from an attachment may be the kernel's kind,
 * where a compiler has inlined it. That kind counts ten times a memcpy, so the total tells which.
 */
static double copy_cost(enum operation operation)
{
	const double like_the_kernel = kernel_copy_cost(shared->bytes);

	if (shm_uses_xpmem() && !has_attachment(target.pid))
		give_up("shm", "it did not use /dev/xpmem");
	if (method_is("shm"))
		return like_the_kernel;
	shared->meter = (struct meter){ 0 };
	perform(operation);
	if (counts_instructions() && shared->meter.spent >= like_the_kernel)
		return like_the_kernel;
	return memcpy_cost(shared->bytes);
}

static void measure(const char *row, enum operation operation, size_t bytes, bool less_the_copy)
{
	const size_t units = bytes > 8 ? scale : 1;
	double floor;

	shared->bytes = bytes * units;
	for (int i = 0; i < WARM_UP; i++)
		perform(operation);
	floor = less_the_copy ? copy_cost(operation) : 0;
	for (size_t i = 0; i < MANY * scale / units; i++) {
		shared->meter = (struct meter){ 0 };
		perform(operation);
		record(row, (shared->meter.spent - floor) / units, shared->meter.faults);
	}
}

int main(int argc, char **argv)
{
	harness_init(argc, argv);
	if (method_is("memcpy")) {
		for (int i = 0; i < samples; i++)
			record("fi-write-1m", (memcpy_cost(MIB * scale) - meter_overhead()) / scale,
			       0);
		return 0;
	}
	shared = new_shared(sizeof(*shared));
	target = process_start();
	/* The target of shm reads large messages by CMA. */
	prctl(PR_SET_PTRACER, target.pid);
	process_call(target, target_open);
	open_endpoint(false);
	peer = endpoint_meet(shared->names[1]);
	process_call(target, target_meet);

	measure("fi-write", WRITE, 8, false);
	measure("fi-read", READ, 8, false);
	measure("fi-add", FETCH_ADD, 8, false);
	measure("fi-send", SEND, 8, false);
	measure("fi-send-1m", SEND, MIB, true);
	/* shm's copy is the kernel's kind, whose count cannot be set beside a memcpy's. */
	if (method_is("xrma"))
		measure("fi-write-1m", WRITE, MIB, false);

	close_endpoint();
	process_call(target, close_endpoint);
	process_stop(target);
	return 0;
}
