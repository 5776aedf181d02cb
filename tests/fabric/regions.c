// SPDX-License-Identifier: MIT
/* Memory regions: their modes, the checks on remote access, and what they report */
#include "helpers/helpers.h"

static const int modes[] = { FI_MR_BASIC, FI_MR_SCALABLE, FI_MR_VIRT_ADDR, FI_MR_PROV_KEY };

static void write_succeeds(struct node *from, uint64_t address, uint64_t key)
{
	ASSERT_OK(fi_write(from->ep, "12345678", 8, NULL, 0, address, key, CONTEXT(1)));
	expect_success(from, CONTEXT(1));
}

TEST(addresses_and_keys_follow_the_mode, .runs = ARRAY_SIZE(modes))
{
	bool by_address = modes[_i] & (FI_MR_BASIC | FI_MR_VIRT_ADDR);
	bool provider_keys = modes[_i] & (FI_MR_BASIC | FI_MR_PROV_KEY);
	char *memory = map_anonymous(PAGE);
	struct fid_mr *mr, *twin;
	int result;

	pair_open((struct options){ .mr_mode = modes[_i] });
	ASSERT_OK(fi_mr_reg(receiver.domain, memory + 3, 100, REMOTE_ACCESS, 0, 77, 0, &mr, NULL));
	write_succeeds(&sender, (by_address ? (uintptr_t)memory + 3 : 0) + 10, fi_mr_key(mr));
	ck_assert_mem_eq(memory + 13, "12345678", 8);

	result = fi_mr_reg(receiver.domain, memory, 100, REMOTE_ACCESS, 0, 77, 0, &twin, NULL);
	if (provider_keys) {
		ASSERT_OK(result);
		ck_assert_uint_ne(fi_mr_key(twin), fi_mr_key(mr));
	} else {
		ASSERT_ERROR(result, FI_ENOKEY);
		ck_assert_uint_eq(fi_mr_key(mr), 77);
	}
}

TEST(a_region_in_pieces_is_one_range, .runs = 2)
{
	char *memory = map_anonymous(4 * PAGE), *data = map_pattern(300, 1);
	struct iovec iov[] = { { memory + 3 * PAGE, 100 }, { memory, 0 }, { memory + 1, 200 } };
	struct fi_mr_attr attr = {
		.mr_iov = iov, .iov_count = 3, .access = REMOTE_ACCESS, .requested_key = 5
	};
	struct fid_mr *mr;

	pair_open((struct options){ 0 });
	ASSERT_OK(_i ? fi_mr_regattr(receiver.domain, &attr, 0, &mr) :
		       fi_mr_regv(receiver.domain, iov, 3, REMOTE_ACCESS, 0, 5, 0, &mr, NULL));
	ASSERT_OK(fi_write(sender.ep, data, 300, NULL, 0, 0, 5, data));
	expect_success(&sender, data);
	ck_assert(pattern_matches(iov[0].iov_base, 100, 1));
	ck_assert(pattern_matches_from(iov[2].iov_base, 200, 1, 100));
	ck_assert(!memory[0] && !memory[201] && !memory[3 * PAGE + 100]);
}

TEST(registration_commits_no_memory)
{
	char *memory = map_anonymous(256 * MIB);
	uint64_t resident;

	node_open(&self, (struct options){ 0 });
	resident = read_field("RssAnon", "/proc/self/status");
	node_register(&self, memory, 256 * MIB, REMOTE_ACCESS);
	ck_assert_uint_lt(read_field("RssAnon", "/proc/self/status") - resident, 1024);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINNED_BYTES), 0);
}

TEST(a_registration_that_must_pin_fails_past_the_locked_memory_limit)
{
	struct fid_mr *mr;

	setenv("XRMA_PIN_POLICY", "yes", 1);
	limit_locked_memory(64 * KIB);
	become_user(USER_ALICE, USER_ALICE);
	node_open(&self, (struct options){ 0 });
	ASSERT_ERROR(fi_mr_reg(self.domain, map_anonymous(MIB), MIB, REMOTE_ACCESS, 0, 1, 0, &mr,
			       NULL),
		     FI_ENOMEM);
	node_close(&self);
}

