// SPDX-License-Identifier: MIT
/*
 * Blocking calls, descriptors to poll, and automatic progress. A blocking call also wakes by itself
 * now and then, so it is the tests with a descriptor that show each event to wake a sleeper.
 */
#include <poll.h>
#include <pthread.h>

#include "helpers/helpers.h"

static const struct options with_descriptor = { .cq.wait_obj = FI_WAIT_FD };

/* Returns the descriptor, once it is safe to sleep on it. */
static int arm(struct fid_fabric *fabric, struct fid *fid)
{
	int fd;

	ASSERT_OK(fi_control(fid, FI_GETWAIT, &fd));
	AWAIT(!fi_trywait(fabric, &fid, 1));
	ck_assert_int_eq(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0), 0);
	return fd;
}

static void expect_readable(int fd)
{
	ck_assert_int_eq(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, LONG_WAIT_MS), 1);
}

static void write_word(uint64_t key)
{
	ASSERT_OK(fi_inject_write(self.ep, &key, 8, 0, 0, key));
}

/* Of remote writes to a new region */
static struct fid_cntr *open_write_counter(enum fi_wait_obj wait_obj, uint64_t *key)
{
	struct fid_mr *mr = node_register(&self, map_anonymous(PAGE), PAGE, REMOTE_ACCESS);
	struct fid_cntr *cntr = node_cntr_open(&self, wait_obj);

