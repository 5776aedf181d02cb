// SPDX-License-Identifier: MIT
/* Costs that must not grow with use. These need a guest whose clock counts instructions. */
#include "helpers/helpers.h"

#define FEW 1000
#define MANY 10000
#define SAMPLES 101

/* A tree of ten times the size is a third deeper; a list would be ten times dearer. */
#define ALLOWED_GROWTH 1.25

static struct {
	char *memory; /* the owner's */
	uint64_t segment;
	uint64_t permit; /* the peer's */
	char *views[MANY];
} * scene;

static void attach_touch_and_detach(size_t page)
{
	char *view = attach(scene->permit, page * PAGE, PAGE, 0);

	touch_pages(view, 1);
	ASSERT_OK(xrma_detach(view));
}

static void get_and_release(size_t page __attribute__((unused)))
{
	ASSERT_OK(xrma_release(get_permit(scene->segment, 0)));
}

static void copy_a_byte(size_t page)
{
	char byte;

	ASSERT_OK(xrma_read(scene->permit, page * PAGE, &byte, 1));
}

static void change_unrelated_memory(size_t page __attribute__((unused)))
{
	char *memory = map_anonymous(PAGE);

	*memory = 1;
	ASSERT_SYS(munmap(memory, PAGE));
}

static void change_attached_memory(size_t page)
{
	ASSERT_SYS(madvise(scene->memory + page * PAGE, PAGE, MADV_DONTNEED));
	scene->memory[page * PAGE] = 1;
}

static void fault_again(size_t page)
{
	touch_pages(scene->views[page], 1);
}

static const struct operation {
	const char *name;
	void (*run)(size_t page);
	bool in_peer;
} operations[] = {
	{ "attach, touch and detach", attach_touch_and_detach, true },
	{ "get and release", get_and_release, true },
	{ "copy", copy_a_byte, true },
	{ "the peer's unrelated munmap", change_unrelated_memory, true },
	{ "the owner's unrelated munmap", change_unrelated_memory, false },
	{ "invalidation", change_attached_memory, false },
	{ "a fault after it", fault_again, true },
};

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

/* The median, which timer interrupts do not move */
static long instructions_for(const struct operation *operation, size_t attachments)
{
	long samples[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++) {
		double start = seconds_now();

		operation->run(i * attachments / SAMPLES);
		samples[i] = (long)((seconds_now() - start) * 1e9);
	}
	qsort(samples, SAMPLES, sizeof(*samples), compare);
	return samples[SAMPLES / 2];
}

static void attach_pages(size_t from, size_t to)
{
	for (size_t page = from; page < to; page++) {
		/* Every other one has a permit of its own. */
		uint64_t permit = page % 2 ? scene->permit : get_permit(scene->segment, 0);

		scene->views[page] = attach(permit, page * PAGE, PAGE, 0);
		touch_pages(scene->views[page], 1);
	}
}

static void measure(struct peer *peer, size_t attachments, long *costs)
{
	ck_assert_uint_eq(PEER_COUNTER(peer, ATTACHMENTS), attachments);
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		costs[i] = operations[i].in_peer ?
				   PEER_CALL(peer, instructions_for, &operations[i], attachments) :
				   instructions_for(&operations[i], attachments);
}

TEST(operations_cost_the_same_with_ten_times_the_attachments, .tags = "icount", .timeout = 600)
{
	long few[ARRAY_SIZE(operations)], many[ARRAY_SIZE(operations)];
	struct peer *peer;

	scene = map_shared(sizeof(*scene));
	peer = peer_start();
	scene->memory = map_small(MANY * PAGE, 1);
	scene->segment = make_range(scene->memory, MANY * PAGE, 0600);
	scene->permit = PEER_CALL(peer, get_permit, scene->segment, 0);

	PEER_CALL(peer, attach_pages, 0, FEW);
	measure(peer, FEW, few);
	PEER_CALL(peer, attach_pages, FEW, MANY);
	measure(peer, MANY, many);
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		printf("     %s: %ld instructions, then %ld\n", operations[i].name, few[i],
		       many[i]);
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		ck_assert_msg(many[i] <= few[i] * ALLOWED_GROWTH, "%s grew", operations[i].name);
}