TEST(registration_uses_the_pin_cache_if_asked, .runs = 2)
{
	char *memory = map_anonymous(MIB);
	struct fid_mr *mr;

	setenv("XRMA_PIN_POLICY", _i ? "yes" : "try", 1);
	node_open(&self, (struct options){ 0 });
	mr = node_register(&self, memory, MIB, REMOTE_ACCESS);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINNED_BYTES), MIB);
	close_fid(&mr->fid);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_IDLE_BYTES), MIB);
	node_register(&self, memory, MIB, REMOTE_ACCESS);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PIN_MISSES), 1);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PIN_HITS), 1);
}

TEST(a_region_beyond_the_locked_memory_limit_works_unpinned)
{
	char *memory = map_anonymous(MIB);

	setenv("XRMA_PIN_POLICY", "try", 1);
	limit_locked_memory(64 * KIB);
	become_user(USER_ALICE, USER_ALICE);
	pair_open((struct options){ 0 });
	write_succeeds(&sender, 0, fi_mr_key(node_register(&receiver, memory, MIB, REMOTE_ACCESS)));
	ck_assert_mem_eq(memory, "12345678", 8);
	ck_assert_uint_eq(own_counter(XRMA_COUNTER_PINNED_BYTES), 0);
}

TEST(a_region_can_be_the_whole_address_space)
{
	static char in_bss[8];
	char on_stack[8];
	uint64_t key;

	pair_open((struct options){ .mr_mode = FI_MR_SCALABLE });
	key = fi_mr_key(node_register(&receiver, NULL, SIZE_MAX, REMOTE_ACCESS));
	write_succeeds(&sender, (uintptr_t)in_bss, key);
	write_succeeds(&sender, (uintptr_t)on_stack, key);
	ck_assert_mem_eq(in_bss, "12345678", 8);
	ck_assert_mem_eq(on_stack, "12345678", 8);
}

TEST(read_only_memory_can_be_read)
{
	static const char constant[8] = "1234567";
	uint64_t key;
	char copy[8];

	pair_open((struct options){ 0 });
	key = fi_mr_key(node_register(&receiver, (void *)constant, 8, REMOTE_ACCESS));
	ASSERT_OK(fi_write(sender.ep, "x", 1, NULL, 0, 0, key, CONTEXT(1)));
	expect_failure(&sender, CONTEXT(1), FI_EFAULT);
	ASSERT_OK(fi_read(sender.ep, copy, 8, NULL, 0, 0, key, CONTEXT(2)));
	expect_success(&sender, CONTEXT(2));
	ck_assert_str_eq(copy, "1234567");
}

TEST(capabilities_among_the_access_bits_grant_nothing)
{
	char *memory = map_anonymous(PAGE);
	uint64_t key;

	pair_open((struct options){ 0 });
	key = fi_mr_key(node_register(&receiver, memory, 8, FI_RMA | FI_ATOMIC | FI_REMOTE_WRITE));
	write_succeeds(&sender, 0, key);
	ASSERT_OK(fi_read(sender.ep, memory + 8, 8, NULL, 0, 0, key, CONTEXT(1)));
	expect_failure(&sender, CONTEXT(1), FI_EACCES);
}

TEST(bad_registrations)
{
	struct iovec iov[64] = { { &self, 1 } };
	struct fid_mr *mr;

	node_open(&self, (struct options){ 0 });
	ASSERT_ERROR(fi_mr_regv(self.domain, iov, self.info->domain_attr->mr_iov_limit + 1,
				REMOTE_ACCESS, 0, 1, 0, &mr, NULL),
		     FI_EINVAL);
	ASSERT_ERROR(fi_mr_reg(self.domain, iov, SIZE_MAX, REMOTE_ACCESS, 0, 1, 0, &mr, NULL),
		     FI_EINVAL);
	ASSERT_ERROR(fi_mr_reg(self.domain, iov, 1, REMOTE_ACCESS, 1, 1, 0, &mr, NULL), FI_EINVAL);
	ASSERT_ERROR(fi_mr_reg(self.domain, iov, 1, FI_FENCE, 0, 1, 0, &mr, NULL), FI_EINVAL);
	/* FI_MR_DMABUF, of later releases */
	ASSERT_ERROR(fi_mr_reg(self.domain, iov, 1, REMOTE_ACCESS, 0, 1, 1ULL << 40, &mr, NULL),
		     FI_EBADFLAGS);
	node_close(&self);
}

