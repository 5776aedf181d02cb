// SPDX-License-Identifier: GPL-2.0-only
/*
 * NUMA placement. The kernel places and migrates a page by the policy of the
 * task that faults. So while a peer faults for an owner, it runs under a copy of
 * the owner's policy, which counts distance from the owner's CPU and moves nothing.
 */
#include <linux/delay.h>
#include <linux/mempolicy.h>
#include <linux/sched/task.h>

#include "owner/owner.h"

#ifdef CONFIG_NUMA
struct xrma_placement {
	struct mempolicy policy;
	struct mempolicy *peers_own;
	struct work_struct free;
};

/* The owner's threads may differ. Its first one stands for them, as with XPMEM. */
static void copy_policy(struct xrma_space *owner, struct mempolicy *policy)
{
	int node = numa_node_id();
	struct task_struct *task;
	bool local = true;

	rcu_read_lock();
	task = pid_task(owner->pid, PIDTYPE_TGID);
	if (task)
		node = cpu_to_node(task_cpu(task));
	if (task && READ_ONCE(task->mempolicy)) {
		task_lock(task);
		local = !task->mempolicy || xrma_policy_is_local(task->mempolicy);
		if (!local)
			*policy = *task->mempolicy;
		task_unlock(task);
	}
	rcu_read_unlock();

	if (local)
		xrma_policy_prefer(policy, node);
	xrma_policy_set_home(policy, node);
	policy->flags &= ~(MPOL_F_MOF | MPOL_F_MORON);
	atomic_set(&policy->refcnt, 1);
}

/* Returns what to give xrma_placement_end(), or ERR_PTR(-ENOMEM). */
struct xrma_placement *xrma_placement_begin(struct xrma_space *owner)
{
	struct xrma_placement *placement;

	if (num_online_nodes() == 1 || owner->mm == current->mm)
		return NULL;
	placement = kzalloc(sizeof(*placement), GFP_KERNEL);
	if (!placement)
		return ERR_PTR(-ENOMEM);
	copy_policy(owner, &placement->policy);

	task_lock(current);
	placement->peers_own = current->mempolicy;
	current->mempolicy = &placement->policy;
	task_unlock(current);
	return placement;
}

/* A reader of /proc/PID/numa_maps may hold the policy. The last reference must be ours. */
static void free_when_unused(struct work_struct *work)
{
	struct xrma_placement *placement = container_of(work, struct xrma_placement, free);

	while (atomic_read_acquire(&placement->policy.refcnt) > 1)
		msleep(20);
	kfree(placement);
}

void xrma_placement_end(struct xrma_placement *placement)
{
	if (!placement)
		return;
	task_lock(current);
	current->mempolicy = placement->peers_own;
	task_unlock(current);

	if (atomic_read_acquire(&placement->policy.refcnt) == 1) {
		kfree(placement);
	} else {
		INIT_WORK(&placement->free, free_when_unused);
		queue_work(xrma_workqueue, &placement->free);
	}
}
#else
struct xrma_placement *xrma_placement_begin(struct xrma_space *owner)
{
	return NULL;
}

void xrma_placement_end(struct xrma_placement *placement)
{
}
#endif
