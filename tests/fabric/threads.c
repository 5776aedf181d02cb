// SPDX-License-Identifier: MIT
/* Threads that share a domain */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include "helpers/helpers.h"

#define THREADS 4
#define ROUNDS 300

static void run_threads(void *(*run)(void *number))
{
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++)
		ASSERT_OK(-pthread_create(&threads[i], NULL, run, CONTEXT(i)));
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* Check's assertions write to a file each, which would keep the threads apart. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

static uint64_t sum, key;

/* Any thread may read any completion. Its context is a count of its own thread's. */
static void await_completions(_Atomic int *pending)
{
	while (*pending) {
		struct fi_cq_tagged_entry entry;
		ssize_t result = fi_cq_read(self.cq, &entry, 1);

		REQUIRE(result == 1 || result == -FI_EAGAIN);
		if (result == 1)
			--*(_Atomic int *)entry.op_context;
		else
			sched_yield();
	}
}

static void *transfer(void *number)
{
	uint64_t tag = (uintptr_t)number, one = 1, out[1024] = { 0 }, in[1024];
	_Atomic int pending;

	for (uint64_t round = 0; round < ROUNDS; round++) {
		size_t words = round % 2 ? ARRAY_SIZE(out) : 1;

		out[words - 1] = round << 8 | tag;
		pending = 3;
		REQUIRE(!fi_trecv(self.ep, in, sizeof(in), NULL, 0, tag, 0, &pending));
		REQUIRE(!fi_tsend(self.ep, out, 8 * words, NULL, 0, tag, &pending));
		REQUIRE(!fi_atomic(self.ep, &one, 1, NULL, 0, 0, key, FI_UINT64, FI_SUM, &pending));
		await_completions(&pending);
		REQUIRE(in[words - 1] == out[words - 1]);
	}
	return NULL;
}

TEST(threads_share_an_endpoint_and_its_queue, .runs = 2)
{
	node_open(&self,
		  (struct options){ .threading = FI_THREAD_SAFE,
				    .progress = _i ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL });
	node_meet(&self, &self.name);
	key = fi_mr_key(node_register(&self, &sum, sizeof(sum), REMOTE_ACCESS));
	run_threads(transfer);
	ck_assert_uint_eq(sum, THREADS * ROUNDS);
	expect_nothing(&self);
}

static void *insert_and_register(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct fid_mr *mr;

		for (int i = 0; i < 50; i++)
			REQUIRE(fi_av_insert(self.av, &self.name, 1, NULL, 0, NULL) == 1);
		REQUIRE(!fi_mr_reg(self.domain, &sum, 0, REMOTE_ACCESS, 0, 0, 0, &mr, NULL));
		REQUIRE(!fi_close(&mr->fid));
	}
	return NULL;
}

TEST(control_calls_are_safe_even_if_transfers_are_serialized)
{
	node_open(&self, (struct options){ .threading = FI_THREAD_DOMAIN, .mr_mode = FI_MR_BASIC });
	run_threads(insert_and_register);
	ck_assert_uint_eq(node_meet(&self, &self.name), THREADS * ROUNDS * 50);
	node_close(&self);
}

static struct fid_cntr *turns[THREADS];

static void *take_turns(void *number)
{
	size_t me = (uintptr_t)number;

	for (uint64_t round = 1; round <= 10; round++) {
		ASSERT_OK(fi_cntr_wait(turns[me], round, LONG_WAIT_MS));
		/* Long enough for the others to fall asleep */
		sleep_ms(5);
		ASSERT_OK(fi_cntr_add(turns[(me + 1) % THREADS], 1));
	}
	return NULL;
}

TEST(threads_that_sleep_in_one_domain_wake_each_other)
{
	node_open(&self, (struct options){ .threading = FI_THREAD_SAFE });
	for (size_t i = 0; i < THREADS; i++)
		turns[i] = node_cntr_open(&self, FI_WAIT_UNSPEC);
	ASSERT_OK(fi_cntr_set(turns[0], 1));
	run_threads(take_turns);
	ck_assert_uint_eq(fi_cntr_read(turns[0]), 11);
}

TEST(a_domain_that_takes_no_locks_can_still_wait)
{
	/* FI_PROGRESS_CONTROL_UNIFIED, of later releases */
	struct options options = { .threading = FI_THREAD_DOMAIN,
				   .control_progress = FI_PROGRESS_MANUAL + 1 };
	struct remote *remote = remote_open(options);

	PEER_BEGIN(remote->process, receive_pattern, LARGE, 1);
	sleep_ms(100);
	send_pattern(LARGE, 1);
	expect_success(&self, CONTEXT(1));
	peer_result(remote->process);
}

static ssize_t linger(void *cookie, const char *text, size_t size)
{
	sleep_ms(700);
	return size;
}

TEST(a_process_can_exit_under_its_progress_thread)
{
	pid_t child;

	ASSERT_SYS(child = fork());
	if (!child) {
		node_open(&self, (struct options){ .progress = FI_PROGRESS_AUTO });
		/* Streams are flushed after libfabric's destructor, so the thread wakes after it. */
		fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){ .write = linger }));
		exit(0);
	}
	reap_success(child);
}
