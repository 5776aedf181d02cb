// SPDX-License-Identifier: MIT
/* Which path an operation takes. Only the local one reaches a peer that is stopped. */
#include "linked.h"

static struct remote *open_exposed(struct options options)
{
	struct remote *remote = remote_open(options);

	remote_expose(remote, PAGE, REMOTE_ACCESS);
	return remote;
}

#define COMPLETE(call) (ASSERT_OK(RETRY(call)), expect_success(&self, NULL))

/* Leaves 111 in word 0. */
static void use_each_form(struct remote *remote, fi_addr_t peer)
{
	uint64_t value = 100, one = 1, ten = 10, old = 0;
	struct iovec iov = { &value, sizeof(value) };
	struct fi_rma_iov range = { remote->base, sizeof(value), remote->key };
	struct fi_msg_rma rma = { &iov, NULL, 1, peer, &range, 1, NULL, 0 };
	struct fi_ioc operand = { &ten, 1 }, result = { &old, 1 };
	struct fi_rma_ioc element = { remote->base, 1, remote->key };
	struct fi_msg_atomic atomic = { &operand, NULL,	     1,	     peer, &element,
					1,	  FI_UINT64, FI_SUM, NULL, 0 };

	COMPLETE(fi_writemsg(self.ep, &rma, FI_DELIVERY_COMPLETE | FI_MORE));
	COMPLETE(fi_atomic(self.ep, &one, 1, NULL, peer, WORD(remote, 0), FI_UINT64, FI_SUM, NULL));
	COMPLETE(fi_fetch_atomicmsg(self.ep, &atomic, &result, NULL, 1, 0));
	ck_assert_uint_eq(old, 101);
	COMPLETE(fi_readv(self.ep, &iov, NULL, 1, peer, WORD(remote, 0), NULL));
	ck_assert_uint_eq(value, 111);
}

TEST(a_neighbour_is_reached_one_sidedly)
{
	struct remote *remote = open_exposed(LINKED());

	remote_stop(remote);
	use_each_form(remote, 0);
	remote_continue(remote);
	ck_assert_uint_eq(remote_word(remote, 0), 111);
	PEER_CALL(remote->process, close_fid, &remote->mr->fid);
	ASSERT_OK(fi_write(self.ep, "x", 1, NULL, 0, WORD(remote, 0), CONTEXT(1)));
	expect_failure(&self, CONTEXT(1), FI_EKEYREJECTED);
	node_close(&self);
}

static void change_user(void)
{
	become_user(USER_ALICE, USER_ALICE);
}

static void (*const obstacles[])(void) = { lose_the_device, change_user };

TEST(a_neighbour_out_of_reach_goes_by_the_network, .runs = ARRAY_SIZE(obstacles))
{
	uint64_t attaches = node_counter(XRMA_COUNTER_ATTACHES);
	struct remote *remote = remote_start(LINKED());

	obstacles[_i]();
	node_open(&self, LINKED());
	remote_meet(remote);
	remote_expose(remote, PAGE, REMOTE_ACCESS);
	use_each_form(remote, 0);
	ck_assert_uint_eq(remote_word(remote, 0), 111);
	ck_assert_uint_eq(node_counter(XRMA_COUNTER_ATTACHES), attaches);
	node_close(&self);
}

/* Returns whether the addition was over while its target was stopped. */
static bool adds_locally(struct remote *remote, size_t offset, enum fi_datatype type, void *value)
{
	struct fi_cq_tagged_entry entry;
	uint64_t old[2];
	bool local;

	remote_stop(remote);
	ASSERT_OK(RETRY(fi_fetch_atomic(self.ep, value, 1, NULL, old, NULL, 0,
					remote->base + offset, remote->key, type, FI_SUM, NULL)));
	local = fi_cq_read(self.cq, &entry, 1) == 1;
	remote_continue(remote);
	if (!local)
		expect_success(&self, NULL);
	return local;
}

static void connect_network(struct remote *remote)
{
	ASSERT_OK(RETRY(fi_tsend(self.ep, map_pattern(SMALL, 1), SMALL, NULL, 0, 1, NULL)));
	PEER_CALL(remote->process, receive_pattern, SMALL, 1);
	expect_success(&self, NULL);
}

/* A caller that hints no capabilities is promised the order of atomics. */
TEST(atomics_that_no_instruction_does_go_by_the_network, .runs = 2, .tags = "once")
{
	struct remote *remote = open_exposed(LINKED(.caps = _i ? 0 : FI_TAGGED | FI_ATOMIC));
	bool ordered = self.info->tx_attr->msg_order & FI_ORDER_ATOMIC_WAW;
	uint64_t before = remote_word(remote, 8), one = 1;
	float complex_one[2] = { 1, 0 };

	ck_assert_int_eq(ordered, _i);
	connect_network(remote);
	ck_assert(adds_locally(remote, 0, FI_UINT64, &one));
	ck_assert(!adds_locally(remote, 32, FI_FLOAT_COMPLEX, complex_one));
	ck_assert(!adds_locally(remote, 65, FI_UINT32, &one));
	ck_assert_uint_eq(remote_word(remote, 8), before + 0x100);
	ck_assert_int_eq(adds_locally(remote, 0, FI_UINT64, &one), !ordered);
}

