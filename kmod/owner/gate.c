// SPDX-License-Identifier: GPL-2.0-only
/*
 * A zap runs without the peer's mmap lock, so an MMU notifier that the peer
 * registered meanwhile would get an end without a start. Hence the zap holds the
 * peer's gate: an rmap lock that mmu_notifier_register() has to take.
 *
 * But a registration may hold the gate while it waits for an rmap lock that the
 * zap's caller holds. So the gate is only tried, and one that stays shut is
 * passed. Those who wait at it pass together, and none returns before all are
 * done: else the one that the registration waits for could set it free in the
 * middle of another's zap.
 */
#include <linux/delay.h>
#include <linux/ktime.h>

#include "owner/owner.h"

#define GATE_PATIENCE_NS (100 * NSEC_PER_MSEC)

void xrma_gate_init(struct xrma_space *peer)
{
	spin_lock_init(&peer->gate.lock);
	init_waitqueue_head(&peer->gate.wait);
}

static bool try_gate(struct xrma_space *peer)
{
	return down_read_trylock(&peer->mapping.i_mmap_rwsem);
}

/* Returns the number of the group that the caller was in. */
static unsigned int leave_group(struct xrma_gate *gate, bool entered)
{
	unsigned int group;

	spin_lock(&gate->lock);
	group = gate->group;
	if (entered)
		WRITE_ONCE(gate->shut_since, ktime_get_ns());
	if (!--gate->members) {
		WRITE_ONCE(gate->group, group + 1);
		wake_up_all(&gate->wait);
	}
	spin_unlock(&gate->lock);
	return group;
}

/* Returns whether the caller holds the gate. Either way it zaps, and then leaves. */
bool xrma_gate_enter(struct xrma_space *peer, struct xrma_gate_budget *budget)
{
	struct xrma_gate *gate = &peer->gate;
	bool entered = try_gate(peer);
	u64 start, now;

	if (entered)
		return true;

	start = ktime_get_ns();
	now = start;
	spin_lock(&gate->lock);
	if (!gate->members++)
		WRITE_ONCE(gate->shut_since, start);
	spin_unlock(&gate->lock);

	while (!entered && now < READ_ONCE(gate->shut_since) + GATE_PATIENCE_NS &&
	       budget->spent_ns + (now - start) < GATE_PATIENCE_NS) {
		usleep_range(20, 100);
		now = ktime_get_ns();
		entered = try_gate(peer);
	}
	budget->spent_ns += now - start;
	if (entered)
		leave_group(gate, true);
	return entered;
}

void xrma_gate_leave(struct xrma_space *peer, bool entered)
{
	struct xrma_gate *gate = &peer->gate;
	unsigned int group;

	if (entered) {
		up_read(&peer->mapping.i_mmap_rwsem);
		return;
	}
	group = leave_group(gate, false);
	wait_event(gate->wait, READ_ONCE(gate->group) != group);
}
