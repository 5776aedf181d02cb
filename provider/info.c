// SPDX-License-Identifier: MIT
/* fi_getinfo: what the provider offers, and whether that meets an application's hints */
#include <inttypes.h>
#include <limits.h>

#include "provider.h"

#define KIND_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define MESSAGE_DIRECTIONS (FI_SEND | FI_RECV)
#define RMA_DIRECTIONS (FI_READ | FI_WRITE | XFI_REMOTE_RIGHTS)
#define TX_CAPS (KIND_CAPS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE)
#define RX_CAPS                                                                                   \
	(KIND_CAPS | FI_RECV | XFI_REMOTE_RIGHTS | FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE | \
	 FI_RMA_EVENT)
#define ALL_CAPS (TX_CAPS | RX_CAPS | FI_LOCAL_COMM)

/* RMA is over when its call returns. Only a send can be overtaken, and not by another send. */
#define ORDERS                                                                                     \
	(FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_SAR | FI_ORDER_SAW | \
	 FI_ORDER_SAS | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR |                   \
	 FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR |      \
	 FI_ORDER_ATOMIC_WAW)

#define PROTOCOL (XFI_PROV_SPECIFIC | 0x78726d)
#define MAX_ENDPOINTS 256
#define MAX_POSTED_RECEIVES (1 << 20)
#define EVERY_TAG_BIT_FREE 0xaaaaaaaaaaaaaaaaULL

static const struct fi_tx_attr tx_offer = {
	.caps = TX_CAPS,
	.msg_order = ORDERS,
	.inject_size = XFI_INJECT_SIZE,
	.size = XFI_TX_SIZE,
	.iov_limit = XFI_IOV_LIMIT,
	.rma_iov_limit = XFI_IOV_LIMIT,
};

static const struct fi_rx_attr rx_offer = {
	.caps = RX_CAPS,
	.msg_order = ORDERS,
	.size = XFI_POSTED_RECEIVES,
	.iov_limit = XFI_IOV_LIMIT,
};

static const struct fi_ep_attr ep_offer = {
	.type = FI_EP_RDM,
	.protocol = PROTOCOL,
	.protocol_version = XFI_PROTOCOL_VERSION,
	.max_msg_size = SSIZE_MAX,
	.max_order_raw_size = SSIZE_MAX,
	.max_order_war_size = SSIZE_MAX,
	.max_order_waw_size = SSIZE_MAX,
	.mem_tag_format = EVERY_TAG_BIT_FREE,
	.tx_ctx_cnt = 1,
	.rx_ctx_cnt = 1,
};

static const struct fi_domain_attr domain_offer = {
	.threading = FI_THREAD_SAFE,
	.control_progress = FI_PROGRESS_AUTO,
	.data_progress = FI_PROGRESS_MANUAL,
	.resource_mgmt = FI_RM_ENABLED,
	.av_type = FI_AV_UNSPEC,
	.mr_key_size = sizeof(uint64_t),
	.cq_data_size = sizeof(uint64_t),
	.cq_cnt = XFI_COUNTERS,
	.ep_cnt = MAX_ENDPOINTS,
	.tx_ctx_cnt = MAX_ENDPOINTS,
	.rx_ctx_cnt = MAX_ENDPOINTS,
	.max_ep_tx_ctx = 1,
	.max_ep_rx_ctx = 1,
	.max_ep_stx_ctx = MAX_ENDPOINTS,
	.cntr_cnt = XFI_COUNTERS,
	.mr_iov_limit = XFI_IOV_LIMIT,
	.caps = FI_LOCAL_COMM,
	.mr_cnt = XFI_REGIONS,
};

static bool at_most(const char *field, uint64_t wanted, uint64_t limit)
{
	if (wanted > limit)
		XFI_INFO(FI_LOG_CORE, "%s is %" PRIu64 ", and the limit is %" PRIu64 "\n", field,
			 wanted, limit);
	return wanted <= limit;
}

static bool among(const char *field, uint64_t wanted, uint64_t offered, enum fi_type type)
{
	uint64_t missing = wanted & ~offered;
	char names[256];

	if (missing)
		XFI_INFO(FI_LOG_CORE, "%s has unsupported bits %#" PRIx64 ": %s\n", field, missing,
			 fi_tostr_r(names, sizeof(names), &missing, type));
	return !missing;
}

