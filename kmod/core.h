/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The objects that both device nodes share. docs/design.md has the reasons.
 *
 * Invariants:
 *  1. Every PTE of an attachment is backed by a cache entry, and every entry by
 *     the owner's current PTE. (A broken attachment shows a scratch page.)
 *  2. A cached page is used only under the owner's sem. An entry is removed
 *     only under sem for write, after the PTEs that it backs are zapped.
 *  3. Only an armed attachment has such PTEs. Its VMA and page tables are
 *     alive and do not move.
 *  4. Under sem nothing allocates, faults, or waits for an mmap, VMA or rmap
 *     lock. No task holds two sems, or waits for a second mmap lock.
 *
 * Lock order:
 *   map_lock, pins.lock
 *     peer's mmap or VMA lock
 *       attachment's install_lock, or the owner's mmap lock by trylock
 *         what the core holds when it notifies: folio and rmap locks, reclaim
 *           owner's sem
 *             peer's gate_lock, its gate, its notifiers
 *               lock, regions.lock, page-table locks
 *   segments_lock
 *     permits_lock
 */
#ifndef XRMA_CORE_H
#define XRMA_CORE_H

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

#include "cache.h"
#include "compat.h"
#include "index.h"
#include "range.h"
#include "regions.h"

#define XRMA_EVERYTHING		xrma_range(0, XRMA_WHOLE_LENGTH)
#define XRMA_MAX_COPY_VECS	65536

/* Why an owner's page cannot be had. Users see ENXIO, and a counter for each. */
#define XRMA_EHOLE	ENXIO
#define XRMA_EDENIED	EPERM
#define XRMA_EBACKING	EIO

static inline int xrma_user_error(int err)
{
	return err == -XRMA_EDENIED || err == -XRMA_EBACKING ? -ENXIO : err;
}

/* Invalidations that have begun and may not have ended. See flight.c. */
struct xrma_flight {
	unsigned long seq;
	bool landed;
	struct xrma_range range;
	struct xrma_range range_with_unmaps;
	struct task_struct *only_task;
	struct work_struct work;
	wait_queue_head_t wait;
};

struct xrma_pins {
	struct mutex lock;		/* all of this, and the calls on regions */
	struct xrma_index by_id;
	struct xrma_regions regions;
	struct task_struct *pinner;	/* is faulting pages in, to pin them */
	struct delayed_work repair;
	unsigned long repair_delay;
};

/* One for each mm that has a device open, as an owner and as a peer. */
struct xrma_space {
	struct kref ref;
	struct mm_struct *mm;		/* holds mm_count only */
	struct mmu_interval_notifier notifier;
	struct work_struct teardown;

	/* Under the registry's lock, in space.c */
	struct xrma_key by_mm;
	struct xrma_key serial;
	unsigned int opens;

	/* For lists only: nothing else depends on them. */
	struct pid *pid;
	kuid_t uid;
	char name[TASK_COMM_LEN];

	struct rw_semaphore sem;
	spinlock_t lock;		/* from here to last_sigbus */
	bool ended;
	struct xrma_cache cache;	/* added to under sem for read too */
	struct list_head fills;
	struct xrma_flight flight;
	struct rb_root_cached armed_of;	/* by source; sem for write is enough */
	struct rb_root_cached armed_in;	/* by local address */
	struct {
		unsigned long address;
		struct pid *owner;
		enum xrma_counter reason;
	} last_sigbus;

	struct mutex segments_lock;	/* segments, and each one's permits */
	struct xrma_index segments;	/* by serial */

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
	struct address_space mapping;	/* its i_mmap_rwsem is the gate: see zap.c */
	struct mutex gate_lock;		/* one waiter at the gate at a time */

	struct xrma_pins pins;
	atomic64_t counters[XRMA_COUNTER_COUNT];
};

struct xrma_segment {
	struct kref ref;
	struct xrma_space *owner;
	struct xrma_key id;
	struct xrma_key serial;
	struct xrma_range range;
	unsigned int flags;		/* XRMA_MAKE_* */
	umode_t mode;
	kuid_t uid;
	kgid_t gid;
	bool gone;
	struct xrma_index permits;	/* by serial */
};

struct xrma_permit {
	struct kref ref;
	struct xrma_space *holder;
	struct xrma_segment *segment;
	struct xrma_key id;
	struct xrma_key serial;
	bool writable;
	bool released;
	struct list_head event;
	struct list_head attachments;
	unsigned int attachment_count;
	unsigned long attached_bytes;
};

/* The window of a recent fault, from which the next one's is guessed. */
struct xrma_stream {
	struct xrma_range window;
	unsigned long reach;
};

#define XRMA_STREAMS 4

