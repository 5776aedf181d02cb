// SPDX-License-Identifier: MIT
/* Linked endpoints */
#include "link/link.h"

#define LOCAL_CAPS \
	(FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE | XFI_REMOTE_RIGHTS | FI_RMA_EVENT | FI_SOURCE)

static struct xfi_link_ep *ep_of(struct fid *fid)
{
	return container_of(fid, struct xfi_link_ep, fid.fid);
}

static int bind_av(struct xfi_link_ep *ep, struct xfi_link_av *av, uint64_t flags)
{
	int ret;

	if (av->domain != ep->domain)
		return -FI_EDOMAIN;
	ret = fi_ep_bind(ep->network, &av->network->fid, flags);
	if (!ret && ep->local)
		ret = fi_ep_bind(ep->local, &av->local->fid, flags);
	if (ret)
		return ret;
	ep->av = av;
	ep->local_kinds = ep->local ? XFI_LINK_RMA | XFI_LINK_ATOMIC : 0;
	return 0;
}

static int bind_halves(struct xfi_link_ep *ep, const struct xfi_link_waiter *waiter, uint64_t flags)
{
	int ret;

	if (waiter->domain != ep->domain)
		return -FI_EDOMAIN;
	ret = fi_ep_bind(ep->network, waiter->halves[XFI_NETWORK_HALF], flags);
	/* Programs bind these idly, and would be misled by a count of only the local accesses. */
	if (!(ep->network_info->caps & FI_RMA_EVENT))
		flags &= ~XFI_REMOTE_RIGHTS;
	if (ret || !ep->local || !flags)
		return ret;
	return fi_ep_bind(ep->local, waiter->halves[XFI_LOCAL_HALF], flags);
}

/* So that polling the queue, or either counter, finds the atomics that will get no answer */
static void watch_atomics(struct xfi_link_ep *ep, struct fid *bound, uint64_t flags)
{
	if (!ep->domain->watches_atomics || !ep->local)
		return;
	pthread_mutex_lock(&ep->domain->lock);
	if (bound->fclass == FI_CLASS_CNTR) {
		if (flags & FI_READ)
			ep->read_counter = xfi_link_cntr_waiter(bound);
		if (flags & FI_WRITE)
			ep->write_counter = xfi_link_cntr_waiter(bound);
	} else if (flags & FI_TRANSMIT && !ep->requests) {
		ep->requests = xfi_link_cq_requests(bound);
		LIST_INSERT_HEAD(&ep->domain->watchers, ep, link);
	}
	pthread_mutex_unlock(&ep->domain->lock);
}

static void stop_watching(struct xfi_link_ep *ep)
{
	if (!ep->requests)
		return;
	pthread_mutex_lock(&ep->domain->lock);
	LIST_REMOVE(ep, link);
	pthread_mutex_unlock(&ep->domain->lock);
	xfi_requests_forget(ep);
	ep->requests = NULL;
}

static int bind_waiter(struct xfi_link_ep *ep, struct fid *other, uint64_t flags)
{
	const struct xfi_link_waiter *waiter = xfi_link_waiter_of(other);
	int ret;

	if (!waiter)
		return fi_ep_bind(ep->network, other, flags);
	ret = bind_halves(ep, waiter, flags);
	if (!ret)
		watch_atomics(ep, other, flags);
	return ret;
}

static int ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct xfi_link_ep *ep = ep_of(fid);

	if (!other)
		return -FI_EINVAL;
	switch (other->fclass) {
	case FI_CLASS_AV:
		return bind_av(ep, container_of(other, struct xfi_link_av, fid.fid), flags);
	case FI_CLASS_STX_CTX:
		return 0;
	case FI_CLASS_MR:
		return other->ops->bind(other, fid, flags);
	default:
		return bind_waiter(ep, other, flags);
	}
}

static int ep_control(struct fid *fid, int command, void *argument)
{
	struct xfi_link_ep *ep = ep_of(fid);
	int ret;

	if (command != FI_ENABLE && command != FI_GETOPSFLAG && command != FI_SETOPSFLAG)
		return -FI_ENOSYS;
	ret = fi_control(&ep->network->fid, command, argument);
	if (!ret && command == FI_SETOPSFLAG && *(uint64_t *)argument & FI_TRANSMIT)
		ep->op_flags = *(uint64_t *)argument & ~FI_TRANSMIT;
	if (ret || !ep->local || command == FI_GETOPSFLAG)
		return ret;
	return fi_control(&ep->local->fid, command, argument);
}

