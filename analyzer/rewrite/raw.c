#include "analyzer/rewrite/raw.h"

#include "common/format/decode_hot.h"
#include "common/format/emit_hot.h"
#include "common/format/format.h"

struct raw_module {
	char *path;
	struct ht_module_info info;
	bool is_announced;	 /* The namer has it. */
	struct ht_index_map ips; /* From an address to its `i` record. */
};

struct raw_module_list {
	HT_ARRAY(struct raw_module) list;
};

struct raw_rewriter {
	struct ht_rewriter base;
	char *executable;
	struct raw_module_list loaded; /* By address. */
	struct raw_module_list listed; /* By the `m` lines being read. */
	bool is_listing;
	bool replaces_loaded;	       /* The listing began with a reset, and so is complete. */
	struct ht_index_map stray_ips; /* Outside every module. */
	uint32_t ip_count;
	struct ht_cursor line;	       /* The current one. */
	struct ht_index_map announced; /* The addresses of the last look ahead. */
	struct ht_index_map sizes;  /* Numbers them, so that a size and a stack fit in one key. */
	struct ht_index_map infos;  /* From such a key to its `a` record, counting from 1. */
	struct ht_index_map blocks; /* From a live block's address to the same. */
};

static char *copy_slice(struct ht_slice slice)
{
	char *copy = ht_new(char, slice.length + 1);
	return memcpy(copy, slice.bytes, slice.length);
}

static void module_deinit(struct raw_module *module)
{
	free(module->path);
	ht_index_map_deinit(&module->ips);
}

static int compare_starts(const void *left, const void *right, void *context)
{
	(void)context;
	const struct raw_module *a = left, *b = right;
	return ht_compare(a->info.start, b->info.start);
}

static int compare_address(const void *address, const void *element)
{
	const struct ht_module_info *info = &((const struct raw_module *)element)->info;
	return (*(const uint64_t *)address >= info->end) -
	       (*(const uint64_t *)address < info->start);
}

static struct raw_module *module_at(const struct raw_module_list *modules, uint64_t address)
{
	if (!modules->list.count)
		return NULL;
	return bsearch(&address, modules->list.items, modules->list.count,
		       sizeof(struct raw_module), compare_address);
}

static bool is_same_module(const struct raw_module *a, const struct raw_module *b)
{
	return a->info.start == b->info.start && a->info.end == b->info.end &&
	       a->info.load_size == b->info.load_size && !strcmp(a->path, b->path);
}

/* The tracer lists every module again after each dlopen, so only the differences are passed on. */
static struct ht_error *apply_listing(struct raw_rewriter *raw)
{
	struct ht_rewriter *base = &raw->base;
	struct raw_module_list kept = { 0 };
	ht_sort(&raw->listed.list, compare_starts, NULL);
	ht_for_each (old, &raw->loaded.list) {
		struct raw_module *successor = module_at(&raw->listed, old->info.start);
		if (successor && !successor->is_announced && is_same_module(old, successor)) {
			module_deinit(successor);
			*successor = *old;
		} else if (successor || raw->replaces_loaded) {
			ht_namer_remove_module(base->namer, old->info.start, &base->out);
			module_deinit(old);
		} else {
			ht_push(&kept.list, *old);
		}
	}
	struct ht_error *error = NULL;
	ht_for_each (module, &raw->listed.list) {
		if (!module->is_announced && !error)
			error = ht_namer_add_module(base->namer, &module->info, &base->out);
		module->is_announced = true;
		ht_push(&kept.list, *module);
	}
	ht_sort(&kept.list, compare_starts, NULL);
	free(raw->loaded.list.items);
	raw->loaded = kept;
	raw->listed.list.count = 0;
	raw->is_listing = raw->replaces_loaded = false;
	return error;
}

static void clear_modules(struct raw_module_list *modules)
{
	ht_for_each (module, &modules->list)
		module_deinit(module);
	modules->list.count = 0;
}

