/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The ioctl ABI of /dev/xrma.
 *
 * Every argument starts with its own size and a flags word. A struct grows
 * only at its end, and zero in a new field means the old behaviour. Fields
 * named out_* are written on success, and never read. Reserved fields must be
 * zero. A call that fails changes nothing, unless it says otherwise.
 *
 * Objects belong to the address space that made them, whichever of its
 * descriptors is used. Its exit, its exec or its last close ends them all.
 *
 * Errors mean the same in every call:
 *
 *  ENOTTY      Unknown ioctl.
 *  EBADFD      Another address space opened this descriptor.
 *  E2BIG       The struct is longer than this module's, and the rest is not zero.
 *  EOPNOTSUPP  Unknown flag or kind, or a reserved field is not zero.
 *  EINVAL      A field makes no sense: a short struct, a zero or overflowing
 *              length, a misaligned address, memory that is no attachment.
 *  EFAULT      The caller's own memory is missing or unsuitable.
 *  ENOENT      No such id here: never issued, ended, or another process's.
 *  EIDRM       The permit is valid, but its segment is gone.
 *  EACCES      The segment's mode or the permit does not allow this.
 *  ERANGE      The range is not inside the segment.
 *  ENXIO       The owner has no memory there that allows this access.
 *  EEXIST      The requested address is taken.
 *  ENOSPC      The process has as many objects of this kind as it may.
 *  EDQUOT      RLIMIT_MEMLOCK or a limit of the pin cache is reached.
 *  EAGAIN      No event is waiting.
 *  ENOMEM      Out of memory, address space or vm.max_map_count.
 *  EINTR       The caller was killed. Other signals interrupt no call.
 */
#ifndef _UAPI_XRMA_H
#define _UAPI_XRMA_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define XRMA_DEVICE_PATH "/dev/xrma"

/* Rises with an addition that a program cannot detect by itself. Nothing is ever taken away. */
#define XRMA_ABI_VERSION 1

#define XRMA_IOC_TYPE 0xD7

#define XRMA_IOC_QUERY		  _IO(XRMA_IOC_TYPE, 0x00) /* xrma_ioc_query */
#define XRMA_IOC_MAKE		  _IO(XRMA_IOC_TYPE, 0x01) /* xrma_ioc_make */
#define XRMA_IOC_REMOVE		  _IO(XRMA_IOC_TYPE, 0x02) /* xrma_ioc_id */
#define XRMA_IOC_GET		  _IO(XRMA_IOC_TYPE, 0x03) /* xrma_ioc_get */
#define XRMA_IOC_RELEASE	  _IO(XRMA_IOC_TYPE, 0x04) /* xrma_ioc_id */
#define XRMA_IOC_ATTACH		  _IO(XRMA_IOC_TYPE, 0x05) /* xrma_ioc_attach */
#define XRMA_IOC_DETACH		  _IO(XRMA_IOC_TYPE, 0x06) /* xrma_ioc_address */
#define XRMA_IOC_PREFAULT	  _IO(XRMA_IOC_TYPE, 0x07) /* xrma_ioc_prefault */
#define XRMA_IOC_COPY		  _IO(XRMA_IOC_TYPE, 0x08) /* xrma_ioc_copy */
#define XRMA_IOC_PIN		  _IO(XRMA_IOC_TYPE, 0x09) /* xrma_ioc_pin */
#define XRMA_IOC_UNPIN		  _IO(XRMA_IOC_TYPE, 0x0a) /* xrma_ioc_id */
#define XRMA_IOC_NEXT_EVENT	  _IO(XRMA_IOC_TYPE, 0x0b) /* xrma_ioc_event */
#define XRMA_IOC_MAP_STATUS	  _IO(XRMA_IOC_TYPE, 0x0c) /* xrma_ioc_map_status */
#define XRMA_IOC_CHECK_PERMIT	  _IO(XRMA_IOC_TYPE, 0x0d) /* xrma_ioc_id */
#define XRMA_IOC_CHECK_ATTACHMENT _IO(XRMA_IOC_TYPE, 0x0e) /* xrma_ioc_address */
#define XRMA_IOC_COUNTERS	  _IO(XRMA_IOC_TYPE, 0x0f) /* xrma_ioc_counters */
#define XRMA_IOC_LIST		  _IO(XRMA_IOC_TYPE, 0x10) /* xrma_ioc_list */