static bool require(bool condition, const char *reason)
{
	if (!condition)
		XFI_INFO(FI_LOG_CORE, "%s\n", reason);
	return condition;
}

static bool is_our_name(const char *name)
{
	return !name || strcmp(name, XFI_NAME) == 0;
}

#define WITHIN_OFFER(part, field) at_most(#part "_attr->" #field, attr->field, part##_offer.field)

static bool tx_supported(const struct fi_tx_attr *attr)
{
	return among("tx_attr->caps", attr->caps, ALL_CAPS, FI_TYPE_CAPS) &&
	       among("tx_attr->op_flags", attr->op_flags, XFI_TX_OP_FLAGS, FI_TYPE_OP_FLAGS) &&
	       among("tx_attr->msg_order", attr->msg_order, ORDERS, FI_TYPE_MSG_ORDER) &&
	       require(!attr->comp_order, "tx_attr->comp_order: completions are not ordered") &&
	       WITHIN_OFFER(tx, inject_size) && WITHIN_OFFER(tx, size) &&
	       WITHIN_OFFER(tx, iov_limit) && WITHIN_OFFER(tx, rma_iov_limit);
}

static bool rx_supported(const struct fi_rx_attr *attr)
{
	return among("rx_attr->caps", attr->caps, ALL_CAPS, FI_TYPE_CAPS) &&
	       among("rx_attr->op_flags", attr->op_flags, XFI_RX_OP_FLAGS, FI_TYPE_OP_FLAGS) &&
	       among("rx_attr->msg_order", attr->msg_order, ORDERS, FI_TYPE_MSG_ORDER) &&
	       require(!attr->comp_order, "rx_attr->comp_order: completions are not ordered") &&
	       at_most("rx_attr->size", attr->size, MAX_POSTED_RECEIVES) &&
	       WITHIN_OFFER(rx, iov_limit);
}

static bool ep_supported(const struct fi_ep_attr *attr)
{
	/* Any other type would also invite rxm and rxd to layer themselves over the provider. */
	return require(attr->type == FI_EP_UNSPEC || attr->type == FI_EP_RDM,
		       "ep_attr->type: only FI_EP_RDM is supported") &&
	       require(attr->protocol == FI_PROTO_UNSPEC || attr->protocol == PROTOCOL,
		       "ep_attr->protocol is another provider's") &&
	       WITHIN_OFFER(ep, protocol_version) && WITHIN_OFFER(ep, max_msg_size) &&
	       WITHIN_OFFER(ep, max_order_raw_size) && WITHIN_OFFER(ep, max_order_war_size) &&
	       WITHIN_OFFER(ep, max_order_waw_size) &&
	       (attr->tx_ctx_cnt == FI_SHARED_CONTEXT || WITHIN_OFFER(ep, tx_ctx_cnt)) &&
	       WITHIN_OFFER(ep, rx_ctx_cnt) && WITHIN_OFFER(ep, auth_key_size);
}

static bool mr_mode_supported(int mode)
{
	int whole_modes = XFI_MR_BASIC | XFI_MR_SCALABLE;

	return require(!(mode & whole_modes) || !(mode & ~(whole_modes | FI_MR_LOCAL)),
		       "domain_attr->mr_mode mixes FI_MR_BASIC or FI_MR_SCALABLE with mode bits");
}

static bool domain_supported(const struct fi_domain_attr *attr)
{
	return require(is_our_name(attr->name), "domain_attr->name is not " XFI_NAME) &&
	       at_most("domain_attr->threading", attr->threading, FI_THREAD_ENDPOINT) &&
	       at_most("domain_attr->control_progress", attr->control_progress,
		       XFI_PROGRESS_CONTROL_UNIFIED) &&
	       at_most("domain_attr->data_progress", attr->data_progress,
		       XFI_PROGRESS_CONTROL_UNIFIED) &&
	       at_most("domain_attr->resource_mgmt", attr->resource_mgmt, FI_RM_ENABLED) &&
	       at_most("domain_attr->av_type", attr->av_type, FI_AV_TABLE) &&
	       mr_mode_supported(attr->mr_mode) &&
	       among("domain_attr->caps", attr->caps, domain_offer.caps, FI_TYPE_CAPS) &&
	       WITHIN_OFFER(domain, mr_key_size) && WITHIN_OFFER(domain, cq_data_size) &&
	       WITHIN_OFFER(domain, cq_cnt) && WITHIN_OFFER(domain, ep_cnt) &&
	       WITHIN_OFFER(domain, tx_ctx_cnt) && WITHIN_OFFER(domain, rx_ctx_cnt) &&
	       WITHIN_OFFER(domain, max_ep_tx_ctx) && WITHIN_OFFER(domain, max_ep_rx_ctx) &&
	       WITHIN_OFFER(domain, max_ep_stx_ctx) && WITHIN_OFFER(domain, max_ep_srx_ctx) &&
	       WITHIN_OFFER(domain, cntr_cnt) && WITHIN_OFFER(domain, mr_iov_limit) &&
	       WITHIN_OFFER(domain, auth_key_size) && WITHIN_OFFER(domain, mr_cnt);
}

