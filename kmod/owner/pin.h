/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pin cache. Part of owner.h. A pin only keeps memory resident and
 * translated: what peers see is the notifier's business, pinned or not.
 * Each file calls only those listed before it.
 */
#ifndef XRMA_PIN_H
#define XRMA_PIN_H

#include "core/objects.h"

/* Whether a pin uses any of @range, whose translations must then not be evicted. Never sleeps. */
static inline bool xrma_pins_hold(struct xrma_space *space, struct xrma_range range)
{
	return xrma_pinned_set_uses(&space->pins.regions, range);
}

/* pin_limits.c. Changes to the regions end with xrma_pins_unlock_regions(), which charges them. */
static inline void xrma_pins_lock_regions(struct xrma_space *space)
{
	mutex_lock(&space->pins.regions.mutex);
}

void xrma_pins_unlock_regions(struct xrma_space *space);
int xrma_pins_make_room(struct xrma_space *space, struct xrma_range range, bool *has_gaps);
void xrma_pins_release_unused(struct xrma_space *space, struct xrma_range range);
unsigned long xrma_pins_shrink(struct xrma_space *space, unsigned long pages);
void xrma_pins_expire(struct work_struct *work);

/* pin_pages.c */
int xrma_pin_pages(struct xrma_space *space, struct xrma_pinned *region, struct xrma_range *range,
		   bool may_wait);
void xrma_pin_translate(struct xrma_space *space, struct xrma_range range, bool may_wait);

/* pin_repair.c */
void xrma_pins_notify(struct xrma_space *space, struct xrma_range range,
		      const struct mmu_notifier_range *event);
void xrma_pins_repair_soon(struct xrma_space *space);
void xrma_pins_repair(struct work_struct *work);

/* pin.c */
void xrma_pins_init(struct xrma_space *space);
int xrma_pin(struct xrma_space *space, u64 address, u64 length, u64 *id);
int xrma_unpin(struct xrma_space *space, u64 id);
void xrma_pins_end(struct xrma_space *space);

#endif /* XRMA_PIN_H */
