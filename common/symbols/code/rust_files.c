#include "common/symbols/code/rust_files.h"

#include <stdlib.h>

#include "common/symbols/code/control_flow.h"
#include "common/symbols/code/rust_evidence.h"
#include "common/symbols/code/vector_growth.h"

/* Evidence that is further from a call than this is wrong more often than the function's file. */
#define NEARBY_INSTRUCTIONS 60
#define MAX_ARGUMENTS_SIZE 64 /* Bytes of code between a location's load and its call. */
#define MAX_SMALL_FUNCTION 512

/* How good a file is as the one that the function was written in, from worst to best. */
enum file_rank {
	RANK_NONE,
	RANK_STD,
	RANK_INLINED, /* It is not shown, but rules out that the function is std's. */
	RANK_DEPENDENCY,
	RANK_WORKSPACE,
	RANK_IN_SYMBOL,
};

struct function_verdict {
	const char *path; /* NULL if there is no evidence. */
	bool is_mixed; /* Other files have good evidence too, so the place of the call matters. */
};

struct file_tally {
	enum file_rank rank;
	float weight;
};

struct ht_rust_files {
	struct ht_rust_evidence evidence;
	struct ht_index_map growers;
	struct ht_index_map verdicts_by_function; /* To a position in verdicts plus 1. */
	HT_ARRAY(struct function_verdict) verdicts;
	struct file_tally *tallies; /* One for each file, and all zero between verdicts. */
};

struct ht_rust_files *ht_rust_files_open(const struct ht_eh_frame *functions)
{
	struct ht_rust_files *files = calloc(1, sizeof(*files));
	if (files && ht_rust_evidence_init(&files->evidence, functions))
		files->tallies = calloc(files->evidence.files.count, sizeof(*files->tallies));
	if (!files || !files->tallies) {
		ht_rust_files_close(files);
		return NULL;
	}
	ht_vector_growth_find(&files->evidence, &files->growers);
	return files;
}

void ht_rust_files_close(struct ht_rust_files *files)
{
	if (!files)
		return;
	ht_rust_evidence_deinit(&files->evidence);
	ht_index_map_deinit(&files->growers);
	ht_index_map_deinit(&files->verdicts_by_function);
	free(files->verdicts.items);
	free(files->tallies);
	free(files);
}

/* Whether a use is evidence of the program's or a dependency's code, and not of a mere helper. */
static bool is_strong(const struct ht_rust_evidence *evidence, const struct ht_rust_use *use)
{
	return ht_rust_use_file(evidence, use)->origin != HT_RUST_STD &&
	       !ht_rust_place_is_inlined(ht_rust_use_place(evidence, use));
}

static enum file_rank rank_of(const struct ht_rust_evidence *evidence,
			      const struct ht_rust_use *use, struct ht_function_bounds function,
			      const char *symbol)
{
	const struct ht_rust_file *file = ht_rust_use_file(evidence, use);
	if (file->origin == HT_RUST_STD) {
		/* Much that is not std's has `to_string` inlined, for one, and nothing else. */
		bool may_be_std = symbol ? ht_rust_symbol_names_std(symbol)
					 : function.end - function.start <= MAX_SMALL_FUNCTION ||
						   !ht_rust_place_is_inlined(
							   ht_rust_use_place(evidence, use));
		return may_be_std ? RANK_STD : RANK_NONE;
	}
	if (symbol && ht_rust_symbol_names_file(symbol, file->path))
		return RANK_IN_SYMBOL;
	if (!is_strong(evidence, use))
		return RANK_INLINED;
	return file->origin == HT_RUST_WORKSPACE ? RANK_WORKSPACE : RANK_DEPENDENCY;
}

static bool is_better(struct file_tally a, struct file_tally b)
{
	return a.rank != b.rank ? a.rank > b.rank : a.weight > b.weight;
}

