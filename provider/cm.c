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

struct fi_ops_cm xfi_cm_ops = XFI_CM_OPS(cm_getname);
