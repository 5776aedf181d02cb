// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "index.h"

static void start_change(struct version *version)
{
	STORE(version->started, version->started + 1);
}

static void finish_change(struct version *version)
{
	STORE(version->finished, version->started);
}

static void fill_entry(struct entry *entry, const struct place *place)
{
	start_change(&entry->version);
	STORE(entry->range.start, place->address);
	STORE(entry->range.end, place->address + place->length);
	STORE(entry->place.address, place->address);
	STORE(entry->place.region, place->region);
	STORE(entry->place.length, place->length);
	STORE(entry->place.target.pointer, place->target.pointer);
	STORE(entry->place.target.rma_address, place->target.rma_address);
	STORE(entry->place.target.rma_key, place->target.rma_key);
	STORE(entry->place.checked_at, place->checked_at);
	finish_change(&entry->version);
}

static struct entry *new_entry(struct index *index)
{
	struct entry *entry = index->spares;

	if (!entry)
		return calloc(1, sizeof(*entry));
	index->spares = entry->next_spare;
	return entry;
}

/* Whether @place overlaps an entry other than @own, which may be NULL */
static bool overlaps(const struct index *index, const struct place *place, const struct entry *own)
{
	uint64_t start = place->address, end = start + place->length;

	if (!own || end <= own->range.start || start >= own->range.end)
		return ranges_find(index->root, end - 1, start + 1);
	/* No other entry lies within @own, so only what sticks out on either side can overlap. */
	return (start < own->range.start &&
		ranges_find(index->root, own->range.start - 1, start + 1)) ||
	       (end > own->range.end && ranges_find(index->root, end - 1, own->range.end + 1));
}

int index_set(struct index *index, struct entry **slot, const struct place *place)
{
	struct entry *entry;

	if (overlaps(index, place, *slot))
		return -EEXIST;
	entry = *slot ? *slot : new_entry(index);
	if (!entry)
		return -ENOMEM;

	start_change(&index->version);
	if (*slot)
		ranges_remove(&index->root, &entry->range);
	fill_entry(entry, place);
	ranges_insert(&index->root, &entry->range);
	finish_change(&index->version);
	STORE(*slot, entry);
	return 0;
}

void index_remove(struct index *index, struct entry *entry)
{
	start_change(&index->version);
	ranges_remove(&index->root, &entry->range);
	fill_entry(entry, &(struct place){ 0 });
	finish_change(&index->version);
	entry->next_spare = index->spares;
	index->spares = entry;
}

void index_destroy(struct index *index)
{
	while (index->spares)
		free(new_entry(index));
}

bool index_search(const struct index *index, uint64_t address, struct match *match)
{
	for (;;) {
		uint64_t version = LOAD(index->version.finished);

		if (index_try(index, address, match))
			return true;
		if (LOAD(index->version.started) == version)
			return false;
		/* The thread that is changing the tree may be waiting for this CPU. */
		sched_yield();
	}
}
