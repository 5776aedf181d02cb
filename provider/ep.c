// SPDX-License-Identifier: MIT
/*
 * Endpoints. Each exports the process as a segment of its own, so that closing it cuts its peers
 * off at once, and looks to them just as its death would.
 */
#include <sys/mman.h>

#include "provider.h"

#define DEFAULT_MIN_MULTI_RECV XFI_INJECT_SIZE
#define SAME_USER_ONLY 0600

static const uint64_t cntr_flags[XFI_CNTR_ROLES] = {
	[XFI_CNTR_SEND] = FI_SEND,
	[XFI_CNTR_RECV] = FI_RECV,
	[XFI_CNTR_READ] = FI_READ,
	[XFI_CNTR_WRITE] = FI_WRITE,
	[XFI_CNTR_REMOTE_READ] = FI_REMOTE_READ,
	[XFI_CNTR_REMOTE_WRITE] = FI_REMOTE_WRITE,
};

static struct xfi_ep *ep_of(struct fid *fid)
{
	return container_of(fid, struct xfi_ep, fid.fid);
}

static void bind_side(struct xfi_side *side, struct xfi_cq *cq, uint64_t flags)
{
	side->cq = cq;
	side->forced_flags = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
	cq->users++;
}

static int bind_cq(struct xfi_ep *ep, struct xfi_cq *cq, uint64_t flags)
{
	if (cq->domain != ep->domain)
		return -FI_EDOMAIN;
	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION) ||
	    !(flags & (FI_TRANSMIT | FI_RECV)))
		return -FI_EBADFLAGS;
	if ((flags & FI_TRANSMIT && ep->tx.cq) || (flags & FI_RECV && ep->rx.cq))
		return -FI_EINVAL;
	if (flags & FI_TRANSMIT)
		bind_side(&ep->tx, cq, flags);
	if (flags & FI_RECV)
		bind_side(&ep->rx, cq, flags);
	return 0;
}

static int bind_cntr(struct xfi_ep *ep, struct xfi_cntr *cntr, uint64_t flags)
{
	if (cntr->domain != ep->domain)
		return -FI_EDOMAIN;
	if (flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE | XFI_REMOTE_RIGHTS))
		return -FI_EBADFLAGS;
	for (int role = 0; role < XFI_CNTR_ROLES; role++)
		if (flags & cntr_flags[role] && ep->cntrs[role])
			return -FI_EINVAL;
	for (int role = 0; role < XFI_CNTR_ROLES; role++) {
		if (flags & cntr_flags[role]) {
			ep->cntrs[role] = cntr;
			cntr->users++;
		}
	}
	if (flags & FI_REMOTE_READ)
		atomic_store(&ep->inbox->read_counter, cntr->index);
	if (flags & FI_REMOTE_WRITE)
		atomic_store(&ep->inbox->write_counter, cntr->index);
	return 0;
}

static int bind_av(struct xfi_ep *ep, struct xfi_av *av)
{
	if (av->domain != ep->domain)
		return -FI_EDOMAIN;
	if (ep->av)
		return -FI_EINVAL;
	ep->av = av;
	av->users++;
	return 0;
}

static int bind_stx(struct xfi_ep *ep, struct xfi_stx *stx)
{
	if (stx->domain != ep->domain)
		return -FI_EDOMAIN;
	if (ep->has_stx)
		return -FI_EINVAL;
	ep->has_stx = true;
	return 0;
}

/* A region already serves every endpoint of its domain. */
static int bind_mr(const struct xfi_ep *ep, const struct xfi_mr *mr)
{
	return mr->domain == ep->domain ? 0 : -FI_EDOMAIN;
}

static int bind_any(struct xfi_ep *ep, struct fid *other, uint64_t flags)
{
	switch (other->fclass) {
	case FI_CLASS_CQ:
		return bind_cq(ep, container_of(other, struct xfi_cq, fid.fid), flags);
	case FI_CLASS_CNTR:
		return bind_cntr(ep, container_of(other, struct xfi_cntr, fid.fid), flags);
	case FI_CLASS_AV:
		return bind_av(ep, container_of(other, struct xfi_av, fid.fid));
	case FI_CLASS_STX_CTX:
		return bind_stx(ep, container_of(other, struct xfi_stx, fid.fid));
	case FI_CLASS_MR:
		return bind_mr(ep, container_of(other, struct xfi_mr, fid.fid));
	case FI_CLASS_EQ:
		if (ep->eq)
			return -FI_EINVAL;
		ep->eq = xfi_eq_hold(other);
		return 0;
	default:
		return -FI_EINVAL;
	}
}

