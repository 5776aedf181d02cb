// SPDX-License-Identifier: MIT
/*
 * One lock guards a cache, its peers and its windows. Only window_put() and
 * window_check() go without it. A reference is taken only under the lock and
 * only to a cached window, so there a count of 1 means idle, and stays so.
 *
 * Releasing a permit would unmap its windows under their holders. So a peer
 * lives as long as any of its windows, even when its segment is gone.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "attach_cache.h"
#include "fork_lock.h"

/* Segment ids are random, so their low bits are a hash. */
#define PEER_BUCKETS 4096

/* A value that the count of losses never has */
#define NEVER UINT64_MAX

/* A segment, and our permit to it */
struct cache_peer {
	uint64_t segment;
	struct range *cached; /* the cached windows that map something */
	struct window *unmapped; /* the cached one that does not */
	uint64_t permit; /* 0 if inherited by fork, as is its windows' */
	struct xrma_extent extent;
	bool writable;
	bool live; /* listed in the cache, and not known to be gone */
	size_t references; /* its windows, and calls at work on it */
	LIST_HEAD(, window) windows;
	LIST_ENTRY(cache_peer) bucket_link;
	LIST_ENTRY(cache_peer) link;
};

LIST_HEAD(peer_list, cache_peer);

struct attach_cache {
	struct fork_lock lock;
	struct xrma_settings settings;
	unsigned int attach_flags;
	const volatile struct xrma_status *status; /* NULL until the first miss */
	uint64_t losses_handled;
	struct xrma_md_stats stats;
	TAILQ_HEAD(, window) lru; /* the least recently got is first */
	struct peer_list peers; /* the newest is first; not only live ones */
	struct peer_list buckets[PEER_BUCKETS];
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

static struct cache_peer *find_peer(struct attach_cache *cache, uint64_t segment)
{
	struct cache_peer *peer = LIST_FIRST(&cache->buckets[segment % PEER_BUCKETS]);

