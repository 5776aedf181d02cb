// SPDX-License-Identifier: MIT
/* The entry point that libfabric looks for */
#include "provider.h"

static int getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		   const struct fi_info *hints, struct fi_info **info)
{
	if (!xfi_is_wanted(hints))
		return -FI_ENODATA;
	return xfi_getinfo(version, node, service, flags, hints, info);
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
	xfi_provider.fabric = xfi_fabric_open;
	xfi_provider.cleanup = cleanup;
	xfi_provider.version = FI_VERSION(major, minor);
	/* libfabric hides a provider from applications that ask for a newer API than this. */
	xfi_provider.fi_version = fi_version();
	fi_param_define(&xfi_provider, XFI_ALWAYS_OFFER, FI_PARAM_BOOL,
			"Answer callers that do not name the provider. An MPI library may then "
			"choose it for a job that spans nodes, and abort (default: no)");
	fi_param_define(&xfi_provider, XFI_IGNORE_COLLECTIVE, FI_PARAM_BOOL,
			"Answer hints that have FI_COLLECTIVE, with an offer that lacks it. "
			"For runtimes that fall back when fi_query_collective fails (default: no)");
	xfi_settings_define();
	return &xfi_provider;
}
