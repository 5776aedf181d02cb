// SPDX-License-Identifier: MIT
/* Reads and writes of another process's memory */
#include "helpers/helpers.h"

static struct remote *remote;

static void set_up(struct options options, size_t length)
{
	remote = remote_open(options);
	remote_expose(remote, length, REMOTE_ACCESS);
}

static bool remote_holds(size_t offset, size_t length, unsigned int seed, size_t position)
{
	return PEER_CALL(remote->process, pattern_matches_from, remote->memory + offset, length,
			 seed, position);
}

TEST(every_size_and_no_byte_more)
{
	static const size_t sizes[] = { 0, 1, 2, 3, 4, 8, 9, 4096, 4097, 3 * MIB + 1 };
	char *data = map_pattern(4 * MIB, 1), *back = map_anonymous(4 * MIB);

	set_up((struct options){ 0 }, 4 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i];

		ASSERT_OK(fi_write(self.ep, data, size, NULL, 0, 5, remote->key, data));
		ck_assert_uint_eq(expect_success(&self, data).flags, FI_RMA | FI_WRITE);
		ck_assert(remote_is_untouched(remote, 5) && remote_holds(5, size, 1, 0));
		ck_assert(remote_holds(5 + size, 100, REMOTE_SEED, 5 + size));
		ASSERT_OK(fi_read(self.ep, back, size, NULL, 0, 5, remote->key, back));
		ck_assert_uint_eq(expect_success(&self, back).flags, FI_RMA | FI_READ);
		ck_assert(!memcmp(back, data, size) && !back[size]);
	}
}

TEST(a_stopped_process_is_written_read_and_added_to)
{
	uint64_t word = 40, two = 2, old = 0;

	set_up((struct options){ 0 }, PAGE);
	/* Before the first access, so connecting and mapping need no help from it either */
	remote_stop(remote);
	ASSERT_OK(fi_write(self.ep, &word, 8, NULL, 0, 0, remote->key, CONTEXT(1)));
	expect_success(&self, CONTEXT(1));
	ASSERT_OK(fi_fetch_atomic(self.ep, &two, 1, NULL, &old, NULL, 0, 0, remote->key, FI_UINT64,
				  FI_SUM, CONTEXT(2)));
	expect_success(&self, CONTEXT(2));
	ASSERT_OK(fi_read(self.ep, &word, 8, NULL, 0, 0, remote->key, CONTEXT(3)));
	expect_success(&self, CONTEXT(3));
	ck_assert_uint_eq(old, 40);
	ck_assert_uint_eq(word, 42);
	remote_continue(remote);
	ck_assert_uint_eq(remote_word(remote, 0), 42);
}

static void spin_until(const volatile uint64_t *word, uint64_t value)
{
	while (*word != value)
		;
}

TEST(a_computing_process_sees_a_write)
{
	set_up((struct options){ 0 }, PAGE);
	PEER_BEGIN(remote->process, spin_until, (uint64_t *)remote->memory, 42);
	ASSERT_OK(fi_inject_write(self.ep, &(uint64_t){ 42 }, 8, 0, 0, remote->key));
	peer_result(remote->process);
	expect_nothing(&self);
}

TEST(a_warm_access_goes_through_a_cached_attachment)
{
	char *data = map_pattern(LARGE, 1);
	uint64_t attaches = 0, faults = 0;

	set_up((struct options){ 0 }, LARGE);
	for (int i = 0; i < 10; i++) {
		ASSERT_OK(fi_write(self.ep, data, LARGE, NULL, 0, 0, remote->key, NULL));
		expect_success(&self, NULL);
		if (!i) {
			attaches = own_counter(XRMA_COUNTER_ATTACHES);
			faults = own_counter(XRMA_COUNTER_FAULTS);
		}
	}
	ck_assert(attaches && faults);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHES), attaches);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_FAULTS), faults);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_COPIES), 0);
}

