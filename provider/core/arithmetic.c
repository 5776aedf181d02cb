// SPDX-License-Identifier: MIT
/*
 * An element is handled as its bits, zero-extended to 64. One body serves all types: inlined with
 * a constant size and kind of number, it folds to the code for that type.
 */
#include "core/objects.h"
#include "core/arithmetic.h"

#define ALL_OPS ((1U << (FI_MSWAP + 1)) - 1)
#define BITWISE_OPS (1U << FI_BOR | 1U << FI_BAND | 1U << FI_BXOR | 1U << FI_MSWAP)

enum number {
	UNSIGNED,
	SIGNED,
	REAL
};

struct type {
	size_t size;
	enum number number;
};

/* Calls a type-generic builtin with `pointer` as one to an unsigned integer of this size. */
#define BY_SIZE(size, builtin, pointer, ...)                         \
	((size) == 1 ? builtin((uint8_t *)(pointer), __VA_ARGS__) :  \
	 (size) == 2 ? builtin((uint16_t *)(pointer), __VA_ARGS__) : \
	 (size) == 4 ? builtin((uint32_t *)(pointer), __VA_ARGS__) : \
		       builtin((uint64_t *)(pointer), __VA_ARGS__))

union element {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	float single;
	double twice;
};

XFI_INLINE uint64_t bits_of(union element element, size_t size)
{
	return size == 1 ? element.u8 :
	       size == 2 ? element.u16 :
	       size == 4 ? element.u32 :
			   element.u64;
}

XFI_INLINE union element element_of(uint64_t bits, size_t size)
{
	return size == 1 ? (union element){ .u8 = bits } :
	       size == 2 ? (union element){ .u16 = bits } :
	       size == 4 ? (union element){ .u32 = bits } :
			   (union element){ .u64 = bits };
}

XFI_INLINE uint64_t take(const char **array, size_t size)
{
	union element element = { .u64 = 0 };

	if (*array) {
		memcpy(&element, *array, size);
		*array += size;
	}
	return bits_of(element, size);
}

XFI_INLINE double real_of(struct type type, uint64_t bits)
{
	union element element = element_of(bits, type.size);

	return type.size == sizeof(float) ? element.single : element.twice;
}

/* A sum or product of floats that is worked out as a double rounds to the same float. */
XFI_INLINE uint64_t bits_of_real(struct type type, double real)
{
	return type.size == sizeof(float) ? (union element){ .single = (float)real }.u32 :
					    (union element){ .twice = real }.u64;
}

XFI_INLINE bool less(struct type type, uint64_t a, uint64_t b)
{
	uint64_t sign = type.number == SIGNED ? 1ULL << (8 * type.size - 1) : 0;

	return type.number == REAL ? real_of(type, a) < real_of(type, b) : (a ^ sign) < (b ^ sign);
}

XFI_INLINE bool equal(struct type type, uint64_t a, uint64_t b)
{
	return type.number == REAL ? real_of(type, a) == real_of(type, b) : a == b;
}

XFI_INLINE uint64_t truth(struct type type, bool value)
{
	return type.number == REAL ? bits_of_real(type, value) : value;
}

/* The new value, for the operations that no single instruction does */
XFI_INLINE uint64_t combine(struct type type, enum fi_op op, uint64_t old, uint64_t operand,
			    uint64_t compare)
{
	switch (op) {
	case FI_MIN:
		return less(type, operand, old) ? operand : old;
	case FI_MAX:
		return less(type, old, operand) ? operand : old;
	case FI_SUM:
		return bits_of_real(type, real_of(type, old) + real_of(type, operand));
	case FI_PROD:
		if (type.number == REAL)
			return bits_of_real(type, real_of(type, old) * real_of(type, operand));
		return old * operand;
	case FI_LOR:
		return truth(type, !equal(type, old, 0) || !equal(type, operand, 0));
	case FI_LAND:
		return truth(type, !equal(type, old, 0) && !equal(type, operand, 0));
	case FI_LXOR:
		return truth(type, equal(type, old, 0) != equal(type, operand, 0));
	case FI_CSWAP_NE:
		return !equal(type, compare, old) ? operand : old;
	case FI_CSWAP_LE:
		return less(type, compare, old) || equal(type, compare, old) ? operand : old;
	case FI_CSWAP_LT:
		return less(type, compare, old) ? operand : old;
	case FI_CSWAP_GE:
		return less(type, old, compare) || equal(type, compare, old) ? operand : old;
	case FI_CSWAP_GT:
		return less(type, old, compare) ? operand : old;
	default: /* FI_MSWAP */
		return (operand & compare) | (old & ~compare);
	}
}

