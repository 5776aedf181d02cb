// SPDX-License-Identifier: MIT
/* The atomic calls. core/arithmetic.c has the operations themselves. */
#include "provider.h"
#include "core/arithmetic.h"
#include "transport/access.h"

/* Callers multiply the count by sizes, and keep the result in an int. */
#define MAX_BYTES (1U << 30)

/* Each family of calls is the set of its operations. */
enum family {
	PLAIN = ((1 << (FI_ATOMIC_WRITE + 1)) - 1) & ~(1 << FI_ATOMIC_READ),
	FETCH = PLAIN | 1 << FI_ATOMIC_READ,
	COMPARE = ((1 << (FI_MSWAP + 1)) - 1) & ~FETCH,
};

/* A list of buffers, with its lengths in bytes */
struct list {
	struct iovec iov[XFI_IOV_LIMIT];
	struct xfi_cursor cursor; /* with no iov if the operation has no use for the list */
	size_t length;
};

struct lists {
	const struct xfi_datatype *type;
	enum fi_op op;
	struct list operand, compare, result;
};

XFI_INLINE const struct xfi_datatype *find_type(enum family family, enum fi_datatype datatype,
						enum fi_op op)
{
	if ((size_t)datatype >= count_of(xfi_datatypes) || (size_t)op > FI_MSWAP ||
	    !(xfi_datatypes[datatype].ops & family & 1U << op))
		return NULL;
	return &xfi_datatypes[datatype];
}

XFI_INLINE struct xfi_access describe(enum family family, const struct xfi_datatype *type,
				      enum fi_op op, uint64_t flags, void *context)
{
	return (struct xfi_access){
		.kind = FI_ATOMIC | (family == PLAIN ? FI_WRITE : FI_READ),
		.rights = (family == PLAIN ? 0 : FI_REMOTE_READ) |
			  (op == FI_ATOMIC_READ ? 0 : FI_REMOTE_WRITE),
		.unit = type->size,
		.flags = flags,
		.context = context,
	};
}

XFI_INLINE ssize_t on_buffers(struct fid_ep *fid, enum family family, enum fi_datatype datatype,
			      struct xfi_operands operands, fi_addr_t peer, struct fi_rma_ioc where,
			      uint64_t flags, void *context)
{
	const struct xfi_datatype *type = find_type(family, datatype, operands.op);
	struct fi_rma_iov target = { .addr = where.addr, .key = where.key };
	struct xfi_access access;

	if (!type)
		return -FI_EOPNOTSUPP;
	if (__builtin_mul_overflow(where.count, type->size, &target.len) || target.len > MAX_BYTES)
		return -FI_EMSGSIZE;
	if (operands.op == FI_ATOMIC_READ)
		operands.operand = NULL;
	access = describe(family, type, operands.op, flags, context);
	access.destination = peer;
	access.targets = &target;
	access.target_count = 1;
	return xfi_access(fid, &access, type->apply, &operands);
}

static bool make_list(struct list *list, const struct fi_ioc *ioc, size_t count, size_t size)
{
	if (count > XFI_IOV_LIMIT || (count && !ioc))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (ioc[i].count > MAX_BYTES)
			return false;
		list->iov[i] = (struct iovec){ ioc[i].addr, ioc[i].count * size };
		list->length += list->iov[i].iov_len;
	}
	list->cursor.iov = list->iov;
	return true;
}

static size_t list_run(struct list *list, size_t limit)
{
	return list->cursor.iov ? xfi_cursor_run(&list->cursor, limit) : limit;
}

static char *list_take(struct list *list, size_t run)
{
	return list->cursor.iov ? xfi_cursor_take(&list->cursor, run) : NULL;
}

static void apply_lists(void *state, char *remote, size_t length)
{
	struct lists *lists = state;

	for (size_t run; length; remote += run, length -= run) {
		struct xfi_operands operands = { .op = lists->op };

		run = list_run(&lists->operand, length);
		run = list_run(&lists->compare, run);
		run = list_run(&lists->result, run);
		operands.operand = list_take(&lists->operand, run);
		operands.compare = list_take(&lists->compare, run);
		operands.result = list_take(&lists->result, run);
		lists->type->apply(&operands, remote, run);
	}
}

