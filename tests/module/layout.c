// SPDX-License-Identifier: MIT
/* The numbers that released programs have compiled in. None of these may ever change. */
#include <stddef.h>

#include "helpers/helpers.h"

#define FIELD(type, field, offset, size)                                    \
	do {                                                                \
		ck_assert_uint_eq(offsetof(struct type, field), offset);    \
		ck_assert_uint_eq(sizeof(((struct type *)0)->field), size); \
	} while (0)

#define HEADER(type)                      \
	do {                              \
		FIELD(type, size, 0, 4);  \
		FIELD(type, flags, 4, 4); \
	} while (0)

TEST(arguments_keep_their_layout)
{
	HEADER(xrma_ioc_query);
	FIELD(xrma_ioc_query, out_abi_version, 8, 4);
	FIELD(xrma_ioc_query, out_max_copy_vecs, 12, 4);
	FIELD(xrma_ioc_query, out_features, 16, 8);
	FIELD(xrma_ioc_query, out_node_id, 24, 8);
	FIELD(xrma_ioc_query, out_max_segments, 32, 4);
	FIELD(xrma_ioc_query, out_max_permits, 36, 4);
	FIELD(xrma_ioc_query, out_max_pins, 40, 4);
	FIELD(xrma_ioc_query, out_max_pinned_regions, 44, 4);
	FIELD(xrma_ioc_query, out_max_pinned_bytes, 48, 8);
	FIELD(xrma_ioc_query, out_max_cache_bytes, 56, 8);

	HEADER(xrma_ioc_make);
	FIELD(xrma_ioc_make, address, 8, 8);
	FIELD(xrma_ioc_make, length, 16, 8);
	FIELD(xrma_ioc_make, mode, 24, 4);
	FIELD(xrma_ioc_make, reserved, 28, 4);
	FIELD(xrma_ioc_make, out_segment, 32, 8);

	HEADER(xrma_ioc_id);
	FIELD(xrma_ioc_id, id, 8, 8);

	HEADER(xrma_ioc_get);
	FIELD(xrma_ioc_get, segment, 8, 8);
	FIELD(xrma_ioc_get, out_permit, 16, 8);
	FIELD(xrma_ioc_get, out_offset, 24, 8);
	FIELD(xrma_ioc_get, out_length, 32, 8);

	HEADER(xrma_ioc_attach);
	FIELD(xrma_ioc_attach, permit, 8, 8);
	FIELD(xrma_ioc_attach, offset, 16, 8);
	FIELD(xrma_ioc_attach, length, 24, 8);
	FIELD(xrma_ioc_attach, address, 32, 8);
	FIELD(xrma_ioc_attach, out_address, 40, 8);

	HEADER(xrma_ioc_address);
	FIELD(xrma_ioc_address, address, 8, 8);

	HEADER(xrma_ioc_prefault);
	FIELD(xrma_ioc_prefault, address, 8, 8);
	FIELD(xrma_ioc_prefault, length, 16, 8);

	HEADER(xrma_ioc_copy);
	FIELD(xrma_ioc_copy, permit, 8, 8);
	FIELD(xrma_ioc_copy, vecs, 16, 8);
	FIELD(xrma_ioc_copy, count, 24, 4);
	FIELD(xrma_ioc_copy, reserved, 28, 4);
	FIELD(xrma_ioc_copy, out_copied, 32, 8);

	HEADER(xrma_ioc_pin);
	FIELD(xrma_ioc_pin, address, 8, 8);
	FIELD(xrma_ioc_pin, length, 16, 8);
	FIELD(xrma_ioc_pin, out_pin, 24, 8);

	HEADER(xrma_ioc_event);
	FIELD(xrma_ioc_event, out_permit, 8, 8);
	FIELD(xrma_ioc_event, out_segment, 16, 8);

	HEADER(xrma_ioc_map_status);
	FIELD(xrma_ioc_map_status, out_address, 8, 8);

	HEADER(xrma_ioc_counters);
	FIELD(xrma_ioc_counters, process, 8, 8);
	FIELD(xrma_ioc_counters, values, 16, 8);
	FIELD(xrma_ioc_counters, capacity, 24, 4);
	FIELD(xrma_ioc_counters, out_count, 28, 4);

	HEADER(xrma_ioc_list);
	FIELD(xrma_ioc_list, kind, 8, 4);
	FIELD(xrma_ioc_list, record_size, 12, 4);
	FIELD(xrma_ioc_list, process, 16, 8);
	FIELD(xrma_ioc_list, records, 24, 8);
	FIELD(xrma_ioc_list, capacity, 32, 4);
	FIELD(xrma_ioc_list, out_count, 36, 4);
}

