// SPDX-License-Identifier: MIT
/* Completion queues. One that is full grows, so that nothing is lost. */
#include "provider.h"
#include "core/completion.h"

/* A larger size is honoured by growing. */
#define LARGEST_FIRST_CAPACITY 65536

struct cq_wait {
	struct xfi_cq *cq;
	size_t threshold;
};

static struct xfi_cq *cq_of(struct fid_cq *fid)
{
	return container_of(fid, struct xfi_cq, fid);
}

static struct xfi_completion *slot(const struct xfi_cq *cq, size_t position)
{
	return &cq->ring[position & (cq->capacity - 1)];
}

XFI_INLINE ssize_t take_entries(struct xfi_cq *cq, char *to, size_t count, fi_addr_t *sources,
				size_t entry_size)
{
	size_t head = cq->head, available = cq->tail - head, taken;

	if (!available)
		return cq->overrun ? -FI_EOVERRUN : -FI_EAGAIN;
	if (slot(cq, head)->error)
		return -FI_EAVAIL;
	count = xfi_min(count, available);
	for (taken = 0; taken < count; taken++) {
		const struct xfi_completion *completion = slot(cq, head + taken);

		if (completion->error)
			break;
		memcpy(to + taken * entry_size, &completion->entry, entry_size);
		if (sources)
			sources[taken] = completion->source;
	}
	cq->head = head + taken;
	return (ssize_t)taken;
}

XFI_INLINE ssize_t take(struct xfi_cq *cq, void *to, size_t count, fi_addr_t *sources)
{
	switch (cq->format) {
	case FI_CQ_FORMAT_TAGGED:
		return take_entries(cq, to, count, sources, sizeof(struct fi_cq_tagged_entry));
	case FI_CQ_FORMAT_DATA:
		return take_entries(cq, to, count, sources, sizeof(struct fi_cq_data_entry));
	case FI_CQ_FORMAT_MSG:
		return take_entries(cq, to, count, sources, sizeof(struct fi_cq_msg_entry));
	default:
		return take_entries(cq, to, count, sources, sizeof(struct fi_cq_entry));
	}
}

XFI_INLINE ssize_t progress_and_take(struct xfi_cq *cq, void *to, size_t count, fi_addr_t *sources)
{
	ssize_t ret;

	xfi_lock(cq->domain);
	xfi_progress(cq->domain);
	ret = take(cq, to, count, sources);
	xfi_unlock(cq->domain);
	return ret;
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *to, size_t count, fi_addr_t *sources)
{
	return progress_and_take(cq_of(fid), to, count, sources);
}

static ssize_t cq_read(struct fid_cq *fid, void *to, size_t count)
{
	return progress_and_take(cq_of(fid), to, count, NULL);
}

static void describe_failure(const struct xfi_completion *failure, struct fi_cq_err_entry *to,
			     uint32_t api_version)
{
	memcpy(to, &failure->entry, sizeof(failure->entry));
	to->olen = failure->overflow;
	to->err = -failure->error;
	to->prov_errno = -failure->error;
	/* A buffer that the caller brought for err_data stays in place, empty. */
	if (FI_VERSION_LT(api_version, FI_VERSION(1, 5)) || !to->err_data_size)
		to->err_data = NULL;
	else
		to->err_data_size = 0;
	if (FI_VERSION_GE(api_version, FI_VERSION(1, 20)))
		memcpy((char *)to + offsetof(struct xfi_error_entry_1_20, src_addr),
		       &failure->source, sizeof(failure->source));
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *to, uint64_t flags)
{
	struct xfi_cq *cq = cq_of(fid);
	ssize_t ret = -FI_EAGAIN;

	xfi_lock(cq->domain);
	if (cq->head != cq->tail && slot(cq, cq->head)->error) {
		describe_failure(slot(cq, cq->head++), to, cq->domain->fabric->fid.api_version);
		ret = 1;
	}
	xfi_unlock(cq->domain);
	return ret;
}

