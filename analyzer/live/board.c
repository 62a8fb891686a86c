#include "analyzer/live/board.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analyzer/base/times.h"
#include "analyzer/views/sites.h"
#include "analyzer/views/tree.h"

enum {
	RATE_STEP_MS = 1500,
	/* Growth is measured over a quarter to a half of the time watched, within these steps. */
	GROWTH_STEP_SHARE = 4,
	SHORTEST_GROWTH_STEP_MS = 2000,
	LONGEST_GROWTH_STEP_MS = 30 * 60000,
	WRITER_DELAY_MS = 300, /* Between an event and its being in the file. */
	CALLER_PERCENT = 2
};

static void append_label(const struct ht_span *span, struct ht_text *out)
{
	ht_text_printf(out, "%s", span->name);
	if (*span->file)
		ht_text_printf(out, "  %s", ht_base_name(span->file));
	if (*span->file && span->line)
		ht_text_printf(out, ":%" PRIu32, span->line);
	ht_text_printf(out, "%s", ht_span_mark(span));
}

static uint32_t number_of_site(struct ht_board *board, const struct ht_span *span)
{
	struct ht_text label = { 0 };
	append_label(span, &label);
	uint32_t number =
		ht_intern_string(&board->labels, label.length ? label.bytes : "[unnamed]");
	ht_text_deinit(&label);
	if (number > board->sites.count)
		ht_push(&board->sites,
			(struct ht_live_site){ .label = ht_string(&board->labels, number) });
	return number;
}

struct caller_walk {
	struct ht_board *board;
	const struct ht_folding *folding;
};

static void add_caller(void *context, const struct ht_row *row)
{
	struct caller_walk *walk = context;
	if (!row->depth)
		return;
	struct ht_text label = { 0 };
	append_label(ht_span_at(walk->folding, row->span), &label);
	ht_push(&walk->board->callers,
		(struct ht_live_caller){ ht_copy_string(ht_text_string(&label)), row->depth - 1,
					 row->costs.of[HT_COST_LEAKED],
					 row->costs.of[HT_COST_ALLOCATIONS] });
	ht_text_deinit(&label);
}

static void clear_callers(struct ht_board *board)
{
	ht_for_each (caller, &board->callers)
		free(caller->label);
	board->callers.count = 0;
}

static void find_callers(struct ht_board *board, struct ht_folding *folding,
			 const struct ht_stacks *stacks, enum ht_live_order order)
{
	struct ht_pruning pruning = ht_pruning_by_share(
		stacks, 1u << HT_COST_LEAKED | 1u << HT_COST_ALLOCATIONS, CALLER_PERCENT,
		order == HT_LIVE_BY_CALLS ? HT_COST_ALLOCATIONS : HT_COST_LEAKED);
	struct ht_tree tree;
	ht_tree_init_bottom_up(&tree, folding, stacks, &pruning);
	ht_tree_walk(&tree, &pruning, add_caller, &(struct caller_walk){ board, folding });
	ht_tree_deinit(&tree);
}

static void count_sites(struct ht_board *board, struct ht_folding *folding,
			enum ht_live_order order)
{
	ht_for_each (site, &board->sites) {
		site->bytes.now = 0;
		site->calls.now = site->earlier_calls;
	}
	board->total.bytes.now = 0;
	board->total.calls.now = board->total.earlier_calls;

	struct ht_sites sites;
	ht_sites_init(&sites, folding);
	HT_AUTO_FREE uint32_t *numbers = ht_new(uint32_t, sites.all.count);
	for (size_t i = 0; i < sites.all.count; i++) {
		const int64_t *costs = sites.all.items[i].costs.of;
		numbers[i] = number_of_site(board, ht_span_at(folding, sites.all.items[i].span));
		struct ht_live_site *sums[] = { &board->sites.items[numbers[i] - 1],
						&board->total };
		for (size_t sum = 0; sum < HT_COUNT(sums); sum++) {
			sums[sum]->bytes.now += costs[HT_COST_LEAKED];
			sums[sum]->calls.now += costs[HT_COST_ALLOCATIONS];
		}
	}

