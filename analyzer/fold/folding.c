#include "analyzer/fold/folding.h"

#include "analyzer/base/progress.h"
#include "analyzer/fold/wrappers.h"
#include "analyzer/profile/names.h"

#define SEPARATOR ", "
#define MORE "..."

static uint32_t label_span(struct ht_folding *folding, struct ht_text *label)
{
	struct ht_string_pool *strings = folding->strings;
	uint32_t name = ht_pool_add_printable(strings, ht_text_string(label));
	uint32_t span = ht_index_map_get(&folding->labels, name);
	if (!span) {
		span = ht_spans_add_label(&folding->spans, strings, HT_SPAN_COLLAPSED,
					  ht_pool_string(strings, name));
		ht_map_put(&folding->labels, name, span);
	}
	ht_text_deinit(label);
	return span;
}

/* Takes the next crate from what is left of a label such as "[rayon, std]". */
static struct ht_slice next_crate(const char **label)
{
	const char *start = *label + strspn(*label, "[" SEPARATOR);
	size_t length = strcspn(start, ",]");
	*label = start + length;
	return (struct ht_slice){ start, length };
}

static int compare_crates(struct ht_slice a, struct ht_slice b)
{
	if (!a.length || !b.length)
		return ht_compare(!a.length, !b.length);
	int order = memcmp(a.bytes, b.bytes, a.length < b.length ? a.length : b.length);
	return order ? order : ht_compare(a.length, b.length);
}

static uint32_t join_labels(struct ht_folding *folding, const char *first, const char *second)
{
	struct ht_text label = { 0 };
	struct ht_slice a = next_crate(&first);
	struct ht_slice b = next_crate(&second);
	bool has_more =
		ht_ends_with(first, SEPARATOR MORE "]") || ht_ends_with(second, SEPARATOR MORE "]");
	size_t count = 0;
	for (; (a.length || b.length) && count < HT_MAX_LABEL_CRATES; count++) {
		a.length = ht_slice_is(a, MORE) ? 0 : a.length;
		b.length = ht_slice_is(b, MORE) ? 0 : b.length;
		int order = compare_crates(a, b);
		struct ht_slice least = order <= 0 ? a : b;
		ht_text_printf(&label, "%s%.*s", count ? SEPARATOR : "[", (int)least.length,
			       least.bytes);
		a = order <= 0 ? next_crate(&first) : a;
		b = order >= 0 ? next_crate(&second) : b;
	}
	ht_text_printf(&label, "%s]", has_more || a.length || b.length ? SEPARATOR MORE : "");
	return label_span(folding, &label);
}

uint32_t ht_folding_join(struct ht_folding *folding, uint32_t a, uint32_t b)
{
	uint32_t span = a == b ? a : ht_index_map_get(&folding->joined, ht_pair(a, b));
	if (!span) {
		span = join_labels(folding, ht_span_at(folding, a)->name,
				   ht_span_at(folding, b)->name);
		ht_map_put(&folding->joined, ht_pair(a, b), span);
	}
	return span;
}

uint32_t ht_folding_collapse(struct ht_folding *folding, uint32_t span, bool is_called_by_rayon)
{
	if (span == HT_SPAN_NO_STACK)
		return span;
	const char *crate = ht_span_at(folding, span)->crate;
	uint64_t key = (uint64_t)(uintptr_t)crate << 1 | is_called_by_rayon;
	uint32_t known = ht_index_map_get(&folding->collapsed, key);
	if (!known) {
		struct ht_slice name =
			ht_crate_label(&folding->rules->crates, crate, is_called_by_rayon);
		struct ht_text label = { 0 };
		if (name.length)
			ht_text_printf(&label, "[%.*s]",
				       name.length < HT_MAX_LABEL_CRATE_BYTES
					       ? (int)name.length
					       : HT_MAX_LABEL_CRATE_BYTES,
				       name.bytes);
		known = 1 + (name.length ? label_span(folding, &label) : 0);
		if (ht_label_is_runtime(name))
			folding->spans.items[known - 1].flags = HT_SPAN_IS_RUNTIME;
		ht_map_put(&folding->collapsed, key, known);
	}
	return known > 1 ? known - 1 : span;
}

