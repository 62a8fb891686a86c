#include "analyzer/fold/spans.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "analyzer/profile/names.h"
#include "common/format/format.h"

#define SEVERAL UINT32_MAX
#define MAX_STARTUP_DEPTH 4

/*
 * What has been worked out from one string as the name of a function, a file or a module. Each
 * uint32_t is a number in the string pool.
 */
struct string_facts {
	uint32_t full_name;
	uint32_t name;
	uint32_t name_crate;
	uint32_t path_crate;
	uint32_t neighbours_crate; /* That of the file's plainly named functions, or SEVERAL. */
	uint32_t module_name;
	uint32_t module_crate;
	uint8_t name_flags;
	uint8_t module_flags;
	bool is_read_as_path;
	bool is_foreign;	  /* As a path or a module, it is of a library or of the system. */
	bool has_inferred_frames; /* This and the next are of a module. */
	bool has_several_builds;
};

struct span_builder {
	struct ht_string_pool *strings;
	const struct ht_naming_rules *rules;
	struct ht_spans *spans;
	struct string_facts *facts;	    /* For the strings that the table had at the start. */
	struct ht_index_map library_crates; /* The crates that were found in source paths. */
	struct ht_interner keys;
	HT_ARRAY(uint32_t) key_spans;
	struct ht_text scratch;
	bool has_rust_main;
};

static const char *text_of(const struct span_builder *builder, uint32_t string)
{
	return ht_pool_string(builder->strings, string);
}

static uint32_t take_scratch(struct span_builder *builder)
{
	uint32_t string =
		ht_pool_add(builder->strings, ht_slice_of(ht_text_string(&builder->scratch)));
	builder->scratch.length = 0;
	return string;
}

static uint32_t intern_crate(struct span_builder *builder, struct ht_slice crate)
{
	ht_text_append(&builder->scratch, crate.bytes, crate.length);
	for (size_t i = 0; i < builder->scratch.length; i++)
		if (builder->scratch.bytes[i] == '-')
			builder->scratch.bytes[i] = '_';
	return take_scratch(builder);
}

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (ht_starts_with(name, *prefixes))
			return true;
	return false;
}

