// SPDX-License-Identifier: MIT
/* Linked completion queues. Each read takes from one half. */
#include "link/link.h"

struct link_cq {
	struct fid_cq fid;
	struct xfi_link_waiter waiter;
	struct fid_cq *_Atomic last_failed; /* the half that can explain the latest error */
	atomic_bool signaled;
	struct xfi_requests requests; /* used if the domain watches atomics */
};

struct cq_wait {
	struct link_cq *cq;
	void *to;
	size_t count;
	fi_addr_t *sources;
	ssize_t result;
};

static struct link_cq *cq_of(struct fid_cq *fid)
{
	return container_of(fid, struct link_cq, fid);
}

static struct fid_cq *half_of(const struct link_cq *cq, enum xfi_half half)
{
	return container_of(cq->waiter.halves[half], struct fid_cq, fid);
}

XFI_INLINE ssize_t read_from(struct fid_cq *half, void *to, size_t count, fi_addr_t *sources)
{
	return sources ? fi_cq_readfrom(half, to, count, sources) : fi_cq_read(half, to, count);
}

/* See requests.c. An error of the network's waits for the entries that came before it. */
static ssize_t read_through_local(struct link_cq *cq, void *to, size_t count, fi_addr_t *sources)
{
	ssize_t reason = xfi_requests_pass_on(&cq->requests), ret = reason;

	if (reason != -FI_EAGAIN)
		ret = read_from(half_of(cq, XFI_LOCAL_HALF), to, count, sources);
	return ret == -FI_EAGAIN && reason ? reason : ret;
}

XFI_INLINE ssize_t read_half(struct link_cq *cq, enum xfi_half half, void *to, size_t count,
			     fi_addr_t *sources)
{
	if (half == XFI_NETWORK_HALF && cq->waiter.domain->watches_atomics)
		return read_through_local(cq, to, count, sources);
	return read_from(half_of(cq, half), to, count, sources);
}

XFI_INLINE ssize_t read_either(struct link_cq *cq, void *to, size_t count, fi_addr_t *sources)
{
	enum xfi_half first = xfi_link_take_local_turn(&cq->waiter) ? XFI_LOCAL_HALF :
								      XFI_NETWORK_HALF;
	ssize_t ret = read_half(cq, first, to, count, sources), second;

	/* A read of no entries is a call for progress. */
	if (ret && ret != -FI_EAGAIN)
		return ret;
	second = read_half(cq, !first, to, count, sources);
	return second == -FI_EAGAIN ? ret : second;
}

static ssize_t cq_read(struct fid_cq *fid, void *to, size_t count)
{
	return read_either(cq_of(fid), to, count, NULL);
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *to, size_t count, fi_addr_t *sources)
{
	return read_either(cq_of(fid), to, count, sources);
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *to, uint64_t flags)
{
	struct link_cq *cq = cq_of(fid);
	ssize_t ret = -FI_EAGAIN;

	for (int half = 0; half < XFI_HALVES && ret == -FI_EAGAIN; half++) {
		if (half == XFI_NETWORK_HALF && cq->waiter.domain->watches_atomics)
			ret = xfi_requests_read_error(&cq->requests, to, flags);
		else
			ret = fi_cq_readerr(half_of(cq, half), to, flags);
		if (ret > 0)
			atomic_store(&cq->last_failed, half_of(cq, half));
	}
	return ret;
}

static const char *cq_strerror(struct fid_cq *fid, int error, const void *data, char *buffer,
			       size_t size)
{
	return fi_cq_strerror(atomic_load(&cq_of(fid)->last_failed), error, data, buffer, size);
}

static bool wait_is_over(void *state)
{
	struct cq_wait *wait = state;

	wait->result = cq_readfrom(&wait->cq->fid, wait->to, wait->count, wait->sources);
	return wait->result != -FI_EAGAIN || atomic_exchange(&wait->cq->signaled, false);
}

/* A threshold is only a hint, and the first entry ends the wait. */
static ssize_t cq_sreadfrom(struct fid_cq *fid, void *to, size_t count, fi_addr_t *sources,
			    const void *condition, int timeout)
{
	struct cq_wait wait = { cq_of(fid), to, count, sources, 0 };

	xfi_link_wait(&wait.cq->waiter, wait_is_over, &wait, timeout, true);
	return wait.result;
}

static ssize_t cq_sread(struct fid_cq *fid, void *to, size_t count, const void *condition,
			int timeout)
{
	return cq_sreadfrom(fid, to, count, NULL, NULL, timeout);
}

static int cq_signal(struct fid_cq *fid)
{
	atomic_store(&cq_of(fid)->signaled, true);
	return fi_cq_signal(half_of(cq_of(fid), XFI_LOCAL_HALF));
}

static int cq_control(struct fid *fid, int command, void *argument)
{
	return xfi_link_waiter_control(xfi_link_cq_waiter(fid), command, argument);
}

static int cq_close(struct fid *fid)
{
	struct link_cq *cq = container_of(fid, struct link_cq, fid.fid);
	int ret = xfi_link_waiter_close(&cq->waiter);

	if (ret)
		return ret;
	xfi_requests_close(&cq->requests);
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = XFI_FID_OPS(cq_close, xfi_no_bind, cq_control);

static struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.readerr = cq_readerr,
	.strerror = cq_strerror,
	.signal = cq_signal,
};

struct xfi_link_waiter *xfi_link_cq_waiter(struct fid *fid)
{
	return fid->ops == &cq_fid_ops ? &container_of(fid, struct link_cq, fid.fid)->waiter : NULL;
}

struct xfi_requests *xfi_link_cq_requests(struct fid *fid)
{
	return &container_of(fid, struct link_cq, fid.fid)->requests;
}

struct opening {
	const struct xfi_link_domain *domain;
	const struct fi_cq_attr *attr;
};

static int open_half(struct fid_domain *domain, enum fi_wait_obj wait_obj, void *state,
		     struct fid **half)
{
	const struct opening *opening = state;
	struct fi_cq_attr copy = *opening->attr;
	struct fid_cq *cq;
	int ret;

	/* The local half keeps entries in this format, whichever it hands out. */
	if (opening->domain->watches_atomics && domain == opening->domain->network)
		copy.format = FI_CQ_FORMAT_TAGGED;
	copy.wait_obj = wait_obj;
	copy.wait_cond = FI_CQ_COND_NONE;
	ret = fi_cq_open(domain, &copy, &cq, NULL);
	if (!ret)
		*half = &cq->fid;
	return ret;
}

int xfi_link_cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result,
		     void *context)
{
	struct xfi_link_domain *domain = xfi_link_domain_of(fid);
	struct opening opening = { domain, attr };
	struct link_cq *cq;
	int ret;

	if (!attr)
		return -FI_EINVAL;
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	if (!domain->local)
		return fi_cq_open(domain->network, attr, result, context);
	cq = calloc(1, sizeof(*cq));
	ret = cq ? xfi_link_waiter_open(&cq->waiter, domain, attr->wait_obj, open_half, &opening) :
		   -FI_ENOMEM;
	if (ret) {
		free(cq);
		return ret;
	}
	xfi_requests_open(&cq->requests, &cq->waiter);
	cq->last_failed = half_of(cq, XFI_NETWORK_HALF);
	cq->fid = (struct fid_cq){ .fid = { FI_CLASS_CQ, context, &cq_fid_ops }, .ops = &cq_ops };
	*result = &cq->fid;
	return 0;
}
