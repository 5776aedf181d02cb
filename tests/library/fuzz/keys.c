// SPDX-License-Identifier: MIT
/* Both key parsers, against arithmetic that cannot overflow. The input is a range, then a key. */
#include <xrma/fabric.h>

#include "fuzz.h"
#include "md/packed_key.h"

static uint64_t word(const uint8_t *bytes, size_t index)
{
	uint64_t value;

	memcpy(&value, bytes + index * sizeof(value), sizeof(value));
	return value;
}

static bool fits(uint64_t address, uint64_t length)
{
	return (wide)address + length <= UINT64_MAX;
}

static bool holds(uint64_t address, uint64_t length, const uint8_t *range)
{
	return word(range, 0) >= address &&
	       (wide)word(range, 0) + word(range, 1) <= (wide)address + length;
}

static void parse_local(const uint8_t *range, const uint8_t *bytes, size_t size)
{
	bool valid = size >= 24 && (int64_t)word(bytes, 0) > 0 &&
		     fits(word(bytes, 1), word(bytes, 2));
	struct packed_key key;

	assert(packed_key_parse(bytes, size, &key) == (valid ? 0 : -EBADMSG));
	if (valid)
		assert(key_covers(key.address, key.length, word(range, 0), word(range, 1)) ==
		       holds(word(bytes, 1), word(bytes, 2), range));
}

static struct xrma_fabric *bridge_without_module(void)
{
	static struct xrma_fabric *bridge;
	static struct fid_domain domain;
	struct fi_domain_attr attr = { 0 };
	struct fi_info info = { .domain_attr = &attr };

	if (!bridge)
		assert(!xrma_fabric_open(NULL, &info, &domain, NULL, &bridge));
	return bridge;
}

static void parse_bridged(const uint8_t *range, const uint8_t *bytes, size_t size)
{
	bool valid = size >= 56 && !memcmp(bytes, "XRF1", 4) && word(bytes, 0) >> 32 <= 1 &&
		     fits(word(bytes, 3), word(bytes, 4)) && fits(word(bytes, 5), word(bytes, 4));
	struct xrma_fabric_key key;
	struct xrma_target target;
	int error = xrma_fabric_unpack(bridge_without_module(), bytes, size, &key);

	assert(error == (valid ? 0 : -EBADMSG));
	error = xrma_fabric_resolve(&key, word(range, 0), word(range, 1), &target);
	if (!valid)
		assert(error == -EINVAL);
	else if (!holds(word(bytes, 3), word(bytes, 4), range))
		assert(error == -ERANGE);
	else
		assert(!error && !target.pointer && target.rma_key == word(bytes, 6) &&
		       target.rma_address ==
			       (wide)word(bytes, 5) + word(range, 0) - word(bytes, 3));
	assert(xrma_fabric_release(&key) == (valid ? 0 : -EINVAL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size >= 16) {
		parse_local(data, data + 16, size - 16);
		parse_bridged(data, data + 16, size - 16);
	}
	return 0;
}
