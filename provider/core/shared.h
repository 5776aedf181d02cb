/* SPDX-License-Identifier: MIT */
/*
 * The layout of the memory that peers reach. docs/protocol.md explains how it is used.
 *
 * It is private anonymous memory, exported through the endpoint's segment. Three rules keep a peer
 * that dies or stops from hurting the others:
 *
 *  - A sender holds at most one cell that it has not published, and the receiver can tell which.
 *  - Whatever is for a process is stored in that process's memory, so it outlives its author.
 *  - Whatever another process wrote is copied once, and checked before it is used as an index.
 */
#ifndef XFI_SHARED_H
#define XFI_SHARED_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

/* Rises with any change to this file. Endpoints of different versions refuse each other. */
#define XFI_PROTOCOL_VERSION 2
#define XFI_MAGIC (0x78726d6166690000ULL | XFI_PROTOCOL_VERSION)

#define XFI_CACHE_LINE 64
#define XFI_IOV_LIMIT 4
#define XFI_INJECT_SIZE 4096
#define XFI_SENDERS 4096
#define XFI_COUNTERS 4096
#define XFI_REGIONS 65536
/* Operations of one endpoint that can be pending. Only invited sends use the rest. */
#define XFI_TX_SIZE 16384
#define XFI_MAX_PENDING (XFI_TX_SIZE + 64)

/* An endpoint's address */
struct xfi_name {
	uint64_t node;
	uint64_t segment;
	uint64_t inbox;
};

/* In place of an inbox: the name is a service's, and `segment` is a hash of its text. */
#define XFI_SERVICE 1

/* A range of its author's address space */
struct xfi_range {
	uint64_t address;
	uint64_t length;
};

/* What a memory region allows. It does not change while the region is open. */
struct xfi_grant {
	uint64_t key;
	uint64_t base; /* what initiators call the first byte */
	uint64_t length;
	uint64_t rights;
	struct xfi_range pieces[XFI_IOV_LIMIT];
};

/* A slot of a hash table of memory regions. Entries never move, so peers may point at them. */
struct xfi_region {
	alignas(XFI_CACHE_LINE) _Atomic uint64_t serial; /* 0 if free; never used twice */
	_Atomic uint32_t counter; /* counts writes, unless 0 */
	_Atomic uint32_t reported; /* a completion queue wants to hear of writes */
	_Atomic uint32_t passed; /* how many open regions probed past this slot */
	struct xfi_grant grant;
	struct xfi_mr *mr; /* for the owner alone */
};

/* A domain adds a table, four times as large as the last, when those that it has are half full. */
#define XFI_TABLES 5
#define XFI_TABLE_SLOTS(level) (512U << 2 * (level))

struct xfi_count {
	alignas(XFI_CACHE_LINE) _Atomic uint64_t value;
};

/* What a sleeper can ask to be woken for */
enum xfi_wake_reason {
	XFI_WAKE_INBOX,
	XFI_WAKE_COUNTER,
	XFI_WAKE_REASONS
};

/* The part of a domain that peers see */
struct xfi_shared_domain {
	_Atomic uint64_t armed[XFI_WAKE_REASONS]; /* not 0: send a byte to the wake socket */
	uint64_t wake_socket; /* its name */
	uint64_t misaligned_lock; /* the address of the process's lock for misaligned atomics */
	_Atomic uint64_t tables[XFI_TABLES]; /* their addresses; 0 if not made yet */
	struct xfi_region first_table[XFI_TABLE_SLOTS(0)];
	struct xfi_count counts[XFI_COUNTERS + 1]; /* 0 stands for no counter */
};

enum xfi_record_kind {
	XFI_RECORD_MSG,
	XFI_RECORD_TAGGED,
	/* Notices of a write. The body lists the keys of regions that are bound to a queue. */
	XFI_RECORD_WRITE,
	XFI_RECORD_ATOMIC
};

#define XFI_MESSAGE_KINDS 2

#define XFI_RECORD_HAS_DATA (1U << 0)
/* The body is a list of ranges, from which the receiver fetches the message. */
#define XFI_RECORD_BY_REFERENCE (1U << 1)
/* Answer as soon as the receiver has the data, though no receive has matched it. */
#define XFI_RECORD_ANSWER_EARLY (1U << 2)
/* No message, but the kind and tag of one that its sender has had to refuse */
#define XFI_RECORD_OFFER (1U << 3)

struct xfi_record {
	uint32_t kind;
	uint32_t flags;
	uint32_t body_size;
	uint32_t pending; /* not 0: the number under which the sender waits for an answer */
	uint64_t length;
	uint64_t tag;
	uint64_t data;
};

/*
 * A pending number has an index in its low half. Its high half differs with each use of the index,
 * and is never 0. An answer has the same high half, and 0 or an errno value in the low one.
 */
#define XFI_LOW_HALF 0xffffU

