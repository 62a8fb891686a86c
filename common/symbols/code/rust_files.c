#include "common/symbols/code/rust_files.h"

#include <stdlib.h>

#include "common/symbols/code/control_flow.h"
#include "common/symbols/code/rust_evidence.h"
#include "common/symbols/code/vector_growth.h"

/* Evidence that is further from a call than this is wrong more often than the function's file. */
#define NEARBY_INSTRUCTIONS 40
#define MAX_ARGUMENTS_SIZE 64 /* Bytes of code between a location's load and its call. */
#define MAX_SMALL_FUNCTION 512
#define MAX_BYTES_PER_STD_PLACE 2048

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
	double weight; /* Its places, of which a shared one counts for its share. */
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

/* Gives each file its best rank, and weighs its places of that rank. Returns the best of all. */
static enum file_rank tally_files(struct ht_rust_files *files, struct ht_rust_uses uses,
				  struct ht_function_bounds function, const char *symbol)
{
	enum file_rank best = RANK_NONE;
	for (size_t i = 0; i < uses.count; i++) {
		const struct ht_rust_use *use = &uses.items[i];
		if (use->is_repeat)
			continue;
		const struct ht_rust_place *place = ht_rust_use_place(&files->evidence, use);
		struct file_tally *tally = &files->tallies[place->file];
		enum file_rank rank = rank_of(&files->evidence, use, function, symbol);
		if (rank > tally->rank)
			*tally = (struct file_tally){ .rank = rank };
		if (rank == tally->rank)
			tally->weight += 1 / (double)place->function_count;
		if (rank > best)
			best = rank;
	}
	return best;
}

static struct function_verdict judge(struct ht_rust_files *files, struct ht_rust_uses uses,
				     struct ht_function_bounds function, const char *symbol)
{
	const struct ht_rust_evidence *evidence = &files->evidence;
	enum file_rank rank = tally_files(files, uses, function, symbol);
	const char *heaviest = NULL;
	double most = 0, total = 0;
	unsigned strong_files = 0;
	uint64_t places = 0;
	for (size_t i = 0; i < uses.count; i++) {
		uint32_t file = ht_rust_use_place(evidence, &uses.items[i])->file;
		struct file_tally tally = files->tallies[file];
		files->tallies[file] = (struct file_tally){ 0 };
		places += !uses.items[i].is_repeat;
		strong_files += tally.rank >= RANK_DEPENDENCY;
		if (tally.rank != rank)
			continue;
		total += tally.weight;
		if (tally.weight > most) {
			most = tally.weight;
			heaviest = evidence->files.items[file].path;
		}
	}
	/* A long function with hardly a location is more often the program's than std's. */
	if (rank == RANK_STD && function.end - function.start > places * MAX_BYTES_PER_STD_PLACE)
		return (struct function_verdict){ 0 };
	if (rank == RANK_STD || rank == RANK_IN_SYMBOL)
		return (struct function_verdict){ .path = heaviest };
	if (rank < RANK_DEPENDENCY)
		return (struct function_verdict){ 0 };
	/*
	 * A dispatcher may have dozens of callees inlined, and no place of its own. The heaviest
	 * file is then merely one of those, and would be wrong for most of the calls.
	 */
	return (struct function_verdict){ .path = 2 * most > total ? heaviest : NULL,
					  .is_mixed = strong_files > 1 };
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
