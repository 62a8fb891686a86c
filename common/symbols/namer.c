#include "common/symbols/namer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/index_map.h"
#include "common/format/format.h"
#include "common/symbols/demangle.h"
#include "common/symbols/elf_file.h"
#include "common/symbols/modules.h"

/*
 * Strings are remembered by a 64-bit hash alone, since Rust's names run to kilobytes. Among a
 * million strings, the chance that any two are confused is one in 37 million.
 */
struct ht_namer {
	struct ht_modules modules;
	struct ht_index_map strings;
	struct ht_index_map symbols; /* To the string of the demangled name. */
	uint32_t string_count;
	bool has_said_unnamed;
	struct ht_named_frames frames;
	struct ht_text demangled;
	struct ht_text printable;
	struct ht_text line;
};

struct ht_error *ht_namer_create(const struct ht_symbol_search *search, struct ht_namer **ret)
{
	struct ht_namer *namer = calloc(1, sizeof(*namer));
	if (!namer)
		return &ht_no_memory;
	namer->modules.search = search;
	*ret = namer;
	return NULL;
}

void ht_namer_destroy(struct ht_namer *namer)
{
	if (!namer)
		return;
	ht_named_frames_deinit(&namer->frames);
	ht_modules_deinit(&namer->modules);
	ht_index_map_deinit(&namer->strings);
	ht_index_map_deinit(&namer->symbols);
	ht_text_deinit(&namer->demangled);
	ht_text_deinit(&namer->printable);
	ht_text_deinit(&namer->line);
	free(namer);
}

static uint64_t load_size_of(const struct ht_module_info *info)
{
	if (info->build_id_size || info->load_size || info->fd < 0)
		return info->load_size;
	struct ht_elf_file *file =
		ht_elf_file_open(info->path, fcntl(info->fd, F_DUPFD_CLOEXEC, 0));
	uint64_t size = file ? ht_elf_file_load_size(file) : 0;
	ht_elf_file_close(file);
	return size;
}

struct ht_error *ht_namer_add_module(struct ht_namer *namer, const struct ht_module_info *info,
				     struct ht_text *out)
{
	uint64_t load_size = load_size_of(info);
	if (!ht_modules_add(&namer->modules, info))
		return &ht_no_memory;
	if (namer->modules.search->offsets_only && !namer->has_said_unnamed) {
		ht_text_printf(out, "#unnamed\n");
		namer->has_said_unnamed = true;
	}
	ht_text_printf(out, "#module %" PRIx64 " %" PRIx64 " %" PRIx64 " ", info->start, info->end,
		       info->bias);
	for (size_t i = 0; i < info->build_id_size; i++)
		ht_text_printf(out, "%02x", info->build_id[i]);
	if (!info->build_id_size)
		ht_text_printf(out, load_size ? "-%" PRIx64 : "-", load_size);
	ht_text_append(out, " ", 1);
	ht_text_append_printable(out, info->path, strlen(info->path));
	ht_text_append(out, "\n", 1);
	return out->failed ? &ht_no_memory : NULL;
}

void ht_namer_remove_module(struct ht_namer *namer, uint64_t start, struct ht_text *out)
{
	if (ht_modules_remove(&namer->modules, start))
		ht_text_printf(out, "#unload %" PRIx64 "\n", start);
}

/* A space and the number. printf would take a tenth of the time of naming a stripped library. */
static void append_field(struct ht_text *text, uint64_t number)
{
	char field[1 + 2 * sizeof(number)];
	char *at = field + sizeof(field);
	do
		*--at = "0123456789abcdef"[number & 0xf];
	while (number >>= 4);
	*--at = ' ';
	ht_text_append(text, at, (size_t)(field + sizeof(field) - at));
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
	ht_text_printf(out, "s %zx ", length);
	ht_text_append(out, text, length);
	ht_text_append(out, "\n", 1);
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

const struct ht_named_frames *ht_namer_look_up(struct ht_namer *namer, uint64_t address,
					       const char **module_path)
{
	ht_named_frames_clear(&namer->frames);
	const struct ht_module *module = address ? ht_modules_find(&namer->modules, address) : NULL;
	*module_path = module ? ht_object_path(module->object) : NULL;
	if (module)
		ht_object_frames(module->object, address - module->bias, &namer->frames);
	else if (!address)
		ht_named_frames_push(&namer->frames,
				     (struct ht_named_frame){ .function = HT_CUT_FRAME_NAME });
	return &namer->frames;
}

struct ht_error *ht_namer_add_frames(struct ht_namer *namer, uint64_t address, uint32_t module,
				     const struct ht_named_frames *frames, struct ht_text *out)
{
	struct ht_text *line = &namer->line;
	line->length = 0;
	ht_text_append(line, "i", 1);
	append_field(line, address);
	append_field(line, module);
	for (size_t i = 0; i < frames->list.count; i++) {
		const struct ht_named_frame *frame = &frames->list.items[i];
		append_field(line, add_function(namer, frame->function, out));
		uint32_t file = add_c_string(namer, frame->file, out);
		if (file || frames->list.count > 1) {
			append_field(line, file);
			append_field(line, file ? frame->line : 0);
		}
	}
	ht_text_append(line, "\n", 1);
	if (line->failed)
		return &ht_no_memory;
	ht_text_append(out, line->bytes, line->length);
	return out->failed ? &ht_no_memory : NULL;
}

struct ht_error *ht_namer_add_address(struct ht_namer *namer, uint64_t address, struct ht_text *out)
{
	const char *path;
	const struct ht_named_frames *frames = ht_namer_look_up(namer, address, &path);
	return ht_namer_add_frames(namer, address, add_c_string(namer, path, out), frames, out);
}
