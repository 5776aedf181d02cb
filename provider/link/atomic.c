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

enum form {
	PLAIN,
	INJECT,
	FETCH,
	COMPARE
};

/* Any of the calls, with the arguments of the fullest */
struct call {
	enum form form;
	const struct fi_ioc *compare;
	void **compare_desc;
	size_t compare_count;
	struct fi_ioc *result;
	void **result_desc;
	size_t result_count;
};

static ssize_t post(struct fid_ep *network, const struct call *call,
		    const struct fi_msg_atomic *msg, uint64_t flags)
{
	switch (call->form) {
	case PLAIN:
		return fi_atomicmsg(network, msg, flags);
	case INJECT:
		return fi_inject_atomic(network, msg->msg_iov->addr, msg->msg_iov->count, msg->addr,
					msg->rma_iov->addr, msg->rma_iov->key, msg->datatype,
					msg->op);
	case FETCH:
		return fi_fetch_atomicmsg(network, msg, call->result, call->result_desc,
					  call->result_count, flags);
	default:
		return fi_compare_atomicmsg(network, msg, call->compare, call->compare_desc,
					    call->compare_count, call->result, call->result_desc,
					    call->result_count, flags);
	}
}

/* See requests.c. */
static ssize_t post_watched(struct xfi_link_ep *ep, struct call *call, struct fi_msg_atomic *msg,
			    uint64_t flags)
{
	uint64_t forced = call->form == INJECT ? 0 : xfi_ep_of(ep->local)->tx.forced_flags;
	uint64_t kind = FI_ATOMIC | (call->form < FETCH ? FI_WRITE : FI_READ);
	struct xfi_request *request = xfi_request_begin(ep, msg, kind, flags | forced);
	ssize_t ret;

	if (request) {
		msg->context = request;
		/* rxm copies every operand at once, and would write no entry for an inject. */
		flags = (flags | FI_COMPLETION) & ~FI_INJECT;
		call->form = call->form == INJECT ? PLAIN : call->form;
	}
	ret = post(ep->network, call, msg, flags);
	xfi_request_end(ep, request, !ret);
	return ret;
}

static ssize_t to_network(struct xfi_link_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags,
			  struct call call)
{
	struct fi_rma_ioc targets[XFI_IOV_LIMIT];
	struct fi_msg_atomic copy = *msg;

	if (msg->rma_iov_count > XFI_IOV_LIMIT)
		return -FI_EINVAL;
	for (size_t i = 0; i < msg->rma_iov_count; i++) {
		targets[i] = msg->rma_iov[i];
		targets[i].key = xfi_network_key(ep, targets[i].key);
	}
	copy.rma_iov = targets;
	flags = xfi_network_flags(flags);
	return xfi_link_posted(ep, msg->addr,
			       ep->requests ? post_watched(ep, &call, &copy, flags) :
					      post(ep->network, &call, &copy, flags));
}

static size_t count_elements(const struct fi_ioc *iov, size_t count)
{
	size_t elements = 0;

	for (size_t i = 0; i < count; i++)
		elements += iov[i].count;
	return elements;
}

/* These make the fullest call's arguments from the parameters of the function that they are in. */
#define ONE(buffer) (&(struct fi_ioc){ (void *)(buffer), count })
#define MESSAGE(iov, descs, iov_count, elements)                                                   \
	(&(struct fi_msg_atomic){ iov, descs, iov_count, peer,                                     \
				  &(struct fi_rma_ioc){ address, elements, key }, 1, datatype, op, \
				  context, 0 })

static ssize_t link_atomic(struct fid_ep *fid, const void *operand, size_t count, void *desc,
			   fi_addr_t peer, uint64_t address, uint64_t key,
			   enum fi_datatype datatype, enum fi_op op, void *context)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(peer, fi_atomic, operand, count, desc, peer, address, key, datatype, op,
		    context);
	return to_network(ep, MESSAGE(ONE(operand), &desc, 1, count), ep->op_flags,
			  (struct call){ .form = PLAIN });
}

static ssize_t link_atomicv(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
			    fi_addr_t peer, uint64_t address, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op, void *context)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(peer, fi_atomicv, iov, desc, count, peer, address, key, datatype, op, context);
	return to_network(ep, MESSAGE(iov, desc, count, count_elements(iov, count)), ep->op_flags,
			  (struct call){ .form = PLAIN });
}

