/*
 * Interprets the stream that heaptrack's tracer writes. Stacks and allocations get the numbers that
 * heaptrack_interpret gives them, on which heaptrack_print's count of temporaries depends.
 */
#include "analyzer/rewrite/rewriter.h"
#include "common/format/format.h"

struct module {
	char *path;
	struct ht_module_info info;
	bool is_announced;
	struct ht_index_map ips; /* From an address to its `i` record. */
};

struct module_list {
	HT_ARRAY(struct module) list;
};

struct raw_rewriter {
	struct ht_rewriter base;
	char *executable;
	struct module_list loaded; /* By address. */
	struct module_list listed; /* By the `m` lines being read. */
	bool is_listing;
	bool replaces_loaded;
	struct ht_index_map stray_ips; /* Outside every module. */
	uint32_t ip_count;
	struct ht_index_map sizes;  /* Numbers them, so that a size and a stack fit in one key. */
	struct ht_index_map kinds;  /* To an `a` record, from 1. */
	struct ht_index_map blocks; /* From a live pointer, likewise. */
};

static char *copy_slice(struct ht_slice slice)
{
	char *copy = ht_new(char, slice.length + 1);
	return memcpy(copy, slice.bytes, slice.length);
}

static void module_deinit(struct module *module)
{
	free(module->path);
	ht_index_map_deinit(&module->ips);
}

static int compare_starts(const void *left, const void *right, void *context)
{
	(void)context;
	const struct module *a = left, *b = right;
	return ht_compare(a->info.start, b->info.start);
}

static int compare_address(const void *address, const void *element)
{
	const struct ht_module_info *info = &((const struct module *)element)->info;
	return (*(const uint64_t *)address >= info->end) -
	       (*(const uint64_t *)address < info->start);
}

static struct module *module_at(const struct module_list *modules, uint64_t address)
{
	if (!modules->list.count)
		return NULL;
	return bsearch(&address, modules->list.items, modules->list.count, sizeof(struct module),
		       compare_address);
}

static bool is_same_module(const struct module *a, const struct module *b)
{
	return a->info.start == b->info.start && a->info.end == b->info.end &&
	       a->info.load_size == b->info.load_size && !strcmp(a->path, b->path);
}

