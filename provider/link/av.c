// SPDX-License-Identifier: MIT
/*
 * Linked address vectors, which decide each peer's route. The network's half is a table of every
 * peer. The local half has those that it can reach, at the same indices.
 */
#include <limits.h>
#include <stdio.h>

#include "link/link.h"

static struct xfi_link_av *av_of(struct fid_av *fid)
{
	return container_of(fid, struct xfi_link_av, fid);
}

static struct xfi_routes *new_routes(size_t count)
{
	struct xfi_routes *routes = NULL;

	if (count <= UINT32_MAX)
		routes = calloc(1, sizeof(*routes) + count * sizeof(routes->at[0]));
	if (routes)
		routes->count = count;
	return routes;
}

static struct xfi_route *make_route(struct xfi_link_av *av, fi_addr_t peer)
{
	struct xfi_routes *old = atomic_load(&av->routes), *routes;

	if (peer < old->count)
		return &old->at[peer];
	routes = new_routes(peer < 2 * old->count ? 2 * old->count : peer + 64);
	if (!routes)
		return NULL;
	memcpy(routes->at, old->at, old->count * sizeof(old->at[0]));
	routes->outgrown = old;
	atomic_store(&av->routes, routes);
	return &routes->at[peer];
}

static bool can_reach(const struct xfi_link_av *av, const struct xfi_link_header *header)
{
	const char *reason = "its protocol version differs";
	uint64_t permit;

	if (!av->local || !header->local.segment || header->local.node != av->domain->node)
		return false;
	if (header->protocol == XFI_PROTOCOL_VERSION) {
		int ret = xrma_get(header->local.segment, XRMA_GET_WRITE, &permit, NULL);

		if (!ret) {
			xrma_release(permit);
			return true;
		}
		reason = xrma_strerror(ret);
	}
	XFI_INFO(FI_LOG_AV, "a peer on this node goes by the network: %s\n", reason);
	return false;
}

static void clear_route(struct xfi_link_av *av, struct xfi_route *route, fi_addr_t peer)
{
	if (atomic_exchange(&route->local, 0))
		fi_av_remove(av->local, &peer, 1, 0);
	atomic_store(&route->gone, false);
	route->insertions = 0;
}

/* The network may give an index twice: for the same peer, or for its successor on the same port. */
static int set_route(struct xfi_link_av *av, fi_addr_t peer, const struct xfi_link_header *header)
{
	struct xfi_route *route = make_route(av, peer);
	/* rxm does atomics with the target's CPU, as we do. A card's may not be atomic with those. */
	unsigned char kinds = XFI_LINK_RMA |
			      (av->domain->fabric->provider.is_rxm ? XFI_LINK_ATOMIC : 0);
	uint32_t insertions;

	if (!route)
		return FI_ENOMEM;
	insertions = route->insertions;
	atomic_store(&route->gone, false);
	if (!insertions || memcmp(&route->header, header, sizeof(*header)) != 0) {
		clear_route(av, route, peer);
		route->header = *header;
		if (can_reach(av, header) &&
		    fi_av_insert(av->local, &header->local, 1, &peer, XFI_AV_AT, NULL) == 1)
			atomic_store(&route->local, kinds);
	}
	route->insertions = insertions + 1;
	return 0;
}

/* Takes the result of an insertion in the network's half. Gives 0 or a positive error. */
static int finish_insertion(struct xfi_link_av *av, int inserted,
			    const struct xfi_link_header *header, fi_addr_t *peer)
{
	int error = inserted < 0 ? -inserted : FI_EINVAL;

	if (inserted == 1) {
		pthread_mutex_lock(&av->lock);
		error = set_route(av, *peer, header);
		pthread_mutex_unlock(&av->lock);
		if (error)
			fi_av_remove(av->network, peer, 1, 0);
	}
	if (error)
		*peer = FI_ADDR_NOTAVAIL;
	return error;
}

/* Moves `next` past the address. Its header gives its size, so a bad one hides all that follow. */
static int insert_next(struct xfi_link_av *av, const char **next, fi_addr_t *peer)
{
	struct xfi_link_address address;

	*peer = FI_ADDR_NOTAVAIL;
	if (!xfi_link_address_read(&address, *next, SIZE_MAX) || !address.header.length) {
		XFI_WARN(FI_LOG_AV, "the address is not that of a linked xrma endpoint: "
				    "has its process got FI_XRMA_NETWORK too?\n");
		return FI_EINVAL;
	}
	*next += sizeof(address.header) + address.header.length;
	return finish_insertion(av, fi_av_insert(av->network, address.network, 1, peer, 0, NULL),
				&address.header, peer);
}

static int av_insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *peers,
		     uint64_t flags, void *context)
{
	int inserted = 0, *errors = flags & FI_SYNC_ERR ? context : NULL;
	const char *next = addresses;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return -FI_EBADFLAGS;
	if (count > INT_MAX || (count && !addresses) || (flags & FI_SYNC_ERR && !errors))
		return -FI_EINVAL;
	for (size_t i = 0; i < count; i++) {
		fi_addr_t peer;
		int error = insert_next(av_of(fid), &next, &peer);

		if (peers)
			peers[i] = peer;
		if (errors)
			errors[i] = error;
		inserted += !error;
	}
	return inserted;
}