static struct ht_step make_step(struct ht_folding *folding, const struct ht_ip *ip, uint8_t context)
{
	struct ht_step step = { .first = (uint32_t)folding->step_spans.count, .is_known = true };
	bool has_started = context & HT_CONTEXT_STARTED;
	bool is_called_by_rayon = context & HT_CONTEXT_RAYON;
	bool has_own_source = false;
	uint32_t own_spans = 0, last_own = 0;
	for (uint32_t i = ip->frame_count; i-- > 0;) {
		uint32_t span = folding->frame_spans[ip->first_frame + i];
		has_started |= !(ht_span_at(folding, span)->flags & HT_SPAN_IS_STARTUP);
		if (!has_started)
			continue;
		uint32_t shown = ht_folding_collapse(folding, span, is_called_by_rayon);
		ht_push(&folding->step_spans, shown);
		step.count++;
		if (ht_is_own_code(ht_span_at(folding, shown))) {
			own_spans++;
			last_own = shown;
		}
		has_own_source |= ht_is_own_line(ht_span_at(folding, shown));
		is_called_by_rayon =
			ht_span_passes_rayon_on(ht_span_at(folding, span), is_called_by_rayon);
	}
	step.is_plumbing = !own_spans;
	step.lacks_evidence =
		own_spans == 1 && (ht_span_at(folding, last_own)->flags & HT_SPAN_LACKS_EVIDENCE);
	step.next_context = (has_started ? HT_CONTEXT_STARTED : 0) |
			    (is_called_by_rayon ? HT_CONTEXT_RAYON : 0) |
			    (has_own_source ? HT_HAS_OWN_SOURCE : 0);
	return step;
}

/*
 * A Rust thread maps its malloc arena before any of the user's code runs. With the start-up frames
 * hidden that mapping would have no callers, so the thread's entry function stays in view.
 */
static void show_thread_entry(struct ht_spans *spans)
{
	ht_for_each (span, spans)
		if (ht_ends_with(span->name, "::thread_start"))
			span->flags &= (uint16_t)~HT_SPAN_IS_STARTUP;
}

/* Whoever asks to see a library's frames wants its lines as sites too. */
static void adopt_expanded_crates(struct ht_folding *folding)
{
	if (!folding->rules->crates.expanded.count)
		return;
	ht_for_each (span, &folding->spans)
		if (*span->crate &&
		    !ht_crate_label(&folding->rules->crates, span->crate, false).length)
			span->flags |= HT_SPAN_IS_OWN_SOURCE;
}

/*
 * Stripped code has one frame at each address. Returns 0 for a trace that has none, or a frame that
 * shares an address anywhere, so that the frames of a stack are enough to tell how it folds.
 */
static uint32_t only_span(const struct ht_folding *folding, uint32_t trace)
{
	const struct ht_step *step = ht_folding_step(folding, trace);
	if (!trace || step->count != 1)
		return 0;
	const struct ht_stack_table *table = &folding->profile->table;
	uint32_t frame = table->ips.items[table->traces.items[trace].ip].first_frame;
	return ht_span_at(folding, folding->frame_spans[frame])->flags & HT_SPAN_SHARES_ADDRESS
		       ? 0
		       : folding->step_spans.items[step->first];
}

/* The nearest caller that collapses to the same span, if only unknown frames and std lie between.
 */
static uint32_t find_same_run(const struct ht_folding *folding, uint32_t parent, uint32_t run)
{
	bool has_passed_unknown = false;
	for (uint32_t trace = parent, passed = 0; passed < HT_MAX_PASSED_FRAMES; passed++) {
		uint32_t span = only_span(folding, trace);
		if (span == run)
			return has_passed_unknown ? trace : parent;
		uint16_t flags = ht_span_at(folding, span)->flags;
		bool is_unknown = flags & HT_SPAN_LACKS_EVIDENCE;
		if (!is_unknown &&
		    !(ht_is_collapsed(folding, span) && (flags & HT_SPAN_IS_RUNTIME)))
			break;
		has_passed_unknown |= is_unknown;
		trace = folding->callers[trace];
	}
	return parent;
}