TEST(vectors)
{
	char *data = map_pattern(PAGE, 1), *back = map_anonymous(PAGE);
	struct iovec out[] = { { data, 10 }, { data, 0 }, { data + 10, 290 } };
	struct iovec in[64] = { { back + 1000, 200 }, { back, 100 } };

	set_up((struct options){ 0 }, PAGE);
	ASSERT_OK(fi_writev(self.ep, out, NULL, 3, 0, 50, remote->key, out));
	expect_success(&self, out);
	ck_assert(remote_holds(50, 300, 1, 0));
	ASSERT_OK(fi_readv(self.ep, in, NULL, 2, 0, 50, remote->key, in));
	expect_success(&self, in);
	ck_assert(pattern_matches(back + 1000, 200, 1) && pattern_matches_from(back, 100, 1, 200));
	ASSERT_ERROR(fi_readv(self.ep, in, NULL, self.info->tx_attr->iov_limit + 1, 0, 0,
			      remote->key, NULL),
		     FI_EINVAL);
}

TEST(a_message_form_reaches_two_regions)
{
	char *data = map_pattern(PAGE, 1), *back = map_anonymous(PAGE);
	struct iovec iov[] = { { data, 70 }, { data + 70, 230 } };
	struct fi_rma_iov targets[2];
	struct fi_msg_rma msg = { iov, NULL, 2, 0, targets, 2, &msg, 0 };

	set_up((struct options){ 0 }, PAGE);
	targets[0] = (struct fi_rma_iov){ 500, 100, remote->key };
	remote_expose(remote, PAGE, REMOTE_ACCESS);
	targets[1] = (struct fi_rma_iov){ 1, 200, remote->key };
	ASSERT_OK(fi_writemsg(self.ep, &msg, FI_DELIVERY_COMPLETE));
	expect_success(&self, &msg);
	ck_assert(remote_holds(1, 200, 1, 100));

	iov[0] = (struct iovec){ back, 300 };
	msg.iov_count = 1;
	ASSERT_OK(fi_readmsg(self.ep, &msg, 0));
	expect_success(&self, &msg);
	ck_assert(pattern_matches(back, 300, 1));
	iov[0].iov_len = 301;
	ASSERT_ERROR(fi_readmsg(self.ep, &msg, 0), FI_EINVAL);
	ASSERT_ERROR(fi_writemsg(self.ep, &msg, FI_TRIGGER), FI_EBADFLAGS);
}

TEST(a_write_crosses_a_gibibyte_boundary_of_a_vast_region)
{
	char *memory = map_anonymous(3 * GIB), *data = map_pattern(2 * PAGE, 1);
	size_t offset = 2 * GIB - (uintptr_t)memory % GIB - PAGE;
	struct fid_mr *mr;

	pair_open((struct options){ .mr_mode = FI_MR_SCALABLE });
	mr = node_register(&receiver, memory, 3 * GIB, REMOTE_ACCESS);
	ASSERT_OK(fi_write(sender.ep, data, 2 * PAGE, NULL, 0, offset, fi_mr_key(mr), NULL));
	expect_success(&sender, NULL);
	ck_assert(pattern_matches(memory + offset, 2 * PAGE, 1));
}

