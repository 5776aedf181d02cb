// SPDX-License-Identifier: MIT
/* The bridge and its registrations. libfabric is reached only through the caller's fids. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "../md/domain.h"
#include "../md/mem_arguments.h"
#include "../md/pages.h"
#include "bridge.h"

/* FI_MR_BASIC, which libfabric 2 deprecates. FI_MR_SCALABLE implies no bits. */
#define OLD_MODE_BASIC 1

/* Enough to go through every key of a provider with 2-byte keys */
#define MAX_KEY_ATTEMPTS 65536

/* cxi's regions are faster with keys below 100. Half of those are left to the caller. */
#define FIRST_CXI_KEY 50

static int mode_bits(const struct fi_info *info)
{
	int mode = info->domain_attr->mr_mode;

	return mode & OLD_MODE_BASIC ? mode | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY : mode;
}

static int init_keys(struct xrma_fabric *fabric, const struct fi_info *info)
{
	const char *provider = info->fabric_attr ? info->fabric_attr->prov_name : NULL;
	size_t key_size = info->domain_attr->mr_key_size;
	uint64_t first;

	/* The top bit stays clear: all ones is FI_KEY_NOTAVAIL. */
	fabric->key_mask = key_size && key_size < 8 ? (1ULL << 8 * key_size) - 1 : INT64_MAX;
	/* A random start is away from the caller's own keys, and from an earlier bridge's. */
	if (provider && !strcmp(provider, "cxi"))
		first = FIRST_CXI_KEY;
	else if (getrandom(&first, sizeof(first), 0) < 0)
		return -errno;
	/* Keys count up and are not reused, so that a late put cannot hit a newer region. */
	atomic_init(&fabric->next_key, first);
	return 0;
}

int xrma_fabric_open(struct xrma_md *md, const struct fi_info *info, struct fid_domain *domain,
		     struct fid_ep *endpoint, struct xrma_fabric **fabric)
{
	struct xrma_md_attr attr = { 0 };
	struct xrma_fabric *made;
	int error;

	if (!info || !info->domain_attr || !domain || !fabric ||
	    ((mode_bits(info) & FI_MR_ENDPOINT) && !endpoint))
		return -EINVAL;
	if ((mode_bits(info) & FI_MR_RAW) || info->domain_attr->mr_key_size > sizeof(uint64_t))
		return -EOPNOTSUPP;

	made = calloc(1, sizeof(*made));
	if (!made)
		return -ENOMEM;
	error = md ? xrma_md_query(md, &attr, sizeof(attr)) : 0;
	if (!error)
		error = init_keys(made, info);
	if (error) {
		free(made);
		return error;
	}
	made->md = md;
	made->node_id = attr.node_id;
	made->domain = domain;
	made->endpoint = endpoint;
	made->mr_mode = mode_bits(info);
	*fabric = made;
	return 0;
}

int xrma_fabric_close(struct xrma_fabric *fabric)
{
	if (!fabric)
		return -EINVAL;
	if (atomic_load(&fabric->users))
		return -EBUSY;
	free(fabric);
	return 0;
}

static int create_fid(struct xrma_fabric_mr *mr)
{
	struct xrma_fabric *fabric = mr->fabric;
	uint64_t access = FI_SEND | FI_WRITE | FI_REMOTE_READ;
	int attempts = fabric->mr_mode & FI_MR_PROV_KEY ? 1 : MAX_KEY_ATTEMPTS;
	int error = -FI_ENOKEY;

	if (!(mr->flags & XRMA_MEM_READ_ONLY))
		access |= FI_RECV | FI_READ | FI_REMOTE_WRITE;
	while (error == -FI_ENOKEY && attempts--) {
		uint64_t key = atomic_fetch_add(&fabric->next_key, 1) & fabric->key_mask;

		error = fi_mr_reg(fabric->domain, (void *)(uintptr_t)mr->address, mr->length,
				  access, 0, key, 0, &mr->fid, NULL);
	}
	return error;
}

