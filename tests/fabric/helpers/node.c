// SPDX-License-Identifier: MIT
#include "helpers.h"

struct node sender, receiver;

/* Once for all tests, because it is slow. This query opens no device. */
static void __attribute__((constructor)) load_providers(void)
{
	struct fi_info *info;

	if (!fi_getinfo(API, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &info))
		fi_freeinfo(info);
}

struct fi_info *new_hints(void)
{
	struct fi_info *hints = fi_allocinfo();

	ck_assert_ptr_nonnull(hints);
	hints->fabric_attr->prov_name = strdup("xrma");
	return hints;
}

void node_open(struct node *node, struct options options)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	struct fi_info *hints = new_hints();
	size_t size = sizeof(node->name);

	hints->caps = options.caps;
	hints->domain_attr->mr_mode = options.mr_mode;
	hints->domain_attr->threading = options.threading;
	hints->domain_attr->data_progress = options.progress;
	hints->domain_attr->control_progress = options.control_progress;
	hints->rx_attr->size = options.receives;
	ASSERT_OK(fi_getinfo(API, NULL, options.service, options.service ? FI_SOURCE : 0, hints,
			     &node->info));
	fi_freeinfo(hints);
	if (!options.cq.format)
		options.cq.format = FI_CQ_FORMAT_TAGGED;
	if (!options.cq.wait_obj)
		options.cq.wait_obj = FI_WAIT_UNSPEC;

	ASSERT_OK(fi_fabric(node->info->fabric_attr, &node->fabric, NULL));
	ASSERT_OK(fi_domain(node->fabric, node->info, &node->domain, NULL));
	ASSERT_OK(fi_av_open(node->domain, &av_attr, &node->av, NULL));
	ASSERT_OK(fi_cq_open(node->domain, &options.cq, &node->cq, NULL));
	ASSERT_OK(fi_endpoint(node->domain, node->info, &node->ep, NULL));
	ASSERT_OK(fi_ep_bind(node->ep, &node->av->fid, 0));
	ASSERT_OK(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV | options.bind_flags));
	ASSERT_OK(fi_getname(&node->ep->fid, &node->name, &size));
	if (!options.disabled)
		ASSERT_OK(fi_enable(node->ep));
}

void node_close(struct node *node)
{
	if (node->ep)
		close_fid(&node->ep->fid);
	close_fid(&node->cq->fid);
	close_fid(&node->av->fid);
	close_fid(&node->domain->fid);
	close_fid(&node->fabric->fid);
	fi_freeinfo(node->info);
}

fi_addr_t node_meet(struct node *node, const struct name *name)
{
	fi_addr_t address;

	ck_assert_int_eq(fi_av_insert(node->av, name, 1, &address, 0, NULL), 1);
	return address;
}

struct fid_mr *node_register(struct node *node, void *memory, size_t length, uint64_t access)
{
	static _Atomic uint64_t last_key = 1000;
	struct fid_mr *mr;

	ASSERT_OK(fi_mr_reg(node->domain, memory, length, access, 0, ++last_key, 0, &mr, NULL));
	return mr;
}

struct fid_cntr *node_cntr_open(struct node *node, enum fi_wait_obj wait_obj)
{
	struct fid_cntr *cntr;

	ASSERT_OK(fi_cntr_open(node->domain, &(struct fi_cntr_attr){ .wait_obj = wait_obj }, &cntr,
			       NULL));
	return cntr;
}

struct fid_eq *node_eq_open(struct node *node)
{
	struct fi_eq_attr attr = { .flags = FI_WRITE, .wait_obj = FI_WAIT_FD };
	struct fid_eq *eq;

	ASSERT_OK(fi_eq_open(node->fabric, &attr, &eq, NULL));
	return eq;
}

struct fi_cq_tagged_entry expect_success(struct node *node, void *context)
{
	struct fi_cq_tagged_entry entry = { 0 };
	struct fi_cq_err_entry failure = { 0 };
	ssize_t count = fi_cq_sread(node->cq, &entry, 1, NULL, LONG_WAIT_MS);

	if (count == -FI_EAVAIL)
		fi_cq_readerr(node->cq, &failure, 0);
	ck_assert_msg(count == 1, "no completion of %p: %s", context,
		      fi_strerror(failure.err ? failure.err : -count));
	ck_assert_ptr_eq(entry.op_context, context);
	return entry;
}

struct fi_cq_err_entry expect_failure(struct node *node, void *context, int error)
{
	struct fi_cq_err_entry failure = { 0 };
	struct fi_cq_tagged_entry entry;

	ASSERT_ERROR(fi_cq_sread(node->cq, &entry, 1, NULL, LONG_WAIT_MS), FI_EAVAIL);
	ck_assert_int_eq(fi_cq_readerr(node->cq, &failure, 0), 1);
	ck_assert_ptr_eq(failure.op_context, context);
	ck_assert_int_eq(failure.err, error);
	return failure;
}

void expect_nothing(struct node *node)
{
	struct fi_cq_tagged_entry entry;

	ASSERT_ERROR(fi_cq_read(node->cq, &entry, 1), FI_EAGAIN);
}

void pair_open(struct options options)
{
	node_open(&sender, options);
	node_open(&receiver, options);
	node_meet(&sender, &receiver.name);
	node_meet(&receiver, &sender.name);
}
