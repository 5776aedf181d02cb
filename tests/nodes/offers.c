// SPDX-License-Identifier: MIT
/* What the linked mode offers, and what it says when it cannot */
#include <stdio.h>

#include "linked.h"

static struct fi_info *hints_with(uint64_t caps)
{
	struct fi_info *hints = new_hints();

	hints->caps = caps;
	hints->domain_attr->mr_mode = KEYED_BY_PROVIDER;
	return hints;
}

static struct fi_info *ask(const struct fi_info *hints)
{
	struct fi_info *info;

	return fi_getinfo(API, NULL, NULL, 0, hints, &info) ? NULL : info;
}

TEST(only_what_holds_on_both_paths)
{
	const uint64_t wanted = FI_MSG | FI_RMA | FI_ATOMIC | FI_REMOTE_COMM | FI_LOCAL_COMM;
	const struct fi_info *local = ask(hints_with(FI_RMA | FI_LOCAL_COMM));
	struct fi_info *info = ask(hints_with(wanted)), *hints = hints_with(wanted);

	ck_assert(info && local);
	ck_assert_uint_eq(local->caps & FI_REMOTE_COMM, 0);
	ck_assert_ptr_nonnull(ask(info));
	for (; info; info = info->next) {
		ck_assert_str_eq(info->fabric_attr->prov_name, "xrma");
		ck_assert_ptr_nonnull(strstr(info->fabric_attr->name, ";ofi_rxm:"));
		ck_assert_uint_eq(info->caps & (wanted | FI_FENCE | FI_HMEM), wanted);
		ck_assert_uint_eq(info->tx_attr->msg_order & (FI_ORDER_RAS | FI_ORDER_WAS), 0);
		ck_assert_uint_le(info->tx_attr->inject_size, local->tx_attr->inject_size);
		ck_assert_uint_le(info->ep_attr->max_msg_size, local->ep_attr->max_msg_size);
	}
	/* The network has the first of these, and the local path the second. */
	hints->tx_attr->msg_order = FI_ORDER_WAS;
	ck_assert_ptr_null(ask(hints));
	ck_assert_ptr_null(ask(hints_with(FI_RMA | FI_FENCE)));
	hints->tx_attr->msg_order = FI_ORDER_SAS | FI_ORDER_ATOMIC_WAW;
	ck_assert_ptr_nonnull(ask(hints));
}

/* verbs is offered under rxd too, which has this capability but cannot talk to rxm. */
TEST(hints_do_not_change_the_layering)
{
	ck_assert_ptr_nonnull(ask(hints_with(FI_RMA)));
	ck_assert_ptr_null(ask(hints_with(FI_RMA | FI_RMA_EVENT)));
}

TEST(the_setting_as_people_write_it, .tags = "once")
{
	static const char *const values[] = { " tcp;ofi_rxm\r\n", "\"tcp; ofi_rxm\"", "TCP;OFI_RXM",
					      "tcp" };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		setenv("FI_XRMA_NETWORK", values[i], 1);
		ck_assert_msg(ask(hints_with(FI_ATOMIC | FI_REMOTE_COMM)), "'%s'", values[i]);
	}
	setenv("FI_XRMA_NETWORK", " ", 1);
	ck_assert_ptr_null(ask(hints_with(FI_ATOMIC | FI_REMOTE_COMM)));
	ck_assert_str_eq(ask(new_hints())->fabric_attr->name, "xrma");
}

static const char *const bad_networks[][2] = {
	{ "nosuch", "FI_XRMA_NETWORK=nosuch: libfabric has no such provider" },
	{ "shm", "between nodes" },
	{ "xrma", "one other provider" },
	{ "tcp,ofi_rxm", "one other provider" },
	{ "\033[2J", "FI_XRMA_NETWORK=?[2j: " },
};

TEST(a_bad_network_gives_a_message_and_no_offer, .runs = ARRAY_SIZE(bad_networks), .tags = "once")
{
	int log = memfd_create("log", 0);
	char text[1024] = "";

	ASSERT_SYS(dup2(log, STDERR_FILENO));
	setenv("FI_XRMA_NETWORK", bad_networks[_i][0], 1);
	ck_assert_ptr_null(ask(new_hints()));
	ASSERT_SYS(pread(log, text, sizeof(text) - 1, 0));
	ck_assert_msg(strstr(text, bad_networks[_i][1]), "the message is '%s'", text);
}