	const struct ht_stacks *all = &folding->profile->stacks;
	struct ht_stacks opened = { 0 };
	for (size_t i = 0; board->opened && i < all->count; i++)
		if (numbers[sites.of_stack[i]] == board->opened)
			ht_push(&opened, all->items[i]);
	clear_callers(board);
	if (opened.count)
		find_callers(board, folding, &opened, order);
	ht_stacks_deinit(&opened);
	ht_sites_deinit(&sites);
}

/* Folding needs finished stacks, so it is given a copy of them. */
static void fold(struct ht_board *board, const struct ht_profile *profile, enum ht_live_order order)
{
	struct ht_profile copy = *profile;
	copy.stacks = (struct ht_stacks){ 0 };
	ht_for_each (stack, &profile->stacks) {
		ht_push(&copy.stacks, *stack);
		ht_last(&copy.stacks)->loss = 0;
		ht_last(&copy.stacks)->costs.of[HT_COST_PEAK] = 0;
	}
	struct ht_string_pool strings = { .recorded = &copy.table.strings };
	struct ht_folding folding;
	ht_folding_init(&folding, &copy, &strings, board->rules);
	count_sites(board, &folding, order);
	ht_folding_deinit(&folding);
	ht_pool_deinit(&strings);
	ht_stacks_deinit(&copy.stacks);
}

static void step(struct ht_sliding *figure)
{
	figure->older = figure->newer;
	figure->newer = figure->now;
}

static void step_growth(struct ht_board *board)
{
	step(&board->growth_ms);
	step(&board->total.bytes);
	ht_for_each (site, &board->sites)
		step(&site->bytes);
}

static void step_rates(struct ht_board *board)
{
	step(&board->rate_ms);
	step(&board->total.calls);
	ht_for_each (site, &board->sites)
		step(&site->calls);
}

static void slide(struct ht_board *board, int64_t ms)
{
	board->growth_ms.now = board->rate_ms.now = ms;
	if (!board->has_figures) {
		board->first_ms = ms;
		step_growth(board);
		step_growth(board);
	}
	int64_t growth_step_ms =
		MIN(MAX((ms - board->first_ms) / GROWTH_STEP_SHARE, SHORTEST_GROWTH_STEP_MS),
		    LONGEST_GROWTH_STEP_MS);
	if (ms - board->growth_ms.newer >= growth_step_ms)
		step_growth(board);
	if (ms - board->rate_ms.newer >= RATE_STEP_MS)
		step_rates(board);
}

static void chart(struct ht_board *board, const struct ht_timeline *timeline, int64_t ms)
{
	board->builder.timeline = &board->timeline;
	board->builder.most_points = HT_MAX_POINTS;
	int64_t shown_ms = board->timeline.points.count ? ht_last(&board->timeline.points)->ms : 0;
	ht_for_each (point, &timeline->points) {
		if (point->ms <= board->charted_ms)
			continue;
		struct ht_point copy = *point;
		copy.ms = MAX(point->ms, shown_ms);
		ht_timeline_add_point(&board->builder, copy);
		board->charted_ms = point->ms;
	}
	int64_t heap = board->total.bytes.now;
	ht_timeline_add_point(&board->builder,
			      (struct ht_point){ ms, heap, heap, board->rss_bytes, 0 });
}

static void replace_string(char **string, const char *text)
{
	free(*string);
	*string = text ? ht_copy_string(text) : NULL;
}

