// SPDX-License-Identifier: MIT
/* The calls that send and receive, plain and tagged */
#include "provider.h"
#include "transport/send.h"

#define PROBE_FLAGS (FI_PEEK | FI_CLAIM | FI_DISCARD)

XFI_INLINE ssize_t transmit(struct fid_ep *fid, const struct xfi_send *send)
{
	struct xfi_ep *ep = xfi_ep_of(fid);
	struct xfi_peer *peer;
	size_t length;
	int ret = 0;

	if (!xfi_iov_length(send->iov, send->iov_count, &length))
		return -FI_EINVAL;
	if (send->flags & FI_INJECT && length > XFI_INJECT_SIZE)
		return -FI_EMSGSIZE;
	xfi_lock(ep->domain);
	xfi_notice_losses(ep->domain);
	peer = xfi_peer_known(ep, send->destination);
	if (unlikely(!peer))
		ret = xfi_peer_resolve(ep, send->destination, &peer);
	if (!ret)
		ret = xfi_send(peer, send, length);
	/* Two endpoints that only retry their sends must not wait for each other. */
	if (unlikely(ret == -FI_EAGAIN))
		xfi_progress(ep->domain);
	xfi_unlock(ep->domain);
	return ret;
}

static ssize_t send_list(struct fid_ep *fid, const struct xfi_send *send)
{
	return xfi_tx_flags_supported(send->flags) ? transmit(fid, send) : -FI_EBADFLAGS;
}

static ssize_t send_buffer(struct fid_ep *fid, const void *buffer, size_t length, uint64_t flags,
			   fi_addr_t destination, void *context, enum xfi_record_kind kind,
			   uint64_t tag, uint64_t data)
{
	struct iovec iov = { (void *)buffer, length };

	return transmit(fid, &(struct xfi_send){ kind, &iov, 1, destination, tag, data, flags,
						 context });
}

/* Connecting to the source of a receive is what lets us notice its death. */
static int find_source(struct xfi_ep *ep, fi_addr_t address, struct xfi_peer **source)
{
	int ret = xfi_peer_resolve(ep, address, source);

	/* What it sent before it went still counts. */
	if (!ret && !(*source)->inbox)
		xfi_inbox_read(ep);
	return ret;
}

static ssize_t receive(struct fid_ep *fid, enum xfi_record_kind kind, fi_addr_t source,
		       struct xfi_receive_request *request)
{
	struct xfi_ep *ep = xfi_ep_of(fid);
	int ret = 0;

	xfi_lock(ep->domain);
	if (unlikely(!ep->enabled))
		ret = -FI_EOPBADSTATE;
	else if (source != FI_ADDR_UNSPEC && ep->caps & FI_DIRECTED_RECV)
		ret = find_source(ep, source, &request->source);
	if (!ret && unlikely(request->flags & PROBE_FLAGS)) {
		xfi_progress(ep->domain);
		ret = xfi_match_probe(ep, request);
	} else if (!ret) {
		ret = xfi_match_post(ep, kind, request);
	}
	if (unlikely(ret == -FI_EAGAIN))
		xfi_progress(ep->domain);
	xfi_unlock(ep->domain);
	return ret;
}

static ssize_t msg_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t source, void *context)
{
	struct xfi_receive_request request = { iov, count, NULL, 0, 0, xfi_rx_flags(fid), context };

	return receive(fid, XFI_RECORD_MSG, source, &request);
}

static ssize_t msg_recv(struct fid_ep *fid, void *buffer, size_t length, void *desc,
			fi_addr_t source, void *context)
{
	return msg_recvv(fid, &(struct iovec){ buffer, length }, NULL, 1, source, context);
}

static ssize_t msg_recvmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	struct xfi_receive_request request = {
		.iov = msg->msg_iov,
		.iov_count = msg->iov_count,
		.flags = flags | xfi_ep_of(fid)->rx.forced_flags,
		.context = msg->context,
	};

	if (flags & (PROBE_FLAGS | FI_TRIGGER))
		return -FI_EBADFLAGS;
	return receive(fid, XFI_RECORD_MSG, msg->addr, &request);
}

static ssize_t msg_send(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			fi_addr_t destination, void *context)
{
	return send_buffer(fid, buffer, length, xfi_tx_flags(fid), destination, context,
			   XFI_RECORD_MSG, 0, 0);
}

static ssize_t msg_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t destination, void *context)
{
	return send_list(fid, &(struct xfi_send){ XFI_RECORD_MSG, iov, count, destination, 0, 0,
						  xfi_tx_flags(fid), context });
}

