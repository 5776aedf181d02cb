// SPDX-License-Identifier: MIT
/* Peers that die, close their endpoint or take their memory away. A SIGBUS would fail the test. */
#include <dirent.h>

#include "helpers/helpers.h"

static void close_endpoint(void)
{
	close_fid(&self.ep->fid);
}

static void end(struct remote *remote, bool by_closing)
{
	if (by_closing)
		PEER_CALL(remote->process, close_endpoint);
	else
		remote_kill(remote);
}

static void everything_fails(const struct remote *remote)
{
	uint64_t word = 0;

	ASSERT_OK(fi_write(self.ep, &word, 8, NULL, 0, 0, remote->key, CONTEXT(1)));
	ASSERT_OK(fi_read(self.ep, &word, 8, NULL, 0, 0, remote->key, CONTEXT(2)));
	ASSERT_OK(fi_atomic(self.ep, &word, 1, NULL, 0, 0, remote->key, FI_UINT64, FI_SUM,
			    CONTEXT(3)));
	send_pattern(SMALL, 4);
	send_pattern(LARGE, 5);
	ASSERT_OK(fi_recv(self.ep, &word, 8, NULL, 0, CONTEXT(6)));
	for (int i = 1; i <= 6; i++)
		expect_failure(&self, CONTEXT(i), FI_ECONNRESET);
}

TEST(operations_on_a_peer_that_is_gone_fail, .runs = 4)
{
	struct remote *remote = remote_open((struct options){ 0 });

	remote_expose(remote, PAGE, REMOTE_ACCESS);
	if (_i & 2) {
		ASSERT_OK(fi_inject_write(self.ep, "x", 1, 0, 0, remote->key));
		ASSERT_OK(fi_inject(self.ep, "x", 1, 0));
	}
	end(remote, _i & 1);
	everything_fails(remote);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PERMITS), 0);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_ATTACHMENTS), 0);
}

TEST(an_inject_to_a_peer_that_is_gone_is_counted_and_has_no_entry, .runs = 2)
{
	struct remote *remote = remote_open((struct options){ 0 });
	struct fid_cntr *cntr = node_cntr_open(&self, FI_WAIT_NONE);
	uint64_t word = 0;

	ASSERT_OK(fi_ep_bind(self.ep, &cntr->fid, FI_SEND | FI_WRITE));
	remote_expose(remote, PAGE, REMOTE_ACCESS);
	/* The program's own mistake is still reported. */
	ASSERT_OK(fi_inject_write(self.ep, &word, 8, 0, PAGE, remote->key));
	expect_failure(&self, NULL, FI_EACCES);
	end(remote, _i);
	ASSERT_OK(fi_inject(self.ep, &word, 8, 0));
	ASSERT_OK(fi_injectdata(self.ep, &word, 8, 1, 0));
	ASSERT_OK(fi_tinject(self.ep, &word, 8, 0, 1));
	ASSERT_OK(fi_tinjectdata(self.ep, &word, 8, 1, 0, 1));
	ASSERT_OK(fi_inject_write(self.ep, &word, 8, 0, 0, remote->key));
	ASSERT_OK(fi_inject_writedata(self.ep, &word, 8, 1, 0, 0, remote->key));
	ASSERT_OK(fi_inject_atomic(self.ep, &word, 1, 0, 0, remote->key, FI_UINT64, FI_SUM));
	expect_nothing(&self);
	ck_assert_uint_eq(fi_cntr_readerr(cntr), 8);
}

TEST(a_peek_at_a_peer_that_is_gone_finds_its_messages_and_then_none, .runs = 2)
{
	struct remote *remote = remote_open((struct options){ 0 });
	struct fi_msg_tagged peek = { .addr = 0, .tag = 1, .context = &peek };

	PEER_CALL(remote->process, send_pattern, SMALL, 1);
	end(remote, _i);
	ASSERT_OK(fi_trecvmsg(self.ep, &peek, FI_PEEK));
	ck_assert_uint_eq(expect_success(&self, &peek).len, SMALL);
	receive_pattern(SMALL, 1);
	ASSERT_OK(fi_trecvmsg(self.ep, &peek, FI_PEEK));
	expect_failure(&self, &peek, FI_ENOMSG);
}

static void die_soon(void)
{
	sleep_ms(200);
	raise(SIGKILL);
}

TEST(a_wait_for_a_peer_ends_when_it_dies)
{
	struct remote *remote = remote_open((struct options){ 0 });
	char byte;

	ASSERT_OK(fi_recv(self.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, CONTEXT(3)));
	ASSERT_OK(fi_recv(self.ep, &byte, 1, NULL, 0, CONTEXT(2)));
	send_pattern(LARGE, 1);
	PEER_BEGIN(remote->process, die_soon);
	expect_failure(&self, CONTEXT(1), FI_ECONNRESET);
	expect_failure(&self, CONTEXT(2), FI_ECONNRESET);
	/* Anyone else could still match the third. */
	ASSERT_OK(fi_inject(self.ep, "x", 1, node_meet(&self, &self.name)));
	expect_success(&self, CONTEXT(3));
}

