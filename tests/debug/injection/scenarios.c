// SPDX-License-Identifier: MIT
/* Every ioctl of both devices, every kind of fault, and the calls that reshape an attachment. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "injection.h"

#define ARGUMENTS(member, ...) SET_ARGUMENTS(&f->arguments, member, __VA_ARGS__)

/* The outcomes */

static void view_shows_memory(struct fixture *f)
{
	ck_assert(shows_owners_memory(f, VIEW, PAGE));
}

static void view_is_gone(struct fixture *f __attribute__((unused)))
{
	ck_assert_int_ne(try_load(VIEW), 0);
}

static void view_has_moved(struct fixture *f)
{
	ck_assert(shows_owners_memory(f, ELSEWHERE, PAGE));
}

static void local_shows_memory(struct fixture *f)
{
	ck_assert(shows_owners_memory(f, LOCAL, 2 * PAGE));
}

static void owner_sees_stores(struct fixture *f)
{
	ck_assert(PEER_CALL(f->owner, pattern_matches, f->memory, 2 * PAGE, NEW_PATTERN));
}

static void local_is_pinned(struct fixture *f)
{
	ck_assert_uint_eq(read_field("VmPin", "/proc/self/status") * KIB, f->length);
	ck_assert_uint_eq(resident_pages(LOCAL, f->length), f->length / PAGE);
}

static void event_names_permit(struct fixture *f)
{
	ck_assert_uint_eq(f->arguments.event.out_permit, f->permit);
}

static void status_is_mapped(struct fixture *f)
{
	struct xrma_status *status = (void *)(uintptr_t)f->arguments.map_status.out_address;

	ck_assert_uint_eq(status->losses, 0);
	ASSERT_SYS(munmap(status, PAGE));
}

/* The arguments for /dev/xrma */

static void for_query(struct fixture *f)
{
	ARGUMENTS(query);
}

static void for_make(struct fixture *f)
{
	ARGUMENTS(make, .address = (uintptr_t)LOCAL, .length = f->length, .mode = 0600);
}

static uint64_t own_segment(struct fixture *f)
{
	for_make(f);
	must_ioctl(XRMA_IOC_MAKE, &f->arguments);
	return f->arguments.make.out_segment;
}

static void for_remove(struct fixture *f)
{
	ARGUMENTS(id, .id = own_segment(f));
}

static void for_get(struct fixture *f)
{
	ARGUMENTS(get, .segment = f->segment);
}

static void for_permit(struct fixture *f)
{
	ARGUMENTS(id, .id = f->permit);
}

static void for_attach(struct fixture *f)
{
	ARGUMENTS(attach, .flags = XRMA_ATTACH_FIXED | XRMA_ATTACH_NO_SIGBUS, .permit = f->permit,
		  .length = f->length, .address = (uintptr_t)VIEW);
}

static void for_replace(struct fixture *f)
{
	for_attach(f);
	f->arguments.flags |= XRMA_ATTACH_REPLACE;
	/* Larger, so that it has to be split */
	map_over(VIEW, 2 * f->length);
}

/* After one that was touched, a small attachment is mapped as it is made. */
static void for_eager_attach(struct fixture *f)
{
	for_attach(f);
	f->arguments.attach.address += HUGE_PAGE;
	must_ioctl(XRMA_IOC_ATTACH, &f->arguments);
	touch_pages(VIEW + HUGE_PAGE, PAGE);
	/* This empties the cache. */
	ASSERT_SYS(PEER_CALL(f->owner, mprotect, f->memory, f->length, PROT_READ));
	for_attach(f);
}

static void for_view(struct fixture *f)
{
	ARGUMENTS(address, .address = (uintptr_t)VIEW);
}

static void for_prefault(struct fixture *f)
{
	ARGUMENTS(prefault, .flags = XRMA_PREFAULT_WRITE, .address = (uintptr_t)VIEW,
		  .length = f->length);
}

static void for_read(struct fixture *f)
{
	static struct xrma_copy_vec vecs[2];

	for (size_t i = 0; i < ARRAY_SIZE(vecs); i++)
		vecs[i] = (struct xrma_copy_vec){ (uintptr_t)LOCAL + i * PAGE, i * PAGE, PAGE };
	ARGUMENTS(copy, .permit = f->permit, .vecs = (uintptr_t)vecs, .count = ARRAY_SIZE(vecs));
}

static void for_write(struct fixture *f)
{
	for_read(f);
	f->arguments.flags = XRMA_COPY_WRITE;
	pattern_fill(LOCAL, 2 * PAGE, NEW_PATTERN);
}

static void for_pin(struct fixture *f)
{
	ARGUMENTS(pin, .address = (uintptr_t)LOCAL, .length = f->length);
}

