// SPDX-License-Identifier: MIT
#include "support.h"

#define WORD sizeof(uint64_t)

static uint64_t word_at(unsigned int seed, size_t position)
{
	uint64_t mixed = (position / WORD + ((uint64_t)seed << 40) + 1) * 0x9e3779b97f4a7c15;

	return (mixed ^ mixed >> 32) | 0x0101010101010101;
}

static unsigned char byte_at(unsigned int seed, size_t position)
{
	uint64_t word = word_at(seed, position);

	return ((unsigned char *)&word)[position % WORD];
}

void pattern_fill_from(void *buffer, size_t length, unsigned int seed, size_t position)
{
	unsigned char *at = buffer, *end = at + length;

	for (; at < end && position % WORD; at++)
		*at = byte_at(seed, position++);
	for (; (size_t)(end - at) >= WORD; at += WORD, position += WORD) {
		uint64_t word = word_at(seed, position);

		memcpy(at, &word, WORD);
	}
	for (; at < end; at++)
		*at = byte_at(seed, position++);
}

bool pattern_matches_from(const void *buffer, size_t length, unsigned int seed, size_t position)
{
	const unsigned char *at = buffer, *end = at + length;

	for (; at < end && position % WORD; at++)
		if (*at != byte_at(seed, position++))
			return false;
	for (; (size_t)(end - at) >= WORD; at += WORD, position += WORD) {
		uint64_t word;

		memcpy(&word, at, WORD);
		if (word != word_at(seed, position))
			return false;
	}
	for (; at < end; at++)
		if (*at != byte_at(seed, position++))
			return false;
	return true;
}

void pattern_fill(void *buffer, size_t length, unsigned int seed)
{
	pattern_fill_from(buffer, length, seed, 0);
}

bool pattern_matches(const void *buffer, size_t length, unsigned int seed)
{
	return pattern_matches_from(buffer, length, seed, 0);
}

bool all_bytes_are(const void *buffer, size_t length, unsigned char value)
{
	const unsigned char *bytes = buffer;

	return !length || (bytes[0] == value && !memcmp(bytes, bytes + 1, length - 1));
}

static void *map(size_t length, int flags)
{
	void *memory;

	ASSERT_SYS(memory = mmap(NULL, length, PROT_READ | PROT_WRITE, flags, -1, 0));
	return memory;
}

void *map_anonymous(size_t length)
{
	return map(length, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}

void *map_shared(size_t length)
{
	return map(length, MAP_SHARED | MAP_ANONYMOUS);
}

void *map_pattern(size_t length, unsigned int seed)
{
	void *memory = map_anonymous(length);

	pattern_fill(memory, length, seed);
	return memory;
}