static void list_module(struct raw_rewriter *raw, const struct ht_raw_module_record *record)
{
	raw->is_listing = true;
	if (ht_slice_is(record->name, HT_RAW_MODULE_RESET)) {
		clear_modules(&raw->listed);
		raw->replaces_loaded = true;
		return;
	}

	struct ht_module_info info = { .fd = -1, .bias = record->bias, .start = UINT64_MAX };
	for (size_t i = 0; i < record->segments.count; i++) {
		uint64_t address = record->segments.items[i].address + info.bias;
		uint64_t size = record->segments.items[i].size;
		info.start = address < info.start ? address : info.start;
		info.end = address + size > info.end ? address + size : info.end;
		info.load_size += size;
	}
	if (info.start >= info.end)
		return;
	bool is_executable = ht_slice_is(record->name, HT_RAW_MODULE_EXECUTABLE) && raw->executable;
	char *path = is_executable ? ht_copy_string(raw->executable) : copy_slice(record->name);
	info.path = path;
	ht_push(&raw->listed.list, (struct raw_module){ .path = path, .info = info });
}

/* These two bracket a call of an inline emitter. */
static char *begin_record(struct raw_rewriter *raw)
{
	struct ht_text *out = &raw->base.out;
	if (ht_unlikely(out->capacity - out->length <= HT_HOT_RECORD_ROOM))
		ht_must(ht_text_reserve(out, HT_HOT_RECORD_ROOM));
	return out->bytes + out->length;
}

static void end_record(struct raw_rewriter *raw, const char *end)
{
	raw->base.out.length = (size_t)(end - raw->base.out.bytes);
}

/* Older tracers write the return address, which can belong to the next line. */
static uint64_t call_address(const struct raw_rewriter *raw, uint64_t address)
{
	return address - (address && raw->base.decoder.format < HT_FORMAT_VERSION);
}

static uint64_t new_address_in(struct ht_rewriter *base, struct ht_cursor line)
{
	struct raw_rewriter *raw = (struct raw_rewriter *)base;
	if (line.at == raw->line.at)
		ht_index_map_deinit(&raw->announced);
	uint64_t address;
	if (!ht_slice_is(ht_cursor_word(&line), "t") || !ht_cursor_hex(&line, &address))
		return 0;
	address = call_address(raw, address);
	const struct raw_module *module = module_at(&raw->loaded, address);
	if (!module || ht_index_map_get(&module->ips, address) ||
	    ht_index_map_get(&raw->announced, address))
		return 0;
	ht_map_put(&raw->announced, address, 1);
	return address;
}

static struct ht_error *add_ip(struct raw_rewriter *raw, uint64_t address)
{
	struct ht_rewriter *base = &raw->base;
	const char *path;
	ht_rewriter_look_ahead(base, raw->line, new_address_in);
	const struct ht_named_frames *frames = ht_namer_look_up(base->namer, address, &path);
	uint32_t module =
		path ? ht_namer_add_string(base->namer, path, strlen(path), &base->out) : 0;
	if (path && frames->lacks_file)
		ht_rewriter_note_missing(base, module, path);
	raw->ip_count++;
	return ht_namer_add_frames(base->namer, address, module, frames, &base->out);
}

static struct ht_error *add_trace(struct raw_rewriter *raw, uint64_t address, uint64_t parent)
{
	address = call_address(raw, address);
	struct raw_module *module = module_at(&raw->loaded, address);
	struct ht_index_map *ips = module ? &module->ips : &raw->stray_ips;
	uint32_t ip = ht_index_map_get(ips, address);
	if (!ip && address) {
		struct ht_error *error = add_ip(raw, address);
		if (error)
			return error;
		ht_map_put(ips, address, ip = raw->ip_count);
	}
	end_record(raw, ht_emit_trace(begin_record(raw), ip, parent));
	return NULL;
}

/* The key's number, from 1, in order of first appearance. */
static uint32_t number_of(struct ht_index_map *map, uint64_t key)
{
	uint32_t number = ht_index_map_get(map, key);
	if (!number)
		ht_map_put(map, key, number = (uint32_t)map->count + 1);
	return number;
}

