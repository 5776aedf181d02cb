// SPDX-License-Identifier: MIT
/* Tagged messages: matching, peeking, claiming and discarding */
#include "helpers/helpers.h"

static char *out, *in;

static void set_up(void)
{
	pair_open((struct options){ 0 });
	out = map_pattern(LARGE, 1);
	in = map_anonymous(LARGE);
}

static void post_receive(uint64_t tag, uint64_t ignore, void *context)
{
	ASSERT_OK(fi_trecv(receiver.ep, in, LARGE, NULL, FI_ADDR_UNSPEC, tag, ignore, context));
}

static ssize_t probe(uint64_t tag, uint64_t flags, void *context)
{
	struct iovec iov = { in, LARGE };
	struct fi_msg_tagged msg = { &iov, NULL, 1, FI_ADDR_UNSPEC, tag, 0, context, 0 };

	return fi_trecvmsg(receiver.ep, &msg, flags);
}

TEST(a_message_goes_to_the_first_receive_that_fits)
{
	const uint64_t top = 1ULL << 63;
	struct fi_cq_tagged_entry entry;

	set_up();
	ASSERT_OK(fi_recv(receiver.ep, in, LARGE, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	post_receive(0x15, 0, CONTEXT(2));
	post_receive(top | 0x10, 0xf, CONTEXT(3));
	post_receive(0, UINT64_MAX, CONTEXT(4));
	ASSERT_OK(fi_tinject(sender.ep, out, 1, 0, top | 0x15));
	entry = expect_success(&receiver, CONTEXT(3));
	ck_assert_uint_eq(entry.tag, top | 0x15);
	ck_assert_uint_eq(entry.flags, FI_TAGGED | FI_RECV);
	ASSERT_OK(fi_tinject(sender.ep, out, 1, 0, 0));
	expect_success(&receiver, CONTEXT(4));
	ASSERT_OK(fi_inject(sender.ep, out, 1, 0));
	expect_success(&receiver, CONTEXT(1));
	expect_nothing(&receiver);
}

TEST(a_receive_takes_the_first_unexpected_message_that_fits)
{
	set_up();
	ASSERT_OK(fi_tsend(sender.ep, out, LARGE, NULL, 0, 1, NULL));
	ASSERT_OK(fi_tsendv(sender.ep, &(struct iovec){ out, 20 }, NULL, 1, 0, 2, NULL));
	ASSERT_OK(fi_tsenddata(sender.ep, out, 30, NULL, 33, 0, 2, NULL));
	ASSERT_OK(fi_tinjectdata(sender.ep, out, 40, 44, 0, 1));
	expect_nothing(&receiver);
	post_receive(2, 0, NULL);
	ck_assert_uint_eq(expect_success(&receiver, NULL).len, 20);
	post_receive(0, UINT64_MAX, NULL);
	ck_assert_uint_eq(expect_success(&receiver, NULL).len, LARGE);
	ck_assert(pattern_matches(in, LARGE, 1));
	post_receive(1, 0, NULL);
	ck_assert_uint_eq(expect_success(&receiver, NULL).data, 44);
	post_receive(2, 0, NULL);
	ck_assert_uint_eq(expect_success(&receiver, NULL).data, 33);
}

TEST(peek_leaves_the_message)
{
	struct fi_cq_tagged_entry entry;

	set_up();
	ASSERT_OK(fi_tsenddata(sender.ep, out, LARGE, NULL, 9, 0, 5, NULL));
	ASSERT_OK(probe(6, FI_PEEK, CONTEXT(1)));
	expect_failure(&receiver, CONTEXT(1), FI_ENOMSG);
	ASSERT_OK(probe(5, FI_PEEK, CONTEXT(2)));
	entry = expect_success(&receiver, CONTEXT(2));
	ck_assert(entry.len == LARGE && entry.tag == 5 && entry.data == 9);
	ck_assert_int_eq(in[0], 0);
	post_receive(5, 0, CONTEXT(3));
	expect_success(&receiver, CONTEXT(3));
	ck_assert(pattern_matches(in, LARGE, 1));
}

TEST(a_claimed_message_is_only_for_its_claimant, .runs = 2)
{
	size_t size = _i ? LARGE : SMALL;
	struct fi_context claim;

	set_up();
	ASSERT_OK(fi_tsend(sender.ep, out, size, NULL, 0, 5, out));
	ASSERT_ERROR(probe(5, FI_CLAIM, &claim), FI_EINVAL);
	ASSERT_OK(probe(5, FI_PEEK | FI_CLAIM, &claim));
	expect_success(&receiver, &claim);
	post_receive(5, 0, CONTEXT(1));
	expect_nothing(&receiver);
	ASSERT_OK(probe(5, FI_CLAIM, &claim));
	ck_assert_uint_eq(expect_success(&receiver, &claim).len, size);
	ck_assert(pattern_matches(in, size, 1));
	expect_success(&sender, out);
}

TEST(a_discarded_message_completes_its_send, .runs = 2)
{
	struct fi_context context;

	set_up();
	ASSERT_OK(fi_tsend(sender.ep, out, LARGE, NULL, 0, 5, out));
	if (_i) {
		ASSERT_OK(probe(5, FI_PEEK | FI_CLAIM, &context));
		expect_success(&receiver, &context);
	}
	ASSERT_OK(probe(5, (_i ? FI_CLAIM : FI_PEEK) | FI_DISCARD, &context));
	expect_success(&receiver, &context);
	expect_success(&sender, out);
	ASSERT_OK(probe(5, FI_PEEK, &context));
	expect_failure(&receiver, &context, FI_ENOMSG);
	ck_assert_int_eq(in[0], 0);
}

TEST(cancel_and_truncation_give_the_tag)
{
	set_up();
	post_receive(5, 0, CONTEXT(1));
	ASSERT_OK(fi_cancel(&receiver.ep->fid, CONTEXT(1)));
	ck_assert_uint_eq(expect_failure(&receiver, CONTEXT(1), FI_ECANCELED).tag, 5);
	ASSERT_OK(fi_tinject(sender.ep, out, 10, 0, 5));
	ASSERT_OK(fi_trecv(receiver.ep, in, 4, NULL, FI_ADDR_UNSPEC, 0, 7, CONTEXT(2)));
	ck_assert_uint_eq(expect_failure(&receiver, CONTEXT(2), FI_ETRUNC).tag, 5);
}
