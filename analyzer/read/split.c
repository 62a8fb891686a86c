#include "analyzer/read/split.h"

#include <sys/param.h>

#include "common/format/short_hex.h"

/* Returns the next line, or NULL if this one is not simple. */
HT_ALWAYS_INLINE const char *split_simple_line(const char *line, struct ht_split_line *ret)
{
	enum ht_line_kind kind = ht_line_kind_of_tag(*line);
	if (kind == HT_LINE_OTHER || line[1] != ' ')
		return NULL;
	uint32_t fields[HT_SIMPLE_FIELDS] = { 0, HT_NO_FIELD, HT_NO_FIELD, HT_NO_FIELD };
	const char *at = line + 1;
	for (size_t i = 0; i < HT_SIMPLE_FIELDS && *at == ' '; i++) {
		size_t digits = ht_short_hex(at + 1, &fields[i]);
		if (!digits)
			return NULL;
		at += 1 + digits;
	}
	bool is_allocation = kind == HT_LINE_ALLOCATION;
	*ret = (struct ht_split_line){ { fields[0] | (uint32_t)kind << HT_SIMPLE_BITS,
					 is_allocation ? HT_NO_FIELD : fields[1],
					 is_allocation ? fields[1] : fields[2],
					 is_allocation ? HT_NO_FIELD : fields[3] } };
	return *at == '\n' ? at + 1 : NULL;
}

static struct ht_split_line other_line(size_t offset)
{
	return (struct ht_split_line){ { (uint32_t)HT_LINE_OTHER << HT_SIMPLE_BITS,
					 (uint32_t)offset } };
}

struct ht_split_line ht_split_line(const char *text, size_t offset)
{
	struct ht_split_line line;
	return split_simple_line(text + offset, &line) ? line : other_line(offset);
}

static bool always(void)
{
	return true;
}

static size_t split(const char *text, size_t from, size_t to, struct ht_split_line *ret)
{
	size_t count = 0;
	for (size_t at = from; at < to; count++) {
		const char *next = split_simple_line(text + at, &ret[count]);
		if (!next)
			ret[count] = other_line(at);
		at = next ? (size_t)(next - text) : ht_next_line(text, at);
	}
	return count;
}

static const struct ht_splitter plain_splitter = { always, split };

const struct ht_splitter *const ht_splitters[] = {
#ifdef __x86_64__
	&ht_avx512_splitter, &ht_avx2_splitter,
#endif
	&plain_splitter, NULL
};

const struct ht_splitter *ht_best_splitter(void)
{
	const struct ht_splitter *const *splitter = ht_splitters;
	while (splitter[1] && !(*splitter)->is_supported())
		splitter++;
	return *splitter;
}

void ht_split_text(const struct ht_splitter *splitter, const char *text, size_t length,
		   struct ht_split_lines *ret)
{
	ret->count = 0;
	for (size_t from = 0, to; from < length; from = to) {
		to = ht_next_line(text, MIN(from + HT_STRETCH_BYTES, length) - 1);
		ht_must(ht_array_reserve(ret, ret->count + HT_STRETCH_BYTES + HT_SPOILED_LINES));
		ret->count += splitter->split(text, from, to, &ret->items[ret->count]);
	}
}