	while (peer && peer->segment != segment)
		peer = LIST_NEXT(peer, bucket_link);
	return peer;
}

static int hold_peer(struct attach_cache *cache, uint64_t segment, struct cache_peer **held)
{
	struct cache_peer *peer = find_peer(cache, segment);
	int error;

	if (!peer) {
		peer = calloc(1, sizeof(*peer));
		if (!peer)
			return -ENOMEM;
		error = xrma_get(segment, XRMA_GET_WRITE, &peer->permit, &peer->extent);
		peer->writable = !error;
		if (error == -EACCES)
			error = xrma_get(segment, 0, &peer->permit, &peer->extent);
		if (error) {
			free(peer);
			return error;
		}
		peer->segment = segment;
		peer->live = true;
		LIST_INSERT_HEAD(&cache->buckets[segment % PEER_BUCKETS], peer, bucket_link);
		LIST_INSERT_HEAD(&cache->peers, peer, link);
	}
	peer->references++;
	*held = peer;
	return 0;
}

static void unlist_peer(struct cache_peer *peer)
{
	if (peer->live)
		LIST_REMOVE(peer, bucket_link);
	peer->live = false;
}

static void put_peer(struct cache_peer *peer)
{
	if (--peer->references)
		return;
	unlist_peer(peer);
	LIST_REMOVE(peer, link);
	if (peer->permit)
		xrma_release(peer->permit);
	free(peer);
}

static void free_window(struct window *window)
{
	if (window->permit && window_length(window))
		xrma_detach(window_pointer(window, window->range.start));
	LIST_REMOVE(window, peer_link);
	put_peer(window->peer);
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

/* Frees the window unless it is held, and with its last window the peer. */
static void uncache(struct attach_cache *cache, struct window *window)
{
	if (!window->cached)
		return;
	window->cached = false;
	if (window_length(window))
		ranges_remove(&window->peer->cached, &window->range);
	else
		window->peer->unmapped = NULL;
	TAILQ_REMOVE(&cache->lru, window, lru_link);
	cache->stats.cache_regions--;
	cache->stats.cache_bytes -= window_length(window);
	put_locked(window);
}

static void uncache_all(struct attach_cache *cache)
{
	for (struct window *window = TAILQ_FIRST(&cache->lru), *next; window; window = next) {
		next = TAILQ_NEXT(window, lru_link);
		uncache(cache, window);
	}
}

/* Cache a new window, if the limits allow it at all, at the cost of the oldest. */
static void encache(struct attach_cache *cache, struct window *window)
{
	const struct xrma_settings *limits = &cache->settings;
	struct xrma_md_stats *stats = &cache->stats;
	uint64_t length = window_length(window);

	if (!limits->cache_regions || length > limits->cache_bytes)
		return;
	while (stats->cache_regions >= limits->cache_regions ||
	       stats->cache_bytes > limits->cache_bytes - length) {
		uncache(cache, TAILQ_FIRST(&cache->lru));
		stats->cache_evictions++;
	}

	window->cached = true;
	atomic_fetch_add(&window->references, 1);
	if (length)
		ranges_insert(&window->peer->cached, &window->range);
	else
		window->peer->unmapped = window;
	TAILQ_INSERT_TAIL(&cache->lru, window, lru_link);
	stats->cache_regions++;
	stats->cache_bytes += length;
}

static void fail_window(struct attach_cache *cache, struct window *window, int error)
{
	window->error = error;
	atomic_store(&window->sound_at, NEVER);
	uncache(cache, window);
}

/* Uncache a peer's windows. With an @error, also fail them and the peer for good. */
static void drop_peer(struct attach_cache *cache, struct cache_peer *peer, int error)
{
	struct window *window, *next;

	peer->references++;
	if (error)
		unlist_peer(peer);
	for (window = LIST_FIRST(&peer->windows); window; window = next) {
		next = LIST_NEXT(window, peer_link);
		if (error)
			fail_window(cache, window, error);
		else
			uncache(cache, window);
	}
	put_peer(peer);
}

static void purge_peer(struct attach_cache *cache, struct cache_peer *peer)
{
	cache->stats.cache_purges++;
	cache->losses_handled++;
	drop_peer(cache, peer, -EIDRM);
}

/*
 * Purge the peers that have gone. Short-lived segments are the newest, so stop
 * once every loss is accounted for. That only saves time: each window is also
 * checked before its next use.
 */
static void purge_lost_peers(struct attach_cache *cache)
{
	uint64_t losses = cache->status ? cache->status->losses : 0;
	struct cache_peer *peer, *next;

	for (peer = LIST_FIRST(&cache->peers); peer && cache->losses_handled < losses;
	     peer = next) {
		next = LIST_NEXT(peer, link);
		if (peer->live && xrma_check_permit(peer->permit) == -EIDRM)
			purge_peer(cache, peer);
	}
	cache->losses_handled = losses;
}

/* Ask the kernel about a window that the caller holds. */
static int recheck_locked(struct attach_cache *cache, struct window *window)
{
	/* Read first: a loss during the check must not pass for checked. */
	uint64_t losses = *window->losses;
	int error;

	if (window->error)
		return window->error;
	if (window_length(window))
		error = xrma_check_attachment(window_pointer(window, window->range.start));
	else
		error = xrma_check_permit(window->permit);

	if (!error)
		atomic_store(&window->sound_at, losses);
	else if (error == -EIDRM)
		purge_peer(cache, window->peer);
	else
		fail_window(cache, window, error);
	purge_lost_peers(cache);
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
static int plan_window(const struct attach_cache *cache, struct cache_peer *peer, struct plan *plan)
{
	uint64_t first = peer->extent.offset, limit = first + peer->extent.length;
	uint64_t mask = cache->settings.cache_alignment - 1;
	struct plan merging;

	if (plan->start < first || plan->end > limit)
		return -ERANGE;
	plan->start = MAX(plan->start & ~mask, first);
	plan->end = MIN((plan->end - 1) | mask, limit - 1) + 1;

	merging = *plan;
	ranges_visit(peer->cached, plan->end, plan->start, merge_if_idle, &merging);
	if (merging.end - merging.start <= cache->settings.cache_bytes)
		*plan = merging;
	return 0;
}

static int make_window(struct attach_cache *cache, struct cache_peer *peer, const struct plan *plan,
		       struct window **made)
{
	struct window *window = calloc(1, sizeof(*window));
	void *address = NULL;
	int error;

	if (!window)
		return -ENOMEM;
	window->losses = (const volatile uint64_t *)&cache->status->losses;
	atomic_init(&window->sound_at, *window->losses);
	if (plan->end > plan->start)
		error = xrma_attach(peer->permit, plan->start, plan->end - plan->start,
				    cache->attach_flags, &address);
	else
		error = xrma_check_permit(peer->permit);
	if (error) {
		free(window);
		return error;
	}

	window->range.start = plan->start;
	window->range.end = plan->end;
	window->shift = (uintptr_t)address - (uintptr_t)plan->start;
	window->permit = peer->permit;
	window->writable = peer->writable;
	atomic_init(&window->references, 1);
	window->cache = cache;
	window->peer = peer;
	peer->references++;
	LIST_INSERT_HEAD(&peer->windows, window, peer_link);
	*made = window;
	return 0;
}

static int add_window(struct attach_cache *cache, uint64_t segment, uint64_t offset,
		      uint64_t length, struct window **window)
{
	struct plan plan = { 0 };
	struct cache_peer *peer;
	int error = hold_peer(cache, segment, &peer);

	if (error)
		return error;
	if (length) {
		plan.start = offset;
		plan.end = offset + length;
		error = plan_window(cache, peer, &plan);
	}
	if (!error)
		error = make_window(cache, peer, &plan, window);

	if (!error) {
		for (struct window *old = plan.merged, *next; old; old = next) {
			next = old->next_merged;
			uncache(cache, old);
			cache->stats.cache_merges++;
		}
		encache(cache, *window);
	} else if (error == -EIDRM) {
		/* The same answer as if we had never had a permit */
		purge_peer(cache, peer);
		error = -ENOENT;
	}
	put_peer(peer);
	return error;
}

static int miss(struct attach_cache *cache, uint64_t segment, uint64_t offset, uint64_t length,
		struct window **window)
{
	int error = cache->status ? 0 : xrma_status_page(&cache->status);

	if (error)
		return error;
	cache->stats.cache_misses++;
	purge_lost_peers(cache);

	error = add_window(cache, segment, offset, length, window);
	if (error == -ENOMEM || error == -ENOSPC) {
		/* The cache itself may have used up the mappings or the permits. */
		cache->stats.cache_evictions += cache->stats.cache_regions;
		uncache_all(cache);
		error = add_window(cache, segment, offset, length, window);
	}
	return error;
}

static inline struct window *find_window(struct attach_cache *cache, uint64_t segment,
					 uint64_t offset, uint64_t length)
{
	struct cache_peer *peer = find_peer(cache, segment);

	if (!peer)
		return NULL;
	if (!length)
		return peer->unmapped;
	return window_of(ranges_find(peer->cached, offset, offset + length));
}

static inline void count_hit(struct attach_cache *cache, struct window *window)
{
	if (TAILQ_NEXT(window, lru_link)) {
		TAILQ_REMOVE(&cache->lru, window, lru_link);
		TAILQ_INSERT_TAIL(&cache->lru, window, lru_link);
	}
	cache->stats.cache_hits++;
}

/* Every case of attach_cache_get(). It is apart so that a plain hit stays short. */
static __attribute__((noinline)) int get_slowly(struct attach_cache *cache, uint64_t segment,
						uint64_t offset, uint64_t length,
						struct window **window)
{
	struct window *found;
	int error = 0;

	fork_lock_take(&cache->lock);
	while ((found = find_window(cache, segment, offset, length))) {
		atomic_fetch_add(&found->references, 1);
		if (window_is_current(found) || !recheck_locked(cache, found))
			break;
		/* It has left the cache, so the next round cannot find it again. */
		put_locked(found);
	}
	if (found) {
		count_hit(cache, found);
		*window = found;
	} else {
		error = miss(cache, segment, offset, length, window);
	}
	fork_lock_drop(&cache->lock);
	return error;
}

int attach_cache_get(struct attach_cache *cache, uint64_t segment, uint64_t offset, uint64_t length,
		     struct window **window)
{
	struct window *found;

	if (offset + length < offset)
		return -ERANGE;
	if (!fork_lock_try(&cache->lock))
		return get_slowly(cache, segment, offset, length, window);

	found = find_window(cache, segment, offset, length);
	if (!found || !window_is_current(found)) {
		fork_lock_drop(&cache->lock);
		return get_slowly(cache, segment, offset, length, window);
	}
	atomic_fetch_add_explicit(&found->references, 1, memory_order_relaxed);
	count_hit(cache, found);
	*window = found;
	fork_lock_drop(&cache->lock);
	return 0;
}

void attach_cache_forget(struct attach_cache *cache, uint64_t segment)
{
	struct cache_peer *peer;

	fork_lock_take(&cache->lock);
	peer = find_peer(cache, segment);
	if (peer)
		drop_peer(cache, peer, 0);
	fork_lock_drop(&cache->lock);
}

void attach_cache_flush(struct attach_cache *cache)
{
	fork_lock_take(&cache->lock);
	uncache_all(cache);
	fork_lock_drop(&cache->lock);
}

void attach_cache_stats(struct attach_cache *cache, struct xrma_md_stats *stats)
{
	fork_lock_take(&cache->lock);
	purge_lost_peers(cache);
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
	struct cache_peer *peer, *next;
	struct window *window;

	for (peer = LIST_FIRST(&cache->peers); peer; peer = next) {
		next = LIST_NEXT(peer, link);
		peer->permit = 0;
		for (window = LIST_FIRST(&peer->windows); window;
		     window = LIST_NEXT(window, peer_link)) {
			window->permit = 0;
			window->losses = &no_losses;
		}
		drop_peer(cache, peer, -EBADFD);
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
	uncache_all(cache);
	busy = !LIST_EMPTY(&cache->peers);
	fork_lock_drop(&cache->lock);
	if (busy)
		return -EBUSY;

	fork_lock_destroy(&cache->lock);
	free(cache);
	return 0;
}
