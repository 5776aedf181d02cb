// SPDX-License-Identifier: MIT
/*
 * Random use of the attach cache, held against a model: an array of windows that follows the rules
 * in docs/library.md. After each step the library's counters and the kernel's must be the model's.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "helpers/helpers.h"

#define STEPS 1200
#define SEGMENTS 3 /* the first is of the default scope */
#define SEGMENT_LENGTH (200 * PAGE + 300)
#define KEYS 6
#define MAX_WINDOWS 400

struct model_window {
	int64_t segment;
	uint64_t start, end; /* both 0 for a bare permit */
	uintptr_t shift;
	uint64_t last_use;
	int holders;
	bool cached, dead;
};

static struct xrma_settings limits;
static struct xrma_md_stats expected;
static struct model_window windows[MAX_WINDOWS];
static uint64_t step;

static char *buffers[SEGMENTS];
static struct xrma_mem *mems[SEGMENTS];
static struct packed wholes[SEGMENTS];
static struct held {
	struct xrma_key key;
	struct model_window *window;
} held[KEYS];

#define FOR_EACH_WINDOW(w) \
	for (struct model_window *w = windows; w < windows + MAX_WINDOWS; w++) /* in use or not */

static bool exists(const struct model_window *window)
{
	return window->cached || window->holders;
}

static void uncache(struct model_window *window)
{
	expected.cache_regions -= window->cached;
	expected.cache_bytes -= window->cached * (window->end - window->start);
	window->cached = false;
}

static void evict_oldest(void)
{
	struct model_window *oldest = NULL;

	FOR_EACH_WINDOW(window)
	if (window->cached && (!oldest || window->last_use < oldest->last_use))
		oldest = window;
	uncache(oldest);
	expected.cache_evictions++;
}

static struct model_window *add(struct model_window fresh)
{
	uint64_t length = fresh.end - fresh.start;
	struct model_window *slot = windows;

	if (limits.cache_regions && length <= limits.cache_bytes) {
		while (expected.cache_regions == limits.cache_regions ||
		       expected.cache_bytes + length > limits.cache_bytes)
			evict_oldest();
		fresh.cached = true;
		expected.cache_regions++;
		expected.cache_bytes += length;
	}
	expected.cache_misses++;
	while (exists(slot))
		slot++;
	*slot = fresh;
	return slot;
}

static bool is_idle_neighbour(const struct model_window *window, const struct model_window *of)
{
	return window->cached && !window->holders && window->segment == of->segment &&
	       window->end && window->start <= of->end && window->end >= of->start;
}

static struct model_window *model_miss(int which, struct packed key)
{
	uint64_t alignment = limits.cache_alignment;
	struct model_window fresh = { .segment = key.segment,
				      .start = key.address / alignment * alignment,
				      .end = roundup(key.address + key.length, alignment) };
	struct model_window merged;

	if (which) {
		fresh.start = MAX(fresh.start, wholes[which].address);
		fresh.end = MIN(fresh.end, wholes[which].address + SEGMENT_LENGTH);
	}
	merged = fresh;
	FOR_EACH_WINDOW(window)
	{
		if (is_idle_neighbour(window, &fresh)) {
			merged.start = MIN(merged.start, window->start);
			merged.end = MAX(merged.end, window->end);
		}
	}
	if (merged.end - merged.start > limits.cache_bytes)
		return add(fresh);
	FOR_EACH_WINDOW(window)
	{
		if (is_idle_neighbour(window, &fresh)) {
			uncache(window);
			expected.cache_merges++;
		}
	}
	return add(merged);
}

/* Any cached window that holds the key will do. The pointer tells which one the library took. */
static struct model_window *model_unpack(int which, struct packed key, uintptr_t shift)
{
	bool hit = false;

	FOR_EACH_WINDOW(window)
	{
		if (!window->cached || window->segment != key.segment ||
		    window->start > key.address || window->end < key.address + key.length)
			continue;
		hit = true;
		if (window->shift == shift) {
			expected.cache_hits++;
			return window;
		}
	}
	ck_assert_msg(!hit, "step %" PRIu64 ": no cached window was used", step);
	return model_miss(which, key);
}

static void unpack_some(struct held *slot)
{
	int which = random_below(SEGMENTS);
	size_t length = 1 + random_below(random_below(8) ? 2 * PAGE : 40 * PAGE);
	struct packed key = narrow(wholes[which], random_below(SEGMENT_LENGTH - length + 1),
				   length);
	uintptr_t shift;

	slot->key = unpack_key(key);
	shift = (uintptr_t)view_of(&slot->key) - key.address;
	slot->window = model_unpack(which, key, shift);
	slot->window->shift = shift;
	slot->window->last_use = step;
	slot->window->holders++;
}

