// SPDX-License-Identifier: MIT
/* The entry point that libfabric looks for */
#include "provider.h"
#include "link/link.h"

/* Some runtimes always hint it, and then do without if fi_query_collective() fails. */
static const struct fi_info *without_collective(const struct fi_info *hints, struct fi_info *copy)
{
	int ignore = 0;

	if (!hints || !(hints->caps & FI_COLLECTIVE))
		return hints;
	fi_param_get_bool(&xfi_provider, XFI_IGNORE_COLLECTIVE, &ignore);
	if (!ignore) {
		XFI_INFO(FI_LOG_CORE, "FI_XRMA_IGNORE_COLLECTIVE=1 would ignore FI_COLLECTIVE\n");
		return hints;
	}
	*copy = *hints;
	copy->caps &= ~FI_COLLECTIVE;
	return copy;
}

static int getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		   const struct fi_info *hints, struct fi_info **info)
{
	char network[XFI_LINK_NAME_MAX];
	struct fi_info copy, *local;
	int ret;

	if (xfi_relaying())
		return xfi_relay_getinfo(version, node, service, flags, hints, info);
	if (!xfi_is_wanted(hints))
		return -FI_ENODATA;
	hints = without_collective(hints, &copy);
	if (xfi_asks_for_one_node(hints) || !xfi_link_setting(network))
		return xfi_getinfo(version, node, service, flags, hints, info);
	local = xfi_fullest_offer();
	if (!local)
		return -FI_ENOMEM;
	ret = xfi_link_getinfo(version, node, service, flags, hints, network, local, info);
	fi_freeinfo(local);
	return ret;
}

static int open_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct fid_fabric *local;
	int ret;

	if (xfi_relaying())
		return xfi_relay_fabric_open(attr, fid, context);
	if (!xfi_link_is_fabric(attr->name))
		return xfi_fabric_open(attr, fid, context);
	ret = xfi_fabric_open(&(struct fi_fabric_attr){ .api_version = attr->api_version }, &local,
			      NULL);
	if (ret)
		return ret;
	ret = xfi_link_fabric_open(attr, local, fid, context);
	if (ret)
		fi_close(&local->fid);
	return ret;
}

static void cleanup(void)
{
	/* All state belongs to objects, which the application closes. */
}

struct fi_provider *fi_prov_ini(void);

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void)
{
	char *rest;
	uint32_t major = strtoul(xrma_version(), &rest, 10);
	uint32_t minor = *rest ? strtoul(rest + 1, NULL, 10) : 0;

	xfi_provider.getinfo = getinfo;
	xfi_provider.fabric = open_fabric;
	xfi_provider.cleanup = cleanup;
	xfi_provider.version = FI_VERSION(major, minor);
	/* libfabric hides a provider from applications that ask for a newer API than this. */
	xfi_provider.fi_version = fi_version();
	fi_param_define(&xfi_provider, XFI_NETWORK, FI_PARAM_STRING,
			"The provider that reaches other nodes, such as tcp;ofi_rxm or verbs "
			"(default: none, and only this node is reached)");
	fi_param_define(&xfi_provider, XFI_ALWAYS_OFFER, FI_PARAM_BOOL,
			"Answer callers that do not name the provider. An MPI library may then "
			"choose it for a job that spans nodes, and abort (default: no)");
	fi_param_define(&xfi_provider, XFI_IGNORE_COLLECTIVE, FI_PARAM_BOOL,
			"Answer hints that have FI_COLLECTIVE, with an offer that lacks it. "
			"For runtimes that fall back when fi_query_collective fails (default: no)");
	xfi_settings_define();
	return &xfi_provider;
}
