// SPDX-License-Identifier: MIT
/* Atomics that go by the network, whose answer may never come */
#include "linked.h"

#define SUM FI_UINT64, FI_SUM
#define SWAP_IF_EQUAL FI_UINT64, FI_CSWAP

static struct fid_cntr *reads, *writes;
static uint64_t one = 1, old;

/* remote_start() would open it before it has lost the device. */
static void start_target(struct remote *remote)
{
	node_open(&self, LINKED());
	remote->name = self.name;
}

/* Word 0 starts at 0, and the counters too. */
static struct remote *open_connected(uint64_t bind_flags, enum fi_cq_format format)
{
	struct remote *remote = map_shared(sizeof(*remote));
	uint64_t zero = 0;

	remote->process = peer_start();
	PEER_CALL(remote->process, lose_the_device);
	PEER_CALL(remote->process, start_target, remote);
	node_open(&self, LINKED(.disabled = true, .bind_flags = bind_flags, .cq.format = format));
	reads = node_cntr_open(&self, FI_WAIT_UNSPEC);
	writes = node_cntr_open(&self, FI_WAIT_UNSPEC);
	ASSERT_OK(fi_ep_bind(self.ep, &reads->fid, FI_READ));
	ASSERT_OK(fi_ep_bind(self.ep, &writes->fid, FI_WRITE));
	ASSERT_OK(fi_enable(self.ep));
	remote_meet(remote);
	remote_expose(remote, PAGE, REMOTE_ACCESS);
	ASSERT_OK(RETRY(fi_inject_atomic(self.ep, &zero, 1, 0, WORD(remote, 0), FI_UINT64,
					 FI_ATOMIC_WRITE)));
	ASSERT_OK(fi_cntr_wait(writes, 1, LONG_WAIT_MS));
	ASSERT_OK(fi_cntr_set(writes, 0));
	return remote;
}

static void add(struct remote *remote, void *context)
{
	ASSERT_OK(RETRY(fi_atomic(self.ep, &one, 1, NULL, 0, WORD(remote, 0), SUM, context)));
}

static void fetch_add(struct remote *remote, void *context)
{
	ASSERT_OK(RETRY(fi_fetch_atomic(self.ep, &one, 1, NULL, &old, NULL, 0, WORD(remote, 0), SUM,
					context)));
}

/* The call has CONTEXT(step), and found `step` in word 0. */
#define STEP(step, call)                                                          \
	do {                                                                      \
		expected = (step);                                                \
		next = expected + 1;                                              \
		msg.context = CONTEXT(step);                                      \
		ASSERT_OK(RETRY(call));                                           \
		ck_assert_uint_eq(expect_success(&self, CONTEXT(step)).flags,     \
				  FI_ATOMIC | ((step) < 4 ? FI_WRITE : FI_READ)); \
		ck_assert((step) < 4 || old == (step));                           \
	} while (0)

TEST(each_call_completes_once_with_its_own_context)
{
	struct remote *remote = open_connected(0, FI_CQ_FORMAT_MSG);
	uint64_t expected, next;
	struct fi_ioc ones = { &one, 1 }, nexts = { &next, 1 }, compare = { &expected, 1 };
	struct fi_ioc result = { &old, 1 };
	struct fi_rma_ioc word = { remote->base, 1, remote->key };
	struct fi_msg_atomic msg = { &ones, NULL, 1, 0, &word, 1, SUM, NULL, 0 };

	ASSERT_OK(RETRY(fi_inject_atomic(self.ep, &one, 1, 0, WORD(remote, 0), SUM)));
	STEP(1, fi_atomic(self.ep, &one, 1, NULL, 0, WORD(remote, 0), SUM, msg.context));
	STEP(2, fi_atomicv(self.ep, &ones, NULL, 1, 0, WORD(remote, 0), SUM, msg.context));
	STEP(3, fi_atomicmsg(self.ep, &msg, FI_INJECT));
	STEP(4, fi_fetch_atomic(self.ep, &one, 1, NULL, &old, NULL, 0, WORD(remote, 0), SUM,
				msg.context));
	STEP(5, fi_fetch_atomicv(self.ep, &ones, NULL, 1, &result, NULL, 1, 0, WORD(remote, 0), SUM,
				 msg.context));
	STEP(6, fi_fetch_atomicmsg(self.ep, &msg, &result, NULL, 1, 0));
	STEP(7, fi_compare_atomic(self.ep, &next, 1, NULL, &expected, NULL, &old, NULL, 0,
				  WORD(remote, 0), SWAP_IF_EQUAL, msg.context));
	STEP(8, fi_compare_atomicv(self.ep, &nexts, NULL, 1, &compare, NULL, 1, &result, NULL, 1, 0,
				   WORD(remote, 0), SWAP_IF_EQUAL, msg.context));
	msg.msg_iov = &nexts;
	msg.op = FI_CSWAP;
	STEP(9, fi_compare_atomicmsg(self.ep, &msg, &compare, NULL, 1, &result, NULL, 1, 0));
	STEP(10, fi_fetch_atomic(self.ep, NULL, 1, NULL, &old, NULL, 0, WORD(remote, 0), FI_UINT64,
				 FI_ATOMIC_READ, msg.context));
	expect_nothing(&self);
	ck_assert(fi_cntr_read(writes) == 4 && fi_cntr_read(reads) == 7);
}

