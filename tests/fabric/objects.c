// SPDX-License-Identifier: MIT
/* Opening, binding and closing; and queues and counters on their own */
#include <dirent.h>

#include "helpers/helpers.h"

TEST(an_object_in_use_is_busy)
{
	struct fid_cntr *cntr, *region_cntr;
	struct fid_mr *mr;
	struct fid_eq *eq;

	node_open(&self, (struct options){ .disabled = true });
	cntr = node_cntr_open(&self, FI_WAIT_NONE);
	region_cntr = node_cntr_open(&self, FI_WAIT_NONE);
	eq = node_eq_open(&self);
	mr = node_register(&self, map_anonymous(PAGE), PAGE, REMOTE_ACCESS);
	ASSERT_OK(fi_ep_bind(self.ep, &cntr->fid, FI_SEND | FI_WRITE));
	ASSERT_OK(fi_domain_bind(self.domain, &eq->fid, 0));
	ASSERT_OK(fi_mr_bind(mr, &region_cntr->fid, FI_REMOTE_WRITE));
	ASSERT_OK(fi_enable(self.ep));

	struct fid *in_order[] = { &cntr->fid,	      &self.cq->fid,	 &self.av->fid,
				   &region_cntr->fid, &self.domain->fid, &eq->fid,
				   &self.fabric->fid };

	for (size_t i = 0; i < ARRAY_SIZE(in_order); i++)
		ASSERT_ERROR(fi_close(in_order[i]), FI_EBUSY);
	close_fid(&self.ep->fid);
	ASSERT_ERROR(fi_close(&region_cntr->fid), FI_EBUSY);
	close_fid(&mr->fid);
	for (size_t i = 0; i < ARRAY_SIZE(in_order); i++) {
		if (i + 1 < ARRAY_SIZE(in_order))
			ASSERT_ERROR(fi_close(&self.fabric->fid), FI_EBUSY);
		close_fid(in_order[i]);
	}
}

static size_t open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

TEST(closing_gives_everything_back)
{
	char *buffer = map_anonymous(LARGE);
	size_t descriptors = 0;

	for (int round = 0; round < 2; round++) {
		struct fid_mr *mr;

		descriptors = open_descriptors();
		pair_open((struct options){ .progress = FI_PROGRESS_AUTO,
					    .cq.wait_obj = FI_WAIT_FD });
		mr = node_register(&receiver, buffer, LARGE, REMOTE_ACCESS);
		ASSERT_OK(fi_inject_write(sender.ep, "x", 1, 0, 0, fi_mr_key(mr)));
		ASSERT_OK(fi_send(sender.ep, buffer, LARGE, NULL, 0, NULL));
		ASSERT_OK(fi_trecv(receiver.ep, buffer, LARGE, NULL, 0, 1, 0, NULL));
		close_fid(&mr->fid);
		node_close(&sender);
		node_close(&receiver);
	}
	/* The first round opened the device, which libxrma keeps. */
	ck_assert_uint_eq(open_descriptors(), descriptors);
	AWAIT(read_field("Threads", "/proc/self/status") == 1);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PERMITS), 0);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHMENTS), 0);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_SEGMENTS), 0);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINS), 0);
}

TEST(an_endpoint_is_bound_before_it_is_used)
{
	struct fid_ep *ep;
	char byte;

	pair_open((struct options){ 0 });
	ASSERT_OK(fi_endpoint(sender.domain, sender.info, &ep, NULL));
	ASSERT_ERROR(fi_send(ep, "x", 1, NULL, 0, NULL), FI_EOPBADSTATE);
	ASSERT_ERROR(fi_recv(ep, &byte, 1, NULL, FI_ADDR_UNSPEC, NULL), FI_EOPBADSTATE);
	ASSERT_ERROR(fi_write(ep, "x", 1, NULL, 0, 0, 0, NULL), FI_EOPBADSTATE);
	ASSERT_ERROR(fi_enable(ep), FI_ENOAV);
	ASSERT_ERROR(fi_ep_bind(ep, &receiver.av->fid, 0), FI_EDOMAIN);
	ASSERT_OK(fi_ep_bind(ep, &sender.av->fid, 0));
	ASSERT_ERROR(fi_enable(ep), FI_ENOCQ);
	ASSERT_ERROR(fi_ep_bind(ep, &sender.cq->fid, 0), FI_EBADFLAGS);
	ASSERT_OK(fi_ep_bind(ep, &sender.cq->fid, FI_TRANSMIT));
	ASSERT_ERROR(fi_ep_bind(ep, &sender.cq->fid, FI_TRANSMIT), FI_EINVAL);
	ASSERT_OK(fi_enable(ep));
	ASSERT_ERROR(fi_ep_bind(ep, &sender.cq->fid, FI_RECV), FI_EOPBADSTATE);
}