/* Takes the file of the best rank with the most places. A shared place counts for its share. */
static struct function_verdict judge(struct ht_rust_files *files, struct ht_rust_uses uses,
				     struct ht_function_bounds function, const char *symbol)
{
	const struct ht_rust_evidence *evidence = &files->evidence;
	struct file_tally best = { 0 };
	const struct ht_rust_file *best_file = NULL;
	for (size_t i = 0; i < uses.count; i++) {
		const struct ht_rust_use *use = &uses.items[i];
		const struct ht_rust_place *place = ht_rust_use_place(evidence, use);
		struct file_tally *tally = &files->tallies[place->file];
		enum file_rank rank =
			use->is_repeat ? RANK_NONE : rank_of(evidence, use, function, symbol);
		if (rank == RANK_NONE || rank < tally->rank)
			continue;
		if (rank > tally->rank)
			*tally = (struct file_tally){ .rank = rank };
		tally->weight += 1 / (float)place->function_count;
		if (is_better(*tally, best)) {
			best = *tally;
			best_file = ht_rust_use_file(evidence, use);
		}
	}
	struct function_verdict verdict = { 0 };
	if (best_file && best.rank != RANK_INLINED)
		verdict.path = best_file->path;
	for (size_t i = 0; i < uses.count; i++) {
		const struct ht_rust_use *use = &uses.items[i];
		files->tallies[ht_rust_use_place(evidence, use)->file] = (struct file_tally){ 0 };
		verdict.is_mixed |=
			is_strong(evidence, use) && ht_rust_use_file(evidence, use) != best_file;
	}
	return verdict;
}

/* A large function has thousands of uses, and may appear in as many stacks, so it is judged once.
 */
static struct function_verdict verdict_for(struct ht_rust_files *files, struct ht_rust_uses uses,
					   struct ht_function_bounds function, const char *symbol)
{
	uint32_t number = ht_index_map_get(&files->verdicts_by_function, function.start);
	if (number)
		return files->verdicts.items[number - 1];
	struct function_verdict verdict = judge(files, uses, function, symbol);
	if (ht_array_push(&files->verdicts, verdict))
		ht_index_map_put(&files->verdicts_by_function, function.start,
				 (uint32_t)files->verdicts.count);
	return verdict;
}

struct nearby_search {
	const struct ht_rust_evidence *evidence;
	struct ht_rust_uses uses;
	const struct ht_rust_use *found;
};

static size_t count_before(struct ht_rust_uses uses, uint64_t address)
{
	return ht_partition_point(uses.count, i, uses.items[i].last < address);
}

static bool is_strong_use(void *context, uint64_t last)
{
	struct nearby_search *search = context;
	size_t position = count_before(search->uses, last);
	search->found = search->uses.items + position;
	return position < search->uses.count && search->found->last == last &&
	       is_strong(search->evidence, search->found);
}

/*
 * The location that the call itself passes, to a callee with #[track_caller]; or else the first
 * that is met after it. Nearness in address means little, since panics are moved to the function's
 * end.
 */
static const struct ht_rust_use *find_nearby(const struct ht_rust_evidence *evidence,
					     struct ht_rust_uses uses,
					     struct ht_function_bounds function, uint64_t address)
{
	size_t earlier = count_before(uses, address);
	const struct ht_rust_use *previous = earlier ? &uses.items[earlier - 1] : NULL;
	if (previous && address - previous->last <= MAX_ARGUMENTS_SIZE &&
	    is_strong(evidence, previous) &&
	    ht_control_flow_runs_into_call(&evidence->binary, previous->last + 1, address))
		return previous;
	struct nearby_search search = { .evidence = evidence, .uses = uses };
	bool is_found = ht_control_flow_search(&evidence->binary, function, address + 1,
					       NEARBY_INSTRUCTIONS, is_strong_use, &search);
	return is_found ? search.found : NULL;
}

const char *ht_rust_files_infer(struct ht_rust_files *files, uint64_t address, const char *symbol)
{
	const struct ht_rust_evidence *evidence = &files->evidence;
	struct ht_function_bounds function;
	if (!ht_eh_frame_bounds(evidence->functions, address, &function))
		return NULL;
	struct ht_rust_uses uses = ht_rust_evidence_in(evidence, function);
	if (!uses.count) {
		uint32_t file = ht_index_map_get(&files->growers, function.start);
		bool is_grower = file && (!symbol || ht_rust_symbol_names_std(symbol));
		return is_grower ? evidence->files.items[file - 1].path : NULL;
	}
	struct function_verdict verdict = verdict_for(files, uses, function, symbol);
	const struct ht_rust_use *nearby =
		verdict.is_mixed ? find_nearby(evidence, uses, function, address) : NULL;
	return nearby ? ht_rust_use_file(evidence, nearby)->path : verdict.path;
}
