#include "common/symbols/ranges.h"

#include <string.h>

#include "common/base/compiler.h"

#define RADIX_BITS 10
#define RADIX (1u << RADIX_BITS)

bool ht_ranges_add(struct ht_ranges *ranges, uint64_t start, uint64_t end, uint32_t value)
{
	struct ht_range range = { .start = start, .end = end, .value = value };
	return start >= end || ht_array_push(&ranges->list, range);
}

static int compare_outermost_first(const void *left, const void *right)
{
	const struct ht_range *a = left, *b = right;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

/* Stable, by one digit of the distance from the lowest start. */
static void sort_by_digit(const struct ht_range *from, struct ht_range *to, size_t count,
			  uint64_t lowest, unsigned shift)
{
	uint32_t positions[RADIX] = { 0 };
	for (size_t i = 0; i < count; i++)
		positions[((from[i].start - lowest) >> shift) % RADIX]++;
	for (uint32_t digit = 0, total = 0; digit < RADIX; digit++) {
		uint32_t amount = positions[digit];
		positions[digit] = total;
		total += amount;
	}
	for (size_t i = 0; i < count; i++)
		to[positions[((from[i].start - lowest) >> shift) % RADIX]++] = from[i];
}

/* Symbol tables come in hash order and run to 100,000 entries, where this is far faster than qsort.
 */
static bool sort_by_start(struct ht_range *items, size_t count)
{
	HT_AUTO_FREE struct ht_range *spare = reallocarray(NULL, count, sizeof(*items));
	if (!spare)
		return false;
	uint64_t lowest = UINT64_MAX, highest = 0;
	for (size_t i = 0; i < count; i++) {
		lowest = items[i].start < lowest ? items[i].start : lowest;
		highest = items[i].start > highest ? items[i].start : highest;
	}
	struct ht_range *from = items, *to = spare;
	for (unsigned shift = 0; shift < 64 && (highest - lowest) >> shift; shift += RADIX_BITS) {
		sort_by_digit(from, to, count, lowest, shift);
		struct ht_range *sorted = to;
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
	return true;
}

static void sort_outermost_first(struct ht_range *items, size_t count)
{
	if (count < RADIX || !sort_by_start(items, count)) {
		qsort(items, count, sizeof(*items), compare_outermost_first);
		return;
	}
	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && items[end].start == items[first].start)
			end++;
		if (end - first > 1)
			qsort(items + first, end - first, sizeof(*items), compare_outermost_first);
	}
}

static const struct ht_range *outer_of(const struct ht_range *range)
{
	return range->outer ? range - range->outer : NULL;
}

void ht_ranges_sort(struct ht_ranges *ranges)
{
	struct ht_range *items = ranges->list.items;
	size_t count = ranges->list.count;
	if (!count)
		return;
	sort_outermost_first(items, count);
	items[0].outer = 0;
	for (size_t i = 1; i < count; i++) {
		const struct ht_range *outer = &items[i - 1];
		while (outer && outer->end < items[i].end)
			outer = outer_of(outer);
		items[i].outer = outer ? (uint32_t)(&items[i] - outer) : 0;
	}
}

void ht_ranges_deinit(struct ht_ranges *ranges)
{
	free(ranges->list.items);
	*ranges = (struct ht_ranges){ 0 };
}

static const struct ht_range *first_holding(const struct ht_range *range, uint64_t address)
{
	while (range && range->end <= address)
		range = outer_of(range);
	return range;
}

const struct ht_range *ht_ranges_preceding(const struct ht_ranges *ranges, uint64_t address)
{
	size_t earlier =
		ht_partition_point(ranges->list.count, i, ranges->list.items[i].start <= address);
	return earlier ? &ranges->list.items[earlier - 1] : NULL;
}

const struct ht_range *ht_ranges_find(const struct ht_ranges *ranges, uint64_t address)
{
	return first_holding(ht_ranges_preceding(ranges, address), address);
}

const struct ht_range *ht_ranges_next(const struct ht_ranges *ranges, const struct ht_range *inner,
				      uint64_t address)
{
	return inner > ranges->list.items ? first_holding(inner - 1, address) : NULL;
}