static bool source_supported(const struct fi_info *info)
{
	struct xfi_name name;

	if (!require(info->src_addrlen == sizeof(name), "src_addr is not an xrma address"))
		return false;
	memcpy(&name, info->src_addr, sizeof(name));
	return require(!name.segment || name.inbox == XFI_SERVICE,
		       "src_addr: an endpoint can choose its service, but not its address");
}

/* Logs the first thing that cannot be had. */
bool xfi_info_supported(const struct fi_info *info)
{
	return among("caps", info->caps, ALL_CAPS, FI_TYPE_CAPS) &&
	       require(info->addr_format == FI_FORMAT_UNSPEC,
		       "addr_format: only FI_FORMAT_UNSPEC is supported") &&
	       (!info->src_addr || source_supported(info)) &&
	       require(!info->dest_addr || info->dest_addrlen == sizeof(struct xfi_name),
		       "dest_addr is not an xrma address") &&
	       require(!info->fabric_attr || is_our_name(info->fabric_attr->name),
		       "fabric_attr->name is not " XFI_NAME) &&
	       (!info->ep_attr || ep_supported(info->ep_attr)) &&
	       (!info->domain_attr || domain_supported(info->domain_attr)) &&
	       (!info->tx_attr || tx_supported(info->tx_attr)) &&
	       (!info->rx_attr || rx_supported(info->rx_attr));
}

/* Adds the capabilities that leaving others out implies. */
uint64_t xfi_complete_caps(uint64_t caps)
{
	if (!(caps & KIND_CAPS))
		caps |= KIND_CAPS;
	if (caps & (FI_MSG | FI_TAGGED) && !(caps & MESSAGE_DIRECTIONS))
		caps |= MESSAGE_DIRECTIONS;
	if (caps & (FI_RMA | FI_ATOMIC) && !(caps & RMA_DIRECTIONS))
		caps |= RMA_DIRECTIONS;
	return caps | FI_LOCAL_COMM;
}

/*
 * No mode is needed. But programs rely on getting those that choose how regions are named, and
 * some know the three bits that replaced FI_MR_BASIC only as a set.
 */
static int choose_mr_mode(uint32_t version, int offered)
{
	const int naming = FI_MR_VIRT_ADDR | FI_MR_PROV_KEY, basic = naming | FI_MR_ALLOCATED;

	if (offered & XFI_MR_BASIC)
		return XFI_MR_BASIC;
	if (offered & XFI_MR_SCALABLE || FI_VERSION_LT(version, FI_VERSION(1, 5)))
		return XFI_MR_SCALABLE;
	return (offered & basic) == basic ? basic : offered & naming;
}

#define ADOPT(part, field)                                      \
	do {                                                    \
		if (hints->part && hints->part->field)          \
			info->part->field = hints->part->field; \
	} while (0)

static void adopt_hints(struct fi_info *info, const struct fi_info *hints)
{
	if (hints->caps)
		info->caps = xfi_complete_caps(hints->caps);
	info->tx_attr->caps = info->caps & TX_CAPS;
	info->rx_attr->caps = info->caps & RX_CAPS;
	ADOPT(tx_attr, op_flags);
	ADOPT(rx_attr, op_flags);
	ADOPT(rx_attr, size);
	ADOPT(ep_attr, mem_tag_format);
	ADOPT(ep_attr, tx_ctx_cnt);
	ADOPT(domain_attr, threading);
	ADOPT(domain_attr, control_progress);
	ADOPT(domain_attr, data_progress);
	/* libfabric 2 has one field for both kinds of progress, where data_progress was. */
	if (info->domain_attr->data_progress == XFI_PROGRESS_CONTROL_UNIFIED)
		info->domain_attr->control_progress = XFI_PROGRESS_CONTROL_UNIFIED;
	ADOPT(domain_attr, resource_mgmt);
	ADOPT(domain_attr, av_type);
	ADOPT(domain_attr, domain);
	ADOPT(fabric_attr, fabric);
}

