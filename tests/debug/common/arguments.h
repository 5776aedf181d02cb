/* SPDX-License-Identifier: MIT */
/* The argument of any ioctl of the two devices, for tests that fill it in by hand. */
#ifndef TESTS_DEBUG_ARGUMENTS_H
#define TESTS_DEBUG_ARGUMENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <xrma.h>

#include "module/helpers/xpmem_device.h"

#define XPMEM_CMD_FORK_BEGIN _IO('x', 7)
#define XPMEM_CMD_FORK_END _IO('x', 8)

struct xpmem_cmd_make {
	uint64_t address;
	uint64_t length;
	int32_t permit_type;
	uint64_t mode;
	uint64_t out_segment;
};

struct xpmem_cmd_get {
	uint64_t segment;
	int32_t access;
	int32_t permit_type;
	uint64_t mode;
	uint64_t out_permit;
};

struct xpmem_cmd_attach {
	uint64_t permit;
	uint64_t offset;
	uint64_t length;
	uint64_t address; /* and the result */
	int32_t unused[2];
};

union arguments {
	struct {
		uint32_t size;
		uint32_t flags;
	};
	struct xrma_ioc_query query;
	struct xrma_ioc_make make;
	struct xrma_ioc_id id;
	struct xrma_ioc_get get;
	struct xrma_ioc_attach attach;
	struct xrma_ioc_address address;
	struct xrma_ioc_prefault prefault;
	struct xrma_ioc_copy copy;
	struct xrma_ioc_pin pin;
	struct xrma_ioc_event event;
	struct xrma_ioc_map_status map_status;
	struct xrma_ioc_counters counters;
	struct xrma_ioc_list list;
	struct xpmem_cmd_make xpmem_make;
	struct xpmem_cmd_get xpmem_get;
	struct xpmem_cmd_attach xpmem_attach;
	uint64_t xpmem_number;
};

/* SET_ARGUMENTS(&arguments, make, .address = ...) is for /dev/xrma's calls, and fills in the size. */
#define SET_ARGUMENTS(arguments, member, ...)                     \
	((arguments)->member = (__typeof__((arguments)->member)){ \
		 .size = sizeof((arguments)->member), __VA_ARGS__ })

/* Fails the test if a device has an ioctl for which `is_covered` is false. */
void assert_every_ioctl(bool (*is_covered)(unsigned long request));

static inline bool is_xpmem_request(unsigned long request)
{
	return _IOC_TYPE(request) == 'x';
}

#endif /* TESTS_DEBUG_ARGUMENTS_H */
