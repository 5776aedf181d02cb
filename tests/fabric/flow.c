// SPDX-License-Identifier: MIT
/* Flow control: a receiver that is busy, and one that is flooded with what it does not expect */
#include "helpers/helpers.h"

#define SIZE 4096
#define FLOOD_TAG 1
#define OTHER_TAG 2
/* Tries in a row that give FI_EAGAIN although both sides make progress */
#define HELD_BACK 10
/* What docs/provider.md allows for each send that waits in its sender */
#define RECORD_BYTES 160

/* Message n is the SIZE bytes from word n on, so it starts with its number. */
#define MOST_MESSAGES 100000
static uint64_t *numbers;

static void set_up(const char *limit)
{
	if (limit)
		setenv("FI_XRMA_UNEXPECTED_BYTES", limit, 1);
	pair_open((struct options){ 0 });
	numbers = map_anonymous(MOST_MESSAGES * sizeof(*numbers) + SIZE);
	for (size_t i = 0; i < MOST_MESSAGES + SIZE / sizeof(*numbers); i++)
		numbers[i] = i;
}

/* Returns how many completions there were. */
static size_t drain(struct node *node)
{
	struct fi_cq_tagged_entry entries[64];
	size_t total = 0;
	ssize_t count;

	while ((count = fi_cq_read(node->cq, entries, ARRAY_SIZE(entries))) > 0)
		total += count;
	if (count != -FI_EAGAIN)
		ck_abort_msg("an operation failed");
	return total;
}

static ssize_t send_number(size_t number, size_t size, uint64_t tag, bool inject)
{
	return inject ? fi_tinject(sender.ep, numbers + number, size, 0, tag) :
			fi_tsend(sender.ep, numbers + number, size, NULL, 0, tag, NULL);
}

/* Returns how many sends completed meanwhile. Check's assertions are too slow for this loop. */
static size_t receive_in_order(size_t count, size_t size)
{
	static uint64_t in[SIZE / sizeof(uint64_t)];
	size_t completed = 0;

	for (size_t number = 0; number < count; number++) {
		int turns = 0;

		if (fi_trecv(receiver.ep, in, size, NULL, 0, FLOOD_TAG, 0, NULL))
			ck_abort_msg("cannot post receive %zu", number);
		while (!drain(&receiver) && turns++ < HELD_BACK)
			completed += drain(&sender);
		if (in[0] != number || in[size / 8 - 1] != number + size / 8 - 1)
			ck_abort_msg("message %zu is missing or wrong", number);
	}
	return completed + drain(&sender);
}

TEST(as_many_sends_wait_for_a_busy_receiver_as_the_offer_says, .runs = 2)
{
	size_t size = _i ? SIZE : 8, sent = 0, completed;
	ssize_t result;

	set_up(NULL);
	while (!(result = send_number(sent, size, FLOOD_TAG, false)))
		sent++;
	ASSERT_ERROR(result, FI_EAGAIN);
	completed = drain(&sender);
	ck_assert_uint_eq(sent - completed, sender.info->tx_attr->size);
	/* It would have to overtake them, or wait where a close could lose it. */
	ASSERT_ERROR(send_number(sent, 8, FLOOD_TAG, true), FI_EAGAIN);
	ck_assert_uint_eq(completed + receive_in_order(sent, size), sent);
}

TEST(a_send_that_waits_with_fi_inject_has_its_own_copy)
{
	uint64_t word;
	struct fi_msg_tagged msg = {
		&(struct iovec){ &word, 8 }, NULL, 1, 0, FLOOD_TAG, 0, NULL, 0
	};
	size_t sent = 0;

	set_up(NULL);
	while (!send_number(sent, 8, FLOOD_TAG, true))
		sent++;
	for (int i = 0; i < 3; i++) {
		word = sent++;
		ASSERT_OK(fi_tsendmsg(sender.ep, &msg, FI_INJECT));
	}
	word = 0;
	ck_assert_uint_eq(receive_in_order(sent, 8), 3);
}

TEST(sends_that_wait_fail_when_their_receiver_goes)
{
	set_up(NULL);
	ASSERT_OK(fi_send(sender.ep, numbers, LARGE, NULL, 0, CONTEXT(1)));
	while (!fi_inject(sender.ep, "x", 1, 0))
		;
	ASSERT_OK(fi_send(sender.ep, "x", 1, NULL, 0, CONTEXT(2)));
	expect_nothing(&sender);
	node_close(&receiver);
	expect_failure(&sender, CONTEXT(1), FI_ECONNRESET);
	expect_failure(&sender, CONTEXT(2), FI_ECONNRESET);
}

/* Returns how many messages were accepted, and counts the sends that completed. */
static size_t flood(bool inject, size_t *completed)
{
	size_t sent = 0;

	*completed = 0;
	for (int refusals = 0; refusals < HELD_BACK;) {
		ssize_t result = send_number(sent, SIZE, FLOOD_TAG, inject);

		if ((result && result != -FI_EAGAIN) || sent == MOST_MESSAGES - 1)
			ck_abort_msg("after %zu messages: %s", sent, fi_strerror(-result));
		sent += !result;
		refusals = result ? refusals + 1 : 0;
		drain(&receiver);
		*completed += drain(&sender);
	}
	return sent;
}

