/* SPDX-License-Identifier: GPL-2.0-only */
/* The pin cache. Part of owner.h. */
#ifndef XRMA_PIN_H
#define XRMA_PIN_H

#include "core/objects.h"

void xrma_pins_init(struct xrma_space *space);
int xrma_pin(struct xrma_space *space, u64 address, u64 length, u64 *id);
int xrma_unpin(struct xrma_space *space, u64 id);
void xrma_pins_end(struct xrma_space *space);
void xrma_pins_drop_region(struct xrma_space *space, struct xrma_pinned *region);
unsigned long xrma_pins_evict_one(struct xrma_space *space);
void xrma_pins_unlock(struct xrma_space *space);

int xrma_pinned_pin(struct xrma_space *space, struct xrma_pinned *region, struct xrma_range range);
void xrma_pins_invalidate(struct xrma_space *space, struct xrma_range range);
void xrma_pins_repair(struct work_struct *work);

/* From the notifier, once the translations of @range have gone. */
static inline void xrma_pins_notify(struct xrma_space *space, struct xrma_range range,
				    const struct mmu_notifier_range *event)
{
	xrma_pins_invalidate(space, range);
}

/* Whether a pin uses any of @range, whose translations must then not be evicted. Never sleeps. */
static inline bool xrma_pins_hold(struct xrma_space *space, struct xrma_range range)
{
	return xrma_pinned_set_uses(&space->pins.regions, range);
}

#endif /* XRMA_PIN_H */