/* As Sandia OpenSHMEM does, and in the first run as the manual has it */
TEST(a_shared_context_and_counters_bind_late_and_the_context_closes_early, .runs = 2)
{
	struct fid_cntr *cntr;
	struct fid_stx *stx;
	struct fid_mr *mr;

	node_open(&self, (struct options){ .disabled = !_i });
	node_meet(&self, &self.name);
	cntr = node_cntr_open(&self, FI_WAIT_NONE);
	mr = node_register(&self, map_anonymous(PAGE), PAGE, REMOTE_ACCESS);
	ASSERT_OK(fi_stx_context(self.domain, NULL, &stx, NULL));
	ASSERT_OK(fi_ep_bind(self.ep, &stx->fid, 0));
	ASSERT_ERROR(fi_ep_bind(self.ep, &stx->fid, 0), FI_EINVAL);
	ASSERT_OK(fi_ep_bind(self.ep, &cntr->fid, FI_WRITE | FI_REMOTE_WRITE));
	ASSERT_OK(fi_ep_bind(self.ep, &mr->fid, FI_REMOTE_WRITE));
	ASSERT_OK(fi_enable(self.ep));
	ASSERT_ERROR(fi_close(&self.domain->fid), FI_EBUSY);
	close_fid(&stx->fid);

	ASSERT_OK(fi_inject_write(self.ep, "x", 1, 0, 0, fi_mr_key(mr)));
	ck_assert_uint_eq(fi_cntr_read(cntr), 2);
	close_fid(&mr->fid);
	close_fid(&self.ep->fid);
	close_fid(&cntr->fid);
	self.ep = NULL;
	node_close(&self);
}

TEST(each_completion_format)
{
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};

	for (size_t format = FI_CQ_FORMAT_CONTEXT; format < ARRAY_SIZE(sizes); format++) {
		void *words[32];

		node_open(&self, (struct options){ .cq.format = format });
		node_meet(&self, &self.name);
		ASSERT_OK(fi_send(self.ep, "x", 1, NULL, 0, CONTEXT(1)));
		ASSERT_OK(fi_send(self.ep, "x", 1, NULL, 0, CONTEXT(2)));
		memset(words, 0xee, sizeof(words));
		ck_assert_int_eq(fi_cq_read(self.cq, words, 3), 2);
		ck_assert_ptr_eq(words[0], CONTEXT(1));
		ck_assert_ptr_eq(words[sizes[format] / sizeof(void *)], CONTEXT(2));
		ck_assert(all_bytes_are((char *)words + 2 * sizes[format], sizes[format], 0xee));
		node_close(&self);
	}
}

TEST(a_full_completion_queue_loses_nothing)
{
	pair_open((struct options){ .cq.size = 4 });
	/* So that the queue has wrapped when it first grows */
	ASSERT_OK(fi_send(sender.ep, "x", 1, NULL, 0, NULL));
	expect_success(&sender, NULL);
	for (int i = 1; i <= 100; i++)
		ASSERT_OK(fi_send(sender.ep, "x", 1, NULL, 0, CONTEXT(i)));
	for (int i = 1; i <= 100; i++)
		expect_success(&sender, CONTEXT(i));
	expect_nothing(&sender);
}

TEST(a_counter_is_set_and_added_to)
{
	struct fid_cntr *cntr;

	node_open(&self, (struct options){ 0 });
	cntr = node_cntr_open(&self, FI_WAIT_UNSPEC);
	ASSERT_OK(fi_cntr_set(cntr, 40));
	ASSERT_OK(fi_cntr_add(cntr, 2));
	ASSERT_OK(fi_cntr_seterr(cntr, 5));
	ASSERT_OK(fi_cntr_adderr(cntr, 1));
	ck_assert_uint_eq(fi_cntr_read(cntr), 42);
	ck_assert_uint_eq(fi_cntr_readerr(cntr), 6);
	close_fid(&cntr->fid);
	ck_assert_uint_eq(fi_cntr_read(node_cntr_open(&self, FI_WAIT_NONE)), 0);
}

TEST(an_event_queue_keeps_what_is_written)
{
	struct fi_eq_entry in = { .data = 42 }, out;
	struct fid_eq *eq;
	uint32_t event;

	node_open(&self, (struct options){ 0 });
	eq = node_eq_open(&self);
	ASSERT_ERROR(fi_eq_read(eq, &event, &out, sizeof(out), 0), FI_EAGAIN);
	ck_assert_int_eq(fi_eq_write(eq, FI_NOTIFY, &in, sizeof(in), 0), sizeof(in));
	ASSERT_ERROR(fi_eq_read(eq, &event, &out, 1, 0), FI_ETOOSMALL);
	ck_assert_int_eq(fi_eq_read(eq, &event, &out, sizeof(out), FI_PEEK), sizeof(out));
	ck_assert_int_eq(fi_eq_read(eq, &event, &out, sizeof(out), 0), sizeof(out));
	ck_assert_uint_eq(event, FI_NOTIFY);
	ck_assert_uint_eq(out.data, 42);
	ASSERT_ERROR(fi_eq_read(eq, &event, &out, sizeof(out), 0), FI_EAGAIN);
}
