// SPDX-License-Identifier: MIT
/* A real transfer: this process owns a buffer, and a child maps it, changes it and copies it. */
#include <errno.h>

#include "doctor.h"
#include "text.h"

#define BYTES (4UL << 20)
#define WORDS (BYTES / sizeof(uint64_t))

enum writer {
	OWNER = 1,
	PEER
};

static uint64_t segment;

static uint64_t pattern(enum writer writer, size_t word)
{
	return (uint64_t)writer << 56 | word;
}

static void fill(uint64_t *buffer, enum writer writer)
{
	for (size_t i = 0; i < WORDS; i++)
		buffer[i] = pattern(writer, i);
}

static bool verify(struct finding *finding, const uint64_t *buffer, enum writer writer,
		   const char *step)
{
	for (size_t i = 0; i < WORDS; i++) {
		if (buffer[i] != pattern(writer, i)) {
			conclude(finding, VERDICT_FAILED, "%s gave wrong data at byte %zu", step,
				 i * sizeof(*buffer));
			return false;
		}
	}
	return true;
}

static bool succeeded(struct finding *finding, int error, const char *step)
{
	if (error)
		conclude(finding, VERDICT_FAILED, "%s failed: %s", step, xrma_strerror(error));
	if (error == -ENOSPC)
		prescribe(finding,
			  "raise max_segments and max_permits in /sys/module/xrma/parameters");
	else if (error == -ENOMEM)
		prescribe(finding, "raise ulimit -v, or free some memory");
	return !error;
}

static void be_peer(struct finding *finding)
{
	static uint64_t copy[WORDS];
	uint64_t permit;
	void *mapping;

	if (!succeeded(finding, xrma_get(segment, XRMA_GET_WRITE, &permit, NULL), "xrma_get") ||
	    !succeeded(finding, xrma_attach(permit, 0, BYTES, 0, &mapping), "xrma_attach") ||
	    !verify(finding, mapping, OWNER, "reading the attachment"))
		return;
	fill(mapping, PEER);
	if (succeeded(finding, xrma_read(permit, 0, copy, BYTES), "xrma_read"))
		verify(finding, copy, PEER, "xrma_read");
}

static void be_xpmem_peer(struct finding *finding)
{
	void *mapping;

	if (succeeded(finding, xpmem_map(segment, BYTES, &mapping), "xpmem_get and xpmem_attach") &&
	    verify(finding, mapping, OWNER, "reading the attachment"))
		fill(mapping, PEER);
}

void check_transfer(struct finding *finding)
{
	bool xpmem_only = device_access() == ACCESS_XPMEM_ONLY;
	/* XPMEM exports whole pages, which are at most this large. */
	static uint64_t buffer[WORDS] __attribute__((aligned(64 << 10)));

	fill(buffer, OWNER);
	if (xpmem_only) {
		if (succeeded(finding, xpmem_export(buffer, BYTES, &segment), "xpmem_make"))
			check_in_child(be_xpmem_peer, finding);
	} else if (succeeded(finding, xrma_make(buffer, BYTES, 0600, 0, &segment), "xrma_make")) {
		check_in_child(be_peer, finding);
		xrma_remove(segment);
	}
	if (finding->verdict == VERDICT_OK && verify(finding, buffer, PEER, "the peer's stores"))
		conclude(finding, VERDICT_OK, "a second process %s %s",
			 xpmem_only ? "read and wrote" : "read, wrote and copied",
			 size_text(BYTES).chars);
	else if (!finding->fix[0])
		prescribe(finding, "report this as a bug, with the output of dmesg and xrma stat");
}
