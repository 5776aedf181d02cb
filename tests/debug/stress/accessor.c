// SPDX-License-Identifier: MIT
/* The threads that use the module: faults, copies and pins. */
#include "stress.h"

/* Half of the accesses go where the owner is at work, since that is where races are. */
static struct stretch choose_spot(const struct view *view)
{
	uint32_t spot = one_in(2) ? ledger->ranks[view->rank].busy_spot : roll(ZONES * SPOTS);

	return (struct stretch){ spot / SPOTS, spot % SPOTS, 1 };
}

static void access_some_view(unsigned int accessor)
{
	const struct view *view = &PICK(views);
	struct stretch spot = choose_spot(view);

	checked_read(view, spot, random_route());
	if (ledger->peers_may_store && one_in(2))
		checked_write(view, spot, random_route(), my_rank * ACCESSORS + accessor);
}

static void pin_or_unpin(void)
{
	static __thread uint64_t held;
	struct stretch stretch;
	uint64_t open;
	int error;

	if (held) {
		ASSERT_OK(xrma_unpin(held));
		held = 0;
		return;
	}
	stretch = random_stretch(one_in(2) ? me()->busy_spot / SPOTS : roll(ZONES));
	open = open_since(stretch);
	error = xrma_pin(stretch_start(stretch), stretch_length(stretch), &held);
	if (!error) {
		ledger->tallies[TALLY_PINS]++;
		return;
	}
	held = 0;
	if (error != -EDQUOT && !me()->doomed && open && open == open_since(stretch))
		violation("wrongly refused", "rank %u, to pin in its %s zone: %s", my_rank,
			  zone_name(stretch.zone), strerror(-error));
}

void accessor_step(unsigned int accessor)
{
	if (accessor == 0) {
		views_refresh();
		if (one_in(30))
			views_upset_one();
	}
	if (one_in(20))
		pin_or_unpin();
	access_some_view(accessor);
}
