// SPDX-License-Identifier: MIT
/* The rules that every ioctl shares, tried on a valid call of each with one thing wrong. */
#include "helpers/helpers.h"

#define CALL_COUNT (XRMA_IOC_LIST - XRMA_IOC_QUERY + 1)
#define LEVELS (XRMA_COUNTER_PINS + 1)

struct header {
	uint32_t size;
	uint32_t flags;
};

struct call {
	int fd;
	unsigned long request;
	struct header *argument; /* at the start of two pages of zeros */
	size_t first_output; /* where the out_* fields begin */
	uint64_t levels[LEVELS];
	uint64_t mapped;
};

#define ARGUMENT(type, ...) \
	(*(struct type *)call.argument = (struct type){ .size = sizeof(struct type), __VA_ARGS__ })
#define WITH_OUTPUT(type, output, ...) \
	(ARGUMENT(type, __VA_ARGS__), call.first_output = offsetof(struct type, output))

static uint64_t mapped_kib(void)
{
	return read_field("VmSize", "/proc/self/status");
}

static struct call valid_call(int index)
{
	static uint64_t scratch[64];
	static struct xrma_copy_vec vec = { .length = 8 };
	struct call call = { xrma_fd(), XRMA_IOC_QUERY + index,
			     .argument = map_anonymous(2 * PAGE) };
	uintptr_t memory = (uintptr_t)map_pattern(PAGE, 1);
	uint64_t segment = make_range((void *)memory, PAGE, 0600);
	uint64_t permit = get_permit(segment, 0);
	uintptr_t view = (uintptr_t)attach(permit, 0, PAGE, 0);

	vec.local = (uintptr_t)scratch;
	switch (call.request) {
	case XRMA_IOC_QUERY:
		WITH_OUTPUT(xrma_ioc_query, out_abi_version);
		break;
	case XRMA_IOC_MAKE:
		WITH_OUTPUT(xrma_ioc_make, out_segment, .address = memory, .length = PAGE);
		break;
	case XRMA_IOC_REMOVE:
		ARGUMENT(xrma_ioc_id, .id = segment);
		break;
	case XRMA_IOC_GET:
		WITH_OUTPUT(xrma_ioc_get, out_permit, .segment = segment);
		break;
	case XRMA_IOC_RELEASE:
	case XRMA_IOC_CHECK_PERMIT:
		ARGUMENT(xrma_ioc_id, .id = permit);
		break;
	case XRMA_IOC_ATTACH:
		WITH_OUTPUT(xrma_ioc_attach, out_address, .permit = permit, .length = PAGE);
		break;
	case XRMA_IOC_DETACH:
	case XRMA_IOC_CHECK_ATTACHMENT:
		ARGUMENT(xrma_ioc_address, .address = view);
		break;
	case XRMA_IOC_PREFAULT:
		ARGUMENT(xrma_ioc_prefault, .address = view, .length = PAGE);
		break;
	case XRMA_IOC_COPY:
		WITH_OUTPUT(xrma_ioc_copy, out_copied, .permit = permit, .vecs = (uintptr_t)&vec,
			    .count = 1);
		break;
	case XRMA_IOC_PIN:
		WITH_OUTPUT(xrma_ioc_pin, out_pin, .address = memory, .length = PAGE);
		break;
	case XRMA_IOC_UNPIN:
		ARGUMENT(xrma_ioc_id, .id = pin((void *)memory, PAGE));
		break;
	case XRMA_IOC_NEXT_EVENT:
		ASSERT_OK(xrma_remove(segment));
		WITH_OUTPUT(xrma_ioc_event, out_permit);
		break;
	case XRMA_IOC_MAP_STATUS:
		WITH_OUTPUT(xrma_ioc_map_status, out_address);
		break;
	case XRMA_IOC_COUNTERS:
		WITH_OUTPUT(xrma_ioc_counters, out_count, .values = (uintptr_t)scratch,
			    .capacity = ARRAY_SIZE(scratch));
		break;
	case XRMA_IOC_LIST:
		WITH_OUTPUT(xrma_ioc_list, out_count, .record_size = 8,
			    .records = (uintptr_t)scratch, .capacity = ARRAY_SIZE(scratch));
		break;
	}
	for (int i = 0; i < LEVELS; i++)
		call.levels[i] = own_counter(i);
	call.mapped = mapped_kib();
	return call;
}

static int issue(const struct call *call)
{
	return SYS_RESULT(ioctl(call->fd, call->request, call->argument));
}