/* heaptrack does not record threads, so no event names one. */
static const struct ht_thread_field no_thread;

static void add_allocation(struct raw_rewriter *raw, const struct ht_raw_allocation_record *record)
{
	uint32_t trace = (uint32_t)record->trace;
	size_t known = raw->infos.count;
	uint32_t info =
		number_of(&raw->infos, ht_pair(number_of(&raw->sizes, record->size), trace));
	if (info > known)
		end_record(raw, ht_emit_allocation_info(begin_record(raw), record->size, trace,
							false, 0));
	ht_map_put(&raw->blocks, record->pointer, info);
	end_record(raw, ht_emit_allocation(begin_record(raw), info - 1, &no_thread, false));
}

/* The release of a block that was not seen is dropped. */
static void add_release(struct raw_rewriter *raw, uint64_t pointer)
{
	uint32_t info = ht_index_map_get(&raw->blocks, pointer);
	if (!info)
		return;
	ht_index_map_remove(&raw->blocks, pointer);
	struct ht_hot_release release = { .info = info - 1, .thread = &no_thread };
	end_record(raw, ht_emit_release(begin_record(raw), release));
}

static struct ht_error *add_record(struct raw_rewriter *raw, const struct ht_record *record)
{
	struct ht_error *error;
	switch (record->type) {
	case HT_RECORD_RAW_ALLOCATION:
		add_allocation(raw, &record->raw_allocation);
		break;
	case HT_RECORD_RAW_RELEASE:
		add_release(raw, record->raw_release_pointer);
		break;
	case HT_RECORD_RAW_TRACE:
		error = raw->is_listing ? apply_listing(raw) : NULL;
		return error ? error
			     : add_trace(raw, record->raw_trace.address, record->raw_trace.parent);
	case HT_RECORD_RAW_MODULE:
		list_module(raw, &record->raw_module);
		break;
	case HT_RECORD_RAW_EXECUTABLE:
		raw->executable = copy_slice(record->raw_executable);
		break;
	default:
		break;
	}
	return NULL;
}

static struct ht_error *rewrite(struct ht_rewriter *base, struct ht_cursor line)
{
	struct raw_rewriter *raw = (struct raw_rewriter *)base;
	struct ht_record record;
	raw->line = line;
	if (ht_decode_raw_event(line.at, &record))
		return add_record(raw, &record);

	enum ht_record_type type = ht_rewriter_type_of(base, line);
	if (type == HT_RECORD_STRING || type == HT_RECORD_IP || type == HT_RECORD_ALLOCATION_INFO)
		return ht_error_create("a record of an interpreted recording, in a raw stream");
	if (type == HT_RECORD_RAW_EXECUTABLE && raw->executable)
		return ht_error_create(
			"a second process starts here; record each in a file of its own");
	if (!ht_record_is_raw(type)) {
		ht_rewriter_copy(base, type, line);
		return NULL;
	}
	struct ht_error *error = ht_rewriter_decode(base, type, line, &record);
	return error ? error : add_record(raw, &record);
}

static void destroy(struct ht_rewriter *base)
{
	struct raw_rewriter *raw = (struct raw_rewriter *)base;
	clear_modules(&raw->loaded);
	clear_modules(&raw->listed);
	free(raw->loaded.list.items);
	free(raw->listed.list.items);
	free(raw->executable);
	ht_index_map_deinit(&raw->stray_ips);
	ht_index_map_deinit(&raw->announced);
	ht_index_map_deinit(&raw->sizes);
	ht_index_map_deinit(&raw->infos);
	ht_index_map_deinit(&raw->blocks);
}

struct ht_rewriter *ht_raw_rewriter_create(void)
{
	struct raw_rewriter *raw = ht_new(struct raw_rewriter, 1);
	raw->base = (struct ht_rewriter){ .rewrite = rewrite, .destroy = destroy };
	ht_decoder_init(&raw->base.decoder, true);
	return &raw->base;
}
