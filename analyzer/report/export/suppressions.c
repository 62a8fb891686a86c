/*
 * Rules that suppress the report's leaks, in Valgrind's syntax. A `leak:` line would hide all that
 * is allocated through a function, but these name each frame from the allocation to the site's
 * callers.
 */
#include <inttypes.h>

#include "analyzer/profile/names.h"
#include "analyzer/report/format.h"
#include "analyzer/report/units.h"
#include "analyzer/suppress/stack_matcher.h"

struct generated_rule {
	uint32_t frames; /* In the generator's texts. */
	uint32_t site;
	struct ht_amount amount;
};

struct rule_generator {
	struct ht_report *report;
	struct ht_rule_frames frames;
	struct ht_interner texts;
	HT_ARRAY(struct generated_rule) rules; /* Rule N - 1 has text N. */
};

static void append_frame(const struct ht_profile *profile, const struct ht_rule_frame *frame,
			 bool by_line, struct ht_text *out)
{
	const struct ht_frame *own = &profile->table.frames.items[frame->frame];
	const char *function = ht_profile_string(profile, own->function);
	const char *module = ht_profile_string(profile, profile->table.ips.items[frame->ip].module);
	HT_AUTO_FREE char *demangled = ht_name_demangle(function);
	if (by_line && own->line && own->file)
		ht_text_printf(out, "   src:%s:%" PRIu32 "\n",
			       ht_base_name(ht_profile_string(profile, own->file)),
			       (uint32_t)own->line);
	else if (*function)
		ht_text_printf(out, "   fun:%s\n", demangled ? demangled : function);
	else
		ht_text_printf(out, "   obj:*%s\n", ht_base_name(module));
}

/* The names of a system library's inner frames vary with its version and its debug files. */
static bool append_library(const struct ht_profile *profile, const struct ht_rule_frame *frame,
			   struct ht_text *out)
{
	const char *path = ht_profile_string(profile, profile->table.ips.items[frame->ip].module);
	const char *name = ht_base_name(path);
	if (!ht_module_is_systems(path))
		return false;
	ht_text_printf(out, "   obj:*/%.*s.so*\n", (int)(strstr(name, ".so") - name), name);
	return true;
}

/* The trace just above the last caller that the rule names, or 0. */
static uint32_t end_of_rule(struct ht_report *report, uint32_t span, struct ht_ascent ascent)
{
	uint32_t callers = report->options->depth ? report->options->depth : HT_SITE_CALLERS;
	uint32_t last = ascent.trace;
	for (; callers && (span = ht_next_caller(report->folding, &ascent, span)); callers--)
		last = ascent.trace;
	return report->profile->table.traces.items[last].parent;
}

static void add_stack(struct rule_generator *generator, uint32_t trace, struct ht_amount amount)
{
	struct ht_report *report = generator->report;
	struct ht_ascent ascent;
	uint32_t site = ht_folding_site(report->folding, trace, &ascent);
	uint32_t end = end_of_rule(report, site, ascent);
	struct ht_text text = { 0 };
	ht_text_printf(&text, "   fun:*\n");
	ht_rule_frames_read(&generator->frames, &report->profile->table, trace);
	ht_for_each (frame, &generator->frames) {
		/* A caller's trace has the lower index. */
		if (frame->trace <= end)
			break;
		bool is_site = report->folding->frame_spans[frame->frame] == site;
		bool is_inner =
			report->profile->table.traces.items[frame->trace].parent > ascent.trace;
		if (frame->is_optional && !is_site)
			continue;
		if (!is_inner || !append_library(report->profile, frame, &text))
			append_frame(report->profile, frame, is_site && report->options->with_lines,
				     &text);
	}
	uint32_t number = generator->frames.count
				  ? ht_intern_string(&generator->texts, ht_text_string(&text))
				  : 0;
	ht_text_deinit(&text);
	if (!number) {
		ht_messages_add(&report->notes,
				"blocks without a stack get no rule, since it would "
				"hide every leak");
		return;
	}
	if (number > generator->rules.count)
		ht_push(&generator->rules,
			(struct generated_rule){ .frames = number, .site = site });
	ht_amount_add(&generator->rules.items[number - 1].amount, amount, 1);
}

static int largest_rule_first(const void *a, const void *b, void *context)
{
	(void)context;
	const struct generated_rule *left = a, *right = b;
	int order = ht_compare(right->amount.bytes, left->amount.bytes);
	return order ? order : ht_compare(left->frames, right->frames);
}

static void print_rule(const struct rule_generator *generator, const struct generated_rule *rule,
		       enum ht_cost cost)
{
	const struct ht_report *report = generator->report;
	struct ht_slice name = ht_name_qualified(ht_span_at(report->folding, rule->site)->name);
	fprintf(report->out, "# %s %s in %s\n{\n   leak in %.*s\n   Memcheck:Leak\n%s%s}\n",
		ht_format_cost(report->profile, cost, rule->amount.bytes).text,
		ht_cost_label(report->profile, cost),
		ht_format_blocks(report->profile, rule->amount.blocks).text, (int)name.length,
		name.bytes,
		cost == HT_COST_UNREACHABLE ? "   match-leak-kinds: definite,indirect\n" : "",
		ht_string(&generator->texts, rule->frames));
}

static struct ht_error *write_suppressions(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_report_options *options = report->options;
	bool wants_all = options->has_cost && options->cost == HT_COST_LEAKED;
	enum ht_cost cost =
		ht_has_scan(&profile->scans) && !wants_all ? HT_COST_UNREACHABLE : HT_COST_LEAKED;
	if (cost == HT_COST_LEAKED && !wants_all)
		ht_messages_add(&report->notes, "these rules are for all that is %s, because %s",
				ht_cost_label(profile, cost),
				ht_profile_string(profile, profile->scans.why_unscanned));
	else if (cost == HT_COST_UNREACHABLE && profile->scans.unscanned)
		ht_messages_add(&report->notes, "some recordings get no rules; %s",
				ht_profile_string(profile, profile->scans.why_unscanned));
	struct rule_generator generator = { .report = report };
	ht_for_each (stack, &profile->stacks) {
		struct ht_block_counts blocks = { 0 };
		ht_block_counts_add_stack(&blocks, &profile->stacks, stack);
		struct ht_amount amount = { ht_stack_cost(&profile->stacks, stack, cost),
					    cost == HT_COST_LEAKED ? blocks.live
								   : blocks.unreachable };
		if (amount.bytes || amount.blocks)
			add_stack(&generator, stack->trace, amount);
	}
	ht_sort(&generator.rules, largest_rule_first, NULL);
	ht_for_each (rule, &generator.rules)
		print_rule(&generator, rule, cost);
	if (!generator.rules.count)
		fprintf(report->out, "# No stack has %s blocks.\n", ht_cost_label(profile, cost));
	free(generator.frames.items);
	free(generator.rules.items);
	ht_interner_deinit(&generator.texts);
	return NULL;
}

const struct ht_format ht_suppressions_format = {
	.name = "suppressions",
	.file_names = "*.supp",
	.write = write_suppressions,
	.refuses_diff = true,
};