static void take_facts(struct ht_board *board, const struct ht_replay *replay)
{
	const struct ht_profile *profile = replay->profile;
	const struct ht_recorded_process *process = profile->processes.items;
	uint64_t part = profile->parts.count ? profile->parts.items->first : 0;
	if (process->clock_ns != board->process.clock_ns || process->pid != board->process.pid) {
		const struct ht_folding_rules *rules = board->rules;
		ht_board_deinit(board);
		*board = (struct ht_board){ rules, .process = { .pid = process->pid,
								.clock_ns = process->clock_ns } };
	}
	/* The calls in parts that were skipped are unknown, so rates start afresh. */
	if (part > board->part + 1) {
		board->rate_ms.now = profile->start_ms;
		step_rates(board);
		step_rates(board);
	}
	board->part = part;
	board->wall_ms = profile->wall_ms;
	board->rss_bytes = replay->residency.rss_bytes;
	board->is_sampled = profile->sample_bytes != 0;
	board->is_attached = profile->is_attached;
	board->warning_count = profile->warnings.count;
	replace_string(&board->command, ht_profile_string(profile, profile->command));
	replace_string(&board->warning,
		       profile->warnings.count ? *ht_last(&profile->warnings) : NULL);
}

void ht_board_update(struct ht_board *board, const struct ht_replay *replay, bool is_current,
		     enum ht_live_order order)
{
	take_facts(board, replay);
	fold(board, replay->profile, order);
	/* An idle program writes few ticks, but its time goes on. */
	int64_t ms = MAX(replay->clock.ms, board->rate_ms.now);
	if (is_current && board->wall_ms)
		ms = MAX(ms, ht_clock_ms(CLOCK_REALTIME) - board->wall_ms - WRITER_DELAY_MS);
	slide(board, ms);
	chart(board, &replay->profile->timeline, ms);
	board->has_figures = true;
}

void ht_board_leave_file(struct ht_board *board)
{
	ht_for_each (site, &board->sites)
		site->earlier_calls = site->calls.now;
	board->total.earlier_calls = board->total.calls.now;
}

void ht_board_deinit(struct ht_board *board)
{
	clear_callers(board);
	free(board->callers.items);
	free(board->sites.items);
	free(board->command);
	free(board->warning);
	ht_interner_deinit(&board->labels);
	ht_timeline_deinit(&board->timeline);
}

int64_t ht_board_figure(const struct ht_board *board, const struct ht_live_site *site,
			enum ht_live_order order)
{
	if (order == HT_LIVE_BY_BYTES)
		return site->bytes.now;
	if (order == HT_LIVE_BY_GROWTH)
		return ht_sliding_change(site->bytes);
	double seconds = (double)MAX(ht_sliding_change(board->rate_ms), 1) / 1000;
	return (int64_t)((double)ht_sliding_change(site->calls) / seconds + 0.5);
}

struct ranking_order {
	const struct ht_board *board;
	enum ht_live_order order;
};

static int largest_first(const void *a, const void *b, void *context)
{
	const struct ranking_order *by = context;
	const struct ht_live_site *left = &by->board->sites.items[*(const uint32_t *)a - 1];
	const struct ht_live_site *right = &by->board->sites.items[*(const uint32_t *)b - 1];
	int order = 0;
	for (int i = 0; !order && i < HT_LIVE_ORDER_COUNT; i++) {
		enum ht_live_order key = (by->order + i) % HT_LIVE_ORDER_COUNT;
		order = ht_compare(ht_board_figure(by->board, right, key),
				   ht_board_figure(by->board, left, key));
	}
	return order ? order : ht_compare(left, right);
}

uint32_t *ht_board_rank(const struct ht_board *board, enum ht_live_order order, size_t *count)
{
	uint32_t *numbers = ht_new(uint32_t, board->sites.count);
	*count = 0;
	for (uint32_t i = 0; i < board->sites.count; i++) {
		const struct ht_live_site *site = &board->sites.items[i];
		if (site->bytes.now || site->bytes.older || ht_sliding_change(site->calls))
			numbers[(*count)++] = i + 1;
	}
	qsort_r(numbers, *count, sizeof(*numbers), largest_first,
		&(struct ranking_order){ board, order });
	return numbers;
}
