#include "common/symbols/elf/intervals.h"

#include <string.h>

#include "common/base/compiler.h"

#define RADIX_BITS 10
#define RADIX (1u << RADIX_BITS)

bool ht_intervals_add(struct ht_intervals *intervals, uint64_t start, uint64_t end, uint32_t value)
{
	struct ht_interval interval = { .start = start, .end = end, .value = value };
	return start >= end || ht_array_push(&intervals->list, interval);
}

static int compare_outermost_first(const void *left, const void *right)
{
	const struct ht_interval *a = left, *b = right;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

/* One stable pass of a radix sort, whose key is the distance from the lowest start. */
static void sort_by_digit(const struct ht_interval *from, struct ht_interval *to, size_t count,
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

/* A radix sort: far faster than qsort on a symbol table of 100,000 entries in hash order. */
static bool sort_by_start(struct ht_interval *items, size_t count)
{
	HT_AUTO_FREE struct ht_interval *spare = reallocarray(NULL, count, sizeof(*items));
	if (!spare)
		return false;
	uint64_t lowest = UINT64_MAX, highest = 0;
	for (size_t i = 0; i < count; i++) {
		lowest = items[i].start < lowest ? items[i].start : lowest;
		highest = items[i].start > highest ? items[i].start : highest;
	}
	struct ht_interval *from = items, *to = spare;
	for (unsigned shift = 0; shift < 64 && (highest - lowest) >> shift; shift += RADIX_BITS) {
		sort_by_digit(from, to, count, lowest, shift);
		struct ht_interval *sorted = to;
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
	return true;
}

static void sort_outermost_first(struct ht_interval *items, size_t count)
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

static const struct ht_interval *outer_of(const struct ht_interval *interval)
{
	return interval->outer ? interval - interval->outer : NULL;
}

void ht_intervals_sort(struct ht_intervals *intervals)
{
	struct ht_interval *items = intervals->list.items;
	size_t count = intervals->list.count;
	if (!count)
		return;
	sort_outermost_first(items, count);
	items[0].outer = 0;
	for (size_t i = 1; i < count; i++) {
		const struct ht_interval *outer = &items[i - 1];
		while (outer && outer->end < items[i].end)
			outer = outer_of(outer);
		items[i].outer = outer ? (uint32_t)(&items[i] - outer) : 0;
	}
}

void ht_intervals_deinit(struct ht_intervals *intervals)
{
	free(intervals->list.items);
	*intervals = (struct ht_intervals){ 0 };
}

static const struct ht_interval *first_holding(const struct ht_interval *interval, uint64_t address)
{
	while (interval && interval->end <= address)
		interval = outer_of(interval);
	return interval;
}

const struct ht_interval *ht_intervals_preceding(const struct ht_intervals *intervals,
						 uint64_t address)
{
	size_t earlier = ht_partition_point(intervals->list.count, i,
					    intervals->list.items[i].start <= address);
	return earlier ? &intervals->list.items[earlier - 1] : NULL;
}

const struct ht_interval *ht_intervals_find(const struct ht_intervals *intervals, uint64_t address)
{
	return first_holding(ht_intervals_preceding(intervals, address), address);
}

const struct ht_interval *ht_intervals_next(const struct ht_intervals *intervals,
					    const struct ht_interval *inner, uint64_t address)
{
	return inner > intervals->list.items ? first_holding(inner - 1, address) : NULL;
}