/* Posting reads the network's queue, and must keep what it finds there for the program. */
TEST(those_that_ask_for_no_entry_give_none_but_for_errors, .tags = "once")
{
	struct remote *remote = open_connected(FI_SELECTIVE_COMPLETION, FI_CQ_FORMAT_CONTEXT);
	struct fi_rma_ioc word = { remote->base, 1, remote->key };
	struct fi_msg_atomic msg = {
		&(struct fi_ioc){ &one, 1 }, NULL, 1, 0, &word, 1, SUM, CONTEXT(1), 0
	};
	struct fi_cq_err_entry failure = { 0 };
	const uint64_t count = 600;

	ASSERT_OK(RETRY(fi_atomicmsg(self.ep, &msg, FI_COMPLETION)));
	for (uint64_t i = 1; i < count; i++)
		add(remote, CONTEXT(2));
	ASSERT_OK(fi_cntr_wait(writes, count, LONG_WAIT_MS));
	ck_assert_uint_eq(remote_word(remote, 0), count);
	expect_success(&self, CONTEXT(1));
	expect_nothing(&self);

	add(remote, CONTEXT(2));
	remote->key++;
	add(remote, CONTEXT(3));
	AWAIT(fi_cntr_readerr(writes));
	ck_assert_int_eq(fi_cq_readerr(self.cq, &failure, 0), 1);
	ck_assert_ptr_eq(failure.op_context, CONTEXT(3));
}

TEST(an_entry_outlives_its_endpoint, .tags = "once")
{
	add(open_connected(0, FI_CQ_FORMAT_DATA), CONTEXT(1));
	ASSERT_OK(fi_cntr_wait(writes, 1, LONG_WAIT_MS));
	close_fid(&self.ep->fid);
	expect_success(&self, CONTEXT(1));
}

/* The first run reads the queue, and the second waits on counters alone. */
TEST(a_peer_that_dies_before_it_answers_fails_them, .runs = 2)
{
	struct remote *remote = open_connected(_i ? FI_SELECTIVE_COMPLETION : 0, 0);

	remote_stop(remote);
	add(remote, CONTEXT(1));
	fetch_add(remote, CONTEXT(2));
	ASSERT_OK(fi_inject_atomic(self.ep, &one, 1, 0, WORD(remote, 0), SUM));
	peer_kill(remote->process);
	if (_i)
		ASSERT_ERROR(fi_cntr_wait(reads, 1, LONG_WAIT_MS), FI_EAVAIL);
	expect_failure(&self, CONTEXT(1), FI_ECONNRESET);
	expect_failure(&self, CONTEXT(2), FI_ECONNRESET);
	expect_nothing(&self);
	ck_assert(fi_cntr_readerr(writes) == 2 && fi_cntr_readerr(reads) == 1);
}

/* It is stopped for longer than it takes to ask whether it lives. */
TEST(a_peer_that_answers_late_and_then_dies_fails_none)
{
	struct remote *remote = open_connected(0, 0);

	remote_stop(remote);
	fetch_add(remote, CONTEXT(1));
	ASSERT_ERROR(fi_cntr_wait(reads, 1, 3000), FI_ETIMEDOUT);
	remote_continue(remote);
	ASSERT_OK(fi_cntr_wait(reads, 1, LONG_WAIT_MS));
	peer_kill(remote->process);
	AWAIT(fi_tinject(self.ep, "x", 1, 0, 1) == -FI_ECONNRESET);
	ck_assert_uint_eq(fi_cntr_readerr(reads), 0);
	expect_success(&self, CONTEXT(1));
	expect_nothing(&self);
}