/* Huge pages of the owner are mapped as huge pages in its peers. */
#define XRMA_FEATURE_HUGE_MAPPINGS (1U << 0)
/* This module serves /dev/xpmem too. */
#define XRMA_FEATURE_XPMEM_DEVICE  (1U << 1)
/* The mode of a whole-address-space segment can admit other users. */
#define XRMA_FEATURE_SHARE_WHOLE   (1U << 2)

/**
 * struct xrma_ioc_query - what this module offers. Limits are per process.
 * @size: sizeof(struct xrma_ioc_query)
 * @flags: must be 0
 * @out_abi_version: the module's XRMA_ABI_VERSION
 * @out_max_copy_vecs: most entries in one XRMA_IOC_COPY
 * @out_features: XRMA_FEATURE_*
 * @out_node_id: random, not 0, and the same for every process until the module
 *               is unloaded. Ids mean something only under one node id.
 * @out_max_segments: most segments
 * @out_max_permits: most permits
 * @out_max_pins: most pins
 * @out_max_pinned_regions: most regions in the pin cache, idle ones included
 * @out_max_pinned_bytes: most bytes in them, RLIMIT_MEMLOCK aside
 * @out_max_cache_bytes: most kernel memory in the translation cache
 */
struct xrma_ioc_query {
	__u32 size;
	__u32 flags;
	__u32 out_abi_version;
	__u32 out_max_copy_vecs;
	__aligned_u64 out_features;
	__aligned_u64 out_node_id;
	__u32 out_max_segments;
	__u32 out_max_permits;
	__u32 out_max_pins;
	__u32 out_max_pinned_regions;
	__aligned_u64 out_max_pinned_bytes;
	__aligned_u64 out_max_cache_bytes;
};

/* Export every address. Address and length must be 0. Implies ABSOLUTE. */
#define XRMA_MAKE_WHOLE	   (1U << 0)
/* Offsets are the owner's addresses, instead of counting from the start. */
#define XRMA_MAKE_ABSOLUTE (1U << 1)

/**
 * struct xrma_ioc_make - export a range as a segment
 * @size: sizeof(struct xrma_ioc_make)
 * @flags: XRMA_MAKE_*
 * @address: first byte. It needs no alignment, and nothing has to be mapped.
 * @length: in bytes. Copies keep to it exactly; attachments show whole pages.
 * @mode: 0777 at most. Read and write bits count as a file's do, for the
 *        caller's effective user and group. No capability overrides them.
 * @reserved: must be 0
 * @out_segment: a random id from 1 to 2^63 - 1
 */
struct xrma_ioc_make {
	__u32 size;
	__u32 flags;
	__aligned_u64 address;
	__aligned_u64 length;
	__u32 mode;
	__u32 reserved;
	__aligned_u64 out_segment;
};

/**
 * struct xrma_ioc_id - a call on one object of the caller's
 * @size: sizeof(struct xrma_ioc_id)
 * @flags: must be 0
 * @id: a segment for XRMA_IOC_REMOVE, after which no peer reaches the memory;
 *      a permit for XRMA_IOC_RELEASE, which also unmaps its attachments;
 *      a permit for XRMA_IOC_CHECK_PERMIT, which gives 0 or EIDRM;
 *      a pin for XRMA_IOC_UNPIN
 */
struct xrma_ioc_id {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
};

/* Ask to write as well as read. */
#define XRMA_GET_WRITE (1U << 0)

/**
 * struct xrma_ioc_get - obtain a permit to a segment
 * @size: sizeof(struct xrma_ioc_get)
 * @flags: XRMA_GET_*
 * @segment: from the owner's XRMA_IOC_MAKE. ENOENT if it is gone.
 * @out_permit: a random id from 1 to 2^63 - 1, valid in this process only
 * @out_offset: the segment's first offset: its address if absolute, else 0
 * @out_length: its length, which is XRMA_WHOLE_LENGTH for a whole address space
 */
struct xrma_ioc_get {
	__u32 size;
	__u32 flags;
	__aligned_u64 segment;
	__aligned_u64 out_permit;
	__aligned_u64 out_offset;
	__aligned_u64 out_length;
};

/* Beyond any user address, because runtimes pad their windows past the top. */
#define XRMA_WHOLE_LENGTH (1ULL << 62)

