// SPDX-License-Identifier: MIT
/* Linked domains, and their shared transmit contexts */
#include "link/link.h"

static int domain_close(struct fid *fid)
{
	struct xfi_link_domain *domain = container_of(fid, struct xfi_link_domain, fid.fid);
	int ret = fi_close(&domain->network->fid);

	if (ret)
		return ret;
	if (domain->local)
		fi_close(&domain->local->fid);
	pthread_mutex_destroy(&domain->lock);
	free(domain);
	return 0;
}

/* A registration must be over when its call returns, for the local half needs its key. */
static int domain_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct xfi_link_domain *domain = container_of(fid, struct xfi_link_domain, fid.fid);

	if (!eq)
		return -FI_EINVAL;
	return flags ? -FI_EBADFLAGS : fi_domain_bind(domain->network, eq, 0);
}

static int stx_close(struct fid *fid)
{
	free(container_of(fid, struct fid_stx, fid));
	return 0;
}

static struct fi_ops stx_fid_ops = XFI_FID_OPS(stx_close, xfi_no_bind, xfi_no_control);

/* Only a name: each endpoint keeps its own queue on the network, and needs none on the node. */
static int stx_open(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **stx,
		    void *context)
{
	*stx = calloc(1, sizeof(**stx));
	if (!*stx)
		return -FI_ENOMEM;
	(*stx)->fid = (struct fid){ FI_CLASS_STX_CTX, context, &stx_fid_ops };
	return 0;
}

static int query_atomic(struct fid_domain *fid, enum fi_datatype datatype, enum fi_op op,
			struct fi_atomic_attr *attr, uint64_t flags)
{
	return fi_query_atomic(xfi_link_domain_of(fid)->network, datatype, op, attr, flags);
}

static struct fi_ops domain_fid_ops = XFI_FID_OPS(domain_close, domain_bind, xfi_raw_key_control);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = xfi_link_av_open,
	.cq_open = xfi_link_cq_open,
	.cntr_open = xfi_link_cntr_open,
	.endpoint = xfi_link_ep_open,
	.stx_ctx = stx_open,
	.query_atomic = query_atomic,
	.scalable_ep = xfi_no_scalable_ep,
	.poll_open = xfi_no_poll_open,
	.srx_ctx = xfi_no_srx_context,
	.query_collective = xfi_no_query_collective,
};

static int open_network(struct xfi_link_domain *domain, const struct fi_info *info, void *context)
{
	const struct xfi_network *provider = &domain->fabric->provider;
	struct fi_info *translated = xfi_network_info(info, provider->alias);
	int ret;

	if (!translated)
		return -FI_EINVAL;
	xfi_relay_begin(provider);
	ret = fi_domain(domain->fabric->network, translated, &domain->network, context);
	xfi_relay_end();
	fi_freeinfo(translated);
	return ret;
}

static int open_local(struct xfi_link_domain *domain, const struct fi_info *info)
{
	/* Its regions are addressed as the network's are, and take their keys from it. */
	struct fi_domain_attr attr = {
		.threading = info->domain_attr->threading,
		.control_progress = info->domain_attr->control_progress,
		.data_progress = info->domain_attr->data_progress,
		.mr_mode = domain->mr_mode & (XFI_MR_BASIC | FI_MR_VIRT_ADDR) ? FI_MR_VIRT_ADDR : 0,
	};
	struct xrma_ioc_query module;
	int ret;

	if (info->caps && !(info->caps & (FI_RMA | FI_ATOMIC)))
		return 0;
	ret = xrma_query(&module, sizeof(module));
	if (ret) {
		XFI_WARN(FI_LOG_DOMAIN, "all traffic goes by the network: %s\n",
			 xrma_strerror(ret));
		return 0;
	}
	domain->node = module.out_node_id;
	ret = fi_domain(domain->fabric->local, &(struct fi_info){ .domain_attr = &attr },
			&domain->local, NULL);
	if (ret)
		return ret;
	xfi_domain_of(domain->local)->linked = true;
	domain->watches_atomics = domain->fabric->provider.is_rxm &&
				  (!info->caps || info->caps & FI_ATOMIC);
	return 0;
}

int xfi_link_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
			 void *context)
{
	struct xfi_link_domain *domain;
	int ret;

	if (!info || !info->domain_attr)
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	domain->fabric = container_of(fabric, struct xfi_link_fabric, fid);
	domain->mr_mode = info->domain_attr->mr_mode;
	domain->key_shift = xfi_network_key_shift(domain->fabric->provider.core);
	ret = open_network(domain, info, context);
	if (ret) {
		free(domain);
		return ret;
	}
	domain->fid = (struct fid_domain){ .fid = { FI_CLASS_DOMAIN, context, &domain_fid_ops },
					   .ops = &domain_ops,
					   .mr = &xfi_link_mr_ops };
	pthread_mutex_init(&domain->lock, NULL);
	ret = open_local(domain, info);
	if (ret) {
		domain_close(&domain->fid.fid);
		return ret;
	}
	*fid = &domain->fid;
	return 0;
}