/* rxd also has FI_RMA_EVENT, so the target's counter must see both paths. */
TEST(over_another_provider_than_rxm_only_rma_is_local, .tags = "once")
{
	uint64_t attaches = node_counter(XRMA_COUNTER_ATTACHES), words[2] = { 0 }, one = 1, key;
	struct fid_cntr *arrived;

	setenv("FI_XRMA_NETWORK", "udp;ofi_rxd", 1);
	node_open(&self,
		  (struct options){ .caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT, .disabled = true });
	arrived = node_cntr_open(&self, FI_WAIT_UNSPEC);
	ASSERT_OK(fi_ep_bind(self.ep, &arrived->fid, FI_REMOTE_WRITE));
	ASSERT_OK(fi_enable(self.ep));
	node_meet(&self, &self.name);
	key = fi_mr_key(node_register(&self, words, sizeof(words), REMOTE_ACCESS));
	COMPLETE(fi_atomic(self.ep, &one, 1, NULL, 0, 0, key, FI_UINT64, FI_SUM, NULL));
	ck_assert_uint_eq(node_counter(XRMA_COUNTER_ATTACHES), attaches);
	COMPLETE(fi_write(self.ep, &one, sizeof(one), NULL, 0, sizeof(one), key, NULL));
	ck_assert_uint_gt(node_counter(XRMA_COUNTER_ATTACHES), attaches);
	ASSERT_OK(fi_cntr_wait(arrived, 2, LONG_WAIT_MS));
	ck_assert(words[0] == 1 && words[1] == 1);
}

/* Without atomics, rxm lets the cache of verbs give both regions one key. */
TEST(two_regions_over_the_same_memory)
{
	char *memory = map_anonymous(PAGE);
	struct fid_mr *first, *second;
	uint64_t base, closed_key;

	node_open(&self, LINKED(.caps = FI_RMA));
	node_meet(&self, &self.name);
	base = self.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)memory : 0;
	first = node_register(&self, memory, PAGE, REMOTE_ACCESS);
	second = node_register(&self, memory, PAGE, REMOTE_ACCESS);
	closed_key = fi_mr_key(first);
	close_fid(&first->fid);
	COMPLETE(fi_write(self.ep, "a", 1, NULL, 0, base, fi_mr_key(second), NULL));
	ASSERT_OK(fi_write(self.ep, "b", 1, NULL, 0, base, closed_key, CONTEXT(1)));
	expect_failure(&self, CONTEXT(1), FI_EKEYREJECTED);
	ck_assert_int_eq(*memory, 'a');
}

TEST(addresses_in_a_batch_and_again)
{
	struct remote *remote = open_exposed(LINKED());
	char batch[3 * sizeof(struct name)] = "", text[256];
	size_t length = 0, size = sizeof(text);
	struct name found;
	fi_addr_t peers[3];
	int errors[3];

	ASSERT_ERROR(fi_getname(&self.ep->fid, NULL, &length), FI_ETOOSMALL);
	memcpy(batch, &self.name, length);
	memcpy(batch + length, &remote->name, length);
	ck_assert_int_eq(fi_av_insert(self.av, batch, 3, peers, FI_SYNC_ERR, errors), 2);
	ck_assert(!errors[0] && !errors[1] && errors[2] == FI_EINVAL);
	ck_assert(peers[0] == 1 && peers[2] == FI_ADDR_NOTAVAIL);
	ck_assert_ptr_nonnull(strstr(fi_av_straddr(self.av, batch, text, &size), "+fi_sockaddr"));
	size = sizeof(found);
	ASSERT_OK(fi_av_lookup(self.av, 0, &found, &size));
	ck_assert(size == length && !memcmp(&found, &remote->name, length));

	ASSERT_OK(fi_av_remove(self.av, peers, 2, 0));
	ASSERT_ERROR(fi_av_remove(self.av, peers, 1, 0), FI_EINVAL);
	remote_stop(remote);
	use_each_form(remote, 0);
}

TEST(a_killed_neighbour_fails_both_paths)
{
	struct remote *remote = open_exposed(LINKED());

	remote_kill(remote);
	ASSERT_OK(fi_write(self.ep, "x", 1, NULL, 0, WORD(remote, 0), CONTEXT(1)));
	expect_failure(&self, CONTEXT(1), FI_ECONNRESET);
	ASSERT_ERROR(RETRY(fi_tinject(self.ep, "x", 1, 0, 1)), FI_ECONNRESET);
}

static void make_progress(void)
{
	fi_cq_read(self.cq, NULL, 0);
}

/* It makes no progress for longer than it takes to ask whether it lives. */
TEST(a_busy_peer_is_not_taken_for_dead)
{
	struct remote *remote = remote_open((struct options){ .mr_mode = KEYED_BY_PROVIDER });
	double start = seconds_now();
	ssize_t ret;

	while (seconds_now() < start + 3) {
		ASSERT_ERROR(fi_tinject(self.ep, "x", 1, 0, 1), FI_EAGAIN);
		sleep_ms(10);
	}
	while ((ret = fi_tinject(self.ep, "x", 1, 0, 1)) == -FI_EAGAIN)
		PEER_CALL(remote->process, make_progress);
	ASSERT_OK(ret);
}
