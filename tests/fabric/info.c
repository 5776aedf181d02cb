// SPDX-License-Identifier: MIT
/* fi_getinfo: what is offered, what is refused, and what the log says of it */
#include <stdio.h>

#include <rdma/fi_collective.h>
#include <rdma/fi_ext.h>

#include "helpers/helpers.h"

static char logged[4096];

static int log_enabled(const struct fi_provider *provider, enum fi_log_level level,
		       enum fi_log_subsys subsystem, uint64_t flags)
{
	return level <= FI_LOG_INFO && strcmp(provider->name, "xrma") == 0;
}

static int log_ready(const struct fi_provider *provider, enum fi_log_level level,
		     enum fi_log_subsys subsystem, uint64_t flags, uint64_t *time)
{
	return log_enabled(provider, level, subsystem, flags);
}

static void log_keep(const struct fi_provider *provider, enum fi_log_level level,
		     enum fi_log_subsys subsystem, const char *function, int line, const char *text)
{
	snprintf(logged, sizeof(logged), "%s", text);
}

static void expect_refusal(const char *node, const struct fi_info *hints, const char *reason)
{
	static struct fi_ops_log ops = { .enabled = log_enabled,
					 .ready = log_ready,
					 .log = log_keep };
	static struct fid_logging logger = { .ops = &ops };
	struct fi_info *info;

	if (!logger.fid.fclass)
		ASSERT_OK(fi_import_log(API, 0, &logger));
	logged[0] = '\0';
	ASSERT_ERROR(fi_getinfo(API, node, NULL, FI_NUMERICHOST, hints, &info), FI_ENODATA);
	ck_assert_msg(strstr(logged, reason), "the log says '%s', not '%s'", logged, reason);
}

static struct fi_info *offer_for(struct fi_info *hints)
{
	struct fi_info *info;

	ASSERT_OK(fi_getinfo(API, NULL, NULL, 0, hints, &info));
	return info;
}

TEST(one_rdm_offer_for_this_node)
{
	const uint64_t kinds = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC;
	struct fi_info *info = offer_for(new_hints());

	ck_assert_ptr_null(info->next);
	ck_assert_str_eq(info->fabric_attr->prov_name, "xrma");
	ck_assert_int_eq(info->ep_attr->type, FI_EP_RDM);
	ck_assert_uint_eq(info->caps & kinds, kinds);
	ck_assert_uint_eq(info->caps & (FI_LOCAL_COMM | FI_REMOTE_COMM), FI_LOCAL_COMM);
	ck_assert(info->src_addr && info->src_addrlen && !info->dest_addr);
	ck_assert_uint_eq(info->mode, 0);
	ck_assert_int_eq(info->domain_attr->mr_mode, 0);
}

TEST(only_the_primary_capabilities_that_were_asked_for)
{
	struct fi_info *hints = new_hints(), *info;

	hints->caps = FI_RMA | FI_WRITE;
	info = offer_for(hints);
	ck_assert_uint_eq(info->caps, FI_RMA | FI_WRITE | FI_LOCAL_COMM);
	ck_assert_uint_eq(info->tx_attr->caps, FI_RMA | FI_WRITE);
	hints->caps = FI_TAGGED;
	ck_assert_uint_eq(offer_for(hints)->caps, FI_TAGGED | FI_SEND | FI_RECV | FI_LOCAL_COMM);
}

TEST(the_models_that_were_asked_for)
{
	struct fi_info *hints = new_hints();
	const struct fi_domain_attr *got;

	*hints->domain_attr = (struct fi_domain_attr){ .threading = FI_THREAD_COMPLETION,
						       .control_progress = FI_PROGRESS_MANUAL,
						       .data_progress = FI_PROGRESS_AUTO,
						       .resource_mgmt = FI_RM_DISABLED,
						       .av_type = FI_AV_MAP };
	got = offer_for(hints)->domain_attr;
	ck_assert_int_eq(got->threading, FI_THREAD_COMPLETION);
	ck_assert_int_eq(got->control_progress, FI_PROGRESS_MANUAL);
	ck_assert_int_eq(got->data_progress, FI_PROGRESS_AUTO);
	ck_assert_int_eq(got->resource_mgmt, FI_RM_DISABLED);
	ck_assert_int_eq(got->av_type, FI_AV_MAP);
}

