/* SPDX-License-Identifier: MIT */
/* Calls that are the same for any kind of region: raw keys, and the short forms of registration */
#ifndef XFI_REGION_CALLS_H
#define XFI_REGION_CALLS_H

#include "core/objects.h"

int xfi_raw_key_get(const struct fi_mr_raw_attr *raw, uint64_t key, uint64_t base);
int xfi_raw_key_control(struct fid *fid, int command, void *argument);
int xfi_mr_regv_by_attr(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
			uint64_t offset, uint64_t requested_key, uint64_t flags,
			struct fid_mr **result, void *context);
int xfi_mr_reg_by_attr(struct fid *fid, const void *buffer, size_t length, uint64_t access,
		       uint64_t offset, uint64_t requested_key, uint64_t flags,
		       struct fid_mr **result, void *context);

#endif /* XFI_REGION_CALLS_H */
