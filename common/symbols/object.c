#include "common/symbols/object.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "common/symbols/aliases.h"
#include "common/symbols/code/rust_files.h"
#include "common/symbols/dwarf_frames.h"
#include "common/symbols/elf/eh_frame.h"
#include "common/symbols/elf/locate.h"

#define MAX_LOADS 8

/* Everything that was read from files. */
struct name_sources {
	struct ht_elf_file *binary;
	struct ht_elf_file *debug_file;
	struct ht_elf_file *embedded;
	struct ht_units *units;
	struct ht_symtab symbols;
	struct ht_symtab embedded_symbols; /* MiniDebugInfo leaves out the exported ones. */
	struct ht_symtab variables;
	bool has_sought_variables;
	struct ht_eh_frame eh_frame;
	struct ht_allocation_slots allocation_slots;
	struct ht_rust_files *rust_files;
	bool has_sought_rust_files;
};

struct ht_object {
	const struct ht_symbol_search *search;
	struct ht_module_info info;
	unsigned load_count;
	struct name_sources sources;
	char storage[]; /* The path and the build id. */
};

struct ht_object *ht_object_create(const struct ht_symbol_search *search,
				   const struct ht_module_info *info)
{
	size_t path_size = strlen(info->path) + 1;
	struct ht_object *object = calloc(1, sizeof(*object) + path_size + info->build_id_size);
	if (!object) {
		ht_close_at(&info->fd);
		return NULL;
	}
	object->search = search;
	object->info = *info;
	object->info.path = memcpy(object->storage, info->path, path_size);
	if (info->build_id_size)
		object->info.build_id =
			memcpy(object->storage + path_size, info->build_id, info->build_id_size);
	return object;
}

static void close_sources(struct name_sources *sources)
{
	ht_rust_files_close(sources->rust_files);
	ht_units_close(sources->units);
	ht_index_map_deinit(&sources->allocation_slots.functions);
	ht_symtab_deinit(&sources->symbols);
	ht_symtab_deinit(&sources->embedded_symbols);
	ht_symtab_deinit(&sources->variables);
	ht_elf_file_close(sources->embedded);
	ht_elf_file_close(sources->debug_file);
	ht_elf_file_close(sources->binary);
	*sources = (struct name_sources){ 0 };
}

void ht_object_destroy(struct ht_object *object)
{
	if (!object)
		return;
	close_sources(&object->sources);
	ht_close_at(&object->info.fd);
	free(object);
}

static bool is_same_file(const struct ht_elf_file *file, const struct ht_module_info *info)
{
	struct stat status;
	int result = info->fd >= 0 ? fstat(info->fd, &status) : stat(info->path, &status);
	return result == 0 && status.st_dev == file->status.st_dev &&
	       status.st_ino == file->status.st_ino;
}

bool ht_object_is_reusable_for(const struct ht_object *object, const struct ht_module_info *info)
{
	const struct ht_module_info *own = &object->info;
	const struct ht_elf_file *binary = object->sources.binary;
	if (!binary || strcmp(own->path, info->path) != 0 ||
	    own->end - own->bias != info->end - info->bias || own->load_size != info->load_size ||
	    !ht_bytes_equal((struct ht_bytes){ own->build_id, own->build_id_size },
			    (struct ht_bytes){ info->build_id, info->build_id_size }))
		return false;
	return !ht_elf_file_changed(binary) &&
	       (info->build_id_size || info->fd < 0 || is_same_file(binary, info));
}

static bool read_symbols(struct ht_symtab *table, const struct ht_elf_file *file, uint32_t type)
{
	return file && ht_symtab_init(table, file, type);
}

static bool read_variables(struct ht_symtab *table, const struct ht_elf_file *file, uint32_t type)
{
	return file && ht_symtab_init_variables(table, file, type);
}

static void load(struct ht_object *object)
{
	struct name_sources *sources = &object->sources;
	struct ht_elf_file *binary = ht_locate_binary(object->search, &object->info);
	object->info.fd = -1;
	object->load_count++;
	sources->binary = binary;
	if (binary)
		ht_eh_frame_init(&sources->eh_frame, binary);
	if (object->search->offsets_only)
		return;

	const char *path = binary ? binary->path : object->info.path;
	if (binary && ht_elf_file_has_section(binary, ".debug_info"))
		sources->units = ht_units_open(binary, object->search, path);
	if (!sources->units)
		sources->debug_file = ht_locate_debug_file(object->search, &object->info, binary);
	if (sources->debug_file)
		sources->units = ht_units_open(sources->debug_file, object->search, path);

	if (read_symbols(&sources->symbols, sources->debug_file, SHT_SYMTAB) ||
	    read_symbols(&sources->symbols, binary, SHT_SYMTAB) || !binary)
		return;
	read_symbols(&sources->symbols, binary, SHT_DYNSYM);
	sources->embedded = ht_elf_file_open_embedded(binary);
	read_symbols(&sources->embedded_symbols, sources->embedded, SHT_SYMTAB);
}

