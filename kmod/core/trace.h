/* SPDX-License-Identifier: GPL-2.0-only */
/* Tracepoints. They name processes and segments by serial: an id grants access. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM xrma

#if !defined(XRMA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define XRMA_TRACE_H

#include <linux/tracepoint.h>

#include "core/objects.h"

DECLARE_EVENT_CLASS(xrma_segment_class,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range),
	TP_ARGS(segment, range),
	TP_STRUCT__entry(
		__field(u64, owner)
		__field(u64, segment)
		__field(unsigned long, start)
		__field(unsigned long, end)
	),
	TP_fast_assign(
		__entry->owner = segment->owner->serial.value;
		__entry->segment = segment->serial.value;
		__entry->start = range->start;
		__entry->end = range->end;
	),
	TP_printk("owner=%llu segment=%llu range=%#lx-%#lx",
		  __entry->owner, __entry->segment, __entry->start, __entry->end)
);

DEFINE_EVENT(xrma_segment_class, xrma_make,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range),
	TP_ARGS(segment, range));

DEFINE_EVENT(xrma_segment_class, xrma_remove,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range),
	TP_ARGS(segment, range));

DEFINE_EVENT(xrma_segment_class, xrma_attach,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range),
	TP_ARGS(segment, range));

DEFINE_EVENT(xrma_segment_class, xrma_detach,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range),
	TP_ARGS(segment, range));

DECLARE_EVENT_CLASS(xrma_access_class,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range,
		 bool write, int err),
	TP_ARGS(segment, range, write, err),
	TP_STRUCT__entry(
		__field(u64, segment)
		__field(unsigned long, start)
		__field(unsigned long, end)
		__field(bool, write)
		__field(int, err)
	),
	TP_fast_assign(
		__entry->segment = segment->serial.value;
		__entry->start = range->start;
		__entry->end = range->end;
		__entry->write = write;
		__entry->err = err;
	),
	TP_printk("segment=%llu range=%#lx-%#lx write=%d err=%d",
		  __entry->segment, __entry->start, __entry->end, __entry->write, __entry->err)
);

DEFINE_EVENT(xrma_access_class, xrma_fault,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range,
		 bool write, int err),
	TP_ARGS(segment, range, write, err));

DEFINE_EVENT(xrma_access_class, xrma_sigbus,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range,
		 bool write, int err),
	TP_ARGS(segment, range, write, err));

DEFINE_EVENT(xrma_access_class, xrma_copy,
	TP_PROTO(const struct xrma_segment *segment, const struct xrma_range *range,
		 bool write, int err),
	TP_ARGS(segment, range, write, err));

TRACE_EVENT(xrma_invalidate,
	TP_PROTO(const struct xrma_space *owner, const struct xrma_range *range, int event),
	TP_ARGS(owner, range, event),
	TP_STRUCT__entry(
		__field(u64, owner)
		__field(unsigned long, start)
		__field(unsigned long, end)
		__field(int, event)
	),
	TP_fast_assign(
		__entry->owner = owner->serial.value;
		__entry->start = range->start;
		__entry->end = range->end;
		__entry->event = event;
	),
	TP_printk("owner=%llu range=%#lx-%#lx event=%d",
		  __entry->owner, __entry->start, __entry->end, __entry->event)
);

TRACE_EVENT(xrma_pin,
	TP_PROTO(const struct xrma_space *owner, const struct xrma_range *range, bool hit, int err),
	TP_ARGS(owner, range, hit, err),
	TP_STRUCT__entry(
		__field(u64, owner)
		__field(unsigned long, start)
		__field(unsigned long, end)
		__field(bool, hit)
		__field(int, err)
	),
	TP_fast_assign(
		__entry->owner = owner->serial.value;
		__entry->start = range->start;
		__entry->end = range->end;
		__entry->hit = hit;
		__entry->err = err;
	),
	TP_printk("owner=%llu range=%#lx-%#lx hit=%d err=%d",
		  __entry->owner, __entry->start, __entry->end, __entry->hit, __entry->err)
);

#endif /* XRMA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH core
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
