// SPDX-License-Identifier: MIT
/*
 * One lock guards a cache, its segments and its windows. Only window_put() and
 * window_check() go without it. A reference is taken only under the lock and
 * only to a cached window, so there a count of 1 means idle, and stays so.
 *
 * Releasing a permit would unmap its windows under their holders. So the record
 * of a segment lasts as long as any of its windows, even when the segment is gone.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "attach_cache.h"
#include "fork_lock.h"
#include "segments.h"

/* A value that the status page's count of losses never has */
#define NEVER UINT64_MAX

struct attach_cache {
	struct fork_lock lock;
	struct xrma_settings settings;
	unsigned int attach_flags;
	const volatile struct xrma_status *status; /* NULL until the first miss */
	uint64_t losses_handled;
	struct xrma_md_stats stats;
	TAILQ_HEAD(, window) lru; /* the least recently used is first */
	struct segments segments;
};

static struct window *window_of(struct range *range)
{
	_Static_assert(offsetof(struct window, range) == 0, "NULL must stay NULL");
	return (struct window *)range;
}

static uint64_t window_length(const struct window *window)
{
	return window->range.end - window->range.start;
}

static void free_window(struct window *window)
{
	if (window->permit && window_length(window))
		xrma_detach(window_pointer(window, window->range.start));
	LIST_REMOVE(window, segment_link);
	segment_put(window->segment);
	free(window);
}

void window_destroy(struct window *window)
{
	struct attach_cache *cache = window->cache;

	fork_lock_take(&cache->lock);
	free_window(window);
	fork_lock_drop(&cache->lock);
}

static void put_locked(struct window *window)
{
	if (atomic_fetch_sub(&window->references, 1) == 1)
		free_window(window);
}

/* Take a window out of the cache. Unless it is held that frees it, and perhaps its segment. */
static void drop_window(struct attach_cache *cache, struct window *window)
{
	if (!window->cached)
		return;
	window->cached = false;
	if (window_length(window))
		ranges_remove(&window->segment->cached, &window->range);
	else
		window->segment->unmapped = NULL;
	TAILQ_REMOVE(&cache->lru, window, lru_link);
	cache->stats.cache_regions--;
	cache->stats.cache_bytes -= window_length(window);
	put_locked(window);
}

static void drop_all_windows(struct attach_cache *cache)
{
	for (struct window *window = TAILQ_FIRST(&cache->lru), *next; window; window = next) {
		next = TAILQ_NEXT(window, lru_link);
		drop_window(cache, window);
	}
}

/* Cache a new window, if the limits allow it at all, at the cost of the oldest. */
static void add_to_cache(struct attach_cache *cache, struct window *window)
{
	const struct xrma_settings *limits = &cache->settings;
	struct xrma_md_stats *stats = &cache->stats;
	uint64_t length = window_length(window);

	if (!limits->cache_regions || length > limits->cache_bytes)
		return;
	while (stats->cache_regions >= limits->cache_regions ||
	       stats->cache_bytes > limits->cache_bytes - length) {
		drop_window(cache, TAILQ_FIRST(&cache->lru));
		stats->cache_evictions++;
	}

	window->cached = true;
	atomic_fetch_add(&window->references, 1);
	if (length)
		ranges_insert(&window->segment->cached, &window->range);
	else
		window->segment->unmapped = window;
	TAILQ_INSERT_TAIL(&cache->lru, window, lru_link);
	stats->cache_regions++;
	stats->cache_bytes += length;
}

static void fail_window(struct attach_cache *cache, struct window *window, int error)
{
	window->error = error;
	atomic_store(&window->checked_at, NEVER);
	drop_window(cache, window);
}

/* Drop a segment's windows. With an @error, also fail them and the segment for good. */
static void drop_segment(struct attach_cache *cache, struct cached_segment *segment, int error)
{
	struct window *window, *next;

	segment->references++;
	if (error)
		segment_unlist(segment);
	for (window = LIST_FIRST(&segment->windows); window; window = next) {
		next = LIST_NEXT(window, segment_link);
		if (error)
			fail_window(cache, window, error);
		else
			drop_window(cache, window);
	}
	segment_put(segment);
}

static void purge_segment(struct attach_cache *cache, struct cached_segment *segment)
{
	cache->stats.cache_purges++;
	drop_segment(cache, segment, -EIDRM);
}

static bool purge_if_gone(struct attach_cache *cache, struct cached_segment *segment)
{
	bool gone = segment && segment->live && xrma_check_permit(segment->permit) == -EIDRM;

	if (gone)
		purge_segment(cache, segment);
	return gone;
}

/* Purge the segments that have gone. That only frees them: each window is checked before use. */
static void purge_lost_segments(struct attach_cache *cache)
{
	uint64_t losses = cache->status ? cache->status->losses : 0, unnamed = 0;
	struct cached_segment *segment, *next;

	for (; cache->losses_handled < losses; cache->losses_handled++) {
		uint64_t id = lost_segment(cache->status, cache->losses_handled);

		if (id)
			purge_if_gone(cache, segments_find(&cache->segments, id));
		else
			unnamed++;
	}
	/* Short-lived segments are the newest, so this search tends to end early. */
	for (segment = LIST_FIRST(&cache->segments.all); segment && unnamed; segment = next) {
		next = LIST_NEXT(segment, link);
		unnamed -= purge_if_gone(cache, segment);
	}
}

