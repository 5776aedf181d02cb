// SPDX-License-Identifier: MIT
/* Atomics: each operation on each type against plain C, the other forms, and contention */
#include "helpers/helpers.h"

static char *memory;
static uint64_t key;
/* Of the target in the region */
static size_t offset;

static void set_up(void)
{
	pair_open((struct options){ 0 });
	memory = map_anonymous(PAGE);
	key = fi_mr_key(node_register(&receiver, memory, PAGE, REMOTE_ACCESS));
}

/* The definitions of fi_atomic(3), in a type that is wide enough for the samples */
#define DEFINE_EXPECTED(wide)                                                            \
	static wide expected_##wide(enum fi_op op, wide old, wide operand, wide compare) \
	{                                                                                \
		const int64_t a = old, b = operand, mask = compare;                      \
		const wide values[] = {                                                  \
			[FI_MIN] = operand < old ? operand : old,                        \
			[FI_MAX] = operand > old ? operand : old,                        \
			[FI_SUM] = old + operand,                                        \
			[FI_PROD] = old * operand,                                       \
			[FI_LOR] = old || operand,                                       \
			[FI_LAND] = old && operand,                                      \
			[FI_BOR] = a | b,                                                \
			[FI_BAND] = a & b,                                               \
			[FI_LXOR] = !old != !operand,                                    \
			[FI_BXOR] = a ^ b,                                               \
			[FI_ATOMIC_READ] = old,                                          \
			[FI_ATOMIC_WRITE] = operand,                                     \
			[FI_CSWAP] = compare == old ? operand : old,                     \
			[FI_CSWAP_NE] = compare != old ? operand : old,                  \
			[FI_CSWAP_LE] = compare <= old ? operand : old,                  \
			[FI_CSWAP_LT] = compare < old ? operand : old,                   \
			[FI_CSWAP_GE] = compare >= old ? operand : old,                  \
			[FI_CSWAP_GT] = compare > old ? operand : old,                   \
			[FI_MSWAP] = (b & mask) | (a & ~mask),                           \
		};                                                                       \
                                                                                         \
		return values[op];                                                       \
	}

DEFINE_EXPECTED(int64_t)
DEFINE_EXPECTED(uint64_t)
DEFINE_EXPECTED(double)

/* As unsigned numbers, the negative one is among the largest. */
static const int samples[] = { 0, 3, 100, -6 };
#define COMBINATIONS (ARRAY_SIZE(samples) * ARRAY_SIZE(samples) * ARRAY_SIZE(samples))
#define SAMPLE(index, place) samples[(index) >> 2 * (place)&3]

static bool is_supported(enum fi_datatype datatype, enum fi_op op)
{
	bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP;
	bool expected = datatype <= FI_UINT64 || (datatype <= FI_DOUBLE && !bitwise);
	size_t count = 0;
	int result = op < FI_CSWAP ? fi_fetch_atomicvalid(sender.ep, datatype, op, &count) :
				     fi_compare_atomicvalid(sender.ep, datatype, op, &count);

	ck_assert_int_eq(result, expected ? 0 : -FI_EOPNOTSUPP);
	ck_assert(!expected || count >= COMBINATIONS);
	return expected;
}

static void fetch(enum fi_datatype datatype, enum fi_op op, const void *operand,
		  const void *compare, void *result)
{
	ASSERT_OK(op < FI_CSWAP ?
			  fi_fetch_atomic(sender.ep, operand, COMBINATIONS, NULL, result, NULL, 0,
					  offset, key, datatype, op, NULL) :
			  fi_compare_atomic(sender.ep, operand, COMBINATIONS, NULL, compare, NULL,
					    result, NULL, 0, offset, key, datatype, op, NULL));
	ck_assert_uint_eq(expect_success(&sender, NULL).flags, FI_ATOMIC | FI_READ);
}