TEST(a_full_inbox_does_not_stay_full_for_a_dead_receiver)
{
	struct remote *remote = remote_open((struct options){ 0 });

	while (!fi_inject(self.ep, "x", 1, 0))
		;
	remote_kill(remote);
	send_pattern(SMALL, 1);
	expect_failure(&self, CONTEXT(1), FI_ECONNRESET);
}

TEST(a_small_message_outlives_its_sender_and_a_large_one_fails, .runs = 2)
{
	struct remote *remote = remote_open((struct options){ 0 });
	char *buffer = map_anonymous(LARGE);

	PEER_CALL(remote->process, send_pattern, LARGE, 1);
	PEER_CALL(remote->process, send_pattern, SMALL, 2);
	if (_i)
		expect_nothing(&self);
	remote_kill(remote);
	ASSERT_OK(fi_trecv(self.ep, buffer, LARGE, NULL, 0, 2, 0, CONTEXT(2)));
	expect_success(&self, CONTEXT(2));
	ck_assert(pattern_matches(buffer, SMALL, 2));
	ASSERT_OK(fi_trecv(self.ep, buffer, LARGE, NULL, FI_ADDR_UNSPEC, 1, 0, CONTEXT(1)));
	expect_failure(&self, CONTEXT(1), FI_ECONNRESET);
}

TEST(a_send_that_was_received_succeeds_though_its_receiver_died)
{
	struct remote *remote = remote_open((struct options){ 0 });

	send_pattern(LARGE, 1);
	PEER_CALL(remote->process, receive_pattern, LARGE, 1);
	remote_kill(remote);
	expect_success(&self, CONTEXT(1));
}

/* The copy faults on a page in the middle of our buffer, and the handler kills the peer. */
static struct {
	struct remote *victim;
	char *page;
	volatile bool sprung;
} trap;

static void spring(int number)
{
	remote_kill(trap.victim);
	mprotect(trap.page, PAGE, PROT_READ | PROT_WRITE);
	trap.sprung = true;
	signal(number, SIG_DFL);
}

static char *buffer_with_a_trap(struct remote *remote)
{
	char *buffer = map_anonymous(MIB);

	trap.victim = remote;
	trap.page = buffer + MIB / 2;
	signal(SIGSEGV, spring);
	ASSERT_SYS(mprotect(trap.page, PAGE, PROT_NONE));
	return buffer;
}

TEST(a_target_dies_in_the_middle_of_an_access, .runs = 3)
{
	struct remote *remote = remote_open((struct options){ 0 });
	char *buffer = buffer_with_a_trap(remote);

	remote_expose(remote, MIB, REMOTE_ACCESS);
	if (_i == 0)
		ASSERT_OK(fi_write(self.ep, buffer, MIB, NULL, 0, 0, remote->key, buffer));
	else if (_i == 1)
		ASSERT_OK(fi_read(self.ep, buffer, MIB, NULL, 0, 0, remote->key, buffer));
	else
		ASSERT_OK(fi_atomic(self.ep, buffer, MIB / 8, NULL, 0, 0, remote->key, FI_UINT64,
				    FI_MAX, buffer));
	ck_assert(trap.sprung);
	expect_failure(&self, buffer, FI_ECONNRESET);
	everything_fails(remote);
}

static void send_twice(void)
{
	char *buffer = map_pattern(MIB, 1);

	for (int i = 0; i < 2; i++)
		ASSERT_OK(fi_tsend(self.ep, buffer, MIB, NULL, 0, 1, NULL));
}

TEST(a_sender_dies_in_the_middle_of_a_message)
{
	struct remote *remote = remote_open((struct options){ 0 });
	char *buffer = buffer_with_a_trap(remote);

	/* The second time, its buffer is read through a mapping. */
	PEER_CALL(remote->process, send_twice);
	receive_pattern(MIB, 1);
	ASSERT_OK(fi_trecv(self.ep, buffer, MIB, NULL, FI_ADDR_UNSPEC, 1, 0, buffer));
	expect_failure(&self, buffer, FI_ECONNRESET);
	ck_assert(trap.sprung);
}

static void flood(void)
{
	char *buffer = map_pattern(LARGE, 1);
	struct fi_cq_tagged_entry entries[16];

	for (size_t i = 0;; i++) {
		fi_tsend(self.ep, buffer, i % 4 ? SMALL : LARGE, NULL, 0, 1, NULL);
		fi_cq_read(self.cq, entries, ARRAY_SIZE(entries));
	}
}

