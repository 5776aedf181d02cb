/* SPDX-License-Identifier: MIT */
/* Differences between libfabric's releases: in its headers, and in the library that loads us */
#ifndef XFI_COMPAT_H
#define XFI_COMPAT_H

#include <stddef.h>

#include <rdma/fabric.h>
#include <rdma/fi_eq.h>

/* Gone from the headers of 2.x */
#ifndef container_of
#define container_of(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))
#endif
#ifndef count_of
#define count_of(array) (sizeof(array) / sizeof((array)[0]))
#endif
#define XFI_PROV_SPECIFIC (1U << 31)

/* Applications still use these, but in 2.x their names raise a warning. */
#define XFI_MR_BASIC (1 << 0)
#define XFI_MR_SCALABLE (1 << 1)
#define XFI_REG_MR (1ULL << 59)
#define XFI_LOCAL_MR (1ULL << 55)

/* Flags of fi_getinfo() that libfabric keeps private. They are the same from 1.17 to 2.6. */
#define XFI_CORE_PROV_ONLY (1ULL << 59) /* the caller is a utility provider */
#define XFI_GETINFO_HIDDEN (1ULL << 60) /* FI_PROVIDER is to filter nothing */

/* FI_PROGRESS_CONTROL_UNIFIED, from 1.21 on */
#define XFI_PROGRESS_CONTROL_UNIFIED (FI_PROGRESS_MANUAL + 1)

/* struct fi_cq_err_entry, for applications of API 1.20 on */
struct xfi_error_entry_1_20 {
	struct fi_cq_tagged_entry entry;
	size_t olen;
	int err;
	int prov_errno;
	void *err_data;
	size_t err_data_size;
	fi_addr_t src_addr;
};

/* struct fi_domain_attr from `tclass` to its end, as libraries from 2.5 on allocate it */
struct xfi_domain_attr_end_2_5 {
	uint32_t tclass;
	size_t max_ep_auth_key;
	uint32_t max_group_id;
	uint64_t max_cntr_value;
	uint64_t max_err_cntr_value;
};

#endif /* XFI_COMPAT_H */