/* The call still works, so the failures before it used nothing up. */
static void assert_nothing_changed(const struct call *call)
{
	for (int i = 0; i < LEVELS; i++)
		ck_assert_uint_eq(own_counter(i), call->levels[i]);
	ck_assert_uint_eq(mapped_kib(), call->mapped);
	ASSERT_OK(issue(call));
}

static void try_short_structs(struct call *call)
{
	uint32_t size = call->argument->size;

	for (call->argument->size = 0; call->argument->size < size; call->argument->size++)
		ASSERT_ERROR(issue(call), EINVAL);
}

static void try_unknown_fields(struct call *call)
{
	uint32_t size = call->argument->size;

	call->argument->size = size + 64;
	((char *)call->argument)[size + 63] = 1;
	ASSERT_ERROR(issue(call), E2BIG);
	/* It wins over a bad flag, whose meaning that field may define. */
	call->argument->flags = 1U << 31;
	ASSERT_ERROR(issue(call), E2BIG);
	call->argument->flags = 0;
	call->argument->size = UINT32_MAX;
	ASSERT_ERROR(issue(call), E2BIG);
	((char *)call->argument)[size + 63] = 0;
	call->argument->size = size;
}

static void try_unknown_flags(struct call *call)
{
	for (int bit = 4; bit < 32; bit++) {
		call->argument->flags = 1U << bit;
		ASSERT_ERROR(issue(call), EOPNOTSUPP);
	}
	call->argument->flags = 0;
}

static void try_bad_pointers(struct call *call)
{
	char *pages = (char *)call->argument, *cut = pages + PAGE - sizeof(struct header);

	ASSERT_ERRNO(ioctl(call->fd, call->request, NULL), EFAULT);
	ASSERT_ERRNO(ioctl(call->fd, call->request, -PAGE), EFAULT);

	memcpy(cut, call->argument, sizeof(struct header));
	ASSERT_SYS(mprotect(pages + PAGE, PAGE, PROT_NONE));
	ASSERT_ERRNO(ioctl(call->fd, call->request, cut), EFAULT);
}

/* An object whose id cannot be reported must not come to exist. */
static void try_unwritable_output(struct call *call)
{
	if (!call->first_output)
		return;
	ASSERT_SYS(mprotect(call->argument, PAGE, PROT_READ));
	ASSERT_ERROR(issue(call), EFAULT);
	ASSERT_SYS(mprotect(call->argument, PAGE, READ_WRITE));
}

static void try_from_a_child(struct call *call)
{
	int inherited = dup(call->fd);
	pid_t child = start_child();

	if (!child) {
		call->fd = inherited;
		ASSERT_ERROR(issue(call), EBADFD);
		ASSERT_ERRNO(ioctl(inherited, call->request, NULL), EBADFD);
		_exit(0);
	}
	reap_success(child);
}

TEST(a_malformed_call_gets_its_errno_and_changes_nothing, .runs = CALL_COUNT)
{
	struct call call = valid_call(_i);

	try_short_structs(&call);
	try_unknown_fields(&call);
	try_unknown_flags(&call);
	try_bad_pointers(&call);
	try_unwritable_output(&call);
	try_from_a_child(&call);
	assert_nothing_changed(&call);
}

TEST(a_newer_program_with_longer_structs_still_works)
{
	for (int i = 0; i < (int)CALL_COUNT; i++) {
		struct call call = valid_call(i);
		uint32_t size = call.argument->size;

		call.argument->size += 64;
		memset((char *)call.argument + size + 64, 0xaa, 64);
		ASSERT_OK(issue(&call));
		ck_assert_uint_eq(call.argument->size, size + 64);
		ck_assert(all_bytes_are((char *)call.argument + size, 64, 0));
		ck_assert(all_bytes_are((char *)call.argument + size + 64, 64, 0xaa));
	}
}

TEST(output_fields_are_never_read)
{
	for (int i = 0; i < (int)CALL_COUNT; i++) {
		struct call call = valid_call(i);
		char *output = (char *)call.argument + call.first_output;
		size_t length = call.argument->size - call.first_output;

		if (!call.first_output)
			continue;
		memset(output, 0xff, length);
		ASSERT_OK(issue(&call));
		for (size_t at = 0; at < length; at += 8)
			ck_assert(!all_bytes_are(output + at, length < 8 ? length : 8, 0xff));
	}
}