#define CHECK_TYPE(type, wide, datatype)                                                           \
	for (enum fi_op op = FI_MIN; op <= FI_MSWAP; op++) {                                       \
		type old[COMBINATIONS], operand[COMBINATIONS], compare[COMBINATIONS];              \
		type result[COMBINATIONS], expected[COMBINATIONS];                                 \
                                                                                                   \
		if (!is_supported(datatype, op))                                                   \
			continue;                                                                  \
		for (size_t i = 0; i < COMBINATIONS; i++) {                                        \
			old[i] = SAMPLE(i, 0);                                                     \
			operand[i] = SAMPLE(i, 1);                                                 \
			compare[i] = SAMPLE(i, 2);                                                 \
			expected[i] = expected_##wide(op, old[i], operand[i], compare[i]);         \
		}                                                                                  \
		memcpy(memory + offset, old, sizeof(old));                                         \
		fetch(datatype, op, operand, compare, result);                                     \
		ck_assert_msg(!memcmp(result, old, sizeof(old)), #type ", fetched by %d", op);     \
		ck_assert_msg(!memcmp(memory + offset, expected, sizeof(old)), #type ", after %d", \
			      op);                                                                 \
	}

TEST(every_operation_on_every_type_aligned_or_not, .runs = 2)
{
	offset = _i ? 61 : 0;
	set_up();
	CHECK_TYPE(int8_t, int64_t, FI_INT8);
	CHECK_TYPE(uint8_t, int64_t, FI_UINT8);
	CHECK_TYPE(int16_t, int64_t, FI_INT16);
	CHECK_TYPE(uint16_t, int64_t, FI_UINT16);
	CHECK_TYPE(int32_t, int64_t, FI_INT32);
	CHECK_TYPE(uint32_t, uint64_t, FI_UINT32);
	CHECK_TYPE(int64_t, int64_t, FI_INT64);
	CHECK_TYPE(uint64_t, uint64_t, FI_UINT64);
	CHECK_TYPE(float, double, FI_FLOAT);
	CHECK_TYPE(double, double, FI_DOUBLE);
	ck_assert(all_bytes_are(memory, offset, 0));
	ck_assert(all_bytes_are(memory + offset + 8 * COMBINATIONS, 64, 0));
}

TEST(what_is_not_offered_is_refused)
{
	struct fi_atomic_attr attr;
	long double operand = 1;

	set_up();
	for (enum fi_datatype datatype = FI_FLOAT_COMPLEX; datatype <= FI_UINT128; datatype++)
		ck_assert(!is_supported(datatype, FI_SUM));
	ASSERT_OK(fi_query_atomic(sender.domain, FI_INT32, FI_CSWAP, &attr, FI_COMPARE_ATOMIC));
	ck_assert_uint_eq(attr.size, 4);
	ASSERT_ERROR(fi_query_atomic(sender.domain, FI_INT32, FI_CSWAP, &attr, 0), FI_EOPNOTSUPP);
	ASSERT_ERROR(fi_inject_atomic(sender.ep, &operand, 1, 0, 0, key, FI_LONG_DOUBLE, FI_SUM),
		     FI_EOPNOTSUPP);
	ASSERT_ERROR(fi_inject_atomic(sender.ep, &operand, 1, 0, 0, key, FI_INT8, FI_ATOMIC_READ),
		     FI_EOPNOTSUPP);
	ASSERT_ERROR(fi_atomic(sender.ep, &operand, SIZE_MAX / 4 + 2, NULL, 0, 0, key, FI_INT32,
			       FI_SUM, NULL),
		     FI_EMSGSIZE);
	ck_assert(all_bytes_are(memory, PAGE, 0));
}

TEST(vector_forms)
{
	uint32_t add[] = { 1, 2, 3 }, wanted[] = { 2, 0, 6 }, swap[] = { 7, 8, 9 }, result[3];
	struct fi_ioc adds[] = { { add, 1 }, { add + 1, 2 } };
	struct fi_ioc results[] = { { result, 2 }, { result + 2, 1 } };
	struct fi_ioc swaps = { swap, 3 }, compares[] = { { wanted, 2 }, { wanted + 2, 1 } };

	set_up();
	ASSERT_OK(fi_atomicv(sender.ep, adds, NULL, 2, 0, 0, key, FI_UINT32, FI_SUM, NULL));
	ck_assert_uint_eq(expect_success(&sender, NULL).flags, FI_ATOMIC | FI_WRITE);
	ASSERT_OK(fi_fetch_atomicv(sender.ep, adds, NULL, 2, results, NULL, 2, 0, 0, key, FI_UINT32,
				   FI_SUM, NULL));
	expect_success(&sender, NULL);
	ck_assert_mem_eq(result, add, sizeof(add));
	ASSERT_OK(fi_compare_atomicv(sender.ep, &swaps, NULL, 1, compares, NULL, 2, results, NULL,
				     2, 0, 0, key, FI_UINT32, FI_CSWAP, NULL));
	expect_success(&sender, NULL);
	ck_assert_mem_eq(result, ((uint32_t[]){ 2, 4, 6 }), sizeof(result));
	ck_assert_mem_eq(memory, ((uint32_t[]){ 7, 4, 9, 0 }), 16);
	ASSERT_ERROR(fi_fetch_atomicv(sender.ep, adds, NULL, 2, results, NULL, 1, 0, 0, key,
				      FI_UINT32, FI_SUM, NULL),
		     FI_EINVAL);
}

TEST(message_forms)
{
	uint64_t operand[] = { 5, 6 }, result[2], wanted[] = { 10, 1 };
	struct fi_ioc operands = { operand, 2 }, results = { result, 2 }, compares = { wanted, 2 };
	struct fi_rma_ioc targets[2];
	struct fi_msg_atomic msg = {
		&operands, NULL, 1, 0, targets, 2, FI_UINT64, FI_SUM, &msg, 99
	};

	set_up();
	targets[0] = (struct fi_rma_ioc){ 16, 1, key };
	targets[1] = (struct fi_rma_ioc){ 0, 1, key };
	ASSERT_OK(fi_atomicmsg(sender.ep, &msg, FI_REMOTE_CQ_DATA));
	expect_success(&sender, &msg);
	ck_assert_uint_eq(expect_success(&receiver, NULL).data, 99);
	ASSERT_OK(fi_fetch_atomicmsg(sender.ep, &msg, &results, NULL, 1, 0));
	expect_success(&sender, &msg);
	ck_assert_mem_eq(result, operand, sizeof(result));
	msg.op = FI_CSWAP;
	ASSERT_OK(fi_compare_atomicmsg(sender.ep, &msg, &compares, NULL, 1, &results, NULL, 1, 0));
	expect_success(&sender, &msg);
	ck_assert_mem_eq(memory, ((uint64_t[]){ 12, 0, 5 }), 24);
	expect_nothing(&receiver);
}

#define ROUNDS 20000

static void add_through_the_provider(uint64_t target_key)
{
	ssize_t result = 0;

	for (int i = 0; i < ROUNDS && !result; i++)
		result =
			fi_inject_atomic(self.ep, &(uint64_t){ 1 }, 1, 0, 0, target_key, FI_UINT64, FI_SUM) ?:
				fi_inject_atomic(self.ep, &(double){ 1 }, 1, 0, 8, target_key,
						 FI_DOUBLE, FI_SUM);
	ASSERT_OK(result);
	expect_nothing(&self);
}

TEST(two_peers_and_the_owners_own_cpu_lose_no_update)
{
	struct remote *peers[] = { remote_start((struct options){ 0 }),
				   remote_start((struct options){ 0 }) };
	struct {
		_Atomic uint64_t integer;
		double real;
	} *sums = map_anonymous(PAGE);
	uint64_t own = 0;

	node_open(&self, (struct options){ 0 });
	key = fi_mr_key(node_register(&self, sums, PAGE, REMOTE_ACCESS));
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		remote_meet(peers[i]);
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		PEER_BEGIN(peers[i]->process, add_through_the_provider, key);
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		for (; !peer_is_done(peers[i]->process); own++)
			sums->integer++;
		peer_result(peers[i]->process);
	}
	ck_assert_uint_eq(sums->integer, 2 * ROUNDS + own);
	ck_assert(sums->real == 2 * ROUNDS);
}