static void expect_data(uint64_t data, size_t length)
{
	struct fi_cq_tagged_entry entry = expect_success(&self, NULL);

	ck_assert_uint_eq(entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
	ck_assert_uint_eq(entry.data, data);
	ck_assert_uint_eq(entry.len, length);
}

TEST(remote_data_reaches_the_targets_queue)
{
	char *data = map_pattern(LARGE, 1);

	set_up((struct options){ 0 }, LARGE);
	ASSERT_OK(fi_writedata(self.ep, data, LARGE, NULL, UINT64_MAX, 0, 0, remote->key, data));
	expect_success(&self, data);
	ASSERT_OK(fi_inject_writedata(self.ep, data, 8, 2, 0, 0, remote->key));
	ASSERT_OK(fi_inject_writedata(self.ep, NULL, 0, 3, 0, 0, remote->key));
	expect_nothing(&self);
	ASSERT_OK(fi_writedata(self.ep, data, 8, NULL, 4, 0, LARGE, remote->key, data));
	expect_failure(&self, data, FI_EACCES);

	PEER_CALL(remote->process, expect_data, UINT64_MAX, LARGE);
	PEER_CALL(remote->process, expect_data, 2, 8);
	PEER_CALL(remote->process, expect_data, 3, 0);
	PEER_CALL(remote->process, expect_nothing, &self);
	ck_assert(remote_holds(0, LARGE, 1, 0));
}

TEST(remote_data_that_finds_the_inbox_full_writes_nothing)
{
	uint64_t sent = 0;
	ssize_t result;

	set_up((struct options){ 0 }, PAGE);
	while (!(result = fi_inject_writedata(self.ep, &sent, 8, sent, 0, 0, remote->key)))
		sent++;
	ASSERT_ERROR(result, FI_EAGAIN);
	ck_assert_uint_eq(remote_word(remote, 0), sent - 1);
	PEER_CALL(remote->process, expect_data, 0, 8);
	ASSERT_OK(fi_inject_writedata(self.ep, &sent, 8, sent, 0, 0, remote->key));
}

TEST(a_write_of_no_bytes_needs_no_key_and_no_vector)
{
	struct fi_msg_rma msg = { .context = &msg, .data = 2 };

	set_up((struct options){ 0 }, PAGE);
	ASSERT_OK(fi_writedata(self.ep, NULL, 0, NULL, 1, 0, 0, 0, CONTEXT(1)));
	expect_success(&self, CONTEXT(1));
	ASSERT_OK(fi_writemsg(self.ep, &msg, FI_REMOTE_CQ_DATA));
	expect_success(&self, &msg);
	ASSERT_OK(fi_writemsg(self.ep, &msg, 0));
	expect_success(&self, &msg);
	ASSERT_OK(fi_read(self.ep, NULL, 0, NULL, 0, 0, 0, CONTEXT(2)));
	expect_success(&self, CONTEXT(2));

	/* One byte does. */
	ASSERT_OK(fi_writedata(self.ep, "x", 1, NULL, 3, 0, 0, 0, CONTEXT(3)));
	expect_failure(&self, CONTEXT(3), FI_EKEYREJECTED);
	msg.msg_iov = &(struct iovec){ "x", 1 };
	msg.iov_count = 1;
	ASSERT_ERROR(fi_writemsg(self.ep, &msg, FI_REMOTE_CQ_DATA), FI_EINVAL);
	PEER_CALL(remote->process, expect_data, 1, 0);
	PEER_CALL(remote->process, expect_data, 2, 0);
	PEER_CALL(remote->process, expect_nothing, &self);
}

TEST(selective_completion_reports_what_is_asked_for_and_errors)
{
	struct iovec iov = { "12345678", 8 };
	struct fi_rma_iov target = { 0, 8, 0 };
	struct fi_msg_rma msg = { &iov, NULL, 1, 0, &target, 1, &msg, 0 };
	uint64_t flags = FI_TRANSMIT | FI_COMPLETION;

	set_up((struct options){ .bind_flags = FI_SELECTIVE_COMPLETION }, PAGE);
	target.key = remote->key;
	ASSERT_OK(fi_write(self.ep, "x", 1, NULL, 0, 0, remote->key, CONTEXT(1)));
	ASSERT_OK(fi_writemsg(self.ep, &msg, 0));
	expect_nothing(&self);
	ASSERT_OK(fi_writemsg(self.ep, &msg, FI_COMPLETION));
	expect_success(&self, &msg);
	ASSERT_OK(fi_write(self.ep, "x", 1, NULL, 0, PAGE, remote->key, CONTEXT(2)));
	expect_failure(&self, CONTEXT(2), FI_EACCES);

	ASSERT_OK(fi_control(&self.ep->fid, FI_SETOPSFLAG, &flags));
	ASSERT_OK(fi_write(self.ep, "x", 1, NULL, 0, 0, remote->key, CONTEXT(3)));
	expect_success(&self, CONTEXT(3));
}

TEST(each_counter_counts_its_kind)
{
	static const uint64_t kinds[] = { FI_WRITE,	   FI_READ,	   FI_SEND,
					  FI_REMOTE_WRITE, FI_REMOTE_READ, FI_RECV };
	static const uint64_t counts[] = { 3, 2, 1 };
	struct fid_cntr *cntrs[ARRAY_SIZE(kinds)];
	uint64_t word = 0, key;

	pair_open((struct options){ .disabled = true });
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct node *node = i < ARRAY_SIZE(counts) ? &sender : &receiver;

		cntrs[i] = node_cntr_open(node, FI_WAIT_NONE);
		ASSERT_OK(fi_ep_bind(node->ep, &cntrs[i]->fid, kinds[i]));
	}
	ASSERT_OK(fi_enable(sender.ep));
	ASSERT_OK(fi_enable(receiver.ep));
	key = fi_mr_key(node_register(&receiver, map_anonymous(PAGE), PAGE, REMOTE_ACCESS));

	ASSERT_OK(fi_write(sender.ep, &word, 8, NULL, 0, 0, key, NULL));
	ASSERT_OK(fi_inject_write(sender.ep, &word, 8, 0, 0, key));
	ASSERT_OK(fi_inject_atomic(sender.ep, &word, 1, 0, 0, key, FI_UINT64, FI_SUM));
	ASSERT_OK(fi_read(sender.ep, &word, 8, NULL, 0, 0, key, NULL));
	ASSERT_OK(fi_fetch_atomic(sender.ep, &word, 1, NULL, &word, NULL, 0, 0, key, FI_UINT64,
				  FI_SUM, NULL));
	ASSERT_OK(fi_recv(receiver.ep, &word, 8, NULL, FI_ADDR_UNSPEC, NULL));
	ASSERT_OK(fi_inject(sender.ep, &word, 8, 0));
	ASSERT_OK(fi_inject_write(sender.ep, &word, 8, 0, PAGE, key));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		ck_assert_uint_eq(fi_cntr_read(cntrs[i]), counts[i % ARRAY_SIZE(counts)]);
		ck_assert_uint_eq(fi_cntr_readerr(cntrs[i]), kinds[i] == FI_WRITE);
	}
}

