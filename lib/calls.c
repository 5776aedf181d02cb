// SPDX-License-Identifier: MIT
/* One wrapper for each ioctl. The module checks the arguments. */
#include <errno.h>
#include <string.h>

#include <xrma.h>

#include "device.h"

static int call_on_id(unsigned long request, uint64_t id)
{
	struct xrma_ioc_id call = { .size = sizeof(call), .id = id };

	return xrma_ioctl(request, &call);
}

static int call_on_address(unsigned long request, const void *address)
{
	struct xrma_ioc_address call = { .size = sizeof(call), .address = (uintptr_t)address };

	return xrma_ioctl(request, &call);
}

/* A count that the ABI cannot hold must not wrap round to a small one. */
static uint32_t saturate(size_t count)
{
	return count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
}

int xrma_query(struct xrma_ioc_query *query, size_t query_size)
{
	if (!query)
		return -EFAULT;
	if (query_size < offsetof(struct xrma_ioc_query, out_abi_version) ||
	    query_size > UINT32_MAX)
		return -EINVAL;
	memset(query, 0, query_size);
	query->size = (uint32_t)query_size;
	return xrma_ioctl(XRMA_IOC_QUERY, query);
}

int xrma_make(const void *address, size_t length, unsigned int mode, unsigned int flags,
	      uint64_t *segment)
{
	struct xrma_ioc_make make = {
		.size = sizeof(make),
		.flags = flags,
		.address = (uintptr_t)address,
		.length = length,
		.mode = mode,
	};
	int error = segment ? xrma_ioctl(XRMA_IOC_MAKE, &make) : -EFAULT;

	if (!error)
		*segment = make.out_segment;
	return error;
}

int xrma_remove(uint64_t segment)
{
	return call_on_id(XRMA_IOC_REMOVE, segment);
}

int xrma_pin(const void *address, size_t length, uint64_t *pin)
{
	struct xrma_ioc_pin call = {
		.size = sizeof(call),
		.address = (uintptr_t)address,
		.length = length,
	};
	int error = pin ? xrma_ioctl(XRMA_IOC_PIN, &call) : -EFAULT;

	if (!error)
		*pin = call.out_pin;
	return error;
}

int xrma_unpin(uint64_t pin)
{
	return call_on_id(XRMA_IOC_UNPIN, pin);
}

int xrma_get(uint64_t segment, unsigned int flags, uint64_t *permit, struct xrma_extent *extent)
{
	struct xrma_ioc_get get = { .size = sizeof(get), .flags = flags, .segment = segment };
	int error = permit ? xrma_ioctl(XRMA_IOC_GET, &get) : -EFAULT;

	if (error)
		return error;
	*permit = get.out_permit;
	if (extent) {
		extent->offset = get.out_offset;
		extent->length = get.out_length;
	}
	return 0;
}

int xrma_release(uint64_t permit)
{
	return call_on_id(XRMA_IOC_RELEASE, permit);
}

static int attach(uint64_t permit, uint64_t offset, size_t length, unsigned int flags, void *where,
		  void **address)
{
	struct xrma_ioc_attach call = {
		.size = sizeof(call),
		.flags = flags,
		.permit = permit,
		.offset = offset,
		.length = length,
		.address = (uintptr_t)where,
	};
	int error = address ? xrma_ioctl(XRMA_IOC_ATTACH, &call) : -EFAULT;

	if (!error)
		*address = (void *)(uintptr_t)call.out_address;
	return error;
}

int xrma_attach(uint64_t permit, uint64_t offset, size_t length, unsigned int flags, void **address)
{
	/* There is no address here, and FIXED would take that to mean address 0. */
	if (flags & XRMA_ATTACH_FIXED)
		return -EINVAL;
	return attach(permit, offset, length, flags, NULL, address);
}

int xrma_attach_at(uint64_t permit, uint64_t offset, size_t length, unsigned int flags, void *where,
		   void **address)
{
	return attach(permit, offset, length, flags | XRMA_ATTACH_FIXED, where, address);
}

int xrma_detach(const void *address)
{
	return call_on_address(XRMA_IOC_DETACH, address);
}

int xrma_prefault(const void *address, size_t length, unsigned int flags)
{
	struct xrma_ioc_prefault prefault = {
		.size = sizeof(prefault),
		.flags = flags,
		.address = (uintptr_t)address,
		.length = length,
	};

	return xrma_ioctl(XRMA_IOC_PREFAULT, &prefault);
}

int xrma_copy(uint64_t permit, const struct xrma_copy_vec *vecs, size_t count, unsigned int flags,
	      uint64_t *copied)
{
	struct xrma_ioc_copy copy = {
		.size = sizeof(copy),
		.flags = flags,
		.permit = permit,
		.vecs = (uintptr_t)vecs,
		.count = saturate(count),
	};
	int error = xrma_ioctl(XRMA_IOC_COPY, &copy);

	if (copied)
		*copied = copy.out_copied;
	return error;
}

int xrma_read(uint64_t permit, uint64_t offset, void *to, size_t length)
{
	struct xrma_copy_vec vec = { .local = (uintptr_t)to, .offset = offset, .length = length };

	return xrma_copy(permit, &vec, 1, 0, NULL);
}

int xrma_write(uint64_t permit, uint64_t offset, const void *from, size_t length)
{
	struct xrma_copy_vec vec = { .local = (uintptr_t)from, .offset = offset, .length = length };

	return xrma_copy(permit, &vec, 1, XRMA_COPY_WRITE, NULL);
}

int xrma_next_event(uint64_t *permit, uint64_t *segment)
{
	struct xrma_ioc_event event = { .size = sizeof(event) };
	int error = permit && segment ? xrma_ioctl(XRMA_IOC_NEXT_EVENT, &event) : -EFAULT;

	if (error)
		return error;
	*permit = event.out_permit;
	*segment = event.out_segment;
	return 0;
}

int xrma_check_permit(uint64_t permit)
{
	return call_on_id(XRMA_IOC_CHECK_PERMIT, permit);
}

int xrma_check_attachment(const void *address)
{
	return call_on_address(XRMA_IOC_CHECK_ATTACHMENT, address);
}

int xrma_counters(uint64_t process, unsigned int flags, uint64_t *values, size_t capacity)
{
	struct xrma_ioc_counters counters = {
		.size = sizeof(counters),
		.flags = flags,
		.process = process,
		.values = (uintptr_t)values,
		.capacity = saturate(capacity),
	};
	int error = xrma_ioctl(XRMA_IOC_COUNTERS, &counters);

	return error ? error : (int)counters.out_count;
}

int xrma_list(enum xrma_list_kind kind, uint64_t process, void *records, size_t record_size,
	      size_t capacity)
{
	struct xrma_ioc_list list = {
		.size = sizeof(list),
		.kind = kind,
		.record_size = saturate(record_size),
		.process = process,
		.records = (uintptr_t)records,
		.capacity = saturate(capacity),
	};
	int error = xrma_ioctl(XRMA_IOC_LIST, &list);

	return error ? error : (int)list.out_count;
}
