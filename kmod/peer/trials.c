// SPDX-License-Identifier: GPL-2.0-only
/*
 * Whether to map a small attachment as it is made. That pays only for a peer
 * that touches nearly all of them, so each peer has a score. It comes from
 * trials: attachments that are left to fault, to see whether they do.
 */
#include <linux/hash.h>

#include "peer/peer.h"

/* Mapping and zapping in vain costs about as much as this many faults. */
#define WASTE 4
/* While it pays, one in 16 is a trial. A hash picks it, so as not to keep step with a loop. */
#define TRIAL_HASH_BITS 4

static void add_to_score(struct xrma_space *peer, int change)
{
	int score = READ_ONCE(peer->eager_score) + change;

	WRITE_ONCE(peer->eager_score, clamp(score, -2 * WASTE, WASTE));
}

/* True if this new attachment is a trial, and so has to be left to fault. */
bool xrma_trial_try_begin(struct xrma_attachment *attachment)
{
	struct xrma_space *peer = attachment->permit->peer;

	lockdep_assert_held(&peer->map_lock);

	if (READ_ONCE(peer->eager_score) > 0 && hash_32(++peer->eager_count, TRIAL_HASH_BITS))
		return false;
	/* No fault tells of one that is never touched, so each counts as that at first. */
	add_to_score(peer, -WASTE);
	WRITE_ONCE(attachment->on_trial, true);
	return true;
}

/* At its first fault. Nothing is faulted in eagerly, so only a resident page is a gain. */
void xrma_trial_end(struct xrma_attachment *attachment, bool was_resident)
{
	WRITE_ONCE(attachment->on_trial, false);
	if (was_resident)
		add_to_score(attachment->permit->peer, WASTE + 1);
}
