// SPDX-License-Identifier: MIT
/*
 * Peers: connecting on first use, and cleaning up after those that go.
 *
 * A peer is referenced by its connection, by each fi_addr_t that has been used for it, by its entry
 * in our inbox, and by its unexpected messages. Pending operations and posted receives that name it
 * end with the connection.
 */
#include "transport/transport.h"

/* For any process's segment, whether or not it is a peer */
bool xfi_segment_is_gone(uint64_t segment)
{
	uint64_t permit;
	int ret = xrma_get(segment, 0, &permit, NULL);

	if (!ret)
		xrma_release(permit);
	return ret == -ENOENT;
}

void xfi_peer_disconnect(struct xfi_peer *peer)
{
	xfi_mappings_close(peer);
	attach_cache_forget(peer->ep->domain->cache, peer->name.segment);
	if (peer->permit)
		xrma_release(peer->permit);
	peer->permit = 0;
	peer->inbox = NULL;
	peer->shared = NULL;
	memset(peer->tables, 0, sizeof(peer->tables));
	peer->our_entry = NULL;
	peer->home = NULL;
	peer->last_message = NULL;
}

static int connect_peer(struct xfi_peer *peer)
{
	const struct xfi_inbox *seen;
	uint64_t shared_address;
	void *inbox, *shared;
	int ret;

	ret = xrma_get(peer->name.segment, XRMA_GET_WRITE, &peer->permit, NULL);
	if (!ret)
		ret = xfi_peer_attach(peer, peer->name.inbox, sizeof(*peer->inbox), &inbox);
	if (ret)
		return ret;
	seen = inbox;
	ret = seen->magic == XFI_MAGIC ? 0 : -EPROTO;
	shared_address = seen->shared_domain;
	if (!xfi_reached(peer->ep->domain, inbox))
		return -EIDRM;
	if (!ret)
		ret = xfi_peer_attach(peer, shared_address, sizeof(*peer->shared), &shared);
	if (ret)
		return ret;
	peer->inbox = inbox;
	peer->shared = shared;
	peer->tables[0] = peer->shared->first_table;
	peer->wake_socket = peer->shared->wake_socket;
	return 0;
}

static struct xfi_peer *make_peer(struct xfi_ep *ep, const struct xfi_name *name)
{
	struct xfi_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->ep = ep;
	peer->name = *name;
	peer->error = -FI_ECONNRESET;
	xfi_mappings_init(peer);
	TAILQ_INIT(&peer->backlog);
	TAILQ_INIT(&peer->unanswered);
	for (size_t kind = 0; kind < XFI_MESSAGE_KINDS; kind++) {
		TAILQ_INIT(&peer->queues[kind].posted);
		TAILQ_INIT(&peer->queues[kind].unexpected);
	}
	return peer;
}

/*
 * Gives a reference. An endpoint that cannot be reached makes a peer that is gone, so that the
 * operation completes in error. Only a shortage of our own is returned.
 */
int xfi_peer_get(struct xfi_ep *ep, const struct xfi_name *name, struct xfi_peer **result)
{
	struct xfi_peer *peer;
	int ret;

	LIST_FOREACH(peer, xfi_peer_bucket(ep, name->segment), link) {
		if (peer->name.segment == name->segment && peer->name.inbox == name->inbox) {
			peer->references++;
			*result = peer;
			return 0;
		}
	}
	peer = make_peer(ep, name);
	if (!peer)
		return -FI_ENOMEM;
	ret = connect_peer(peer);
	if (ret)
		xfi_peer_disconnect(peer);
	if (ret && ret != -ENOENT && ret != -EIDRM) {
		XFI_WARN(FI_LOG_EP_CTRL, "cannot connect to a peer: %s\n",
			 ret == -EPROTO ? "its protocol version differs" : xrma_strerror(ret));
		peer->error = -FI_ECONNREFUSED;
	}
	if (ret == -ENOMEM || ret == -ENOSPC) {
		free(peer);
		return ret;
	}
	peer->references = peer->inbox ? 2 : 1;
	LIST_INSERT_HEAD(xfi_peer_bucket(ep, name->segment), peer, link);
	*result = peer;
	return 0;
}

void xfi_peer_put(struct xfi_peer *peer)
{
	if (--peer->references)
		return;
	LIST_REMOVE(peer, link);
	free(peer);
}

static int make_room_for_addresses(struct xfi_ep *ep)
{
	size_t old = ep->by_address_count, count = ep->av->capacity;
	struct xfi_peer **peers = reallocarray(ep->by_address, count, sizeof(struct xfi_peer *));

	if (!peers)
		return -FI_ENOMEM;
	memset(peers + old, 0, (count - old) * sizeof(struct xfi_peer *));
	ep->by_address = peers;
	ep->by_address_count = count;
	return 0;
}

/* The peer at an address. The address holds the reference. */
int xfi_peer_resolve(struct xfi_ep *ep, fi_addr_t address, struct xfi_peer **peer)
{
	const struct xfi_name *name;
	int ret = 0;

	*peer = xfi_peer_known(ep, address);
	if (*peer)
		return 0;
	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	name = xfi_av_name(ep->av, address);
	if (!name) {
		XFI_WARN(FI_LOG_EP_DATA, "the address is not in the address vector\n");
		return -FI_EINVAL;
	}
	if (address >= ep->by_address_count)
		ret = make_room_for_addresses(ep);
	if (!ret)
		ret = xfi_peer_get(ep, name, peer);
	if (!ret)
		ep->by_address[address] = *peer;
	return ret;
}

void xfi_peers_forget_address(struct xfi_ep *ep, fi_addr_t address)
{
	struct xfi_peer *peer = xfi_peer_known(ep, address);

	if (!peer)
		return;
	ep->by_address[address] = NULL;
	xfi_peer_put(peer);
}

/* As a completion's source */
fi_addr_t xfi_peer_address(struct xfi_peer *peer)
{
	const struct xfi_av *av = peer->ep->av;

	if (peer->address_version != av->version) {
		peer->address = xfi_av_find(av, &peer->name);
		peer->address_version = av->version;
	}
	return peer->address;
}

void xfi_peers_close(struct xfi_ep *ep)
{
	struct xfi_peer *next;

	for (size_t i = 0; i < count_of(ep->by_segment); i++) {
		for (struct xfi_peer *peer = LIST_FIRST(&ep->by_segment[i]); peer; peer = next) {
			next = LIST_NEXT(peer, link);
			xfi_peer_disconnect(peer);
			free(peer);
		}
	}
	free(ep->by_address);
}
