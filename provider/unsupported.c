// SPDX-License-Identifier: MIT
/* libfabric calls every operation unchecked, so those that an object lacks still need a body. */
#include "provider.h"

int xfi_no_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	return -FI_ENOSYS;
}

int xfi_no_control(struct fid *fid, int command, void *argument)
{
	return -FI_ENOSYS;
}

int xfi_no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context)
{
	return -FI_ENOSYS;
}

int xfi_no_tx_context(struct fid_ep *ep, int index, struct fi_tx_attr *attr, struct fid_ep **tx,
		      void *context)
{
	return -FI_ENOSYS;
}

int xfi_no_rx_context(struct fid_ep *ep, int index, struct fi_rx_attr *attr, struct fid_ep **rx,
		      void *context)
{
	return -FI_ENOSYS;
}

ssize_t xfi_no_size_left(struct fid_ep *ep)
{
	return -FI_ENOSYS;
}
