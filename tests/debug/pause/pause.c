// SPDX-License-Identifier: GPL-2.0-only
/*
 * Holds up one task at one place, as a preemption could, so that a race in an
 * unmodified xrma.ko goes the same way each time. For throwaway guests only.
 *
 * Each open of "pause" in debugfs is one pause. The first write places it:
 *
 *	TID call FUNCTION		before the task enters that function
 *	TID return FUNCTION		when it has left it
 *	TID invalidation PID:ADDRESS	when it has told xrma of an invalidation
 *					there, and has not yet changed a PTE
 *
 * A read gives '1' while the task is held, and the next write lets it go. At a
 * function the task spins, so it needs a CPU of its own.
 */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/kprobes.h>
#include <linux/mmu_notifier.h>
#include <linux/module.h>
#include <linux/nmi.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

/* So that a test that has failed does not take its guest with it */
#define LONGEST_PAUSE (60 * HZ)

enum state { UNPLACED, PLACED, HOLDING, OVER };

struct pause {
	enum state state;
	pid_t task;
	char place[64];
	unsigned long address;
	struct kprobe call;
	struct kretprobe after;
	struct mmu_notifier notifier;
	void (*remove)(struct pause *pause);
};

static struct dentry *entry;

static void hold(struct pause *pause, bool may_sleep)
{
	unsigned long limit = jiffies + LONGEST_PAUSE;

	if (current->pid != pause->task || cmpxchg(&pause->state, PLACED, HOLDING) != PLACED)
		return;
	while (READ_ONCE(pause->state) == HOLDING && time_before(jiffies, limit)) {
		if (may_sleep)
			schedule_timeout_uninterruptible(1);
		else
			udelay(100);
		touch_softlockup_watchdog();
	}
	WRITE_ONCE(pause->state, OVER);
}

static int on_call(struct kprobe *probe, struct pt_regs *regs)
{
	hold(container_of(probe, struct pause, call), false);
	return 0;
}

static int on_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct kretprobe *probe = get_kretprobe(instance);

	if (probe)
		hold(container_of(probe, struct pause, after), false);
	return 0;
}

/* The kernel calls interval notifiers, which xrma's is, before those of this kind. */
static int on_invalidation(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	struct pause *pause = container_of(notifier, struct pause, notifier);

	if (mmu_notifier_range_blockable(range) && range->start <= pause->address &&
	    pause->address < range->end)
		hold(pause, true);
	return 0;
}

static void remove_call(struct pause *pause)
{
	unregister_kprobe(&pause->call);
}

static void remove_return(struct pause *pause)
{
	unregister_kretprobe(&pause->after);
}

static void remove_notifier(struct pause *pause)
{
	mmu_notifier_unregister(&pause->notifier, pause->notifier.mm);
}

static int place_notifier(struct pause *pause)
{
	static const struct mmu_notifier_ops ops = { .invalidate_range_start = on_invalidation };
	struct task_struct *task;
	struct mm_struct *mm;
	int number, err;

	if (sscanf(pause->place, "%d:%lx", &number, &pause->address) != 2)
		return -EINVAL;
	rcu_read_lock();
	task = pid_task(find_vpid(number), PIDTYPE_PID);
	mm = task ? get_task_mm(task) : NULL;
	rcu_read_unlock();
	if (!mm)
		return -ESRCH;
	pause->notifier.ops = &ops;
	err = mmu_notifier_register(&pause->notifier, mm);
	mmput(mm);
	return err;
}

static int place(struct pause *pause, const char *request)
{
	char kind[16];

	if (sscanf(request, "%d %15s %63s", &pause->task, kind, pause->place) != 3)
		return -EINVAL;
	if (!strcmp(kind, "call")) {
		pause->call.symbol_name = pause->place;
		pause->call.pre_handler = on_call;
		pause->remove = remove_call;
		return register_kprobe(&pause->call);
	}
	if (!strcmp(kind, "return")) {
		pause->after.kp.symbol_name = pause->place;
		pause->after.handler = on_return;
		pause->remove = remove_return;
		return register_kretprobe(&pause->after);
	}
	if (!strcmp(kind, "invalidation")) {
		pause->remove = remove_notifier;
		return place_notifier(pause);
	}
	return -EINVAL;
}

static ssize_t pause_write(struct file *file, const char __user *text, size_t length, loff_t *at)
{
	struct pause *pause = file->private_data;
	char request[128] = {};
	int err;

	if (READ_ONCE(pause->state) != UNPLACED) {
		WRITE_ONCE(pause->state, OVER);
		return length;
	}
	if (copy_from_user(request, text, min(length, sizeof(request) - 1)))
		return -EFAULT;
	err = place(pause, request);
	if (err)
		return err;
	WRITE_ONCE(pause->state, PLACED);
	return length;
}

static ssize_t pause_read(struct file *file, char __user *text, size_t length, loff_t *at)
{
	struct pause *pause = file->private_data;

	return simple_read_from_buffer(text, length, at,
				       READ_ONCE(pause->state) == HOLDING ? "1" : "0", 1);
}

static int pause_open(struct inode *inode, struct file *file)
{
	file->private_data = kzalloc(sizeof(struct pause), GFP_KERNEL);
	return file->private_data ? 0 : -ENOMEM;
}

static int pause_release(struct inode *inode, struct file *file)
{
	struct pause *pause = file->private_data;

	if (xchg(&pause->state, OVER) != UNPLACED)
		pause->remove(pause);
	kfree(pause);
	return 0;
}

static const struct file_operations pause_fops = {
	.owner = THIS_MODULE,
	.open = pause_open,
	.read = pause_read,
	.write = pause_write,
	.release = pause_release,
};

static int __init pause_init(void)
{
	entry = debugfs_create_file("pause", 0600, NULL, NULL, &pause_fops);
	return PTR_ERR_OR_ZERO(entry);
}

static void __exit pause_exit(void)
{
	debugfs_remove(entry);
}

module_init(pause_init);
module_exit(pause_exit);
MODULE_DESCRIPTION("Hold up tasks for xrma's tests of races");
MODULE_LICENSE("GPL");