static int make_targets(struct fi_rma_iov *targets, const struct fi_msg_atomic *msg, size_t size,
			size_t length)
{
	if (msg->rma_iov_count > XFI_IOV_LIMIT)
		return -FI_EINVAL;
	for (size_t i = 0; i < msg->rma_iov_count; i++)
		targets[i] = (struct fi_rma_iov){ msg->rma_iov[i].addr,
						  xfi_min(msg->rma_iov[i].count, MAX_BYTES) * size,
						  msg->rma_iov[i].key };
	return xfi_targets_trim(targets, msg->rma_iov_count, length);
}

static ssize_t on_lists(struct fid_ep *fid, enum family family, const struct fi_msg_atomic *msg,
			const struct fi_ioc *compare, size_t compare_count, struct fi_ioc *result,
			size_t result_count, uint64_t flags)
{
	const struct xfi_datatype *type = find_type(family, msg->datatype, msg->op);
	struct lists lists = { .type = type, .op = msg->op };
	struct fi_rma_iov targets[XFI_IOV_LIMIT];
	bool has_operand = msg->op != FI_ATOMIC_READ;
	struct xfi_access access;
	size_t length;

	if (!type)
		return -FI_EOPNOTSUPP;
	if (!xfi_tx_flags_supported(flags))
		return -FI_EBADFLAGS;
	if ((has_operand && !make_list(&lists.operand, msg->msg_iov, msg->iov_count, type->size)) ||
	    (family == COMPARE && !make_list(&lists.compare, compare, compare_count, type->size)) ||
	    (family != PLAIN && !make_list(&lists.result, result, result_count, type->size)))
		return -FI_EINVAL;
	length = has_operand ? lists.operand.length : lists.result.length;
	if (length > MAX_BYTES)
		return -FI_EMSGSIZE;
	if ((family == COMPARE && lists.compare.length < length) ||
	    (family != PLAIN && lists.result.length < length) ||
	    make_targets(targets, msg, type->size, length))
		return -FI_EINVAL;

	access = describe(family, type, msg->op, flags | xfi_ep_of(fid)->tx.forced_flags,
			  msg->context);
	access.destination = msg->addr;
	access.targets = targets;
	access.target_count = msg->rma_iov_count;
	access.data = msg->data;
	return xfi_access(fid, &access, apply_lists, &lists);
}

static ssize_t atomic_write(struct fid_ep *fid, const void *operand, size_t count, void *desc,
			    fi_addr_t peer, uint64_t address, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op, void *context)
{
	return on_buffers(fid, PLAIN, datatype, (struct xfi_operands){ op, operand, NULL, NULL },
			  peer, (struct fi_rma_ioc){ address, count, key }, xfi_tx_flags(fid),
			  context);
}

static ssize_t atomic_writev(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
			     size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op, void *context)
{
	struct fi_rma_ioc target = { address, SIZE_MAX, key };
	struct fi_msg_atomic msg = { iov, NULL, count, peer, &target, 1, datatype, op, context, 0 };

	return on_lists(fid, PLAIN, &msg, NULL, 0, NULL, 0, xfi_tx_flags(fid));
}

static ssize_t atomic_writemsg(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return on_lists(fid, PLAIN, msg, NULL, 0, NULL, 0, flags);
}

static ssize_t atomic_inject(struct fid_ep *fid, const void *operand, size_t count, fi_addr_t peer,
			     uint64_t address, uint64_t key, enum fi_datatype datatype,
			     enum fi_op op)
{
	return on_buffers(fid, PLAIN, datatype, (struct xfi_operands){ op, operand, NULL, NULL },
			  peer, (struct fi_rma_ioc){ address, count, key }, FI_INJECT, NULL);
}

