// SPDX-License-Identifier: MIT
/*
 * Whether a caller of fi_getinfo() wants this provider. MPI libraries know a node-local provider
 * only by the name "shm", and would pick this one for a job that spans nodes.
 */
#include <strings.h>

#include "provider.h"

/* Open MPI has three names for its list of providers, and does not put it in the hints. */
static const char *const variables[] = {
	"OMPI_MCA_opal_common_ofi_provider_include",
	"OMPI_MCA_btl_ofi_provider_include",
	"OMPI_MCA_mtl_ofi_provider_include",
};

/* A leading ^ makes it a list of the providers to leave out. */
static bool names_us(const char *list)
{
	if (!list || *list == '^')
		return false;
	while (*list) {
		size_t length = strcspn(list, ",; ");

		if (length == strlen(XFI_NAME) && strncasecmp(list, XFI_NAME, length) == 0)
			return true;
		list += length + (list[length] != '\0');
	}
	return false;
}

bool xfi_asks_for_one_node(const struct fi_info *hints)
{
	uint64_t caps;

	if (!hints)
		return false;
	caps = hints->caps | (hints->domain_attr ? hints->domain_attr->caps : 0);
	return (caps & (FI_LOCAL_COMM | FI_REMOTE_COMM)) == FI_LOCAL_COMM;
}

bool xfi_is_wanted(const struct fi_info *hints)
{
	char *filter = NULL;
	int always = 0;

	fi_param_get_str(NULL, "provider", &filter);
	if (names_us(filter) || xfi_asks_for_one_node(hints) ||
	    (hints && hints->fabric_attr && names_us(hints->fabric_attr->prov_name)))
		return true;
	for (size_t i = 0; i < count_of(variables); i++)
		if (names_us(getenv(variables[i])))
			return true;
	fi_param_get_bool(&xfi_provider, XFI_ALWAYS_OFFER, &always);
	if (!always)
		XFI_INFO(FI_LOG_CORE, "not asked for: FI_PROVIDER=xrma names the provider, and "
				      "FI_XRMA_ALWAYS_OFFER=1 offers it to every caller\n");
	return always;
}
