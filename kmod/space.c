// SPDX-License-Identifier: GPL-2.0-only
/* The life of an address space: from its first open to its exit, exec or last close. */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "module.h"

/* Every space that has a descriptor open. Their references are the descriptors'. */
static DEFINE_SPINLOCK(registry_lock);
static struct xrma_index spaces_by_mm;
static struct xrma_index spaces_by_serial;

/* In a worker, because removal waits unkillably until the mm has no invalidation. */
static void space_teardown(struct work_struct *work)
{
	struct xrma_space *space = container_of(work, struct xrma_space, teardown);

	cancel_work_sync(&space->pending.work);
	mmu_interval_notifier_remove(&space->notifier);
	cancel_delayed_work_sync(&space->pins.repair);
	xrma_space_put(space);
}

static struct xrma_space *space_create(void)
{
	struct xrma_space *space = kzalloc(sizeof(*space), GFP_KERNEL_ACCOUNT);
	int err;

	if (!space)
		return ERR_PTR(-ENOMEM);
	kref_init(&space->ref);
	space->mm = current->mm;
	mmgrab(space->mm);
	space->serial.value = xrma_next_serial();
	space->pid = get_pid(task_tgid(current));
	space->uid = current_euid();
	get_task_comm(space->name, current->group_leader);

	INIT_WORK(&space->teardown, space_teardown);
	init_rwsem(&space->cache_sem);
	spin_lock_init(&space->cache_lock);
	xrma_cache_init(&space->cache);
	INIT_LIST_HEAD(&space->snapshots);
	xrma_pending_init(space);
	mutex_init(&space->segments_lock);
	spin_lock_init(&space->permits_lock);
	INIT_LIST_HEAD(&space->events);
	init_waitqueue_head(&space->event_wait);
	xrma_pins_init(space);

	err = xrma_mapping_init(space);
	if (err)
		goto put;
	err = mmu_interval_notifier_insert(&space->notifier, space->mm, 0, ULONG_MAX,
					   &xrma_notifier_ops);
	if (err) {
		/* Any signal stops the registration, and should not fail the open. */
		err = err == -EINTR ? -ERESTARTNOINTR : err;
		goto put_file;
	}
	/* The insertion takes effect only when the invalidations under way have ended. */
	mmu_interval_read_begin(&space->notifier);
	xrma_count(space, XRMA_COUNTER_PROCESSES, 1);
	return space;

put_file:
	fput(space->map_file);
put:
	xrma_space_put(space);
	return ERR_PTR(err);
}

static void space_close(struct xrma_space *space)
{
	xrma_space_end(space);
	fput(space->map_file);
	queue_work(xrma_workqueue, &space->teardown);
}

/* Count one more open of the caller's space, which is @fresh if it has none yet. */
static struct xrma_space *registry_open(struct xrma_space *fresh)
{
	unsigned long mm = (unsigned long)current->mm;
	struct xrma_space *space;

	spin_lock(&registry_lock);
	space = xrma_index_entry(xrma_index_find(&spaces_by_mm, mm), struct xrma_space, by_mm);
	if (!space && fresh) {
		space = fresh;
		xrma_index_insert(&spaces_by_mm, &space->by_mm, mm);
		xrma_index_insert(&spaces_by_serial, &space->serial, space->serial.value);
	}
	if (space)
		space->opens++;
	spin_unlock(&registry_lock);
	return space;
}

int xrma_file_open(struct inode *inode, struct file *file)
{
	struct xrma_space *space, *fresh;

	if (!current->mm)
		return -EINVAL;
	space = registry_open(NULL);
	if (!space) {
		fresh = space_create();
		if (IS_ERR(fresh))
			return PTR_ERR(fresh);
		space = registry_open(fresh);
		if (space != fresh)
			space_close(fresh);
	}
	file->private_data = space;
	return nonseekable_open(inode, file);
}

int xrma_file_release(struct inode *inode, struct file *file)
{
	struct xrma_space *space = file->private_data;
	bool last;

	spin_lock(&registry_lock);
	last = !--space->opens;
	if (last) {
		xrma_index_remove(&spaces_by_mm, &space->by_mm);
		xrma_index_remove(&spaces_by_serial, &space->serial);
	}
	spin_unlock(&registry_lock);

	if (last)
		space_close(space);
	return 0;
}

/* A reference to the first open space whose serial is @serial or more. */
struct xrma_space *xrma_space_from_serial(u64 serial)
{
	struct xrma_space *space;

	spin_lock(&registry_lock);
	space = xrma_index_entry(xrma_index_ceiling(&spaces_by_serial, serial), struct xrma_space,
			       serial);
	if (space)
		xrma_space_get(space);
	spin_unlock(&registry_lock);
	return space;
}