/* Bring a window that the caller holds up to date with the losses. */
static int recheck_locked(struct attach_cache *cache, struct window *window)
{
	/* Read first: a loss during the check must not pass for checked. */
	uint64_t losses = *window->losses;
	int error;

	purge_lost_segments(cache);
	if (window->error)
		return window->error;
	if (!may_have_lost(cache->status, window->segment->id, window->checked_at, losses))
		error = 0;
	else if (window_length(window))
		error = xrma_check_attachment(window_pointer(window, window->range.start));
	else
		error = xrma_check_permit(window->permit);

	if (!error)
		atomic_store(&window->checked_at, losses);
	else if (error == -EIDRM)
		purge_segment(cache, window->segment);
	else
		fail_window(cache, window, error);
	return window->error;
}

int window_recheck(struct window *window)
{
	struct attach_cache *cache = window->cache;
	int error;

	fork_lock_take(&cache->lock);
	error = recheck_locked(cache, window);
	fork_lock_drop(&cache->lock);
	return error;
}

/* The offsets that a new window will show, and the windows that it replaces */
struct plan {
	uint64_t start, end;
	struct window *merged;
};

/* A held window would stay mapped beside its replacement, so only idle ones merge. */
static void merge_if_idle(struct range *range, void *context)
{
	struct window *window = window_of(range);
	struct plan *plan = context;

	if (atomic_load(&window->references) != 1)
		return;
	plan->start = MIN(plan->start, range->start);
	plan->end = MAX(plan->end, range->end);
	window->next_merged = plan->merged;
	plan->merged = window;
}

/* Widen the range in @plan to the alignment and to its neighbours, within the segment. */
static int plan_window(const struct attach_cache *cache, struct cached_segment *segment,
		       struct plan *plan)
{
	uint64_t first = segment->extent.offset, limit = first + segment->extent.length;
	uint64_t mask = cache->settings.cache_alignment - 1;
	struct plan merging;

	if (plan->start < first || plan->end > limit)
		return -ERANGE;
	plan->start = MAX(plan->start & ~mask, first);
	plan->end = MIN((plan->end - 1) | mask, limit - 1) + 1;

	merging = *plan;
	ranges_visit(segment->cached, plan->end, plan->start, merge_if_idle, &merging);
	if (merging.end - merging.start <= cache->settings.cache_bytes)
		*plan = merging;
	return 0;
}

static int make_window(struct attach_cache *cache, struct cached_segment *segment,
		       const struct plan *plan, struct window **made)
{
	struct window *window = calloc(1, sizeof(*window));
	void *address = NULL;
	int error;

	if (!window)
		return -ENOMEM;
	window->losses = (const volatile uint64_t *)&cache->status->losses;
	atomic_init(&window->checked_at, *window->losses);
	if (plan->end > plan->start)
		error = xrma_attach(segment->permit, plan->start, plan->end - plan->start,
				    cache->attach_flags, &address);
	else
		error = xrma_check_permit(segment->permit);
	if (error) {
		free(window);
		return error;
	}

	window->range.start = plan->start;
	window->range.end = plan->end;
	window->shift = (uintptr_t)address - (uintptr_t)plan->start;
	window->permit = segment->permit;
	window->writable = segment->writable;
	atomic_init(&window->references, 1);
	window->cache = cache;
	window->segment = segment;
	segment->references++;
	LIST_INSERT_HEAD(&segment->windows, window, segment_link);
	*made = window;
	return 0;
}

static int add_window(struct attach_cache *cache, uint64_t id, uint64_t offset, uint64_t length,
		      struct window **window)
{
	struct plan plan = { 0 };
	struct cached_segment *segment;
	int error = segments_hold(&cache->segments, id, &segment);

	if (error)
		return error;
	if (length) {
		plan.start = offset;
		plan.end = offset + length;
		error = plan_window(cache, segment, &plan);
	}
	if (!error)
		error = make_window(cache, segment, &plan, window);

	if (!error) {
		for (struct window *old = plan.merged, *next; old; old = next) {
			next = old->next_merged;
			drop_window(cache, old);
			cache->stats.cache_merges++;
		}
		add_to_cache(cache, *window);
	} else if (error == -EIDRM) {
		/* The same answer as if we had never had a permit */
		purge_segment(cache, segment);
		error = -ENOENT;
	}
	segment_put(segment);
	return error;
}

static int miss(struct attach_cache *cache, uint64_t id, uint64_t offset, uint64_t length,
		struct window **window)
{
	int error = cache->status ? 0 : xrma_status_page(&cache->status);

	if (error)
		return error;
	cache->stats.cache_misses++;
	purge_lost_segments(cache);