/* Attach at the given address, or fail with EEXIST. */
#define XRMA_ATTACH_FIXED     (1U << 0)
/* With FIXED: unmap what is there, as MAP_FIXED does. */
#define XRMA_ATTACH_REPLACE   (1U << 1)
/* Never writable, even if the permit is. */
#define XRMA_ATTACH_READ_ONLY (1U << 2)
/*
 * An access that would get SIGBUS breaks the attachment instead. From then on
 * all of it shows one scratch page with meaningless contents. Before any
 * access reaches that page, struct xrma_status.losses rises and
 * XRMA_IOC_CHECK_ATTACHMENT starts to fail.
 */
#define XRMA_ATTACH_NO_SIGBUS (1U << 3)

/**
 * struct xrma_ioc_attach - map part of a segment
 * @size: sizeof(struct xrma_ioc_attach)
 * @flags: XRMA_ATTACH_*
 * @permit: from XRMA_IOC_GET
 * @offset: in the segment; needs no alignment
 * @length: in bytes. Every page of the range must hold a byte of the segment.
 * @address: with XRMA_ATTACH_FIXED, where the first page goes; otherwise 0
 * @out_address: where the byte at @offset is
 */
struct xrma_ioc_attach {
	__u32 size;
	__u32 flags;
	__aligned_u64 permit;
	__aligned_u64 offset;
	__aligned_u64 length;
	__aligned_u64 address;
	__aligned_u64 out_address;
};

/**
 * struct xrma_ioc_address - a call on one attachment
 * @size: sizeof(struct xrma_ioc_address)
 * @flags: must be 0
 * @address: anywhere inside it. ENOENT if nothing is mapped there, and EINVAL
 *           if something else is.
 *
 * XRMA_IOC_DETACH unmaps it. XRMA_IOC_CHECK_ATTACHMENT gives ENXIO if it broke
 * (see XRMA_ATTACH_NO_SIGBUS), for whatever reason. Otherwise every access so
 * far reached the owner, and it gives EIDRM if the segment is gone, or 0.
 */
struct xrma_ioc_address {
	__u32 size;
	__u32 flags;
	__aligned_u64 address;
};

/* Prepare for stores as well as loads. */
#define XRMA_PREFAULT_WRITE (1U << 0)

/**
 * struct xrma_ioc_prefault - take a range's faults now
 * @size: sizeof(struct xrma_ioc_prefault)
 * @flags: XRMA_PREFAULT_*
 * @address: in an attachment
 * @length: in bytes, within that attachment
 *
 * It stops with an error at the first page that would get SIGBUS.
 */
struct xrma_ioc_prefault {
	__u32 size;
	__u32 flags;
	__aligned_u64 address;
	__aligned_u64 length;
};

/**
 * struct xrma_copy_vec - one piece of a copy
 * @local: the caller's buffer
 * @offset: in the segment
 * @length: in bytes, not 0
 */
struct xrma_copy_vec {
	__aligned_u64 local;
	__aligned_u64 offset;
	__aligned_u64 length;
};

/* Copy into the segment, instead of out of it. */
#define XRMA_COPY_WRITE (1U << 0)

/**
 * struct xrma_ioc_copy - read or write a segment without mapping it
 * @size: sizeof(struct xrma_ioc_copy)
 * @flags: XRMA_COPY_*
 * @permit: from XRMA_IOC_GET
 * @vecs: address of an array of struct xrma_copy_vec, copied in order
 * @count: its entries, from 1 to the limit in XRMA_IOC_QUERY (else EINVAL)
 * @reserved: must be 0
 * @out_copied: bytes copied. Also written when the copy stops early, with
 *              EFAULT, ENXIO, EIDRM, ENOMEM or EINTR.
 *
 * Every entry is checked against the segment before the first byte moves.
 */
struct xrma_ioc_copy {
	__u32 size;
	__u32 flags;
	__aligned_u64 permit;
	__aligned_u64 vecs;
	__u32 count;
	__u32 reserved;
	__aligned_u64 out_copied;
};

/**
 * struct xrma_ioc_pin - keep the caller's own memory resident and translated
 * @size: sizeof(struct xrma_ioc_pin)
 * @flags: must be 0
 * @address: first byte; needs no alignment
 * @length: in bytes. EFAULT unless all of it is mapped and can be exported.
 * @out_pin: an id for XRMA_IOC_UNPIN
 *
 * A pin grants no access. Unpinned memory stays in the cache for a while,
 * until it changes or its room is needed, even by a pin that then fails.
 */