/* libfabric 2 calls the field `progress`. */
TEST(unified_progress_in_the_field_for_data_progress)
{
	const enum fi_progress unified = FI_PROGRESS_MANUAL + 1;
	struct fi_cq_tagged_entry entry;
	char byte = 0;

	pair_open((struct options){ .threading = FI_THREAD_DOMAIN, .progress = unified });
	ck_assert_int_eq(sender.info->domain_attr->data_progress, unified);
	ck_assert_int_eq(sender.info->domain_attr->control_progress, unified);
	ASSERT_OK(fi_recv(receiver.ep, &byte, 1, NULL, 0, CONTEXT(1)));
	ASSERT_OK(fi_inject(sender.ep, "x", 1, 0));
	ck_assert_int_eq(fi_cq_read(receiver.cq, &entry, 1), 1);
	ck_assert_int_eq(byte, 'x');
}

static bool is_offered_unnamed(uint64_t caps, uint64_t domain_caps)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	hints->caps = caps;
	hints->domain_attr->caps = domain_caps;
	/* This spares the other providers a slow search, and does not name a provider. */
	hints->ep_attr->protocol = offer_for(new_hints())->ep_attr->protocol;
	if (fi_getinfo(API, NULL, NULL, 0, hints, &info))
		return false;
	while (info && strcmp(info->fabric_attr->prov_name, "xrma") != 0)
		info = info->next;
	return info;
}

TEST(unnamed_it_is_offered_only_for_one_node)
{
	struct fi_info *info;

	ck_assert(!is_offered_unnamed(0, 0));
	ck_assert(!is_offered_unnamed(FI_MSG | FI_RMA, 0));
	ck_assert(is_offered_unnamed(FI_MSG | FI_LOCAL_COMM, 0));
	ck_assert(is_offered_unnamed(FI_MSG, FI_LOCAL_COMM));
	ASSERT_OK(fi_getinfo(API, NULL, NULL, 0, NULL, &info));
	for (; info; info = info->next)
		ck_assert_ptr_null(strstr(info->fabric_attr->prov_name, "xrma"));
}