	error = add_window(cache, id, offset, length, window);
	if (error == -ENOMEM || error == -ENOSPC) {
		/* The cache itself may have used up the mappings or the permits. */
		cache->stats.cache_evictions += cache->stats.cache_regions;
		drop_all_windows(cache);
		error = add_window(cache, id, offset, length, window);
	}
	return error;
}

static inline struct window *find_window(struct attach_cache *cache, uint64_t id, uint64_t offset,
					 uint64_t length)
{
	struct cached_segment *segment = segments_find(&cache->segments, id);

	if (!segment)
		return NULL;
	if (!length)
		return segment->unmapped;
	return window_of(ranges_find(segment->cached, offset, offset + length));
}

static inline void count_hit(struct attach_cache *cache, struct window *window)
{
	if (TAILQ_NEXT(window, lru_link)) {
		TAILQ_REMOVE(&cache->lru, window, lru_link);
		TAILQ_INSERT_TAIL(&cache->lru, window, lru_link);
	}
	cache->stats.cache_hits++;
}

/* A miss, or a hit that the kernel must confirm. It is apart so that a plain hit stays short. */
static __attribute__((noinline)) int get_slowly(struct attach_cache *cache, uint64_t id,
						uint64_t offset, uint64_t length,
						struct window **window)
{
	struct window *found;

	while ((found = find_window(cache, id, offset, length))) {
		atomic_fetch_add(&found->references, 1);
		if (window_is_current(found) || !recheck_locked(cache, found)) {
			count_hit(cache, found);
			*window = found;
			return 0;
		}
		/* It has left the cache, so the next round cannot find it again. */
		put_locked(found);
	}
	return miss(cache, id, offset, length, window);
}

int attach_cache_get(struct attach_cache *cache, uint64_t id, uint64_t offset, uint64_t length,
		     struct window **window)
{
	struct window *found;
	int error = 0;

	if (offset + length < offset)
		return -ERANGE;
	fork_lock_take(&cache->lock);
	found = find_window(cache, id, offset, length);
	if (found && window_is_current(found)) {
		atomic_fetch_add_explicit(&found->references, 1, memory_order_relaxed);
		count_hit(cache, found);
		*window = found;
	} else {
		error = get_slowly(cache, id, offset, length, window);
	}
	fork_lock_drop(&cache->lock);
	return error;
}

void attach_cache_forget(struct attach_cache *cache, uint64_t id)
{
	struct cached_segment *segment;

	fork_lock_take(&cache->lock);
	segment = segments_find(&cache->segments, id);
	if (segment)
		drop_segment(cache, segment, 0);
	fork_lock_drop(&cache->lock);
}

void attach_cache_flush(struct attach_cache *cache)
{
	fork_lock_take(&cache->lock);
	drop_all_windows(cache);
	fork_lock_drop(&cache->lock);
}

void attach_cache_stats(struct attach_cache *cache, struct xrma_md_stats *stats)
{
	fork_lock_take(&cache->lock);
	purge_lost_segments(cache);
	stats->cache_regions = cache->stats.cache_regions;
	stats->cache_bytes = cache->stats.cache_bytes;
	stats->cache_hits = cache->stats.cache_hits;
	stats->cache_misses = cache->stats.cache_misses;
	stats->cache_merges = cache->stats.cache_merges;
	stats->cache_evictions = cache->stats.cache_evictions;
	stats->cache_purges = cache->stats.cache_purges;
	fork_lock_drop(&cache->lock);
}

/* A child has none of the permits and mappings, nor the status page. */
static void forget_parent(void *context)
{
	static const uint64_t no_losses;
	struct attach_cache *cache = context;
	struct cached_segment *segment, *next;
	struct window *window;

	for (segment = LIST_FIRST(&cache->segments.all); segment; segment = next) {
		next = LIST_NEXT(segment, link);
		segment->permit = 0;
		for (window = LIST_FIRST(&segment->windows); window;
		     window = LIST_NEXT(window, segment_link)) {
			window->permit = 0;
			window->losses = &no_losses;
		}
		drop_segment(cache, segment, -EBADFD);
	}
	cache->status = NULL;
	cache->losses_handled = 0;
	cache->stats = (struct xrma_md_stats){ 0 };
}

int attach_cache_open(const struct xrma_settings *settings, unsigned int attach_flags,
		      struct attach_cache **cache)
{
	struct attach_cache *made = calloc(1, sizeof(*made));
	int error;

	if (!made)
		return -ENOMEM;
	made->settings = *settings;
	made->attach_flags = attach_flags;
	TAILQ_INIT(&made->lru);
	error = fork_lock_init(&made->lock, forget_parent, made);
	if (error) {
		free(made);
		return error;
	}
	*cache = made;
	return 0;
}

int attach_cache_close(struct attach_cache *cache)
{
	bool busy;

	fork_lock_take(&cache->lock);
	drop_all_windows(cache);
	busy = !LIST_EMPTY(&cache->segments.all);
	fork_lock_drop(&cache->lock);
	if (busy)
		return -EBUSY;

	fork_lock_destroy(&cache->lock);
	free(cache);
	return 0;
}