static bool is_startup_name(const char *name)
{
	static const char *const names[] = { "_start",
					     "start_thread",
					     "clone",
					     "clone3",
					     "__clone",
					     "__clone3",
					     "__GI___clone",
					     "__GI___clone3",
					     "thread_start",
					     "_dl_start_user",
					     "execute_native_thread_routine" };
	for (size_t i = 0; i < HT_COUNT(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return ht_starts_with(name, "__libc_start_");
}

static bool has_name(const char *name, const char *full_name, const char *pattern)
{
	struct ht_slice qualified = ht_name_qualified(name);
	HT_AUTO_FREE char *bare = strndup(qualified.bytes, qualified.length);
	ht_must(bare);
	if (ht_ends_with(bare, "<>"))
		bare[qualified.length - 2] = '\0';
	const char *forms[] = { full_name, name, bare,
				strrchr(bare, ':') ? strrchr(bare, ':') + 1 : bare };
	for (size_t i = 0; i < HT_COUNT(forms); i++)
		if (!strcmp(pattern, forms[i]) || !fnmatch(pattern, forms[i], 0))
			return true;
	return false;
}

bool ht_span_has_name(const struct ht_span *span, const char *pattern)
{
	return span->kind == HT_SPAN_FRAME && has_name(span->name, span->full_name, pattern);
}

void ht_naming_rules_check(const struct ht_naming_rules *rules, const struct ht_spans *spans,
			   struct ht_messages *warnings)
{
	ht_for_each (pattern, &rules->alloc_functions) {
		const char *similar = NULL;
		bool is_used = false;
		for (size_t i = 0; i < spans->count && !is_used; i++) {
			const struct ht_span *span = &spans->items[i];
			is_used = ht_span_has_name(span, *pattern);
			if (!similar && span->kind == HT_SPAN_FRAME &&
			    strcasestr(span->name, *pattern))
				similar = span->name;
		}
		if (!is_used)
			ht_messages_add(warnings,
					"--alloc-fn `%s` matches no function; give a whole name or "
					"a glob%s%s",
					*pattern, similar ? ", as for " : "",
					similar ? similar : "");
	}
}

static bool is_users_allocator(struct span_builder *builder, const char *name,
			       const char *full_name)
{
	ht_for_each (pattern, &builder->rules->alloc_functions)
		if (has_name(name, full_name, *pattern))
			return true;
	return false;
}

static uint8_t flags_of_name(struct span_builder *builder, const char *name, const char *full_name)
{
	static const char *const rust_plumbing[] = {
		"__rust", "__rdl_", "__rg_", "std::sys::alloc::", "std::alloc::", NULL
	};
	/* In a static program, the module does not tell that these are the C library's. */
	static const char *const libc_internals[] = { "__libc_", "_IO_", "__GI_", "_dl_", NULL };
	/* TBB's containers stand to the program as the standard library's do. */
	bool is_tbb = ht_starts_with(ht_name_qualified(name).bytes, "tbb::");
	if (ht_name_is_offset(name))
		return HT_SPAN_IS_UNNAMED |
		       (is_users_allocator(builder, name, name) ? HT_SPAN_IS_ALLOCATOR : 0);
	if (is_startup_name(name))
		return HT_SPAN_IS_STARTUP;
	uint8_t flags = is_tbb || has_any_prefix(name, libc_internals) ? HT_SPAN_IS_RUNTIME : 0;
	if (strstr(name, "{closure"))
		flags |= HT_SPAN_IS_CLOSURE;
	if (ht_name_is_wrapper(name) || ht_name_is_allocators(name) ||
	    strstr(name, "::GlobalAlloc>::") ||
	    (has_any_prefix(name, rust_plumbing) && !strstr(name, "backtrace") &&
	     !strstr(name, "__rust_try")) ||
	    (builder->rules->alloc_functions.count && is_users_allocator(builder, name, full_name)))
		flags |= HT_SPAN_IS_ALLOCATOR;
	return flags;
}

static void read_function(struct span_builder *builder, uint32_t string)
{
	struct string_facts *facts = &builder->facts[string];
	if (!string || facts->name)
		return;
	HT_AUTO_FREE char *demangled = ht_name_demangle(text_of(builder, string));
	facts->full_name = demangled && *demangled
				   ? ht_pool_add(builder->strings, ht_slice_of(demangled))
				   : string;
	const char *full_name = text_of(builder, facts->full_name);
	ht_name_shorten(full_name, &builder->scratch);
	facts->name = take_scratch(builder);
	if (!facts->name)
		facts->name = facts->full_name;
	const char *name = text_of(builder, facts->name);
	facts->name_crate = intern_crate(builder, ht_name_crate(*name == '<' ? full_name : name));
	facts->name_flags = flags_of_name(builder, name, full_name);
	builder->has_rust_main |= ht_starts_with(name, "std::rt::lang_start");
	if (builder->rules->full_names)
		facts->name = facts->full_name;
}

static void read_path(struct span_builder *builder, uint32_t string)
{
	struct string_facts *facts = &builder->facts[string];
	if (facts->is_read_as_path)
		return;
	facts->is_read_as_path = true;
	facts->path_crate = intern_crate(builder, ht_path_crate(text_of(builder, string)));
	facts->is_foreign |= facts->path_crate || ht_path_is_foreign(text_of(builder, string));
	if (facts->path_crate)
		ht_map_put(&builder->library_crates, facts->path_crate, 1);
}

static void read_module(struct span_builder *builder, const struct ht_stack_table *table,
			uint32_t string)
{
	static const char *const c_runtime[] = { "libc.so",  "libc-2.",	 "libc.musl", "ld-linux",
						 "ld-2.",    "ld-musl",	 "ld64.so",   "libpthread",
						 "libdl.so", "libgcc_s", NULL };
	static const char *const std_runtime[] = { "libstdc++", "libc++", "libstd-", NULL };
	static const char *const allocators[] = { "libjemalloc",  "libtcmalloc", "libmimalloc",
						  "libtbbmalloc", "libheaptrac", NULL };
	struct string_facts *facts = &builder->facts[string];
	if (!string || facts->module_name)
		return;
	const char *name = ht_base_name(text_of(builder, string));
	facts->module_name = ht_pool_add(builder->strings, ht_slice_of(name));
	facts->has_several_builds =
		ht_index_map_get(&table->builds, facts->module_name) == HT_SEVERAL_BUILDS;
	facts->is_foreign |= ht_module_is_systems(text_of(builder, string));
	bool is_std = has_any_prefix(name, std_runtime);
	if (is_std || strstr(name, ".so"))
		facts->module_crate = intern_crate(
			builder, is_std ? ht_slice_of("std")
					: (struct ht_slice){ name, strcspn(name, ".") });
	if (is_std || has_any_prefix(name, c_runtime))
		facts->module_flags = HT_SPAN_IS_RUNTIME;
	else if (has_any_prefix(name, allocators))
		facts->module_flags = HT_SPAN_IS_RUNTIME | HT_SPAN_IS_ALLOCATOR;
}

static bool is_library_crate(const struct span_builder *builder, uint32_t crate)
{
	return ht_index_map_get(&builder->library_crates, crate) ||
	       ht_crate_is_std(ht_pool_slice(builder->strings, crate));
}

/* Lets a bare `{closure#0}` in src/main.rs take the crate of the functions around it. */
static void learn_file(struct span_builder *builder, const struct ht_frame *frame)
{
	const struct string_facts *function = &builder->facts[frame->function];
	uint32_t *known = &builder->facts[frame->file].neighbours_crate;
	if (function->name_crate && !frame->is_inferred &&
	    *text_of(builder, function->name) != '<' &&
	    ht_ends_with(text_of(builder, frame->file), ".rs"))
		*known = !*known || *known == function->name_crate ? function->name_crate : SEVERAL;
}

static uint32_t crate_of_frame(struct span_builder *builder, const struct ht_frame *frame,
			       uint32_t module)
{
	const struct string_facts *file = &builder->facts[frame->file];
	const struct string_facts *function = &builder->facts[frame->function];
	if (frame->is_inferred && function->name_crate)
		return function->name_crate;
	if (frame->is_inferred)
		return intern_crate(
			builder,
			ht_inferred_crate(text_of(builder, frame->file),
					  text_of(builder, builder->facts[module].module_name)));
	if (file->path_crate)
		return file->path_crate;
	uint32_t neighbours = file->neighbours_crate == SEVERAL ? 0 : file->neighbours_crate;
	if (!function->name_crate)
		return ht_ends_with(text_of(builder, frame->file), ".rs")
			       ? neighbours
			       : builder->facts[module].module_crate;
	/* `impl From<Mine> for String` has a library's type and trait, but is the user's code. */
	const char *full_name = text_of(builder, function->full_name);
	bool is_users_impl = neighbours && *full_name == '<' &&
			     is_library_crate(builder, function->name_crate) &&
			     !is_library_crate(builder, neighbours) &&
			     strstr(full_name, text_of(builder, neighbours));
	return is_users_impl ? neighbours : function->name_crate;
}

struct span_key {
	uint32_t name;
	uint32_t module_name;
	uint32_t crate;
	uint32_t file;
	uint32_t line;
};

static uint32_t intern_span(struct span_builder *builder, struct span_key key, struct ht_span span)
{
	uint32_t number = ht_intern(&builder->keys, &key, sizeof(key));
	if (number > builder->key_spans.count) {
		uint32_t index = (uint32_t)builder->spans->count;
		span.function = span.function ? span.function : index;
		ht_push(builder->spans, span);
		ht_push(&builder->key_spans, index);
	}
	return builder->key_spans.items[number - 1];
}

/* heaptrack records no load addresses, so the run-time address is all there is. */
static uint32_t name_by_address(struct span_builder *builder, const struct ht_ip *ip)
{
	if (ip->address)
		ht_text_printf(&builder->scratch, "0x%" PRIx64, ip->address);
	else
		ht_text_printf(&builder->scratch, "??");
	if (ip->module)
		ht_text_printf(&builder->scratch, " in %.200s",
			       text_of(builder, builder->facts[ip->module].module_name));
	return take_scratch(builder);
}

/* Of generated code, all but the user's is the runtime's: its stubs, and node's own scripts. */
static uint16_t flags_of_generated_code(const char *name, const char *file)
{
	/* The JVM writes a return type before a method, but not before a constructor. */
	const char *after_word = name + strcspn(name, " (");
	const char *method = *after_word == ' ' ? after_word + 1 : name;
	bool is_java_method = strchr(method, '.') && ht_ends_with(method, ")") &&
			      !ht_starts_with(method, "java.") && !ht_starts_with(method, "jdk.") &&
			      !ht_starts_with(method, "sun.");
	bool is_script = *file && *file != '<' && !ht_starts_with(file, "node:");
	return is_script || is_java_method ? HT_SPAN_IS_SCRIPT : HT_SPAN_IS_RUNTIME;
}

static uint16_t flags_of_frame(struct span_builder *builder, const struct ht_frame *frame,
			       uint32_t module, uint32_t crate)
{
	const struct string_facts *function = &builder->facts[frame->function];
	uint16_t flags = frame->function ? function->name_flags : HT_SPAN_IS_UNNAMED;
	flags |= builder->facts[module].module_flags;
	if (frame->is_inferred)
		flags |= HT_SPAN_IS_INFERRED;
	else if ((flags & HT_SPAN_IS_UNNAMED) && builder->facts[module].has_inferred_frames)
		flags |= HT_SPAN_LACKS_EVIDENCE;
	struct ht_slice crate_name = ht_pool_slice(builder->strings, crate);
	if (ht_crate_is_std(crate_name))
		flags |= HT_SPAN_IS_RUNTIME | HT_SPAN_IS_STARTUP;
	if (ht_slice_is(crate_name, "alloc") || ht_slice_is(crate_name, "core") ||
	    ht_slice_is(crate_name, "hashbrown"))
		flags |= HT_SPAN_IS_ALLOCATOR;
	if ((flags & HT_SPAN_IS_UNNAMED) && (flags & HT_SPAN_IS_RUNTIME))
		flags |= HT_SPAN_IS_STARTUP;
	/* rustc makes a `main` of its own, which calls the runtime, which calls the user's. */
	if (builder->has_rust_main && !frame->line &&
	    !strcmp(text_of(builder, function->name), "main"))
		flags |= HT_SPAN_IS_STARTUP;
	return flags & HT_SPAN_IS_STARTUP ? flags | HT_SPAN_IS_RUNTIME : flags;
}

/* A function that is not std's got a std file only by inlining, which tells the reader nothing. */
static struct ht_frame without_misleading_file(struct span_builder *builder, struct ht_frame frame)
{
	struct ht_slice own =
		ht_pool_slice(builder->strings, builder->facts[frame.function].name_crate);
	struct ht_slice files =
		ht_pool_slice(builder->strings, builder->facts[frame.file].path_crate);
	bool is_named =
		frame.function && !(builder->facts[frame.function].name_flags & HT_SPAN_IS_UNNAMED);
	if (frame.is_inferred && is_named && !ht_crate_is_std(own) && ht_crate_is_std(files))
		return (struct ht_frame){ .function = frame.function };
	return frame;
}

/* Offsets differ from one build to the next, so only the file can tell which frames match. */
static void pool_across_builds(struct span_builder *builder, struct span_key *key,
			       struct ht_span *span)
{
	ht_text_printf(&builder->scratch, "%s+0x...", text_of(builder, key->module_name));
	key->name = take_scratch(builder);
	span->name = span->full_name = text_of(builder, key->name);
	ht_inferred_portable_path(text_of(builder, key->file), span->crate, &builder->scratch);
	key->file = take_scratch(builder);
	span->flags |= HT_SPAN_IS_POOLED;
}

static uint32_t span_of_frame(struct span_builder *builder, const struct ht_ip *ip,
			      const struct ht_frame *frame)
{
	const struct string_facts *function = &builder->facts[frame->function];
	struct span_key key = { .name = frame->function ? function->name
							: name_by_address(builder, ip),
				.module_name = builder->facts[ip->module].module_name,
				.crate = crate_of_frame(builder, frame, ip->module),
				.file = frame->is_inferred ? frame->file : 0 };
	struct ht_span span = { .kind = HT_SPAN_FRAME,
				.name = text_of(builder, key.name),
				.full_name = text_of(builder, frame->function ? function->full_name
									      : key.name),
				.module = text_of(builder, ip->module),
				.crate = text_of(builder, key.crate),
				.flags = flags_of_frame(builder, frame, ip->module, key.crate) };
	if (ip->is_generated && frame->function)
		span.flags |= flags_of_generated_code(span.name, text_of(builder, frame->file));
	if (builder->facts[ip->module].has_several_builds && (span.flags & HT_SPAN_IS_UNNAMED) &&
	    builder->facts[ip->module].has_inferred_frames)
		pool_across_builds(builder, &key, &span);
	/* An inferred file has no lines, and belongs to the function as a whole. */
	span.file = text_of(builder, key.file);
	span.function = intern_span(builder, key, span);
	if (frame->is_inferred)
		return span.function;
	key.file = frame->file;
	key.line = span.line = frame->line;
	span.file = text_of(builder, frame->file);
	if (frame->line && ip->module && !builder->facts[frame->file].is_foreign &&
	    !builder->facts[ip->module].is_foreign)
		span.flags |= HT_SPAN_IS_OWN_SOURCE;
	return intern_span(builder, key, span);
}

static bool is_program_entry(const struct ht_span *span)
{
	return !strcmp(span->name, "main") || ht_starts_with(span->name, "__libc_start_main");
}

/* Whatever their names, if they have any, the few frames that lead to main are start-up code. */
static void mark_callers_of_entry(const struct ht_stack_table *table, const uint32_t *frame_spans,
				  struct ht_spans *spans)
{
	HT_AUTO_FREE bool *is_entry = ht_new(bool, table->ips.count);
	for (size_t i = 1; i < table->ips.count; i++) {
		const struct ht_ip *ip = &table->ips.items[i];
		is_entry[i] = is_program_entry(
			&spans->items[frame_spans[ip->first_frame + ip->frame_count - 1]]);
	}
	const struct ht_trace *traces = table->traces.items;
	ht_for_each (entry, &table->traces) {
		if (ht_likely(!is_entry[entry->ip]))
			continue;
		uint32_t above = entry->parent;
		for (int depth = 0;
		     above && depth < MAX_STARTUP_DEPTH && !is_entry[traces[above].ip]; depth++)
			above = traces[above].parent;
		for (uint32_t caller = above ? 0 : entry->parent; caller;
		     caller = traces[caller].parent) {
			const struct ht_ip *ip = &table->ips.items[traces[caller].ip];
			struct ht_span *span = &spans->items[frame_spans[ip->first_frame]];
			if (strcmp(span->name, HT_CUT_FRAME_NAME) != 0)
				span->flags |= HT_SPAN_IS_STARTUP;
		}
	}
}

uint32_t ht_spans_add_label(struct ht_spans *spans, struct ht_string_pool *strings,
			    enum ht_span_kind kind, const char *name)
{
	const char *none = ht_pool_string(strings, 0);
	const char *label = ht_pool_string(strings, ht_pool_add(strings, ht_slice_of(name)));
	uint32_t index = (uint32_t)spans->count;
	ht_push(spans, (struct ht_span){ label, label, none, none, none, .function = index,
					 .kind = (uint8_t)kind });
	return index;
}

uint32_t *ht_spans_from_table(const struct ht_stack_table *table, struct ht_string_pool *strings,
			      const struct ht_naming_rules *rules, struct ht_spans *spans)
{
	struct span_builder builder = { .strings = strings,
					.rules = rules,
					.spans = spans,
					.facts = ht_new(struct string_facts,
							table->strings.entries.count + 1) };
	ht_spans_add_label(spans, strings, HT_SPAN_ROOT, "total");
	ht_spans_add_label(spans, strings, HT_SPAN_RECURSION, "recursion");
	ht_spans_add_label(spans, strings, HT_SPAN_REMAINDER, "[other]");
	ht_spans_add_label(spans, strings, HT_SPAN_NO_STACK, "[no stack]");
	ht_for_each (frame, &table->frames) {
		read_function(&builder, frame->function);
		read_path(&builder, frame->file);
		learn_file(&builder, frame);
	}
	uint32_t *frame_spans = ht_new(uint32_t, table->frames.count);
	ht_for_each (ip, &table->ips)
		builder.facts[ip->module].has_inferred_frames |=
			ht_ip_frames(table, ip)->is_inferred;
	ht_for_each (ip, &table->ips) {
		read_module(&builder, table, ip->module);
		for (uint32_t i = ip->first_frame; i < ip->first_frame + ip->frame_count; i++) {
			struct ht_frame frame =
				without_misleading_file(&builder, table->frames.items[i]);
			frame_spans[i] = span_of_frame(&builder, ip, &frame);
			if (ip->frame_count > 1)
				spans->items[frame_spans[i]].flags |= HT_SPAN_SHARES_ADDRESS;
		}
	}
	mark_callers_of_entry(table, frame_spans, spans);
	free(builder.facts);
	free(builder.key_spans.items);
	ht_index_map_deinit(&builder.library_crates);
	ht_interner_deinit(&builder.keys);
	ht_text_deinit(&builder.scratch);
	return frame_spans;
}
