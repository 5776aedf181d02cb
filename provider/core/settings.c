// SPDX-License-Identifier: MIT
/* The settings that govern a domain: libxrma's, and the bound on unexpected messages */
#include <stdio.h>

#include "core/objects.h"
#include "md/quantity.h"

#define UNEXPECTED_BYTES "unexpected_bytes" /* after FI_XRMA_ */
#define DEFAULT_UNEXPECTED_BYTES (32U << 20)

/* In place of libxrma's 2 MiB, which would be more than all else that a peer takes */
#define DEFAULT_WINDOW_ALIGNMENT (128U << 10)

void xfi_settings_define(void)
{
	fi_param_define(
		&xfi_provider, UNEXPECTED_BYTES, FI_PARAM_STRING,
		"How much an endpoint keeps of messages that no receive has matched, before "
		"it holds their senders back: a size such as 256M, or inf (default: 32M)");
}

static bool is_set(const char *text)
{
	return text && !is_word(text, "");
}

int xfi_settings_read(struct xfi_domain *domain)
{
	int ret = xrma_settings_read(&domain->settings, sizeof(domain->settings));
	char *text = NULL;

	if (ret)
		return ret;
	if (!is_set(getenv("XRMA_CACHE_ALIGNMENT")))
		domain->settings.cache_alignment = DEFAULT_WINDOW_ALIGNMENT;

	domain->unexpected_limit = DEFAULT_UNEXPECTED_BYTES;
	fi_param_get_str(&xfi_provider, UNEXPECTED_BYTES, &text);
	if (!is_set(text) || parse_quantity(text, &domain->unexpected_limit))
		return 0;
	/* As libxrma does for its own, since libfabric's log is off by default */
	(void)fputs("xrma: FI_XRMA_UNEXPECTED_BYTES must be a size, such as 256M, or inf\n",
		    stderr);
	return -FI_EINVAL;
}
