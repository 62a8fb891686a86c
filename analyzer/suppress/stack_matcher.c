#include "analyzer/suppress/stack_matcher.h"

#include <fnmatch.h>

#include "analyzer/profile/names.h"
#include "common/symbols/allocation_functions.h"

/* Valgrind's names for what it cannot name, and for where its allocation functions are. */
#define NO_NAME "???"
#define NO_INLINED_NAME "UnknownInlinedFun"
#define BELOW_MAIN "(below main)"
#define ALLOCATOR_OBJECT "vgpreload_"
#define ALLOCATOR_SOURCE "vg_replace_malloc.c"

static const char *const allocators[] = { HT_C_ALLOCATION_FUNCTIONS, HT_CXX_ALLOCATION_FUNCTIONS };

enum verdict {
	UNTRIED,
	DIFFERS,
	MATCHES
};

struct prepared_pattern {
	const struct ht_frame_pattern *source;
	struct ht_symbol_pattern symbol;
	char *path_glob;
	uint32_t allocators; /* A bit for each that it matches. */
	bool is_catch_all;
};

struct ht_stack_matcher {
	const struct ht_stack_table *table;
	const struct ht_ip_aliases *aliases;
	HT_ARRAY(struct prepared_pattern) patterns;
	char *allocator_names[HT_COUNT(allocators)]; /* Demangled, or NULL for C's. */
	uint32_t *first_aliases;		     /* For each ip: an index plus 1, or 0. */
	/* These are filled on demand: the first two for each string, the last for each frame. */
	HT_ARRAY(struct ht_symbol_spellings *) spellings;
	HT_ARRAY(char *) real_paths;
	uint8_t **verdicts;

	struct ht_rule_frames frames;
	uint32_t callees; /* A bit for each allocator that the stack may have called. */
	HT_ARRAY(uint32_t)
	positions; /* In order: how many frames the rule so far may have taken. */
	HT_ARRAY(uint32_t) next_positions;
};

static bool is_global_new(const char *name)
{
	return ht_starts_with(name, "operator new(") || ht_starts_with(name, "operator new[](");
}

void ht_rule_frames_read(struct ht_rule_frames *frames, const struct ht_stack_table *table,
			 uint32_t trace)
{
	frames->count = 0;
	frames->calls_new = false;
	for (; trace; trace = table->traces.items[trace].parent) {
		uint32_t index = table->traces.items[trace].ip;
		const struct ht_ip *ip = &table->ips.items[index];
		const struct ht_frame *own = ht_ip_frames(table, ip);
		if (!frames->count &&
		    is_global_new(ht_string(&table->strings, own[ip->frame_count - 1].function))) {
			frames->calls_new = true;
			continue;
		}
		bool is_in_library = ht_module_is_systems(ht_string(&table->strings, ip->module));
		for (uint32_t i = 0; i < ip->frame_count; i++) {
			const char *file = ht_string(&table->strings, own[i].file);
			bool is_inlined = i + 1 < ip->frame_count;
			ht_push(frames,
				(struct ht_rule_frame){
					trace, index, ip->first_frame + i, is_inlined,
					is_inlined && (is_in_library || ht_path_is_foreign(file) ||
						       ht_path_crate(file).length) });
		}
	}
}

static uint32_t allocators_matching(const struct prepared_pattern *pattern)
{
	const struct ht_frame_pattern *source = pattern->source;
	if (!source->text)
		return 0;
	if (source->test == HT_TEST_OBJECT)
		return strstr(source->text, ALLOCATOR_OBJECT) || pattern->is_catch_all ? ~0u : 0;
	if (source->test == HT_TEST_SOURCE)
		return fnmatch(pattern->path_glob, ALLOCATOR_SOURCE, 0) ? 0 : ~0u;
	uint32_t bits = 0;
	for (size_t i = 0; i < HT_COUNT(allocators); i++)
		bits |= (uint32_t)!fnmatch(pattern->symbol.glob, allocators[i], 0) << i;
	return bits;
}

static struct prepared_pattern prepare(const struct ht_frame_pattern *source)
{
	struct prepared_pattern pattern = { .source = source };
	if (source->test == HT_TEST_FUNCTION)
		ht_symbol_pattern_init(&pattern.symbol, source->text);
	else if (source->text)
		pattern.path_glob = ht_glob_from_wildcards(source->text);
	pattern.is_catch_all = source->text && !strcmp(source->text, "*") && !source->line;
	pattern.allocators = allocators_matching(&pattern);
	return pattern;
}

struct ht_stack_matcher *ht_stack_matcher_create(const struct ht_stack_rules *rules,
						 const struct ht_stack_table *table,
						 const struct ht_ip_aliases *aliases)
{
	struct ht_stack_matcher *matcher = ht_new(struct ht_stack_matcher, 1);
	matcher->table = table;
	matcher->aliases = aliases;
	matcher->first_aliases = ht_new(uint32_t, table->ips.count);
	matcher->verdicts = ht_new(uint8_t *, table->frames.count);
	ht_extend(&matcher->spellings, table->strings.entries.count + 1);
	ht_extend(&matcher->real_paths, table->strings.entries.count + 1);
	ht_for_each (pattern, &rules->patterns)
		ht_push(&matcher->patterns, prepare(pattern));
	for (size_t i = 0; i < HT_COUNT(allocators); i++)
		matcher->allocator_names[i] = ht_name_demangle(allocators[i]);
	for (size_t i = aliases->count; i-- > 0;)
		matcher->first_aliases[aliases->items[i].ip] = (uint32_t)i + 1;
	return matcher;
}

