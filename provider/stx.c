// SPDX-License-Identifier: MIT
/*
 * Shared transmit contexts. Each endpoint keeps its own pending operations, so there is nothing to
 * share, and a context may close before its endpoints, as Sandia OpenSHMEM's does.
 */
#include "provider.h"

static int stx_close(struct fid *fid)
{
	struct xfi_stx *stx = container_of(fid, struct xfi_stx, fid.fid);

	xfi_lock(stx->domain);
	stx->domain->users--;
	xfi_unlock(stx->domain);
	free(stx);
	return 0;
}

static struct fi_ops stx_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = stx_close,
	.bind = xfi_no_bind,
	.control = xfi_no_control,
	.ops_open = xfi_no_ops_open,
};

int xfi_stx_open(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **fid,
		 void *context)
{
	struct xfi_stx *stx;

	if (!xfi_info_supported(&(struct fi_info){ .tx_attr = attr }))
		return -FI_EINVAL;
	stx = calloc(1, sizeof(*stx));
	if (!stx)
		return -FI_ENOMEM;
	stx->domain = xfi_domain_of(domain);
	stx->fid.fid = (struct fid){ FI_CLASS_STX_CTX, context, &stx_fid_ops };
	xfi_domain_hold(stx->domain);
	*fid = &stx->fid;
	return 0;
}
