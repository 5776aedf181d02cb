// SPDX-License-Identifier: MIT
/* What is measured, in the order of the report, and what xrma aims for. */
#include "report.h"

/* clang-format off */

const struct method methods[] = {
	{ "xrma", "xrma", OURS },
	{ "xrma-xpmem", "xrma's /dev/xpmem", OURS },
	{ "xrma-linked", "xrma, linked", OURS },
	{ "xrma-one-call", "xrma, in one call", OURS },
	{ "XPMEM", "XPMEM", RIVAL },
	{ "CMA", "CMA", RIVAL },
	{ "UCX", "UCX", RIVAL },
	{ "shm-XPMEM", "shm 2 on XPMEM", RIVAL },
	{ "shm", "shm 1.17", RIVAL },
	{ "tcp", "tcp alone", RIVAL },
	{ "shm-on-xrma", "shm 2 on xrma", YARDSTICK },
	{ "bare-key", "a bare key", YARDSTICK },
	{ "memfd", "memfd", YARDSTICK },
	{ "memcpy", "memcpy", YARDSTICK },
	{ "no-device", "no module", YARDSTICK },
	{ 0 },
};

#define ROW(name, text, ...) { .id = name, .label = text, .targets = { __VA_ARGS__ } }
#define ROW_IN(units, name, text, ...) \
	{ .id = name, .label = text, .targets = { __VA_ARGS__ }, .unit = units }

