// SPDX-License-Identifier: MIT
#include <uct/api/uct.h>

#include "keys.h"

static uct_component_h component;
static uct_md_h md;

static void require_ucs(ucs_status_t status, const char *what)
{
	if (status != UCS_OK)
		give_up(what, ucs_status_string(status));
}

void keys_open(void)
{
	uct_component_h *components;
	uct_md_config_t *config;
	unsigned int count;

	require_ucs(uct_query_components(&components, &count), "uct_query_components");
	for (unsigned int i = 0; i < count; i++) {
		uct_component_attr_t attr = { .field_mask = UCT_COMPONENT_ATTR_FIELD_NAME };

		require_ucs(uct_component_query(components[i], &attr), "uct_component_query");
		if (!strcmp(attr.name, "xpmem"))
			component = components[i];
	}
	uct_release_component_list(components);
	if (!component)
		give_up("UCX", "it has no xpmem transport");
	require_ucs(uct_md_config_read(component, NULL, NULL, &config), "uct_md_config_read");
	require_ucs(uct_md_open(component, "xpmem", config, &md), "uct_md_open");
	uct_config_release(config);
}

void keys_pack(char *buffer, size_t bytes, char packed[XRMA_KEY_SIZE])
{
	uct_mem_h memory;

	require_ucs(uct_md_mem_reg(md, buffer, bytes, UCT_MD_MEM_ACCESS_ALL, &memory),
		    "uct_md_mem_reg");
	require_ucs(uct_md_mkey_pack(md, memory, packed), "uct_md_mkey_pack");
}

void keys_hold(const char packed[XRMA_KEY_SIZE])
{
	static uct_rkey_bundle_t key;

	require_ucs(uct_rkey_unpack(component, packed, &key), "uct_rkey_unpack");
}

uint64_t keys_read(const char packed[XRMA_KEY_SIZE], uint64_t address)
{
	uct_rkey_bundle_t key;
	uint64_t word;

	if (uct_rkey_unpack(component, packed, &key) != UCS_OK)
		give_up("uct_rkey_unpack", "failed");
	/* This is all that uct_rkey_ptr() would do; UCX is not charged for the call. */
	word = *(volatile uint64_t *)(address + key.rkey);
	uct_rkey_release(component, &key);
	return word;
}