	ASSERT_OK(fi_mr_bind(mr, &cntr->fid, FI_REMOTE_WRITE));
	*key = fi_mr_key(mr);
	return cntr;
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

TEST(a_wait_times_out_and_sleeps_meanwhile)
{
	struct fi_cq_tagged_entry entry;
	struct fid_cntr *cntr;
	struct fid_eq *eq;
	double start, cpu;
	uint32_t event;

	node_open(&self, (struct options){ 0 });
	cntr = node_cntr_open(&self, FI_WAIT_UNSPEC);
	eq = node_eq_open(&self);
	ASSERT_ERROR(fi_cq_sread(self.cq, &entry, 1, NULL, 20), FI_EAGAIN);
	start = seconds_now();
	cpu = cpu_seconds();
	ASSERT_ERROR(fi_cq_sread(self.cq, &entry, 1, NULL, 500), FI_EAGAIN);
	ASSERT_ERROR(fi_cntr_wait(cntr, 1, 500), FI_ETIMEDOUT);
	ASSERT_ERROR(fi_eq_sread(eq, &event, &entry, sizeof(entry), 500, 0), FI_EAGAIN);
	ck_assert_double_ge(seconds_now() - start, 1.5);
	ck_assert_double_lt(cpu_seconds() - cpu, 0.4);
}

TEST(a_message_and_its_answer_wake_a_queues_descriptor)
{
	struct remote *remote = remote_open(with_descriptor);
	struct fid *fid = &self.cq->fid;
	char buffer[SMALL];
	int fd;

	for (int round = 0; round < 3; round++) {
		ASSERT_OK(fi_trecv(self.ep, buffer, SMALL, NULL, FI_ADDR_UNSPEC, 1, 0, buffer));
		fd = arm(self.fabric, fid);
		PEER_CALL(remote->process, send_pattern, SMALL, 1);
		expect_readable(fd);
		ASSERT_ERROR(fi_trywait(self.fabric, &fid, 1), FI_EAGAIN);
		expect_success(&self, buffer);
		PEER_CALL(remote->process, expect_one_success, CONTEXT(1));
	}
	send_pattern(LARGE, 2);
	fd = arm(self.fabric, fid);
	PEER_CALL(remote->process, receive_pattern, LARGE, 2);
	expect_readable(fd);
	expect_success(&self, CONTEXT(2));
}

TEST(a_death_wakes_a_queues_descriptor)
{
	struct remote *remote = remote_open(with_descriptor);
	int fd;

	send_pattern(LARGE, 1);
	fd = arm(self.fabric, &self.cq->fid);
	peer_kill(remote->process);
	expect_readable(fd);
	expect_failure(&self, CONTEXT(1), FI_ECONNRESET);
	arm(self.fabric, &self.cq->fid);
}

TEST(a_remote_write_wakes_a_counters_descriptor)
{
	struct remote *remote = remote_open((struct options){ 0 });
	uint64_t key;
	struct fid_cntr *cntr = open_write_counter(FI_WAIT_FD, &key);

	for (uint64_t count = 1; count <= 3; count++) {
		int fd = arm(self.fabric, &cntr->fid);

		PEER_CALL(remote->process, write_word, key);
		expect_readable(fd);
		ck_assert_uint_eq(fi_cntr_read(cntr), count);
	}
}

TEST(an_event_wakes_an_event_queues_descriptor)
{
	struct fid_eq *eq;
	int fd;

	node_open(&self, (struct options){ 0 });
	eq = node_eq_open(&self);
	ASSERT_OK(fi_domain_bind(self.domain, &eq->fid, FI_REG_MR));
	fd = arm(self.fabric, &eq->fid);
	node_register(&self, &self, 8, REMOTE_ACCESS);
	expect_readable(fd);
}

TEST(sleepers_that_never_answer_do_not_mute_the_sender)
{
	struct node sleepers[12];

	/* So that the unread wake-ups of a few peers fill a socket's buffer */
	change_setting("/proc/sys/net/core/wmem_default", "4608");
	node_open(&self, (struct options){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++) {
		int fd;

		node_open(&sleepers[i], with_descriptor);
		fd = arm(sleepers[i].fabric, &sleepers[i].cq->fid);
		ASSERT_OK(fi_inject(self.ep, "x", 1, node_meet(&self, &sleepers[i].name)));
		expect_readable(fd);
	}
}

static void write_slowly(uint64_t key, int count)
{
	while (count--) {
		sleep_ms(50);
		write_word(key);
	}
}

TEST(a_counter_wait_ends_at_its_threshold)
{
	struct remote *remote = remote_open((struct options){ 0 });
	uint64_t key;
	struct fid_cntr *cntr = open_write_counter(FI_WAIT_UNSPEC, &key);

	PEER_BEGIN(remote->process, write_slowly, key, 3);
	ASSERT_OK(fi_cntr_wait(cntr, 3, -1));
	ck_assert_uint_eq(fi_cntr_read(cntr), 3);
}

TEST(a_counter_wait_ends_at_an_error)
{
	struct fid_cntr *cntr;

	node_open(&self, (struct options){ .disabled = true });
	cntr = node_cntr_open(&self, FI_WAIT_UNSPEC);
	ASSERT_OK(fi_ep_bind(self.ep, &cntr->fid, FI_WRITE));
	ASSERT_OK(fi_enable(self.ep));
	node_meet(&self, &self.name);
	write_word(1);
	ASSERT_ERROR(fi_cntr_wait(cntr, 1, LONG_WAIT_MS), FI_EAVAIL);
	ck_assert_uint_eq(fi_cntr_readerr(cntr), 1);
}

static void send_slowly(int count)
{
	while (count--) {
		sleep_ms(50);
		send_pattern(1, 1);
	}
}

TEST(a_queue_wait_ends_at_its_threshold)
{
	struct remote *remote =
		remote_open((struct options){ .cq.wait_cond = FI_CQ_COND_THRESHOLD });
	struct fi_cq_tagged_entry entries[4];
	char byte;

	for (int i = 0; i < 3; i++)
		ASSERT_OK(fi_trecv(self.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, 1, 0, NULL));
	PEER_BEGIN(remote->process, send_slowly, 3);
	ck_assert_int_eq(fi_cq_sread(self.cq, entries, 4, (void *)3, -1), 3);
}

static void *signal_soon(void *cq)
{
	sleep_ms(100);
	ASSERT_OK(fi_cq_signal(cq));
	return NULL;
}

TEST(fi_cq_signal_ends_a_queue_wait)
{
	struct fi_cq_tagged_entry entry;
	pthread_t thread;

	node_open(&self, (struct options){ 0 });
	ASSERT_OK(-pthread_create(&thread, NULL, signal_soon, self.cq));
	ASSERT_ERROR(fi_cq_sread(self.cq, &entry, 1, NULL, -1), FI_EAGAIN);
	pthread_join(thread, NULL);
}

static void do_nothing(int number)
{
}

static void *wait_for_a_completion(void *unused)
{
	struct fi_cq_tagged_entry entry;

	ASSERT_ERROR(fi_cq_sread(self.cq, &entry, 1, NULL, -1), FI_EAGAIN);
	return NULL;
}

static void *wait_for_an_event(void *eq)
{
	struct fi_eq_entry entry;
	uint32_t event;

	ASSERT_ERROR(fi_eq_sread(eq, &event, &entry, sizeof(entry), -1, 0), FI_EAGAIN);
	return NULL;
}

/* A signal that comes before the thread is in its call is no use, so this repeats it. */
static bool interrupts(pthread_t thread)
{
	pthread_kill(thread, SIGUSR1);
	sleep_ms(20);
	return !pthread_tryjoin_np(thread, NULL);
}

TEST(a_signal_ends_a_wait_of_its_thread_alone)
{
	pthread_t threads[3];

	signal(SIGUSR1, do_nothing);
	node_open(&self, (struct options){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		ASSERT_OK(-pthread_create(&threads[i], NULL,
					  i ? wait_for_a_completion : wait_for_an_event,
					  i ? NULL : node_eq_open(&self)));
		sleep_ms(100);
	}
	/* The last one sleeps behind the one before it, and in another way. */
	for (size_t i = ARRAY_SIZE(threads); i--;) {
		ck_assert_int_eq(pthread_tryjoin_np(threads[i], NULL), EBUSY);
		AWAIT(interrupts(threads[i]));
	}
}

TEST(room_at_a_receiver_wakes_a_senders_descriptor)
{
	struct fi_cq_tagged_entry entry;
	int fd;

	pair_open(with_descriptor);
	while (!fi_inject(sender.ep, "x", 1, 0))
		;
	ASSERT_OK(fi_send(sender.ep, "x", 1, NULL, 0, &entry));
	fd = arm(sender.fabric, &sender.cq->fid);
	expect_nothing(&receiver);
	expect_readable(fd);
	expect_success(&sender, &entry);
}

TEST(automatic_progress_receives_without_a_call)
{
	struct remote *remote = remote_open((struct options){ .progress = FI_PROGRESS_AUTO });
	char *buffer = map_anonymous(LARGE);

	ASSERT_OK(fi_trecv(self.ep, buffer, LARGE, NULL, FI_ADDR_UNSPEC, 1, 0, buffer));
	PEER_CALL(remote->process, send_pattern, LARGE, 1);
	PEER_CALL(remote->process, expect_one_success, CONTEXT(1));
	ck_assert(pattern_matches(buffer, LARGE, 1));
}