struct xrma_ioc_pin {
	__u32 size;
	__u32 flags;
	__aligned_u64 address;
	__aligned_u64 length;
	__aligned_u64 out_pin;
};

/**
 * struct xrma_ioc_event - learn of one permit whose segment is gone
 * @size: sizeof(struct xrma_ioc_event)
 * @flags: must be 0
 * @out_permit: the permit, which still has to be released
 * @out_segment: its segment
 *
 * poll() shows POLLIN while such a permit is neither reported nor released.
 */
struct xrma_ioc_event {
	__u32 size;
	__u32 flags;
	__aligned_u64 out_permit;
	__aligned_u64 out_segment;
};

#define XRMA_STATUS_RECENT	256

/**
 * struct xrma_status - a read-only page, to notice losses with no system call
 * @losses: rises when a permit of this process loses its segment, and when an
 *          attachment breaks. The XRMA_IOC_CHECK_* calls then tell which.
 * @recent: the segments of the latest losses. That of the loss which raised
 *          @losses from n is at n % XRMA_STATUS_RECENT, and is stored first. It
 *          is valid if @losses, read again, is below n + XRMA_STATUS_RECENT.
 *          Older modules leave it 0.
 */
struct xrma_status {
	__aligned_u64 losses;
	__aligned_u64 recent[XRMA_STATUS_RECENT];
};

/**
 * struct xrma_ioc_map_status - map this process's struct xrma_status
 * @size: sizeof(struct xrma_ioc_map_status)
 * @flags: must be 0
 * @out_address: one page, for munmap(). A child does not inherit it.
 */
struct xrma_ioc_map_status {
	__u32 size;
	__u32 flags;
	__aligned_u64 out_address;
};

/* The node's are also in /sys/class/misc/xrma/counters/, named in lower case. */
enum xrma_counter {
	/* Levels, which fall to 0 when every user has gone */
	XRMA_COUNTER_PROCESSES,
	XRMA_COUNTER_SEGMENTS,
	XRMA_COUNTER_PERMITS,
	XRMA_COUNTER_ATTACHMENTS,
	XRMA_COUNTER_PINS,
	XRMA_COUNTER_PINNED_REGIONS,	/* idle ones included */
	XRMA_COUNTER_PINNED_BYTES,	/* in those regions */
	XRMA_COUNTER_IDLE_BYTES,	/* the part that no pin uses */
	XRMA_COUNTER_CACHE_BYTES,	/* kernel memory that holds translations */

	/* Totals, counted in the peer */
	XRMA_COUNTER_ATTACHES,
	XRMA_COUNTER_FAULTS,		/* calls of the fault handler, retries too */
	XRMA_COUNTER_HITS,		/* faults and copy steps that the cache served */
	XRMA_COUNTER_MISSES,		/* those that had to go to the owner */
	XRMA_COUNTER_HUGE_MAPPINGS,
	XRMA_COUNTER_COPIES,
	XRMA_COUNTER_COPIED_BYTES,
	XRMA_COUNTER_SIGBUS_GONE,	/* the segment or the permit had ended */
	XRMA_COUNTER_SIGBUS_HOLE,	/* the owner has nothing mapped there */
	XRMA_COUNTER_SIGBUS_DENIED,	/* its protection, or its kind of memory */
	XRMA_COUNTER_SIGBUS_BACKING,	/* past a file's end, I/O error, poison */

	/* Totals, counted in the owner */
	XRMA_COUNTER_WALKED_PAGES,	/* page-table entries read; a huge one is 1 */
	XRMA_COUNTER_INVALIDATIONS,	/* changes that hit cached translations */
	XRMA_COUNTER_EVICTIONS,		/* chunks of translations dropped for room */
	XRMA_COUNTER_GATE_TIMEOUTS,	/* see docs/design.md */
	XRMA_COUNTER_PIN_HITS,
	XRMA_COUNTER_PIN_MISSES,
	XRMA_COUNTER_PIN_REFUSALS,	/* EDQUOT */
	XRMA_COUNTER_PIN_EVICTIONS,	/* idle regions dropped for room or age */
	XRMA_COUNTER_PIN_INVALIDATIONS,	/* regions whose memory changed */
	XRMA_COUNTER_REPINS,		/* regions made whole again after that */

