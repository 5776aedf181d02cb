// SPDX-License-Identifier: MIT
/* Address vectors. Maps and tables are the same: an fi_addr_t is an index. */
#include <limits.h>

#include "provider.h"

static struct xfi_av *av_of(struct fid *fid)
{
	return container_of(fid, struct xfi_av, fid.fid);
}

static const char *av_straddr(struct fid_av *fid, const void *address, char *buffer, size_t *size)
{
	struct xfi_name name;

	memcpy(&name, address, sizeof(name));
	*size = 1 + xfi_name_print(&name, buffer, buffer ? *size : 0);
	return buffer;
}

static bool make_room(struct xfi_av *av, fi_addr_t address)
{
	size_t capacity = 2 * address + 64;
	struct xfi_name *names;

	if (address < av->capacity)
		return true;
	names = reallocarray(av->names, capacity, sizeof(*names));
	if (!names)
		return false;
	av->names = names;
	av->capacity = capacity;
	return true;
}

/* At `*address`, or at the first free one if that is FI_ADDR_NOTAVAIL */
static int store(struct xfi_av *av, const struct xfi_name *name, fi_addr_t *address)
{
	while (av->first_free < av->count && av->names[av->first_free].segment)
		av->first_free++;
	if (*address == FI_ADDR_NOTAVAIL)
		*address = av->first_free;
	if (!make_room(av, *address))
		return -FI_ENOMEM;
	while (av->count <= *address)
		av->names[av->count++].segment = 0;
	av->names[*address] = *name;
	av->version++;
	return 0;
}

/* Takes the lock. */
static int insert_one(struct xfi_av *av, struct xfi_name name, fi_addr_t *address)
{
	int error;

	if (name.inbox == XFI_SERVICE && name.node == av->domain->node) {
		error = xfi_service_find(&name);
		if (error)
			return error;
	}
	if (!name.segment || !name.inbox)
		return -FI_EINVAL;
	if (name.node != av->domain->node) {
		XFI_WARN(FI_LOG_AV, "the address is not that of an xrma endpoint on this node\n");
		return -FI_EHOSTUNREACH;
	}
	xfi_lock(av->domain);
	error = store(av, &name, address);
	xfi_unlock(av->domain);
	return error;
}

static int av_insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *addresses,
		     uint64_t flags, void *context)
{
	struct xfi_av *av = av_of(&fid->fid);
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR | XFI_AV_AT) || (flags & XFI_AV_AT && !addresses))
		return -FI_EBADFLAGS;
	if ((count && !names) || count > INT_MAX || (flags & FI_SYNC_ERR && !context))
		return -FI_EINVAL;
	if (av->asynchronous && !av->eq)
		return -FI_ENOEQ;
	for (size_t i = 0; i < count; i++) {
		struct xfi_name name;
		fi_addr_t address = flags & XFI_AV_AT ? addresses[i] : FI_ADDR_NOTAVAIL;
		int error;

		memcpy(&name, (const char *)names + i * sizeof(name), sizeof(name));
		error = insert_one(av, name, &address);
		inserted += !error;
		if (addresses)
			addresses[i] = error ? FI_ADDR_NOTAVAIL : address;
		if (flags & FI_SYNC_ERR)
			((int *)context)[i] = -error;
		if (error && av->asynchronous)
			xfi_eq_report(av->eq, FI_AV_COMPLETE, &fid->fid, context, i, error);
	}
	if (av->asynchronous)
		return xfi_eq_report(av->eq, FI_AV_COMPLETE, &fid->fid, context, inserted, 0);
	return inserted;
}

static int av_insertsvc(struct fid_av *fid, const char *node, const char *service,
			fi_addr_t *address, uint64_t flags, void *context)
{
	struct xfi_name name;

	if ((!node && !service) ||
	    !xfi_name_make(av_of(&fid->fid)->domain->node, node, service, 0, &name))
		return -FI_EINVAL;
	return av_insert(fid, &name, 1, address, flags, context);
}

static void remove_one(struct xfi_av *av, fi_addr_t address)
{
	struct xfi_ep *ep;

	LIST_FOREACH(ep, &av->domain->endpoints, link)
		if (ep->av == av)
			xfi_peers_forget_address(ep, address);
	av->names[address].segment = 0;
	av->first_free = xfi_min(av->first_free, address);
	av->version++;
}

static int av_remove(struct fid_av *fid, fi_addr_t *addresses, size_t count, uint64_t flags)
{
	struct xfi_av *av = av_of(&fid->fid);
	int ret = flags ? -FI_EBADFLAGS : 0;

	xfi_lock(av->domain);
	for (size_t i = 0; i < count && !ret; i++)
		if (!xfi_av_name(av, addresses[i]))
			ret = -FI_EINVAL;
	for (size_t i = 0; i < count && !ret; i++)
		remove_one(av, addresses[i]);
	xfi_unlock(av->domain);
	return ret;
}

static int av_lookup(struct fid_av *fid, fi_addr_t address, void *to, size_t *size)
{
	struct xfi_av *av = av_of(&fid->fid);
	const struct xfi_name *name;

	xfi_lock(av->domain);
	name = xfi_av_name(av, address);
	if (name) {
		if (to)
			memcpy(to, name, xfi_min(*size, sizeof(*name)));
		*size = sizeof(*name);
	}
	xfi_unlock(av->domain);
	return name ? 0 : -FI_EINVAL;
}

static int av_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct xfi_av *av = av_of(fid);

	if (flags)
		return -FI_EBADFLAGS;
	if (!eq || eq->fclass != FI_CLASS_EQ || av->eq)
		return -FI_EINVAL;
	av->eq = xfi_eq_hold(eq);
	return 0;
}

static int av_close(struct fid *fid)
{
	struct xfi_av *av = av_of(fid);
	int ret;

	xfi_lock(av->domain);
	ret = xfi_domain_leave(av->domain, av->users);
	xfi_unlock(av->domain);
	if (ret)
		return ret;
	xfi_eq_drop(av->eq);
	free(av->names);
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = av_close,
	.bind = av_bind,
	.control = xfi_no_control,
	.ops_open = xfi_no_ops_open,
};

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = av_insert,
	.insertsvc = av_insertsvc,
	.insertsym = xfi_no_insertsym,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
};

int xfi_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		void *context)
{
	struct xfi_av *av;

	if (!attr || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	if (attr->name || attr->rx_ctx_bits) {
		XFI_INFO(FI_LOG_AV, "named vectors and receive contexts are not supported\n");
		return -FI_ENOSYS;
	}
	if (attr->flags & ~(FI_EVENT | FI_SYMMETRIC))
		return -FI_EBADFLAGS;
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->domain = xfi_domain_of(domain);
	av->asynchronous = attr->flags & FI_EVENT;
	av->version = 1;
	av->fid.fid = (struct fid){ FI_CLASS_AV, context, &av_fid_ops };
	av->fid.ops = &av_ops;
	xfi_domain_hold(av->domain);
	*fid = &av->fid;
	return 0;
}
