// SPDX-License-Identifier: MIT
/* Domains: the lock, the attach cache, and the memory that their endpoints share with peers */
#include <sys/mman.h>
#include <unistd.h>

#include "provider.h"

/* Also takes a domain that is half made. */
static void destroy(struct xfi_domain *domain)
{
	xfi_thread_stop(domain);
	xfi_waiter_close(domain, &domain->leader);
	if (domain->wake_fd >= 0)
		close(domain->wake_fd);
	xfi_tables_close(domain);
	if (domain->shared)
		munmap(domain->shared, sizeof(*domain->shared));
	if (domain->cache)
		attach_cache_close(domain->cache);
	xfi_eq_drop(domain->eq);
	pthread_mutex_destroy(&domain->lock);
	atomic_fetch_sub(&domain->fabric->users, 1);
	free(domain);
}

static int domain_close(struct fid *fid)
{
	struct xfi_domain *domain = container_of(fid, struct xfi_domain, fid.fid);
	size_t users;

	xfi_lock(domain);
	users = domain->users;
	xfi_unlock(domain);
	if (users)
		return -FI_EBUSY;
	destroy(domain);
	return 0;
}

static int domain_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct xfi_domain *domain = container_of(fid, struct xfi_domain, fid.fid);
	int ret = -FI_EINVAL;

	if (flags & ~XFI_REG_MR)
		return -FI_EBADFLAGS;
	xfi_lock(domain);
	if (eq && eq->fclass == FI_CLASS_EQ && !domain->eq) {
		domain->eq = xfi_eq_hold(eq);
		domain->report_registrations = flags & XFI_REG_MR;
		ret = 0;
	}
	xfi_unlock(domain);
	return ret;
}

static struct fi_ops domain_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = domain_close,
	.bind = domain_bind,
	.control = xfi_raw_key_control,
	.ops_open = xfi_no_ops_open,
};

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = xfi_av_open,
	.cq_open = xfi_cq_open,
	.endpoint = xfi_ep_open,
	.scalable_ep = xfi_no_scalable_ep,
	.cntr_open = xfi_cntr_open,
	.poll_open = xfi_no_poll_open,
	.stx_ctx = xfi_stx_open,
	.srx_ctx = xfi_no_srx_context,
	.query_atomic = xfi_query_atomic,
	.query_collective = xfi_no_query_collective,
};

static int open_xrma(struct xfi_domain *domain)
{
	struct xrma_ioc_query module;
	int ret = xrma_query(&module, sizeof(module));

	if (!ret)
		ret = xrma_status_page(&domain->status);
	if (!ret)
		ret = attach_cache_open(&domain->settings, XRMA_ATTACH_NO_SIGBUS, &domain->cache);
	if (ret) {
		XFI_WARN(FI_LOG_DOMAIN, "%s\n", xrma_strerror(ret));
		return ret;
	}
	domain->node = module.out_node_id;
	domain->losses = domain->status->losses;
	return 0;
}

static int start(struct xfi_domain *domain, const struct fi_domain_attr *attr)
{
	bool automatic = attr->data_progress == FI_PROGRESS_AUTO;
	int ret;

	/* Under FI_THREAD_DOMAIN alone, other threads may still insert addresses or register. */
	domain->locking = automatic || attr->threading != FI_THREAD_DOMAIN ||
			  attr->control_progress != XFI_PROGRESS_CONTROL_UNIFIED;
	domain->virtual_addresses = attr->mr_mode & (XFI_MR_BASIC | FI_MR_VIRT_ADDR);
	domain->provider_keys = attr->mr_mode & (XFI_MR_BASIC | FI_MR_PROV_KEY);
	domain->shared = xfi_map_shared(sizeof(*domain->shared));
	if (!domain->shared)
		return -FI_ENOMEM;
	domain->shared->misaligned_lock = xfi_misaligned_lock_address();
	ret = xfi_settings_read(domain);
	if (!ret)
		ret = open_xrma(domain);
	if (!ret)
		ret = xfi_wake_socket_open(domain);
	if (!ret)
		ret = xfi_waiter_open(domain, &domain->leader);
	if (!ret && automatic)
		ret = xfi_thread_start(domain);
	return ret;
}

int xfi_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		    void *context)
{
	struct xfi_domain *domain;
	int ret;

	if (!info || !info->domain_attr ||
	    !xfi_info_supported(&(struct fi_info){ .domain_attr = info->domain_attr }))
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	domain->fabric = container_of(fabric, struct xfi_fabric, fid);
	atomic_fetch_add(&domain->fabric->users, 1);
	pthread_mutex_init(&domain->lock, NULL);
	domain->wake_fd = -1;
	xfi_waiter_open_for(domain, &domain->leader, FI_WAIT_NONE);
	ret = start(domain, info->domain_attr);
	if (ret) {
		destroy(domain);
		return ret;
	}
	domain->fid.fid = (struct fid){ FI_CLASS_DOMAIN, context, &domain_fid_ops };
	domain->fid.ops = &domain_ops;
	domain->fid.mr = &xfi_mr_ops;
	*fid = &domain->fid;
	return 0;
}