	XRMA_COUNTER_COUNT		/* grows with the ABI */
};

/* Sum over the node, since the module was loaded. */
#define XRMA_COUNTERS_NODE (1U << 0)

/**
 * struct xrma_ioc_counters - read counters
 * @size: sizeof(struct xrma_ioc_counters)
 * @flags: XRMA_COUNTERS_*
 * @process: 0 for the caller or the node, or a serial from XRMA_LIST_PROCESSES
 * @values: address of an array of __u64, indexed by enum xrma_counter
 * @capacity: its entries. Those beyond @out_count are left alone.
 * @out_count: how many counters this module has
 */
struct xrma_ioc_counters {
	__u32 size;
	__u32 flags;
	__aligned_u64 process;
	__aligned_u64 values;
	__u32 capacity;
	__u32 out_count;
};

/*
 * Lists name processes and segments by serial numbers, which grant nothing.
 * They never hold ids. Pids and uids are as the caller's namespaces see them;
 * a pid is 0 if it is not visible there.
 */
enum xrma_list_kind {
	XRMA_LIST_PROCESSES,	/* xrma_process_info: those the caller may inspect */
	XRMA_LIST_SEGMENTS,	/* xrma_segment_info: what a process exports */
	XRMA_LIST_PEERS,	/* xrma_permit_info: the permits to its segments */
	XRMA_LIST_PERMITS,	/* xrma_permit_info: the permits that it holds */
};

/**
 * struct xrma_process_info - an address space that has the device open
 * @serial: names it in other calls
 * @pid: the process that opened it first
 * @uid: that process's effective user
 * @name: its command name: any bytes, ending in NUL
 * @sigbus_address: the local page of the last access that failed
 * @sigbus_owner_pid: who owns the segment behind that address
 * @sigbus_reason: one of XRMA_COUNTER_SIGBUS_*, or 0 if no access has failed
 */
struct xrma_process_info {
	__aligned_u64 serial;
	__s32 pid;
	__u32 uid;
	char name[16];
	__aligned_u64 sigbus_address;
	__s32 sigbus_owner_pid;
	__u32 sigbus_reason;
};

/**
 * struct xrma_segment_info - a segment
 * @serial: names it in struct xrma_permit_info
 * @address: its first byte in the owner
 * @length: in bytes
 * @mode: as given
 * @flags: XRMA_MAKE_*
 */
struct xrma_segment_info {
	__aligned_u64 serial;
	__aligned_u64 address;
	__aligned_u64 length;
	__u32 mode;
	__u32 flags;
};

#define XRMA_PERMIT_WRITE (1U << 0)
#define XRMA_PERMIT_GONE  (1U << 1)

/**
 * struct xrma_permit_info - a permit and what is mapped through it
 * @segment: the segment's serial
 * @attached_bytes: total length of the attachments
 * @attachments: how many there are
 * @flags: XRMA_PERMIT_*
 * @owner_pid: who exports the segment
 * @owner_uid: and as which user
 * @holder_pid: who holds the permit
 * @holder_uid: and as which user
 */
struct xrma_permit_info {
	__aligned_u64 segment;
	__aligned_u64 attached_bytes;
	__u32 attachments;
	__u32 flags;
	__s32 owner_pid;
	__u32 owner_uid;
	__s32 holder_pid;
	__u32 holder_uid;
};

/**
 * struct xrma_ioc_list - see who shares what
 * @size: sizeof(struct xrma_ioc_list)
 * @flags: must be 0
 * @kind: enum xrma_list_kind
 * @record_size: the caller's size of one record, from 8 to 4096. The module's
 *               record is cut or padded with zeros to fit.
 * @process: a serial, or 0 for the caller; always 0 for XRMA_LIST_PROCESSES
 * @records: address of an array of records
 * @capacity: its entries; may be 0
 * @out_count: how many records there are, which may be more than @capacity
 *
 * A caller may inspect itself, the dumpable processes of its own user in its
 * pid namespace, and with CAP_SYS_ADMIN all. Any other serial gets ENOENT.
 */
struct xrma_ioc_list {
	__u32 size;
	__u32 flags;
	__u32 kind;
	__u32 record_size;
	__aligned_u64 process;
	__aligned_u64 records;
	__u32 capacity;
	__u32 out_count;
};

#endif /* _UAPI_XRMA_H */
