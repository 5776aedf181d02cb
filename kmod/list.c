// SPDX-License-Identifier: GPL-2.0-only
/*
 * Showing who shares what. No lock is held from one record to the next, so a
 * slow reader delays nobody; a list is no snapshot.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "module.h"

/* Lists give addresses away, so the rule is like that of /proc/PID/maps. */
bool xrma_may_inspect(struct xrma_space *space)
{
	if (READ_ONCE(space->ended))
		return false;
	if (space->mm == current->mm)
		return true;
	if (uid_eq(current_euid(), space->uid) && pid_vnr(space->pid) &&
	    xrma_mm_is_dumpable(space->mm, space->pid))
		return true;
	return ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

/* Whose descriptor this is. One that a child has inherited keeps the module busy after that. */
void xrma_show_fdinfo(struct seq_file *text, struct file *file)
{
	struct xrma_space *space = file->private_data;

	seq_printf(text, "xrma_pid:\t%d\nxrma_serial:\t%llu\nxrma_ended:\t%d\n",
		   pid_vnr(space->pid), space->serial.value, READ_ONCE(space->ended));
}

static struct xrma_space *find_process(struct xrma_space *caller, u64 serial)
{
	struct xrma_space *space;

	if (!serial)
		return xrma_space_get(caller);
	space = xrma_space_from_serial(serial);
	if (space && (space->serial.value != serial || !xrma_may_inspect(space))) {
		xrma_space_put(space);
		return NULL;
	}
	return space;
}

int xrma_read_counters(struct xrma_space *caller, struct xrma_ioc_counters *args)
{
	u32 i, count = min_t(u32, args->capacity, XRMA_COUNTER_COUNT);
	bool node = args->flags & XRMA_COUNTERS_NODE;
	u64 values[XRMA_COUNTER_COUNT];
	struct xrma_space *space;

	if (node && args->process)
		return -EINVAL;
	space = find_process(caller, args->process);
	if (!space)
		return -ENOENT;
	for (i = 0; i < count; i++)
		values[i] = node ? xrma_node_counter(i) : atomic64_read(&space->counters[i]);
	xrma_space_put(space);

	args->out_count = XRMA_COUNTER_COUNT;
	if (copy_to_user(u64_to_user_ptr(args->values), values, count * sizeof(*values)))
		return -EFAULT;
	return 0;
}

/* Count a record, and store it in the caller's size if there is room. */
static int emit(struct xrma_ioc_list *args, const void *record, size_t size)
{
	u32 index = args->out_count++;
	void __user *to = u64_to_user_ptr(args->records + (u64)index * args->record_size);

	cond_resched();
	if (fatal_signal_pending(current))
		return -EINTR;
	if (index >= args->capacity)
		return 0;
	size = min_t(size_t, size, args->record_size);
	if (copy_to_user(to, record, size) || clear_user(to + size, args->record_size - size))
		return -EFAULT;
	return 0;
}

static u32 shown_uid(kuid_t uid)
{
	return from_kuid_munged(current_user_ns(), uid);
}

static int emit_process(struct xrma_ioc_list *args, struct xrma_space *space)
{
	struct xrma_process_info info = {
		.serial = space->serial.value,
		.pid = pid_vnr(space->pid),
		.uid = shown_uid(space->uid),
	};

	strscpy(info.name, space->name, sizeof(info.name));
	spin_lock(&space->cache_lock);
	info.sigbus_address = space->last_sigbus.address;
	info.sigbus_owner_pid = pid_vnr(space->last_sigbus.owner);
	info.sigbus_reason = space->last_sigbus.reason;
	spin_unlock(&space->cache_lock);
	return emit(args, &info, sizeof(info));
}

static int list_processes(struct xrma_ioc_list *args)
{
	struct xrma_space *space;
	u64 next = 0;
	int err = 0;

	while (!err && (space = xrma_space_from_serial(next))) {
		next = space->serial.value + 1;
		if (xrma_may_inspect(space))
			err = emit_process(args, space);
		xrma_space_put(space);
	}
	return err;
}

static void describe_permit(struct xrma_permit *permit, struct xrma_permit_info *info)
{
	struct xrma_segment *segment = permit->segment;

	*info = (struct xrma_permit_info){
		.segment = segment->serial.value,
		.attached_bytes = READ_ONCE(permit->attached_bytes),
		.attachments = READ_ONCE(permit->attachment_count),
		.flags = (permit->writable ? XRMA_PERMIT_WRITE : 0) |
			 (READ_ONCE(segment->gone) ? XRMA_PERMIT_GONE : 0),
		.owner_pid = pid_vnr(segment->owner->pid),
		.owner_uid = shown_uid(segment->uid),
		.holder_pid = pid_vnr(permit->peer->pid),
		.holder_uid = shown_uid(permit->peer->uid),
	};
}

static int emit_peers(struct xrma_ioc_list *args, struct xrma_segment *segment)
{
	struct xrma_permit_info info;
	struct xrma_index_node *key;
	u64 next = 0;
	int err;

	do {
		mutex_lock(&segment->owner->segments_lock);
		key = xrma_index_ceiling(&segment->permits, next);
		if (key) {
			next = key->value + 1;
			describe_permit(container_of(key, struct xrma_permit, serial), &info);
		}
		mutex_unlock(&segment->owner->segments_lock);
		err = key ? emit(args, &info, sizeof(info)) : 0;
	} while (key && !err);
	return err;
}

static int emit_segment(struct xrma_ioc_list *args, struct xrma_segment *segment)
{
	struct xrma_segment_info info = {
		.serial = segment->serial.value,
		.address = segment->range.start,
		.length = xrma_range_length(segment->range),
		.mode = segment->mode,
		.flags = segment->flags,
	};

	return emit(args, &info, sizeof(info));
}

static int list_segments(struct xrma_space *owner, struct xrma_ioc_list *args)
{
	struct xrma_segment *segment;
	u64 next = 0;
	int err = 0;

	while (!err) {
		mutex_lock(&owner->segments_lock);
		segment = xrma_index_entry(xrma_index_ceiling(&owner->segments, next),
					 struct xrma_segment, serial);
		if (segment)
			kref_get(&segment->ref);
		mutex_unlock(&owner->segments_lock);
		if (!segment)
			break;

		next = segment->serial.value + 1;
		if (args->kind == XRMA_LIST_PEERS)
			err = emit_peers(args, segment);
		else
			err = emit_segment(args, segment);
		xrma_segment_put(segment);
	}
	return err;
}

static int list_permits(struct xrma_space *peer, struct xrma_ioc_list *args)
{
	struct xrma_permit_info info;
	struct xrma_index_node *key;
	u64 next = 0;
	int err;

	do {
		spin_lock(&peer->permits_lock);
		key = xrma_index_ceiling(&peer->permits, next);
		if (key) {
			next = key->value + 1;
			describe_permit(container_of(key, struct xrma_permit, id), &info);
		}
		spin_unlock(&peer->permits_lock);
		err = key ? emit(args, &info, sizeof(info)) : 0;
	} while (key && !err);
	return err;
}

int xrma_list(struct xrma_space *caller, struct xrma_ioc_list *args)
{
	struct xrma_space *space;
	int err;

	if (args->kind > XRMA_LIST_PERMITS)
		return -EOPNOTSUPP;
	if (args->record_size < sizeof(u64) || args->record_size > SZ_4K)
		return -EINVAL;
	args->out_count = 0;
	if (args->kind == XRMA_LIST_PROCESSES)
		return args->process ? -EINVAL : list_processes(args);

	space = find_process(caller, args->process);
	if (!space)
		return -ENOENT;
	if (args->kind == XRMA_LIST_PERMITS)
		err = list_permits(space, args);
	else
		err = list_segments(space, args);
	xrma_space_put(space);
	return err;
}
