#include "preload/writer/output/suppressions.h"

#include <string.h>

#include "common/format/emit.h"

/* Moves *rules past the next rule. Returns false if there is none. */
static bool next_rule(const char **rules, struct ht_record *ret)
{
	while (*(*rules += strspn(*rules, " \t\r\n"))) {
		struct ht_slice line = { *rules, strcspn(*rules, "\r\n") };
		*rules += line.length;
		*ret = (struct ht_record){ HT_RECORD_SUPPRESSION, .suppression = line };
		if (*line.bytes != '#')
			return true;
	}
	return false;
}

void ht_append_suppressions(struct ht_text *text, const char *rules)
{
	for (struct ht_record record; next_rule(&rules, &record);)
		ht_record_emit(text, &record);
}

void ht_print_late_suppressions(struct ht_output *output, const struct ht_control *control)
{
	static bool is_done;
	static char copy[HT_SUPPRESSIONS_BYTES];
	uint32_t state = control->late_suppressions;
	if (is_done || state == HT_SUPPRESSIONS_NONE)
		return;
	is_done = true;
	if (state == HT_SUPPRESSIONS_UNREAD) {
		ht_print_warning(
			output,
			"the program's own suppressions are not applied: "
			"__lsan_default_suppressions computes its text, and %s; return a "
			"string literal from it, or use --suppressions",
			control->ending == HT_ENDING_EXIT
				? "could not be called safely at the end"
				: "is called only if the program exits while it is traced");
		return;
	}
	memcpy(copy, control->start.suppressions, sizeof(copy) - 1);
	const char *rules = copy;
	for (struct ht_record record; next_rule(&rules, &record);)
		ht_output_record(output, &record);
	if (state == HT_SUPPRESSIONS_CUT)
		ht_print_warning(output,
				 "only the first %d KiB of the program's own suppressions are "
				 "applied; use --suppressions for the rest",
				 HT_SUPPRESSIONS_BYTES >> 10);
}
