// SPDX-License-Identifier: MIT
/* The linked fabric. Its event queues are the network's, since the local path has no events. */
#include "link/link.h"

static struct xfi_link_fabric *fabric_of(struct fid_fabric *fid)
{
	return container_of(fid, struct xfi_link_fabric, fid);
}

static int fabric_close(struct fid *fid)
{
	struct xfi_link_fabric *fabric = container_of(fid, struct xfi_link_fabric, fid.fid);
	int ret = fi_close(&fabric->network->fid);

	if (ret)
		return ret;
	fi_close(&fabric->local->fid);
	free(fabric);
	return 0;
}

static int fabric_eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **eq,
			  void *context)
{
	return fi_eq_open(fabric_of(fid)->network, attr, eq, context);
}

static int fabric_trywait(struct fid_fabric *fid, struct fid **fids, int count)
{
	int ret = 0;

	for (int i = 0; i < count && !ret; i++) {
		struct xfi_link_waiter *waiter = xfi_link_waiter_of(fids[i]);

		if (!waiter)
			ret = fi_trywait(fabric_of(fid)->network, &fids[i], 1);
		else
			ret = waiter->poll_fd < 0 ? -FI_EINVAL : xfi_link_trywait(waiter);
	}
	return ret;
}

static struct fi_ops fabric_fid_ops = XFI_FID_OPS(fabric_close, xfi_no_bind, xfi_no_control);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = xfi_link_domain_open,
	.eq_open = fabric_eq_open,
	.trywait = fabric_trywait,
	.passive_ep = xfi_no_passive_ep,
	.wait_open = xfi_no_wait_open,
};

bool xfi_link_is_fabric(const char *name)
{
	struct xfi_network network;

	return xfi_network_of_fabric(&network, name);
}

/* On success the fabric owns `local`. */
int xfi_link_fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric *local,
			 struct fid_fabric **fid, void *context)
{
	struct xfi_link_fabric *fabric = calloc(1, sizeof(*fabric));
	struct fi_fabric_attr network = { .api_version = attr->api_version };
	int ret;

	if (!fabric)
		return -FI_ENOMEM;
	network.name = (char *)xfi_network_of_fabric(&fabric->provider, attr->name);
	network.prov_name = fabric->provider.alias;
	xfi_relay_begin(&fabric->provider);
	ret = fi_fabric(&network, &fabric->network, context);
	xfi_relay_end();
	if (ret) {
		XFI_WARN(FI_LOG_FABRIC, "cannot open the network's fabric: %s\n",
			 fi_strerror(-ret));
		free(fabric);
		return ret;
	}
	fabric->local = local;
	fabric->fid = (struct fid_fabric){ .fid = { FI_CLASS_FABRIC, context, &fabric_fid_ops },
					   .ops = &fabric_ops,
					   .api_version = attr->api_version };
	*fid = &fabric->fid;
	return 0;
}