TEST(settings_that_name_it)
{
	static const struct {
		const char *variable, *value;
		bool offered;
	} settings[] = {
		{ "FI_PROVIDER", "xrma", true },
		{ "FI_PROVIDER", "tcp,XRMA", true },
		{ "FI_PROVIDER", "", false },
		{ "FI_PROVIDER", "^shm", false },
		{ "FI_PROVIDER", "^shm,xrma", false },
		{ "FI_PROVIDER", "xrma2,xrm", false },
		{ "OMPI_MCA_opal_common_ofi_provider_include", "xrma", true },
		{ "OMPI_MCA_opal_common_ofi_provider_include", "tcp", false },
		{ "OMPI_MCA_btl_ofi_provider_include", "shm, xrma", true },
		{ "OMPI_MCA_mtl_ofi_provider_include", "xrma,tcp", true },
		{ "FI_XRMA_ALWAYS_OFFER", "1", true },
		{ "FI_XRMA_ALWAYS_OFFER", "0", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		setenv(settings[i].variable, settings[i].value, 1);
		ck_assert_msg(is_offered_unnamed(FI_MSG, 0) == settings[i].offered, "%s=%s",
			      settings[i].variable, settings[i].value);
		unsetenv(settings[i].variable);
	}
}

TEST(registration_modes)
{
	static const int offered_and_chosen[][2] = {
		{ FI_MR_BASIC, FI_MR_BASIC },
		{ FI_MR_SCALABLE, FI_MR_SCALABLE },
		{ FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_RAW, 0 },
		{ FI_MR_LOCAL | FI_MR_VIRT_ADDR, FI_MR_VIRT_ADDR },
		{ FI_MR_PROV_KEY | FI_MR_HMEM, FI_MR_PROV_KEY },
		{ FI_MR_ALLOCATED, 0 },
		{ FI_MR_ALLOCATED | FI_MR_VIRT_ADDR, FI_MR_VIRT_ADDR },
		{ FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY,
		  FI_MR_ALLOCATED | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY },
	};
	struct fi_info *hints = new_hints();

	for (size_t i = 0; i < ARRAY_SIZE(offered_and_chosen); i++) {
		hints->domain_attr->mr_mode = offered_and_chosen[i][0];
		ck_assert_int_eq(offer_for(hints)->domain_attr->mr_mode, offered_and_chosen[i][1]);
	}
}

/* The log must name the field. */
#define REFUSED(field, value)                        \
	do {                                         \
		struct fi_info *hints = new_hints(); \
                                                     \
		hints->field = (value);              \
		expect_refusal(NULL, hints, #field); \
	} while (0)

TEST(what_it_cannot_do_is_refused_with_the_reason)
{
	const struct fi_info *most = offer_for(new_hints());

	REFUSED(caps, FI_MSG | FI_REMOTE_COMM);
	REFUSED(caps, FI_MSG | FI_HMEM);
	REFUSED(caps, FI_COLLECTIVE);
	REFUSED(caps, FI_RMA | FI_TRIGGER);
	REFUSED(addr_format, FI_SOCKADDR_IN);
	REFUSED(ep_attr->type, FI_EP_MSG);
	REFUSED(ep_attr->type, FI_EP_DGRAM);
	REFUSED(ep_attr->max_msg_size, SIZE_MAX);
	REFUSED(ep_attr->rx_ctx_cnt, 2);
	REFUSED(domain_attr->threading, 99);
	REFUSED(domain_attr->control_progress, 99);
	REFUSED(domain_attr->data_progress, 99);
	REFUSED(domain_attr->resource_mgmt, 99);
	REFUSED(domain_attr->av_type, 99);
	REFUSED(domain_attr->mr_mode, FI_MR_BASIC | FI_MR_VIRT_ADDR);
	REFUSED(domain_attr->cq_data_size, most->domain_attr->cq_data_size + 1);
	REFUSED(domain_attr->mr_cnt, most->domain_attr->mr_cnt + 1);
	REFUSED(tx_attr->inject_size, most->tx_attr->inject_size + 1);
	REFUSED(tx_attr->size, most->tx_attr->size + 1);
	REFUSED(tx_attr->iov_limit, most->tx_attr->iov_limit + 1);
	REFUSED(tx_attr->msg_order, FI_ORDER_WAS);
	REFUSED(tx_attr->op_flags, FI_COMMIT_COMPLETE);
	REFUSED(rx_attr->iov_limit, most->rx_attr->iov_limit + 1);
}

TEST(a_hint_of_collectives_is_ignored_on_request)
{
	struct fi_collective_attr attr = { 0 };

	setenv("FI_XRMA_IGNORE_COLLECTIVE", "1", 1);
	node_open(&self, (struct options){ .caps = FI_RMA | FI_COLLECTIVE });
	ck_assert_uint_eq(self.info->caps & (FI_RMA | FI_COLLECTIVE), FI_RMA);
	ASSERT_ERROR(fi_query_collective(self.domain, FI_BARRIER, &attr, 0), FI_ENOSYS);
}

TEST(an_offer_is_good_as_hints)
{
	struct fi_info *first = offer_for(new_hints());

	ck_assert_uint_eq(offer_for(first)->caps, first->caps);
}

TEST(a_node_that_is_not_this_one_is_refused)
{
	expect_refusal("xrma://1/2/40", new_hints(), "another node");
	expect_refusal("xrma://1/2", new_hints(), "malformed");
	expect_refusal("no number", new_hints(), "not this host");
}

TEST(libfabric_goes_on_to_another_provider, .tags = "no-module")
{
	struct fi_info *hints = new_hints(), *info;

	expect_refusal(NULL, hints, xrma_strerror(-ENODEV));
	free(hints->fabric_attr->prov_name);
	hints->fabric_attr->prov_name = NULL;
	hints->caps = FI_MSG | FI_RMA | FI_LOCAL_COMM;
	hints->ep_attr->type = FI_EP_RDM;
	for (info = offer_for(hints); info; info = info->next)
		ck_assert_ptr_null(strstr(info->fabric_attr->prov_name, "xrma"));
}

TEST(the_newest_and_the_oldest_api)
{
	struct fi_info *info;

	ASSERT_OK(fi_getinfo(fi_version(), NULL, NULL, 0, new_hints(), &info));
	ck_assert_uint_eq(info->fabric_attr->api_version, fi_version());
	if (FI_VERSION_GE(fi_version(), FI_VERSION(2, 6)))
		ck_assert_ptr_nonnull(strstr(fi_tostr(info->domain_attr, FI_TYPE_DOMAIN_ATTR),
					     "max_cntr_value: 18446744073709551615"));
	ASSERT_OK(fi_getinfo(FI_VERSION(1, 4), NULL, NULL, 0, new_hints(), &info));
	ck_assert_int_eq(info->domain_attr->mr_mode, FI_MR_SCALABLE);
}
