// SPDX-License-Identifier: MIT
/* The owner's buffer and the peer's view of it: writing data, and checking what each one sees. */
#include <sys/mman.h>
#include <unistd.h>

#include "selftest.h"

/* The first word of each block is written. No kernel has smaller pages. */
#define BLOCK (4 * KIB)

struct buffer *buffer;

size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

char *map_small_pages(void *address, size_t length)
{
	char *memory = mmap(address, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	require_system((long)memory, "mmap()");
	/* It fails only where the kernel has no huge pages to give. */
	madvise(memory, length, MADV_NOHUGEPAGE);
	return memory;
}

static uint64_t word_at(size_t offset, uint32_t generation)
{
	return generation ? (uint64_t)generation << 32 | offset / BLOCK : 0;
}

void write_data(char *start, size_t length, uint32_t generation)
{
	for (size_t offset = 0; offset < length; offset += BLOCK)
		*(volatile uint64_t *)(start + offset) = word_at(offset, generation);
}

static void expect_word(const char *who, uint64_t word, size_t offset, uint32_t generation)
{
	if (word != word_at(offset, generation))
		fail("%s sees stale or wrong data at byte %zu", who, offset);
}

void expect_data(const char *who, const char *start, size_t from, size_t to, uint32_t generation)
{
	for (size_t offset = from; offset < to; offset += BLOCK)
		expect_word(who, *(const volatile uint64_t *)(start + offset), offset, generation);
}

/* Inaccessible memory stays on both sides, so that the buffer is a mapping of its own. */
static void owner_exports(void)
{
	size_t alignment = buffer->alignment;
	char *room = mmap(NULL, buffer->mapped + alignment + page_size(), PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require_system((long)room, "mmap()");
	buffer->memory = map_small_pages(room + alignment - (uintptr_t)room % alignment,
					 buffer->mapped);
	require_xrma(xrma_make(buffer->memory, buffer->mapped, 0600, 0, &buffer->segment),
		     "xrma_make()");
}

void attach_buffer(void)
{
	void *view;

	require_xrma(xrma_attach(buffer->permit, 0, buffer->mapped, 0, &view), "xrma_attach()");
	buffer->view = view;
}

void share_buffer(size_t mapped, size_t used, size_t alignment)
{
	buffer = map_shared(sizeof(*buffer));
	*buffer = (struct buffer){ .mapped = mapped, .used = used, .alignment = alignment };
	buffer->owner = start_helper();
	run_in(&buffer->owner, owner_exports);
	require_xrma(xrma_get(buffer->segment, XRMA_GET_WRITE, &buffer->permit, NULL),
		     "xrma_get()");
	attach_buffer();
}

void owner_writes(void)
{
	write_data(buffer->memory, buffer->used, ++buffer->generation);
}

void owner_discards(void)
{
	require_system(madvise(buffer->memory, buffer->mapped, MADV_DONTNEED), "MADV_DONTNEED");
}

void owner_expects_data(void)
{
	expect_data("the owner", buffer->memory, 0, buffer->used, buffer->generation);
}

void peer_expects(size_t from, size_t to, uint32_t generation)
{
	expect_data("the peer", buffer->view, from, to, generation);
	for (size_t offset = from; offset < to; offset += page_size()) {
		uint64_t word;

		require_xrma(xrma_read(buffer->permit, offset, &word, sizeof(word)), "xrma_read()");
		expect_word("the copy call", word, offset, generation);
	}
}

void peer_expects_nothing(void)
{
	const size_t ends[] = { 0, buffer->used - 1 };
	char byte;

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		if (!load_gets_sigbus(buffer->view + ends[i]))
			fail("the peer can still read byte %zu", ends[i]);
		if (!xrma_read(buffer->permit, ends[i], &byte, 1))
			fail("the copy call can still read byte %zu", ends[i]);
	}
}

void peer_writes(void)
{
	write_data(buffer->view, buffer->used, ++buffer->generation);
}

/* The peer reads first: on a faulty module, a store could land in a page that has been freed. */
void expect_coherence(void)
{
	run_in(&buffer->owner, owner_writes);
	peer_expects(0, buffer->used, buffer->generation);
	peer_writes();
	run_in(&buffer->owner, owner_expects_data);
}