#define NO_TARGET { 0 }
#define AT_MOST(most, text) { text, .limit = (most) }
#define INSTRUCTIONS(most) \
	{ "at most " #most " instructions", .limit = (most), .instructions_only = true }
#define CHEAPER(times, method) \
	{ #times "x cheaper than " method, 1.0 / (times), .reference_method = (method) }
#define NO_DEARER(method) { "no dearer than " method, 1, .reference_method = (method) }
#define WITHIN(percent, method) \
	{ "within " #percent "% of " method, 1 + (percent) / 100.0, .reference_method = (method) }
#define OF_ROW(row, share, text) { text, share, .reference_row = (row) }
#define GAIN_AS_IN(row) \
	{ "75% of x86-64's gain over memfd", 1 / 0.75, "memfd", .as_in_row = (row), \
	  .instructions_only = true }
/* `gain` is XPMEM's cost over xrma's. */
#define PATTERN(name, gain, text) \
	ROW(name, text, \
	    { "a gain of " #gain " on XPMEM, less 3%", 1 / (0.97 * (gain)), \
	      .reference_method = "XPMEM" })

static const struct row attachments[] = {
	ROW("forward", "First touch of 64 MiB, a page", INSTRUCTIONS(95), CHEAPER(3, "XPMEM")),
	ROW("backward", "First touch, backward, a page", INSTRUCTIONS(95), CHEAPER(3, "XPMEM")),
	ROW("sparse", "First touch, sparse, a page touched",
	    CHEAPER(2, "XPMEM"), NO_DEARER("memfd")),
	ROW("huge", "First touch of huge pages, per 4 KiB", CHEAPER(15, "XPMEM")),
	ROW("again", "Attach and touch again, a page", INSTRUCTIONS(95), CHEAPER(10, "XPMEM")),
	ROW("fourth", "First touch by a fourth process, a page", CHEAPER(10, "XPMEM")),
	ROW("detach", "Detach a touched 64 MiB", CHEAPER(1.5, "XPMEM")),
	ROW("cycle", "Attach, touch and detach 4 KiB", NO_DEARER("XPMEM")),
	{ 0 },
};

static const struct row owner[] = {
	ROW("owner-100", "Owner's mmap, touch, munmap; 100 attachments", WITHIN(15, "no-device")),
	ROW("owner", "Owner's mmap, touch, munmap; 10,000 attachments", WITHIN(15, "no-device")),
	{ 0 },
};

/* bench/patterns.c reads what to do from each id. */
static const struct row patterns[] = {
	PATTERN("resident:load:forward:1", 7.5, "Resident: load forward"),
	PATTERN("resident:store:forward:1", 7.5, "Resident: store forward"),
	PATTERN("resident:load:backward:1", 7.5, "Resident: load backward"),
	PATTERN("resident:load:random:1", 4, "Resident: load in random order"),
	PATTERN("resident:load:streams3:1", 5, "Resident: load 3 streams"),
	PATTERN("resident:load:streams8:1", 5, "Resident: load 8 streams"),
	PATTERN("resident:load:streams32:1", 4, "Resident: load 32 streams"),
	PATTERN("resident:load:step2:1", 4, "Resident: load every 2nd page"),
	PATTERN("resident:load:step16:1", 1, "Resident: load every 16th page"),
	PATTERN("shared:load:forward:1", 7, "Shared memory: load forward"),
	PATTERN("huge:load:forward:1", 10, "Huge pages: load forward"),
	PATTERN("fresh:store:forward:1", 1, "Untouched: store forward"),
	PATTERN("fresh:store:backward:1", 1, "Untouched: store backward"),
	PATTERN("fresh:store:streams2:1", 1, "Untouched: store 2 streams"),
	PATTERN("fresh:store:streams3:1", 1, "Untouched: store 3 streams"),
	PATTERN("fresh:store:streams16:1", 1, "Untouched: store 16 streams"),
	PATTERN("fresh:store:step2:1", 1, "Untouched: store every 2nd page"),
	PATTERN("fresh:store:step5:1", 1, "Untouched: store every 5th page"),
	PATTERN("fresh:store:step64:1", 1, "Untouched: store every 64th page"),
	PATTERN("fresh:store:random:1", 0.8, "Untouched: store in random order"),
	PATTERN("fresh:load:forward:1", 1, "Untouched: load forward"),
	PATTERN("fresh:load:backward:1", 1, "Untouched: load backward"),
	PATTERN("fresh:add:forward:1", 1, "Untouched: load and store"),
	PATTERN("fresh:add:forward:8", 1, "Untouched: load and store, 8 peers"),
	PATTERN("fresh:add:forward:64", 1, "Untouched: load and store, 64 peers"),
	PATTERN("freshhuge:add:forward:1", 1, "Untouched huge pages: load and store"),
	PATTERN("freshhuge:add:forward:64", 1, "Untouched huge pages: load and store, 64 peers"),
	PATTERN("forked:load:forward:1", 0.85, "After a fork: load forward"),
	PATTERN("forked:load:forward:8", 0.85, "After a fork: load forward, 8 peers"),
	PATTERN("forked:load:forward:64", 0.85, "After a fork: load forward, 64 peers"),
	PATTERN("resident:load:cycle4:1", 1, "Attach, load, detach every 4th page"),
	PATTERN("resident:load:cycle32:1", 0.95, "Attach, load, detach every 32nd page"),
	PATTERN("resident:load:cycle512:1", 0.95, "Attach, load, detach every 512th page"),
	PATTERN("resident:every2:cycle4:1", 1, "Attach and detach every 4th page, load half"),
	PATTERN("fresh:store:cycle4:1", 1, "Untouched: attach, store, detach every 4th page"),
	PATTERN("resident:discard:forward:1", 1, "The owner discards what a peer read"),
	PATTERN("resident:discard:forward:16", 1.5, "The owner discards what a peer read, 16 peers"),
	PATTERN("resident:discard:forward:64", 3.5, "The owner discards what a peer read, 64 peers"),
	PATTERN("resident:unmap:forward:1", 1.1, "The owner unmaps what a peer read"),
	PATTERN("resident:unmap:forward:64", 3.5, "The owner unmaps what a peer read, 64 peers"),
	{ 0 },
};

static const struct row allocation[] = {
	ROW_IN("", "allocated", "Pages allocated for each one touched, 1 in 64",
	       AT_MOST(1, "only those touched")),
	{ 0 },
};

static const struct row numa[] = {
	PATTERN("scanned:load:forward:1", 1, "After a balancing scan: load forward"),
	PATTERN("scanned:store:backward:1", 1, "After a balancing scan: store backward"),
	PATTERN("remote:store:forward:1", 1, "Untouched, bound to the other node: store forward"),
	{ 0 },
};

static const struct row copies[] = {
	ROW("warm-4k", "Copy call, warm, 4 KiB", CHEAPER(2, "CMA")),
	ROW("warm-64k", "Copy call, warm, 64 KiB", NO_TARGET),
	ROW("warm-1m", "Copy call, warm, 1 MiB", CHEAPER(4, "CMA")),
	ROW("warm-16m", "Copy call, warm, 16 MiB", CHEAPER(4, "CMA")),
	ROW("cold-4k", "Copy call, cold, 4 KiB", WITHIN(10, "CMA")),
	ROW("cold-64k", "Copy call, cold, 64 KiB", NO_DEARER("CMA")),
	ROW("cold-1m", "Copy call, cold, 1 MiB", CHEAPER(3, "CMA")),
	ROW("cold-16m", "Copy call, cold, 16 MiB", NO_DEARER("CMA")),
	{ 0 },
};

static const struct row mapped_copies[] = {
	ROW("map-4k", "Attach, copy, detach 4 KiB, less the copy", NO_TARGET),
	ROW("map-64k", "Attach, copy, detach 64 KiB, less the copy", NO_TARGET),
	ROW("map-1m", "Attach, copy, detach 1 MiB, less the copy", NO_TARGET),
	ROW("map-16m", "Attach, copy, detach 16 MiB, less the copy", NO_TARGET),
	ROW("attached-1m", "Copy 1 MiB from a warm attachment", NO_TARGET),
	{ 0 },
};

static const struct row cache[] = {
	ROW("pin-first", "Pin 16 MiB", INSTRUCTIONS(1200000)),
	ROW("pin-again", "Pin it again",
	    OF_ROW("pin-first", 1.0 / 50, "50x cheaper than the first pin")),
	ROW("pinned-touch", "First touch of pinned memory, a page",
	    OF_ROW("pinned-again", 1.05, "within 5% of attaching again")),
	ROW("pinned-again", "Attach and touch that again, a page", NO_TARGET),
	ROW_IN("", "walks", "Walks of the owner's page tables, for 16 peers",
	       AT_MOST(1.05, "once, within 5%")),
	ROW_IN("%", "memory", "Kernel memory, of the bytes touched", AT_MOST(0.25, "at most 0.25%")),
	ROW_IN("%", "memory-huge", "Kernel memory, for huge pages",
	       OF_ROW("memory", 0.1, "a tenth of that for small pages")),
	{ 0 },
};

static const struct row locks[] = {
	ROW_IN("", "hit-shared", "Hit: owner's locks, shared", AT_MOST(1, "one")),
	ROW_IN("", "hit-exclusive", "Hit: owner's locks, exclusive", AT_MOST(0, "none")),
	ROW_IN("", "hit-flushes", "Hit: TLB flushes", AT_MOST(0, "none")),
	ROW_IN("", "first-hit-shared", "An attachment's first hit: owner's locks, shared",
	       NO_TARGET),
	ROW_IN("", "first-hit-exclusive", "An attachment's first hit: owner's locks, exclusive",
	       NO_TARGET),
	ROW_IN("", "first-hit-flushes", "An attachment's first hit: TLB flushes",
	       AT_MOST(0, "none")),
	ROW_IN("", "miss-shared", "Miss: owner's locks, shared", NO_TARGET),
	ROW_IN("", "miss-exclusive", "Miss: owner's locks, exclusive", NO_TARGET),
	ROW_IN("", "miss-flushes", "Miss: TLB flushes", AT_MOST(0, "none")),
	ROW_IN("", "detach-shared", "Detach: owner's locks, shared", NO_TARGET),
	ROW_IN("", "detach-exclusive", "Detach: owner's locks, exclusive", NO_TARGET),
	ROW_IN("", "detach-flushes", "Detach: TLB flushes", NO_DEARER("XPMEM")),
	ROW_IN("", "invalidation-shared", "Invalidation: owner's locks, shared", NO_TARGET),
	ROW_IN("", "invalidation-exclusive", "Invalidation: owner's locks, exclusive", NO_TARGET),
	ROW_IN("", "invalidation-flushes", "Invalidation: TLB flushes",
	       AT_MOST(2, "the owner's and one peer's")),
	{ 0 },
};

static const struct row together[] = {
	ROW_IN("µs", "alone-touch", "First touch, a page: one peer", NO_TARGET),
	ROW_IN("µs", "together-touch", "First touch, a page: two peers at once", NO_TARGET),
	ROW_IN("µs", "alone-cycle", "Attach, touch, detach 4 KiB: one peer", NO_TARGET),
	ROW_IN("µs", "together-cycle", "Attach, touch, detach 4 KiB: two peers at once", NO_TARGET),
	{ 0 },
};

static const struct row arm64[] = {
	ROW("arm64-forward", "arm64: first touch of 64 MiB, a page", GAIN_AS_IN("forward")),
	ROW("arm64-backward", "arm64: first touch, backward, a page", GAIN_AS_IN("backward")),
	ROW("arm64-sparse", "arm64: first touch, sparse, a page touched", NO_TARGET),
	ROW("arm64-huge", "arm64: first touch of huge pages, per 4 KiB", NO_TARGET),
	ROW("arm64-again", "arm64: attach and touch again, a page", GAIN_AS_IN("again")),
	ROW("arm64-fourth", "arm64: first touch by a fourth process, a page", NO_TARGET),
	ROW("arm64-detach", "arm64: detach a touched 64 MiB", NO_TARGET),
	{ 0 },
};

static const struct row keys[] = {
	ROW("key", "Unpack, use and release one cached key", CHEAPER(2, "UCX")),
	ROW("keys", "Unpack, use and release 16 keys in turn, a key", CHEAPER(2, "UCX")),
	ROW_IN("", "key-calls", "System calls in that (1 if any)", AT_MOST(0, "no system call")),
	{ 0 },
};

static const struct row table[] = {
	ROW("table-near-2", "Resolve an address on this node, 2 regions", WITHIN(100, "bare-key")),
	ROW("table-far-2", "Resolve one on another node, 2 regions", WITHIN(100, "bare-key")),
	ROW("table-near-1024", "Resolve an address on this node, 1,024 regions", WITHIN(100, "bare-key")),
	ROW("table-far-1024", "Resolve one on another node, 1,024 regions", WITHIN(100, "bare-key")),
	{ 0 },
};

static const struct row provider[] = {
	ROW("fi-write", "fi_write, 8 bytes", CHEAPER(3, "shm")),
	ROW("fi-read", "fi_read, 8 bytes", CHEAPER(3, "shm")),
	ROW("fi-add", "Fetch-add, 8 bytes", CHEAPER(3, "shm")),
	ROW("fi-write-1m", "fi_write, 1 MiB", WITHIN(5, "memcpy")),
	ROW("fi-send", "Message, 8 bytes", NO_DEARER("shm")),
	ROW("fi-send-1m", "Message, 1 MiB, reused buffer, less the copy", NO_DEARER("shm-XPMEM")),
	{ 0 },
};

#define FOOTPRINT(ranks, pair_target) \
	ROW_IN("KiB", "fi-open-" #ranks, "Address space of an endpoint, " #ranks " ranks", \
	       AT_MOST(4096, "at most 4 MiB")), \
	ROW_IN("KiB", "fi-peer-" #ranks, "Address space for each peer, " #ranks " ranks", \
	       AT_MOST(2048, "at most 2 MiB")), \
	ROW_IN("KiB", "fi-pair-" #ranks, "Memory for each pair that has talked, " #ranks " ranks", \
	       pair_target), \
	ROW("fi-departure-" #ranks, "A poll after a peer has closed, " #ranks " ranks", NO_TARGET)

static const struct row footprint[] = {
	/* Among few ranks, each one's own memory outweighs the pairs'. */
	FOOTPRINT(16, NO_TARGET),
	FOOTPRINT(64, AT_MOST(15, "1 GB at 256 ranks")),
	ROW("fi-directed", "A directed receive, behind 50,000 other messages", NO_TARGET),
	{ 0 },
};

static const struct row linked[] = {
	ROW("linked-local", "Linked mode: 8-byte put within the node", INSTRUCTIONS(494)),
	ROW("linked-remote", "Linked mode: 8-byte put by the network", WITHIN(10, "tcp")),
	{ 0 },
};

static const struct row mpi[] = {
	ROW("mpi-whole-once", "MPI, 1 MiB, buffer used once, end to end", NO_TARGET),
	ROW("mpi-whole-reused", "MPI, 1 MiB, reused buffer, end to end", WITHIN(3, "XPMEM")),
	ROW("mpi-whole-new", "MPI, 1 MiB, with the buffer's mmap, fill and munmap", NO_TARGET),
	ROW("mpi-once", "MPI, 1 MiB, buffer used once, less the copy", INSTRUCTIONS(92000)),
	ROW("mpi-reused", "MPI, 1 MiB, reused buffer, less the copy", NO_TARGET),
	{ 0 },
};

const struct section sections[] = {
	{ "mpi", "An MPI message", mpi, WITH_FAULTS },
	{ "attachments", "Attachments", attachments, WITH_FAULTS },
	{ "owner", "The owner's unrelated work", owner, NO_DETAIL },
	{ "patterns", "Patterns, a page visited", patterns, WITH_FAULTS },
	{ "allocation", "Untouched memory", allocation, NO_DETAIL },
	{ "numa", "Two NUMA nodes, a page visited", numa, WITH_FAULTS },
	{ "copies", "Copy calls, less the copy", copies, NO_DETAIL },
	{ "mapped-copies", "Copies through a mapping", mapped_copies, NO_DETAIL },
	{ "cache", "Pins and the cache", cache, NO_DETAIL },
	{ "locks", "Count", locks, NO_DETAIL },
	{ "together", "Two CPUs", together, WITH_RANGE },
	{ "arm64", "arm64", arm64, WITH_FAULTS },
	{ "keys", "Keys", keys, NO_DETAIL },
	{ "table", "The region table", table, NO_DETAIL },
	{ "provider", "The provider", provider, NO_DETAIL },
	{ "footprint", "The provider on a full node", footprint, NO_DETAIL },
	{ "linked", "Jobs that span nodes", linked, NO_DETAIL },
	{ 0 },
};

const struct headline headlines[] = {
	{ "mpi-whole-once", "XPMEM", "An MPI message of 1 MiB from a buffer used once, end to end" },
	{ "mpi-whole-reused", "XPMEM", "The same from a reused buffer" },
	{ "forward", "XPMEM", "First touch of resident memory, a page" },
	{ "again", "XPMEM", "Attaching and touching it again, a page" },
	{ "fresh:store:forward:1", "XPMEM", "First touch of untouched memory, a page" },
	{ "fresh:store:random:1", "XPMEM", "The same in random order" },
	{ "forked:load:forward:1", "XPMEM", "First touch after the owner has forked, a page" },
	{ "owner-100", "XPMEM", "The owner's own `mmap()` and `munmap()`, with 100 attachments" },
	{ "owner", "XPMEM", "The same with 10,000" },
	{ "cold-4k", "CMA", "A copy call for 4 KiB used once, less the copy" },
	{ "warm-1m", "CMA", "A repeated copy call for 1 MiB, less the copy" },
	{ "fi-write", "shm-XPMEM", "An 8-byte `fi_write`" },
	{ "fi-send-1m", "shm-XPMEM", "A libfabric message of 1 MiB, less the copy" },
	{ 0 },
};