struct xrma_attachment {
	struct kref ref;
	struct xrma_permit *permit;
	struct xrma_space *owner;
	struct xrma_range source;	/* whole pages of the owner */
	bool writable;
	bool no_sigbus;

	/* Under the holder's mmap lock */
	unsigned long address;
	unsigned int vma_count;		/* 2 while mremap() moves it */

	struct list_head permit_link;

	/* Under the owner's sem: for write, or for read with install_lock */
	struct vm_area_struct *armed;
	struct interval_tree_node of_node;
	struct interval_tree_node in_node;

	struct mutex install_lock;	/* PMD against page table, and the rest of this */
	bool broken;
	struct xrma_stream streams[XRMA_STREAMS];
	unsigned int next_stream;
	struct xrma_range last_populated;
	struct {			/* what a fault found after it dropped its lock */
		struct task_struct *task;
		unsigned long address;
		int err;
	} failure;
};

/**
 * struct xrma_span - a request for an owner's pages, all in one chunk
 * @address: the page that is needed
 * @window: those around it that are worth translating, if they are resident
 * @populate_end: the pages from @address to here are faulted in if they are not
 * @write: they are wanted for writing
 * @speculative: nobody has asked for the pages after @address yet
 */
struct xrma_span {
	unsigned long address;
	struct xrma_range window;
	unsigned long populate_end;
	bool write;
	bool speculative;
};

/* All of @range that is in the chunk of its start. */
static inline struct xrma_span xrma_span_of(struct xrma_range range, bool write)
{
	range = xrma_range_intersect(xrma_range_pages(range),
				     xrma_range_block(range.start, XRMA_CHUNK_SIZE));
	return (struct xrma_span){
		.address = range.start,
		.window = range,
		.populate_end = range.end,
		.write = write,
	};
}

/* How long one invalidation has waited at gates. */
struct xrma_gate_budget {
	u64 spent_ns;
};

/* main.c */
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

/* device.c, xpmem.c */
extern struct miscdevice xrma_device;
extern struct miscdevice xrma_xpmem_device;
__poll_t xrma_file_poll(struct file *file, struct poll_table_struct *table);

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

/* list.c */
int xrma_read_counters(struct xrma_space *caller, struct xrma_ioc_counters *args);
int xrma_list(struct xrma_space *caller, struct xrma_ioc_list *args);

/* space.c */
int xrma_file_open(struct inode *inode, struct file *file);
int xrma_file_release(struct inode *inode, struct file *file);
struct xrma_space *xrma_space_from_serial(u64 serial);
void xrma_space_end(struct xrma_space *space);
void xrma_space_put(struct xrma_space *space);

static inline struct xrma_space *xrma_space_get(struct xrma_space *space)
{
	kref_get(&space->ref);
	return space;
}

/* NULL if the descriptor was inherited, passed on, or kept across an exec. */
static inline struct xrma_space *xrma_space_of(struct file *file)
{
	struct xrma_space *space = file->private_data;

	return space->mm == current->mm ? space : NULL;
}

/* segment.c */
int xrma_segment_make(struct xrma_space *owner, u64 address, u64 length, u32 mode, u32 flags,
		      u64 *id);
int xrma_segment_remove(struct xrma_space *owner, u64 id);
void xrma_segments_end(struct xrma_space *owner);
struct xrma_segment *xrma_segment_lookup(u64 id);
void xrma_segment_put(struct xrma_segment *segment);
bool xrma_segment_admits(const struct xrma_segment *segment, bool write);
int xrma_segment_locate(const struct xrma_segment *segment, u64 offset, u64 length,
			bool whole_pages, struct xrma_range *source);

/* The owner's address that offset 0 stands for. */
static inline unsigned long xrma_segment_origin(const struct xrma_segment *segment)
{
	return segment->flags & XRMA_MAKE_ABSOLUTE ? 0 : segment->range.start;
}

/* permit.c */
int xrma_permit_issue(struct xrma_space *holder, struct xrma_ioc_get *args);
int xrma_permit_release(struct xrma_space *holder, u64 id);
int xrma_permit_check(struct xrma_space *holder, u64 id);
void xrma_permits_end(struct xrma_space *holder);
struct xrma_permit *xrma_permit_lookup(struct xrma_space *holder, u64 id);
void xrma_permit_put(struct xrma_permit *permit);
void xrma_permit_report_loss(struct xrma_permit *permit);
int xrma_event_take(struct xrma_space *holder, struct xrma_ioc_event *event);
void xrma_event_put_back(struct xrma_space *holder, u64 permit_id);

/* Whoever ends a permit takes the owner's sem for write next, so this holds under sem. */
static inline bool xrma_permit_is_live(const struct xrma_permit *permit)
{
	return !READ_ONCE(permit->released) && !READ_ONCE(permit->segment->gone);
}

