// SPDX-License-Identifier: MIT
/*
 * Atomics that wait for an answer. rxm sends each as a request, and never completes one whose
 * peer dies before it answers. So each goes with a context of ours, and is failed here if its
 * peer is found gone. To take those contexts out again, a queue passes the entries of its
 * network half through its local half.
 */
#include "core/completion.h"
#include "link/link.h"

/* Entries in one read of the network's queue */
#define BATCH 16
/* A program that waits on counters reads no queue, so posting does, once in this many. */
#define POSTS_PER_READ 256

struct xfi_request {
	TAILQ_ENTRY(xfi_request) link;
	struct xfi_link_ep *ep; /* NULL unless it is among the open ones */
	fi_addr_t peer;
	void *context;
	uint64_t kind, flags; /* as for xfi_complete_tx() */
	bool failed; /* by us; it is not used again, since the network still has its address */
};

void xfi_requests_open(struct xfi_requests *requests, const struct xfi_link_waiter *queue)
{
	pthread_mutex_init(&requests->lock, NULL);
	requests->local = container_of(queue->halves[XFI_LOCAL_HALF], struct xfi_cq, fid.fid);
	requests->network = container_of(queue->halves[XFI_NETWORK_HALF], struct fid_cq, fid);
	TAILQ_INIT(&requests->open);
	TAILQ_INIT(&requests->spare);
}

void xfi_requests_close(struct xfi_requests *requests)
{
	pthread_mutex_destroy(&requests->lock);
	free(requests->pool);
}

static void stop_watching(struct xfi_requests *requests, struct xfi_request *request)
{
	if (request->ep)
		TAILQ_REMOVE(&requests->open, request, link);
	request->ep = NULL;
}

static void retire(struct xfi_requests *requests, struct xfi_request *request)
{
	stop_watching(requests, request);
	TAILQ_INSERT_HEAD(&requests->spare, request, link);
}

/* Puts the program's context back in an entry. Gives false if the program is not to see it. */
static bool restore(struct xfi_requests *requests, void **context, bool is_error)
{
	struct xfi_request *request = *context;

	if ((uintptr_t)request - (uintptr_t)requests->pool >= requests->used * sizeof(*request))
		return true;
	if (request->failed)
		return false;
	*context = request->context;
	retire(requests, request);
	return is_error || request->flags & FI_COMPLETION;
}

/* Gives the result of the network's read, and adds the entries that it passed on to `passed`. */
static ssize_t pass_on_batch(struct xfi_requests *requests, size_t *passed)
{
	struct fi_cq_tagged_entry entries[BATCH];
	fi_addr_t sources[BATCH];
	ssize_t count = fi_cq_readfrom(requests->network, entries, BATCH, sources);

	if (count <= 0)
		return count;
	xfi_lock(requests->local->domain);
	for (ssize_t i = 0; i < count; i++) {
		if (!restore(requests, &entries[i].op_context, false))
			continue;
		xfi_cq_write(requests->local,
			     (struct xfi_completion){ .entry = entries[i], .source = sources[i] });
		++*passed;
	}
	xfi_unlock(requests->local->domain);
	return count;
}

/* Gives whether the network's queue is empty: an error or a flood may be in the way. */
static bool pass_on_all(struct xfi_requests *requests)
{
	size_t passed = 0;
	ssize_t ret;

	do
		ret = pass_on_batch(requests, &passed);
	while (ret > 0 && passed < XFI_QUEUE_SIZE);
	return ret == -FI_EAGAIN;
}

static void fail(struct xfi_requests *requests, struct xfi_request *request)
{
	xfi_lock(requests->local->domain);
	xfi_complete_tx(xfi_ep_of(request->ep->local), request->kind, request->flags,
			request->context, -FI_ECONNRESET);
	xfi_unlock(requests->local->domain);
	stop_watching(requests, request);
	request->failed = true;
}