static ssize_t link_atomicmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(msg->addr, fi_atomicmsg, msg, flags);
	return to_network(ep, msg, flags, (struct call){ .form = PLAIN });
}

static ssize_t link_inject_atomic(struct fid_ep *fid, const void *operand, size_t count,
				  fi_addr_t peer, uint64_t address, uint64_t key,
				  enum fi_datatype datatype, enum fi_op op)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);
	void *context = NULL;

	TRY_LOCALLY(peer, fi_inject_atomic, operand, count, peer, address, key, datatype, op);
	return to_network(ep, MESSAGE(ONE(operand), NULL, 1, count), FI_INJECT,
			  (struct call){ .form = INJECT });
}

static ssize_t link_fetch_atomic(struct fid_ep *fid, const void *operand, size_t count, void *desc,
				 void *result, void *result_desc, fi_addr_t peer, uint64_t address,
				 uint64_t key, enum fi_datatype datatype, enum fi_op op,
				 void *context)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(peer, fi_fetch_atomic, operand, count, desc, result, result_desc, peer, address,
		    key, datatype, op, context);
	return to_network(ep, MESSAGE(ONE(operand), &desc, 1, count), ep->op_flags,
			  (struct call){ FETCH, NULL, NULL, 0, ONE(result), &result_desc, 1 });
}

static ssize_t link_fetch_atomicv(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
				  size_t count, struct fi_ioc *result, void **result_desc,
				  size_t result_count, fi_addr_t peer, uint64_t address,
				  uint64_t key, enum fi_datatype datatype, enum fi_op op,
				  void *context)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(peer, fi_fetch_atomicv, iov, desc, count, result, result_desc, result_count,
		    peer, address, key, datatype, op, context);
	return to_network(ep, MESSAGE(iov, desc, count, count_elements(result, result_count)),
			  ep->op_flags,
			  (struct call){ FETCH, NULL, NULL, 0, result, result_desc, result_count });
}

static ssize_t link_fetch_atomicmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
				    struct fi_ioc *result, void **result_desc, size_t result_count,
				    uint64_t flags)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(msg->addr, fi_fetch_atomicmsg, msg, result, result_desc, result_count, flags);
	return to_network(ep, msg, flags,
			  (struct call){ FETCH, NULL, NULL, 0, result, result_desc, result_count });
}

static ssize_t link_compare_atomic(struct fid_ep *fid, const void *operand, size_t count,
				   void *desc, const void *compare, void *compare_desc,
				   void *result, void *result_desc, fi_addr_t peer,
				   uint64_t address, uint64_t key, enum fi_datatype datatype,
				   enum fi_op op, void *context)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(peer, fi_compare_atomic, operand, count, desc, compare, compare_desc, result,
		    result_desc, peer, address, key, datatype, op, context);
	return to_network(ep, MESSAGE(ONE(operand), &desc, 1, count), ep->op_flags,
			  (struct call){ COMPARE, ONE(compare), &compare_desc, 1, ONE(result),
					 &result_desc, 1 });
}

static ssize_t link_compare_atomicv(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
				    size_t count, const struct fi_ioc *compare, void **compare_desc,
				    size_t compare_count, struct fi_ioc *result, void **result_desc,
				    size_t result_count, fi_addr_t peer, uint64_t address,
				    uint64_t key, enum fi_datatype datatype, enum fi_op op,
				    void *context)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(peer, fi_compare_atomicv, iov, desc, count, compare, compare_desc,
		    compare_count, result, result_desc, result_count, peer, address, key, datatype,
		    op, context);
	return to_network(ep, MESSAGE(iov, desc, count, count_elements(iov, count)), ep->op_flags,
			  (struct call){ COMPARE, compare, compare_desc, compare_count, result,
					 result_desc, result_count });
}

static ssize_t link_compare_atomicmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
				      const struct fi_ioc *compare, void **compare_desc,
				      size_t compare_count, struct fi_ioc *result,
				      void **result_desc, size_t result_count, uint64_t flags)
{
	struct xfi_link_ep *ep = xfi_link_ep_of(fid);

	TRY_LOCALLY(msg->addr, fi_compare_atomicmsg, msg, compare, compare_desc, compare_count,
		    result, result_desc, result_count, flags);
	return to_network(ep, msg, flags,
			  (struct call){ COMPARE, compare, compare_desc, compare_count, result,
					 result_desc, result_count });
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