static ssize_t atomic_fetch(struct fid_ep *fid, const void *operand, size_t count, void *desc,
			    void *result, void *result_desc, fi_addr_t peer, uint64_t address,
			    uint64_t key, enum fi_datatype datatype, enum fi_op op, void *context)
{
	return on_buffers(fid, FETCH, datatype, (struct xfi_operands){ op, operand, NULL, result },
			  peer, (struct fi_rma_ioc){ address, count, key }, xfi_tx_flags(fid),
			  context);
}

static ssize_t atomic_fetchv(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
			     size_t count, struct fi_ioc *result, void **result_desc,
			     size_t result_count, fi_addr_t peer, uint64_t address, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op, void *context)
{
	struct fi_rma_ioc target = { address, SIZE_MAX, key };
	struct fi_msg_atomic msg = { iov, NULL, count, peer, &target, 1, datatype, op, context, 0 };

	return on_lists(fid, FETCH, &msg, NULL, 0, result, result_count, xfi_tx_flags(fid));
}

static ssize_t atomic_fetchmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			       struct fi_ioc *result, void **result_desc, size_t result_count,
			       uint64_t flags)
{
	return on_lists(fid, FETCH, msg, NULL, 0, result, result_count, flags);
}

static ssize_t atomic_compare(struct fid_ep *fid, const void *operand, size_t count, void *desc,
			      const void *compare, void *compare_desc, void *result,
			      void *result_desc, fi_addr_t peer, uint64_t address, uint64_t key,
			      enum fi_datatype datatype, enum fi_op op, void *context)
{
	return on_buffers(fid, COMPARE, datatype,
			  (struct xfi_operands){ op, operand, compare, result }, peer,
			  (struct fi_rma_ioc){ address, count, key }, xfi_tx_flags(fid), context);
}

static ssize_t atomic_comparev(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
			       size_t count, const struct fi_ioc *compare, void **compare_desc,
			       size_t compare_count, struct fi_ioc *result, void **result_desc,
			       size_t result_count, fi_addr_t peer, uint64_t address, uint64_t key,
			       enum fi_datatype datatype, enum fi_op op, void *context)
{
	struct fi_rma_ioc target = { address, SIZE_MAX, key };
	struct fi_msg_atomic msg = { iov, NULL, count, peer, &target, 1, datatype, op, context, 0 };

	return on_lists(fid, COMPARE, &msg, compare, compare_count, result, result_count,
			xfi_tx_flags(fid));
}

static ssize_t atomic_comparemsg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
				 const struct fi_ioc *compare, void **compare_desc,
				 size_t compare_count, struct fi_ioc *result, void **result_desc,
				 size_t result_count, uint64_t flags)
{
	return on_lists(fid, COMPARE, msg, compare, compare_count, result, result_count, flags);
}

static int query(enum family family, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	const struct xfi_datatype *type = find_type(family, datatype, op);

	if (!type)
		return -FI_EOPNOTSUPP;
	if (count)
		*count = MAX_BYTES / type->size;
	return 0;
}

static int write_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return query(PLAIN, datatype, op, count);
}

static int fetch_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return query(FETCH, datatype, op, count);
}

static int compare_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op,
			 size_t *count)
{
	return query(COMPARE, datatype, op, count);
}

int xfi_query_atomic(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		     struct fi_atomic_attr *attr, uint64_t flags)
{
	enum family family = PLAIN;
	int ret;

	if (flags == FI_FETCH_ATOMIC)
		family = FETCH;
	else if (flags == FI_COMPARE_ATOMIC)
		family = COMPARE;
	else if (flags)
		return flags & FI_TAGGED ? -FI_EOPNOTSUPP : -FI_EBADFLAGS;
	ret = query(family, datatype, op, attr ? &attr->count : NULL);
	if (!ret && attr)
		attr->size = xfi_datatypes[datatype].size;
	return ret;
}

struct fi_ops_atomic xfi_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = atomic_write,
	.writev = atomic_writev,
	.writemsg = atomic_writemsg,
	.inject = atomic_inject,
	.readwrite = atomic_fetch,
	.readwritev = atomic_fetchv,
	.readwritemsg = atomic_fetchmsg,
	.compwrite = atomic_compare,
	.compwritev = atomic_comparev,
	.compwritemsg = atomic_comparemsg,
	.writevalid = write_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
