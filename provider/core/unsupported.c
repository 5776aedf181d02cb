// SPDX-License-Identifier: MIT
/* libfabric calls every operation unchecked, so those that an object lacks still need a body. */
#include "core/unsupported.h"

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

int xfi_no_passive_ep(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **pep,
		      void *context)
{
	return -FI_ENOSYS;
}

int xfi_no_wait_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
		     struct fid_wait **wait_set)
{
	return -FI_ENOSYS;
}

int xfi_no_scalable_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
		       void *context)
{
	return -FI_ENOSYS;
}

int xfi_no_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr,
		     struct fid_poll **poll_set)
{
	return -FI_ENOSYS;
}

int xfi_no_srx_context(struct fid_domain *domain, struct fi_rx_attr *attr, struct fid_ep **ep,
		       void *context)
{
	return -FI_ENOSYS;
}

int xfi_no_query_collective(struct fid_domain *domain, enum fi_collective_op collective,
			    struct fi_collective_attr *attr, uint64_t flags)
{
	return -FI_ENOSYS;
}

int xfi_no_insertsym(struct fid_av *fid, const char *node, size_t node_count, const char *service,
		     size_t service_count, fi_addr_t *addresses, uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

int xfi_no_setname(struct fid *fid, void *address, size_t size)
{
	return -FI_ENOSYS;
}

int xfi_no_getpeer(struct fid_ep *ep, void *address, size_t *size)
{
	return -FI_ENOSYS;
}

int xfi_no_connect(struct fid_ep *ep, const void *address, const void *data, size_t size)
{
	return -FI_ENOSYS;
}

int xfi_no_listen(struct fid_pep *pep)
{
	return -FI_ENOSYS;
}

int xfi_no_accept(struct fid_ep *ep, const void *data, size_t size)
{
	return -FI_ENOSYS;
}

int xfi_no_reject(struct fid_pep *pep, struct fid *handle, const void *data, size_t size)
{
	return -FI_ENOSYS;
}

int xfi_no_shutdown(struct fid_ep *ep, uint64_t flags)
{
	return -FI_ENOSYS;
}

int xfi_no_join(struct fid_ep *ep, const void *address, uint64_t flags, struct fid_mc **group,
		void *context)
{
	return -FI_ENOSYS;
}
