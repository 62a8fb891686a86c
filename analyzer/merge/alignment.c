#include "analyzer/merge/alignment.h"

/* What two lines of one file must have in common to be paired. */
enum {
	FUNCTION = 1 << 0,
	CALLEES = 1 << 1,
	CALLS = 1 << 2,
	BYTES = 1 << 3,
	SIZE = 1 << 4,
	PLACE = 1 << 5,
	/* They are paired even if one build has more such lines than the other. */
	MAY_GUESS = 1 << 6,
	/* It also suits functions without symbols, which are too many for a slight likeness. */
	FOR_OFFSETS = 1 << 7
};

/* Stricter likenesses are tried first. The last but one finds a function that has been renamed. */
static const unsigned likenesses[] = {
	FUNCTION | CALLEES | CALLS | BYTES | SIZE | FOR_OFFSETS,
	FUNCTION | CALLEES | CALLS | BYTES | SIZE | FOR_OFFSETS | MAY_GUESS,
	FUNCTION | CALLS | BYTES | SIZE | FOR_OFFSETS,
	FUNCTION | CALLEES | SIZE | FOR_OFFSETS,
	FUNCTION | CALLEES | SIZE | MAY_GUESS,
	FUNCTION | CALLEES | CALLS | FOR_OFFSETS,
	FUNCTION | CALLEES | CALLS | MAY_GUESS,
	FUNCTION | CALLEES,
	FUNCTION | CALLEES | MAY_GUESS,
	FUNCTION | PLACE | FOR_OFFSETS | MAY_GUESS,
	CALLS | PLACE,
	FUNCTION,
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

static uint64_t key_of(const struct ht_code_line *line, unsigned likeness)
{
	/* Without a line number, a function has nothing but its name. */
	bool has_name = (likeness & FUNCTION) || !line->file || !line->position;
	uint64_t key = mix(ht_pair(line->module, line->file), has_name ? line->function : 0);
	key = mix(key, likeness & CALLEES ? ht_pair(line->first_callee, line->last_callee) : 0);
	key = mix(key, likeness & CALLS ? line->activity.calls : 0);
	key = mix(key, likeness & BYTES ? line->activity.bytes : 0);
	key = mix(key, likeness & SIZE ? (uint64_t)line->activity.least_size : 0);
	int64_t place = line->side == HT_BASE ? line->expected : line->position;
	return mix(key, likeness & PLACE ? (uint64_t)place : 0);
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

static void pair_alike(struct line_alignment *alignment, unsigned likeness)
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
		if ((items[first].line->function || (likeness & FOR_OFFSETS)) &&
		    ((likeness & MAY_GUESS) || first_base - first == end - first_base))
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
	for (size_t i = 0; i < HT_COUNT(likenesses); i++)
		pair_alike(&alignment, likenesses[i]);
	free(alignment.base.items);
	free(alignment.unpaired.items);
}
