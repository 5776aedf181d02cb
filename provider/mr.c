// SPDX-License-Identifier: MIT
/* Memory regions. core/table.c shows them to peers. */
#include "provider.h"

#define LOCAL_RIGHTS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_COLLECTIVE)
/* Capabilities that runtimes pass along with the rights. They grant nothing. */
#define IGNORED_ACCESS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define ACCESS_FLAGS (LOCAL_RIGHTS | XFI_REMOTE_RIGHTS | IGNORED_ACCESS)

static int publish(struct xfi_mr *mr, struct xfi_grant *grant)
{
	int ret = xfi_table_insert(mr, grant);

	if (ret)
		return ret;
	mr->domain->users++;
	mr->fid.key = grant->key;
	return 0;
}

static void withdraw(struct xfi_mr *mr)
{
	xfi_table_remove(mr);
	mr->domain->users--;
	if (mr->cntr)
		mr->cntr->users--;
	if (mr->cq)
		mr->cq->users--;
}

static void destroy(struct xfi_mr *mr)
{
	for (size_t i = 0; i < XFI_IOV_LIMIT; i++)
		if (mr->pins[i])
			xrma_unpin(mr->pins[i]);
	free(mr);
}

static int mr_close(struct fid *fid)
{
	struct xfi_mr *mr = container_of(fid, struct xfi_mr, fid.fid);

	xfi_lock(mr->domain);
	withdraw(mr);
	xfi_unlock(mr->domain);
	destroy(mr);
	return 0;
}

static int bind_cntr(struct xfi_mr *mr, struct xfi_cntr *cntr)
{
	if (cntr->domain != mr->domain)
		return -FI_EDOMAIN;
	if (mr->cntr)
		return -FI_EINVAL;
	mr->cntr = cntr;
	cntr->users++;
	atomic_store(&mr->region->counter, cntr->index);
	return 0;
}

static int bind_cq(struct xfi_mr *mr, struct xfi_cq *cq)
{
	if (cq->domain != mr->domain)
		return -FI_EDOMAIN;
	if (mr->cq)
		return -FI_EINVAL;
	mr->cq = cq;
	cq->users++;
	atomic_store(&mr->region->reported, 1);
	return 0;
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct xfi_mr *mr = container_of(fid, struct xfi_mr, fid.fid);
	int ret = -FI_EINVAL;

	if (!other)
		return -FI_EINVAL;
	/* A region already serves every endpoint of its domain. */
	if (other->fclass == FI_CLASS_EP) {
		const struct xfi_ep *ep = container_of(other, struct xfi_ep, fid.fid);

		return ep->domain == mr->domain ? 0 : -FI_EDOMAIN;
	}
	if (flags != FI_REMOTE_WRITE)
		return -FI_EBADFLAGS;
	xfi_lock(mr->domain);
	if (other->fclass == FI_CLASS_CNTR)
		ret = bind_cntr(mr, container_of(other, struct xfi_cntr, fid.fid));
	else if (other->fclass == FI_CLASS_CQ)
		ret = bind_cq(mr, container_of(other, struct xfi_cq, fid.fid));
	xfi_unlock(mr->domain);
	return ret;
}

static int mr_control(struct fid *fid, int command, void *argument)
{
	const struct xfi_mr *mr = container_of(fid, struct xfi_mr, fid.fid);

	if (command == FI_GET_RAW_MR)
		return xfi_raw_key_get(argument, mr->fid.key, mr->region->grant.base);
	/* A region is enabled from the start, and follows changes to its memory by itself. */
	return command == FI_ENABLE || command == FI_REFRESH ? 0 : -FI_ENOSYS;
}

static struct fi_ops mr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = mr_close,
	.bind = mr_bind,
	.control = mr_control,
	.ops_open = xfi_no_ops_open,
};

