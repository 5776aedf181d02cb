// SPDX-License-Identifier: GPL-2.0-only
/* A fault that cannot be served: the record of it, and then SIGBUS or the scratch page. */
#include <linux/ratelimit.h>

#include "core/trace.h"
#include "peer/peer.h"

static const struct cause {
	enum xrma_counter counter;
	const char *text;
} causes[] = {
	[XRMA_GONE] = { XRMA_COUNTER_SIGBUS_GONE, "the segment or the permit has ended" },
	[XRMA_HOLE] = { XRMA_COUNTER_SIGBUS_HOLE, "the owner has nothing mapped there" },
	[XRMA_DENIED] = { XRMA_COUNTER_SIGBUS_DENIED, "the owner's mapping denies this access" },
	[XRMA_BAD_BACKING] = { XRMA_COUNTER_SIGBUS_BACKING, "the owner's page cannot be read in" },
};

/* A process chooses its name, so only what cannot end the quotes, or the line, is kept. */
static void copy_name(char to[TASK_COMM_LEN], const char *from)
{
	int i;

	for (i = 0; i < TASK_COMM_LEN - 1; i++) {
		char byte = READ_ONCE(from[i]);

		if (!byte)
			break;
		to[i] = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' ? byte : '?';
	}
	to[i] = '\0';
}

/* The record in the peer's space dies with the process, so the log has to name the job. */
static void log_sigbus(struct vm_fault *vmf, const struct xrma_span *span, const struct cause *cause)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	char peer_name[TASK_COMM_LEN], owner_name[TASK_COMM_LEN];
	struct xrma_space *owner = attachment->owner;
	struct task_struct *task;

	rcu_read_lock();
	task = READ_ONCE(owner->ended) ? NULL : pid_task(owner->pid, PIDTYPE_TGID);
	copy_name(owner_name, task ? task->comm : owner->name);
	copy_name(peer_name, current->group_leader->comm);
	rcu_read_unlock();

	pr_info_ratelimited("SIGBUS: pid %d \"%s\", %s at %#lx, which is %#lx of owner pid %d \"%s\": %s\n",
			    task_tgid_nr(current), peer_name, span->write ? "store" : "load",
			    vmf->address & PAGE_MASK, span->address, pid_nr(owner->pid), owner_name,
			    cause->text);
}

static void record_failure(struct vm_fault *vmf, const struct xrma_span *span,
			   enum xrma_result result)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;
	struct xrma_range page = xrma_range_block(span->address, PAGE_SIZE);
	struct xrma_space *peer = attachment->permit->peer;
	struct pid *owner = get_pid(attachment->owner->pid);

	spin_lock(&peer->cache_lock);
	peer->last_sigbus.address = vmf->address;
	peer->last_sigbus.reason = causes[result].counter;
	swap(peer->last_sigbus.owner, owner);
	spin_unlock(&peer->cache_lock);
	put_pid(owner);

	xrma_count(peer, causes[result].counter, 1);
	trace_xrma_sigbus(attachment->permit->segment, &page, span->write,
			  xrma_result_errno(result));
}

/* The scratch page lives as long as the peer, so its PTEs need no arming. */
static vm_fault_t map_scratch(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct xrma_attachment *attachment = vma->vm_private_data;

	/* The core makes the PTE writable only if it is still there: a scratch one. */
	if (vmf->flags & FAULT_FLAG_MKWRITE)
		return 0;
	return vmf_insert_pfn_prot(vma, vmf->address & PAGE_MASK,
				   page_to_pfn(attachment->permit->peer->scratch),
				   vm_get_page_prot(vma->vm_flags));
}

/* @result is XRMA_GONE, XRMA_HOLE, XRMA_DENIED or XRMA_BAD_BACKING. */
vm_fault_t xrma_fault_fails(struct vm_fault *vmf, const struct xrma_span *span,
			    enum xrma_result result)
{
	struct xrma_attachment *attachment = vmf->vma->vm_private_data;

	if (!attachment->no_sigbus) {
		record_failure(vmf, span, result);
		/* A system call gets EFAULT instead, and its caller can report that. */
		if (vmf->flags & FAULT_FLAG_USER)
			log_sigbus(vmf, span, &causes[result]);
		return VM_FAULT_SIGBUS;
	}

	/* No thread gets the scratch page before the loss is known, and the real pages are gone. */
	mutex_lock(&attachment->table_lock);
	if (!attachment->broken) {
		record_failure(vmf, span, result);
		WRITE_ONCE(attachment->broken, true);
		xrma_status_note_loss(attachment->permit);
		xrma_disarm(attachment);
	}
	mutex_unlock(&attachment->table_lock);
	return map_scratch(vmf);
}
