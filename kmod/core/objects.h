/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The objects that both device nodes share, and the one home of the lock order.
 * docs/design.md has the reasons.
 *
 * Invariants:
 *  1. Every PTE of an attachment is backed by a cache entry, and every entry by
 *     the owner's current PTE. (A broken attachment shows a scratch page.)
 *  2. An owner's page is used only under its cache_sem. An entry is removed only
 *     under cache_sem for write, after the PTEs that it backs are zapped.
 *  3. Only an armed attachment has such PTEs, and only in its listed range. Its
 *     VMA and page tables are alive and do not move.
 *  4. Under cache_sem and install_sem nothing waits for memory, faults, or waits
 *     for an mmap, VMA or rmap lock. No task holds two cache_sems, or waits for a
 *     second mmap lock.
 *
 * Lock order:
 *   map_lock, pins.lock
 *     the peer's mmap or VMA lock
 *       the attachment's table_lock, or the owner's mmap lock by trylock
 *         what the core holds when it notifies: folio and rmap locks, reclaim
 *           the attachment's install_sem
 *             the owner's cache_sem
 *               the peer's gate, and its notifiers
 *                 regions.mutex
 *                   cache_lock, gate.lock, regions.lock, page-table locks
 *   segments_lock
 *     permits_lock
 */
#ifndef XRMA_OBJECTS_H
#define XRMA_OBJECTS_H

#undef pr_fmt
#define pr_fmt(fmt) "xrma: " fmt

#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/miscdevice.h>
#include <linux/mmu_notifier.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/rwsem.h>
#include <linux/sched.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <uapi/xrma.h>

#include "base/cache.h"
#include "base/index.h"
#include "base/pinned.h"
#include "base/range.h"
#include "compat.h"
#include "core/result.h"

#define XRMA_EVERYTHING		xrma_range(0, XRMA_WHOLE_LENGTH)
#define XRMA_MAX_COPY_VECS	65536

/* One instruction can touch several chunks, and has to find them all at once. */
#define XRMA_LEAST_CHUNKS	8
#define XRMA_SEEN_ORDER		10

/* Invalidations that have begun and may not have ended. See pending.c. */
struct xrma_pending {
	unsigned long seq;
	bool over;
	struct xrma_range range;
	struct xrma_range range_with_unmaps;
	struct task_struct *only_task;
	struct work_struct work;
	wait_queue_head_t wait;
};

/* The tasks that have found a peer's gate shut. See gate.c. */
struct xrma_gate {
	spinlock_t lock;		/* all of this */
	unsigned int members;
	unsigned int group;		/* rises when the last member leaves */
	u64 shut_since;
	wait_queue_head_t wait;
};

/* One for each mm that has a device open, as an owner and as a peer. */
struct xrma_space {
	struct kref ref;
	struct mm_struct *mm;		/* holds mm_count only */
	struct mmu_interval_notifier notifier;
	struct work_struct teardown;

	/* Under the registry's lock, in space.c */
	struct xrma_index_node by_mm;
	struct xrma_index_node serial;
	unsigned int opens;

	/* For lists only: nothing else depends on them. */
	struct pid *pid;
	kuid_t uid;
	char name[TASK_COMM_LEN];

	/* Every peer's fault writes this, and a hit writes nothing else. */
	struct rw_semaphore cache_sem ____cacheline_aligned_in_smp;

	/* Changed under cache_lock. To remove anything takes cache_sem for write too. */
	struct xrma_cache cache ____cacheline_aligned_in_smp;
	bool ended;

	spinlock_t cache_lock ____cacheline_aligned_in_smp;	/* from cache to last_sigbus */
	struct list_head snapshots;
	struct xrma_pending pending;
	struct rb_root_cached by_source;	/* peers' attachments: see xrma_attachment_list() */
	struct rb_root_cached by_local;		/* this space's own that are armed */
	struct {
		unsigned long address;
		struct pid *owner;
		enum xrma_counter reason;
	} last_sigbus;

	struct mutex segments_lock;	/* the next three, and each segment's permits */
	struct xrma_index segments;	/* by serial */
	struct xrma_index strays;	/* by serial: see stray.c */
	bool forgets_segments;

	spinlock_t permits_lock;	/* permits, their attachments, and events */
	struct xrma_index permits;	/* by id */
	struct list_head events;
	wait_queue_head_t event_wait;
	struct page *status;

	struct mutex map_lock;		/* mapping and unmapping, and the next three */
	struct task_struct *mapper;
	struct xrma_attachment *being_mapped;
	struct page *scratch;
	struct file *map_file;		/* behind every VMA; dropped on the last close */
	struct address_space mapping;	/* its i_mmap_rwsem is the gate */
	struct xrma_gate gate;

	/* See trials.c */
	int eager_score;		/* a hint, with no lock */
	unsigned int eager_count;	/* under map_lock */

	/* Hashes of the chunks that small copies have missed lately. See copy.c. */
	DECLARE_BITMAP(seen_chunks, 1 << XRMA_SEEN_ORDER);
	atomic_t seen_count;

	struct xrma_pins pins;
	atomic64_t counters[XRMA_COUNTER_COUNT];
};

struct xrma_segment {
	struct kref ref;
	struct xrma_space *owner;
	struct xrma_index_node id;
	struct xrma_index_node serial;
	struct xrma_range range;
	unsigned int flags;		/* XRMA_MAKE_* */
	umode_t mode;
	kuid_t uid;
	kgid_t gid;
	bool gone;
	struct xrma_index permits;	/* by serial */