static void all_accesses_fail(uint64_t address, size_t length, uint64_t key, int error)
{
	uint64_t words[4] = { 0 };

	ASSERT_OK(fi_write(self.ep, words, length, NULL, 0, address, key, CONTEXT(1)));
	expect_failure(&self, CONTEXT(1), error);
	ASSERT_OK(fi_read(self.ep, words, length, NULL, 0, address, key, CONTEXT(2)));
	expect_failure(&self, CONTEXT(2), error);
	ASSERT_OK(fi_fetch_atomic(self.ep, words, length, NULL, words, NULL, 0, address, key,
				  FI_UINT8, FI_ATOMIC_WRITE, CONTEXT(3)));
	expect_failure(&self, CONTEXT(3), error);
	ck_assert(all_bytes_are(words, sizeof(words), 0));
}

/* In the second round the region is mapped already. */
TEST(a_wrong_key_or_range_changes_nothing, .runs = 2)
{
	struct remote *remote = remote_open((struct options){ .mr_mode = modes[_i] });
	char byte;

	remote_expose(remote, 1000, REMOTE_ACCESS);
	for (int round = 0; round < 2; round++) {
		all_accesses_fail(remote->base, 8, remote->key + 1, FI_EKEYREJECTED);
		all_accesses_fail(remote->base + 993, 8, remote->key, FI_EACCES);
		all_accesses_fail(remote->base + 1000, 1, remote->key, FI_EACCES);
		all_accesses_fail(remote->base - 1, 8, remote->key, FI_EACCES);
		all_accesses_fail(UINT64_MAX - 3, 8, remote->key, FI_EACCES);
		ASSERT_OK(
			fi_read(self.ep, &byte, 1, NULL, 0, remote->base + 999, remote->key, NULL));
		expect_success(&self, NULL);
	}
	ck_assert(remote_is_untouched(remote, 1000));
}

TEST(rights_are_checked, .runs = 2)
{
	struct remote *remote = remote_open((struct options){ 0 });
	bool readable = _i;
	uint64_t word = 0;

	remote_expose(remote, PAGE, readable ? FI_REMOTE_READ : FI_REMOTE_WRITE);
	/* What is allowed comes first, and maps the region. */
	if (readable) {
		ASSERT_OK(fi_read(self.ep, &word, 8, NULL, 0, 0, remote->key, NULL));
		ASSERT_OK(fi_write(self.ep, &word, 8, NULL, 0, 8, remote->key, CONTEXT(1)));
	} else {
		ASSERT_OK(fi_write(self.ep, &word, 8, NULL, 0, 64, remote->key, NULL));
		ASSERT_OK(fi_read(self.ep, &word, 8, NULL, 0, 0, remote->key, CONTEXT(1)));
		ck_assert_uint_eq(word, 0);
	}
	expect_success(&self, NULL);
	expect_failure(&self, CONTEXT(1), FI_EACCES);
	ASSERT_OK(fi_fetch_atomic(self.ep, &(uint64_t){ 1 }, 1, NULL, &word, NULL, 0, 0,
				  remote->key, FI_UINT64, FI_SUM, CONTEXT(2)));
	expect_failure(&self, CONTEXT(2), FI_EACCES);
	ck_assert(remote_is_untouched(remote, 64));
}

TEST(an_endpoint_without_remote_rights_is_no_target)
{
	struct remote *remote =
		remote_open((struct options){ .caps = FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE });

	remote_expose(remote, PAGE, REMOTE_ACCESS);
	all_accesses_fail(0, 8, remote->key, FI_EACCES);
}

TEST(one_bad_target_spoils_a_whole_list)
{
	struct remote *remote = remote_open((struct options){ 0 });
	struct iovec iov = { map_anonymous(PAGE), 16 };
	struct fi_rma_iov targets[2];
	struct fi_msg_rma msg = { &iov, NULL, 1, 0, targets, 2, CONTEXT(1), 0 };

	remote_expose(remote, PAGE, REMOTE_ACCESS);
	targets[0] = (struct fi_rma_iov){ 0, 8, remote->key };
	targets[1] = (struct fi_rma_iov){ PAGE - 4, 8, remote->key };
	ASSERT_OK(fi_writemsg(self.ep, &msg, 0));
	expect_failure(&self, CONTEXT(1), FI_EACCES);
	ck_assert(remote_is_untouched(remote, PAGE));
}