static void for_unpin(struct fixture *f)
{
	ARGUMENTS(pin, .address = (uintptr_t)LOCAL + PAGE, .length = PAGE);
	must_ioctl(XRMA_IOC_PIN, &f->arguments);
	ARGUMENTS(id, .id = f->arguments.pin.out_pin);
}

/* A region in the middle leaves two gaps, so one can be added and the other fail. */
static void for_pin_around(struct fixture *f)
{
	for_unpin(f);
	for_pin(f);
}

static void for_event(struct fixture *f)
{
	ASSERT_OK(PEER_CALL(f->owner, xrma_remove, f->segment));
	ARGUMENTS(event);
}

static void for_map_status(struct fixture *f)
{
	ARGUMENTS(map_status);
}

static void for_counters(struct fixture *f)
{
	ARGUMENTS(counters, .values = (uintptr_t)LOCAL, .capacity = XRMA_COUNTER_COUNT);
}

static void for_list(struct fixture *f)
{
	ARGUMENTS(list, .kind = XRMA_LIST_PROCESSES, .record_size = 256,
		  .records = (uintptr_t)LOCAL, .capacity = 2);
}

/* The arguments for /dev/xpmem */

static void for_xpmem_make(struct fixture *f)
{
	f->arguments.xpmem_make = (struct xpmem_cmd_make){ (uintptr_t)LOCAL, f->length,
							   XPMEM_PERMIT_MODE, 0600, 0 };
}

static void for_xpmem_remove(struct fixture *f)
{
	f->arguments.xpmem_number = own_segment(f);
}

static void for_xpmem_get(struct fixture *f)
{
	f->arguments.xpmem_get = (struct xpmem_cmd_get){ f->segment, XPMEM_RDWR, XPMEM_PERMIT_MODE,
							 0, 0 };
}

static void for_xpmem_release(struct fixture *f)
{
	f->arguments.xpmem_number = f->permit;
}

static void for_xpmem_attach(struct fixture *f)
{
	f->arguments.xpmem_attach = (struct xpmem_cmd_attach){
		.permit = f->permit,
		.length = f->length,
		.address = (uintptr_t)VIEW,
	};
}

static void for_xpmem_detach(struct fixture *f)
{
	f->arguments.xpmem_number = (uintptr_t)VIEW;
}

/* What is no ioctl. A fault that finds no memory is repeated; a signal would end the test. */

static int open_it(struct fixture *f)
{
	return SYS_RESULT(f->fd = open(XRMA_DEVICE_PATH, O_RDWR));
}

static int close_it(struct fixture *f)
{
	int fd = f->fd;

	f->fd = -1;
	return SYS_RESULT(close(fd));
}

static int load_view(struct fixture *f __attribute__((unused)))
{
	touch_pages(VIEW, 2 * PAGE);
	return 0;
}

static int store_view(struct fixture *f __attribute__((unused)))
{
	pattern_fill(VIEW, 2 * PAGE, NEW_PATTERN);
	return 0;
}

static int futex_on_view(struct fixture *f __attribute__((unused)))
{
	uint32_t nobody = 0;

	return SYS_RESULT(syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0, VIEW,
				  FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)));
}

static void break_view(struct fixture *f)
{
	for_attach(f);
	must_ioctl(XRMA_IOC_ATTACH, &f->arguments);
	ASSERT_OK(PEER_CALL(f->owner, xrma_remove, f->segment));
}

static void view_is_broken(struct fixture *f)
{
	for_view(f);
	ASSERT_ERRNO(ioctl(f->fd, XRMA_IOC_CHECK_ATTACHMENT, &f->arguments), ENXIO);
}

static int move_view(struct fixture *f)
{
	return SYS_RESULT(
		mremap(VIEW, f->length, f->length, MREMAP_MAYMOVE | MREMAP_FIXED, ELSEWHERE));
}

#define IOCTL(name_, ...)                                                \
	{                                                                \
		.name = #name_, .request = XRMA_IOC_##name_, __VA_ARGS__ \
	}
#define XPMEM(name_, ...)                                                          \
	{                                                                          \
		.name = "xpmem " #name_, .request = XPMEM_CMD_##name_, __VA_ARGS__ \
	}
#define ACCESS(name_, stage_, source_, ...)                                                        \
	{                                                                                          \
		.name = name_ " " #source_, .stage = stage_, .source = source_, .allocates = true, \
		__VA_ARGS__                                                                        \
	}
#define LOAD(source_) \
	ACCESS("load", ATTACHED, source_, .call = load_view, .verify = view_shows_memory)
#define STORE(name_, stage_, source_) \
	ACCESS(name_, stage_, source_, .call = store_view, .verify = owner_sees_stores)
#define PREFAULT(source_)                                                   \
	ACCESS("PREFAULT", ATTACHED, source_, .request = XRMA_IOC_PREFAULT, \
	       .prepare = for_prefault, .verify = view_shows_memory)