TEST(records_keep_their_layout)
{
	FIELD(xrma_copy_vec, local, 0, 8);
	FIELD(xrma_copy_vec, offset, 8, 8);
	FIELD(xrma_copy_vec, length, 16, 8);
	ck_assert_uint_eq(sizeof(struct xrma_copy_vec), 24);

	FIELD(xrma_status, losses, 0, 8);

	FIELD(xrma_process_info, serial, 0, 8);
	FIELD(xrma_process_info, pid, 8, 4);
	FIELD(xrma_process_info, uid, 12, 4);
	FIELD(xrma_process_info, name, 16, 16);
	FIELD(xrma_process_info, sigbus_address, 32, 8);
	FIELD(xrma_process_info, sigbus_owner_pid, 40, 4);
	FIELD(xrma_process_info, sigbus_reason, 44, 4);

	FIELD(xrma_segment_info, serial, 0, 8);
	FIELD(xrma_segment_info, address, 8, 8);
	FIELD(xrma_segment_info, length, 16, 8);
	FIELD(xrma_segment_info, mode, 24, 4);
	FIELD(xrma_segment_info, flags, 28, 4);

	FIELD(xrma_permit_info, segment, 0, 8);
	FIELD(xrma_permit_info, attached_bytes, 8, 8);
	FIELD(xrma_permit_info, attachments, 16, 4);
	FIELD(xrma_permit_info, flags, 20, 4);
	FIELD(xrma_permit_info, owner_pid, 24, 4);
	FIELD(xrma_permit_info, owner_uid, 28, 4);
	FIELD(xrma_permit_info, holder_pid, 32, 4);
	FIELD(xrma_permit_info, holder_uid, 36, 4);
}

/* Each value is `first` plus its index, or with `bits` the bit of its index. */
static void assert_sequence(const uint64_t *values, size_t count, uint64_t first, bool bits)
{
	for (size_t i = 0; i < count; i++)
		ck_assert_uint_eq(values[i], bits ? 1ULL << i : first + i);
}

#define VALUES(...) (const uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ }))
#define COUNT_FROM(first, ...) assert_sequence(VALUES(__VA_ARGS__), first, false)
#define BITS_FROM_THE_LOWEST(...) assert_sequence(VALUES(__VA_ARGS__), 0, true)

TEST(constants_keep_their_values)
{
	COUNT_FROM(0xd700, XRMA_IOC_QUERY, XRMA_IOC_MAKE, XRMA_IOC_REMOVE, XRMA_IOC_GET,
		   XRMA_IOC_RELEASE, XRMA_IOC_ATTACH, XRMA_IOC_DETACH, XRMA_IOC_PREFAULT,
		   XRMA_IOC_COPY, XRMA_IOC_PIN, XRMA_IOC_UNPIN, XRMA_IOC_NEXT_EVENT,
		   XRMA_IOC_MAP_STATUS, XRMA_IOC_CHECK_PERMIT, XRMA_IOC_CHECK_ATTACHMENT,
		   XRMA_IOC_COUNTERS, XRMA_IOC_LIST);
	COUNT_FROM(0, XRMA_LIST_PROCESSES, XRMA_LIST_SEGMENTS, XRMA_LIST_PEERS, XRMA_LIST_PERMITS);
	COUNT_FROM(0, XRMA_COUNTER_PROCESSES, XRMA_COUNTER_SEGMENTS, XRMA_COUNTER_PERMITS,
		   XRMA_COUNTER_ATTACHMENTS, XRMA_COUNTER_PINS, XRMA_COUNTER_PINNED_REGIONS,
		   XRMA_COUNTER_PINNED_BYTES, XRMA_COUNTER_IDLE_BYTES, XRMA_COUNTER_CACHE_BYTES,
		   XRMA_COUNTER_ATTACHES, XRMA_COUNTER_FAULTS, XRMA_COUNTER_HITS,
		   XRMA_COUNTER_MISSES, XRMA_COUNTER_HUGE_MAPPINGS, XRMA_COUNTER_COPIES,
		   XRMA_COUNTER_COPIED_BYTES, XRMA_COUNTER_SIGBUS_GONE, XRMA_COUNTER_SIGBUS_HOLE,
		   XRMA_COUNTER_SIGBUS_DENIED, XRMA_COUNTER_SIGBUS_BACKING,
		   XRMA_COUNTER_WALKED_PAGES, XRMA_COUNTER_INVALIDATIONS, XRMA_COUNTER_EVICTIONS,
		   XRMA_COUNTER_GATE_TIMEOUTS, XRMA_COUNTER_PIN_HITS, XRMA_COUNTER_PIN_MISSES,
		   XRMA_COUNTER_PIN_REFUSALS, XRMA_COUNTER_PIN_EVICTIONS,
		   XRMA_COUNTER_PIN_INVALIDATIONS, XRMA_COUNTER_REPINS);
	BITS_FROM_THE_LOWEST(XRMA_FEATURE_HUGE_MAPPINGS, XRMA_FEATURE_XPMEM_DEVICE,
			     XRMA_FEATURE_SHARE_WHOLE);
	BITS_FROM_THE_LOWEST(XRMA_MAKE_WHOLE, XRMA_MAKE_ABSOLUTE);
	BITS_FROM_THE_LOWEST(XRMA_GET_WRITE);
	BITS_FROM_THE_LOWEST(XRMA_ATTACH_FIXED, XRMA_ATTACH_REPLACE, XRMA_ATTACH_READ_ONLY,
			     XRMA_ATTACH_NO_SIGBUS);
	BITS_FROM_THE_LOWEST(XRMA_PREFAULT_WRITE);
	BITS_FROM_THE_LOWEST(XRMA_COPY_WRITE);
	BITS_FROM_THE_LOWEST(XRMA_COUNTERS_NODE);
	BITS_FROM_THE_LOWEST(XRMA_PERMIT_WRITE, XRMA_PERMIT_GONE);
	ck_assert_uint_eq(XRMA_WHOLE_LENGTH, 1ULL << 62);
}