static void destroy(struct xfi_link_ep *ep)
{
	if (ep->local)
		fi_close(&ep->local->fid);
	xfi_stall_close(&ep->stall);
	fi_freeinfo(ep->network_info);
	free(ep);
}

static int ep_close(struct fid *fid)
{
	int ret;

	stop_watching(ep_of(fid));
	ret = fi_close(&ep_of(fid)->network->fid);
	if (!ret)
		destroy(ep_of(fid));
	return ret;
}

/* A local operation is over when its call returns, and has no options. */
static ssize_t ep_cancel(struct fid *fid, void *context)
{
	return fi_cancel(&ep_of(fid)->network->fid, context);
}

static int ep_getopt(struct fid *fid, int level, int option, void *value, size_t *size)
{
	return fi_getopt(&ep_of(fid)->network->fid, level, option, value, size);
}

static int ep_setopt(struct fid *fid, int level, int option, const void *value, size_t size)
{
	return fi_setopt(&ep_of(fid)->network->fid, level, option, value, size);
}

static int ep_getname(struct fid *fid, void *to, size_t *size)
{
	const struct xfi_link_ep *ep = ep_of(fid);
	size_t room = to ? *size : 0, length = UINT8_MAX;
	struct xfi_link_address address;
	int ret = fi_getname(&ep->network->fid, address.network, &length);

	if (ret)
		return ret;
	xfi_link_address_wrap(&address, ep->network_info->addr_format, length);
	address.header.protocol = XFI_PROTOCOL_VERSION;
	length = sizeof(address.header.local);
	if (ep->local)
		ret = fi_getname(&ep->local->fid, &address.header.local, &length);
	if (ret)
		return ret;
	xfi_link_address_write(&address, to, size);
	return room < *size ? -FI_ETOOSMALL : 0;
}

static struct fi_ops ep_fid_ops = XFI_FID_OPS(ep_close, ep_bind, ep_control);
static struct fi_ops_ep ep_ops = XFI_EP_OPS(ep_cancel, ep_getopt, ep_setopt);
static struct fi_ops_cm cm_ops = XFI_CM_OPS(ep_getname);

static int open_local(struct xfi_link_ep *ep, const struct fi_info *info)
{
	struct fi_tx_attr tx = { .op_flags = ep->op_flags };
	struct fi_info local = { .caps = info->caps & LOCAL_CAPS, .tx_attr = &tx };

	if (!ep->domain->local || (info->caps && !(info->caps & (FI_RMA | FI_ATOMIC))))
		return 0;
	return fi_endpoint(ep->domain->local, &local, &ep->local, NULL);
}

int xfi_link_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		     void *context)
{
	const struct xfi_network *provider = &xfi_link_domain_of(domain)->fabric->provider;
	struct xfi_link_ep *ep;
	int ret;

	if (!info)
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	ep->domain = xfi_link_domain_of(domain);
	ep->op_flags = info->tx_attr ? info->tx_attr->op_flags : 0;
	xfi_stall_open(&ep->stall);
	ep->network_info = xfi_network_info(info, provider->alias);
	ret = ep->network_info ? open_local(ep, info) : -FI_EINVAL;
	if (!ret) {
		xfi_relay_begin(provider);
		ret = fi_endpoint(ep->domain->network, ep->network_info, &ep->network, context);
		xfi_relay_end();
	}
	if (ret) {
		destroy(ep);
		return ret;
	}
	ep->fid = (struct fid_ep){
		.fid = { FI_CLASS_EP, context, &ep_fid_ops },
		.ops = &ep_ops,
		.cm = &cm_ops,
		.msg = &xfi_link_msg_ops,
		.tagged = &xfi_link_tagged_ops,
		.rma = &xfi_link_rma_ops,
		.atomic = &xfi_link_atomic_ops,
	};
	*fid = &ep->fid;
	return 0;
}
