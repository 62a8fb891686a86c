#include "common/symbols/namer.h"

#include <string.h>

#include "common/base/index_map.h"
#include "common/format/emit.h"
#include "common/format/format.h"
#include "common/format/markers.h"
#include "common/symbols/demangle.h"

struct nameless_address {
	uint64_t address;
	uint64_t ip; /* The number of its `i` record. */
};

/*
 * Strings are remembered by a 64-bit hash alone, since Rust's names run to kilobytes. Among a
 * million strings, the chance that any two are confused is one in 37 million.
 */
struct ht_namer {
	const struct ht_symbol_search *search;
	struct ht_lookup *lookup;
	bool owns_lookup;
	struct ht_index_map strings;
	struct ht_index_map symbols; /* From a symbol's hash to the string of its demangled name. */
	uint32_t string_count;
	uint64_t ip_count;
	struct ht_perf_map *perf_map;		    /* May be NULL. */
	HT_ARRAY(struct nameless_address) nameless; /* Of generated code. */
	bool has_said_unnamed;
	struct ht_named_frames frames;
	struct ht_text demangled;
	struct ht_text printable;
	HT_ARRAY(struct ht_frame_fields) frame_fields; /* Of the `i` record being built. */
};

struct ht_error *ht_namer_create_with(const struct ht_symbol_search *search,
				      struct ht_lookup *lookup, struct ht_namer **ret)
{
	struct ht_namer *namer = calloc(1, sizeof(*namer));
	if (!namer)
		return &ht_no_memory;
	namer->search = search;
	namer->lookup = lookup;
	*ret = namer;
	return NULL;
}

struct ht_error *ht_namer_create(const struct ht_symbol_search *search, struct ht_namer **ret)
{
	struct ht_lookup *lookup = ht_lookup_create(search);
	if (!lookup || ht_namer_create_with(search, lookup, ret)) {
		ht_lookup_destroy(lookup);
		return &ht_no_memory;
	}
	(*ret)->owns_lookup = true;
	return NULL;
}

void ht_namer_destroy(struct ht_namer *namer)
{
	if (!namer)
		return;
	ht_named_frames_deinit(&namer->frames);
	if (namer->owns_lookup)
		ht_lookup_destroy(namer->lookup);
	else
		ht_lookup_reset(namer->lookup);
	ht_index_map_deinit(&namer->strings);
	ht_index_map_deinit(&namer->symbols);
	ht_text_deinit(&namer->demangled);
	ht_text_deinit(&namer->printable);
	ht_perf_map_destroy(namer->perf_map);
	free(namer->nameless.items);
	free(namer->frame_fields.items);
	free(namer);
}

struct ht_lookup *ht_namer_lookup(const struct ht_namer *namer)
{
	return namer->lookup;
}

static void say_if_unnamed(struct ht_namer *namer, struct ht_text *out)
{
	if (namer->search->offsets_only && !namer->has_said_unnamed)
		ht_record_emit(out, &(struct ht_record){ .type = HT_RECORD_UNNAMED });
	namer->has_said_unnamed = true;
}

void ht_namer_begin_file(struct ht_namer *namer, struct ht_text *out)
{
	ht_index_map_deinit(&namer->strings);
	ht_index_map_deinit(&namer->symbols);
	namer->ip_count = namer->string_count = 0;
	namer->nameless.count = 0;
	namer->has_said_unnamed = false;
	say_if_unnamed(namer, out);
}

struct ht_error *ht_namer_add_module(struct ht_namer *namer, const struct ht_module_info *info,
				     struct ht_text *out)
{
	if (!ht_lookup_add_module(namer->lookup, info))
		return &ht_no_memory;
	say_if_unnamed(namer, out);
	struct ht_module_record module = {
		.start = info->start,
		.end = info->end,
		.bias = info->bias,
		.identity = { info->build_id, info->build_id_size, info->load_size },
		.path = ht_slice_of(info->path),
	};
	ht_record_emit(out, &(struct ht_record){ HT_RECORD_MODULE, .module = module });
	return out->failed ? &ht_no_memory : NULL;
}

void ht_namer_remove_module(struct ht_namer *namer, uint64_t start, struct ht_text *out)
{
	if (ht_lookup_remove_module(namer->lookup, start))
		ht_record_emit(out, &(struct ht_record){ HT_RECORD_UNLOAD, .unload_start = start });
}

static bool is_plain_ascii(const char *text, size_t length)
{
	unsigned char others = 0;
	for (size_t i = 0; i < length; i++)
		others |= (unsigned char)(text[i] - ' ') > '~' - ' ';
	return !others;
}

uint32_t ht_namer_add_string(struct ht_namer *namer, const char *text, size_t length,
			     struct ht_text *out)
{
	if (!length)
		return 0;
	uint64_t hash = ht_hash_bytes(text, length);
	uint32_t number = ht_index_map_get(&namer->strings, hash);
	if (number)
		return number;
	if (!is_plain_ascii(text, length)) {
		namer->printable.length = 0;
		ht_text_append_printable(&namer->printable, text, length);
		if (namer->printable.failed) {
			out->failed = true;
			return 0;
		}
		text = namer->printable.bytes;
		length = namer->printable.length;
		hash = ht_hash_bytes(text, length);
		if ((number = ht_index_map_get(&namer->strings, hash)))
			return number;
	}
	if (!ht_index_map_put(&namer->strings, hash, namer->string_count + 1)) {
		out->failed = true;
		return 0;
	}
	ht_record_emit(out, &(struct ht_record){ HT_RECORD_STRING, .string = { text, length } });
	return ++namer->string_count;
}

