#include "common/symbols/code/rust_evidence.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/index_map.h"
#include "common/symbols/code/address_loads.h"
#include "common/symbols/code/rust_locations.h"

/* These bound the memory. Large programs have a few thousand files and under 100,000 uses. */
#define MAX_FILES (1 << 15)
#define MAX_USES (1 << 20)
#define MAX_CONSTANTS (1 << 21)
#define OTHER_CONSTANT_SLOTS 4096

#define NO_PLACE UINT32_MAX

/* The maps hold positions in the evidence's arrays plus 1. */
struct evidence_builder {
	struct ht_rust_evidence *evidence;
	struct ht_index_map files_by_hash;
	struct ht_index_map places_by_hash;
	struct ht_index_map places_by_address;
	uint64_t
		other_constants[OTHER_CONSTANT_SLOTS]; /* A cache of addresses that are no place. */
	uint64_t last_function;
};

/* This and the next two return a position plus 1, or 0 on failure. */
static uint32_t add_file(struct evidence_builder *builder, struct ht_bytes text, uint64_t hash)
{
	struct ht_rust_evidence *evidence = builder->evidence;
	uint32_t number = ht_index_map_get(&builder->files_by_hash, hash);
	if (number || evidence->files.count == MAX_FILES)
		return number;
	char *path = strndup((const char *)text.data, text.size);
	if (!path)
		return 0;
	struct ht_rust_file file = { path, ht_rust_path_origin(path),
				     ht_rust_path_is_raw_vec(path) };
	if (!ht_array_push(&evidence->files, file)) {
		free(path);
		return 0;
	}
	number = (uint32_t)evidence->files.count;
	return ht_index_map_put(&builder->files_by_hash, hash, number) ? number : 0;
}

/* Each unit of compilation has its own copy of a constant, so places are compared by content. */
static uint32_t add_place(struct evidence_builder *builder, struct ht_rust_location location)
{
	struct ht_rust_evidence *evidence = builder->evidence;
	uint64_t file_hash = ht_hash_bytes((const char *)location.path.data, location.path.size);
	uint64_t hash = ht_hash_word(file_hash ^ location.position);
	uint32_t number = ht_index_map_get(&builder->places_by_hash, hash);
	if (number)
		return number;
	uint32_t file = add_file(builder, location.path, file_hash);
	struct ht_rust_place place = { .file = file - 1, .last_function = UINT64_MAX };
	if (!file || !ht_array_push(&evidence->places, place))
		return 0;
	number = (uint32_t)evidence->places.count;
	return ht_index_map_put(&builder->places_by_hash, hash, number) ? number : 0;
}

static uint32_t add_constant(struct evidence_builder *builder, uint64_t address)
{
	uint64_t *other = &builder->other_constants[ht_hash_word(address) % OTHER_CONSTANT_SLOTS];
	if (*other == address)
		return NO_PLACE;
	uint32_t number = ht_index_map_get(&builder->places_by_address, address);
	if (number || builder->places_by_address.count == MAX_CONSTANTS)
		return number;
	struct ht_rust_location location;
	if (!ht_rust_location_read(&builder->evidence->binary, address, &location)) {
		*other = address;
		return NO_PLACE;
	}
	number = add_place(builder, location);
	return number && ht_index_map_put(&builder->places_by_address, address, number) ? number
											: 0;
}

static bool add_use(void *context, struct ht_address_load load)
{
	struct evidence_builder *builder = context;
	struct ht_rust_evidence *evidence = builder->evidence;
	uint32_t number = add_constant(builder, load.target);
	if (number == NO_PLACE)
		return true;
	if (!number || evidence->uses.count == MAX_USES)
		return false;
	struct ht_rust_place *place = &evidence->places.items[number - 1];
	uint64_t function = ht_eh_frame_start(evidence->functions, load.last);
	struct ht_rust_use use = {
		.last = load.last,
		.place = number - 1,
		.is_repeat = function == place->last_function,
		.is_first = function != builder->last_function,
	};
	place->function_count += !use.is_repeat;
	place->last_function = builder->last_function = function;
	return ht_array_push(&evidence->uses, use);
}

/* The place outside std, and outside the given file, that the fewest functions share. Or NULL. */
static const struct ht_rust_place *rarest_place(const struct ht_rust_evidence *evidence,
						struct ht_rust_uses uses, uint32_t other_than)
{
	const struct ht_rust_place *rarest = NULL;
	for (size_t i = 0; i < uses.count; i++) {
		const struct ht_rust_place *place = ht_rust_use_place(evidence, &uses.items[i]);
		if (place->file != other_than &&
		    evidence->files.items[place->file].origin != HT_RUST_STD &&
		    (!rarest || place->function_count < rarest->function_count))
			rarest = place;
	}
	return rarest;
}

/* A function hosts a place if it has a rarer one from another file. */
static void count_hosts(struct ht_rust_evidence *evidence, struct ht_rust_uses uses)
{
	const struct ht_rust_place *first = rarest_place(evidence, uses, UINT32_MAX);
	if (!first)
		return;
	const struct ht_rust_place *second = rarest_place(evidence, uses, first->file);
	for (size_t i = 0; i < uses.count; i++) {
		struct ht_rust_place *place = &evidence->places.items[uses.items[i].place];
		const struct ht_rust_place *rival = place->file == first->file ? second : first;
		if (rival && !uses.items[i].is_repeat &&
		    rival->function_count < place->function_count)
			place->host_count++;
	}
}

bool ht_rust_evidence_init(struct ht_rust_evidence *evidence, const struct ht_eh_frame *functions)
{
	*evidence = (struct ht_rust_evidence){ .functions = functions };
	if (!functions->count || !ht_binary_init(&evidence->binary, functions->file) ||
	    !ht_rust_locations_exist(&evidence->binary))
		return false;

	struct evidence_builder builder = { .evidence = evidence, .last_function = UINT64_MAX };
	uint64_t low, high;
	ht_rust_locations_bounds(&evidence->binary, &low, &high);
	bool is_whole = ht_address_loads_visit(&evidence->binary, low, high, add_use, &builder);
	ht_index_map_deinit(&builder.files_by_hash);
	ht_index_map_deinit(&builder.places_by_hash);
	ht_index_map_deinit(&builder.places_by_address);
	if (!is_whole || !evidence->uses.count) {
		ht_rust_evidence_deinit(evidence);
		return false;
	}

	const struct ht_rust_use *uses = evidence->uses.items;
	for (size_t first = 0, next = 1; next <= evidence->uses.count; next++) {
		if (next < evidence->uses.count && !uses[next].is_first)
			continue;
		count_hosts(evidence, (struct ht_rust_uses){ uses + first, next - first });
		first = next;
	}
	return true;
}

void ht_rust_evidence_deinit(struct ht_rust_evidence *evidence)
{
	for (size_t i = 0; i < evidence->files.count; i++)
		free(evidence->files.items[i].path);
	free(evidence->files.items);
	free(evidence->places.items);
	free(evidence->uses.items);
	*evidence = (struct ht_rust_evidence){ 0 };
}

struct ht_rust_uses ht_rust_evidence_in(const struct ht_rust_evidence *evidence,
					struct ht_function_bounds function)
{
	const struct ht_rust_use *uses = evidence->uses.items;
	size_t first = ht_partition_point(evidence->uses.count, i, uses[i].last < function.start);
	uses += first;
	size_t count =
		ht_partition_point(evidence->uses.count - first, i, uses[i].last < function.end);
	return (struct ht_rust_uses){ uses, count };
}
