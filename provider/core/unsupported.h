/* SPDX-License-Identifier: MIT */
/* Operations that objects lack, and the tables that are mostly those */
#ifndef XFI_UNSUPPORTED_H
#define XFI_UNSUPPORTED_H

#include "core/objects.h"

int xfi_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int xfi_no_control(struct fid *fid, int command, void *argument);
int xfi_no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);
int xfi_no_tx_context(struct fid_ep *ep, int index, struct fi_tx_attr *attr, struct fid_ep **tx,
		      void *context);
int xfi_no_rx_context(struct fid_ep *ep, int index, struct fi_rx_attr *attr, struct fid_ep **rx,
		      void *context);
ssize_t xfi_no_size_left(struct fid_ep *ep);
int xfi_no_passive_ep(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **pep,
		      void *context);
int xfi_no_wait_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
		     struct fid_wait **wait_set);
int xfi_no_scalable_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
		       void *context);
int xfi_no_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr,
		     struct fid_poll **poll_set);
int xfi_no_srx_context(struct fid_domain *domain, struct fi_rx_attr *attr, struct fid_ep **ep,
		       void *context);
int xfi_no_query_collective(struct fid_domain *domain, enum fi_collective_op collective,
			    struct fi_collective_attr *attr, uint64_t flags);
int xfi_no_insertsym(struct fid_av *fid, const char *node, size_t node_count, const char *service,
		     size_t service_count, fi_addr_t *addresses, uint64_t flags, void *context);
int xfi_no_setname(struct fid *fid, void *address, size_t size);
int xfi_no_getpeer(struct fid_ep *ep, void *address, size_t *size);
int xfi_no_connect(struct fid_ep *ep, const void *address, const void *data, size_t size);
int xfi_no_listen(struct fid_pep *pep);
int xfi_no_accept(struct fid_ep *ep, const void *data, size_t size);
int xfi_no_reject(struct fid_pep *pep, struct fid *handle, const void *data, size_t size);
int xfi_no_shutdown(struct fid_ep *ep, uint64_t flags);
int xfi_no_join(struct fid_ep *ep, const void *address, uint64_t flags, struct fid_mc **group,
		void *context);

#define XFI_FID_OPS(close_fn, bind_fn, control_fn)                                     \
	{                                                                              \
		.size = sizeof(struct fi_ops), .close = (close_fn), .bind = (bind_fn), \
		.control = (control_fn), .ops_open = xfi_no_ops_open,                  \
	}

#define XFI_EP_OPS(cancel_fn, getopt_fn, setopt_fn)                                              \
	{                                                                                        \
		.size = sizeof(struct fi_ops_ep), .cancel = (cancel_fn), .getopt = (getopt_fn),  \
		.setopt = (setopt_fn), .tx_ctx = xfi_no_tx_context, .rx_ctx = xfi_no_rx_context, \
		.rx_size_left = xfi_no_size_left, .tx_size_left = xfi_no_size_left,              \
	}

#define XFI_CM_OPS(getname_fn)                                                                 \
	{                                                                                      \
		.size = sizeof(struct fi_ops_cm), .setname = xfi_no_setname,                   \
		.getname = (getname_fn), .getpeer = xfi_no_getpeer, .connect = xfi_no_connect, \
		.listen = xfi_no_listen, .accept = xfi_no_accept, .reject = xfi_no_reject,     \
		.shutdown = xfi_no_shutdown, .join = xfi_no_join,                              \
	}

#endif /* XFI_UNSUPPORTED_H */