/* The manual has all binding done first, but Sandia OpenSHMEM binds these after fi_enable(). */
static bool can_bind_late(const struct fid *other)
{
	return other->fclass == FI_CLASS_CNTR || other->fclass == FI_CLASS_STX_CTX ||
	       other->fclass == FI_CLASS_MR;
}

static int ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct xfi_ep *ep = ep_of(fid);
	int ret;

	if (!other)
		return -FI_EINVAL;
	xfi_lock(ep->domain);
	ret = ep->enabled && !can_bind_late(other) ? -FI_EOPBADSTATE : bind_any(ep, other, flags);
	xfi_unlock(ep->domain);
	return ret;
}

static void unbind_all(struct xfi_ep *ep)
{
	if (ep->av)
		ep->av->users--;
	if (ep->tx.cq)
		ep->tx.cq->users--;
	if (ep->rx.cq)
		ep->rx.cq->users--;
	for (int role = 0; role < XFI_CNTR_ROLES; role++)
		if (ep->cntrs[role])
			ep->cntrs[role]->users--;
	xfi_eq_drop(ep->eq);
}

/* An endpoint that is only a target has nothing to report. */
static bool can_report(const struct xfi_ep *ep)
{
	for (int role = 0; role < XFI_CNTR_ROLES; role++)
		if (ep->cntrs[role])
			return true;
	return ep->tx.cq || ep->rx.cq || !(ep->caps & (FI_SEND | FI_RECV | FI_READ | FI_WRITE));
}

static int enable(struct xfi_ep *ep)
{
	if (ep->enabled)
		return 0;
	if (!ep->av)
		return -FI_ENOAV;
	if (!can_report(ep))
		return -FI_ENOCQ;
	ep->enabled = true;
	LIST_INSERT_HEAD(&ep->domain->endpoints, ep, link);
	/* Peers may have written to the inbox already, while nobody was looking. */
	xfi_ep_progress(ep);
	return 0;
}

static int exchange_op_flags(struct xfi_ep *ep, bool set, uint64_t *flags)
{
	bool transmit = *flags & FI_TRANSMIT;
	struct xfi_side *side = transmit ? &ep->tx : &ep->rx;
	uint64_t op_flags = *flags & ~(FI_TRANSMIT | FI_RECV);

	if (transmit == !!(*flags & FI_RECV))
		return -FI_EINVAL;
	if (!set)
		*flags = side->op_flags;
	else if (op_flags & ~(transmit ? XFI_TX_OP_FLAGS : XFI_RX_OP_FLAGS))
		return -FI_EBADFLAGS;
	else
		side->op_flags = op_flags;
	return 0;
}

static int ep_control(struct fid *fid, int command, void *argument)
{
	struct xfi_ep *ep = ep_of(fid);
	int ret = -FI_ENOSYS;

	xfi_lock(ep->domain);
	if (command == FI_ENABLE)
		ret = enable(ep);
	else if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		ret = exchange_op_flags(ep, command == FI_SETOPSFLAG, argument);
	xfi_unlock(ep->domain);
	return ret;
}

/* Operations in progress are dropped without a completion, as fi_endpoint(3) says. */
static int ep_close(struct fid *fid)
{
	struct xfi_ep *ep = ep_of(fid);

	xfi_service_close(ep->service);
	xfi_lock(ep->domain);
	xrma_remove(ep->name.segment);
	if (ep->enabled)
		LIST_REMOVE(ep, link);
	xfi_match_close(ep);
	xfi_pendings_close(ep);
	xfi_peers_close(ep);
	unbind_all(ep);
	ep->domain->users--;
	xfi_unlock(ep->domain);
	munmap(ep->inbox, sizeof(*ep->inbox));
	free(ep);
	return 0;
}