static bool find_symbol(const struct name_sources *sources, uint64_t address, struct ht_symbol *ret)
{
	return ht_symtab_find(&sources->symbols, address, ret) ||
	       ht_symtab_find(&sources->embedded_symbols, address, ret);
}

/*
 * Finds a symbol that has no size, using the unwind table for the function's bounds. In any case it
 * sets *start, to the function's start if that is known and otherwise to address.
 */
static bool find_unsized_symbol(const struct name_sources *sources, uint64_t address,
				uint64_t *start, struct ht_symbol *ret)
{
	if (ht_eh_frame_find(&sources->eh_frame, address, start))
		return find_symbol(sources, *start, ret) && ret->start == *start && !ret->has_size;
	uint64_t previous_function = *start;
	*start = address;
	return previous_function && ht_symtab_find_label(&sources->symbols, address, ret) &&
	       ret->start > previous_function;
}

static void name_by_offset(const struct ht_object *object, uint64_t offset,
			   struct ht_named_frame *frame)
{
	char *name;
	if (asprintf(&name, "%s+0x%" PRIx64, ht_base_name(object->info.path), offset) >= 0)
		frame->function = frame->built_name = name;
}

/* Returns false if the function has only an offset for a name. */
static bool name_without_dwarf(const struct ht_object *object, uint64_t address,
			       struct ht_named_frame *frame)
{
	struct ht_symbol symbol;
	uint64_t start;
	if (find_symbol(&object->sources, address, &symbol) ||
	    find_unsized_symbol(&object->sources, address, &start, &symbol)) {
		ht_named_frame_set_symbol(frame, &symbol);
		return true;
	}
	name_by_offset(object, start, frame);
	return false;
}

static void infer_file(struct name_sources *sources, uint64_t address, const char *symbol,
		       struct ht_named_frame *frame)
{
	if (!sources->has_sought_rust_files)
		sources->rust_files = ht_rust_files_open(&sources->eh_frame);
	sources->has_sought_rust_files = true;
	if (sources->rust_files)
		frame->file = ht_rust_files_infer(sources->rust_files, address, symbol);
	frame->is_inferred = frame->file != NULL;
}

static void ensure_loaded(struct ht_object *object)
{
	struct name_sources *sources = &object->sources;
	if (!object->load_count)
		load(object);
	/*
	 * Reading a mapped file that was rewritten in place could fault, so close it. Loading again
	 * succeeds only if the build id is unchanged, as when the file was merely touched.
	 */
	if (ht_elf_file_changed(sources->binary) || ht_elf_file_changed(sources->debug_file)) {
		close_sources(sources);
		if (object->info.build_id_size && object->load_count < MAX_LOADS)
			load(object);
	}
}

void ht_object_variable(struct ht_object *object, uint64_t address, struct ht_named_frames *out)
{
	struct name_sources *sources = &object->sources;
	struct ht_symtab *table = &sources->variables;
	ensure_loaded(object);
	if (!sources->has_sought_variables && !object->search->offsets_only &&
	    !read_variables(table, sources->debug_file, SHT_SYMTAB) &&
	    !read_variables(table, sources->binary, SHT_SYMTAB))
		read_variables(table, sources->binary, SHT_DYNSYM);
	sources->has_sought_variables = true;

	struct ht_named_frame frame = { 0 };
	struct ht_symbol symbol;
	bool is_named = ht_symtab_find(table, address, &symbol);
	if (is_named)
		ht_named_frame_set_symbol(&frame, &symbol);
	else
		name_by_offset(object, address, &frame);
	out->detail = is_named ? HT_DETAIL_FUNCTION : HT_DETAIL_OFFSET;
	out->extent = ht_symtab_boundary_after(table, address) - address;
	ht_named_frames_push(out, frame);
}

void ht_object_frames(struct ht_object *object, uint64_t address, struct ht_named_frames *out)
{
	struct name_sources *sources = &object->sources;
	ensure_loaded(object);
	out->lacks_file = !sources->binary && !sources->debug_file;
	if (sources->units)
		ht_dwarf_frames(sources->units, &sources->symbols, address, out);
	if (!out->list.count && !ht_named_frames_push(out, (struct ht_named_frame){ 0 }))
		return;
	struct ht_named_frame *outermost = &out->list.items[out->list.count - 1];
	bool is_named = outermost->function || name_without_dwarf(object, address, outermost);
	ht_add_symbol_aliases(&sources->symbols, address, out);
	if (!object->search->offsets_only)
		ht_add_callee_alias(&sources->allocation_slots, sources->binary, &sources->symbols,
				    address, out);
	if (!is_named)
		out->detail = HT_DETAIL_OFFSET;
	else
		out->detail = out->list.items[0].file ? HT_DETAIL_LINE : HT_DETAIL_FUNCTION;
	if (out->list.count == 1 && !outermost->file && !object->search->offsets_only)
		infer_file(sources, address, is_named ? outermost->function : NULL, outermost);
}