/* Returns the old value. */
XFI_INLINE uint64_t update(struct type type, enum fi_op op, char *target, uint64_t operand,
			   uint64_t compare)
{
	uint64_t old, expected;

	if (op == FI_SUM && type.number != REAL)
		return BY_SIZE(type.size, __atomic_fetch_add, target, operand, __ATOMIC_SEQ_CST);
	switch (op) {
	case FI_BOR:
		return BY_SIZE(type.size, __atomic_fetch_or, target, operand, __ATOMIC_SEQ_CST);
	case FI_BAND:
		return BY_SIZE(type.size, __atomic_fetch_and, target, operand, __ATOMIC_SEQ_CST);
	case FI_BXOR:
		return BY_SIZE(type.size, __atomic_fetch_xor, target, operand, __ATOMIC_SEQ_CST);
	case FI_ATOMIC_WRITE:
		return BY_SIZE(type.size, __atomic_exchange_n, target, operand, __ATOMIC_SEQ_CST);
	case FI_CSWAP: /* by bits, or a caller's loop would never get past a NaN */
		return BY_SIZE(type.size, __sync_val_compare_and_swap, target, compare, operand);
	default:
		break;
	}
	old = BY_SIZE(type.size, __atomic_load_n, target, __ATOMIC_SEQ_CST);
	if (op == FI_ATOMIC_READ)
		return old;
	do {
		uint64_t new = combine(type, op, old, operand, compare);

		expected = old;
		old = BY_SIZE(type.size, __sync_val_compare_and_swap, target, expected, new);
	} while (old != expected);
	return old;
}

XFI_INLINE void apply(struct type type, struct xfi_operands *operands, char *target, size_t length)
{
	for (const char *end = target + length; target != end; target += type.size) {
		uint64_t operand = take(&operands->operand, type.size);
		uint64_t compare = take(&operands->compare, type.size);
		union element old = element_of(update(type, operands->op, target, operand, compare),
					       type.size);

		if (operands->result) {
			memcpy(operands->result, &old, type.size);
			operands->result += type.size;
		}
	}
}

#define DEFINE_APPLY(name, number)                                                      \
	static void apply_##name(void *operands, char *target, size_t length)           \
	{                                                                               \
		apply((struct type){ sizeof(name), number }, operands, target, length); \
	}

DEFINE_APPLY(int8_t, SIGNED)
DEFINE_APPLY(uint8_t, UNSIGNED)
DEFINE_APPLY(int16_t, SIGNED)
DEFINE_APPLY(uint16_t, UNSIGNED)
DEFINE_APPLY(int32_t, SIGNED)
DEFINE_APPLY(uint32_t, UNSIGNED)
DEFINE_APPLY(int64_t, SIGNED)
DEFINE_APPLY(uint64_t, UNSIGNED)
DEFINE_APPLY(float, REAL)
DEFINE_APPLY(double, REAL)

const struct xfi_datatype xfi_datatypes[FI_DOUBLE + 1] = {
	[FI_INT8] = { sizeof(int8_t), ALL_OPS, apply_int8_t },
	[FI_UINT8] = { sizeof(uint8_t), ALL_OPS, apply_uint8_t },
	[FI_INT16] = { sizeof(int16_t), ALL_OPS, apply_int16_t },
	[FI_UINT16] = { sizeof(uint16_t), ALL_OPS, apply_uint16_t },
	[FI_INT32] = { sizeof(int32_t), ALL_OPS, apply_int32_t },
	[FI_UINT32] = { sizeof(uint32_t), ALL_OPS, apply_uint32_t },
	[FI_INT64] = { sizeof(int64_t), ALL_OPS, apply_int64_t },
	[FI_UINT64] = { sizeof(uint64_t), ALL_OPS, apply_uint64_t },
	[FI_FLOAT] = { sizeof(float), ALL_OPS & ~BITWISE_OPS, apply_float },
	[FI_DOUBLE] = { sizeof(double), ALL_OPS & ~BITWISE_OPS, apply_double },
};
