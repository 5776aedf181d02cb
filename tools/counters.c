// SPDX-License-Identifier: MIT
/* What each counter is called, and what it tells a user. */
#include "counters.h"

#define COUNTER(id, text, ...) [XRMA_COUNTER_##id] = { .name = text, .meaning = __VA_ARGS__ }
#define LEVEL .is_level = true
#define SIZE .is_size = true
#define FAULT .is_sigbus = true

const struct counter counters[XRMA_COUNTER_COUNT] = {
	COUNTER(PROCESSES, "processes", "have the device open", LEVEL),
	COUNTER(SEGMENTS, "segments", "are exported", LEVEL),
	COUNTER(PERMITS, "permits", "to segments are held", LEVEL),
	COUNTER(ATTACHMENTS, "attachments", "are mapped", LEVEL),
	COUNTER(PINS, "pins", "are held", LEVEL),
	COUNTER(PINNED_REGIONS, "pinned_regions", "are in the pin cache", LEVEL),
	COUNTER(PINNED_BYTES, "pinned_bytes", "are charged for those regions", LEVEL, SIZE),
	COUNTER(IDLE_BYTES, "idle_bytes", "of them are kept only for reuse", LEVEL, SIZE),
	COUNTER(CACHE_BYTES, "cache_bytes", "of kernel memory hold translations", LEVEL, SIZE),

	COUNTER(ATTACHES, "attaches", "attachments made"),
	COUNTER(FAULTS, "faults", "page faults in attachments"),
	COUNTER(HITS, "hits", "faults and copy steps served by the cache"),
	COUNTER(MISSES, "misses", "those that had to go to the owner"),
	COUNTER(HUGE_MAPPINGS, "huge_mappings", "huge pages mapped whole"),
	COUNTER(COPIES, "copies", "copy calls"),
	COUNTER(COPIED_BYTES, "copied_bytes", "moved by them", SIZE),
	COUNTER(SIGBUS_GONE, "sigbus_gone", "the owner had exited or removed the segment", FAULT),
	COUNTER(SIGBUS_HOLE, "sigbus_hole", "the owner had nothing mapped at that address", FAULT),
	COUNTER(SIGBUS_DENIED, "sigbus_denied",
		"the owner's protection or kind of memory forbade it", FAULT),
	COUNTER(SIGBUS_BACKING, "sigbus_backing",
		"past a file's end, an I/O error or a poisoned page", FAULT),

	COUNTER(WALKED_PAGES, "walked_pages", "page-table entries read in owners"),
	COUNTER(INVALIDATIONS, "invalidations", "changes that hit cached translations"),
	COUNTER(EVICTIONS, "evictions", "chunks of translations dropped for room"),
	COUNTER(GATE_TIMEOUTS, "gate_timeouts", "invalidations that stopped waiting for a peer"),
	COUNTER(PIN_HITS, "pin_hits", "pins served by the cache"),
	COUNTER(PIN_MISSES, "pin_misses", "pins that had to pin pages"),
	COUNTER(PIN_REFUSALS, "pin_refusals", "pins refused by ulimit -l or a module limit"),
	COUNTER(PIN_EVICTIONS, "pin_evictions", "idle regions dropped for room"),
	COUNTER(PIN_INVALIDATIONS, "pin_invalidations", "regions whose memory changed"),
	COUNTER(REPINS, "repins", "regions made whole again after that"),
};

_Static_assert(XRMA_COUNTER_REPINS + 1 == XRMA_COUNTER_COUNT, "describe the new counter above");
