// SPDX-License-Identifier: MIT
/*
 * The network's provider: its name, and its view of a linked fi_info.
 *
 * A linked offer holds all that it takes to get the network's back. Its fabric is named
 * PROVIDER:FABRIC, and its source address has the network's format in its header.
 */
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "link/link.h"

/* The value of FI_XRMA_NETWORK, fit for a log. Gives false if it is unset or blank. */
bool xfi_link_setting(char name[XFI_LINK_NAME_MAX])
{
	char *value = NULL;
	size_t length = 0;

	fi_param_get_str(&xfi_provider, XFI_NETWORK, &value);
	/* No provider has spaces or quotes in its name, but files of settings leave them in. */
	for (; value && *value && length < XFI_LINK_NAME_MAX - 1; value++) {
		unsigned char letter = *value;

		if (!isspace(letter) && letter != '"' && letter != '\'')
			name[length++] = (char)(letter < 0x7f && isprint(letter) ? tolower(letter) :
										   '?');
	}
	name[length] = '\0';
	return length;
}

/* See mr.c. */
unsigned int xfi_network_key_shift(const char *provider)
{
	return strcasestr(provider, "verbs") ? 32 : 0;
}

/* `name` is `length` bytes. Gives false if no provider can have it. */
static bool describe(struct xfi_network *network, const char *name, size_t length)
{
	const char *layers;
	char *filter = NULL;

	if (!length || length >= sizeof(network->name))
		return false;
	*network = (struct xfi_network){ 0 };
	memcpy(network->name, name, length);
	layers = strchrnul(network->name, ';');
	memcpy(network->core, name, layers - network->name);
	network->is_rxm = strcasecmp(layers, ";ofi_rxm") == 0;

	fi_param_get_str(NULL, "provider", &filter);
	network->relayed = filter && *layers;
	(void)snprintf(network->alias, sizeof(network->alias), "%s%.*s",
		       network->relayed ? XFI_NAME ";^" : "", (int)length, name);
	return true;
}

/* Returns the network's own name for the fabric, or NULL if it is not a linked one. */
const char *xfi_network_of_fabric(struct xfi_network *network, const char *fabric_name)
{
	const char *colon = fabric_name ? strchr(fabric_name, ':') : NULL;

	if (!colon || !describe(network, fabric_name, colon - fabric_name))
		return NULL;
	return colon + 1;
}

int xfi_network_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
			const struct fi_info *hints, struct fi_info **info)
{
	return fi_getinfo(version, node, service, flags | XFI_GETINFO_HIDDEN, hints, info);
}

/* Leaves the network's part of a joined address. */
static bool unwrap(void **bytes, size_t *length, uint32_t *format)
{
	struct xfi_link_address address;

	if (!*bytes)
		return true;
	if (!xfi_link_address_read(&address, *bytes, *length)) {
		XFI_INFO(FI_LOG_CORE, "src_addr or dest_addr is not a linked address\n");
		return false;
	}
	*format = address.header.format;
	*length = address.header.length;
	memcpy(*bytes, address.network, *length);
	if (!*length) {
		free(*bytes);
		*bytes = NULL;
	}
	return true;
}

static bool name_fabric(struct fi_fabric_attr *attr, const char *provider)
{
	struct xfi_network network;
	const char *name = xfi_network_of_fabric(&network, attr->name);

	if (name)
		memmove(attr->name, name, strlen(name) + 1);
	attr->fabric = NULL;
	attr->prov_version = 0;
	free(attr->prov_name);
	attr->prov_name = strdup(provider);
	return attr->prov_name;
}

/* A copy of linked hints or of a linked offer, for that provider. NULL if there can be none. */
struct fi_info *xfi_network_info(const struct fi_info *info, const char *provider)
{
	struct fi_info *copy = fi_dupinfo(info);

	if (!copy)
		return NULL;
	if (!copy->fabric_attr) {
		/* Only libfabric knows the size of its structs. */
		struct fi_info *blank = fi_allocinfo();

		if (blank) {
			copy->fabric_attr = blank->fabric_attr;
			blank->fabric_attr = NULL;
		}
		fi_freeinfo(blank);
	}
	if (!copy->fabric_attr || !name_fabric(copy->fabric_attr, provider) ||
	    !unwrap(&copy->dest_addr, &copy->dest_addrlen, &copy->addr_format) ||
	    !unwrap(&copy->src_addr, &copy->src_addrlen, &copy->addr_format)) {
		fi_freeinfo(copy);
		return NULL;
	}
	/* A shared transmit context is only a name, which the network need not know. */
	if (copy->ep_attr && copy->ep_attr->tx_ctx_cnt == FI_SHARED_CONTEXT)
		copy->ep_attr->tx_ctx_cnt = 1;
	if (copy->domain_attr) {
		copy->domain_attr->max_ep_stx_ctx = 0;
		copy->domain_attr->domain = NULL;
		if (xfi_network_key_shift(provider))
			copy->domain_attr->mr_key_size = 0;
	}
	return copy;
}