	/* See stray.c */
	bool id_used;			/* a call has named it */
	u64 repeats;			/* the serial of the segment that it repeats, or 0 */
	struct xrma_index_node stray;	/* its value is 0 unless it is listed */
};

struct xrma_permit {
	struct kref ref;
	struct xrma_space *peer;
	struct xrma_segment *segment;
	struct xrma_index_node id;
	struct xrma_index_node serial;
	bool writable;
	bool released;
	struct list_head event;
	struct list_head attachments;
	unsigned int attachment_count;
	unsigned long attached_bytes;
};

struct xrma_attachment {
	struct kref ref;
	struct xrma_permit *permit;
	struct xrma_space *owner;
	struct xrma_range source;	/* whole pages of the owner */
	bool writable;
	bool no_sigbus;
	bool on_trial;			/* see trials.c */

	/* Under the peer's mmap lock */
	unsigned long address;
	unsigned int vma_count;		/* 2 while mremap() moves it */

	struct list_head permit_link;

	struct rw_semaphore install_sem;	/* read to install PTEs, write to clear its own */
	struct vm_area_struct *armed;		/* set under it for read, cleared for write */
	struct interval_tree_node local_node;	/* in the peer's by_local while armed */
	bool zapping;				/* the peer is clearing PTEs itself */

	struct xrma_range listed;		/* of the source: covers every PTE */
	struct interval_tree_node source_node;	/* in the owner's by_source, unless that is empty */

	struct mutex table_lock;	/* a huge PMD against a page table, and the rest of this */
	bool broken;
	struct {			/* what a fault found after it dropped its lock */
		struct task_struct *task;
		unsigned long address;
		enum xrma_result result;
	} failure;
};

/* Between an address in an attachment's VMA, and the owner's that it shows */
static inline unsigned long xrma_source_address(struct vm_area_struct *vma, unsigned long local)
{
	struct xrma_attachment *attachment = vma->vm_private_data;

	return attachment->source.start + (local - vma->vm_start);
}

static inline unsigned long xrma_local_address(struct vm_area_struct *vma, unsigned long source)
{
	struct xrma_attachment *attachment = vma->vm_private_data;

	return vma->vm_start + (source - attachment->source.start);
}

/* params.c */
struct xrma_params {
	bool xpmem;
	bool share_whole;
	bool huge_mappings;
	unsigned int max_segments;
	unsigned int max_permits;
	unsigned int max_pins;
	unsigned int max_pinned_regions;
	unsigned long max_pinned_bytes;
	unsigned long max_cache_bytes;
};

extern struct xrma_params xrma_params;
extern struct workqueue_struct *xrma_workqueue;
void xrma_query(struct xrma_ioc_query *query);

static inline bool xrma_maps_huge(void)
{
	return READ_ONCE(xrma_params.huge_mappings) && xrma_kernel_maps_huge();
}

/* table_check.c */
int xrma_table_check_verify(void);

/* counters.c */
DECLARE_PER_CPU(long [XRMA_COUNTER_COUNT], xrma_node_counters);
extern const struct attribute_group *xrma_device_groups[];
void xrma_counters_init(void);
u64 xrma_node_counter(enum xrma_counter counter);

static inline void xrma_count(struct xrma_space *space, enum xrma_counter counter, long delta)
{
	atomic64_add(delta, &space->counters[counter]);
	this_cpu_add(xrma_node_counters[counter], delta);
}

/* objects.c, event.c */
void xrma_space_put(struct xrma_space *space);
void xrma_segment_put(struct xrma_segment *segment);
void xrma_permit_put(struct xrma_permit *permit);
void xrma_attachment_put(struct xrma_attachment *attachment);
void xrma_attachment_list(struct xrma_attachment *attachment, struct xrma_range range);
struct xrma_permit *xrma_permit_lookup(struct xrma_space *peer, u64 id);
void xrma_status_note_loss(struct xrma_permit *permit);
void xrma_permit_report_loss(struct xrma_permit *permit);
int xrma_event_take(struct xrma_space *peer, struct xrma_ioc_event *event);
void xrma_event_put_back(struct xrma_space *peer, u64 permit_id);
__poll_t xrma_file_poll(struct file *file, struct poll_table_struct *table);
unsigned long xrma_cache_limit(void);
extern u64 xrma_node_id;
extern bool xrma_serving_xpmem;

static inline struct xrma_space *xrma_space_get(struct xrma_space *space)
{
	kref_get(&space->ref);
	return space;
}

/* Whoever ends a segment takes cache_sem for write next, and for a permit each install_sem. */
static inline bool xrma_permit_is_live(const struct xrma_permit *permit)
{
	return !READ_ONCE(permit->released) && !READ_ONCE(permit->segment->gone);
}

static inline bool xrma_attachment_is_live(const struct xrma_attachment *attachment)
{
	return xrma_permit_is_live(attachment->permit) && !READ_ONCE(attachment->broken);
}

static inline struct xrma_permit *xrma_permit_find(struct xrma_space *peer, u64 id)
{
	lockdep_assert_held(&peer->permits_lock);
	return xrma_index_entry(xrma_index_find(&peer->permits, id), struct xrma_permit, id);
}

#endif /* XRMA_OBJECTS_H */