static ssize_t msg_sendmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	flags |= xfi_ep_of(fid)->tx.forced_flags;
	return send_list(fid, &(struct xfi_send){ XFI_RECORD_MSG, msg->msg_iov, msg->iov_count,
						  msg->addr, 0, msg->data, flags, msg->context });
}

static ssize_t msg_inject(struct fid_ep *fid, const void *buffer, size_t length,
			  fi_addr_t destination)
{
	return send_buffer(fid, buffer, length, FI_INJECT, destination, NULL, XFI_RECORD_MSG, 0, 0);
}

static ssize_t msg_senddata(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			    uint64_t data, fi_addr_t destination, void *context)
{
	return send_buffer(fid, buffer, length, xfi_tx_flags(fid) | FI_REMOTE_CQ_DATA, destination,
			   context, XFI_RECORD_MSG, 0, data);
}

static ssize_t msg_injectdata(struct fid_ep *fid, const void *buffer, size_t length, uint64_t data,
			      fi_addr_t destination)
{
	return send_buffer(fid, buffer, length, FI_INJECT | FI_REMOTE_CQ_DATA, destination, NULL,
			   XFI_RECORD_MSG, 0, data);
}

struct fi_ops_msg xfi_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = msg_recv,
	.recvv = msg_recvv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

static ssize_t tagged_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t source, uint64_t tag, uint64_t ignore, void *context)
{
	uint64_t flags = xfi_rx_flags(fid) & ~FI_MULTI_RECV;
	struct xfi_receive_request request = { iov, count, NULL, tag, ignore, flags, context };

	return receive(fid, XFI_RECORD_TAGGED, source, &request);
}

static ssize_t tagged_recv(struct fid_ep *fid, void *buffer, size_t length, void *desc,
			   fi_addr_t source, uint64_t tag, uint64_t ignore, void *context)
{
	return tagged_recvv(fid, &(struct iovec){ buffer, length }, NULL, 1, source, tag, ignore,
			    context);
}

static ssize_t tagged_recvmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct xfi_receive_request request = {
		.iov = msg->msg_iov,
		.iov_count = msg->iov_count,
		.tag = msg->tag,
		.ignore = msg->ignore,
		.flags = flags | xfi_ep_of(fid)->rx.forced_flags,
		.context = msg->context,
	};

	if (flags & (FI_MULTI_RECV | FI_TRIGGER) || (flags & PROBE_FLAGS) == FI_DISCARD)
		return -FI_EBADFLAGS;
	/* Callers leave the fields unset that their kind of probe does not use. */
	if (flags & (FI_PEEK | FI_DISCARD))
		request.iov_count = 0;
	return receive(fid, XFI_RECORD_TAGGED,
		       (flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM ? FI_ADDR_UNSPEC : msg->addr,
		       &request);
}

static ssize_t tagged_send(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			   fi_addr_t destination, uint64_t tag, void *context)
{
	return send_buffer(fid, buffer, length, xfi_tx_flags(fid), destination, context,
			   XFI_RECORD_TAGGED, tag, 0);
}

static ssize_t tagged_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t destination, uint64_t tag, void *context)
{
	return send_list(fid, &(struct xfi_send){ XFI_RECORD_TAGGED, iov, count, destination, tag,
						  0, xfi_tx_flags(fid), context });
}

static ssize_t tagged_sendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	flags |= xfi_ep_of(fid)->tx.forced_flags;
	return send_list(fid,
			 &(struct xfi_send){ XFI_RECORD_TAGGED, msg->msg_iov, msg->iov_count,
					     msg->addr, msg->tag, msg->data, flags, msg->context });
}

static ssize_t tagged_inject(struct fid_ep *fid, const void *buffer, size_t length,
			     fi_addr_t destination, uint64_t tag)
{
	return send_buffer(fid, buffer, length, FI_INJECT, destination, NULL, XFI_RECORD_TAGGED,
			   tag, 0);
}

static ssize_t tagged_senddata(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			       uint64_t data, fi_addr_t destination, uint64_t tag, void *context)
{
	return send_buffer(fid, buffer, length, xfi_tx_flags(fid) | FI_REMOTE_CQ_DATA, destination,
			   context, XFI_RECORD_TAGGED, tag, data);
}

static ssize_t tagged_injectdata(struct fid_ep *fid, const void *buffer, size_t length,
				 uint64_t data, fi_addr_t destination, uint64_t tag)
{
	return send_buffer(fid, buffer, length, FI_INJECT | FI_REMOTE_CQ_DATA, destination, NULL,
			   XFI_RECORD_TAGGED, tag, data);
}

struct fi_ops_tagged xfi_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = tagged_recv,
	.recvv = tagged_recvv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};
