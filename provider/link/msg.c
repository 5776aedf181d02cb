// SPDX-License-Identifier: MIT
/* Messages all go by the network, which thus does all the matching. */
#include "link/link.h"

#define RECEIVE(call, ...) call(xfi_link_ep_of(fid)->network, __VA_ARGS__)
#define SEND(peer, call, ...) xfi_link_posted(xfi_link_ep_of(fid), peer, RECEIVE(call, __VA_ARGS__))

static ssize_t link_recv(struct fid_ep *fid, void *buffer, size_t length, void *desc,
			 fi_addr_t peer, void *context)
{
	return RECEIVE(fi_recv, buffer, length, desc, peer, context);
}

static ssize_t link_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, void *context)
{
	return RECEIVE(fi_recvv, iov, desc, count, peer, context);
}

static ssize_t link_recvmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	return RECEIVE(fi_recvmsg, msg, flags);
}

static ssize_t link_send(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			 fi_addr_t peer, void *context)
{
	return SEND(peer, fi_send, buffer, length, desc, peer, context);
}

static ssize_t link_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, void *context)
{
	return SEND(peer, fi_sendv, iov, desc, count, peer, context);
}

static ssize_t link_sendmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	return SEND(msg->addr, fi_sendmsg, msg, xfi_network_flags(flags));
}

static ssize_t link_inject(struct fid_ep *fid, const void *buffer, size_t length, fi_addr_t peer)
{
	return SEND(peer, fi_inject, buffer, length, peer);
}

static ssize_t link_senddata(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			     uint64_t data, fi_addr_t peer, void *context)
{
	return SEND(peer, fi_senddata, buffer, length, desc, data, peer, context);
}

static ssize_t link_injectdata(struct fid_ep *fid, const void *buffer, size_t length, uint64_t data,
			       fi_addr_t peer)
{
	return SEND(peer, fi_injectdata, buffer, length, data, peer);
}

struct fi_ops_msg xfi_link_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = link_recv,
	.recvv = link_recvv,
	.recvmsg = link_recvmsg,
	.send = link_send,
	.sendv = link_sendv,
	.sendmsg = link_sendmsg,
	.inject = link_inject,
	.senddata = link_senddata,
	.injectdata = link_injectdata,
};

static ssize_t link_trecv(struct fid_ep *fid, void *buffer, size_t length, void *desc,
			  fi_addr_t peer, uint64_t tag, uint64_t ignore, void *context)
{
	return RECEIVE(fi_trecv, buffer, length, desc, peer, tag, ignore, context);
}

static ssize_t link_trecvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			   fi_addr_t peer, uint64_t tag, uint64_t ignore, void *context)
{
	return RECEIVE(fi_trecvv, iov, desc, count, peer, tag, ignore, context);
}

static ssize_t link_trecvmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return RECEIVE(fi_trecvmsg, msg, flags);
}

static ssize_t link_tsend(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			  fi_addr_t peer, uint64_t tag, void *context)
{
	return SEND(peer, fi_tsend, buffer, length, desc, peer, tag, context);
}

static ssize_t link_tsendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			   fi_addr_t peer, uint64_t tag, void *context)
{
	return SEND(peer, fi_tsendv, iov, desc, count, peer, tag, context);
}

static ssize_t link_tsendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return SEND(msg->addr, fi_tsendmsg, msg, xfi_network_flags(flags));
}

static ssize_t link_tinject(struct fid_ep *fid, const void *buffer, size_t length, fi_addr_t peer,
			    uint64_t tag)
{
	return SEND(peer, fi_tinject, buffer, length, peer, tag);
}

static ssize_t link_tsenddata(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			      uint64_t data, fi_addr_t peer, uint64_t tag, void *context)
{
	return SEND(peer, fi_tsenddata, buffer, length, desc, data, peer, tag, context);
}

static ssize_t link_tinjectdata(struct fid_ep *fid, const void *buffer, size_t length,
				uint64_t data, fi_addr_t peer, uint64_t tag)
{
	return SEND(peer, fi_tinjectdata, buffer, length, data, peer, tag);
}

struct fi_ops_tagged xfi_link_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = link_trecv,
	.recvv = link_trecvv,
	.recvmsg = link_trecvmsg,
	.send = link_tsend,
	.sendv = link_tsendv,
	.sendmsg = link_tsendmsg,
	.inject = link_tinject,
	.senddata = link_tsenddata,
	.injectdata = link_tinjectdata,
};
