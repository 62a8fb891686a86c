#include "analyzer/merge/scan_merge.h"

#include "common/format/records.h"

static uint32_t copy_string(struct ht_profile *sum, const struct ht_profile *part, uint32_t string)
{
	return ht_intern_string(&sum->table.strings, ht_profile_string(part, string));
}

/* A reason from one recording gets its path. One from a merge has a path already. */
static uint32_t copy_reason(struct ht_profile *sum, const struct ht_profile *part, uint32_t reason)
{
	if (!reason || part->processes.count != 1)
		return copy_string(sum, part, reason);
	struct ht_text text = { 0 };
	ht_text_printf(&text, "%s: %s", ht_profile_string(part, part->processes.items->path),
		       ht_profile_string(part, reason));
	uint32_t string = ht_intern_string(&sum->table.strings, ht_text_string(&text));
	ht_text_deinit(&text);
	return string;
}

static struct ht_amount signed_amount(struct ht_amount amount, int sign)
{
	return (struct ht_amount){ sign * amount.bytes, sign * amount.blocks };
}

static void add_holdings(struct ht_profile *sum, const struct ht_profile *part,
			 const uint32_t *traces, int sign)
{
	struct ht_holdings *holdings = &sum->scans.holdings;
	uint32_t first_holder = (uint32_t)holdings->holders.count;
	uint32_t first_node = (uint32_t)holdings->held.count;
	ht_for_each (holder, &part->scans.holdings.holders) {
		struct ht_holder copy = *holder;
		copy.held = signed_amount(holder->held, sign);
		copy.name = copy_string(sum, part, holder->name);
		copy.trace = traces[holder->trace];
		ht_push(&holdings->holders, copy);
	}
	ht_for_each (node, &part->scans.holdings.held)
		ht_push(&holdings->held,
			(struct ht_held){ .held = signed_amount(node->held, sign),
					  .own = signed_amount(node->own, sign),
					  .holder = first_holder + node->holder,
					  .parent = node->parent == HT_NO_PARENT
							    ? HT_NO_PARENT
							    : first_node + node->parent,
					  .trace = traces[node->trace] });
}

static void add_coverage(struct ht_profile *sum, const struct ht_profile *part, int sign)
{
	struct ht_scans *scans = &sum->scans;
	bool is_replaced = !strcmp(ht_profile_string(part, part->ending), HT_END_EXEC) &&
			   !part->processes.items->goes_on;
	uint32_t unscanned = is_replaced ? 0 : part->scans.unscanned;
	if (part->scans.why_unscanned && !scans->unscanned && (unscanned || !scans->why_unscanned))
		scans->why_unscanned = copy_reason(sum, part, part->scans.why_unscanned);
	if (!scans->why_stale)
		scans->why_stale = copy_reason(sum, part, part->scans.why_stale);
	scans->is_worth_telling |= unscanned && part->scans.is_worth_telling;
	scans->scanned += sign > 0 ? part->scans.scanned : 0;
	scans->unscanned += unscanned;
}

void ht_merge_scans(struct ht_profile *sum, const struct ht_profile *part, const uint32_t *traces,
		    int sign)
{
	ht_for_each (attempt, &part->scans.attempts) {
		struct ht_scan_attempt copy = *attempt;
		copy.refusal = copy_string(sum, part, attempt->refusal);
		copy.file += sum->file_count;
		copy.is_of_base = sign < 0;
		ht_push(&sum->scans.attempts, copy);
	}
	add_holdings(sum, part, traces, sign);
	add_coverage(sum, part, sign);
}

static void forget_figures(struct ht_profile *profile)
{
	ht_for_each (loss, &profile->stacks.losses)
		profile->stacks.items[loss->stack].loss = 0;
	profile->stacks.losses.count = 0;
	ht_profile_total_losses(profile);
	profile->totals.suppressed_unreachable_bytes = 0;
	ht_for_each (attempt, &profile->scans.attempts)
		attempt->is_used = false;
	ht_holdings_deinit(&profile->scans.holdings);
	profile->scans = (struct ht_scans){ .attempts.items = profile->scans.attempts.items,
					    .attempts.count = profile->scans.attempts.count,
					    .attempts.capacity = profile->scans.attempts.capacity };
}

void ht_scan_as_ended(struct ht_profile *profile)
{
	forget_figures(profile);
	profile->scans.why_unscanned =
		ht_intern_string(&profile->table.strings, "the process had ended by then");
}

/* It grows with each later scan that is used. */
static uint64_t sum_of_numbers(const struct ht_profile *profile)
{
	uint64_t sum = 0;
	ht_for_each (attempt, &profile->scans.attempts)
		sum += attempt->is_used ? attempt->number : 0;
	return sum;
}

void ht_match_scans(struct ht_profile *later, struct ht_profile *base, bool is_same_run)
{
	struct ht_profile *lacking = ht_is_fully_scanned(&later->scans) ? base : later;
	uint32_t reason = lacking->scans.why_unscanned;
	bool is_worth_telling = lacking->scans.is_worth_telling;
	if (ht_is_fully_scanned(&lacking->scans)) {
		if (!is_same_run || sum_of_numbers(later) != sum_of_numbers(base))
			return;
		reason = ht_intern_string(&lacking->table.strings,
					  "no scan was made between the two times; choose others, "
					  "as with --from " HT_SCAN_MARK "#1 --to " HT_SCAN_MARK
					  "#2");
	}
	forget_figures(later);
	forget_figures(base);
	lacking->scans.unscanned = 1;
	lacking->scans.why_unscanned = reason;
	lacking->scans.is_worth_telling = is_worth_telling;
}
