// SPDX-License-Identifier: MIT
/* For each ioctl: how to choose its arguments, what a success means, and how it may fail. */
#include "fuzz.h"

#define MOST_VECS 20

static uint32_t some_of(uint32_t flags)
{
	return flags & dice_bits();
}

static uint32_t random_mode(void)
{
	return mostly(one_in(4) ? roll(01000) : 0666);
}

/* Now and then an id of the wrong kind, or another process's */
static uint64_t id_from(struct pool *pool)
{
	struct pool *const others[] = { &board->segments, &mine.permits, &mine.pins };

	return mostly(pool_pick(one_in(16) ? PICK(others) : pool).id);
}

static uint64_t segment_to_get(void)
{
	if (one_in(10))
		return one_in(2) ? board->secret.id : board->exhibit.id;
	return id_from(one_in(3) ? &mine.segments : &board->segments);
}

static struct object attached_bytes(void)
{
	return one_in(8) ? random_bytes() : random_part(pool_pick(&mine.attachments));
}

/* What successes mean */

static void made(uint64_t segment)
{
	pool_add(&mine.segments, (struct object){ .id = segment });
	pool_add(&board->segments, (struct object){ .id = segment });
	mine.levels[XRMA_COUNTER_SEGMENTS]++;
}

static void got(uint64_t segment, bool write, struct object permit)
{
	if (segment == board->secret.id || (segment == board->exhibit.id && write))
		violation("breach", "a permit that the mode forbids");
	pool_add(&mine.permits, permit);
	mine.levels[XRMA_COUNTER_PERMITS]++;
}

static void attached(uint64_t address, uint64_t length)
{
	uint64_t into_page = address % PAGE;

	pool_add(&mine.attachments, (struct object){ 0, address - into_page, into_page + length });
}

#define NOTE(name)                                                             \
	static void name(const union arguments *asked __attribute__((unused)), \
			 const union arguments *answer __attribute__((unused)))

NOTE(note_make)
{
	made(answer->make.out_segment);
}

NOTE(note_xpmem_make)
{
	made(answer->xpmem_make.out_segment);
}

NOTE(note_remove)
{
	mine.levels[XRMA_COUNTER_SEGMENTS]--;
}

NOTE(note_get)
{
	got(asked->get.segment, asked->flags & XRMA_GET_WRITE,
	    (struct object){ answer->get.out_permit, answer->get.out_offset,
			     answer->get.out_length });
}

/* This call does not tell the extent, so guess. */
NOTE(note_xpmem_get)
{
	got(asked->xpmem_get.segment, asked->xpmem_get.access == XPMEM_RDWR,
	    (struct object){ answer->xpmem_get.out_permit, 0, one_in(3) ? UINT64_MAX : PAGE });
}

NOTE(note_release)
{
	mine.levels[XRMA_COUNTER_PERMITS]--;
}

NOTE(note_attach)
{
	attached(answer->attach.out_address, asked->attach.length);
}

NOTE(note_xpmem_attach)
{
	attached(answer->xpmem_attach.address, asked->xpmem_attach.length);
}

NOTE(note_pin)
{
	pool_add(&mine.pins, (struct object){ .id = answer->pin.out_pin });
	mine.levels[XRMA_COUNTER_PINS]++;
}

NOTE(note_unpin)
{
	mine.levels[XRMA_COUNTER_PINS]--;
}

NOTE(note_status)
{
	void *page = (void *)(uintptr_t)answer->map_status.out_address;

	if (!mprotect(page, PAGE, READ_WRITE))
		violation("breach", "the status page can be made writable");
	ASSERT_OK(try_load(page));
	ASSERT_SYS(munmap(page, PAGE));
}

/* The arguments for /dev/xrma */

static void choose_make(union arguments *a)
{
	struct object range = one_in(8) ? (struct object){ 0 } : random_bytes();

	SET_ARGUMENTS(a, make, .flags = some_of(XRMA_MAKE_ABSOLUTE), .address = mostly(range.start),
		      .length = mostly(range.length), .mode = random_mode(), .reserved = mostly(0));
	if (!range.length || one_in(50))
		a->flags |= XRMA_MAKE_WHOLE;
}

static void choose_segment(union arguments *a)
{
	SET_ARGUMENTS(a, id, .id = id_from(&mine.segments));
}

static void choose_get(union arguments *a)
{
	SET_ARGUMENTS(a, get, .flags = one_in(4) ? 0 : XRMA_GET_WRITE, .segment = segment_to_get());
}

static void choose_permit(union arguments *a)
{
	SET_ARGUMENTS(a, id, .id = id_from(&mine.permits));
}

