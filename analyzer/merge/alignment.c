#include "analyzer/merge/alignment.h"

/* What two lines of a function must have in common. Stricter likenesses are tried first. */
enum likeness {
	SAME_ACTIVITY,
	SAME_SIZE,
	SAME_CALLS,
	SAME_CALLEES,
	SAME_PLACE,
	LIKENESS_COUNT
};

struct sorted_line {
	uint64_t key;
	struct ht_code_line *line;
};

struct line_alignment {
	struct ht_code_line *lines;
	HT_ARRAY(struct sorted_line) base; /* By file and position. */
	HT_ARRAY(struct sorted_line) unpaired;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	return ht_hash_word(ht_hash_word(hash) ^ word);
}

static uint64_t key_of(const struct ht_code_line *line, enum likeness likeness)
{
	const struct ht_line_activity *activity = &line->activity;
	uint64_t key = mix(ht_pair(line->module, line->file), line->function);
	if (likeness == SAME_PLACE)
		return mix(key,
			   (uint64_t)(line->side == HT_BASE ? line->expected : line->position));
	key = mix(key, ht_pair(line->first_callee, line->last_callee));
	if (likeness == SAME_ACTIVITY)
		key = mix(key, activity->bytes);
	if (likeness == SAME_ACTIVITY || likeness == SAME_SIZE)
		key = mix(key, (uint64_t)activity->least_size);
	if (likeness == SAME_ACTIVITY || likeness == SAME_CALLS)
		key = mix(key, activity->calls);
	return key;
}

static int by_key_and_position(const void *a, const void *b, void *context)
{
	(void)context;
	const struct sorted_line *left = a, *right = b;
	int order = ht_compare(left->key, right->key);
	order = order ? order : ht_compare(left->line->side, right->line->side);
	return order ? order : ht_compare(left->line->position, right->line->position);
}

/* Expects each line of the base to have moved as far as the nearest paired line of its file. */
static void expect_positions(struct line_alignment *alignment)
{
	const struct sorted_line *base = alignment->base.items;
	size_t count = alignment->base.count;
	const struct ht_code_line *before = NULL;
	for (size_t i = 0, next = 0; i < count; i++) {
		struct ht_code_line *line = base[i].line;
		before = line->partner ? line : i && base[i - 1].key == base[i].key ? before : NULL;
		while (next < count && (next < i || !base[next].line->partner))
			next++;
		const struct ht_code_line *nearest =
			next < count && base[next].key == base[i].key ? base[next].line : NULL;
		if (!nearest || (before && line->position - before->position <=
						   nearest->position - line->position))
			nearest = before;
		line->expected = line->position;
		if (nearest)
			line->expected +=
				alignment->lines[nearest->partner - 1].position - nearest->position;
	}
}

static int64_t distance(const struct sorted_line *later, const struct sorted_line *base)
{
	return llabs(later->line->position - base->line->expected);
}

/* Pairs lines that are alike, in order. The longer list skips those that are least in place. */
static void pair_in_order(struct line_alignment *alignment, const struct sorted_line *later,
			  const struct sorted_line *base, const struct sorted_line *end)
{
	for (const struct sorted_line *later_end = base; later < later_end && base < end;) {
		ptrdiff_t surplus = (later_end - later) - (end - base);
		if (surplus > 0 && distance(later + 1, base) < distance(later, base)) {
			later++;
		} else if (surplus < 0 && distance(later, base + 1) < distance(later, base)) {
			base++;
		} else {
			later->line->partner = (uint32_t)(base->line - alignment->lines) + 1;
			base->line->partner = (uint32_t)(later->line - alignment->lines) + 1;
			later++, base++;
		}
	}
}

/* Unless is_guessing, it pairs lines only where both builds have equally many that are alike. */
static void pair_alike(struct line_alignment *alignment, enum likeness likeness, bool is_guessing)
{
	expect_positions(alignment);
	size_t count = 0;
	struct sorted_line *items = alignment->unpaired.items;
	ht_for_each (item, &alignment->unpaired)
		if (!item->line->partner)
			items[count++] =
				(struct sorted_line){ key_of(item->line, likeness), item->line };
	alignment->unpaired.count = count;
	ht_sort(&alignment->unpaired, by_key_and_position, NULL);

	for (size_t first = 0, end = 0; first < count; first = end) {
		size_t first_base = first;
		for (; end < count && items[end].key == items[first].key; end++)
			first_base += items[end].line->side == HT_LATER;
		/* A module has so many functions that a slight likeness says nothing. */
		bool is_slight = !items[first].line->function && likeness != SAME_ACTIVITY &&
				 likeness != SAME_PLACE &&
				 (is_guessing || likeness == SAME_CALLEES);
		if (!is_slight && (is_guessing || first_base - first == end - first_base))
			pair_in_order(alignment, items + first, items + first_base, items + end);
	}
}

void ht_align_lines(struct ht_code_line *lines, size_t count)
{
	struct line_alignment alignment = { .lines = lines };
	for (size_t i = 0; i < count; i++) {
		/* Offsets and the line 0 of named functions are not on one scale. */
		struct sorted_line item = {
			mix(ht_pair(lines[i].module, lines[i].file), !lines[i].function), &lines[i]
		};
		ht_push(&alignment.unpaired, item);
		if (lines[i].side == HT_BASE)
			ht_push(&alignment.base, item);
	}
	ht_sort(&alignment.base, by_key_and_position, NULL);
	for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
		pair_alike(&alignment, likeness, false);
		pair_alike(&alignment, likeness, true);
	}
	free(alignment.base.items);
	free(alignment.unpaired.items);
}
