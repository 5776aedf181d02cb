// SPDX-License-Identifier: MIT
/*
 * Linked regions. The network registers first, and the local half takes its key.
 *
 * The registration cache of verbs gives one key to several regions, whose ranges, rights and
 * lifetimes the local half tells apart. Its keys have 32 bits, so ours are those and then a serial
 * number, which the data calls shift out for the network.
 */
#include "link/link.h"

struct link_mr {
	struct fid_mr fid;
	struct xfi_link_domain *domain;
	struct fid_mr *local, *network;
	/* For the local half, which waits for fi_mr_enable() if the network's does */
	struct iovec iov[XFI_IOV_LIMIT];
	size_t iov_count;
	uint64_t rights;
	struct fid *counter;
};

static struct link_mr *mr_of(struct fid *fid)
{
	return container_of(fid, struct link_mr, fid.fid);
}

static int open_local(struct link_mr *mr)
{
	struct xfi_link_domain *domain = mr->domain;
	uint64_t key = fi_mr_key(mr->network);
	int ret;

	if (mr->local || key == FI_KEY_NOTAVAIL)
		return 0;
	if (domain->key_shift)
		key = key << domain->key_shift | atomic_fetch_add(&domain->key_serial, 1);
	mr->fid.key = key;
	if (!domain->local || !mr->rights)
		return 0;
	ret = fi_mr_regv(domain->local, mr->iov, mr->iov_count, mr->rights, 0, key, 0, &mr->local,
			 NULL);
	if (ret == -FI_ENOKEY)
		XFI_WARN(FI_LOG_MR, "the network gave two regions one key: "
				    "FI_MR_CACHE_MAX_COUNT=0 turns its cache off\n");
	if (!ret && mr->counter)
		ret = fi_mr_bind(mr->local, mr->counter, FI_REMOTE_WRITE);
	return ret;
}

/* The local half first: a peer must not reach memory that the network has let go. */
static int mr_close(struct fid *fid)
{
	struct link_mr *mr = mr_of(fid);
	int ret;

	if (mr->local)
		fi_close(&mr->local->fid);
	mr->local = NULL;
	ret = fi_close(&mr->network->fid);
	if (!ret)
		free(mr);
	return ret;
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct link_mr *mr = mr_of(fid);
	struct xfi_link_waiter *waiter;
	int ret;

	if (!other)
		return -FI_EINVAL;
	if (other->fclass == FI_CLASS_EP) {
		const struct xfi_link_ep *ep = container_of(other, struct xfi_link_ep, fid.fid);

		/* Otherwise the region already serves every endpoint of its domain. */
		if (!(mr->domain->mr_mode & FI_MR_ENDPOINT))
			return 0;
		return fi_mr_bind(mr->network, &ep->network->fid, flags);
	}
	waiter = xfi_link_waiter_of(other);
	ret = fi_mr_bind(mr->network, waiter ? waiter->halves[XFI_NETWORK_HALF] : other, flags);
	if (ret || !waiter)
		return ret;
	mr->counter = waiter->halves[XFI_LOCAL_HALF];
	return mr->local ? fi_mr_bind(mr->local, mr->counter, flags) : 0;
}

static int mr_control(struct fid *fid, int command, void *argument)
{
	struct link_mr *mr = mr_of(fid);
	int mode = mr->domain->mr_mode, ret;

	switch (command) {
	case FI_GET_RAW_MR:
		return xfi_raw_key_get(argument, mr->fid.key,
				       mode & (XFI_MR_BASIC | FI_MR_VIRT_ADDR) ?
					       (uintptr_t)mr->iov[0].iov_base :
					       0);
	case FI_ENABLE:
		if (!(mode & (FI_MR_ENDPOINT | FI_MR_RMA_EVENT)))
			return 0;
		ret = fi_mr_enable(mr->network);
		return ret ? ret : open_local(mr);
	case FI_REFRESH:
		/* The local half follows changes to its memory by itself. */
		return fi_control(&mr->network->fid, command, argument);
	default:
		return -FI_ENOSYS;
	}
}

static struct fi_ops mr_fid_ops = XFI_FID_OPS(mr_close, mr_bind, mr_control);

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **result)
{
	struct link_mr *mr;
	int ret;

	/* Among the others is FI_MR_DMABUF, under which mr_iov would be something else. */
	if (flags & ~FI_RMA_EVENT)
		return -FI_EBADFLAGS;
	if (!attr || !attr->mr_iov || !attr->iov_count || attr->iov_count > XFI_IOV_LIMIT)
		return -FI_EINVAL;
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;
	mr->domain = container_of(fid, struct xfi_link_domain, fid.fid);
	/* Not fi_mr_regattr(): the caller's struct may be smaller than this libfabric's. */
	ret = fi_mr_regv(mr->domain->network, attr->mr_iov, attr->iov_count, attr->access,
			 attr->offset, attr->requested_key, flags, &mr->network, attr->context);
	if (ret) {
		free(mr);
		return ret;
	}
	mr->fid = (struct fid_mr){ .fid = { FI_CLASS_MR, attr->context, &mr_fid_ops },
				   .mem_desc = fi_mr_desc(mr->network),
				   .key = FI_KEY_NOTAVAIL };
	memcpy(mr->iov, attr->mr_iov, attr->iov_count * sizeof(mr->iov[0]));
	mr->iov_count = attr->iov_count;
	mr->rights = attr->access & XFI_REMOTE_RIGHTS;
	/* With FI_MR_ENDPOINT a key that the provider chooses is not final yet. */
	if (!(mr->domain->mr_mode & FI_MR_ENDPOINT && mr->domain->mr_mode & FI_MR_PROV_KEY))
		ret = open_local(mr);
	if (ret)
		mr_close(&mr->fid.fid);
	else
		*result = &mr->fid;
	return ret;
}

struct fi_ops_mr xfi_link_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = xfi_mr_reg_by_attr,
	.regv = xfi_mr_regv_by_attr,
	.regattr = mr_regattr,
};