static int make_grant(const struct xfi_domain *domain, const struct fi_mr_attr *attr,
		      struct xfi_grant *grant)
{
	if (!attr->mr_iov || !attr->iov_count || attr->iov_count > XFI_IOV_LIMIT || attr->offset ||
	    attr->access & ~ACCESS_FLAGS)
		return -FI_EINVAL;
	if (!domain->provider_keys && attr->requested_key == FI_KEY_NOTAVAIL)
		return -FI_EKEYREJECTED;
	*grant = (struct xfi_grant){
		.key = attr->requested_key,
		.base = domain->virtual_addresses ? (uintptr_t)attr->mr_iov[0].iov_base : 0,
		.rights = attr->access & XFI_REMOTE_RIGHTS,
	};
	for (size_t i = 0; i < attr->iov_count; i++) {
		struct xfi_range piece = { (uintptr_t)attr->mr_iov[i].iov_base,
					   attr->mr_iov[i].iov_len };

		if (piece.length > UINT64_MAX - piece.address ||
		    piece.length > UINT64_MAX - grant->base - grant->length)
			return -FI_EINVAL;
		grant->pieces[i] = piece;
		grant->length += piece.length;
	}
	return 0;
}

/* Only if XRMA_PIN_POLICY asks for it, since a pin commits all of the memory */
static int pin(struct xfi_mr *mr, const struct xfi_grant *grant)
{
	enum xrma_pin_policy policy = mr->domain->settings.pin_policy;

	for (size_t i = 0; i < XFI_IOV_LIMIT && policy != XRMA_PIN_NO; i++) {
		const struct xfi_range *piece = &grant->pieces[i];
		int ret;

		/* Runtimes register all of the address space, which cannot be pinned. */
		if (!piece->address || !piece->length ||
		    piece->address + piece->length > XRMA_WHOLE_LENGTH)
			continue;
		ret = xrma_pin((void *)(uintptr_t)piece->address, piece->length, &mr->pins[i]);
		if (ret && policy == XRMA_PIN_YES) {
			XFI_WARN(FI_LOG_MR, "%s\n", xrma_strerror(ret));
			return ret == -EDQUOT ? -FI_ENOMEM : ret;
		}
		if (ret)
			XFI_INFO(FI_LOG_MR, "a region is paged on demand: %s\n",
				 xrma_strerror(ret));
	}
	return 0;
}

static int publish_and_report(struct xfi_mr *mr, struct xfi_grant *grant)
{
	struct xfi_domain *domain = mr->domain;
	int ret;

	xfi_lock(domain);
	ret = publish(mr, grant);
	if (!ret && domain->report_registrations) {
		ret = xfi_eq_report(domain->eq, FI_MR_COMPLETE, &mr->fid.fid, mr->fid.fid.context,
				    0, 0);
		if (ret)
			withdraw(mr);
	}
	xfi_unlock(domain);
	return ret;
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **result)
{
	struct xfi_domain *domain = container_of(fid, struct xfi_domain, fid.fid);
	uint32_t api_version = domain->fabric->fid.api_version;
	struct xfi_grant grant;
	struct xfi_mr *mr;
	int ret;

	/* Among the others is FI_MR_DMABUF, under which mr_iov would be something else. */
	if (flags & ~FI_RMA_EVENT)
		return -FI_EBADFLAGS;
	if (!attr || (FI_VERSION_GE(api_version, FI_VERSION(1, 5)) && attr->auth_key_size))
		return -FI_EINVAL;
	/* `iface` is not looked at: it counts only with FI_HMEM, which is never offered. */
	ret = make_grant(domain, attr, &grant);
	if (ret)
		return ret;
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;
	mr->domain = domain;
	mr->fid.fid = (struct fid){ FI_CLASS_MR, attr->context, &mr_fid_ops };
	mr->fid.mem_desc = mr;
	ret = pin(mr, &grant);
	if (!ret)
		ret = publish_and_report(mr, &grant);
	if (ret) {
		destroy(mr);
		return ret;
	}
	*result = &mr->fid;
	return 0;
}

struct fi_ops_mr xfi_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = xfi_mr_reg_by_attr,
	.regv = xfi_mr_regv_by_attr,
	.regattr = mr_regattr,
};
