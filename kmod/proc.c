// SPDX-License-Identifier: GPL-2.0-only
/*
 * /proc/xpmem, in XPMEM's format: a file for each process that has a device
 * open, and one for their sum. Both devices open and close through here.
 */
#include <linux/cred.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "module.h"

struct process_file {
	struct xrma_index_node pid;	/* in the initial namespace; also its name */
	u64 serial;			/* of the space that it shows */
	struct proc_dir_entry *entry;	/* NULL while it is being removed */
};

/* Never held across proc_remove(), which waits for readers, and so for their page faults. */
static DEFINE_MUTEX(process_files_lock);
static struct xrma_index process_files;
static struct proc_dir_entry *proc_directory;

static u64 pinned_pages_of(struct xrma_space *space)
{
	return atomic64_read(&space->counters[XRMA_COUNTER_PINNED_BYTES]) >> PAGE_SHIFT;
}

static int show_process(struct seq_file *text, void *unused)
{
	struct process_file *file = text->private;
	u64 serial = READ_ONCE(file->serial);
	struct xrma_space *space = xrma_space_from_serial(serial);

	if (!space)
		return 0;
	if (space->serial.value == serial && xrma_may_inspect(space))
		seq_printf(text, "pages pinned by XPMEM: %llu\n", pinned_pages_of(space));
	xrma_space_put(space);
	return 0;
}

/* Readers take the difference of the two lines, so the first has all of it. */
static int show_sum(struct seq_file *text, void *unused)
{
	struct xrma_space *space;
	u64 next = 0, pages = 0;

	while ((space = xrma_space_from_serial(next))) {
		next = space->serial.value + 1;
		if (xrma_may_inspect(space))
			pages += pinned_pages_of(space);
		xrma_space_put(space);
		cond_resched();
	}
	seq_printf(text, "all pages pinned by XPMEM: %llu\nall pages unpinned by XPMEM: 0\n",
		   pages);
	return 0;
}

static struct process_file *find_process_file(struct xrma_space *space)
{
	lockdep_assert_held(&process_files_lock);
	return xrma_index_entry(xrma_index_find(&process_files, pid_nr(space->pid)),
				struct process_file, pid);
}

static int create_process_file(struct xrma_space *space)
{
	struct process_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	char name[16];

	if (!file)
		return -ENOMEM;
	file->serial = space->serial.value;
	snprintf(name, sizeof(name), "%d", pid_nr(space->pid));
	file->entry = proc_create_single_data(name, 0400, proc_directory, show_process, file);
	if (!file->entry) {
		kfree(file);
		return -ENOMEM;
	}
	proc_set_user(file->entry, space->uid, current_egid());
	xrma_index_insert(&process_files, &file->pid, pid_nr(space->pid));
	return 0;
}

static int add_process_file(struct xrma_space *space)
{
	struct process_file *file;
	int err = 0;

	mutex_lock(&process_files_lock);
	file = find_process_file(space);
	/* After an exec that kept a descriptor, the new program takes the file over. */
	if (file)
		WRITE_ONCE(file->serial, space->serial.value);
	else if (proc_directory)
		err = create_process_file(space);
	mutex_unlock(&process_files_lock);
	return err;
}

static void remove_file_if_ended(struct xrma_space *space)
{
	struct proc_dir_entry *entry = NULL;
	struct process_file *file;

	if (!READ_ONCE(space->ended))
		return;
	mutex_lock(&process_files_lock);
	file = find_process_file(space);
	if (file && file->serial == space->serial.value)
		swap(entry, file->entry);
	mutex_unlock(&process_files_lock);
	if (!entry)
		return;

	proc_remove(entry);
	mutex_lock(&process_files_lock);
	xrma_index_remove(&process_files, &file->pid);
	mutex_unlock(&process_files_lock);
	kfree(file);
}

int xrma_proc_open(struct inode *inode, struct file *file)
{
	int err = xrma_file_open(inode, file);

	if (err)
		return err;
	err = add_process_file(file->private_data);
	if (err)
		xrma_proc_release(inode, file);
	return err;
}

/* An exit comes here even if a child still has the descriptor, and so delays the release. */
int xrma_proc_flush(struct file *file, fl_owner_t owner)
{
	remove_file_if_ended(file->private_data);
	return 0;
}

int xrma_proc_release(struct inode *inode, struct file *file)
{
	struct xrma_space *space = xrma_space_get(file->private_data);

	xrma_file_release(inode, file);
	remove_file_if_ended(space);
	xrma_space_put(space);
	return 0;
}

void xrma_proc_start(void)
{
	struct proc_dir_entry *directory = proc_mkdir("xpmem", NULL);

	if (!directory || !proc_create_single("global_pages", 0444, directory, show_sum)) {
		pr_notice("cannot add /proc/xpmem\n");
		proc_remove(directory);
		return;
	}
	mutex_lock(&process_files_lock);
	proc_directory = directory;
	mutex_unlock(&process_files_lock);
}

void xrma_proc_stop(void)
{
	proc_remove(proc_directory);
}
