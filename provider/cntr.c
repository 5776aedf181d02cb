// SPDX-License-Identifier: MIT
/* Counters. Their values are in the domain's shared memory, where initiators raise them. */
#include "provider.h"
#include "core/completion.h"

struct cntr_wait {
	const struct xfi_cntr *cntr;
	uint64_t threshold;
	uint64_t errors;
};

static struct xfi_cntr *lock_cntr(struct fid_cntr *fid)
{
	struct xfi_cntr *cntr = container_of(fid, struct xfi_cntr, fid);

	xfi_lock(cntr->domain);
	return cntr;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
	struct xfi_cntr *cntr = lock_cntr(fid);
	uint64_t value;

	xfi_progress(cntr->domain);
	value = atomic_load(cntr->value);
	cntr->known_value = value;
	xfi_unlock(cntr->domain);
	return value;
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
	struct xfi_cntr *cntr = lock_cntr(fid);
	uint64_t errors;

	xfi_progress(cntr->domain);
	errors = cntr->errors;
	cntr->known_errors = errors;
	xfi_unlock(cntr->domain);
	return errors;
}

static int notify_and_unlock(struct xfi_cntr *cntr)
{
	xfi_notify(cntr->domain);
	xfi_unlock(cntr->domain);
	return 0;
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
	struct xfi_cntr *cntr = lock_cntr(fid);

	atomic_fetch_add(cntr->value, value);
	return notify_and_unlock(cntr);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	struct xfi_cntr *cntr = lock_cntr(fid);

	atomic_store(cntr->value, value);
	return notify_and_unlock(cntr);
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	struct xfi_cntr *cntr = lock_cntr(fid);

	cntr->errors += value;
	cntr->known_errors += value;
	return notify_and_unlock(cntr);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	struct xfi_cntr *cntr = lock_cntr(fid);

	cntr->errors = value;
	cntr->known_errors = value;
	return notify_and_unlock(cntr);
}

static bool wait_is_over(void *state)
{
	const struct cntr_wait *wait = state;

	return atomic_load(wait->cntr->value) >= wait->threshold ||
	       wait->cntr->errors != wait->errors;
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct xfi_cntr *cntr = lock_cntr(fid);
	/* Most operations fail before the wait for them starts, so any unseen error ends it. */
	struct cntr_wait wait = { cntr, threshold, cntr->known_errors };
	int ret = 0;

	if (!xfi_wait(cntr->domain, wait_is_over, &wait, timeout)) {
		ret = -FI_ETIMEDOUT;
	} else if (cntr->errors != wait.errors && atomic_load(cntr->value) < threshold) {
		cntr->known_errors = cntr->errors;
		ret = -FI_EAVAIL;
	}
	xfi_unlock(cntr->domain);
	return ret;
}

int xfi_cntr_trywait(struct fid *fid)
{
	struct xfi_cntr *cntr = container_of(fid, struct xfi_cntr, fid.fid);
	uint64_t value;
	bool changed;

	if (cntr->wait_obj != FI_WAIT_FD)
		return -FI_EINVAL;
	xfi_lock(cntr->domain);
	xfi_waiter_arm(cntr->domain, &cntr->waiter);
	xfi_progress(cntr->domain);
	value = atomic_load(cntr->value);
	changed = value != cntr->known_value || cntr->errors != cntr->known_errors;
	cntr->known_value = value;
	cntr->known_errors = cntr->errors;
	xfi_unlock(cntr->domain);
	return changed ? -FI_EAGAIN : 0;
}

static int cntr_control(struct fid *fid, int command, void *argument)
{
	struct xfi_cntr *cntr = container_of(fid, struct xfi_cntr, fid.fid);

	return xfi_waiter_control(cntr->wait_obj, cntr->waiter.poll_fd, command, argument);
}

static int cntr_close(struct fid *fid)
{
	struct xfi_cntr *cntr = container_of(fid, struct xfi_cntr, fid.fid);
	int ret;

	xfi_lock(cntr->domain);
	ret = xfi_domain_leave(cntr->domain, cntr->users);
	if (!ret) {
		xfi_waiter_close(cntr->domain, &cntr->waiter);
		cntr->domain->counter_used[cntr->index] = false;
	}
	xfi_unlock(cntr->domain);
	if (!ret)
		free(cntr);
	return ret;
}

static struct fi_ops cntr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cntr_close,
	.bind = xfi_no_bind,
	.control = cntr_control,
	.ops_open = xfi_no_ops_open,
};

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = cntr_read,
	.readerr = cntr_readerr,
	.add = cntr_add,
	.set = cntr_set,
	.wait = cntr_wait,
	.adderr = cntr_adderr,
	.seterr = cntr_seterr,
};

static int take_shared_count(struct xfi_cntr *cntr)
{
	struct xfi_domain *domain = cntr->domain;
	bool *unused;

	xfi_lock(domain);
	unused = memchr(&domain->counter_used[1], false, XFI_COUNTERS);
	if (unused) {
		*unused = true;
		cntr->index = unused - domain->counter_used;
		cntr->value = &domain->shared->counts[cntr->index].value;
		atomic_store(cntr->value, 0);
	}
	xfi_unlock(domain);
	return unused ? 0 : -FI_ENOSPC;
}

int xfi_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		  void *context)
{
	struct xfi_cntr *cntr;
	int ret;

	if (!attr)
		return -FI_EINVAL;
	if (attr->events != FI_CNTR_EVENTS_COMP)
		return -FI_ENOSYS;
	if (attr->flags)
		return -FI_EBADFLAGS;
	cntr = calloc(1, sizeof(*cntr));
	if (!cntr)
		return -FI_ENOMEM;
	cntr->domain = xfi_domain_of(domain);
	cntr->wait_obj = attr->wait_obj;
	ret = xfi_waiter_open_for(cntr->domain, &cntr->waiter, attr->wait_obj);
	if (!ret) {
		ret = take_shared_count(cntr);
		if (ret)
			xfi_waiter_close(cntr->domain, &cntr->waiter);
	}
	if (ret) {
		free(cntr);
		return ret;
	}
	cntr->fid.fid = (struct fid){ FI_CLASS_CNTR, context, &cntr_fid_ops };
	cntr->fid.ops = &cntr_ops;
	xfi_domain_hold(cntr->domain);
	*fid = &cntr->fid;
	return 0;
}