static ssize_t ep_cancel(struct fid *fid, void *context)
{
	struct xfi_ep *ep = ep_of(fid);

	xfi_lock(ep->domain);
	xfi_match_cancel(ep, context);
	xfi_unlock(ep->domain);
	return 0;
}

static int ep_getopt(struct fid *fid, int level, int option, void *value, size_t *size)
{
	struct xfi_ep *ep = ep_of(fid);
	size_t room = *size;

	if (level != FI_OPT_ENDPOINT || option != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	*size = sizeof(ep->min_multi_recv);
	if (room < *size)
		return -FI_ETOOSMALL;
	xfi_lock(ep->domain);
	memcpy(value, &ep->min_multi_recv, *size);
	xfi_unlock(ep->domain);
	return 0;
}

static int ep_setopt(struct fid *fid, int level, int option, const void *value, size_t size)
{
	struct xfi_ep *ep = ep_of(fid);

	if (level != FI_OPT_ENDPOINT || option != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	if (size != sizeof(ep->min_multi_recv))
		return -FI_EINVAL;
	xfi_lock(ep->domain);
	memcpy(&ep->min_multi_recv, value, size);
	xfi_unlock(ep->domain);
	return 0;
}

static struct fi_ops ep_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = ep_close,
	.bind = ep_bind,
	.control = ep_control,
	.ops_open = xfi_no_ops_open,
};

static struct fi_ops_ep ep_ops = XFI_EP_OPS(ep_cancel, ep_getopt, ep_setopt);

static int offer_service(struct xfi_ep *ep, const struct fi_info *info)
{
	struct xfi_name source = { 0 };

	if (info->src_addr)
		memcpy(&source, info->src_addr, sizeof(source));
	return source.inbox == XFI_SERVICE ? xfi_service_open(&source, &ep->name, &ep->service) : 0;
}

static int open_inbox(struct xfi_ep *ep, const struct fi_info *info)
{
	int ret;

	ep->inbox = xfi_map_shared(sizeof(*ep->inbox));
	if (!ep->inbox)
		return -FI_ENOMEM;
	ep->inbox->magic = XFI_MAGIC;
	ep->inbox->shared_domain = (uintptr_t)ep->domain->shared;
	ep->inbox->rights = ep->caps & XFI_REMOTE_RIGHTS;
	ep->name.node = ep->domain->node;
	ep->name.inbox = (uintptr_t)ep->inbox;
	ret = xrma_make(NULL, 0, SAME_USER_ONLY, XRMA_MAKE_WHOLE, &ep->name.segment);
	if (ret) {
		XFI_WARN(FI_LOG_EP_CTRL, "%s\n", xrma_strerror(ret));
	} else {
		ret = offer_service(ep, info);
		if (ret)
			xrma_remove(ep->name.segment);
	}
	if (ret)
		munmap(ep->inbox, sizeof(*ep->inbox));
	return ret;
}

int xfi_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid, void *context)
{
	struct xfi_ep *ep;
	int ret;

	if (!info || !xfi_info_supported(info))
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	ep->domain = xfi_domain_of(domain);
	ep->caps = xfi_complete_caps(info->caps);
	ret = open_inbox(ep, info);
	if (ret) {
		free(ep);
		return ret;
	}
	ep->tx.op_flags = info->tx_attr ? info->tx_attr->op_flags : 0;
	ep->rx.op_flags = info->rx_attr ? info->rx_attr->op_flags : 0;
	ep->posted_limit = info->rx_attr && info->rx_attr->size ? info->rx_attr->size :
								  XFI_POSTED_RECEIVES;
	ep->min_multi_recv = DEFAULT_MIN_MULTI_RECV;
	TAILQ_INIT(&ep->spare_pendings);
	xfi_match_open(ep);
	ep->fid = (struct fid_ep){
		.fid = { FI_CLASS_EP, context, &ep_fid_ops },
		.ops = &ep_ops,
		.cm = &xfi_cm_ops,
		.msg = &xfi_msg_ops,
		.rma = &xfi_rma_ops,
		.tagged = &xfi_tagged_ops,
		.atomic = &xfi_atomic_ops,
	};
	xfi_domain_hold(ep->domain);
	*fid = &ep->fid;
	return 0;
}
