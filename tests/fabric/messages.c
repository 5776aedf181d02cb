// SPDX-License-Identifier: MIT
/* Plain messages, and what they share with tagged ones: cells, the single copy, completion */
#include "helpers/helpers.h"

/* For tests that run twice */
static const size_t both_sizes[] = { SMALL, LARGE };

static void post_receive(void *buffer, size_t length)
{
	ASSERT_OK(fi_recv(receiver.ep, buffer, length, NULL, FI_ADDR_UNSPEC, buffer));
}

static void post_send(void *buffer, size_t length, uint64_t flags)
{
	struct iovec iov = { buffer, length };

	ASSERT_OK(fi_sendmsg(sender.ep, &(struct fi_msg){ &iov, NULL, 1, 0, buffer, 0 }, flags));
}

TEST(every_size_expected_or_not, .runs = 2)
{
	static const size_t sizes[] = { 0, 1, 8, 24, 25, 4095, 4096, 4097, 3 * MIB + 1 };
	char *out = map_pattern(4 * MIB, 1), *in = map_anonymous(4 * MIB);

	pair_open((struct options){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct fi_cq_tagged_entry entry;

		ASSERT_OK(fi_send(sender.ep, out + i, sizes[i], NULL, 0, out));
		if (_i)
			expect_nothing(&receiver);
		post_receive(in, 4 * MIB);
		entry = expect_success(&receiver, in);
		ck_assert_uint_eq(entry.flags, FI_MSG | FI_RECV);
		ck_assert_uint_eq(entry.len, sizes[i]);
		ck_assert(!memcmp(in, out + i, sizes[i]) && !in[sizes[i]]);
		ck_assert_uint_eq(expect_success(&sender, out).flags, FI_MSG | FI_SEND);
	}
}

TEST(a_large_message_is_copied_once_by_the_kernel_and_then_through_a_mapping)
{
	char *out = map_anonymous(LARGE), *in = map_anonymous(LARGE);

	pair_open((struct options){ 0 });
	for (int round = 1; round <= 3; round++) {
		post_send(out, LARGE, 0);
		expect_nothing(&receiver);
		/* Still the provider's, but this shows that no copy has been made yet. */
		pattern_fill(out, LARGE, round);
		post_receive(in, LARGE);
		expect_success(&receiver, in);
		expect_success(&sender, out);
		ck_assert(pattern_matches(in, LARGE, round));
		ck_assert_uint_eq(own_counter(XRMA_COUNTER_COPIED_BYTES), LARGE);
		/* A mapping must follow its buffer. */
		ASSERT_SYS(mmap(out, LARGE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	}
}

TEST(vectors, .runs = 2)
{
	size_t size = both_sizes[_i];
	char *out = map_pattern(size, 1), *in = map_anonymous(2 * size);
	struct iovec from[] = { { out, 7 }, { NULL, 0 }, { out + 7, size - 7 } };
	struct iovec to[] = { { in + size, 50 }, { NULL, 0 }, { in, size } };

	pair_open((struct options){ 0 });
	for (int round = 0; round < 2; round++) {
		memset(in, 0, 2 * size);
		ASSERT_OK(fi_recvv(receiver.ep, to, NULL, 3, FI_ADDR_UNSPEC, to));
		ASSERT_OK(fi_sendv(sender.ep, from, NULL, 3, 0, from));
		ck_assert_uint_eq(expect_success(&receiver, to).len, size);
		expect_success(&sender, from);
		ck_assert(pattern_matches(in + size, 50, 1));
		ck_assert(pattern_matches_from(in, size - 50, 1, 50) && !in[size - 50]);
	}
}

TEST(inject_and_remote_data)
{
	char *out = map_pattern(LARGE, 1), *in = map_anonymous(LARGE);
	struct fi_cq_tagged_entry entry;
	size_t most;

	pair_open((struct options){ 0 });
	most = sender.info->tx_attr->inject_size;
	ASSERT_ERROR(fi_inject(sender.ep, out, most + 1, 0), FI_EMSGSIZE);
	ASSERT_OK(fi_injectdata(sender.ep, out, most, UINT64_MAX, 0));
	memset(out, 0, most);
	expect_nothing(&sender);
	post_receive(in, LARGE);
	entry = expect_success(&receiver, in);
	ck_assert_uint_eq(entry.flags, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
	ck_assert_uint_eq(entry.data, UINT64_MAX);
	ck_assert(pattern_matches(in, most, 1));

	ASSERT_OK(fi_senddata(sender.ep, out, LARGE, NULL, 5, 0, out));
	post_receive(in, LARGE);
	ck_assert_uint_eq(expect_success(&receiver, in).data, 5);
}

TEST(truncation_is_the_receivers_error, .runs = 2)
{
	size_t size = both_sizes[_i];
	char *out = map_pattern(size, 1), *in = map_anonymous(size);
	struct fi_cq_err_entry failure;

	pair_open((struct options){ 0 });
	post_receive(in, size - 10);
	post_send(out, size, 0);
	failure = expect_failure(&receiver, in, FI_ETRUNC);
	ck_assert_uint_eq(failure.len, size - 10);
	ck_assert_uint_eq(failure.olen, 10);
	ck_assert(pattern_matches(in, size - 10, 1) && all_bytes_are(in + size - 10, 10, 0));
	expect_success(&sender, out);
}

TEST(small_and_large_messages_keep_their_order)
{
	char *out = map_pattern(LARGE, 1), *in = map_anonymous(LARGE);

	pair_open((struct options){ 0 });
	for (size_t i = 0; i < 20; i++)
		post_send(out, both_sizes[i % 2] - i, 0);
	for (size_t i = 0; i < 20; i++) {
		post_receive(in, LARGE);
		ck_assert_uint_eq(expect_success(&receiver, in).len, both_sizes[i % 2] - i);
	}
}

/* Sizes that differ, so that cells of every size are used */
static size_t numbered_size(unsigned int number)
{
	return 1 + number * 977 % 4096;
}

TEST(a_full_inbox_gives_eagain_and_loses_nothing)
{
	char buffer[4096];
	unsigned int sent = 0, received = 0;

	pair_open((struct options){ 0 });
	for (int round = 0; round < 10; round++) {
		ssize_t result;

		do {
			pattern_fill(buffer, numbered_size(sent), sent);
			result = fi_inject(sender.ep, buffer, numbered_size(sent), 0);
		} while (!result && ++sent);
		ASSERT_ERROR(result, FI_EAGAIN);
		ck_assert_uint_gt(sent, received);
		for (; received < sent; received++) {
			post_receive(buffer, sizeof(buffer));
			ck_assert_uint_eq(expect_success(&receiver, buffer).len,
					  numbered_size(received));
			ck_assert(pattern_matches(buffer, numbered_size(received), received));
		}
	}
	post_receive(buffer, sizeof(buffer));
	expect_nothing(&receiver);
}

TEST(as_many_large_sends_wait_as_the_offer_says)
{
	char *out = map_pattern(LARGE, 1), byte;
	struct fi_cq_tagged_entry entry;
	ssize_t result;
	size_t sent = 0;

	pair_open((struct options){ 0 });
	do {
		fi_cq_read(receiver.cq, &entry, 1);
		result = fi_send(sender.ep, out, LARGE, NULL, 0, CONTEXT(sent));
	} while (!result && ++sent);
	ASSERT_ERROR(result, FI_EAGAIN);
	ck_assert_uint_eq(sent, sender.info->tx_attr->size);
	post_receive(&byte, 1);
	expect_success(&sender, CONTEXT(0));
	post_send(out, LARGE, 0);
}

TEST(a_full_receive_queue_gives_eagain)
{
	char bytes[3];

	pair_open((struct options){ .receives = 2 });
	post_receive(&bytes[0], 1);
	post_receive(&bytes[1], 1);
	ASSERT_ERROR(fi_recv(receiver.ep, &bytes[2], 1, NULL, FI_ADDR_UNSPEC, NULL), FI_EAGAIN);
	post_send("x", 1, 0);
	expect_success(&receiver, &bytes[0]);
	post_receive(&bytes[2], 1);
}

TEST(multi_receive_packs_messages_until_too_little_is_left, .runs = 2)
{
	static const size_t sizes[] = { 10, LARGE, 1, 1000 };
	size_t minimum = 500, at = 0;
	char *out = map_pattern(LARGE, 1), *in = map_anonymous(2 * LARGE);
	struct iovec iov = { in, LARGE + 1011 + minimum - 1 };

	pair_open((struct options){ 0 });
	ASSERT_OK(fi_setopt(&receiver.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum,
			    sizeof(minimum)));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		post_send(out, sizes[i], 0);
	post_send(out, 3, 0);
	if (_i)
		expect_nothing(&receiver);
	ASSERT_OK(fi_recvmsg(receiver.ep, &(struct fi_msg){ &iov, NULL, 1, FI_ADDR_UNSPEC, in, 0 },
			     FI_MULTI_RECV));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); at += sizes[i++]) {
		struct fi_cq_tagged_entry entry = expect_success(&receiver, in);

		ck_assert_ptr_eq(entry.buf, in + at);
		ck_assert_uint_eq(entry.len, sizes[i]);
		ck_assert(pattern_matches(entry.buf, entry.len, 1));
		ck_assert_int_eq(!!(entry.flags & FI_MULTI_RECV), i + 1 == ARRAY_SIZE(sizes));
	}
	expect_nothing(&receiver);
	post_receive(in, 100);
	ck_assert_uint_eq(expect_success(&receiver, in).len, 3);
}

TEST(cancel_takes_one_receive)
{
	char first = 0, second = 0;

	pair_open((struct options){ 0 });
	post_receive(&first, 1);
	post_receive(&second, 1);
	ASSERT_OK(fi_cancel(&receiver.ep->fid, &first));
	ck_assert_uint_eq(expect_failure(&receiver, &first, FI_ECANCELED).flags, FI_MSG | FI_RECV);
	post_send("x", 1, 0);
	expect_success(&receiver, &second);
	ASSERT_OK(fi_cancel(&receiver.ep->fid, &second));
	expect_nothing(&receiver);
	ck_assert(!first && second == 'x');
}

TEST(completion_levels)
{
	char out[3], in;

	pair_open((struct options){ 0 });
	post_send(&out[0], 1, FI_MATCH_COMPLETE);
	post_send(&out[1], 1, FI_DELIVERY_COMPLETE);
	post_send(&out[2], 1, FI_TRANSMIT_COMPLETE);
	expect_success(&sender, &out[2]);
	expect_nothing(&sender);
	expect_nothing(&receiver);
	expect_success(&sender, &out[1]);
	expect_nothing(&sender);
	post_receive(&in, 1);
	expect_success(&sender, &out[0]);
}

TEST(inject_complete_does_not_wait_for_a_match, .runs = 2)
{
	size_t size = _i ? MIB : 8 * KIB;
	char *out = map_pattern(size, 1), *in = map_anonymous(size);

	pair_open((struct options){ 0 });
	post_send(out, size, FI_INJECT_COMPLETE);
	expect_nothing(&receiver);
	expect_success(&sender, out);
	memset(out, 0, size);
	node_close(&sender);
	post_receive(in, size);
	ck_assert_uint_eq(expect_success(&receiver, in).len, size);
	ck_assert(pattern_matches(in, size, 1));
}

TEST(inject_complete_from_unmapped_memory_fails_on_both_sides)
{
	char *out = map_anonymous(LARGE), *in = map_anonymous(LARGE);

	pair_open((struct options){ 0 });
	ASSERT_SYS(mprotect(out, PAGE, PROT_NONE));
	post_send(out, LARGE, FI_INJECT_COMPLETE);
	expect_nothing(&receiver);
	post_receive(in, LARGE);
	expect_failure(&receiver, in, FI_EFAULT);
	expect_failure(&sender, out, FI_EFAULT);
}

TEST(receives_for_a_source_and_for_any_match_in_the_order_of_posting)
{
	char bytes[5];

	pair_open((struct options){ 0 });
	for (size_t i = 0; i < sizeof(bytes); i++)
		ASSERT_OK(fi_recv(receiver.ep, &bytes[i], 1, NULL, i % 2 ? FI_ADDR_UNSPEC : 0,
				  &bytes[i]));
	ASSERT_OK(fi_cancel(&receiver.ep->fid, &bytes[4]));
	expect_failure(&receiver, &bytes[4], FI_ECANCELED);
	for (size_t i = 0; i < 4; i++) {
		post_send("x", 1, 0);
		expect_success(&receiver, &bytes[i]);
	}
}

TEST(selective_completion)
{
	char in[2] = { 0 };
	struct iovec iov = { &in[1], 1 };

	pair_open((struct options){ .bind_flags = FI_SELECTIVE_COMPLETION });
	post_receive(&in[0], 1);
	ASSERT_OK(fi_recvmsg(receiver.ep,
			     &(struct fi_msg){ &iov, NULL, 1, FI_ADDR_UNSPEC, &iov, 0 },
			     FI_COMPLETION));
	post_send("a", 1, 0);
	post_send(&iov, 0, FI_COMPLETION);
	expect_success(&sender, &iov);
	expect_success(&receiver, &iov);
	ck_assert_int_eq(in[0], 'a');
}

TEST(sources_are_reported_and_can_be_chosen)
{
	struct fi_cq_tagged_entry entry;
	fi_addr_t source, third;
	char byte;

	pair_open((struct options){ 0 });
	node_open(&self, (struct options){ 0 });
	node_meet(&self, &receiver.name);
	ASSERT_OK(fi_inject(self.ep, "u", 1, 0));
	post_receive(&byte, 1);
	ck_assert_int_eq(fi_cq_readfrom(receiver.cq, &entry, 1, &source), 1);
	ck_assert_uint_eq(source, FI_ADDR_NOTAVAIL);

	third = node_meet(&receiver, &self.name);
	ASSERT_OK(fi_recv(receiver.ep, &byte, 1, NULL, third, NULL));
	ASSERT_OK(fi_inject(sender.ep, "s", 1, 0));
	expect_nothing(&receiver);
	ASSERT_OK(fi_inject(self.ep, "t", 1, 0));
	ck_assert_int_eq(fi_cq_readfrom(receiver.cq, &entry, 1, &source), 1);
	ck_assert_uint_eq(source, third);
	ck_assert_int_eq(byte, 't');
}

TEST(a_hundred_senders_to_one_receiver)
{
	enum {
		SENDERS = 100
	};
	bool seen[SENDERS] = { 0 };

	pair_open((struct options){ 0 });
	for (size_t i = 0; i < SENDERS; i++) {
		struct fid_ep *ep;

		ASSERT_OK(fi_endpoint(sender.domain, sender.info, &ep, NULL));
		ASSERT_OK(fi_ep_bind(ep, &sender.av->fid, 0));
		ASSERT_OK(fi_ep_bind(ep, &sender.cq->fid, FI_TRANSMIT));
		ASSERT_OK(fi_enable(ep));
		ASSERT_OK(fi_inject(ep, &i, sizeof(i), 0));
	}
	for (size_t i = 0, number; i < SENDERS; i++) {
		post_receive(&number, sizeof(number));
		expect_success(&receiver, &number);
		ck_assert(number < SENDERS && !seen[number]);
		seen[number] = true;
	}
}
