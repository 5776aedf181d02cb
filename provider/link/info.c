// SPDX-License-Identifier: MIT
/* fi_getinfo: the network's offers, cut down to what also holds on the local path */
#include <stdio.h>
#include <strings.h>

#include "link/link.h"

#define BOTH_SCOPES (FI_LOCAL_COMM | FI_REMOTE_COMM)
/* What a caller that asks for nothing is offered, if the network has it all */
#define USUAL_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_SOURCE)
/* The modes that the local path can ignore */
#define MODES (FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_ASYNC_IOV | XFI_LOCAL_MR)
#define MR_MODE_BITS                                                                           \
	(FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_MMU_NOTIFY | \
	 FI_MR_RMA_EVENT | FI_MR_ENDPOINT)
/* Between RMA and atomics, which may take different paths to one peer */
#define MIXED_ORDERS (FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW)

struct query {
	uint32_t version;
	const char *node, *service;
	uint64_t flags;
	const struct fi_info *hints; /* may be NULL */
	const char *network;
	const struct fi_info *local; /* the most that the local path offers */
	const struct fi_info *model; /* an offer of the one layering to use; NULL for the first */
};

/* A fence would have to hold back the local path until the network had finished. */
static uint64_t caps_of_both(const struct query *query)
{
	return (query->local->caps | BOTH_SCOPES) & ~FI_FENCE;
}

static bool holds(bool condition, const char *field)
{
	if (!condition)
		XFI_INFO(FI_LOG_CORE, "%s: the hint does not hold on both paths\n", field);
	return condition;
}

/* Of hints as libfabric's manual allows them: any part may be missing. */
#define HINT(part, field) (query->hints && query->hints->part ? query->hints->part->field : 0)

