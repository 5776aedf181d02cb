// SPDX-License-Identifier: MIT
/* RMA: by the local half to a peer that it reaches, and by the network to any other */
#include "link/link.h"

/* The body of a call with `fid`, `peer` and `key` among its parameters */
#define ROUTE(call, ...)                               \
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);  \
                                                       \
	if (xfi_link_is_local(ep, peer, XFI_LINK_RMA)) \
		return call(ep->local, __VA_ARGS__);   \
	key = xfi_network_key(ep, key);                \
	return xfi_link_posted(ep, peer, call(ep->network, __VA_ARGS__))

typedef ssize_t list_fn(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags);

static ssize_t route_list(struct fid_ep *fid, list_fn *call, const struct fi_msg_rma *msg,
			  uint64_t flags)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);
	struct fi_rma_iov targets[XFI_IOV_LIMIT];
	struct fi_msg_rma copy;

	if (xfi_link_is_local(ep, msg->addr, XFI_LINK_RMA))
		return call(ep->local, msg, flags);
	if (msg->rma_iov_count > XFI_IOV_LIMIT)
		return -FI_EINVAL;
	for (size_t i = 0; i < msg->rma_iov_count; i++) {
		targets[i] = msg->rma_iov[i];
		targets[i].key = xfi_network_key(ep, targets[i].key);
	}
	copy = *msg;
	copy.rma_iov = targets;
	return xfi_link_posted(ep, msg->addr, call(ep->network, &copy, xfi_network_flags(flags)));
}

static ssize_t link_read(struct fid_ep *fid, void *buffer, size_t length, void *desc,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	ROUTE(fi_read, buffer, length, desc, peer, address, key, context);
}

static ssize_t link_readv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	ROUTE(fi_readv, iov, desc, count, peer, address, key, context);
}

static ssize_t link_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return route_list(fid, fi_readmsg, msg, flags);
}

static ssize_t link_write(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			  fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	ROUTE(fi_write, buffer, length, desc, peer, address, key, context);
}

static ssize_t link_writev(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			   fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	ROUTE(fi_writev, iov, desc, count, peer, address, key, context);
}

static ssize_t link_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return route_list(fid, fi_writemsg, msg, flags);
}

static ssize_t link_inject(struct fid_ep *fid, const void *buffer, size_t length, fi_addr_t peer,
			   uint64_t address, uint64_t key)
{
	ROUTE(fi_inject_write, buffer, length, peer, address, key);
}

static ssize_t link_writedata(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			      uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
			      void *context)
{
	ROUTE(fi_writedata, buffer, length, desc, data, peer, address, key, context);
}

static ssize_t link_injectdata(struct fid_ep *fid, const void *buffer, size_t length, uint64_t data,
			       fi_addr_t peer, uint64_t address, uint64_t key)
{
	ROUTE(fi_inject_writedata, buffer, length, data, peer, address, key);
}

struct fi_ops_rma xfi_link_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = link_read,
	.readv = link_readv,
	.readmsg = link_readmsg,
	.write = link_write,
	.writev = link_writev,
	.writemsg = link_writemsg,
	.inject = link_inject,
	.writedata = link_writedata,
	.injectdata = link_injectdata,
};