/* A host and a port say nothing of a local half, so such a peer goes by the network. */
static int av_insertsvc(struct fid_av *fid, const char *node, const char *service,
			fi_addr_t *result, uint64_t flags, void *context)
{
	const struct xfi_link_header header = { .mark = XFI_LINK_MARK };
	fi_addr_t peer = FI_ADDR_NOTAVAIL;
	int ret = fi_av_insertsvc(av_of(fid)->network, node, service, &peer, flags, context);

	if (ret == 1 && finish_insertion(av_of(fid), ret, &header, &peer))
		ret = -FI_ENOMEM;
	if (result)
		*result = peer;
	return ret;
}

static int remove_one(struct xfi_link_av *av, fi_addr_t peer)
{
	struct xfi_route *route = xfi_link_route(av, peer);
	int ret = route && route->insertions ? fi_av_remove(av->network, &peer, 1, 0) : -FI_EINVAL;

	if (!ret && !--route->insertions)
		clear_route(av, route, peer);
	return ret;
}

static int av_remove(struct fid_av *fid, fi_addr_t *peers, size_t count, uint64_t flags)
{
	struct xfi_link_av *av = av_of(fid);
	int ret = flags ? -FI_EBADFLAGS : 0;

	pthread_mutex_lock(&av->lock);
	for (size_t i = 0; i < count && !ret; i++)
		ret = remove_one(av, peers[i]);
	pthread_mutex_unlock(&av->lock);
	return ret;
}

static int av_lookup(struct fid_av *fid, fi_addr_t peer, void *to, size_t *size)
{
	struct xfi_link_av *av = av_of(fid);
	struct xfi_link_address address;
	size_t length = UINT8_MAX;
	struct xfi_route *route;
	int ret = -FI_EINVAL;

	pthread_mutex_lock(&av->lock);
	route = xfi_link_route(av, peer);
	if (route && route->insertions) {
		address.header = route->header;
		ret = fi_av_lookup(av->network, peer, address.network, &length);
	}
	pthread_mutex_unlock(&av->lock);
	if (ret)
		return ret;
	address.header.length = xfi_min(length, UINT8_MAX);
	xfi_link_address_write(&address, to, size);
	return 0;
}

static const char *av_straddr(struct fid_av *fid, const void *from, char *buffer, size_t *size)
{
	char local[XFI_LINK_NAME_MAX], network[2 * UINT8_MAX] = "";
	size_t length = sizeof(network);
	struct xfi_link_address address;

	if (xfi_link_address_read(&address, from, SIZE_MAX) && address.header.length)
		fi_av_straddr(av_of(fid)->network, address.network, network, &length);
	xfi_name_print(&address.header.local, local, sizeof(local));
	*size = 1 + snprintf(buffer, buffer ? *size : 0, "%s+%s", local, network);
	return buffer;
}

/* For good. Those that were done locally are over, so the peer's atomics stay in order. */
void xfi_link_av_divert_atomics(struct xfi_link_av *av, fi_addr_t peer)
{
	XFI_INFO(FI_LOG_EP_DATA, "atomics to a peer on this node now go by the network\n");
	pthread_mutex_lock(&av->lock);
	atomic_fetch_and(&xfi_link_route(av, peer)->local, ~XFI_LINK_ATOMIC);
	pthread_mutex_unlock(&av->lock);
}

static void destroy(struct xfi_link_av *av)
{
	struct xfi_routes *routes = atomic_load(&av->routes);

	while (routes) {
		struct xfi_routes *outgrown = routes->outgrown;

		free(routes);
		routes = outgrown;
	}
	if (av->local)
		fi_close(&av->local->fid);
	pthread_mutex_destroy(&av->lock);
	free(av);
}

static int av_close(struct fid *fid)
{
	struct xfi_link_av *av = container_of(fid, struct xfi_link_av, fid.fid);
	int ret = fi_close(&av->network->fid);

	if (!ret)
		destroy(av);
	return ret;
}

static struct fi_ops av_fid_ops = XFI_FID_OPS(av_close, xfi_no_bind, xfi_no_control);

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = av_insert,
	.insertsvc = av_insertsvc,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.insertsym = xfi_no_insertsym,
};

int xfi_link_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		     void *context)
{
	struct fi_av_attr table = { .type = FI_AV_TABLE };
	struct xfi_link_av *av;
	int ret = 0;

	if (!attr || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	if (attr->name || attr->rx_ctx_bits || attr->flags & ~FI_SYMMETRIC) {
		XFI_INFO(FI_LOG_AV, "names, receive contexts and events are not supported\n");
		return -FI_ENOSYS;
	}
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	pthread_mutex_init(&av->lock, NULL);
	av->domain = xfi_link_domain_of(domain);
	av->routes = new_routes(0);
	if (av->domain->local)
		ret = fi_av_open(av->domain->local, &table, &av->local, NULL);
	table.count = attr->count;
	table.ep_per_node = attr->ep_per_node;
	if (!ret)
		ret = av->routes ? fi_av_open(av->domain->network, &table, &av->network, context) :
				   -FI_ENOMEM;
	if (ret) {
		destroy(av);
		return ret;
	}
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid = (struct fid_av){ .fid = { FI_CLASS_AV, context, &av_fid_ops }, .ops = &av_ops };
	*fid = &av->fid;
	return 0;
}
