// SPDX-License-Identifier: MIT
#include "core/region_calls.h"

/* A raw key is the key's own bytes. */
int xfi_raw_key_get(const struct fi_mr_raw_attr *raw, uint64_t key, uint64_t base)
{
	size_t room = *raw->key_size;

	if (raw->flags)
		return -FI_EBADFLAGS;
	*raw->key_size = sizeof(key);
	if (room < sizeof(key))
		return -FI_ETOOSMALL;
	memcpy(raw->raw_key, &key, sizeof(key));
	*raw->base_addr = base;
	return 0;
}

static int map_raw(const struct fi_mr_map_raw *raw)
{
	if (raw->flags)
		return -FI_EBADFLAGS;
	if (raw->key_size != sizeof(*raw->key))
		return -FI_EINVAL;
	memcpy(raw->key, raw->raw_key, sizeof(*raw->key));
	return 0;
}

/* A domain's fi_control() */
int xfi_raw_key_control(struct fid *fid, int command, void *argument)
{
	if (command == FI_MAP_RAW_MR)
		return map_raw(argument);
	return command == FI_UNMAP_KEY ? 0 : -FI_ENOSYS;
}

int xfi_mr_regv_by_attr(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
			uint64_t offset, uint64_t requested_key, uint64_t flags,
			struct fid_mr **result, void *context)
{
	struct fi_mr_attr attr = {
		.mr_iov = iov,
		.iov_count = count,
		.access = access,
		.offset = offset,
		.requested_key = requested_key,
		.context = context,
	};

	return container_of(fid, struct fid_domain, fid)->mr->regattr(fid, &attr, flags, result);
}

int xfi_mr_reg_by_attr(struct fid *fid, const void *buffer, size_t length, uint64_t access,
		       uint64_t offset, uint64_t requested_key, uint64_t flags,
		       struct fid_mr **result, void *context)
{
	struct iovec iov = { (void *)buffer, length };

	return xfi_mr_regv_by_attr(fid, &iov, 1, access, offset, requested_key, flags, result,
				   context);
}
