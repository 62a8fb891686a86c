#include "common/base/range_map.h"

#include <search.h>
#include <stdlib.h>

static int by_start(const void *a, const void *b)
{
	const struct ht_range *first = a, *second = b;
	return (first->start > second->start) - (first->start < second->start);
}

struct range_query {
	uint64_t address;
	struct ht_range **found;
};

/*
 * tfind has no search for a lower bound. This comparison never reports a match, so tfind descends
 * to a leaf, and the last range remembered on the way is the lowest that ends above the address.
 */
static int remember_if_above(const void *key, const void *node)
{
	const struct range_query *query = key;
	if (((const struct ht_range *)node)->end <= query->address)
		return 1;
	*query->found = (struct ht_range *)node;
	return -1;
}

static struct ht_range *find_next(const struct ht_range_map *map, uint64_t address)
{
	struct ht_range *found = NULL;
	tfind(&(struct range_query){ address, &found }, &map->root, remember_if_above);
	return found;
}

const struct ht_range *ht_range_map_next(const struct ht_range_map *map, uint64_t address)
{
	return find_next(map, address);
}

static void insert(struct ht_range_map *map, struct ht_range range)
{
	struct ht_range *copy = malloc(sizeof(*copy));
	if (copy)
		*copy = range;
	if (!copy || !tsearch(copy, &map->root, by_start)) {
		free(copy);
		map->failed = true;
	}
}

static void erase(struct ht_range_map *map, struct ht_range *range)
{
	tdelete(range, &map->root, by_start);
	free(range);
}

static bool can_join(const struct ht_range *low, const struct ht_range *high)
{
	return low && high && low->end == high->start && low->birth == high->birth &&
	       low->tag == high->tag && low->owner == high->owner &&
	       low->protection == high->protection;
}

void ht_range_map_add(struct ht_range_map *map, struct ht_range range)
{
	if (range.start >= range.end)
		return;
	map->bytes += range.end - range.start;
	struct ht_range *below = range.start ? find_next(map, range.start - 1) : NULL;
	struct ht_range *above = find_next(map, range.end);
	bool joins_below = can_join(below, &range), joins_above = can_join(&range, above);
	if (joins_below)
		below->end = joins_above ? above->end : range.end;
	if (joins_below && joins_above)
		erase(map, above);
	else if (joins_above)
		above->start = range.start;
	else if (!joins_below)
		insert(map, range);
}

bool ht_range_map_take(struct ht_range_map *map, uint64_t start, uint64_t end, struct ht_range *ret)
{
	struct ht_range *range = start < end ? find_next(map, start) : NULL;
	if (!range || range->start >= end)
		return false;
	struct ht_range rest = *ret = *range;
	ret->start = range->start > start ? range->start : start;
	ret->end = rest.start = range->end < end ? range->end : end;
	map->bytes -= ret->end - ret->start;

	if (range->start < start) {
		range->end = start;
		if (rest.start < rest.end)
			insert(map, rest);
	} else if (rest.start < rest.end) {
		range->start = rest.start;
	} else {
		erase(map, range);
	}
	return true;
}

void ht_range_map_protect(struct ht_range_map *map, uint64_t start, uint64_t end,
			  uint8_t protection)
{
	for (struct ht_range piece; ht_range_map_take(map, start, end, &piece); start = piece.end) {
		piece.protection = protection;
		ht_range_map_add(map, piece);
	}
}

void ht_range_map_deinit(struct ht_range_map *map)
{
	tdestroy(map->root, free);
	*map = (struct ht_range_map){ 0 };
}
