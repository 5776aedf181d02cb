// SPDX-License-Identifier: MIT
/* Connection management, of which a connectionless endpoint has only its name */
#include "provider.h"

static int cm_getname(struct fid *fid, void *to, size_t *size)
{
	const struct xfi_ep *ep = container_of(fid, struct xfi_ep, fid.fid);
	size_t room = to ? *size : 0;

	if (room)
		memcpy(to, &ep->name, xfi_min(room, sizeof(ep->name)));
	*size = sizeof(ep->name);
	return room < *size ? -FI_ETOOSMALL : 0;
}

static int no_setname(struct fid *fid, void *address, size_t size)
{
	return -FI_ENOSYS;
}

static int no_getpeer(struct fid_ep *ep, void *address, size_t *size)
{
	return -FI_ENOSYS;
}

static int no_connect(struct fid_ep *ep, const void *address, const void *data, size_t size)
{
	return -FI_ENOSYS;
}

static int no_listen(struct fid_pep *pep)
{
	return -FI_ENOSYS;
}

static int no_accept(struct fid_ep *ep, const void *data, size_t size)
{
	return -FI_ENOSYS;
}

static int no_reject(struct fid_pep *pep, struct fid *handle, const void *data, size_t size)
{
	return -FI_ENOSYS;
}

static int no_shutdown(struct fid_ep *ep, uint64_t flags)
{
	return -FI_ENOSYS;
}

static int no_join(struct fid_ep *ep, const void *address, uint64_t flags, struct fid_mc **group,
		   void *context)
{
	return -FI_ENOSYS;
}

struct fi_ops_cm xfi_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = no_setname,
	.getname = cm_getname,
	.getpeer = no_getpeer,
	.connect = no_connect,
	.listen = no_listen,
	.accept = no_accept,
	.reject = no_reject,
	.shutdown = no_shutdown,
	.join = no_join,
};
