/* The range map against an array with one entry for each address. */
#include "common/base/range_map.h"
#include "tests/lib/unit.h"

enum {
	ADDRESSES = 300,
	ROUNDS = 5000
};

struct cell {
	uint32_t tag; /* 0 if nothing is there. */
	uint8_t protection;
};

static void compare(const struct ht_range_map *map, const struct cell *cells)
{
	uint64_t at = 0, bytes = 0;
	bool agrees = true;
	struct ht_range last = { 0 };
	for (const struct ht_range *range; (range = ht_range_map_next(map, at)); last = *range) {
		agrees &= range->start >= at && range->start < range->end;
		agrees &= last.end != range->start || last.tag != range->tag ||
			  last.protection != range->protection;
		for (; at < range->start; at++)
			agrees &= !cells[at].tag;
		for (; at < range->end; at++, bytes++)
			agrees &= cells[at].tag == range->tag &&
				  cells[at].protection == range->protection;
	}
	for (; at < ADDRESSES; at++)
		agrees &= !cells[at].tag;
	ck_assert(agrees);
	ck_assert_uint_eq(map->bytes, bytes);
}

START_TEST(random_changes_split_span_and_join)
{
	struct ht_range_map map = { 0 };
	struct cell cells[ADDRESSES] = { 0 };
	uint64_t seed = 1;
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = next_random(&seed) % (ADDRESSES - 40),
			 end = start + next_random(&seed) % 40;
		struct cell cell = { .tag = (uint32_t)(next_random(&seed) % 3) };
		cell.protection = (uint8_t)(next_random(&seed) % 2);
		bool only_protects = next_random(&seed) % 4 == 0;
		for (uint64_t at = start; at < end; at++)
			cells[at] = (struct cell){ only_protects ? cells[at].tag : cell.tag,
						   cell.protection };
		if (only_protects)
			ht_range_map_protect(&map, start, end, cell.protection);
		for (struct ht_range piece;
		     !only_protects && ht_range_map_take(&map, start, end, &piece);)
			ck_assert(piece.start >= start && piece.end <= end);
		if (!only_protects && cell.tag)
			ht_range_map_add(&map, (struct ht_range){ .start = start,
								  .end = end,
								  .tag = cell.tag,
								  .protection = cell.protection });
		compare(&map, cells);
	}
	ck_assert(!map.failed);
	ht_range_map_deinit(&map);
}
END_TEST

int main(void)
{
	return run_unit_tests("range_map",
			      (const TTest *[]){ random_changes_split_span_and_join, NULL });
}