/* Room for one record. Its id is its offset in the inbox, in cache lines. */
struct xfi_cell {
	_Atomic uint32_t owner; /* 0 if free, and else its sender's index plus 1 */
	uint32_t older; /* the id of the cell that was published before it, or 0 */
	struct xfi_record record;
	char body[];
};

/* Sizes of cells: a cache line for the header, and the rest a power of two */
#define XFI_TINY_CELL (XFI_CACHE_LINE + 64)
#define XFI_SMALL_CELL (XFI_CACHE_LINE + 512)
#define XFI_MEDIUM_CELL (XFI_CACHE_LINE + 2048)
#define XFI_LARGE_CELL (XFI_CACHE_LINE + XFI_INJECT_SIZE)
#define XFI_CELL_SIZES 4

/* Senders whose indexes are equal modulo these have the same home cells of that size. */
#define XFI_TINY_HOMES 256
#define XFI_LARGE_HOMES 32
#define XFI_HOME_TINY_CELLS 4

/* Any sender may take the common cells. Of each size, they hold a burst of at least 32 KiB. */
#define XFI_COMMON_TINY_CELLS 1024
#define XFI_COMMON_SMALL_CELLS 256
#define XFI_COMMON_MEDIUM_CELLS 56
#define XFI_COMMON_LARGE_CELLS 14

#define XFI_CELLS                                                                         \
	(XFI_TINY_HOMES * XFI_HOME_TINY_CELLS + XFI_LARGE_HOMES + XFI_COMMON_TINY_CELLS + \
	 XFI_COMMON_SMALL_CELLS + XFI_COMMON_MEDIUM_CELLS + XFI_COMMON_LARGE_CELLS)

struct xfi_cells {
	alignas(XFI_CACHE_LINE) char home_tiny[XFI_TINY_HOMES][XFI_HOME_TINY_CELLS][XFI_TINY_CELL];
	char home_large[XFI_LARGE_HOMES][XFI_LARGE_CELL];
	char tiny[XFI_COMMON_TINY_CELLS][XFI_TINY_CELL];
	char small[XFI_COMMON_SMALL_CELLS][XFI_SMALL_CELL];
	char medium[XFI_COMMON_MEDIUM_CELLS][XFI_MEDIUM_CELL];
	char large[XFI_COMMON_LARGE_CELLS][XFI_LARGE_CELL];
};

/* What an inbox knows of one sender */
struct xfi_sender {
	_Atomic uint64_t segment; /* 0 if this entry is free */
	uint64_t inbox;
	_Atomic uint64_t invited_tag;
	_Atomic uint8_t invited; /* not 0: a receive waits for that tag, and for this kind plus 1 */
	_Atomic uint8_t held; /* its messages are to stay in its own memory */
	_Atomic uint32_t claiming; /* the id of the last common cell that it tried to take */
};

/* Work for an inbox's endpoint, other than cells to read */
#define XFI_REQUEST_ANSWERS (1U << 0) /* read `answered` */
#define XFI_REQUEST_WAITERS (1U << 1) /* tell those in `waiting` that there is room */
#define XFI_REQUEST_ROOM (1U << 2) /* some receiver has room again */
#define XFI_REQUEST_SWEEP (1U << 3) /* `senders` is full: look for dead ones */
#define XFI_REQUEST_AGAIN (1U << 4) /* from the endpoint itself: some work is left */

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps busy words apart */
struct xfi_inbox {
	uint64_t magic;
	uint64_t shared_domain;
	uint64_t rights; /* FI_REMOTE_READ and FI_REMOTE_WRITE, as the endpoint has them */
	_Atomic uint32_t read_counter;
	_Atomic uint32_t write_counter;
	_Atomic uint32_t notices_held; /* a queue has too many notices of writes already */

	alignas(XFI_CACHE_LINE) _Atomic uint32_t newest; /* the last cell published, or 0 */
	_Atomic uint32_t requests; /* XFI_REQUEST_* */

	alignas(XFI_CACHE_LINE) _Atomic uint32_t next_common[XFI_CELL_SIZES]; /* likely free */
	_Atomic uint64_t waiting[XFI_SENDERS / 64]; /* a bit for each sender that found no cell */
	_Atomic uint64_t answered[XFI_MAX_PENDING / 64]; /* a bit for each new answer */
	alignas(XFI_CACHE_LINE) struct xfi_sender senders[XFI_SENDERS];
	_Atomic uint32_t answers[XFI_MAX_PENDING];
	struct xfi_cells cells;
};

/* Double hashing. The step is odd, so a key's probes visit every slot. */
static inline uint32_t xfi_region_probe(unsigned int level, uint64_t key, uint32_t attempt)
{
	uint64_t step = (key * 0x9e3779b97f4a7c15ULL) >> 40 | 1;

	return (key + attempt * step) & (XFI_TABLE_SLOTS(level) - 1);
}

#endif /* XFI_SHARED_H */
