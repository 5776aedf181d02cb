// SPDX-License-Identifier: MIT
#include "fabric.h"

struct stand_in stand_in;

static void give_key(struct stand_in_region *region)
{
	if (stand_in.failing != STEP_KEY)
		region->fid.key = stand_in.attr.mr_mode & (FI_MR_PROV_KEY | FI_MR_BASIC) ?
					  STAND_IN_KEY :
					  region->requested_key;
}

static int close_region(struct fid *fid)
{
	if (stand_in.failing == STEP_CLOSE)
		return -STAND_IN_ERROR;
	stand_in.open_regions--;
	free(fid);
	return 0;
}

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags)
{
	if (stand_in.failing == STEP_BIND || to != &stand_in.endpoint.fid || flags)
		return -STAND_IN_ERROR;
	((struct stand_in_region *)fid)->bound = true;
	return 0;
}

static int control_region(struct fid *fid, int command, void *argument __attribute__((unused)))
{
	struct stand_in_region *region = (struct stand_in_region *)fid;

	if (stand_in.failing == STEP_ENABLE || command != FI_ENABLE || !region->bound)
		return -STAND_IN_ERROR;
	give_key(region);
	return 0;
}

static int register_region(struct fid *domain, const void *address, size_t length, uint64_t access,
			   uint64_t offset, uint64_t requested_key, uint64_t flags,
			   struct fid_mr **mr, void *context __attribute__((unused)))
{
	static struct fi_ops ops = {
		.size = sizeof(ops),
		.close = close_region,
		.bind = bind_region,
		.control = control_region,
	};
	struct stand_in_region *region;

	if (stand_in.failing == STEP_REGISTER || domain != &stand_in.domain.fid || offset || flags)
		return -STAND_IN_ERROR;
	if (stand_in.taken_keys) {
		stand_in.taken_keys--;
		return -FI_ENOKEY;
	}
	region = malloc(sizeof(*region));
	if (!region)
		return -FI_ENOMEM;
	*region = (struct stand_in_region){
		.fid = { .fid.ops = &ops, .key = FI_KEY_NOTAVAIL },
		.address = address,
		.length = length,
		.access = access,
		.requested_key = requested_key,
	};
	if (!(stand_in.attr.mr_mode & FI_MR_ENDPOINT))
		give_key(region);
	stand_in.open_regions++;
	*mr = &region->fid;
	return 0;
}

void init_stand_in(int mr_mode, size_t key_size)
{
	static struct fi_ops_mr ops = { .size = sizeof(ops), .reg = register_region };

	stand_in.attr.mr_mode = mr_mode;
	stand_in.attr.mr_key_size = key_size;
	stand_in.info.domain_attr = &stand_in.attr;
	stand_in.domain.mr = &ops;
}

void open_stand_in(int mr_mode, size_t key_size)
{
	init_stand_in(mr_mode, key_size);
	ASSERT_OK(xrma_fabric_open(md, &stand_in.info, &stand_in.domain, &stand_in.endpoint,
				   &bridge));
}
