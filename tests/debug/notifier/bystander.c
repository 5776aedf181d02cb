// SPDX-License-Identifier: GPL-2.0-only
/*
 * Another user of MMU notifiers, in the place of KVM. A write to
 * bystander/watch in debugfs registers one in the writer's mm, until the close.
 * bystander/unpaired counts the invalidations whose end came without a start.
 */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/mmu_notifier.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/slab.h>

struct watch {
	struct mmu_notifier notifier;
	atomic_t started;
};

static struct dentry *directory;
static atomic_t unpaired;

static int on_start(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	atomic_inc(&container_of(notifier, struct watch, notifier)->started);
	return 0;
}

static void on_end(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	if (atomic_dec_if_positive(&container_of(notifier, struct watch, notifier)->started) < 0)
		atomic_inc(&unpaired);
}

static const struct mmu_notifier_ops watch_ops = {
	.invalidate_range_start = on_start,
	.invalidate_range_end = on_end,
};

static ssize_t watch_write(struct file *file, const char __user *text, size_t length, loff_t *at)
{
	struct watch *watch;
	int err;

	if (file->private_data)
		return -EBUSY;
	watch = kzalloc(sizeof(*watch), GFP_KERNEL);
	if (!watch)
		return -ENOMEM;
	watch->notifier.ops = &watch_ops;
	err = mmu_notifier_register(&watch->notifier, current->mm);
	if (err) {
		kfree(watch);
		return err;
	}
	file->private_data = watch;
	/* Long enough for a zap that is under way to end */
	usleep_range(500, 2000);
	return length;
}

static int watch_release(struct inode *inode, struct file *file)
{
	struct watch *watch = file->private_data;

	if (watch)
		mmu_notifier_unregister(&watch->notifier, watch->notifier.mm);
	kfree(watch);
	return 0;
}

static const struct file_operations watch_fops = {
	.owner = THIS_MODULE,
	.write = watch_write,
	.release = watch_release,
};

static int __init bystander_init(void)
{
	directory = debugfs_create_dir("bystander", NULL);
	debugfs_create_file("watch", 0200, directory, NULL, &watch_fops);
	debugfs_create_atomic_t("unpaired", 0400, directory, &unpaired);
	return 0;
}

static void __exit bystander_exit(void)
{
	debugfs_remove(directory);
}

module_init(bystander_init);
module_exit(bystander_exit);
MODULE_DESCRIPTION("Register MMU notifiers for xrma's tests");
MODULE_LICENSE("GPL");