void ht_stack_matcher_destroy(struct ht_stack_matcher *matcher)
{
	ht_for_each (pattern, &matcher->patterns) {
		ht_symbol_pattern_deinit(&pattern->symbol);
		free(pattern->path_glob);
	}
	ht_for_each (spellings, &matcher->spellings) {
		if (*spellings)
			ht_symbol_spellings_deinit(*spellings);
		free(*spellings);
	}
	ht_for_each (path, &matcher->real_paths)
		free(*path);
	for (size_t i = 0; i < matcher->table->frames.count; i++)
		free(matcher->verdicts[i]);
	for (size_t i = 0; i < HT_COUNT(allocators); i++)
		free(matcher->allocator_names[i]);
	free(matcher->patterns.items);
	free(matcher->first_aliases);
	free(matcher->spellings.items);
	free(matcher->real_paths.items);
	free(matcher->verdicts);
	free(matcher->frames.items);
	free(matcher->positions.items);
	free(matcher->next_positions.items);
	free(matcher);
}

static const char *text_of(const struct ht_stack_matcher *matcher, uint32_t string)
{
	return ht_string(&matcher->table->strings, string);
}

/* A string, or 0 after the address's last alias. */
static uint32_t alias_of(const struct ht_stack_matcher *matcher, uint32_t ip, size_t number)
{
	size_t at = matcher->first_aliases[ip] + number;
	return matcher->first_aliases[ip] && at <= matcher->aliases->count &&
			       matcher->aliases->items[at - 1].ip == ip
		       ? matcher->aliases->items[at - 1].name
		       : 0;
}

/* Valgrind shows some allocation functions as the one that they call. */
static bool is_shown_as(const char *name, const char *shown)
{
	return !strcmp(name, shown) ||
	       (!strcmp(shown, "memalign") && (strstr(name, "align") || strstr(name, "valloc"))) ||
	       (!strcmp(shown, "realloc") && !strcmp(name, "reallocarray")) ||
	       (!strcmp(shown, "malloc") && ht_starts_with(name, "realloc"));
}

static uint32_t allocators_named(const struct ht_stack_matcher *matcher, const char *name)
{
	uint32_t bits = 0;
	for (size_t i = 0; i < HT_COUNT(allocators); i++) {
		const char *demangled = matcher->allocator_names[i];
		bool is_one =
			demangled ? !strcmp(name, demangled) : is_shown_as(name, allocators[i]);
		bits |= (uint32_t)is_one << i;
	}
	return bits;
}

static bool is_allocator(const struct ht_stack_matcher *matcher, const char *name)
{
	for (size_t i = 0; i < HT_COUNT(allocators); i++)
		if (!strcmp(name, matcher->allocator_names[i] ? matcher->allocator_names[i]
							      : allocators[i]))
			return true;
	return false;
}

void ht_stack_matcher_load(struct ht_stack_matcher *matcher, uint32_t trace)
{
	ht_rule_frames_read(&matcher->frames, matcher->table, trace);
	uint32_t ip = matcher->frames.count ? matcher->frames.items[0].ip : 0;
	matcher->callees = 0;
	for (uint32_t alias, i = 0; (alias = alias_of(matcher, ip, i)); i++)
		if (is_allocator(matcher, text_of(matcher, alias)))
			matcher->callees |= allocators_named(matcher, text_of(matcher, alias));
	if (matcher->callees)
		return;
	/* The recording does not tell which one it was. */
	for (size_t i = 0; i < HT_COUNT(allocators); i++)
		if ((matcher->allocator_names[i] != NULL) == matcher->frames.calls_new)
			matcher->callees |= 1u << i;
}

static bool name_matches(struct ht_stack_matcher *matcher, const struct prepared_pattern *pattern,
			 uint32_t name, bool is_inlined)
{
	struct ht_symbol_spellings **spellings = &matcher->spellings.items[name];
	if (!*spellings) {
		*spellings = ht_new(struct ht_symbol_spellings, 1);
		ht_symbol_spellings_init(*spellings, text_of(matcher, name));
	}
	return ht_symbol_matches(&pattern->symbol, *spellings, is_inlined);
}

