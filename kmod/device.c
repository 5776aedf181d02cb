// SPDX-License-Identifier: GPL-2.0-only
/* /dev/xrma: the front end for include/uapi/xrma.h. */
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/uaccess.h>

#include "module.h"

union args {
	struct {
		u32 size;
		u32 flags;
	};
	struct xrma_ioc_query query;
	struct xrma_ioc_make make;
	struct xrma_ioc_id id;
	struct xrma_ioc_get get;
	struct xrma_ioc_attach attach;
	struct xrma_ioc_address address;
	struct xrma_ioc_prefault prefault;
	struct xrma_ioc_copy copy;
	struct xrma_ioc_pin pin;
	struct xrma_ioc_event event;
	struct xrma_ioc_map_status map_status;
	struct xrma_ioc_counters counters;
	struct xrma_ioc_list list;
};

static int run_query(struct xrma_space *space, union args *args)
{
	xrma_query(&args->query);
	return 0;
}

static int run_make(struct xrma_space *space, union args *args)
{
	struct xrma_ioc_make *make = &args->make;

	if (make->reserved)
		return -EOPNOTSUPP;
	return xrma_segment_make(space, make, XRMA_ID_BITS, 0);
}

static void undo_make(struct xrma_space *space, union args *args)
{
	xrma_segment_remove(space, args->make.out_segment);
}

static int run_remove(struct xrma_space *space, union args *args)
{
	int err = xrma_segment_remove(space, args->id.id);

	/* In this ABI, another process's id is no id at all. */
	return err == -EACCES ? -ENOENT : err;
}

static int run_get(struct xrma_space *space, union args *args)
{
	return xrma_permit_issue(space, &args->get, XRMA_ID_BITS);
}

static void undo_get(struct xrma_space *space, union args *args)
{
	xrma_permit_release(space, args->get.out_permit);
}

static int run_release(struct xrma_space *space, union args *args)
{
	return xrma_permit_release(space, args->id.id);
}

static int run_attach(struct xrma_space *space, union args *args)
{
	return xrma_attach(space, &args->attach);
}

static void undo_attach(struct xrma_space *space, union args *args)
{
	xrma_detach(space, args->attach.out_address);
}

static int run_detach(struct xrma_space *space, union args *args)
{
	return xrma_detach(space, args->address.address);
}

static int run_prefault(struct xrma_space *space, union args *args)
{
	return xrma_prefault(args->prefault.address, args->prefault.length,
			     args->flags & XRMA_PREFAULT_WRITE);
}

static int run_copy(struct xrma_space *space, union args *args)
{
	return args->copy.reserved ? -EOPNOTSUPP : xrma_copy(space, &args->copy);
}

static int run_pin(struct xrma_space *space, union args *args)
{
	return xrma_pin(space, args->pin.address, args->pin.length, &args->pin.out_pin);
}

static void undo_pin(struct xrma_space *space, union args *args)
{
	xrma_unpin(space, args->pin.out_pin);
}

static int run_unpin(struct xrma_space *space, union args *args)
{
	return xrma_unpin(space, args->id.id);
}

static int run_next_event(struct xrma_space *space, union args *args)
{
	return xrma_event_take(space, &args->event);
}

static void undo_next_event(struct xrma_space *space, union args *args)
{
	xrma_event_put_back(space, args->event.out_permit);
}

static int run_map_status(struct xrma_space *space, union args *args)
{
	return xrma_status_map(space, &args->map_status.out_address);
}

static void undo_map_status(struct xrma_space *space, union args *args)
{
	vm_munmap(args->map_status.out_address, PAGE_SIZE);
}

static int run_check_permit(struct xrma_space *space, union args *args)
{
	return xrma_permit_check(space, args->id.id);
}

static int run_check_attachment(struct xrma_space *space, union args *args)
{
	return xrma_attachment_check(args->address.address);
}

static int run_counters(struct xrma_space *space, union args *args)
{
	return xrma_read_counters(space, &args->counters);
}

static int run_list(struct xrma_space *space, union args *args)
{
	return xrma_list(space, &args->list);
}

/**
 * struct call - one ioctl
 * @run: does it
 * @undo: takes it back, when the caller cannot be told of its result
 * @flags: the ones that it knows
 * @size: of its struct here
 * @first_size: of its struct in ABI version 1: the least that a caller may pass
 * @out: offset of its first out_* field, after which all are; or 0
 */
struct call {
	int (*run)(struct xrma_space *space, union args *args);
	void (*undo)(struct xrma_space *space, union args *args);
	u32 flags;
	u16 size;
	u16 first_size;
	u16 out;
};