static void bridge_collapsed_runs(struct ht_folding *folding)
{
	if (!(folding->span_flags & HT_SPAN_LACKS_EVIDENCE) || !folding->labels.count)
		return;
	const struct ht_stack_table *table = &folding->profile->table;
	folding->callers = ht_new(uint32_t, table->traces.count);
	for (uint32_t trace = 1; trace < table->traces.count; trace++) {
		uint32_t parent = table->traces.items[trace].parent;
		uint32_t span = only_span(folding, trace);
		folding->callers[trace] = ht_is_collapsed(folding, span)
						  ? find_same_run(folding, parent, span)
						  : parent;
	}
}

static void find_shortcuts(struct ht_folding *folding)
{
	if (!(folding->span_flags & HT_SPAN_LACKS_EVIDENCE))
		return;
	size_t count = folding->profile->table.traces.count;
	struct ht_shortcut *shortcuts = folding->shortcuts = ht_new(struct ht_shortcut, count);
	for (uint32_t trace = 1; trace < count; trace++) {
		const struct ht_step *step = ht_folding_step(folding, trace);
		struct ht_shortcut above = shortcuts[ht_folding_caller(folding, trace)];
		above.passed += step->lacks_evidence && above.passed < HT_MAX_PASSED_FRAMES;
		shortcuts[trace] = step->is_plumbing || step->lacks_evidence
					   ? above
					   : (struct ht_shortcut){ trace, 0 };
	}
}

void ht_folding_init(struct ht_folding *folding, const struct ht_profile *profile,
		     struct ht_string_pool *strings, const struct ht_folding_rules *rules)
{
	HT_PHASE(.action = "folding the stacks");
	const struct ht_stack_table *table = &profile->table;
	*folding = (struct ht_folding){ .profile = profile,
					.strings = strings,
					.rules = rules,
					.contexts = ht_new(uint8_t, table->traces.count),
					.steps = ht_new(struct ht_step,
							table->ips.count * HT_CONTEXT_COUNT) };
	folding->frame_spans = ht_spans_from_table(table, strings, &rules->naming, &folding->spans);
	if (!profile->counts_pages)
		ht_mark_wrappers(profile, folding->frame_spans, &folding->spans);
	adopt_expanded_crates(folding);
	ht_for_each (span, &folding->spans)
		folding->span_flags |= span->flags;
	if (profile->counts_pages)
		show_thread_entry(&folding->spans);

	folding->contexts[0] = rules->show_startup ? HT_CONTEXT_STARTED : 0;
	for (size_t i = 1; i < table->traces.count; i++) {
		const struct ht_trace *trace = &table->traces.items[i];
		uint8_t context = folding->contexts[trace->parent];
		struct ht_step *step = &folding->steps[(size_t)trace->ip * HT_CONTEXT_COUNT +
						       context % HT_CONTEXT_COUNT];
		if (ht_unlikely(!step->is_known))
			*step = make_step(folding, &table->ips.items[trace->ip], context);
		folding->contexts[i] = step->next_context | (context & HT_HAS_OWN_SOURCE) |
				       (context % HT_CONTEXT_COUNT) << HT_CALLERS_CONTEXT_SHIFT;
	}
	bridge_collapsed_runs(folding);
	find_shortcuts(folding);
}

void ht_folding_deinit(struct ht_folding *folding)
{
	free(folding->spans.items);
	free(folding->frame_spans);
	free(folding->contexts);
	free(folding->steps);
	free(folding->callers);
	free(folding->shortcuts);
	free(folding->step_spans.items);
	ht_index_map_deinit(&folding->collapsed);
	ht_index_map_deinit(&folding->labels);
	ht_index_map_deinit(&folding->joined);
}

uint32_t ht_folding_lone_frame(const struct ht_folding *folding, uint32_t trace)
{
	const struct ht_stack_table *table = &folding->profile->table;
	uint32_t span = HT_SPAN_NO_STACK;
	for (; trace; trace = table->traces.items[trace].parent) {
		const struct ht_ip *ip = &table->ips.items[table->traces.items[trace].ip];
		for (uint32_t i = 0; i < ip->frame_count; i++) {
			span = folding->frame_spans[ip->first_frame + i];
			if (!(ht_span_at(folding, span)->flags & HT_SPAN_IS_ALLOCATOR))
				return span;
		}
	}
	return span;
}

uint32_t ht_folding_lone_span(struct ht_folding *folding, uint32_t trace)
{
	return ht_folding_is_lone(folding, trace)
		       ? ht_folding_collapse(folding, ht_folding_lone_frame(folding, trace), false)
		       : 0;
}