/* mapping.c */
int xrma_mapping_init(struct xrma_space *space);
int xrma_mapping_create(struct xrma_space *space, struct xrma_attachment *attachment,
			unsigned long *address, unsigned long flags);
int xrma_status_map(struct xrma_space *space, u64 *address);
void xrma_status_note_loss(struct xrma_space *space);

/* attach.c */
int xrma_attach(struct xrma_space *holder, struct xrma_ioc_attach *args);
int xrma_detach(struct xrma_space *holder, u64 address);
int xrma_attachment_check(u64 address);
void xrma_attachment_adopt(struct xrma_attachment *attachment, struct vm_area_struct *vma);
struct xrma_attachment *xrma_attachment_at(unsigned long address, unsigned long *start);
struct vm_area_struct *xrma_attachment_vma(struct xrma_attachment *attachment);
void xrma_attachments_end(struct xrma_permit *permit, bool unmap_them);
void xrma_attachment_put(struct xrma_attachment *attachment);

/* fault.c, prefault.c */
vm_fault_t xrma_fault(struct vm_fault *vmf, bool whole_pmd);
int xrma_prefault(u64 address, u64 length, bool write);

/* install.c */
struct xrma_range xrma_install_bounds(struct vm_area_struct *vma, unsigned long source);
int xrma_install(struct vm_area_struct *vma, pmd_t *pmd, const struct xrma_span *span,
		 struct vm_fault *huge_vmf);
bool xrma_install_upgrades_ptes(void);

/* fill.c */
struct vm_area_struct *xrma_source_vma(struct mm_struct *mm, unsigned long address, bool write);
int xrma_owner_lock(struct xrma_space *owner, bool may_wait);
void xrma_owner_unlock(struct xrma_space *owner);
struct xrma_chunk *xrma_find_chunk(struct xrma_space *owner, unsigned long address);
unsigned long xrma_peek_entry(struct xrma_space *owner, unsigned long address, bool write);
struct xrma_range xrma_peek_run(struct xrma_space *owner, struct xrma_range range, bool write,
				bool *cached);
int xrma_fill(struct xrma_space *owner, const struct xrma_span *span, bool may_wait);
void xrma_fills_exclude(struct xrma_space *owner, struct xrma_range range);

/* populate.c */
int xrma_populate(struct xrma_space *owner, const struct xrma_span *span, bool may_wait);
int xrma_resolve(struct xrma_space *owner, const struct xrma_span *span);

/* Writing such a mapping allocates blocks and starts I/O. */
static inline bool xrma_vma_has_writeback(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_SHARED) && vma->vm_ops && vma->vm_ops->page_mkwrite;
}

/* flight.c */
void xrma_flight_init(struct xrma_space *space);
void xrma_flight_note(struct xrma_space *space, const struct mmu_notifier_range *event,
		      struct xrma_range range, unsigned long seq);
struct xrma_range xrma_flight_range(struct xrma_space *space, bool hugetlb);
void xrma_flight_watch(struct xrma_space *space);
int xrma_flight_wait(struct xrma_space *space, struct xrma_range range, bool hugetlb);

/* invalidate.c */
extern const struct mmu_interval_notifier_ops xrma_notifier_ops;
void xrma_forget(struct xrma_space *owner, struct xrma_range range);

/* zap.c */
void xrma_arm(struct xrma_attachment *attachment, struct vm_area_struct *vma);
void xrma_zap(struct xrma_attachment *attachment, struct xrma_range source,
	      struct xrma_gate_budget *budget);
void xrma_disarm(struct xrma_attachment *attachment);
void xrma_disarm_segment(struct xrma_segment *segment);

/* evict.c */
unsigned long xrma_cache_limit(void);
void xrma_cache_trim(struct xrma_space *owner);
int xrma_shrinkers_start(void);
void xrma_shrinkers_stop(void);

/* copy.c */
int xrma_copy(struct xrma_space *holder, struct xrma_ioc_copy *args);

/* pin.c */
void xrma_pins_init(struct xrma_space *space);
int xrma_pin(struct xrma_space *space, u64 address, u64 length, u64 *id);
int xrma_unpin(struct xrma_space *space, u64 id);
void xrma_pins_end(struct xrma_space *space);
void xrma_pins_drop_region(struct xrma_space *space, struct xrma_region *region);
unsigned long xrma_pins_evict_one(struct xrma_space *space);
void xrma_pins_unlock(struct xrma_space *space);

/* repin.c */
int xrma_region_pin(struct xrma_space *space, struct xrma_region *region, struct xrma_range range);
void xrma_pins_invalidate(struct xrma_space *space, struct xrma_range range);
void xrma_pins_repair(struct work_struct *work);

#endif /* XRMA_CORE_H */