/* A peer may have answered just before it went, so the queue is read after each verdict too. */
static void fail_the_lost(struct xfi_requests *requests)
{
	struct xfi_request *oldest;

	if (TAILQ_EMPTY(&requests->open) || xfi_time_left(requests->look_at))
		return;
	requests->look_at = xfi_deadline(XFI_LOOK_MS);
	oldest = pass_on_all(requests) ? TAILQ_FIRST(&requests->open) : NULL;
	while (oldest && xfi_stall_peer_is_gone(oldest->ep, oldest->peer) &&
	       pass_on_all(requests)) {
		if (oldest->ep)
			fail(requests, oldest);
		oldest = TAILQ_FIRST(&requests->open);
	}
}

void xfi_requests_look(struct xfi_requests *requests)
{
	pthread_mutex_lock(&requests->lock);
	fail_the_lost(requests);
	pthread_mutex_unlock(&requests->lock);
}

/* Gives 0 if the local half has got entries, or else the network's reason. */
ssize_t xfi_requests_pass_on(struct xfi_requests *requests)
{
	size_t passed = 0;
	ssize_t ret;

	pthread_mutex_lock(&requests->lock);
	do
		ret = pass_on_batch(requests, &passed);
	while (ret > 0 && !passed);
	if (ret != -FI_EAVAIL)
		fail_the_lost(requests);
	pthread_mutex_unlock(&requests->lock);
	return passed ? 0 : ret;
}

/* fi_cq_readerr() of the network's half */
ssize_t xfi_requests_read_error(struct xfi_requests *requests, struct fi_cq_err_entry *to,
				uint64_t flags)
{
	ssize_t ret;

	pthread_mutex_lock(&requests->lock);
	/* Entries that the program knows nothing of may stand before the error. */
	pass_on_all(requests);
	ret = fi_cq_readerr(requests->network, to, flags);
	if (ret > 0 && !restore(requests, &to->op_context, true))
		ret = -FI_EAGAIN;
	pthread_mutex_unlock(&requests->lock);
	return ret;
}

static struct xfi_request *new_request(struct xfi_requests *requests, const struct fi_info *info)
{
	struct xfi_request *request;

	if (!requests->pool) {
		requests->size = info->tx_attr && info->tx_attr->size ? info->tx_attr->size :
									XFI_QUEUE_SIZE;
		requests->pool = calloc(requests->size, sizeof(*request));
	}
	if (TAILQ_EMPTY(&requests->spare) && requests->used &&
	    (requests->used == requests->size || !(requests->used % POSTS_PER_READ)))
		pass_on_all(requests);
	request = TAILQ_FIRST(&requests->spare);
	if (request)
		TAILQ_REMOVE(&requests->spare, request, link);
	else if (requests->pool && requests->used < requests->size)
		request = &requests->pool[requests->used++];
	return request;
}

/*
 * Gives the context for an atomic that is about to be posted, or NULL if there is none to spare.
 * Either way it holds the lock until xfi_request_end(), so that nothing is failed unposted.
 */
struct xfi_request *xfi_request_begin(struct xfi_link_ep *ep, const struct fi_msg_atomic *msg,
				      uint64_t kind, uint64_t flags)
{
	struct xfi_requests *requests = ep->requests;
	struct xfi_request *request;

	pthread_mutex_lock(&requests->lock);
	request = new_request(requests, ep->network_info);
	if (request) {
		*request = (struct xfi_request){ .ep = ep,
						 .peer = msg->addr,
						 .context = msg->context,
						 .kind = kind,
						 .flags = flags };
		TAILQ_INSERT_TAIL(&requests->open, request, link);
	}
	return request;
}

void xfi_request_end(struct xfi_link_ep *ep, struct xfi_request *request, bool posted)
{
	if (request && !posted)
		retire(ep->requests, request);
	pthread_mutex_unlock(&ep->requests->lock);
}

/* Its entries may still be in the network's queue, so its requests stay in use. */
void xfi_requests_forget(struct xfi_link_ep *ep)
{
	struct xfi_requests *requests = ep->requests;
	struct xfi_request *request, *next;

	pthread_mutex_lock(&requests->lock);
	for (request = TAILQ_FIRST(&requests->open); request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (request->ep == ep)
			stop_watching(requests, request);
	}
	pthread_mutex_unlock(&requests->lock);
}