#define COPY_OUT(source_)                                                                      \
	ACCESS("COPY from", PERMITTED, source_, .request = XRMA_IOC_COPY, .prepare = for_read, \
	       .verify = local_shows_memory)
#define COPY_IN(source_)                                                                      \
	ACCESS("COPY to", PERMITTED, source_, .request = XRMA_IOC_COPY, .prepare = for_write, \
	       .verify = owner_sees_stores)

const struct scenario scenarios[] = {
	{ .name = "open", .call = open_it, .allocates = true },
	{ .name = "close", .stage = READ_ONCE, .call = close_it, .verify = view_is_gone },

	IOCTL(QUERY, .stage = OPENED, .prepare = for_query),
	IOCTL(MAKE, .stage = OPENED, .prepare = for_make, .allocates = true),
	IOCTL(REMOVE, .stage = OPENED, .prepare = for_remove),
	IOCTL(GET, .stage = OPENED, .prepare = for_get, .allocates = true),
	IOCTL(RELEASE, .stage = READ_ONCE, .prepare = for_permit, .verify = view_is_gone),
	IOCTL(ATTACH, .stage = PERMITTED, .prepare = for_attach, .verify = view_shows_memory,
	      .allocates = true),
	IOCTL(ATTACH, .stage = PERMITTED, .prepare = for_replace, .verify = view_shows_memory,
	      .allocates = true),
	IOCTL(ATTACH, .stage = PERMITTED, .prepare = for_eager_attach, .verify = view_shows_memory,
	      .allocates = true),
	IOCTL(DETACH, .stage = READ_ONCE, .prepare = for_view, .verify = view_is_gone),
	PREFAULT(UNTOUCHED),
	PREFAULT(HUGE),
	COPY_OUT(RESIDENT),
	COPY_OUT(SWAPPED),
	COPY_IN(UNTOUCHED),
	IOCTL(PIN, .stage = OPENED, .prepare = for_pin, .verify = local_is_pinned,
	      .allocates = true),
	IOCTL(PIN, .stage = OPENED, .prepare = for_pin_around, .verify = local_is_pinned,
	      .allocates = true),
	IOCTL(UNPIN, .stage = OPENED, .prepare = for_unpin),
	IOCTL(NEXT_EVENT, .stage = PERMITTED, .prepare = for_event, .verify = event_names_permit),
	IOCTL(MAP_STATUS, .stage = OPENED, .prepare = for_map_status, .verify = status_is_mapped,
	      .allocates = true),
	IOCTL(CHECK_PERMIT, .stage = PERMITTED, .prepare = for_permit),
	IOCTL(CHECK_ATTACHMENT, .stage = ATTACHED, .prepare = for_view),
	IOCTL(COUNTERS, .stage = OPENED, .prepare = for_counters),
	IOCTL(LIST, .stage = OPENED, .prepare = for_list),

	XPMEM(VERSION, .stage = OPENED),
	XPMEM(MAKE, .stage = OPENED, .prepare = for_xpmem_make, .allocates = true),
	XPMEM(REMOVE, .stage = OPENED, .prepare = for_xpmem_remove),
	XPMEM(GET, .stage = OPENED, .prepare = for_xpmem_get, .allocates = true),
	XPMEM(RELEASE, .stage = READ_ONCE, .prepare = for_xpmem_release, .verify = view_is_gone),
	XPMEM(ATTACH, .stage = PERMITTED, .prepare = for_xpmem_attach, .verify = view_shows_memory,
	      .allocates = true),
	XPMEM(DETACH, .stage = READ_ONCE, .prepare = for_xpmem_detach, .verify = view_is_gone),
	XPMEM(FORK_BEGIN, .stage = OPENED),
	XPMEM(FORK_END, .stage = OPENED),

	LOAD(RESIDENT),
	LOAD(UNTOUCHED),
	LOAD(HUGE),
	LOAD(SWAPPED),
	LOAD(ON_DISK),
	STORE("store", ATTACHED, UNTOUCHED),
	STORE("store", ATTACHED, UNTOUCHED_SHMEM),
	STORE("store after load", READ_ONCE, ZERO_PAGE),
	STORE("store after load", READ_ONCE, ON_DISK),
	ACCESS("futex", ATTACHED, UNTOUCHED, .call = futex_on_view, .verify = view_shows_memory),
	{ .name = "load from a lost segment",
	  .stage = PERMITTED,
	  .prepare = break_view,
	  .call = load_view,
	  .verify = view_is_broken },
	ACCESS("mremap", READ_ONCE, RESIDENT, .call = move_view, .verify = view_has_moved),
};

const size_t scenario_count = ARRAY_SIZE(scenarios);
