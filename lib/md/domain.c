// SPDX-License-Identifier: MIT
/* The domain itself, and the process-wide segment that all domains share. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "../cache/attach_cache.h"
#include "domain.h"
#include "pages.h"

static struct {
	pthread_once_t once;
	int error;
	struct fork_lock lock;
	uint64_t segment;
	size_t users;
} process = { .once = PTHREAD_ONCE_INIT };

static void forget_process_segment(void *unused)
{
	(void)unused;
	process.users = 0;
}

static void init_process(void)
{
	process.error = fork_lock_init(&process.lock, forget_process_segment, NULL);
}

/* The process's lock also guards each domain's uses_process_segment. */
int domain_process_segment(struct xrma_md *md, uint64_t *segment)
{
	int error = 0;

	fork_lock_take(&process.lock);
	if (!process.users)
		error = xrma_make(NULL, 0, 0600, XRMA_MAKE_WHOLE, &process.segment);
	if (!error && !md->uses_process_segment) {
		md->uses_process_segment = true;
		process.users++;
	}
	*segment = process.segment;
	fork_lock_drop(&process.lock);
	return error;
}

static void leave_process_segment(const struct xrma_md *md)
{
	fork_lock_take(&process.lock);
	if (md->uses_process_segment && !--process.users)
		xrma_remove(process.segment);
	fork_lock_drop(&process.lock);
}

static void forget_registrations(void *context)
{
	struct xrma_md *md = context;

	md->forks++;
	md->registrations = NULL;
	md->uses_process_segment = false;
	md->stats = (struct xrma_md_stats){ 0 };
}

static int init_domain(struct xrma_md *md, const struct xrma_settings *settings)
{
	int error = settings ? settings_accept(&md->settings, settings) :
			       xrma_settings_read(&md->settings, sizeof(md->settings));

	if (error)
		return error;
	error = xrma_fd();
	if (error < 0) {
		/* Not a warning: runtimes try each transport in turn. */
		log_line(&md->settings, XRMA_LOG_INFO, "%s", xrma_strerror(error));
		return error;
	}
	pthread_once(&process.once, init_process);
	if (process.error)
		return process.error;

	error = attach_cache_open(&md->settings, 0, &md->cache);
	if (error)
		return error;
	error = fork_lock_init(&md->lock, forget_registrations, md);
	if (error)
		attach_cache_close(md->cache);
	return error;
}

int xrma_md_open(const struct xrma_settings *settings, struct xrma_md **md)
{
	struct xrma_md *made;
	int error;

	if (!md)
		return -EINVAL;
	made = calloc(1, sizeof(*made));
	if (!made)
		return -ENOMEM;
	error = init_domain(made, settings);
	if (error) {
		free(made);
		return error;
	}
	*md = made;
	return 0;
}

int xrma_md_close(struct xrma_md *md)
{
	struct xrma_md_stats stats;
	int error = xrma_md_stats(md, &stats, sizeof(stats));

	if (error)
		return error;
	error = md->open_count ? -EBUSY : attach_cache_close(md->cache);
	if (error)
		return error;

	log_line(&md->settings, XRMA_LOG_INFO,
		 "closed a domain: %" PRIu64 " cache hits, %" PRIu64 " misses, %" PRIu64
		 " evictions, %" PRIu64 " pin fallbacks",
		 stats.cache_hits, stats.cache_misses, stats.cache_evictions, stats.pin_fallbacks);
	leave_process_segment(md);
	fork_lock_destroy(&md->lock);
	free(md);
	return 0;
}

int xrma_md_query(struct xrma_md *md, struct xrma_md_attr *attr, size_t size)
{
	struct xrma_ioc_query module;
	struct xrma_md_attr found;
	struct rlimit memlock;
	int error = md ? xrma_query(&module, sizeof(module)) : -EINVAL;

	if (error)
		return error;
	if (getrlimit(RLIMIT_MEMLOCK, &memlock))
		return -errno;

	found = (struct xrma_md_attr){
		.capabilities = XRMA_MD_CAP_REGISTER | XRMA_MD_CAP_ALLOC | XRMA_MD_CAP_ADVISE |
				XRMA_MD_CAP_POINTER | XRMA_MD_CAP_COPY | XRMA_MD_CAP_ISOLATE,
		.key_size = XRMA_KEY_SIZE,
		.node_id = module.out_node_id,
		.page_size = page_size(),
		.alloc_alignment = ALLOC_ALIGNMENT,
		.max_segments = module.out_max_segments,
		.max_permits = module.out_max_permits,
		.max_pins = module.out_max_pins,
		.max_pinned_bytes = MIN(module.out_max_pinned_bytes, memlock.rlim_cur),
	};
	if (found.max_pins && found.max_pinned_bytes >= found.page_size)
		found.capabilities |= XRMA_MD_CAP_PIN;
	if (module.out_features & XRMA_FEATURE_HUGE_MAPPINGS)
		found.capabilities |= XRMA_MD_CAP_HUGE_MAPPINGS;
	return copy_out(attr, size, &found, sizeof(found));
}

int xrma_md_stats(struct xrma_md *md, struct xrma_md_stats *stats, size_t size)
{
	struct xrma_md_stats found;

	if (!md)
		return -EINVAL;
	fork_lock_take(&md->lock);
	found = md->stats;
	fork_lock_drop(&md->lock);
	attach_cache_stats(md->cache, &found);
	return copy_out(stats, size, &found, sizeof(found));
}

int xrma_md_flush(struct xrma_md *md)
{
	if (!md)
		return -EINVAL;
	attach_cache_flush(md->cache);
	return 0;
}
