// SPDX-License-Identifier: MIT
/* The entry point that libfabric looks for */
#include "provider.h"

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

	xfi_provider.getinfo = xfi_getinfo;
	xfi_provider.fabric = xfi_fabric_open;
	xfi_provider.cleanup = cleanup;
	xfi_provider.version = FI_VERSION(major, minor);
	/* libfabric hides a provider from applications that ask for a newer API than this. */
	xfi_provider.fi_version = fi_version();
	fi_param_define(&xfi_provider, XFI_IGNORE_COLLECTIVE, FI_PARAM_BOOL,
			"Answer hints that have FI_COLLECTIVE, with an offer that lacks it. "
			"For runtimes that fall back when fi_query_collective fails (default: no)");
	return &xfi_provider;
}