TEST(a_closed_regions_key_stops_working, .runs = 2)
{
	struct remote *remote = remote_open((struct options){ .mr_mode = modes[_i] });
	struct remote closed;

	remote_expose(remote, PAGE, REMOTE_ACCESS);
	write_succeeds(&self, remote->base + 64, remote->key);
	closed = *remote;
	PEER_CALL(remote->process, close_fid, &remote->mr->fid);
	all_accesses_fail(closed.base, 8, closed.key, FI_EKEYREJECTED);
	/* Nor does the next region, which may take its place in the table, revive it. */
	remote_expose(remote, PAGE, REMOTE_ACCESS);
	all_accesses_fail(closed.base, 8, closed.key, FI_EKEYREJECTED);
	ck_assert(remote_is_untouched(&closed, 64));
	ck_assert(remote_is_untouched(remote, PAGE));
}

TEST(a_key_that_is_used_again_means_the_new_region)
{
	char *memory = map_anonymous(2 * PAGE);
	struct fid_mr *mr;

	pair_open((struct options){ 0 });
	for (size_t at = 0; at < 2 * PAGE; at += PAGE) {
		ASSERT_OK(fi_mr_reg(receiver.domain, memory + at, 8, REMOTE_ACCESS, 0, 1, 0, &mr,
				    NULL));
		write_succeeds(&sender, 0, 1);
		ck_assert_mem_eq(memory + at, "12345678", 8);
		close_fid(&mr->fid);
	}
}

TEST(many_keys_that_collide)
{
	enum {
		COUNT = 200
	};
	char *memory = map_anonymous(8 * COUNT);
	struct fid_mr *mrs[COUNT];

	pair_open((struct options){ 0 });
	for (uint64_t i = 0; i < COUNT; i++)
		ASSERT_OK(fi_mr_reg(receiver.domain, memory + 8 * i, 8, REMOTE_ACCESS, 0, i << 32,
				    0, &mrs[i], NULL));
	for (uint64_t i = 0; i < COUNT; i += 2)
		close_fid(&mrs[i]->fid);
	for (uint64_t i = 0; i < COUNT; i++) {
		ASSERT_OK(fi_write(sender.ep, &i, 8, NULL, 0, 0, i << 32, NULL));
		if (i % 2)
			expect_success(&sender, NULL);
		else
			expect_failure(&sender, NULL, FI_EKEYREJECTED);
		ck_assert_uint_eq(((uint64_t *)memory)[i], i % 2 ? i : 0);
	}
}

TEST(as_many_regions_as_the_offer_says, .runs = 2)
{
	struct fid_mr **mrs, *extra;
	size_t count, failures = 0;
	uint64_t *words;

	pair_open((struct options){ .mr_mode = _i ? FI_MR_PROV_KEY : 0 });
	count = receiver.info->domain_attr->mr_cnt;
	words = map_anonymous(count * sizeof(*words));
	mrs = map_anonymous(count * sizeof(struct fid_mr *));
	for (size_t i = 0; i < count; i++)
		failures += !!fi_mr_reg(receiver.domain, &words[i], 8, REMOTE_ACCESS, 0, i, 0,
					&mrs[i], NULL);
	ck_assert_uint_eq(failures, 0);
	ASSERT_ERROR(fi_mr_reg(receiver.domain, words, 8, REMOTE_ACCESS, 0, count, 0, &extra, NULL),
		     FI_ENOSPC);
	/* These reach every table. */
	for (size_t i = 1; i < count; i = 2 * i + 1) {
		uint64_t key = fi_mr_key(mrs[i]);

		write_succeeds(&sender, 0, key);
		ck_assert_mem_eq(&words[i], "12345678", 8);
		close_fid(&mrs[i]->fid);
		ASSERT_OK(fi_write(sender.ep, "x", 1, NULL, 0, 0, key, NULL));
		expect_failure(&sender, NULL, FI_EKEYREJECTED);
	}
	ASSERT_OK(fi_mr_reg(receiver.domain, words, 8, REMOTE_ACCESS, 0, count, 0, &extra, NULL));
}

