// SPDX-License-Identifier: MIT
/* Atomics on elements that are not aligned to their size. atomics.c checks each operation. */
#include <sys/wait.h>

#include "helpers/helpers.h"

#define ROUNDS 2000

static uint64_t word_at(const char *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static ssize_t add(const uint64_t *operand, uint64_t offset, uint64_t key)
{
	return fi_inject_atomic(self.ep, operand, 1, 0, offset, key, FI_UINT64, FI_SUM);
}

TEST(an_element_can_lie_in_two_pieces_of_a_region)
{
	char *memory = map_anonymous(2 * PAGE);
	struct iovec pieces[] = { { memory + PAGE, 11 }, { memory + 3, 13 } };
	uint64_t operands[] = { 1, 0x0102030405060708, 3 }, old[3];
	char joined[sizeof(operands)];
	struct fid_mr *mr;

	pair_open((struct options){ 0 });
	ASSERT_OK(fi_mr_regv(receiver.domain, pieces, 2, REMOTE_ACCESS, 0, 1, 0, &mr, NULL));
	for (int round = 0; round < 2; round++) {
		ASSERT_OK(fi_fetch_atomic(sender.ep, operands, 3, NULL, old, NULL, 0, 0, 1,
					  FI_UINT64, FI_SUM, old));
		expect_success(&sender, old);
	}
	ck_assert_mem_eq(old, operands, sizeof(old));
	memcpy(joined, pieces[0].iov_base, 11);
	memcpy(joined + 11, pieces[1].iov_base, 13);
	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		ck_assert_uint_eq(word_at(joined + 8 * i), 2 * operands[i]);
	ck_assert(all_bytes_are(memory, 3, 0) && !memory[16] && !memory[PAGE + 11]);
}

TEST(a_bad_misaligned_target_fails_and_frees_the_lock)
{
	char *memory = map_anonymous(2 * PAGE);
	uint64_t one = 1, key;

	node_open(&self, (struct options){ 0 });
	node_meet(&self, &self.name);
	key = fi_mr_key(node_register(&self, memory, 2 * PAGE, REMOTE_ACCESS));
	ASSERT_SYS(mprotect(memory + PAGE, PAGE, PROT_NONE));
	ASSERT_OK(add(&one, 2 * PAGE - 7, key));
	expect_failure(&self, NULL, FI_EACCES);
	ASSERT_OK(add(&one, PAGE + 1, key));
	expect_failure(&self, NULL, FI_EFAULT);
	ASSERT_OK(add(&one, 1, key));
	expect_nothing(&self);
	ck_assert_uint_eq(word_at(memory + 1), 1);
}

/* Each add changes both halves of the word, which lie in different pages. */
#define STEP 0x100000001ULL

static void add_many(uint64_t key)
{
	ssize_t result = 0;

	for (int done = 0; done < ROUNDS && (!result || result == -FI_EAGAIN); done += !result)
		result = add(&(uint64_t){ STEP }, PAGE - 4, key);
	ASSERT_OK(result);
	expect_nothing(&self);
}

TEST(peers_lose_no_update_though_they_come_through_two_domains)
{
	struct remote *peers[] = { remote_start((struct options){ 0 }),
				   remote_start((struct options){ 0 }) };
	char *memory = map_anonymous(2 * PAGE);
	uint64_t keys[ARRAY_SIZE(peers)];

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		node_open(&self, (struct options){ 0 });
		keys[i] = fi_mr_key(node_register(&self, memory, 2 * PAGE, REMOTE_ACCESS));
		remote_meet(peers[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		PEER_BEGIN(peers[i]->process, add_many, keys[i]);
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		peer_result(peers[i]->process);
	ck_assert_uint_eq(word_at(memory + PAGE - 4), ARRAY_SIZE(peers) * ROUNDS * STEP);
}

static void stop_here(int number)
{
	raise(SIGSTOP);
}

/* It reads its operand with the lock held, and faults on it. */
static void stop_in_an_add(uint64_t key)
{
	uint64_t *operand = map_anonymous(PAGE);

	signal(SIGSEGV, stop_here);
	ASSERT_SYS(mprotect(operand, PAGE, PROT_NONE));
	add(operand, 1, key);
}

TEST(a_stopped_initiator_delays_only_its_kind_and_a_dead_one_nobody)
{
	struct remote *remote = remote_open((struct options){ 0 });
	char *memory = map_anonymous(PAGE);
	uint64_t one = 1, key = fi_mr_key(node_register(&self, memory, PAGE, REMOTE_ACCESS));
	fi_addr_t address = node_meet(&self, &self.name);
	int status;

	PEER_BEGIN(remote->process, stop_in_an_add, key);
	ASSERT_SYS(waitpid(remote->process->pid, &status, WUNTRACED));
	ck_assert(WIFSTOPPED(status));
	ASSERT_ERROR(fi_inject_atomic(self.ep, &one, 1, address, 1, key, FI_UINT64, FI_SUM),
		     FI_EAGAIN);
	ASSERT_OK(fi_inject_atomic(self.ep, &one, 1, address, 16, key, FI_UINT64, FI_SUM));
	ck_assert_uint_eq(word_at(memory + 1), 0);
	remote_kill(remote);
	ASSERT_OK(fi_inject_atomic(self.ep, &one, 1, address, 1, key, FI_UINT64, FI_SUM));
	expect_nothing(&self);
	ck_assert(word_at(memory + 1) == 1 && word_at(memory + 16) == 1);
}