TEST(a_fence_waits_for_an_earlier_send)
{
	struct iovec iov = { "12345678", 8 };
	struct fi_rma_iov target = { 0, 8, 0 };
	struct fi_msg_rma msg = { &iov, NULL, 1, 0, &target, 1, &msg, 0 };

	set_up((struct options){ 0 }, PAGE);
	target.key = remote->key;
	send_pattern(LARGE, 1);
	ASSERT_ERROR(fi_writemsg(self.ep, &msg, FI_FENCE), FI_EAGAIN);
	ck_assert(remote_is_untouched(remote, PAGE));
	PEER_CALL(remote->process, receive_pattern, LARGE, 1);
	expect_success(&self, CONTEXT(1));
	ASSERT_OK(fi_writemsg(self.ep, &msg, FI_FENCE));
	expect_success(&self, &msg);
}

TEST(a_fenced_read_sees_an_earlier_small_send)
{
	uint64_t *word = map_anonymous(PAGE), seen = 0;
	struct fi_rma_iov target = { 0, 8, 0 };
	struct fi_msg_rma msg = { &(struct iovec){ &seen, 8 }, NULL, 1, 0, &target, 1, &msg, 0 };

	pair_open((struct options){ 0 });
	target.key = fi_mr_key(node_register(&receiver, word, 8, REMOTE_ACCESS));
	ASSERT_OK(fi_recv(receiver.ep, word, 8, NULL, FI_ADDR_UNSPEC, word));
	ASSERT_OK(fi_inject(sender.ep, &(uint64_t){ 42 }, 8, 0));
	ASSERT_ERROR(fi_readmsg(sender.ep, &msg, FI_FENCE), FI_EAGAIN);
	ASSERT_ERROR(fi_sendmsg(sender.ep, &(struct fi_msg){ 0 }, FI_FENCE), FI_EAGAIN);
	expect_success(&receiver, word);
	/* A write is over already, so its notice, though it takes the same cell, holds nothing up. */
	ASSERT_OK(fi_inject_writedata(sender.ep, NULL, 0, 1, 0, 0, target.key));
	ASSERT_OK(fi_readmsg(sender.ep, &msg, FI_FENCE));
	expect_success(&sender, &msg);
	ck_assert_uint_eq(seen, 42);
}

TEST(a_forked_child_opens_its_own_endpoint_and_writes_to_its_parent)
{
	uint64_t *word = map_pattern(PAGE, 1);
	struct name parent;
	uint64_t key;
	pid_t child;

	node_open(&self, (struct options){ 0 });
	parent = self.name;
	key = fi_mr_key(node_register(&self, word, PAGE, REMOTE_ACCESS));
	ASSERT_SYS(child = fork());
	if (!child) {
		node_open(&self, (struct options){ 0 });
		ASSERT_OK(fi_inject_write(self.ep, &(uint64_t){ 42 }, 8, node_meet(&self, &parent),
					  0, key));
		/* The page was shared by copy-on-write, and only the parent's may change. */
		_exit(!pattern_matches(word, PAGE, 1));
	}
	reap_success(child);
	ck_assert_uint_eq(*word, 42);
}