#define CALL(name, type, first, ...)							\
	[_IOC_NR(XRMA_IOC_##name)] = {							\
		.size = sizeof(struct xrma_ioc_##type) +				\
			BUILD_BUG_ON_ZERO(sizeof(struct xrma_ioc_##type) < (first)),	\
		.first_size = (first), __VA_ARGS__					\
	}
#define OUT(field) offsetof(union args, field)

static const struct call calls[] = {
	CALL(QUERY, query, 64, .run = run_query, .out = OUT(query.out_abi_version)),
	CALL(MAKE, make, 40, .run = run_make, .undo = undo_make, .out = OUT(make.out_segment),
	     .flags = XRMA_MAKE_WHOLE | XRMA_MAKE_ABSOLUTE),
	CALL(REMOVE, id, 16, .run = run_remove),
	CALL(GET, get, 40, .run = run_get, .undo = undo_get, .out = OUT(get.out_permit),
	     .flags = XRMA_GET_WRITE),
	CALL(RELEASE, id, 16, .run = run_release),
	CALL(ATTACH, attach, 48, .run = run_attach, .undo = undo_attach,
	     .out = OUT(attach.out_address),
	     .flags = XRMA_ATTACH_FIXED | XRMA_ATTACH_REPLACE | XRMA_ATTACH_READ_ONLY |
		      XRMA_ATTACH_NO_SIGBUS),
	CALL(DETACH, address, 16, .run = run_detach),
	CALL(PREFAULT, prefault, 24, .run = run_prefault, .flags = XRMA_PREFAULT_WRITE),
	CALL(COPY, copy, 40, .run = run_copy, .out = OUT(copy.out_copied),
	     .flags = XRMA_COPY_WRITE),
	CALL(PIN, pin, 32, .run = run_pin, .undo = undo_pin, .out = OUT(pin.out_pin)),
	CALL(UNPIN, id, 16, .run = run_unpin),
	CALL(NEXT_EVENT, event, 24, .run = run_next_event, .undo = undo_next_event,
	     .out = OUT(event.out_permit)),
	CALL(MAP_STATUS, map_status, 16, .run = run_map_status, .undo = undo_map_status,
	     .out = OUT(map_status.out_address)),
	CALL(CHECK_PERMIT, id, 16, .run = run_check_permit),
	CALL(CHECK_ATTACHMENT, address, 16, .run = run_check_attachment),
	CALL(COUNTERS, counters, 32, .run = run_counters, .out = OUT(counters.out_count),
	     .flags = XRMA_COUNTERS_NODE),
	CALL(LIST, list, 40, .run = run_list, .out = OUT(list.out_count)),
};

static bool stopped_early(int err)
{
	return err == -EFAULT || err == -ENXIO || err == -EIDRM || err == -ENOMEM || err == -EINTR;
}

static __always_inline int run_call(const struct call *call, struct xrma_space *space,
				    void __user *user)
{
	union args args;
	u32 size;
	int err;

	if (get_user(size, (u32 __user *)user))
		return -EFAULT;
	if (size < call->first_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	err = copy_struct_from_user(&args, call->size, user, size);
	if (err)
		return err;
	if (args.flags & ~call->flags)
		return -EOPNOTSUPP;

	err = call->run(space, &args);
	if (!call->out || (err && !(call->run == run_copy && stopped_early(err))))
		return err;
	if (copy_to_user(user + call->out, (void *)&args + call->out,
			 min_t(u32, size, call->size) - call->out)) {
		if (call->undo)
			call->undo(space, &args);
		return -EFAULT;
	}
	return err;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct xrma_space *space = xrma_space_of(file);
	unsigned int number = _IOC_NR(command);
	void __user *user = (void __user *)argument;

	if (number >= ARRAY_SIZE(calls) || command != _IO(XRMA_IOC_TYPE, number))
		return xrma_xpmem_call(file, command, user);
	if (!space)
		return -EBADFD;
	/* Small copies are all overhead, so theirs is compiled with constant sizes. */
	if (command == XRMA_IOC_COPY)
		return run_call(&calls[_IOC_NR(XRMA_IOC_COPY)], space, user);
	return run_call(&calls[array_index_nospec(number, ARRAY_SIZE(calls))], space, user);
}

static const struct file_operations device_fops = {
	.owner = THIS_MODULE,
	.open = xrma_proc_open,
	.flush = xrma_proc_flush,
	.release = xrma_proc_release,
	.unlocked_ioctl = device_ioctl,
	.poll = xrma_file_poll,
	.show_fdinfo = xrma_show_fdinfo,
};

struct miscdevice xrma_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "xrma",
	.fops = &device_fops,
	.groups = xrma_device_groups,
	.mode = 0666,
};