/* Each of these narrows a field of `offer`, and gives false if that misses the hint. */
#define CUT_SIZE(part, field)                                                         \
	(offer->part->field = xfi_min(offer->part->field, query->local->part->field), \
	 holds(HINT(part, field) <= query->local->part->field, #part "->" #field))
#define CUT_BITS(part, field, allowed)    \
	(offer->part->field &= (allowed), \
	 holds(!(HINT(part, field) & ~(allowed)), #part "->" #field))

static bool cut_orders(const struct query *query, struct fi_info *offer)
{
	uint64_t hinted = HINT(tx_attr, msg_order) | HINT(rx_attr, msg_order);
	uint64_t orders = query->local->tx_attr->msg_order;

	if (offer->caps & FI_ATOMIC)
		orders &= ~MIXED_ORDERS;
	/* These have a price (see atomic.c), so a caller that knows what it needs must ask. */
	if (query->hints && query->hints->caps)
		orders &= ~XFI_ATOMIC_ORDERS | hinted;
	return CUT_BITS(tx_attr, msg_order, orders) && CUT_BITS(rx_attr, msg_order, orders) &&
	       CUT_BITS(tx_attr, comp_order, 0ULL) && CUT_BITS(rx_attr, comp_order, 0ULL);
}

static bool cut_transfers(const struct query *query, struct fi_info *offer)
{
	offer->caps = (offer->caps | BOTH_SCOPES) & caps_of_both(query);
	return CUT_BITS(tx_attr, caps, caps_of_both(query)) &&
	       CUT_BITS(rx_attr, caps, caps_of_both(query)) &&
	       CUT_BITS(tx_attr, op_flags, XFI_TX_OP_FLAGS) && cut_orders(query, offer) &&
	       CUT_SIZE(tx_attr, inject_size) && CUT_SIZE(tx_attr, iov_limit) &&
	       CUT_SIZE(tx_attr, rma_iov_limit) && CUT_SIZE(ep_attr, max_msg_size) &&
	       CUT_SIZE(ep_attr, rx_ctx_cnt) && CUT_SIZE(ep_attr, auth_key_size) &&
	       (HINT(ep_attr, tx_ctx_cnt) == FI_SHARED_CONTEXT || CUT_SIZE(ep_attr, tx_ctx_cnt));
}

static bool cut_domain(const struct query *query, struct fi_info *offer)
{
	struct fi_domain_attr *attr = offer->domain_attr;

	attr->caps |= BOTH_SCOPES;
	attr->max_ep_stx_ctx = query->local->domain_attr->max_ep_stx_ctx;
	if (xfi_network_key_shift(offer->fabric_attr->prov_name))
		attr->mr_key_size = sizeof(uint64_t);
	return CUT_BITS(domain_attr, caps, BOTH_SCOPES) && CUT_SIZE(domain_attr, mr_key_size) &&
	       CUT_SIZE(domain_attr, cq_data_size) && CUT_SIZE(domain_attr, cq_cnt) &&
	       CUT_SIZE(domain_attr, ep_cnt) && CUT_SIZE(domain_attr, cntr_cnt) &&
	       CUT_SIZE(domain_attr, mr_cnt) && CUT_SIZE(domain_attr, mr_iov_limit) &&
	       CUT_SIZE(domain_attr, max_ep_tx_ctx) && CUT_SIZE(domain_attr, max_ep_rx_ctx) &&
	       CUT_SIZE(domain_attr, max_ep_srx_ctx) && CUT_SIZE(domain_attr, max_ep_stx_ctx) &&
	       CUT_SIZE(domain_attr, auth_key_size);
}

/* Messages to a neighbour go by the network too, so it must reach both. Neither bit means both. */
static bool is_suitable(const struct fi_info *offer)
{
	uint64_t scopes = offer->caps & BOTH_SCOPES;

	return (!scopes || scopes == BOTH_SCOPES) && offer->addr_format != FI_ADDR_STR &&
	       offer->src_addrlen <= UINT8_MAX && offer->dest_addrlen <= UINT8_MAX;
}

static bool wrap(void **bytes, size_t *length, uint32_t format)
{
	struct xfi_link_address address;
	void *joined;

	xfi_link_address_wrap(&address, format, *bytes ? *length : 0);
	if (*bytes)
		memcpy(address.network, *bytes, *length);
	*length = sizeof(address);
	joined = malloc(*length);
	xfi_link_address_write(&address, joined, length);
	free(*bytes);
	*bytes = joined;
	return joined;
}

/* The reverse of xfi_network_info() */
static bool make_ours(const struct query *query, struct fi_info *offer)
{
	struct fi_fabric_attr *fabric = offer->fabric_attr;
	char *name;

	if (!wrap(&offer->src_addr, &offer->src_addrlen, offer->addr_format) ||
	    (offer->dest_addr &&
	     !wrap(&offer->dest_addr, &offer->dest_addrlen, offer->addr_format)) ||
	    asprintf(&name, "%s:%s", fabric->prov_name, fabric->name) < 0)
		return false;
	offer->addr_format = FI_FORMAT_UNSPEC;
	free(fabric->name);
	fabric->name = name;
	free(fabric->prov_name);
	fabric->prov_name = NULL;
	fabric->fabric = HINT(fabric_attr, fabric);
	offer->domain_attr->domain = HINT(domain_attr, domain);
	if (HINT(ep_attr, tx_ctx_cnt) == FI_SHARED_CONTEXT)
		offer->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
	return true;
}

/* `caps` stands in for hints that have none. */
static struct fi_info *network_hints(const struct query *query, uint64_t caps)
{
	struct fi_info *hints = xfi_network_info(query->hints, query->network);

	if (!hints)
		return NULL;
	if (!hints->caps)
		hints->caps = caps;
	if (hints->caps)
		hints->caps |= BOTH_SCOPES;
	if (!query->hints) {
		hints->mode = MODES;
		hints->domain_attr->mr_mode = MR_MODE_BITS;
	}
	hints->mode &= MODES;
	if (hints->tx_attr)
		hints->tx_attr->mode &= MODES;
	if (hints->rx_attr)
		hints->rx_attr->mode &= MODES;
	if (hints->ep_attr)
		hints->ep_attr->type = FI_EP_RDM;
	if (hints->domain_attr)
		hints->domain_attr->mr_mode &= MR_MODE_BITS | XFI_MR_BASIC | XFI_MR_SCALABLE;
	return hints;
}

static bool is_same_provider(const struct fi_info *first, const struct fi_info *offer)
{
	struct xfi_network network;

	return !first || (xfi_network_of_fabric(&network, first->fabric_attr->name) &&
			  strcmp(network.name, offer->fabric_attr->prov_name) == 0);
}

static bool is_usable(const struct query *query, struct fi_info *offer)
{
	return offer->ep_attr->type == FI_EP_RDM && is_suitable(offer) &&
	       cut_transfers(query, offer) && cut_domain(query, offer);
}

static int find_offers(const struct query *query, uint64_t caps, struct fi_info **info)
{
	struct fi_info *hints = network_hints(query, caps), *offer, **end = info;
	int ret = -FI_ENODATA;

	if (hints)
		ret = xfi_network_getinfo(query->version, query->node, query->service, query->flags,
					  hints, &offer);
	fi_freeinfo(hints);
	if (ret)
		return ret;
	*info = NULL;
	while (offer) {
		struct fi_info *next = offer->next;

		offer->next = NULL;
		if (is_same_provider(query->model ? query->model : *info, offer) &&
		    is_usable(query, offer) && make_ours(query, offer)) {
			*end = offer;
			end = &offer->next;
		} else {
			fi_freeinfo(offer);
		}
		offer = next;
	}
	return *info ? 0 : -FI_ENODATA;
}

/* libfabric logs nothing by default, and the job is about to fail or to use another provider. */
static void complain(const char *network, const char *problem)
{
	static atomic_flag printed = ATOMIC_FLAG_INIT;

	XFI_WARN(FI_LOG_CORE, "FI_XRMA_NETWORK=%s: %s\n", network, problem);
	if (!fi_log_enabled(&xfi_provider, FI_LOG_WARN, FI_LOG_CORE) &&
	    !atomic_flag_test_and_set(&printed))
		(void)fprintf(stderr, "xrma: FI_XRMA_NETWORK=%s: %s\n", network, problem);
}

static int find_best_offers(const struct query *query, struct fi_info **info)
{
	int ret = find_offers(query, USUAL_CAPS, info);

	return ret && !(query->hints && query->hints->caps) ? find_offers(query, 0, info) : ret;
}

/*
 * "verbs" is offered under both rxm and rxd, which cannot talk to each other. So a query with no
 * hints chooses between them, and hints that do not suit the first never lead to the second.
 */
static int find_offers_of_one_layering(struct query *query, struct fi_info **info)
{
	const struct query anything = { .version = fi_version(),
					.network = query->network,
					.local = query->local };
	struct fi_info *model;
	int ret = find_best_offers(&anything, &model);

	/* Runtimes try several hints in turn, so only a network that none could use is an error. */
	if (ret) {
		complain(query->network,
			 "libfabric has no such provider here with reliable datagrams between "
			 "nodes; `fi_info -t FI_EP_RDM` lists those that it has");
		return -FI_ENODATA;
	}
	query->model = model;
	ret = find_best_offers(query, info);
	if (ret)
		XFI_WARN(FI_LOG_CORE, "FI_XRMA_NETWORK=%s has no offer that meets the hints\n",
			 query->network);
	fi_freeinfo(model);
	return ret ? -FI_ENODATA : 0;
}

int xfi_link_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		     const struct fi_info *hints, const char *network, const struct fi_info *local,
		     struct fi_info **info)
{
	struct query whole = { version, node, service, flags, hints, network, local, NULL };
	struct query *query = &whole;
	enum fi_ep_type type = HINT(ep_attr, type);
	uint64_t caps = hints ? hints->caps : 0;

	/* A utility provider that looks for a core asks too, and would go on asking for ever. */
	if (flags & XFI_CORE_PROV_ONLY ||
	    !holds(type == FI_EP_UNSPEC || type == FI_EP_RDM, "ep_attr->type") ||
	    !holds(!(caps & ~caps_of_both(query)), "caps") ||
	    !holds(!hints || hints->addr_format == FI_FORMAT_UNSPEC, "addr_format"))
		return -FI_ENODATA;
	if (strcasestr(network, XFI_NAME) || strpbrk(network, ",^")) {
		complain(network, "it must name one other provider, such as tcp;ofi_rxm");
		return -FI_ENODATA;
	}
	return find_offers_of_one_layering(query, info);
}