static bool wait_is_over(void *state)
{
	const struct cq_wait *wait = state;
	struct xfi_cq *cq = wait->cq;

	if (cq->tail - cq->head >= wait->threshold || cq->overrun || atomic_load(&cq->signaled))
		return true;
	for (size_t position = cq->head; position != cq->tail; position++)
		if (slot(cq, position)->error)
			return true;
	return false;
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *to, size_t count, fi_addr_t *sources,
			    const void *condition, int timeout)
{
	struct xfi_cq *cq = cq_of(fid);
	struct cq_wait wait = { cq, 1 };
	ssize_t ret;

	/* The pointer is itself the number, as in libfabric's own providers. */
	if (cq->has_threshold && condition && count)
		wait.threshold = xfi_min((uintptr_t)condition, count);
	xfi_lock(cq->domain);
	xfi_wait_interruptibly(cq->domain, wait_is_over, &wait, timeout);
	ret = take(cq, to, count, sources);
	/* An fi_cq_signal() stays until it has cut a wait short. */
	if (ret == -FI_EAGAIN || (ret > 0 && cq->tail - cq->head + ret < wait.threshold))
		atomic_store(&cq->signaled, false);
	xfi_unlock(cq->domain);
	return ret;
}

static ssize_t cq_sread(struct fid_cq *fid, void *to, size_t count, const void *condition,
			int timeout)
{
	return cq_sreadfrom(fid, to, count, NULL, condition, timeout);
}

/* It takes no lock, since it is of use only from a second thread, whatever the threading model. */
static int cq_signal(struct fid_cq *fid)
{
	struct xfi_cq *cq = cq_of(fid);

	atomic_store(&cq->signaled, true);
	xfi_waiter_kick(&cq->domain->leader);
	xfi_waiter_kick(&cq->waiter);
	return 0;
}

static const char *cq_strerror(struct fid_cq *fid, int error, const void *data, char *buffer,
			       size_t size)
{
	return xfi_describe_error(error, buffer, size);
}

int xfi_cq_trywait(struct fid *fid)
{
	struct xfi_cq *cq = container_of(fid, struct xfi_cq, fid.fid);
	bool busy;

	if (cq->wait_obj != FI_WAIT_FD)
		return -FI_EINVAL;
	xfi_lock(cq->domain);
	xfi_waiter_arm(cq->domain, &cq->waiter);
	xfi_progress(cq->domain);
	busy = cq->head != cq->tail || cq->overrun || atomic_exchange(&cq->signaled, false);
	xfi_unlock(cq->domain);
	return busy ? -FI_EAGAIN : 0;
}

static int cq_control(struct fid *fid, int command, void *argument)
{
	struct xfi_cq *cq = container_of(fid, struct xfi_cq, fid.fid);

	return xfi_waiter_control(cq->wait_obj, cq->waiter.poll_fd, command, argument);
}

/* A region's queue can close before an endpoint that holds notices back for it. */
static void forget_crowding(const struct xfi_cq *cq)
{
	struct xfi_ep *ep;

	LIST_FOREACH(ep, &cq->domain->endpoints, link)
		if (ep->crowded_cq == cq)
			ep->crowded_cq = NULL;
}

static int cq_close(struct fid *fid)
{
	struct xfi_cq *cq = container_of(fid, struct xfi_cq, fid.fid);
	int ret;

	xfi_lock(cq->domain);
	ret = xfi_domain_leave(cq->domain, cq->users);
	if (!ret) {
		xfi_waiter_close(cq->domain, &cq->waiter);
		forget_crowding(cq);
	}
	xfi_unlock(cq->domain);
	if (ret)
		return ret;
	free(cq->ring);
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cq_close,
	.bind = xfi_no_bind,
	.control = cq_control,
	.ops_open = xfi_no_ops_open,
};

static struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

int xfi_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid,
		void *context)
{
	struct xfi_cq *cq;
	int ret;

	if (!attr || attr->format > FI_CQ_FORMAT_TAGGED || attr->wait_cond > FI_CQ_COND_THRESHOLD)
		return -FI_EINVAL;
	if (attr->flags & ~FI_AFFINITY)
		return -FI_EBADFLAGS;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	cq->domain = xfi_domain_of(domain);
	cq->capacity = 1;
	while (cq->capacity <
	       xfi_min(attr->size ? attr->size : XFI_QUEUE_SIZE, LARGEST_FIRST_CAPACITY))
		cq->capacity *= 2;
	cq->ring = calloc(cq->capacity, sizeof(*cq->ring));
	ret = cq->ring ? xfi_waiter_open_for(cq->domain, &cq->waiter, attr->wait_obj) : -FI_ENOMEM;
	if (ret) {
		free(cq->ring);
		free(cq);
		return ret;
	}
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	cq->format = attr->format;
	cq->wait_obj = attr->wait_obj;
	cq->has_threshold = attr->wait_cond == FI_CQ_COND_THRESHOLD;
	cq->fid.fid = (struct fid){ FI_CLASS_CQ, context, &cq_fid_ops };
	cq->fid.ops = &cq_ops;
	xfi_domain_hold(cq->domain);
	*fid = &cq->fid;
	return 0;
}
