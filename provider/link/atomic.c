// SPDX-License-Identifier: MIT
/*
 * Atomics. The network says which there are. The local half refuses those that it cannot do with
 * one of the CPU's atomic instructions, and so atomically with the network's: a wide or complex
 * type, or a word that is not aligned. They then go by the network from every rank.
 */
#include "link/link.h"

/* Later atomics that went by the local half could overtake this one. */
static void keep_order(struct xfi_link_ep *ep, fi_addr_t peer)
{
	const struct fi_tx_attr *attr = ep->network_info->tx_attr;

	if (attr && attr->msg_order & XFI_ATOMIC_ORDERS)
		xfi_link_av_divert_atomics(ep->av, peer);
}

/* Returns from the caller if the local half takes the call. */
#define TRY_LOCALLY(peer, call, ...)                                \
	do {                                                        \
		if (xfi_link_is_local(ep, peer, XFI_LINK_ATOMIC)) { \
			ssize_t ret = call(ep->local, __VA_ARGS__); \
                                                                    \
			if (ret != -FI_EOPNOTSUPP)                  \
				return ret;                         \
			keep_order(ep, peer);                       \
		}                                                   \
	} while (0)

/* The body of a call with `fid`, `peer` and `key` among its parameters */
#define ROUTE(call, ...)                              \
	struct xfi_link_ep *ep = xfi_link_ep_of(fid); \
                                                      \
	TRY_LOCALLY(peer, call, __VA_ARGS__);         \
	key = xfi_network_key(ep, key);               \
	return xfi_link_posted(ep, peer, call(ep->network, __VA_ARGS__))

/* The same for one with `fid`, `msg` and `flags` */
#define ROUTE_LIST(call, ...)                           \
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);   \
	struct network_msg copy;                        \
                                                        \
	TRY_LOCALLY(msg->addr, call, msg, __VA_ARGS__); \
	if (!translate(ep, msg, &copy))                 \
		return -FI_EINVAL;                      \
	flags = xfi_network_flags(flags);               \
	return xfi_link_posted(ep, msg->addr, call(ep->network, &copy.msg, __VA_ARGS__))

struct network_msg {
	struct fi_msg_atomic msg;
	struct fi_rma_ioc targets[XFI_IOV_LIMIT];
};

static bool translate(const struct xfi_link_ep *ep, const struct fi_msg_atomic *msg,
		      struct network_msg *copy)
{
	if (msg->rma_iov_count > XFI_IOV_LIMIT)
		return false;
	copy->msg = *msg;
	copy->msg.rma_iov = copy->targets;
	for (size_t i = 0; i < msg->rma_iov_count; i++) {
		copy->targets[i] = msg->rma_iov[i];
		copy->targets[i].key = xfi_network_key(ep, msg->rma_iov[i].key);
	}
	return true;
}

static ssize_t link_atomic(struct fid_ep *fid, const void *operand, size_t count, void *desc,
			   fi_addr_t peer, uint64_t address, uint64_t key,
			   enum fi_datatype datatype, enum fi_op op, void *context)
{
	ROUTE(fi_atomic, operand, count, desc, peer, address, key, datatype, op, context);
}

static ssize_t link_atomicv(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
			    fi_addr_t peer, uint64_t address, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op, void *context)
{
	ROUTE(fi_atomicv, iov, desc, count, peer, address, key, datatype, op, context);
}

static ssize_t link_atomicmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
	ROUTE_LIST(fi_atomicmsg, flags);
}

static ssize_t link_inject_atomic(struct fid_ep *fid, const void *operand, size_t count,
				  fi_addr_t peer, uint64_t address, uint64_t key,
				  enum fi_datatype datatype, enum fi_op op)
{
	ROUTE(fi_inject_atomic, operand, count, peer, address, key, datatype, op);
}

static ssize_t link_fetch_atomic(struct fid_ep *fid, const void *operand, size_t count, void *desc,
				 void *result, void *result_desc, fi_addr_t peer, uint64_t address,
				 uint64_t key, enum fi_datatype datatype, enum fi_op op,
				 void *context)
{
	ROUTE(fi_fetch_atomic, operand, count, desc, result, result_desc, peer, address, key,
	      datatype, op, context);
}

static ssize_t link_fetch_atomicv(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
				  size_t count, struct fi_ioc *result, void **result_desc,
				  size_t result_count, fi_addr_t peer, uint64_t address,
				  uint64_t key, enum fi_datatype datatype, enum fi_op op,
				  void *context)
{
	ROUTE(fi_fetch_atomicv, iov, desc, count, result, result_desc, result_count, peer, address,
	      key, datatype, op, context);
}

static ssize_t link_fetch_atomicmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
				    struct fi_ioc *result, void **result_desc, size_t result_count,
				    uint64_t flags)
{
	ROUTE_LIST(fi_fetch_atomicmsg, result, result_desc, result_count, flags);
}

static ssize_t link_compare_atomic(struct fid_ep *fid, const void *operand, size_t count,
				   void *desc, const void *compare, void *compare_desc,
				   void *result, void *result_desc, fi_addr_t peer,
				   uint64_t address, uint64_t key, enum fi_datatype datatype,
				   enum fi_op op, void *context)
{
	ROUTE(fi_compare_atomic, operand, count, desc, compare, compare_desc, result, result_desc,
	      peer, address, key, datatype, op, context);
}

static ssize_t link_compare_atomicv(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
				    size_t count, const struct fi_ioc *compare, void **compare_desc,
				    size_t compare_count, struct fi_ioc *result, void **result_desc,
				    size_t result_count, fi_addr_t peer, uint64_t address,
				    uint64_t key, enum fi_datatype datatype, enum fi_op op,
				    void *context)
{
	ROUTE(fi_compare_atomicv, iov, desc, count, compare, compare_desc, compare_count, result,
	      result_desc, result_count, peer, address, key, datatype, op, context);
}

static ssize_t link_compare_atomicmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
				      const struct fi_ioc *compare, void **compare_desc,
				      size_t compare_count, struct fi_ioc *result,
				      void **result_desc, size_t result_count, uint64_t flags)
{
	ROUTE_LIST(fi_compare_atomicmsg, compare, compare_desc, compare_count, result, result_desc,
		   result_count, flags);
}

static int link_atomicvalid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op,
			    size_t *count)
{
	return fi_atomicvalid(xfi_link_ep_of(fid)->network, datatype, op, count);
}

static int link_fetch_atomicvalid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op,
				  size_t *count)
{
	return fi_fetch_atomicvalid(xfi_link_ep_of(fid)->network, datatype, op, count);
}

static int link_compare_atomicvalid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op,
				    size_t *count)
{
	return fi_compare_atomicvalid(xfi_link_ep_of(fid)->network, datatype, op, count);
}

struct fi_ops_atomic xfi_link_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = link_atomic,
	.writev = link_atomicv,
	.writemsg = link_atomicmsg,
	.inject = link_inject_atomic,
	.readwrite = link_fetch_atomic,
	.readwritev = link_fetch_atomicv,
	.readwritemsg = link_fetch_atomicmsg,
	.compwrite = link_compare_atomic,
	.compwritev = link_compare_atomicv,
	.compwritemsg = link_compare_atomicmsg,
	.writevalid = link_atomicvalid,
	.readwritevalid = link_fetch_atomicvalid,
	.compwritevalid = link_compare_atomicvalid,
};
