// SPDX-License-Identifier: MIT
/*
 * Opening a layered provider, such as tcp;ofi_rxm, under FI_PROVIDER=xrma.
 *
 * rxm asks libfabric for its core again whenever it opens a fabric, a domain or an endpoint, and
 * FI_PROVIDER hides tcp from those queries. So it is opened as "xrma;^tcp;ofi_rxm", which makes it
 * ask us, and we pass the question on. It gets tcp's own objects: nothing is relayed afterwards.
 * The "^tcp" excludes nothing that it could see, but rxm picks its defaults by finding that word.
 */
#include "link/link.h"

static _Thread_local const char *core;

/* Until xfi_relay_end(), this thread's queries of the provider are meant for the network's core. */
void xfi_relay_begin(const struct xfi_network *network)
{
	core = network->relayed ? network->core : NULL;
}

void xfi_relay_end(void)
{
	core = NULL;
}

bool xfi_relaying(void)
{
	return core;
}

int xfi_relay_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		      const struct fi_info *hints, struct fi_info **info)
{
	struct fi_info *renamed;
	int ret = -FI_ENOMEM;

	if (!hints || !hints->fabric_attr)
		return -FI_ENODATA;
	renamed = fi_dupinfo(hints);
	if (!renamed)
		return ret;
	free(renamed->fabric_attr->prov_name);
	renamed->fabric_attr->prov_name = strdup(core);
	if (renamed->fabric_attr->prov_name)
		ret = xfi_network_getinfo(version, node, service, flags, renamed, info);
	fi_freeinfo(renamed);
	if (ret)
		return ret;
	/* libfabric names what a core provider returns. */
	for (struct fi_info *offer = *info; offer; offer = offer->next) {
		free(offer->fabric_attr->prov_name);
		offer->fabric_attr->prov_name = NULL;
	}
	return 0;
}

int xfi_relay_fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct fi_fabric_attr renamed = *attr;

	renamed.prov_name = (char *)core;
	return fi_fabric(&renamed, fid, context);
}