static void choose_attach(union arguments *a)
{
	struct object part = random_part(pool_pick(&mine.permits));

	SET_ARGUMENTS(a, attach, .flags = some_of(XRMA_ATTACH_NO_SIGBUS), .permit = mostly(part.id),
		      .offset = mostly(part.start), .length = mostly(part.length));
	if (one_in(6))
		a->flags |= XRMA_ATTACH_READ_ONLY;
	if (!one_in(4)) {
		a->flags |= XRMA_ATTACH_FIXED | (one_in(4) ? 0 : XRMA_ATTACH_REPLACE);
		a->attach.address = mostly(random_pages().start);
	}
}

static void choose_address(union arguments *a)
{
	SET_ARGUMENTS(a, address, .address = mostly(attached_bytes().start));
}

static void choose_prefault(union arguments *a)
{
	struct object range = attached_bytes();

	SET_ARGUMENTS(a, prefault, .flags = some_of(XRMA_PREFAULT_WRITE),
		      .address = mostly(range.start), .length = mostly(range.length));
}

/* The local side is in the playground, so it may be an attachment, even of the same memory. */
static void choose_copy(union arguments *a)
{
	static __thread struct xrma_copy_vec vecs[MOST_VECS];
	struct object permit = pool_pick(&mine.permits);
	uint32_t count = one_in(4) ? 1 + roll(MOST_VECS) : 1;

	for (uint32_t i = 0; i < count; i++) {
		struct object part = random_part(permit);

		if (part.length && !one_in(8))
			part.length = 1 + roll(part.length) % (2 * PAGE);
		vecs[i] = (struct xrma_copy_vec){ random_bytes().start, part.start, part.length };
		if (one_in(count))
			vecs[i] = (struct xrma_copy_vec){ mostly(vecs[i].local), mostly(part.start),
							  mostly(part.length) };
	}
	SET_ARGUMENTS(a, copy, .flags = some_of(XRMA_COPY_WRITE), .permit = mostly(permit.id),
		      .vecs = one_in(50) ? -roll(2 * PAGE) : (uintptr_t)vecs,
		      .count = one_in(50) ? roll(2) * UINT32_MAX : count, .reserved = mostly(0));
}

static void choose_pin(union arguments *a)
{
	struct object range = random_bytes();

	SET_ARGUMENTS(a, pin, .address = mostly(range.start), .length = mostly(range.length));
}

static void choose_unpin(union arguments *a)
{
	SET_ARGUMENTS(a, id, .id = id_from(&mine.pins));
}

/* Serial numbers are small. */
static uint64_t random_process(void)
{
	return mostly(one_in(3) ? roll(1 << roll(16)) : 0);
}

static void choose_counters(union arguments *a)
{
	SET_ARGUMENTS(a, counters, .flags = some_of(XRMA_COUNTERS_NODE),
		      .process = random_process(), .values = mostly(random_bytes().start),
		      .capacity = mostly(roll(2 * XRMA_COUNTER_COUNT)));
}

static void choose_list(union arguments *a)
{
	SET_ARGUMENTS(a, list, .kind = mostly(roll(XRMA_LIST_PERMITS + 1)),
		      .record_size = mostly(roll(100)), .process = random_process(),
		      .records = mostly(random_bytes().start), .capacity = mostly(roll(8)));
}

/* The arguments for /dev/xpmem */

static void choose_xpmem_make(union arguments *a)
{
	struct object range = random_bytes();

	if (one_in(8))
		range = (struct object){ 0, one_in(4) ? range.start : 0, XPMEM_MAXADDR_SIZE };
	a->xpmem_make = (struct xpmem_cmd_make){ mostly(range.start), mostly(range.length),
						 mostly(XPMEM_PERMIT_MODE), random_mode(), 0 };
}

static void choose_xpmem_segment(union arguments *a)
{
	a->xpmem_number = id_from(&mine.segments);
}

static void choose_xpmem_get(union arguments *a)
{
	a->xpmem_get = (struct xpmem_cmd_get){ segment_to_get(),
					       mostly(one_in(4) ? XPMEM_RDONLY : XPMEM_RDWR),
					       mostly(XPMEM_PERMIT_MODE), mostly(0), 0 };
}

static void choose_xpmem_permit(union arguments *a)
{
	a->xpmem_number = id_from(&mine.permits);
}

static void choose_xpmem_attach(union arguments *a)
{
	union arguments native;

	choose_attach(&native);
	a->xpmem_attach = (struct xpmem_cmd_attach){ native.attach.permit,
						     native.attach.offset,
						     native.attach.length,
						     native.attach.address,
						     { mostly(0), mostly(0) } };
}

