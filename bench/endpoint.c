// SPDX-License-Identifier: MIT
#include "endpoint.h"

struct fid_fabric *fabric;
struct fid_domain *domain;
struct fid_av *av;
struct fid_cq *cq;
struct fid_ep *ep;

void endpoint_open(struct fi_info *info, struct fi_cq_attr cq_attr, size_t peers,
		   char name[NAME_SIZE])
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE, .count = peers };
	size_t length = NAME_SIZE;

	require_fi(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
	require_fi(fi_domain(fabric, info, &domain, NULL), "fi_domain");
	require_fi(fi_av_open(domain, &av_attr, &av, NULL), "fi_av_open");
	require_fi(fi_cq_open(domain, &cq_attr, &cq, NULL), "fi_cq_open");
	require_fi(fi_endpoint(domain, info, &ep, NULL), "fi_endpoint");
	require_fi(fi_ep_bind(ep, &av->fid, 0), "fi_ep_bind");
	require_fi(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
	require_fi(fi_enable(ep), "fi_enable");
	require_fi(fi_getname(&ep->fid, name, &length), "fi_getname");
}

fi_addr_t endpoint_meet(const char *name)
{
	fi_addr_t address;

	if (fi_av_insert(av, name, 1, &address, 0, NULL) != 1)
		give_up("fi_av_insert", "failed");
	return address;
}