TEST(reserved_fields_must_be_zero)
{
	struct call make = valid_call(XRMA_IOC_MAKE - XRMA_IOC_QUERY);
	struct call copy = valid_call(XRMA_IOC_COPY - XRMA_IOC_QUERY);

	((struct xrma_ioc_make *)make.argument)->reserved = 1;
	ASSERT_ERROR(issue(&make), EOPNOTSUPP);
	((struct xrma_ioc_copy *)copy.argument)->reserved = 1;
	ASSERT_ERROR(issue(&copy), EOPNOTSUPP);
}

TEST(unknown_requests_are_enotty)
{
	struct xrma_ioc_query argument = { .size = sizeof(argument) };
	int fd = open_device();

	ASSERT_ERRNO(ioctl(fd, _IO(XRMA_IOC_TYPE, 0xff), &argument), ENOTTY);
	ASSERT_ERRNO(ioctl(fd, XRMA_IOC_QUERY + CALL_COUNT, NULL), ENOTTY);
	ASSERT_ERRNO(ioctl(fd, _IO(XRMA_IOC_TYPE + 1, 0), &argument), ENOTTY);
	ASSERT_ERRNO(ioctl(fd, _IOWR(XRMA_IOC_TYPE, 0, argument), &argument), ENOTTY);
	ASSERT_ERRNO(ioctl(fd, _IO('x', 0), NULL), ENOTTY);
	ck_assert(!isatty(fd));
}

TEST(the_device_cannot_be_mapped_read_or_written)
{
	int fd = open_device();
	char byte = 0;

	ASSERT_ERRNO(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0), ENODEV);
	ASSERT_ERRNO(read(fd, &byte, 1), EINVAL);
	ASSERT_ERRNO(write(fd, &byte, 1), EINVAL);
}

TEST(the_query_describes_one_module_to_every_process)
{
	struct xrma_ioc_query *theirs = map_shared(sizeof(*theirs)), ours = query();

	ck_assert_uint_eq(ours.out_abi_version, XRMA_ABI_VERSION);
	ck_assert_uint_ne(ours.out_node_id, 0);
	ck_assert(ours.out_features & XRMA_FEATURE_XPMEM_DEVICE);
	ck_assert(!(ours.out_features & XRMA_FEATURE_SHARE_WHOLE));
	ASSERT_OK(PEER_CALL(peer_start_as(USER_BOB), xrma_query, theirs, sizeof(*theirs)));
	ck_assert_mem_eq(theirs, &ours, sizeof(ours));
}

/* Flags come first, then the id, then what is allowed, then the range, then the memory. */
TEST(of_two_errors_the_same_one_always_wins)
{
	char *memory = map_pattern(PAGE, 1);
	uint64_t segment = make_range(memory, PAGE, 0400), permit = get_permit(segment, 0), id;
	void *view;

	ASSERT_ERROR(xrma_make(memory, 0, 0600, 1U << 31, &id), EOPNOTSUPP);
	ASSERT_ERROR(xrma_get(UNKNOWN_ID, 1U << 31, &id, NULL), EOPNOTSUPP);
	ASSERT_ERROR(xrma_attach(UNKNOWN_ID, 0, 0, 1U << 31, &view), EOPNOTSUPP);
	ASSERT_ERROR(xrma_attach(UNKNOWN_ID, 0, 0, 0, &view), ENOENT);
	ASSERT_ERROR(xrma_attach(UNKNOWN_ID, GIB, PAGE, 0, &view), ENOENT);
	ASSERT_ERROR(xrma_attach_at(permit, GIB, PAGE, 0, memory, &view), ERANGE);
	ASSERT_ERROR(xrma_copy(UNKNOWN_ID, NULL, 0, 0, NULL), EINVAL);
	ASSERT_ERROR(xrma_write(UNKNOWN_ID, GIB, memory, 1), ENOENT);
	ASSERT_ERROR(xrma_write(permit, GIB, memory, 1), EACCES);
	ASSERT_ERROR(xrma_read(permit, GIB, NULL, 1), ERANGE);

	ASSERT_OK(xrma_remove(segment));
	ASSERT_ERROR(xrma_get(segment, XRMA_GET_WRITE, &id, NULL), ENOENT);
	ASSERT_ERROR(xrma_attach(permit, 0, 0, 0, &view), EINVAL);
	ASSERT_ERROR(xrma_attach_at(permit, 0, PAGE, 0, memory, &view), EIDRM);
}