static void choose_xpmem_address(union arguments *a)
{
	a->xpmem_number = mostly(attached_bytes().start);
}

#define OUT(field) offsetof(union arguments, field)
#define SIZE(member) sizeof(((union arguments *)NULL)->member)
#define XRMA(name, weight, member) #name, XRMA_IOC_##name, weight, SIZE(member)
#define XPMEM(name, weight, member) "xpmem " #name, XPMEM_CMD_##name, weight, SIZE(member)

const struct call calls[] = {
	{ XRMA(QUERY, 1, query), OUT(query.out_abi_version), NULL, NULL, { 0 } },
	{ XRMA(MAKE, 6, make), OUT(make.out_segment), choose_make, note_make, { EOPNOTSUPP } },
	{ XRMA(REMOVE, 2, id), 0, choose_segment, note_remove, { ENOENT } },
	{ XRMA(GET, 10, get), OUT(get.out_permit), choose_get, note_get, { ENOENT, EACCES } },
	{ XRMA(RELEASE, 2, id), 0, choose_permit, note_release, { ENOENT } },
	{ XRMA(ATTACH, 12, attach),
	  OUT(attach.out_address),
	  choose_attach,
	  note_attach,
	  { ENOENT, EIDRM, ERANGE, EEXIST } },
	{ XRMA(DETACH, 4, address), 0, choose_address, NULL, { ENOENT } },
	{ XRMA(PREFAULT, 8, prefault), 0, choose_prefault, NULL, { ENOENT, EIDRM, EACCES, ENXIO } },
	{ XRMA(COPY, 16, copy),
	  OUT(copy.out_copied),
	  choose_copy,
	  NULL,
	  { EOPNOTSUPP, ENOENT, EIDRM, EACCES, ERANGE, ENXIO } },
	{ XRMA(PIN, 6, pin), OUT(pin.out_pin), choose_pin, note_pin, { EDQUOT } },
	{ XRMA(UNPIN, 6, id), 0, choose_unpin, note_unpin, { ENOENT } },
	{ XRMA(NEXT_EVENT, 3, event), OUT(event.out_permit), NULL, NULL, { EAGAIN } },
	{ XRMA(MAP_STATUS, 1, map_status), OUT(map_status.out_address), NULL, note_status, { 0 } },
	{ XRMA(CHECK_PERMIT, 2, id), 0, choose_permit, NULL, { ENOENT, EIDRM } },
	{ XRMA(CHECK_ATTACHMENT, 3, address), 0, choose_address, NULL, { ENOENT, EIDRM, ENXIO } },
	{ XRMA(COUNTERS, 2, counters), OUT(counters.out_count), choose_counters, NULL, { ENOENT } },
	{ XRMA(LIST, 3, list), OUT(list.out_count), choose_list, NULL, { EOPNOTSUPP, ENOENT } },

	{ XPMEM(VERSION, 1, xpmem_number), 0, NULL, NULL, { 0 } },
	{ XPMEM(MAKE, 3, xpmem_make),
	  OUT(xpmem_make.out_segment),
	  choose_xpmem_make,
	  note_xpmem_make,
	  { 0 } },
	{ XPMEM(REMOVE, 1, xpmem_number),
	  0,
	  choose_xpmem_segment,
	  note_remove,
	  { ENOENT, EACCES } },
	{ XPMEM(GET, 4, xpmem_get),
	  OUT(xpmem_get.out_permit),
	  choose_xpmem_get,
	  note_xpmem_get,
	  { ENOENT, EACCES } },
	{ XPMEM(RELEASE, 1, xpmem_number), 0, choose_xpmem_permit, note_release, { ENOENT } },
	{ XPMEM(ATTACH, 5, xpmem_attach),
	  OUT(xpmem_attach.address),
	  choose_xpmem_attach,
	  note_xpmem_attach,
	  { ENOENT } },
	{ XPMEM(DETACH, 2, xpmem_number), 0, choose_xpmem_address, NULL, { 0 } },
	{ XPMEM(FORK_BEGIN, 1, xpmem_number), 0, NULL, NULL, { 0 } },
	{ XPMEM(FORK_END, 1, xpmem_number), 0, NULL, NULL, { 0 } },
};

const size_t call_count = ARRAY_SIZE(calls);

_Static_assert(ARRAY_SIZE(calls) <= MOST_KINDS, "the board counts each call");

const struct call *random_call(void)
{
	return &calls[PICK_WEIGHTED(calls)];
}
