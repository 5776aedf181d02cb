// SPDX-License-Identifier: MIT
/* Queues, counters and waits cover both paths. Here an endpoint talks to itself or to a peer. */
#include <poll.h>
#include <sys/time.h>

#include "linked.h"

static uint64_t target, base, key;

static void expose_target(void)
{
	key = fi_mr_key(node_register(&self, &target, sizeof(target), REMOTE_ACCESS));
	base = self.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)&target : 0;
}

static void put_locally(uint64_t to_key)
{
	ASSERT_OK(fi_write(self.ep, "12345678", 8, NULL, 0, base, to_key, CONTEXT(1)));
}

TEST(a_counter_sums_both_paths)
{
	struct fid_cntr *cntr;

	node_open(&self, LINKED(.disabled = true, .bind_flags = FI_SELECTIVE_COMPLETION));
	cntr = node_cntr_open(&self, FI_WAIT_UNSPEC);
	/* Without FI_RMA_EVENT the puts that arrive are not counted. */
	ASSERT_OK(fi_ep_bind(self.ep, &cntr->fid, FI_SEND | FI_WRITE | FI_REMOTE_WRITE));
	ASSERT_OK(fi_enable(self.ep));
	node_meet(&self, &self.name);
	expose_target();
	put_locally(key);
	ASSERT_OK(RETRY(fi_tsend(self.ep, "x", 1, NULL, 0, 1, NULL)));
	ASSERT_OK(fi_cntr_wait(cntr, 2, LONG_WAIT_MS));
	ASSERT_ERROR(fi_cntr_wait(cntr, 3, 20), FI_ETIMEDOUT);

	ASSERT_OK(fi_cntr_set(cntr, 0));
	ASSERT_ERROR(fi_cntr_wait(cntr, 1, 0), FI_ETIMEDOUT);
	ASSERT_OK(fi_cntr_add(cntr, 5));
	put_locally(key);
	ck_assert_uint_eq(fi_cntr_read(cntr), 6);

	put_locally(key + 1);
	ASSERT_ERROR(fi_cntr_wait(cntr, 7, LONG_WAIT_MS), FI_EAVAIL);
	ck_assert_uint_eq(fi_cntr_readerr(cntr), 1);
	ASSERT_OK(fi_cntr_seterr(cntr, 0));
	ck_assert_uint_eq(fi_cntr_readerr(cntr), 0);
	ASSERT_ERROR(fi_close(&cntr->fid), FI_EBUSY);
}

TEST(errors_of_both_paths_and_local_work_starves_no_one, .tags = "once")
{
	struct fi_cq_tagged_entry entry = { 0 };
	struct fi_cq_err_entry failure;
	char byte;

	node_open(&self, (struct options){ .mr_mode = KEYED_BY_PROVIDER });
	node_meet(&self, &self.name);
	expose_target();
	ASSERT_OK(fi_trecv(self.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, 1, 0, CONTEXT(2)));
	ASSERT_OK(fi_cancel(&self.ep->fid, CONTEXT(2)));
	expect_failure(&self, CONTEXT(2), FI_ECANCELED);
	put_locally(key + 1);
	failure = expect_failure(&self, CONTEXT(1), FI_EKEYREJECTED);
	ck_assert_ptr_nonnull(strstr(fi_cq_strerror(self.cq, failure.prov_errno, NULL, NULL, 0),
				     "memory region"));

	ASSERT_OK(fi_trecv(self.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, 1, 0, CONTEXT(3)));
	ASSERT_OK(RETRY(fi_tinject(self.ep, "x", 1, 0, 1)));
	while (entry.op_context != CONTEXT(3)) {
		put_locally(key);
		ck_assert_int_eq(fi_cq_read(self.cq, &entry, 1), 1);
	}
}

static void send_later(uint64_t to_base, uint64_t to_key, bool locally)
{
	sleep_ms(200);
	if (locally)
		ASSERT_OK(fi_inject_writedata(self.ep, "x", 1, 42, 0, to_base, to_key));
	else
		ASSERT_OK(RETRY(fi_tinjectdata(self.ep, "x", 1, 42, 0, 1)));
}

/* Nothing here times out early, so only the descriptor can end the sleep. */
static fi_addr_t sleep_for_entry(struct fi_cq_tagged_entry *entry)
{
	struct pollfd wait = { .events = POLLIN };
	struct fid *fid = &self.cq->fid;
	fi_addr_t source;

	ASSERT_OK(fi_control(fid, FI_GETWAIT, &wait.fd));
	while (fi_cq_readfrom(self.cq, entry, 1, &source) != 1)
		if (!fi_trywait(self.fabric, &fid, 1))
			ck_assert_int_eq(poll(&wait, 1, LONG_WAIT_MS), 1);
	return source;
}

TEST(one_descriptor_wakes_for_either_path)
{
	struct remote *remote = remote_start(LINKED());
	struct fi_cq_tagged_entry entry;
	fi_addr_t peer;
	char byte;

	node_open(&self,
		  (struct options){ .mr_mode = KEYED_BY_PROVIDER, .cq.wait_obj = FI_WAIT_FD });
	/* An address that only the network's half has, so that the halves' indices could differ */
	ck_assert_int_eq(fi_av_insertsvc(self.av, "10.0.0.1", "9", NULL, 0, NULL), 1);
	peer = remote_meet(remote);
	ck_assert_uint_eq(peer, 1);
	expose_target();
	ASSERT_OK(fi_trecv(self.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, 1, 0, NULL));
	for (int locally = 0; locally < 2; locally++) {
		PEER_BEGIN(remote->process, send_later, base, key, locally);
		ck_assert_uint_eq(sleep_for_entry(&entry), peer);
		ck_assert_uint_eq(entry.data, 42);
		ck_assert(entry.flags & (locally ? FI_REMOTE_WRITE : FI_RECV));
		peer_result(remote->process);
	}
	ASSERT_OK(fi_cq_signal(self.cq));
	ASSERT_ERROR(fi_cq_sread(self.cq, &entry, 1, NULL, -1), FI_EAGAIN);
}

static void ignore(int signal)
{
}

TEST(a_signal_ends_a_blocking_read, .tags = "once")
{
	const struct timeval period = { .tv_usec = 100000 };
	struct fi_cq_tagged_entry entry;

	node_open(&self, LINKED());
	signal(SIGALRM, ignore);
	ASSERT_SYS(setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL));
	ASSERT_ERROR(fi_cq_sread(self.cq, &entry, 1, NULL, -1), FI_EAGAIN);
	ASSERT_SYS(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
}