static uint32_t add_c_string(struct ht_namer *namer, const char *text, struct ht_text *out)
{
	return text ? ht_namer_add_string(namer, text, strlen(text), out) : 0;
}

static uint32_t add_function(struct ht_namer *namer, const char *name, struct ht_text *out)
{
	if (!name)
		return 0;
	size_t length = strlen(name);
	uint64_t hash = ht_hash_bytes(name, length);
	uint32_t number = ht_index_map_get(&namer->symbols, hash);
	if (number)
		return number;
	if (!ht_demangle(name, length, &namer->demangled))
		return ht_namer_add_string(namer, name, length, out);
	number = ht_namer_add_string(namer, namer->demangled.bytes, namer->demangled.length, out);
	if (number)
		ht_index_map_put(&namer->symbols, hash, number); /* Only a cache: it may fail. */
	return number;
}

static void look_up_generated_code(struct ht_namer *namer, uint64_t address)
{
	struct ht_named_frame frame;
	ht_perf_map_refresh(namer->perf_map);
	if (ht_perf_map_find(namer->perf_map, address, &frame))
		ht_named_frames_push(&namer->frames, frame);
}

const struct ht_named_frames *ht_namer_look_up(struct ht_namer *namer, uint64_t address,
					       const char **module_path)
{
	ht_named_frames_clear(&namer->frames);
	bool is_marker = address < HT_MARKER_COUNT;
	*module_path = is_marker ? NULL : ht_lookup_frames(namer->lookup, address, &namer->frames);
	if (*module_path)
		return &namer->frames;
	if (is_marker)
		ht_named_frames_push(&namer->frames, (struct ht_named_frame){
							     .function = ht_marker_name(address) });
	else if (namer->perf_map)
		look_up_generated_code(namer, address);
	return &namer->frames;
}

/* Leaves out those that have the name of a frame, as a constructor's second symbol does. */
static void add_aliases(struct ht_namer *namer, const struct ht_named_frames *frames,
			struct ht_text *out)
{
	for (size_t i = 0; i < frames->aliases.count; i++) {
		struct ht_slice name = ht_slice_of(frames->aliases.items[i]);
		uint32_t string =
			ht_index_map_get(&namer->strings, ht_hash_bytes(name.bytes, name.length));
		bool is_new = true;
		for (size_t frame = 0; string && frame < frames->list.count; frame++)
			is_new &= namer->frame_fields.items[frame].function != string;
		if (is_new)
			ht_record_emit(out, &(struct ht_record){ HT_RECORD_ALIAS, .alias = name });
	}
}

struct ht_error *ht_namer_add_frames(struct ht_namer *namer, uint64_t address, uint32_t module,
				     const struct ht_named_frames *frames, struct ht_text *out)
{
	for (const char *text; (text = ht_lookup_next_warning(namer->lookup));)
		ht_record_emit(out, &(struct ht_record){ HT_RECORD_WARNING,
							 .warning = ht_slice_of(text) });
	size_t count = frames->list.count;
	struct nameless_address nameless = { address, namer->ip_count + 1 };
	if (!ht_array_reserve(&namer->frame_fields, count) ||
	    (namer->perf_map && !module && !count && !ht_array_push(&namer->nameless, nameless)))
		return &ht_no_memory;
	for (size_t i = 0; i < count; i++) {
		const struct ht_named_frame *frame = &frames->list.items[i];
		uint32_t function = frames->is_demangled
					    ? add_c_string(namer, frame->function, out)
					    : add_function(namer, frame->function, out);
		uint32_t file = add_c_string(namer, frame->file, out);
		namer->frame_fields.items[i] =
			(struct ht_frame_fields){ function, file, file ? frame->line : 0 };
	}
	if (count && frames->list.items[0].is_inferred)
		ht_record_emit(out, &(struct ht_record){ .type = HT_RECORD_INFERRED });
	namer->ip_count++;
	struct ht_ip_record ip = { address, module, { namer->frame_fields.items, count } };
	ht_record_emit(out, &(struct ht_record){ HT_RECORD_IP, .ip = ip });
	add_aliases(namer, frames, out);
	return out->failed ? &ht_no_memory : NULL;
}

struct ht_error *ht_namer_add_address(struct ht_namer *namer, uint64_t address, struct ht_text *out)
{
	const char *path;
	const struct ht_named_frames *frames = ht_namer_look_up(namer, address, &path);
	return ht_namer_add_frames(namer, address, add_c_string(namer, path, out), frames, out);
}

struct ht_error *ht_namer_use_perf_map(struct ht_namer *namer,
				       const struct ht_perf_map_source *source)
{
	ht_perf_map_destroy(namer->perf_map);
	namer->perf_map = ht_perf_map_create(source);
	return namer->perf_map ? NULL : &ht_no_memory;
}

void ht_namer_add_late_names(struct ht_namer *namer, struct ht_text *out)
{
	if (!namer->nameless.count || !namer->perf_map)
		return;
	ht_perf_map_refresh(namer->perf_map);
	size_t left = 0;
	for (size_t i = 0; i < namer->nameless.count; i++) {
		const struct nameless_address *nameless = &namer->nameless.items[i];
		struct ht_named_frame frame;
		if (!ht_perf_map_find(namer->perf_map, nameless->address, &frame)) {
			namer->nameless.items[left++] = *nameless;
			continue;
		}
		struct ht_late_name_record name = { nameless->ip, ht_slice_of(frame.function) };
		ht_record_emit(out, &(struct ht_record){ HT_RECORD_LATE_NAME, .late_name = name });
	}
	namer->nameless.count = left;
}
