// SPDX-License-Identifier: MIT
/* The fabric: this node */
#include "provider.h"

static int fabric_close(struct fid *fid)
{
	struct xfi_fabric *fabric = container_of(fid, struct xfi_fabric, fid.fid);

	if (atomic_load(&fabric->users))
		return -FI_EBUSY;
	free(fabric);
	return 0;
}

static int trywait_one(struct fid *fid)
{
	switch (fid->fclass) {
	case FI_CLASS_CQ:
		return xfi_cq_trywait(fid);
	case FI_CLASS_CNTR:
		return xfi_cntr_trywait(fid);
	case FI_CLASS_EQ:
		return xfi_eq_trywait(fid);
	default:
		return -FI_EINVAL;
	}
}

static int fabric_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int ret = 0;

	for (int i = 0; i < count && !ret; i++)
		ret = trywait_one(fids[i]);
	return ret;
}

static struct fi_ops fabric_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = fabric_close,
	.bind = xfi_no_bind,
	.control = xfi_no_control,
	.ops_open = xfi_no_ops_open,
};

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = xfi_domain_open,
	.passive_ep = xfi_no_passive_ep,
	.eq_open = xfi_eq_open,
	.wait_open = xfi_no_wait_open,
	.trywait = fabric_trywait,
};

int xfi_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct xfi_fabric *fabric;

	if (attr->name && strcmp(attr->name, XFI_NAME) != 0)
		return -FI_ENODATA;
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return -FI_ENOMEM;
	fabric->fid.fid = (struct fid){ FI_CLASS_FABRIC, context, &fabric_fid_ops };
	fabric->fid.ops = &fabric_ops;
	fabric->fid.api_version = attr->api_version;
	*fid = &fabric->fid;
	return 0;
}
