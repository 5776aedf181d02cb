// SPDX-License-Identifier: MIT
/*
 * Judging accesses, with no lock that would keep them from racing. Each word has one writer, who
 * enters in the ledger what it stored, marked with the spot's epoch. A reader must find that word
 * while the epoch lasts, and zero after a wipe. Whatever changed in the ledger during an access
 * excuses it.
 */
#include <sys/uio.h>

#include "stress.h"

/* A store is under way, or it raced with a wipe. */
#define UNKNOWN UINT64_MAX

/* The ledger and the view, as they were before an access */
struct ticket {
	const struct view *view;
	struct stretch spot;
	struct record *record;
	uint32_t changes;
	uint32_t epoch;
	uint32_t protection;
};

static struct record *record_of(unsigned int rank, struct stretch spot)
{
	return &ledger->ranks[rank].records[spot.zone][spot.first];
}

static struct ticket take_ticket(const struct view *view, struct stretch spot)
{
	struct record *record = record_of(view->rank, spot);

	return (struct ticket){
		view, spot, record, view->changes, record->epoch, record->protection
	};
}

static bool view_held(const struct ticket *ticket)
{
	const struct view *view = ticket->view;

	return view->generation == ledger->ranks[view->rank].generation &&
	       ticket->changes % 2 == 0 && view->changes == ticket->changes;
}

static bool contents_held(const struct ticket *ticket)
{
	return ticket->epoch % 2 == 0 && ticket->record->epoch == ticket->epoch &&
	       view_held(ticket);
}

static const char *describe(const struct ticket *ticket, const struct route *route)
{
	static __thread char text[160];

	snprintf(text, sizeof(text), "rank %u, by %s%s, in spot %u of rank %u's %s zone", my_rank,
		 route->name, ticket->view == &home ? " at home" : "", ticket->spot.first,
		 ticket->view->rank, zone_name(ticket->spot.zone));
	return text;
}

static void judge_outcome(const struct ticket *ticket, const struct route *route, bool write,
			  int outcome)
{
	enum protection protection = ticket->protection % PROTECTIONS;
	bool allowed = protection == OPEN || (protection == READ_ONLY && !write);

	/* A new process raises the generation before it stops being doomed. */
	if (me()->doomed || ledger->ranks[ticket->view->rank].doomed || !view_held(ticket) ||
	    protection == CHANGING || ticket->record->protection != ticket->protection)
		return;
	if (allowed && outcome)
		violation("wrongly refused", "%s: a %s got %s", describe(ticket, route),
			  write ? "write" : "read",
			  outcome < 0 ? strerror(-outcome) : strsignal(outcome));
	if (!allowed && !outcome)
		violation(write ? "stale write" : "stale read", "%s: the owner had forbidden it",
			  describe(ticket, route));
	if (!allowed)
		ledger->tallies[TALLY_REFUSALS]++;
}

/* Is a missing word gone, or only hidden from this reader? Ask the owner, around the module. */
static const char *diagnose(const struct ticket *ticket, int writer, uint64_t entered)
{
	uint64_t word;
	struct iovec here = { &word, sizeof(word) };
	struct iovec there = { stretch_start(ticket->spot) + writer * sizeof(word), sizeof(word) };

	if (process_vm_readv(ledger->ranks[ticket->view->rank].pid, &here, 1, &there, 1, 0) < 0 ||
	    ticket->record->words[writer] != entered || !contents_held(ticket))
		return "stale read or lost write";
	return word == entered ? "stale read" : "lost write";
}

static void judge_word(const struct ticket *ticket, const struct route *route, bool lazy,
		       int writer, uint64_t entered, uint64_t found)
{
	bool current = entered >> 32 == ticket->epoch;
	uint64_t expected = current ? entered : 0;

	if (found == expected || (lazy && found == entered))
		return;
	violation(current ? diagnose(ticket, writer, entered) : "stale read",
		  "%s: found %#" PRIx64 ", expected %#" PRIx64 " in epoch %#x",
		  describe(ticket, route), found, expected, ticket->epoch);
}

bool checked_read(const struct view *view, struct stretch spot, const struct route *route)
{
	struct ticket ticket = take_ticket(view, spot);
	uint64_t entered[WRITERS], checked = 0;
	/* In one page, so that no fault of the reader's own splits a copy */
	_Alignas(128) uint64_t found[WRITERS];
	bool lazy = ticket.record->lazy;
	int outcome;

	for (int i = 0; i < WRITERS; i++)
		entered[i] = ticket.record->words[i];
	outcome = route->read(view, stretch_offset(spot), found);
	atomic_thread_fence(memory_order_seq_cst);

	judge_outcome(&ticket, route, false, outcome);
	if (outcome)
		return false;
	for (int i = 0; i < WRITERS; i++) {
		if (entered[i] == UNKNOWN || ticket.record->words[i] != entered[i] ||
		    !contents_held(&ticket))
			continue;
		judge_word(&ticket, route, lazy, i, entered[i], found[i]);
		checked++;
	}
	ledger->tallies[TALLY_WORDS_CHECKED] += checked;
	return true;
}

bool checked_write(const struct view *view, struct stretch spot, const struct route *route,
		   unsigned int writer)
{
	struct ticket ticket = take_ticket(view, spot);
	uint64_t word = (uint64_t)ticket.epoch << 32 | (uint32_t)dice_bits();
	int outcome;

	ticket.record->words[writer] = UNKNOWN;
	outcome = route->write(view, stretch_offset(spot) + writer * sizeof(word), word);
	atomic_thread_fence(memory_order_seq_cst);

	judge_outcome(&ticket, route, true, outcome);
	if (!outcome && contents_held(&ticket)) {
		ticket.record->words[writer] = word;
		ledger->tallies[TALLY_STORES]++;
	}
	return !outcome;
}

void begin_wipe(struct stretch stretch, bool lazy)
{
	FOR_EACH_SPOT(spot, stretch) {
		/* It is odd already if the last victim died in a wipe. */
		record_of(my_rank, spot)->epoch |= 1;
		record_of(my_rank, spot)->lazy = lazy;
	}
}

void end_wipe(struct stretch stretch)
{
	FOR_EACH_SPOT(spot, stretch)
		record_of(my_rank, spot)->epoch++;
}

void announce_protection(struct stretch stretch, enum protection protection)
{
	FOR_EACH_SPOT(spot, stretch) {
		struct record *record = record_of(my_rank, spot);

		record->protection = (record->protection / PROTECTIONS + 1) * PROTECTIONS +
				     protection;
	}
}

uint64_t open_since(struct stretch stretch)
{
	uint64_t sum = 1;

	FOR_EACH_SPOT(spot, stretch) {
		uint32_t protection = record_of(my_rank, spot)->protection;

		if (protection % PROTECTIONS != OPEN)
			return 0;
		sum += protection;
	}
	return sum;
}
