/* SPDX-License-Identifier: MIT */
/* A process's one libfabric endpoint, with one queue for both of its sides */
#ifndef BENCH_ENDPOINT_H
#define BENCH_ENDPOINT_H

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

#include "harness.h"

#define NAME_SIZE 256

extern struct fid_fabric *fabric;
extern struct fid_domain *domain;
extern struct fid_av *av;
extern struct fid_cq *cq;
extern struct fid_ep *ep;

static inline void require_fi(ssize_t result, const char *what)
{
	if (result < 0)
		give_up(what, fi_strerror(-result));
}

/* `peers` may be 0 for the provider's default. */
void endpoint_open(struct fi_info *info, struct fi_cq_attr cq_attr, size_t peers,
		   char name[NAME_SIZE]);
fi_addr_t endpoint_meet(const char *name);

#endif /* BENCH_ENDPOINT_H */
