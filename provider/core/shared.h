/* SPDX-License-Identifier: MIT */
/*
 * The memory that peers reach: a board for each domain, an inbox for each endpoint.
 *
 * Both are private anonymous memory, exported through the endpoint's segment. Three rules keep a
 * peer that dies or stops from hurting the others:
 *
 *  - There is no lock here, and each sender has a ring of its own.
 *  - News is stored in the memory of the process that it is for, so it outlives its author.
 *  - Whatever another process wrote is copied once, and checked before it is used as an index.
 */
#ifndef XFI_SHARED_H
#define XFI_SHARED_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

/* Rises with any change to this file. Endpoints of different versions refuse each other. */
#define XFI_PROTOCOL_VERSION 1
#define XFI_MAGIC (0x78726d6166690000ULL | XFI_PROTOCOL_VERSION)

#define XFI_CACHE_LINE 64
#define XFI_IOV_LIMIT 4
#define XFI_INJECT_SIZE 4096
#define XFI_RING_SIZE 32768
#define XFI_CHANNELS 4096
#define XFI_TICKETS 16384
#define XFI_COUNTERS 4096
#define XFI_REGIONS 65536
#define XFI_REGION_SLOTS 131072

/* An endpoint's address */
struct xfi_name {
	uint64_t node;
	uint64_t segment;
	uint64_t inbox;
};

/* In place of an inbox: the name is a service's, and `segment` is a hash of its text. */
#define XFI_SERVICE 1

/* A range of its author's address space */
struct xfi_span {
	uint64_t address;
	uint64_t length;
};

/* What a memory region allows. It does not change while the region is open. */
struct xfi_grant {
	uint64_t key;
	uint64_t base; /* what initiators call the first byte */
	uint64_t length;
	uint64_t rights;
	struct xfi_span pieces[XFI_IOV_LIMIT];
};

/* A slot of the hash table of memory regions. Entries never move, so peers may point at them. */
struct xfi_region {
	alignas(XFI_CACHE_LINE) _Atomic uint64_t serial; /* 0 if free; never used twice */
	_Atomic uint32_t counter; /* counts writes, unless 0 */
	_Atomic uint32_t reported; /* a completion queue wants to hear of writes */
	_Atomic uint32_t passed; /* how many open regions probed past this slot */
	struct xfi_grant grant;
};

struct xfi_count {
	alignas(XFI_CACHE_LINE) _Atomic uint64_t value;
};

/* What a sleeper can ask to be woken for */
enum xfi_news {
	XFI_NEWS_INBOX,
	XFI_NEWS_COUNTER,
	XFI_NEWS_KINDS
};

struct xfi_board {
	_Atomic uint64_t armed[XFI_NEWS_KINDS]; /* not 0: ring the bell */
	uint64_t bell; /* names the domain's socket */
	struct xfi_count counts[XFI_COUNTERS + 1]; /* 0 stands for no counter */
	struct xfi_region regions[XFI_REGION_SLOTS];
};

enum xfi_record_kind {
	XFI_RECORD_MSG,
	XFI_RECORD_TAGGED,
	XFI_RECORD_WRITE,
	XFI_RECORD_ATOMIC
};

#define XFI_RECORD_HAS_DATA (1U << 0)
/* The body is a list of spans, from which the receiver fetches the message. */
#define XFI_RECORD_BY_REFERENCE (1U << 1)
/* Answer the ticket as soon as the record leaves the ring, not when it is received. */
#define XFI_RECORD_ANSWER_EARLY (1U << 2)

/* Starts on a cache line of a ring, and is followed by its body. */
struct xfi_record {
	uint32_t kind;
	uint32_t flags;
	uint32_t body_size;
	uint32_t ticket; /* not 0: the sender waits for an answer */
	uint64_t length;
	uint64_t tag; /* or the key that was written through */
	uint64_t data;
};

/* One sender's ring. Positions only grow. A record runs past the end instead of wrapping. */
struct xfi_channel {
	alignas(XFI_CACHE_LINE) _Atomic uint64_t head;
	alignas(XFI_CACHE_LINE) _Atomic uint64_t tail;
	uint64_t sender_inbox;
	alignas(XFI_CACHE_LINE) char ring[XFI_RING_SIZE + XFI_INJECT_SIZE];
};

struct xfi_inbox {
	uint64_t magic;
	uint64_t board;
	uint64_t rights; /* FI_REMOTE_READ and FI_REMOTE_WRITE, as the endpoint has them */
	_Atomic uint32_t read_counter;
	_Atomic uint32_t write_counter;
	_Atomic uint32_t ready_words; /* how much of `ready` has ever been used */

	alignas(XFI_CACHE_LINE) _Atomic uint64_t ready[XFI_CHANNELS / 64]; /* a bit a channel */
	_Atomic uint64_t answered[XFI_TICKETS / 64]; /* a bit an answer */
	_Atomic uint64_t answers[XFI_TICKETS]; /* ticket << 32 | error */
	_Atomic uint64_t senders[XFI_CHANNELS]; /* the segment that claimed a channel, or 0 */
	struct xfi_channel channels[XFI_CHANNELS];
};

static inline uint64_t xfi_record_size(uint64_t body_size)
{
	return (sizeof(struct xfi_record) + body_size + XFI_CACHE_LINE - 1) &
	       ~(uint64_t)(XFI_CACHE_LINE - 1);
}

/* Double hashing. The step is odd, so a key's probes visit every slot. */
static inline uint32_t xfi_region_probe(uint64_t key, uint32_t attempt)
{
	uint64_t step = (key * 0x9e3779b97f4a7c15ULL) >> 40 | 1;

	return (key + attempt * step) % XFI_REGION_SLOTS;
}

#endif /* XFI_SHARED_H */
