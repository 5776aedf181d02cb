// SPDX-License-Identifier: MIT
/*
 * Asking whether an rxm endpoint still exists, by connecting to it with rxm's core provider.
 * If it does, it refuses with a reason, once it makes progress. If not, its kernel refuses with
 * none.
 */
#include "link/link.h"

/* InfiniBand's code for a refusal by a listener, as when its backlog is full */
#define REFUSED_BY_LISTENER 28
/* Larger than rxm's request. It starts with a version, which is never 0. */
#define REQUEST_SIZE 32

struct xfi_probe {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_eq *eq;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_ep *ep;
};

static int find_core(const struct xfi_link_ep *ep, void *address, size_t length,
		     struct fi_info **info)
{
	const struct xfi_link_fabric *fabric = ep->domain->fabric;
	struct fi_info *hints = fi_allocinfo();
	int ret;

	if (!hints)
		return -FI_ENOMEM;
	hints->caps = FI_MSG;
	hints->mode = FI_CONTEXT | FI_RX_CQ_DATA;
	hints->addr_format = ep->network_info->addr_format;
	hints->dest_addr = address;
	hints->dest_addrlen = length;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = (char *)fabric->provider.core;
	ret = xfi_network_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, info);
	hints->dest_addr = NULL;
	hints->fabric_attr->prov_name = NULL;
	fi_freeinfo(hints);
	return ret;
}

static int open_and_connect(struct xfi_probe *probe)
{
	static const char request[REQUEST_SIZE];
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_CONTEXT };
	int ret = fi_fabric(probe->info->fabric_attr, &probe->fabric, NULL);

	if (!ret)
		ret = fi_eq_open(probe->fabric, &eq_attr, &probe->eq, NULL);
	if (!ret)
		ret = fi_domain(probe->fabric, probe->info, &probe->domain, NULL);
	if (!ret)
		ret = fi_cq_open(probe->domain, &cq_attr, &probe->cq, NULL);
	if (!ret)
		ret = fi_endpoint(probe->domain, probe->info, &probe->ep, NULL);
	if (!ret)
		ret = fi_ep_bind(probe->ep, &probe->eq->fid, 0);
	if (!ret)
		ret = fi_ep_bind(probe->ep, &probe->cq->fid, FI_TRANSMIT | FI_RECV);
	if (!ret)
		ret = fi_enable(probe->ep);
	return ret ? ret : fi_connect(probe->ep, probe->info->dest_addr, request, sizeof(request));
}

/* NULL if it cannot be asked now */
struct xfi_probe *xfi_probe_start(const struct xfi_link_ep *ep, fi_addr_t peer)
{
	struct xfi_probe *probe = calloc(1, sizeof(*probe));
	struct sockaddr_storage address;
	size_t length = sizeof(address);
	int ret = probe ? fi_av_lookup(ep->av->network, peer, &address, &length) : -FI_ENOMEM;

	if (!ret)
		ret = find_core(ep, &address, length, &probe->info);
	if (!ret)
		ret = open_and_connect(probe);
	if (!ret)
		return probe;
	XFI_INFO(FI_LOG_EP_CTRL, "cannot ask whether a peer lives: %s\n", fi_strerror(-ret));
	xfi_probe_close(probe);
	return NULL;
}

enum xfi_verdict xfi_probe_verdict(struct xfi_probe *probe)
{
	struct fi_eq_err_entry failure = { 0 };
	struct fi_eq_cm_entry entry;
	uint32_t event;
	ssize_t ret = fi_eq_read(probe->eq, &event, &entry, sizeof(entry), 0);

	if (ret == -FI_EAGAIN)
		return XFI_NO_ANSWER_YET;
	if (ret == -FI_EAVAIL && fi_eq_readerr(probe->eq, &failure, 0) > 0 &&
	    failure.err == FI_ECONNREFUSED && !failure.err_data_size &&
	    abs(failure.prov_errno) != REFUSED_BY_LISTENER)
		return XFI_GONE;
	return XFI_NOT_KNOWN_GONE;
}

/* Takes NULL too. */
void xfi_probe_close(struct xfi_probe *probe)
{
	if (!probe)
		return;
	if (probe->ep)
		fi_close(&probe->ep->fid);
	if (probe->cq)
		fi_close(&probe->cq->fid);
	if (probe->domain)
		fi_close(&probe->domain->fid);
	if (probe->eq)
		fi_close(&probe->eq->fid);
	if (probe->fabric)
		fi_close(&probe->fabric->fid);
	fi_freeinfo(probe->info);
	free(probe);
}