TEST(a_raw_key_maps_to_the_key)
{
	char *memory = map_anonymous(PAGE);
	uint64_t base, key;
	uint8_t raw[8];
	struct fid_mr *mr;
	size_t size = 1;

	pair_open((struct options){ .mr_mode = FI_MR_BASIC });
	mr = node_register(&receiver, memory, PAGE, REMOTE_ACCESS);
	ASSERT_ERROR(fi_mr_raw_attr(mr, &base, raw, &size, 0), FI_ETOOSMALL);
	ASSERT_OK(fi_mr_raw_attr(mr, &base, raw, &size, 0));
	ASSERT_OK(fi_mr_map_raw(sender.domain, base, raw, size, &key, 0));
	write_succeeds(&sender, base, key);
	ck_assert_mem_eq(memory, "12345678", 8);
	ASSERT_OK(fi_mr_unmap_key(sender.domain, key));
}

TEST(a_region_reports_writes_to_its_counter_and_queue)
{
	char *memory = map_anonymous(PAGE);
	struct fi_cq_tagged_entry entry;
	struct fid_mr *mr, *other;
	struct fid_cntr *cntr;
	uint64_t word = 1;

	pair_open((struct options){ 0 });
	cntr = node_cntr_open(&receiver, FI_WAIT_NONE);
	mr = node_register(&receiver, memory, PAGE, REMOTE_ACCESS);
	other = node_register(&receiver, memory, PAGE, REMOTE_ACCESS);
	ASSERT_ERROR(fi_mr_bind(mr, &cntr->fid, FI_REMOTE_READ), FI_EBADFLAGS);
	ASSERT_OK(fi_mr_bind(mr, &cntr->fid, FI_REMOTE_WRITE));
	write_succeeds(&sender, 0, fi_mr_key(mr));
	write_succeeds(&sender, 0, fi_mr_key(mr));
	expect_nothing(&receiver);

	ASSERT_OK(fi_mr_bind(mr, &receiver.cq->fid, FI_REMOTE_WRITE));
	write_succeeds(&sender, 0, fi_mr_key(mr));
	entry = expect_success(&receiver, NULL);
	ck_assert_uint_eq(entry.flags, FI_RMA | FI_REMOTE_WRITE);
	ck_assert_uint_eq(entry.len, 8);
	ASSERT_OK(fi_inject_atomic(sender.ep, &word, 1, 0, 0, fi_mr_key(mr), FI_UINT64, FI_SUM));
	ck_assert_uint_eq(expect_success(&receiver, NULL).flags, FI_ATOMIC | FI_REMOTE_WRITE);

	/* Not another region's write, a read or a failure */
	write_succeeds(&sender, 0, fi_mr_key(other));
	ASSERT_OK(fi_read(sender.ep, &word, 8, NULL, 0, 0, fi_mr_key(mr), NULL));
	ASSERT_OK(fi_write(sender.ep, &word, 8, NULL, 0, PAGE, fi_mr_key(mr), NULL));
	expect_nothing(&receiver);
	ck_assert_uint_eq(fi_cntr_read(cntr), 4);
}

TEST(registration_reports_to_an_event_queue_if_asked, .runs = 2)
{
	struct fi_eq_entry entry;
	struct fid_mr *mr;
	struct fid_eq *eq;
	uint32_t event;

	node_open(&self, (struct options){ 0 });
	eq = node_eq_open(&self);
	ASSERT_OK(fi_domain_bind(self.domain, &eq->fid, _i ? FI_REG_MR : 0));
	ASSERT_OK(fi_mr_reg(self.domain, &self, 8, REMOTE_ACCESS, 0, 1, 0, &mr, CONTEXT(9)));
	if (_i) {
		ck_assert_int_eq(fi_eq_read(eq, &event, &entry, sizeof(entry), 0), sizeof(entry));
		ck_assert_uint_eq(event, FI_MR_COMPLETE);
		ck_assert_ptr_eq(entry.fid, &mr->fid);
		ck_assert_ptr_eq(entry.context, CONTEXT(9));
	}
	ASSERT_ERROR(fi_eq_read(eq, &event, &entry, sizeof(entry), 0), FI_EAGAIN);
}