/* A source that is not given is any endpoint of this node. Such a destination has node 0. */
struct addresses {
	struct xfi_name source, destination;
};

static bool find_addresses(uint64_t this_node, const char *node, const char *service,
			   uint64_t flags, const struct fi_info *hints, struct addresses *found)
{
	struct xfi_name *named = flags & FI_SOURCE ? &found->source : &found->destination;

	*found = (struct addresses){ .source.node = this_node };
	if (hints && hints->src_addr)
		memcpy(&found->source, hints->src_addr, sizeof(found->source));
	if (hints && hints->dest_addr)
		memcpy(&found->destination, hints->dest_addr, sizeof(found->destination));
	if ((node || service) && !xfi_name_make(this_node, node, service, flags, named))
		return false;
	return source_supported(&(struct fi_info){ .src_addr = &found->source,
						   .src_addrlen = sizeof(found->source) }) &&
	       require(found->source.node == this_node &&
			       (!found->destination.node || found->destination.node == this_node),
		       "an address is on another node");
}

static bool offer_address(const struct xfi_name *name, void **address, size_t *length)
{
	if (!name->node)
		return true;
	*length = sizeof(*name);
	*address = malloc(sizeof(*name));
	if (*address)
		memcpy(*address, name, sizeof(*name));
	return *address;
}

/* Zero would tell applications that counters cannot count. */
static void offer_counter_range(struct fi_domain_attr *attr)
{
	const struct xfi_domain_attr_end_2_5 end = { .max_cntr_value = UINT64_MAX,
						     .max_err_cntr_value = UINT64_MAX };

	if (FI_VERSION_GE(fi_version(), FI_VERSION(2, 5)))
		memcpy((char *)attr + offsetof(struct fi_domain_attr, tclass), &end, sizeof(end));
}

/*
 * The structs may have grown since the headers that this was built with, so libfabric allocates
 * them.
 */
static struct fi_info *make_offer(const struct addresses *addresses)
{
	struct fi_info *info = fi_allocinfo();

	if (!info)
		return NULL;
	info->caps = ALL_CAPS;
	*info->tx_attr = tx_offer;
	*info->rx_attr = rx_offer;
	*info->ep_attr = ep_offer;
	*info->domain_attr = domain_offer;
	offer_counter_range(info->domain_attr);
	info->domain_attr->name = strdup(XFI_NAME);
	info->fabric_attr->name = strdup(XFI_NAME);
	if (!info->domain_attr->name || !info->fabric_attr->name ||
	    !offer_address(&addresses->source, &info->src_addr, &info->src_addrlen) ||
	    !offer_address(&addresses->destination, &info->dest_addr, &info->dest_addrlen)) {
		fi_freeinfo(info);
		return NULL;
	}
	return info;
}

/* Whether or not the module is there */
struct fi_info *xfi_fullest_offer(void)
{
	return make_offer(&(struct addresses){ 0 });
}

int xfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		const struct fi_info *hints, struct fi_info **info)
{
	struct addresses addresses;
	struct xrma_ioc_query module;
	int ret;

	if (hints && !xfi_info_supported(hints))
		return -FI_ENODATA;
	ret = xrma_query(&module, sizeof(module));
	if (ret) {
		XFI_INFO(FI_LOG_CORE, "%s\n", xrma_strerror(ret));
		return -FI_ENODATA;
	}
	if (!find_addresses(module.out_node_id, node, service, flags, hints, &addresses))
		return -FI_ENODATA;

	*info = make_offer(&addresses);
	if (!*info)
		return -FI_ENOMEM;
	if (hints)
		adopt_hints(*info, hints);
	(*info)->domain_attr->mr_mode = choose_mr_mode(
		version, hints && hints->domain_attr ? hints->domain_attr->mr_mode : 0);
	return 0;
}