static int activate_fid(struct xrma_fabric_mr *mr)
{
	const struct xrma_fabric *fabric = mr->fabric;
	int error = 0;

	/* Such a region starts disabled, and may have no key until it is enabled. */
	if (fabric->mr_mode & FI_MR_ENDPOINT) {
		error = fi_mr_bind(mr->fid, &fabric->endpoint->fid, 0);
		if (!error)
			error = fi_mr_enable(mr->fid);
	}
	if (error)
		return error;
	mr->rma_key = fi_mr_key(mr->fid);
	return mr->rma_key == FI_KEY_NOTAVAIL ? -FI_ENOKEY : 0;
}

static int register_with_provider(struct xrma_fabric_mr *mr)
{
	int error = create_fid(mr);

	if (error)
		return error;
	error = activate_fid(mr);
	if (error)
		fi_close(&mr->fid->fid);
	return error;
}

/* Whether registering @page for writing and for reading only gives one key */
static bool keys_are_shared(struct xrma_fabric *fabric, void *page)
{
	struct xrma_fabric_mr writable = { .fabric = fabric,
					   .address = (uintptr_t)page,
					   .length = 1 };
	struct xrma_fabric_mr read_only = writable;
	bool shared = false;

	if (register_with_provider(&writable))
		return false;
	read_only.flags = XRMA_MEM_READ_ONLY;
	if (!register_with_provider(&read_only)) {
		shared = read_only.rma_key == writable.rma_key;
		fi_close(&read_only.fid->fid);
	}
	fi_close(&writable.fid->fid);
	return shared;
}

/*
 * A registration cache, as in verbs, hands out one key with every right whatever was asked for.
 * No attribute of the provider shows that, so try it once on a scratch page.
 */
static void warn_if_always_writable(struct xrma_fabric *fabric)
{
	struct xrma_settings settings;
	void *page;

	if (!(fabric->mr_mode & FI_MR_PROV_KEY) ||
	    atomic_exchange(&fabric->read_only_tried, true) || pages_map(&page, 1, 0))
		return;
	if (keys_are_shared(fabric, page)) {
		xrma_settings_read(&settings, sizeof(settings));
		log_line(&settings, XRMA_LOG_WARN,
			 "the provider's registration cache lets the network write in spite of "
			 "XRMA_MEM_READ_ONLY; FI_MR_CACHE_MAX_COUNT=0 turns it off");
	}
	pages_unmap(page, 1, 0);
}

int xrma_fabric_register(struct xrma_fabric *fabric, const void *address, size_t length,
			 unsigned int flags, struct xrma_fabric_mr **mr)
{
	int error = fabric && mr ? check_registration(address, length, flags) : -EINVAL;
	struct xrma_fabric_mr *made;

	if (error)
		return error;
	/* Not every provider that forbids holes looks for them. */
	if (length && (fabric->mr_mode & FI_MR_ALLOCATED) && !pages_are_mapped(address, length))
		return -EFAULT;
	if (length && (flags & XRMA_MEM_READ_ONLY))
		warn_if_always_writable(fabric);
	made = calloc(1, sizeof(*made));
	if (!made)
		return -ENOMEM;
	made->fabric = fabric;
	made->address = (uintptr_t)address;
	made->length = length;
	made->flags = flags;

	/*
	 * The provider goes first: it cannot do without its pin, and ours would come out of the
	 * same RLIMIT_MEMLOCK. Providers disagree about empty regions, so it never sees one.
	 */
	if (length)
		error = register_with_provider(made);
	if (!error && fabric->md) {
		error = xrma_mem_register(fabric->md, address, length, flags, &made->mem);
		if (error && made->fid)
			fi_close(&made->fid->fid);
	}
	if (error) {
		free(made);
		return error;
	}
	atomic_fetch_add(&fabric->users, 1);
	*mr = made;
	return 0;
}

int xrma_fabric_deregister(struct xrma_fabric_mr *mr)
{
	int error;

	if (!mr)
		return -EINVAL;
	/* The half that can refuse goes first, so that a refusal changes nothing. */
	error = mr->fid ? fi_close(&mr->fid->fid) : 0;
	if (error)
		return error;
	if (mr->mem)
		xrma_mem_deregister(mr->mem);
	atomic_fetch_sub(&mr->fabric->users, 1);
	free(mr);
	return 0;
}

struct fid_mr *xrma_fabric_fid(const struct xrma_fabric_mr *mr)
{
	return mr ? mr->fid : NULL;
}
