#include "common/symbols/code/rust_files.h"

#include <string.h>

#include "common/base/compiler.h"
#include "common/base/index_map.h"
#include "common/symbols/code/address_loads.h"
#include "common/symbols/code/control_flow.h"
#include "common/symbols/code/rust_locations.h"

#define MAX_USES (1 << 21)
#define NO_PLACE UINT32_MAX

struct source_file {
	char *path;
	bool is_std;
};

struct source_place {
	uint32_t file;
	uint32_t function_count;
	uint64_t last_function;
};

struct place_use {
	uint64_t end;
	uint32_t place;
};

struct ht_rust_files {
	struct ht_binary binary;
	const struct ht_eh_frame *functions;
	HT_ARRAY(struct source_file) files;
	HT_ARRAY(struct source_place) places;
	HT_ARRAY(struct place_use) uses;
	struct ht_index_map files_by_hash, places_by_hash, places_by_address;
};

static bool is_std_path(const char *path)
{
	static const char *const marks[] = { "library/core/src/", "library/alloc/src/",
					     "library/std/src/", "hashbrown-", "/rustc/" };
	for (size_t i = 0; i < HT_COUNT(marks); i++)
		if (strstr(path, marks[i]))
			return true;
	return false;
}

static uint32_t add_place(struct ht_rust_files *files, struct ht_rust_location location)
{
	uint64_t hash = ht_hash_bytes((const char *)location.path.data, location.path.size);
	uint32_t file = ht_index_map_get(&files->files_by_hash, hash);
	if (!file) {
		char *path = strndup((const char *)location.path.data, location.path.size);
		if (!path || !ht_array_push(&files->files,
					    (struct source_file){ path, is_std_path(path) })) {
			free(path);
			return NO_PLACE;
		}
		file = (uint32_t)files->files.count;
		ht_index_map_put(&files->files_by_hash, hash, file);
	}
	hash = ht_hash_word(hash ^ location.position);
	uint32_t place = ht_index_map_get(&files->places_by_hash, hash);
	if (place)
		return place;
	if (!ht_array_push(&files->places, (struct source_place){ .file = file - 1 }))
		return NO_PLACE;
	ht_index_map_put(&files->places_by_hash, hash, (uint32_t)files->places.count);
	return (uint32_t)files->places.count;
}

static bool add_use(void *context, struct ht_address_load load)
{
	struct ht_rust_files *files = context;
	uint32_t number = ht_index_map_get(&files->places_by_address, load.target);
	if (!number) {
		struct ht_rust_location location;
		number = ht_rust_location_read(&files->binary, load.target, &location)
				 ? add_place(files, location)
				 : NO_PLACE;
		ht_index_map_put(&files->places_by_address, load.target, number);
	}
	if (number == NO_PLACE)
		return true;
	struct source_place *place = &files->places.items[number - 1];
	uint64_t function = ht_eh_frame_start(files->functions, load.end);
	place->function_count += place->last_function != function;
	place->last_function = function;
	return files->uses.count < MAX_USES &&
	       ht_array_push(&files->uses, (struct place_use){ load.end, number - 1 });
}

struct ht_rust_files *ht_rust_files_open(const struct ht_eh_frame *functions)
{
	struct ht_binary binary;
	if (!functions->count || !ht_binary_init(&binary, functions->file) ||
	    !ht_rust_locations_exist(&binary))
		return NULL;
	struct ht_rust_files *files = calloc(1, sizeof(*files));
	if (!files)
		return NULL;
	files->binary = binary;
	files->functions = functions;
	uint64_t low, high;
	ht_rust_locations_bounds(&binary, &low, &high);
	if (ht_address_loads_visit(&files->binary, low, high, add_use, files))
		return files;
	ht_rust_files_close(files);
	return NULL;
}

void ht_rust_files_close(struct ht_rust_files *files)
{
	if (!files)
		return;
	for (size_t i = 0; i < files->files.count; i++)
		free(files->files.items[i].path);
	free(files->files.items);
	free(files->places.items);
	free(files->uses.items);
	ht_index_map_deinit(&files->files_by_hash);
	ht_index_map_deinit(&files->places_by_hash);
	ht_index_map_deinit(&files->places_by_address);
	free(files);
}

const char *ht_rust_files_infer(struct ht_rust_files *files, uint64_t address)
{
	struct ht_function_bounds function;
	if (!ht_eh_frame_bounds(files->functions, address, &function))
		return NULL;
	const struct place_use *uses = files->uses.items;
	size_t first = ht_partition_point(files->uses.count, i, uses[i].end < function.start);
	const char *best = NULL, *std = NULL;
	bool has_shared = false;
	uint64_t least = UINT64_MAX;
	for (size_t i = first; i < files->uses.count && uses[i].end < function.end; i++) {
		const struct source_place *place = &files->places.items[uses[i].place];
		const struct source_file *file = &files->files.items[place->file];
		uint64_t distance =
			uses[i].end > address ? uses[i].end - address : address - uses[i].end;
		if (file->is_std) {
			std = std ? std : file->path;
		} else if (place->function_count > 2) {
			has_shared = true;
		} else if (distance < least) {
			least = distance;
			best = file->path;
		}
	}
	return best || has_shared ? best : std;
}
