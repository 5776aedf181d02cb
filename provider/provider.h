/* SPDX-License-Identifier: MIT */
/* The top layer: libfabric's entry points, in a file for each object or family of calls */
#ifndef XFI_PROVIDER_H
#define XFI_PROVIDER_H

#include "core/region_calls.h"
#include "core/unsupported.h"
#include "transport/transport.h"

/* choice.c */
#define XFI_ALWAYS_OFFER "always_offer" /* a setting, after FI_XRMA_ */
bool xfi_is_wanted(const struct fi_info *hints);
bool xfi_asks_for_one_node(const struct fi_info *hints);

/* info.c */
int xfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		const struct fi_info *hints, struct fi_info **info);
struct fi_info *xfi_fullest_offer(void);
bool xfi_info_supported(const struct fi_info *info);
uint64_t xfi_complete_caps(uint64_t caps);

/* fabric.c */
int xfi_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context);

/* domain.c */
int xfi_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		    void *context);

/* av.c */
int xfi_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		void *context);

/* eq.c */
int xfi_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **fid,
		void *context);
struct xfi_eq *xfi_eq_hold(struct fid *fid);
void xfi_eq_drop(struct xfi_eq *eq);
int xfi_eq_report(struct xfi_eq *eq, uint32_t event, struct fid *fid, void *context, uint64_t data,
		  int error);
int xfi_eq_trywait(struct fid *fid);

/* cq.c */
int xfi_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid,
		void *context);
int xfi_cq_trywait(struct fid *fid);

/* cntr.c */
int xfi_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		  void *context);
int xfi_cntr_trywait(struct fid *fid);

/* mr.c */
extern struct fi_ops_mr xfi_mr_ops;

/* stx.c */
int xfi_stx_open(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **fid,
		 void *context);

/* ep.c */
int xfi_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		void *context);

/* cm.c */
extern struct fi_ops_cm xfi_cm_ops;

/* msg.c, rma.c and atomic.c */
extern struct fi_ops_msg xfi_msg_ops;
extern struct fi_ops_tagged xfi_tagged_ops;
extern struct fi_ops_rma xfi_rma_ops;
extern struct fi_ops_atomic xfi_atomic_ops;
int xfi_query_atomic(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		     struct fi_atomic_attr *attr, uint64_t flags);

#endif /* XFI_PROVIDER_H */