static void check_and_release(struct held *slot)
{
	uint64_t last = slot->key.address + slot->key.length - 1;
	char *pointer;

	ASSERT_ERROR(xrma_key_pointer(&slot->key, last, 1, (void **)&pointer),
		     slot->window->dead ? EIDRM : 0);
	if (!slot->window->dead) {
		char *original = (char *)last, changed = (char)(*original + 1);

		*pointer = changed;
		ck_assert_int_eq(*(volatile char *)original, changed);
	}
	ASSERT_OK(xrma_key_release(&slot->key));
	slot->window->holders--;
	slot->window = NULL;
}

static void read_some(void)
{
	const struct packed *key = &wholes[random_below(SEGMENTS)];
	uint64_t address = key->address + random_below(key->length);
	char byte;

	ASSERT_OK(xrma_key_read(md, key, sizeof(*key), address, &byte, 1));
	ck_assert_int_eq(byte, *(char *)address);
	FOR_EACH_WINDOW(window)
	{
		if (window->cached && window->segment == key->segment && !window->end) {
			expected.cache_hits++;
			window->last_use = step;
			return;
		}
	}
	add((struct model_window){ .segment = key->segment, .last_use = step });
}

static void offer(int which)
{
	mems[which] = must_register(buffers[which], SEGMENT_LENGTH, SCOPE(which) | XRMA_MEM_PIN_NO);
	wholes[which] = pack_key(mems[which]);
}

static void revoke_one(void)
{
	int which = 1 + random_below(SEGMENTS - 1);
	bool known = false;

	ASSERT_OK(xrma_mem_deregister(mems[which]));
	FOR_EACH_WINDOW(window)
	{
		if (exists(window) && window->segment == wholes[which].segment) {
			known = true;
			window->dead = true;
			uncache(window);
		}
	}
	expected.cache_purges += known;
	offer(which);
}

static void flush(void)
{
	ASSERT_OK(xrma_md_flush(md));
	FOR_EACH_WINDOW(window)
	uncache(window);
}

#define COMPARE(actual, modelled)                                                               \
	if ((actual) != (modelled))                                                             \
	ck_abort_msg("step %" PRIu64 ": %s is %" PRIu64 ", but %" PRIu64 " in the model", step, \
		     #actual, actual, modelled)

static void compare(void)
{
	struct xrma_md_stats actual = stats();
	uint64_t attachments = 0, permits = 0;

	FOR_EACH_WINDOW(window)
	{
		struct model_window *first = windows;

		if (!exists(window))
			continue;
		while (!exists(first) || first->segment != window->segment)
			first++;
		permits += first == window;
		attachments += window->end != 0;
	}
	COMPARE(actual.cache_regions, expected.cache_regions);
	COMPARE(actual.cache_bytes, expected.cache_bytes);
	COMPARE(actual.cache_hits, expected.cache_hits);
	COMPARE(actual.cache_misses, expected.cache_misses);
	COMPARE(actual.cache_merges, expected.cache_merges);
	COMPARE(actual.cache_evictions, expected.cache_evictions);
	COMPARE(actual.cache_purges, expected.cache_purges);
	COMPARE(own_counter(XRMA_COUNTER_ATTACHMENTS), attachments);
	COMPARE(own_counter(XRMA_COUNTER_PERMITS), permits);
}

static void take_a_step(void)
{
	struct held *slot = &held[random_below(KEYS)];
	int choice = random_below(100);

	if (choice < 1)
		flush();
	else if (choice < 4)
		revoke_one();
	else if (choice < 10)
		read_some();
	else if (slot->window)
		check_and_release(slot);
	else
		unpack_some(slot);
}

static const struct {
	uint64_t regions, bytes, alignment;
} shapes[] = {
	{ XRMA_UNLIMITED, XRMA_UNLIMITED, 4 * KIB },
	{ 5, XRMA_UNLIMITED, 16 * KIB },
	{ XRMA_UNLIMITED, 160 * KIB, 8 * KIB },
	{ 4, 512 * KIB, 64 * KIB },
	{ 0, XRMA_UNLIMITED, 2 * MIB },
};

TEST(the_attach_cache_agrees_with_a_model, .runs = ARRAY_SIZE(shapes))
{
	seed_random(_i);
	ASSERT_OK(xrma_settings_read(&limits, sizeof(limits)));
	limits.cache_regions = shapes[_i].regions;
	limits.cache_bytes = shapes[_i].bytes;
	limits.cache_alignment = shapes[_i].alignment;
	ASSERT_OK(xrma_md_open(&limits, &md));
	for (int i = 0; i < SEGMENTS; i++) {
		buffers[i] = map_windows(SEGMENT_LENGTH + PAGE) + 77;
		offer(i);
	}

	for (step = 1; step <= STEPS; step++) {
		take_a_step();
		compare();
	}
	if (limits.cache_regions)
		ck_assert(expected.cache_hits && expected.cache_merges && expected.cache_purges);

	for (int i = 0; i < KEYS; i++)
		if (held[i].window)
			check_and_release(&held[i]);
	for (int i = 0; i < SEGMENTS; i++)
		ASSERT_OK(xrma_mem_deregister(mems[i]));
	close_domain();
}
