// SPDX-License-Identifier: MIT
/* RMA: plain copies to and from a peer's memory */
#include "provider.h"
#include "transport/access.h"

XFI_INLINE struct xfi_access describe(uint64_t direction, fi_addr_t peer,
				      const struct fi_rma_iov *targets, size_t target_count,
				      uint64_t flags, uint64_t data, void *context)
{
	return (struct xfi_access){
		.destination = peer,
		.targets = targets,
		.target_count = target_count,
		.kind = FI_RMA | direction,
		.rights = direction == FI_READ ? FI_REMOTE_READ : FI_REMOTE_WRITE,
		.unit = 1,
		.flags = flags,
		.data = data,
		.context = context,
	};
}

static void read_to_list(void *cursor, char *remote, size_t length)
{
	xfi_scatter(cursor, remote, length);
}

static void write_from_list(void *cursor, char *remote, size_t length)
{
	xfi_gather(remote, cursor, length);
}

static ssize_t transfer_list(struct fid_ep *fid, uint64_t direction, const struct fi_msg_rma *msg,
			     uint64_t flags)
{
	struct fi_rma_iov targets[XFI_IOV_LIMIT];
	struct xfi_access access = describe(direction, msg->addr, targets, msg->rma_iov_count,
					    flags, msg->data, msg->context);
	struct xfi_cursor cursor = { msg->msg_iov, 0 };
	size_t length;

	if (!xfi_tx_flags_supported(flags))
		return -FI_EBADFLAGS;
	if (!xfi_iov_length(msg->msg_iov, msg->iov_count, &length) ||
	    msg->rma_iov_count > XFI_IOV_LIMIT)
		return -FI_EINVAL;
	for (size_t i = 0; i < msg->rma_iov_count; i++)
		targets[i] = msg->rma_iov[i];
	if (xfi_targets_trim(targets, msg->rma_iov_count, length))
		return -FI_EINVAL;
	return xfi_access(fid, &access, direction == FI_READ ? read_to_list : write_from_list,
			  &cursor);
}

static ssize_t transfer_vector(struct fid_ep *fid, uint64_t direction, const struct iovec *iov,
			       size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
			       void *context)
{
	struct fi_rma_iov target = { address, SIZE_MAX, key };
	struct fi_msg_rma msg = { iov, NULL, count, peer, &target, 1, context, 0 };

	return transfer_list(fid, direction, &msg, xfi_tx_flags(fid));
}

XFI_INLINE ssize_t write_buffer(struct fid_ep *fid, const void *buffer, fi_addr_t peer,
				struct fi_rma_iov target, uint64_t flags, uint64_t data,
				void *context)
{
	struct xfi_access access = describe(FI_WRITE, peer, &target, 1, flags, data, context);

	return xfi_access(fid, &access, xfi_write_from_buffer, &buffer);
}

static ssize_t rma_read(struct fid_ep *fid, void *buffer, size_t length, void *desc, fi_addr_t peer,
			uint64_t address, uint64_t key, void *context)
{
	struct fi_rma_iov target = { address, length, key };
	struct xfi_access access = describe(FI_READ, peer, &target, 1, xfi_tx_flags(fid), 0,
					    context);

	return xfi_access(fid, &access, xfi_read_to_buffer, &buffer);
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return transfer_vector(fid, FI_READ, iov, count, peer, address, key, context);
}

static ssize_t rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return transfer_list(fid, FI_READ, msg, flags | xfi_ep_of(fid)->tx.forced_flags);
}

static ssize_t rma_write(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return write_buffer(fid, buffer, peer, (struct fi_rma_iov){ address, length, key },
			    xfi_tx_flags(fid), 0, context);
}

static ssize_t rma_writev(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return transfer_vector(fid, FI_WRITE, iov, count, peer, address, key, context);
}

static ssize_t rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return transfer_list(fid, FI_WRITE, msg, flags | xfi_ep_of(fid)->tx.forced_flags);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *buffer, size_t length, fi_addr_t peer,
			  uint64_t address, uint64_t key)
{
	return write_buffer(fid, buffer, peer, (struct fi_rma_iov){ address, length, key },
			    FI_INJECT, 0, NULL);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *buffer, size_t length, void *desc,
			     uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
			     void *context)
{
	return write_buffer(fid, buffer, peer, (struct fi_rma_iov){ address, length, key },
			    xfi_tx_flags(fid) | FI_REMOTE_CQ_DATA, data, context);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *buffer, size_t length, uint64_t data,
			      fi_addr_t peer, uint64_t address, uint64_t key)
{
	return write_buffer(fid, buffer, peer, (struct fi_rma_iov){ address, length, key },
			    FI_INJECT | FI_REMOTE_CQ_DATA, data, NULL);
}

struct fi_ops_rma xfi_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