static bool function_matches(struct ht_stack_matcher *matcher,
			     const struct prepared_pattern *pattern,
			     const struct ht_rule_frame *frame)
{
	uint32_t function = matcher->table->frames.items[frame->frame].function;
	const char *name = text_of(matcher, function), *wanted = pattern->source->text;
	if (!strcmp(wanted, name))
		return true;
	if (!*name || ht_name_is_offset(name))
		return !strcmp(wanted, NO_NAME);
	if (!strcmp(wanted, NO_INLINED_NAME))
		return frame->is_inlined;
	if (!strcmp(wanted, BELOW_MAIN))
		return ht_starts_with(name, "__libc_start_") || !strcmp(name, "_start");
	if (name_matches(matcher, pattern, function, frame->is_inlined))
		return true;
	for (uint32_t alias, i = 0; !frame->is_inlined && (alias = alias_of(matcher, frame->ip, i));
	     i++)
		if (!is_allocator(matcher, text_of(matcher, alias)) &&
		    name_matches(matcher, pattern, alias, false))
			return true;
	return false;
}

/* A recording has the path that the loader was given, and Valgrind the one without links. */
static bool object_matches(struct ht_stack_matcher *matcher, const char *glob, uint32_t module)
{
	const char *path = text_of(matcher, module);
	char **real = &matcher->real_paths.items[module];
	if (!*real && (*path != '/' || !(*real = realpath(path, NULL))))
		*real = ht_copy_string(*path ? path : NO_NAME);
	return !fnmatch(glob, path, 0) || !fnmatch(glob, *real, 0);
}

static bool try_frame(struct ht_stack_matcher *matcher, const struct prepared_pattern *pattern,
		      const struct ht_rule_frame *frame)
{
	if (pattern->is_catch_all)
		return true;
	if (pattern->source->test == HT_TEST_FUNCTION)
		return function_matches(matcher, pattern, frame);
	if (pattern->source->test == HT_TEST_OBJECT)
		return object_matches(matcher, pattern->path_glob,
				      matcher->table->ips.items[frame->ip].module);
	const struct ht_frame *place = &matcher->table->frames.items[frame->frame];
	const char *file = text_of(matcher, place->file);
	return *file && (!pattern->source->line || pattern->source->line == place->line) &&
	       (!fnmatch(pattern->path_glob, ht_base_name(file), 0) ||
		!fnmatch(pattern->path_glob, file, 0));
}

static bool frame_matches(struct ht_stack_matcher *matcher, uint32_t pattern,
			  const struct ht_rule_frame *frame)
{
	uint8_t **verdicts = &matcher->verdicts[frame->frame];
	if (!*verdicts)
		*verdicts = ht_new(uint8_t, matcher->patterns.count);
	if ((*verdicts)[pattern] == UNTRIED)
		(*verdicts)[pattern] = try_frame(matcher, &matcher->patterns.items[pattern], frame)
					       ? MATCHES
					       : DIFFERS;
	return (*verdicts)[pattern] == MATCHES;
}

static void add_position(struct ht_stack_matcher *matcher, uint32_t position)
{
	if (!matcher->next_positions.count || *ht_last(&matcher->next_positions) < position)
		ht_push(&matcher->next_positions, position);
}

/* Position 0 is before the allocation function, and position N + 1 is before frame N. */
static void advance(struct ht_stack_matcher *matcher, uint32_t index)
{
	const struct prepared_pattern *pattern = &matcher->patterns.items[index];
	const struct ht_rule_frame *frames = matcher->frames.items;
	uint32_t end = (uint32_t)matcher->frames.count + 1;
	if (pattern->source->test == HT_TEST_ANY_FRAMES) {
		for (uint32_t at = matcher->positions.items[0]; at <= end; at++)
			add_position(matcher, at);
		return;
	}
	uint32_t tried = 0;
	ht_for_each (position, &matcher->positions) {
		if (!*position && (pattern->allocators & matcher->callees))
			add_position(matcher, 1);
		for (uint32_t at = *position; at > tried && at < end; at++) {
			tried = at;
			if (frame_matches(matcher, index, &frames[at - 1]))
				add_position(matcher, at + 1);
			if (!frames[at - 1].is_optional)
				break;
		}
		/* Valgrind may unwind past the outermost frame, and calls what it finds `obj:*`. */
		if (*position == end && pattern->is_catch_all &&
		    pattern->source->test == HT_TEST_OBJECT)
			add_position(matcher, end);
	}
}

static bool names_allocator(const struct ht_stack_matcher *matcher, uint32_t index)
{
	const struct prepared_pattern *pattern = &matcher->patterns.items[index];
	return pattern->allocators && pattern->source->test == HT_TEST_FUNCTION &&
	       !strpbrk(pattern->source->text, "*?");
}

bool ht_stack_matcher_try(struct ht_stack_matcher *matcher, const struct ht_stack_rule *rule)
{
	/* In Valgrind one allocation function may call another, as realloc(NULL) calls malloc. */
	size_t first = 0;
	while (first + 1 < rule->frames.count &&
	       names_allocator(matcher, rule->frames.items[first]) &&
	       names_allocator(matcher, rule->frames.items[first + 1]))
		first++;
	matcher->positions.count = 0;
	ht_push(&matcher->positions, 0);
	for (size_t i = first; i < rule->frames.count && matcher->positions.count; i++) {
		matcher->next_positions.count = 0;
		advance(matcher, rule->frames.items[i]);
		matcher->positions.count = 0;
		ht_for_each (position, &matcher->next_positions)
			ht_push(&matcher->positions, *position);
	}
	return matcher->positions.count != 0;
}