static const struct {
	const char *setting;
	size_t bytes;
} limits[] = { { NULL, 32 * MIB }, { "", 32 * MIB }, { " 40 mib\r\n", 40 * MIB }, { "0", 0 } };

TEST(a_flood_is_held_back_at_the_limit, .runs = ARRAY_SIZE(limits))
{
	size_t sent, completed;

	set_up(limits[_i].setting);
	sent = flood(true, &completed);
	ck_assert_uint_ge(sent * (SIZE + RECORD_BYTES), limits[_i].bytes);
	ck_assert_uint_le(sent * SIZE, limits[_i].bytes + 32 * KIB);
	receive_in_order(sent, SIZE);
	ASSERT_OK(send_number(0, SIZE, FLOOD_TAG, true));
}

TEST(a_bad_limit_is_refused)
{
	struct fid_domain *domain;

	node_open(&self, (struct options){ 0 });
	setenv("FI_XRMA_UNEXPECTED_BYTES", "plenty", 1);
	ASSERT_ERROR(fi_domain(self.fabric, self.info, &domain, NULL), FI_EINVAL);
}

static void send_after_an_offer(size_t size, bool inject)
{
	ssize_t result = -FI_EAGAIN;

	for (int tries = 0; tries < HELD_BACK && result == -FI_EAGAIN; tries++) {
		expect_nothing(&receiver);
		result = send_number(7, size, OTHER_TAG, inject);
	}
	ASSERT_OK(result);
}

TEST(a_message_with_a_receive_gets_past_a_flood, .runs = 2)
{
	uint64_t *in = map_anonymous(LARGE);
	struct fi_msg_tagged peek = { .addr = 0, .tag = OTHER_TAG, .context = &peek };
	size_t sent, completed, resident = read_field("RssAnon", "/proc/self/status") * KIB;
	bool inject = _i;

	set_up("1M");
	/* A receive that the flood does not match lifts no limit. */
	ASSERT_OK(fi_trecv(receiver.ep, in, LARGE, NULL, FI_ADDR_UNSPEC, OTHER_TAG, 0, in));
	sent = flood(inject, &completed);
	ck_assert_uint_le(completed * SIZE, MIB + 32 * KIB);
	ck_assert_uint_lt(read_field("RssAnon", "/proc/self/status") * KIB - resident, 12 * MIB);

	/* From another sender, at the first try */
	node_open(&self, (struct options){ 0 });
	ASSERT_OK(fi_tinject(self.ep, numbers + 5, 8, node_meet(&self, &receiver.name), OTHER_TAG));
	expect_success(&receiver, in);
	ck_assert_uint_eq(in[0], 5);

	/* From the one that is held back */
	ASSERT_OK(fi_trecv(receiver.ep, in, LARGE, NULL, 0, OTHER_TAG, 0, in));
	send_after_an_offer(inject ? SIZE : LARGE, inject);
	expect_success(&receiver, in);
	ck_assert_uint_eq(in[0], 7);

	/* And for a program that peeks before it posts */
	ASSERT_OK(fi_trecvmsg(receiver.ep, &peek, FI_PEEK));
	expect_failure(&receiver, &peek, FI_ENOMSG);
	send_after_an_offer(8, inject);
	ASSERT_OK(fi_trecvmsg(receiver.ep, &peek, FI_PEEK | FI_DISCARD));
	ck_assert_uint_eq(expect_success(&receiver, &peek).len, 8);

	completed += receive_in_order(sent, SIZE);
	ck_assert_uint_eq(completed, inject ? 0 : sent + 2);
}

TEST(a_send_that_was_held_back_completes_once_there_is_room)
{
	size_t sent, completed;

	set_up("1M");
	sent = flood(true, &completed);
	ASSERT_OK(fi_tsend(sender.ep, numbers, SIZE, NULL, 0, OTHER_TAG, numbers));
	expect_nothing(&receiver);
	expect_nothing(&sender);
	ck_assert_uint_eq(receive_in_order(sent / 2, SIZE), 1);
}

TEST(remote_data_that_is_not_read_holds_its_writer_back)
{
	struct fi_cq_tagged_entry entry;
	size_t sent = 0, completed = 0;
	uint64_t key;

	set_up("64K");
	key = fi_mr_key(node_register(&receiver, numbers, 8, REMOTE_ACCESS));
	while (sent < MOST_MESSAGES &&
	       !fi_writedata(sender.ep, &sent, 8, NULL, sent, 0, 0, key, NULL)) {
		sent++;
		fi_cq_read(receiver.cq, NULL, 0);
		completed += drain(&sender);
	}
	ck_assert_uint_eq(sent - completed, sender.info->tx_attr->size);
	ck_assert_uint_le(completed * sizeof(entry), 64 * KIB);
	for (size_t number = 0; number < sent; number++) {
		for (int turns = 0; fi_cq_read(receiver.cq, &entry, 1) != 1 && turns < HELD_BACK;
		     turns++)
			completed += drain(&sender);
		if (entry.data != number)
			ck_abort_msg("the data of write %zu is missing", number);
	}
	ck_assert_uint_eq(completed + drain(&sender), sent);
}