/* The tracer lists every module again after each dlopen, so only the differences are passed on. */
static struct ht_error *apply_listing(struct raw_rewriter *raw)
{
	struct ht_rewriter *base = &raw->base;
	struct module_list kept = { 0 };
	ht_sort(&raw->listed.list, compare_starts, NULL);
	ht_for_each (old, &raw->loaded.list) {
		struct module *successor = module_at(&raw->listed, old->info.start);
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

static void clear_modules(struct module_list *modules)
{
	ht_for_each (module, &modules->list)
		module_deinit(module);
	modules->list.count = 0;
}

/* Without a length, a name with spaces ends where the numbers begin. */
static struct ht_slice take_unsized_name(struct ht_cursor *fields)
{
	struct ht_slice name = ht_cursor_word(fields);
	for (;;) {
		struct ht_cursor rest = *fields;
		uint64_t number;
		size_t count = 0;
		while (ht_cursor_hex(&rest, &number))
			count++;
		if (ht_cursor_at_end(&rest) && (count % 2 || !count))
			return name;
		if (!ht_cursor_at_end(&rest))
			*fields = rest;
		ht_cursor_word(fields);
		name.length = (size_t)(fields->at - name.bytes);
	}
}

static bool read_module(struct raw_rewriter *raw, struct ht_cursor *fields)
{
	struct ht_slice name;
	if (raw->base.format < HT_FORMAT_VERSION)
		name = take_unsized_name(fields);
	else if (!ht_rewriter_string(&raw->base, fields, &name))
		return false;
	raw->is_listing = true;
	if (ht_slice_is(name, "-")) {
		clear_modules(&raw->listed);
		raw->replaces_loaded = true;
		return true;
	}

	struct ht_module_info info = { .fd = -1, .start = UINT64_MAX };
	if (!ht_cursor_hex(fields, &info.bias))
		return false;
	for (uint64_t address, size; ht_cursor_hex(fields, &address);) {
		if (!ht_cursor_hex(fields, &size))
			return false;
		address += info.bias;
		info.start = address < info.start ? address : info.start;
		info.end = address + size > info.end ? address + size : info.end;
		info.load_size += size;
	}
	if (info.start < info.end) {
		bool is_executable = ht_slice_is(name, "x") && raw->executable;
		char *path = is_executable ? ht_copy_string(raw->executable) : copy_slice(name);
		info.path = path;
		ht_push(&raw->listed.list, (struct module){ .path = path, .info = info });
	}
	return ht_cursor_at_end(fields);
}

static struct ht_error *add_ip(struct raw_rewriter *raw, uint64_t address)
{
	struct ht_rewriter *base = &raw->base;
	const char *path;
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
	/* Older tracers write the return address, which can belong to the next line. */
	if (address && raw->base.format < HT_FORMAT_VERSION)
		address--;
	struct module *module = module_at(&raw->loaded, address);
	struct ht_index_map *ips = module ? &module->ips : &raw->stray_ips;
	uint32_t ip = ht_index_map_get(ips, address);
	if (!ip && address) {
		struct ht_error *error = add_ip(raw, address);
		if (error)
			return error;
		ht_map_put(ips, address, ip = raw->ip_count);
	}
	ht_rewriter_emit(&raw->base, 't', 2, ip, parent);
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

static bool read_allocation(struct raw_rewriter *raw, struct ht_cursor *fields)
{
	uint64_t size, trace, pointer;
	if (!ht_cursor_hex(fields, &size) || !ht_cursor_hex(fields, &trace) ||
	    !ht_cursor_hex(fields, &pointer) || trace > UINT32_MAX)
		return false;
	size_t known = raw->kinds.count;
	uint32_t kind =
		number_of(&raw->kinds, ht_pair(number_of(&raw->sizes, size), (uint32_t)trace));
	if (kind > known)
		ht_rewriter_emit(&raw->base, 'a', 2, size, trace);
	ht_map_put(&raw->blocks, pointer, kind);
	ht_rewriter_emit(&raw->base, '+', 1, kind - 1, 0);
	return true;
}

static bool read_release(struct raw_rewriter *raw, struct ht_cursor *fields)
{
	uint64_t pointer;
	if (!ht_cursor_hex(fields, &pointer))
		return false;
	uint32_t kind = ht_index_map_get(&raw->blocks, pointer);
	if (kind) {
		ht_index_map_remove(&raw->blocks, pointer);
		ht_rewriter_emit(&raw->base, '-', 1, kind - 1, 0);
	}
	return true;
}

static bool read_executable(struct raw_rewriter *raw, struct ht_cursor *fields)
{
	struct ht_slice path;
	if (!ht_rewriter_string(&raw->base, fields, &path))
		return false;
	raw->executable = copy_slice(path);
	return true;
}

static struct ht_error *rewrite(struct ht_rewriter *base, struct ht_slice word,
				struct ht_cursor *fields)
{
	struct raw_rewriter *raw = (struct raw_rewriter *)base;
	uint64_t address, parent;
	bool is_sound = true;
	switch (word.length == 1 ? word.bytes[0] : '?') {
	case '+':
		is_sound = read_allocation(raw, fields);
		break;
	case '-':
		is_sound = read_release(raw, fields);
		break;
	case 't':
		if (!ht_cursor_hex(fields, &address) || !ht_cursor_hex(fields, &parent))
			return ht_damaged_record(word);
		struct ht_error *error = raw->is_listing ? apply_listing(raw) : NULL;
		return error ? error : add_trace(raw, address, parent);
	case 'm':
		is_sound = read_module(raw, fields);
		break;
	case 'x':
		if (raw->executable)
			return ht_error_create(
				"a second process starts here; record each in a file of its own");
		is_sound = read_executable(raw, fields);
		break;
	case 's':
	case 'i':
	case 'a':
		return ht_error_create("a record of an interpreted recording, in a raw stream");
	default:
		ht_rewriter_copy(base, word, fields);
	}
	return is_sound ? NULL : ht_damaged_record(word);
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
	ht_index_map_deinit(&raw->sizes);
	ht_index_map_deinit(&raw->kinds);
	ht_index_map_deinit(&raw->blocks);
}

struct ht_rewriter *ht_raw_rewriter_create(void)
{
	struct raw_rewriter *raw = ht_new(struct raw_rewriter, 1);
	raw->base = (struct ht_rewriter){ .rewrite = rewrite, .destroy = destroy };
	return &raw->base;
}