/* Gives false once the receive has failed. */
static bool receives_a_whole_message(char *buffer, fi_addr_t source)
{
	struct fi_cq_tagged_entry entry;

	memset(buffer, 0, LARGE);
	ASSERT_OK(fi_trecv(self.ep, buffer, LARGE, NULL, source, 1, 0, buffer));
	if (fi_cq_sread(self.cq, &entry, 1, NULL, LONG_WAIT_MS) != 1) {
		expect_failure(&self, buffer, FI_ECONNRESET);
		return false;
	}
	ck_assert((entry.len == SMALL || entry.len == LARGE) &&
		  pattern_matches(buffer, entry.len, 1));
	return true;
}

TEST(senders_that_are_killed_at_any_moment_leave_only_whole_messages)
{
	struct remote *remotes[5];
	char *buffer = map_anonymous(LARGE);

	for (size_t i = 0; i < ARRAY_SIZE(remotes); i++)
		remotes[i] = remote_start((struct options){ 0 });
	node_open(&self, (struct options){ 0 });
	/* Each takes over the cells of the one before. */
	for (size_t i = 0; i < ARRAY_SIZE(remotes); i++) {
		fi_addr_t source = remote_meet(remotes[i]);

		PEER_BEGIN(remotes[i]->process, flood);
		for (size_t count = 0; count <= 3 * i; count++)
			ck_assert(receives_a_whole_message(buffer, source));
		ASSERT_SYS(kill(remotes[i]->process->pid, SIGKILL));
		while (receives_a_whole_message(buffer, source))
			;
		peer_kill(remotes[i]->process);
	}
}

TEST(one_peers_death_leaves_the_others_alone)
{
	struct remote *doomed = remote_start((struct options){ 0 });
	struct remote *remote = remote_open((struct options){ 0 });

	remote_expose(remote, PAGE, REMOTE_ACCESS);
	ASSERT_OK(fi_inject(self.ep, "x", 1, remote_meet(doomed)));
	ASSERT_OK(fi_inject_write(self.ep, &(uint64_t){ 1 }, 8, 0, 0, remote->key));
	send_pattern(LARGE, 1);
	remote_kill(doomed);
	ASSERT_OK(fi_inject_write(self.ep, &(uint64_t){ 2 }, 8, 0, 0, remote->key));
	ck_assert_uint_eq(remote_word(remote, 0), 2);
	PEER_CALL(remote->process, receive_pattern, LARGE, 1);
	expect_success(&self, CONTEXT(1));
}

TEST(memory_that_is_unmapped_under_a_region_fails_only_its_own_accesses)
{
	struct remote *remote = remote_open((struct options){ 0 });

	remote_expose(remote, 2 * PAGE, REMOTE_ACCESS);
	ASSERT_OK(fi_inject_write(self.ep, "x", 1, 0, PAGE, remote->key));
	ASSERT_OK(PEER_CALL(remote->process, munmap, remote->memory + PAGE, PAGE));
	ASSERT_OK(fi_write(self.ep, "x", 1, NULL, 0, PAGE, remote->key, CONTEXT(1)));
	expect_failure(&self, CONTEXT(1), FI_EFAULT);
	ASSERT_OK(fi_write(self.ep, &(uint64_t){ 42 }, 8, NULL, 0, 0, remote->key, CONTEXT(2)));
	expect_success(&self, CONTEXT(2));
	ck_assert_uint_eq(remote_word(remote, 0), 42);
}

TEST(a_send_from_unmapped_memory_fails_on_both_sides)
{
	char *in = map_anonymous(LARGE), *out = map_anonymous(LARGE);

	pair_open((struct options){ 0 });
	ASSERT_SYS(mprotect(out + PAGE, PAGE, PROT_NONE));
	for (int round = 0; round < 2; round++) {
		ASSERT_OK(fi_send(sender.ep, out, LARGE, NULL, 0, out));
		ASSERT_OK(fi_recv(receiver.ep, in, LARGE, NULL, FI_ADDR_UNSPEC, in));
		expect_failure(&receiver, in, FI_EFAULT);
		expect_failure(&sender, out, FI_EFAULT);
	}
}

static int files_in_dev_shm(void)
{
	struct dirent **names;

	return scandir("/dev/shm", &names, NULL, NULL);
}

TEST(nothing_is_ever_in_dev_shm)
{
	int before = files_in_dev_shm();
	struct remote *remote = remote_open((struct options){ 0 });

	ck_assert_int_ge(before, 0);
	send_pattern(LARGE, 1);
	PEER_CALL(remote->process, receive_pattern, LARGE, 1);
	ck_assert_int_eq(files_in_dev_shm(), before);
	remote_kill(remote);
	ck_assert_int_eq(files_in_dev_shm(), before);
}
