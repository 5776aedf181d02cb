/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files at the top share. */
#ifndef XRMA_MODULE_H
#define XRMA_MODULE_H

#include "peer/peer.h"

/* device.c, xpmem.c */
extern struct miscdevice xrma_device;
extern struct miscdevice xrma_xpmem_device;
long xrma_xpmem_call(struct file *file, unsigned int command, void __user *user);

/* proc.c */
int xrma_proc_open(struct inode *inode, struct file *file);
int xrma_proc_flush(struct file *file, fl_owner_t owner);
int xrma_proc_release(struct inode *inode, struct file *file);
void xrma_proc_start(void);
void xrma_proc_stop(void);

/* list.c */
bool xrma_may_inspect(struct xrma_space *space);
void xrma_show_fdinfo(struct seq_file *text, struct file *file);
int xrma_read_counters(struct xrma_space *caller, struct xrma_ioc_counters *args);
int xrma_list(struct xrma_space *caller, struct xrma_ioc_list *args);

/* space.c */
int xrma_file_open(struct inode *inode, struct file *file);
int xrma_file_release(struct inode *inode, struct file *file);
struct xrma_space *xrma_space_from_serial(u64 serial);
void xrma_space_end(struct xrma_space *space);

/* NULL if the descriptor was inherited, passed on, or kept across an exec. */
static inline struct xrma_space *xrma_space_of(struct file *file)
{
	struct xrma_space *space = file->private_data;

	return space->mm == current->mm ? space : NULL;
}

/* notifier.c */
extern const struct mmu_interval_notifier_ops xrma_notifier_ops;

/* shrinker.c */
int xrma_shrinkers_start(void);
void xrma_shrinkers_stop(void);

#endif /* XRMA_MODULE_H */
