// SPDX-License-Identifier: MIT
/*
 * Linked counters. A value is the sum of the halves', modulo 2^64. The application's changes all
 * go to the local half, so the network's only rises, and an old reading of it is a lower bound.
 */
#include "link/link.h"

struct link_cntr {
	struct fid_cntr fid;
	struct xfi_link_waiter waiter;
	_Atomic uint64_t network_seen;
	_Atomic uint64_t known_errors; /* as the application last saw them */
	_Atomic int64_t look_at;
};

struct cntr_wait {
	struct fid_cntr *fid;
	uint64_t threshold;
	uint64_t errors;
	int result;
};

static struct link_cntr *cntr_of(struct fid_cntr *fid)
{
	return container_of(fid, struct link_cntr, fid);
}

static struct fid_cntr *local_of(struct fid_cntr *fid)
{
	return container_of(cntr_of(fid)->waiter.halves[XFI_LOCAL_HALF], struct fid_cntr, fid);
}

static struct fid_cntr *network_of(struct fid_cntr *fid)
{
	return container_of(cntr_of(fid)->waiter.halves[XFI_NETWORK_HALF], struct fid_cntr, fid);
}

/* An atomic that will get no answer is counted as an error. */
static void look_for_lost_atomics(struct link_cntr *cntr)
{
	struct xfi_link_domain *domain = cntr->waiter.domain;
	struct xfi_link_ep *ep;

	if (!domain->watches_atomics || xfi_time_left(atomic_load(&cntr->look_at)))
		return;
	atomic_store(&cntr->look_at, xfi_deadline(XFI_LOOK_MS));
	pthread_mutex_lock(&domain->lock);
	LIST_FOREACH(ep, &domain->watchers, link)
		if (ep->read_counter == &cntr->waiter || ep->write_counter == &cntr->waiter)
			xfi_requests_look(ep->requests);
	pthread_mutex_unlock(&domain->lock);
}

static uint64_t read_network(struct fid_cntr *fid)
{
	_Atomic uint64_t *seen = &cntr_of(fid)->network_seen;
	uint64_t value = fi_cntr_read(network_of(fid)), old = atomic_load(seen);

	while (old < value && !atomic_compare_exchange_weak(seen, &old, value))
		;
	return value;
}

/* The local half first: after a fi_cntr_set() in between, an older network's would underflow. */
static uint64_t cntr_read(struct fid_cntr *fid)
{
	uint64_t local = fi_cntr_read(local_of(fid));

	return local + read_network(fid);
}

static uint64_t count_errors(struct fid_cntr *fid)
{
	uint64_t local;

	look_for_lost_atomics(cntr_of(fid));
	local = fi_cntr_readerr(local_of(fid));
	return local + fi_cntr_readerr(network_of(fid));
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
	uint64_t errors = count_errors(fid);

	atomic_store(&cntr_of(fid)->known_errors, errors);
	return errors;
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
	return fi_cntr_add(local_of(fid), value);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	return fi_cntr_set(local_of(fid), value - read_network(fid));
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	atomic_fetch_add(&cntr_of(fid)->known_errors, value);
	return fi_cntr_adderr(local_of(fid), value);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	atomic_store(&cntr_of(fid)->known_errors, value);
	return fi_cntr_seterr(local_of(fid), value - fi_cntr_readerr(network_of(fid)));
}

static bool wait_is_over(void *state)
{
	struct cntr_wait *wait = state;

	if (cntr_read(wait->fid) >= wait->threshold)
		wait->result = 0;
	else if (count_errors(wait->fid) != wait->errors)
		wait->result = -FI_EAVAIL;
	return wait->result != -FI_ETIMEDOUT;
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct link_cntr *cntr = cntr_of(fid);
	/* Local operations fail before the wait for them starts, so any unseen error ends it. */
	struct cntr_wait wait = { fid, threshold, atomic_load(&cntr->known_errors), -FI_ETIMEDOUT };

	if (xfi_link_take_local_turn(&cntr->waiter)) {
		uint64_t local = fi_cntr_read(local_of(fid));

		if (local + atomic_load(&cntr->network_seen) >= threshold)
			return 0;
	}
	xfi_link_wait(&cntr->waiter, wait_is_over, &wait, timeout, false);
	if (wait.result == -FI_EAVAIL)
		cntr_readerr(fid);
	return wait.result;
}

static int cntr_control(struct fid *fid, int command, void *argument)
{
	return xfi_link_waiter_control(xfi_link_cntr_waiter(fid), command, argument);
}

static int cntr_close(struct fid *fid)
{
	struct link_cntr *cntr = container_of(fid, struct link_cntr, fid.fid);
	int ret = xfi_link_waiter_close(&cntr->waiter);

	if (!ret)
		free(cntr);
	return ret;
}

static struct fi_ops cntr_fid_ops = XFI_FID_OPS(cntr_close, xfi_no_bind, cntr_control);

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = cntr_read,
	.add = cntr_add,
	.set = cntr_set,
	.readerr = cntr_readerr,
	.adderr = cntr_adderr,
	.seterr = cntr_seterr,
	.wait = cntr_wait,
};

struct xfi_link_waiter *xfi_link_cntr_waiter(struct fid *fid)
{
	if (fid->ops != &cntr_fid_ops)
		return NULL;
	return &container_of(fid, struct link_cntr, fid.fid)->waiter;
}

static int open_half(struct fid_domain *domain, enum fi_wait_obj wait_obj, void *attr,
		     struct fid **half)
{
	struct fi_cntr_attr copy = *(struct fi_cntr_attr *)attr;
	struct fid_cntr *cntr;
	int ret;

	copy.wait_obj = wait_obj;
	ret = fi_cntr_open(domain, &copy, &cntr, NULL);
	if (!ret)
		*half = &cntr->fid;
	return ret;
}

int xfi_link_cntr_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **result,
		       void *context)
{
	struct xfi_link_domain *domain = xfi_link_domain_of(fid);
	struct link_cntr *cntr;
	int ret;

	if (!attr)
		return -FI_EINVAL;
	if (!domain->local)
		return fi_cntr_open(domain->network, attr, result, context);
	cntr = calloc(1, sizeof(*cntr));
	if (!cntr)
		return -FI_ENOMEM;
	cntr->fid.fid = (struct fid){ FI_CLASS_CNTR, context, &cntr_fid_ops };
	cntr->fid.ops = &cntr_ops;
	ret = xfi_link_waiter_open(&cntr->waiter, domain, attr->wait_obj, open_half, attr);
	if (ret)
		free(cntr);
	else
		*result = &cntr->fid;
	return ret;
}
