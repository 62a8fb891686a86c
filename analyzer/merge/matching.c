#include "analyzer/merge/matching.h"

#include <sys/param.h>

#include "analyzer/merge/alignment.h"
#include "analyzer/merge/stable_names.h"
#include "analyzer/profile/names.h"

#define NO_LINE UINT32_MAX

/* A module's traits are its functions, and these. */
enum {
	TRAIT_FILE_NAME = 1,
	TRAIT_BUILD,
	TRAIT_PROGRAM
};

struct matched_build {
	struct ht_profile *profile;
	uint32_t *shared;	/* For each of its strings, the number in the shared strings. */
	uint32_t *stable_names; /* For each of its frames; 0 if it has no symbol. */
	uint32_t *frame_lines;	/* For each of its frames, an index into the lines, or NO_LINE. */
};

struct build_matcher {
	struct matched_build builds[HT_SIDE_COUNT];
	struct ht_interner strings;  /* Shared by both builds. */
	struct ht_index_map modules; /* This and the next map a base path to a later one. */
	struct ht_index_map files;
	struct ht_index_map offset_modules; /* The later modules whose offsets must be aligned. */
	struct ht_index_map same_modules;   /* Those whose build id has not changed. */
	struct ht_interner line_keys;	    /* Key N is of line N - 1. */
	HT_ARRAY(struct ht_code_line) lines;
	HT_ARRAY(uint32_t)
	line_names; /* For each line: its function's name as it is to be shown. */
	struct ht_text scratch;
};

static uint32_t end_of_frames(const struct ht_ip *ip)
{
	return ip->first_frame + ip->frame_count;
}

static const char *shared_text(const struct build_matcher *matcher, uint32_t string)
{
	return ht_string(&matcher->strings, string);
}

static uint32_t share_scratch(struct build_matcher *matcher)
{
	uint32_t string = ht_intern_string(&matcher->strings, ht_text_string(&matcher->scratch));
	matcher->scratch.length = 0;
	return string;
}

/* The crate X of a Rust function X::main, or an empty one. */
static struct ht_slice main_crate(struct build_matcher *matcher, const struct ht_profile *profile)
{
	ht_for_each (frame, &profile->table.frames) {
		const char *name = ht_profile_string(profile, frame->function);
		if (!strstr(name, "main"))
			continue;
		ht_append_stable_name(&matcher->scratch, name, (struct ht_crate_renaming){ 0 });
		name = shared_text(matcher, share_scratch(matcher));
		/* With several threads, only a closure of main may be in any stack. */
		const char *rest = strchr(name, ':');
		if (rest && (!strcmp(rest, "::main") || ht_starts_with(rest, "::main::{closure}")))
			return (struct ht_slice){ name, (size_t)(rest - name) };
	}
	return ht_slice_of("");
}

static void read_names(struct build_matcher *matcher, struct matched_build *build,
		       struct ht_crate_renaming renaming)
{
	const struct ht_stack_table *table = &build->profile->table;
	size_t count = table->strings.entries.count + 1;
	build->shared = ht_new(uint32_t, count);
	for (size_t i = 0; i <= table->strings.entries.count; i++)
		build->shared[i] = ht_intern_string(&matcher->strings,
						    ht_string(&table->strings, (uint32_t)i));
	HT_AUTO_FREE uint32_t *stable = ht_new(uint32_t, count);
	build->stable_names = ht_new(uint32_t, table->frames.count);
	for (size_t i = 0; i < table->frames.count; i++) {
		uint32_t function = table->frames.items[i].function;
		const char *name = ht_string(&table->strings, function);
		if (function && !stable[function] && !ht_name_is_offset(name)) {
			ht_append_stable_name(&matcher->scratch, name, renaming);
			stable[function] = share_scratch(matcher);
		}
		build->stable_names[i] = stable[function];
	}
}

static uint32_t build_of(const struct matched_build *build, const char *module)
{
	const struct ht_stack_table *table = &build->profile->table;
	uint32_t name = ht_interner_find(&table->strings, ht_slice_of(ht_base_name(module)));
	return name ? ht_index_map_get(&table->builds, name) : 0;
}

static void add_module_traits(struct build_matcher *matcher, enum ht_diff_side side,
			      uint32_t module, struct ht_path_traits *traits)
{
	const char *path = shared_text(matcher, module), *name = ht_base_name(path);
	const char *suffix = strstr(name, ".so");
	uint32_t stem =
		ht_intern(&matcher->strings, name, suffix ? (size_t)(suffix - name) : strlen(name));
	uint32_t build = build_of(&matcher->builds[side], path);
	ht_push(traits,
		(struct ht_path_trait){ ht_pair(TRAIT_FILE_NAME, stem), module, side, true });
	if (ht_is_build_id(build))
		ht_push(traits,
			(struct ht_path_trait){ ht_pair(TRAIT_BUILD, build), module, side, true });
	/* The programs of a run with children are told apart by their functions. */
	if (!suffix && matcher->builds[side].profile->processes.count == 1)
		ht_push(traits,
			(struct ht_path_trait){ ht_pair(TRAIT_PROGRAM, 0), module, side, true });
}

static void pair_modules_and_files(struct build_matcher *matcher)
{
	struct ht_path_traits modules = { 0 }, files = { 0 };
	for (enum ht_diff_side side = 0; side < HT_SIDE_COUNT; side++) {
		const struct matched_build *build = &matcher->builds[side];
		const struct ht_stack_table *table = &build->profile->table;
		struct ht_index_map seen = { 0 };
		ht_for_each (ip, &table->ips) {
			uint32_t module = build->shared[ip->module];
			if (module && !ht_index_map_get(&seen, module)) {
				ht_map_put(&seen, module, 1);
				add_module_traits(matcher, side, module, &modules);
			}
			for (uint32_t i = ip->first_frame; i < end_of_frames(ip); i++) {
				const struct ht_frame *frame = &table->frames.items[i];
				struct ht_path_trait trait = { build->stable_names[i], module, side,
							       false };
				if (trait.trait && trait.path)
					ht_push(&modules, trait);
				trait.path = frame->is_inferred ? 0 : build->shared[frame->file];
				if (trait.trait && trait.path)
					ht_push(&files, trait);
			}
		}
		ht_index_map_deinit(&seen);
	}
	matcher->modules = ht_pair_paths(&matcher->strings, &modules);
	matcher->files = ht_pair_paths(&matcher->strings, &files);
}

static uint32_t later_path(const struct ht_index_map *partners, enum ht_diff_side side,
			   uint32_t path)
{
	uint32_t partner = side == HT_BASE ? ht_index_map_get(partners, path) : 0;
	return partner ? partner : path;
}

/* Stripped Rust is left out, since folding compares its functions by their inferred files. */
static void compare_builds(struct build_matcher *matcher)
{
	struct ht_stack_table *base = &matcher->builds[HT_BASE].profile->table;
	for (size_t i = 0; i < matcher->modules.capacity; i++) {
		const struct ht_index_slot *pair = &matcher->modules.slots[i];
		const char *path = shared_text(matcher, pair->index);
		uint32_t was = pair->index ? build_of(&matcher->builds[HT_BASE],
						      shared_text(matcher, (uint32_t)pair->key))
					   : 0;
		uint32_t is = build_of(&matcher->builds[HT_LATER], path);
		if (!was || !is)
			continue;
		if (was != is)
			ht_map_put(&matcher->offset_modules, pair->index, 1);
		else if (ht_is_build_id(is))
			ht_map_put(&matcher->same_modules, pair->index, 1);
		ht_map_put(&base->builds, ht_intern_string(&base->strings, ht_base_name(path)),
			   was);
	}
	for (enum ht_diff_side side = 0; side < HT_SIDE_COUNT; side++) {
		const struct matched_build *build = &matcher->builds[side];
		ht_for_each (ip, &build->profile->table.ips)
			if (ht_ip_frames(&build->profile->table, ip)->is_inferred)
				ht_index_map_remove(&matcher->offset_modules,
						    later_path(&matcher->modules, side,
							       build->shared[ip->module]));
	}
}

/* Returns the index plus 1 of the line of that side at the same place, or 0 if there is none. */
static uint32_t find_line(struct build_matcher *matcher, const struct ht_code_line *line,
			  enum ht_diff_side side, bool adds)
{
	uint64_t key[] = { ht_pair(side, line->module), ht_pair(line->file, line->function),
			   (uint64_t)line->position };
	return adds ? ht_intern(&matcher->line_keys, key, sizeof(key))
		    : ht_interner_find(&matcher->line_keys,
				       (struct ht_slice){ (const char *)key, sizeof(key) });
}

static uint32_t line_of_frame(struct build_matcher *matcher, enum ht_diff_side side,
			      const struct ht_ip *ip, uint32_t index)
{
	const struct matched_build *build = &matcher->builds[side];
	const struct ht_frame *frame = &build->profile->table.frames.items[index];
	uint32_t name = build->shared[frame->function];
	struct ht_code_line line = {
		.side = side,
		.module = later_path(&matcher->modules, side, build->shared[ip->module]),
		.file = frame->is_inferred
				? 0
				: later_path(&matcher->files, side, build->shared[frame->file]),
		.function = build->stable_names[index],
		.position = frame->line,
		.activity.least_size = INT64_MAX,
		.first_callee = UINT32_MAX,
	};
	const char *text = shared_text(matcher, name);
	if (!line.function &&
	    (!ht_name_is_offset(text) || !ht_index_map_get(&matcher->offset_modules, line.module)))
		return NO_LINE;
	if (!line.function)
		line.position =
			(int64_t)(strtoull(strrchr(text, '+') + 1, NULL, 16) & (UINT64_MAX >> 4));

	uint32_t found = find_line(matcher, &line, side, true) - 1;
	if (found == matcher->lines.count) {
		ht_push(&matcher->lines, line);
		ht_push(&matcher->line_names, name);
	} else if (matcher->line_names.items[found] != name && line.function) {
		/* Such as two closures on one line, whose numbers may have changed places. */
		matcher->line_names.items[found] = line.function;
	}
	return found;
}

static void add_activity(struct ht_line_activity *sum, struct ht_line_activity part)
{
	sum->calls += part.calls;
	sum->bytes += part.bytes;
	sum->least_size = MIN(sum->least_size, part.least_size);
}

/* Notes that something was allocated through the ip, by a call of `callee`. */
static void add_call(struct build_matcher *matcher, const struct matched_build *build,
		     uint32_t trace, uint32_t callee, struct ht_line_activity activity)
{
	const struct ht_stack_table *table = &build->profile->table;
	const struct ht_ip *ip = &table->ips.items[table->traces.items[trace].ip];
	for (uint32_t i = ip->first_frame; i < end_of_frames(ip); i++) {
		if (build->frame_lines[i] != NO_LINE) {
			struct ht_code_line *line = &matcher->lines.items[build->frame_lines[i]];
			add_activity(&line->activity, activity);
			line->first_callee = MIN(line->first_callee, callee);
			line->last_callee = MAX(line->last_callee, callee);
		}
		callee = build->stable_names[i];
	}
}

static void describe_lines(struct build_matcher *matcher, enum ht_diff_side side)
{
	struct matched_build *build = &matcher->builds[side];
	const struct ht_profile *profile = build->profile;
	const struct ht_stack_table *table = &profile->table;
	build->frame_lines = ht_new(uint32_t, table->frames.count);
	ht_for_each (ip, &table->ips)
		for (uint32_t i = ip->first_frame; i < end_of_frames(ip); i++)
			build->frame_lines[i] = line_of_frame(matcher, side, ip, i);

	HT_AUTO_FREE struct ht_line_activity *through =
		ht_new(struct ht_line_activity, table->traces.count);
	for (size_t i = 0; i < table->traces.count; i++)
		through[i].least_size = INT64_MAX;
	ht_for_each (size, &profile->sizes) {
		uint32_t trace = profile->stacks.items[size->stack].trace;
		struct ht_line_activity own = { (uint64_t)size->calls,
						(uint64_t)size->calls * (uint64_t)size->size,
						size->size };
		add_activity(&through[trace], own);
		add_call(matcher, build, trace, 0, own);
	}
	for (size_t i = table->traces.count; i-- > 1;) {
		const struct ht_trace *trace = &table->traces.items[i];
		const struct ht_ip *ip = &table->ips.items[trace->ip];
		add_activity(&through[trace->parent], through[i]);
		add_call(matcher, build, trace->parent, build->stable_names[end_of_frames(ip) - 1],
			 through[i]);
	}
}

/* In one and the same build, a line that only one run has reached has no partner. */
static void align(struct build_matcher *matcher)
{
	HT_ARRAY(struct ht_code_line) moved = { 0 };
	HT_ARRAY(uint32_t) indices = { 0 };
	struct ht_code_line *lines = matcher->lines.items;
	for (uint32_t i = 0; i < matcher->lines.count; i++) {
		if (ht_index_map_get(&matcher->same_modules, lines[i].module)) {
			lines[i].partner = find_line(matcher, &lines[i], HT_LATER, false);
		} else {
			ht_push(&moved, lines[i]);
			ht_push(&indices, i);
		}
	}
	ht_align_lines(moved.items, moved.count);
	for (size_t i = 0; i < moved.count; i++)
		if (moved.items[i].partner)
			lines[indices.items[i]].partner =
				indices.items[moved.items[i].partner - 1] + 1;
	free(moved.items);
	free(indices.items);
}

static uint32_t own_string(const struct build_matcher *matcher, enum ht_diff_side side,
			   uint32_t shared)
{
	return ht_intern_string(&matcher->builds[side].profile->table.strings,
				shared_text(matcher, shared));
}

/* `prefix`, the module's name, and the offset that `name` ends in. */
static uint32_t offset_name(struct build_matcher *matcher, const char *prefix, uint32_t module,
			    const char *name)
{
	ht_text_printf(&matcher->scratch, "%s%s%s", prefix,
		       ht_base_name(shared_text(matcher, module)), strrchr(name, '+'));
	return own_string(matcher, HT_BASE, share_scratch(matcher));
}

static void rename_frame(struct build_matcher *matcher, enum ht_diff_side side, uint32_t index,
			 struct ht_frame *frame)
{
	const struct ht_code_line *line = &matcher->lines.items[index];
	bool is_gone = side == HT_BASE && !line->partner;
	index = side == HT_BASE && !is_gone ? line->partner - 1 : index;
	frame->function = own_string(matcher, side, matcher->line_names.items[index]);
	if (!frame->is_inferred)
		frame->file = own_string(matcher, side, line->file);
	/* Code that is gone must not be taken for other code that now has its place. */
	bool is_displaced = is_gone && find_line(matcher, line, HT_LATER, false);
	if (line->function)
		frame->line = is_displaced
				      ? 0
				      : (uint32_t)matcher->lines.items[index].position & INT32_MAX;
	else if (is_gone)
		frame->function =
			offset_name(matcher, "old ", line->module,
				    shared_text(matcher, matcher->line_names.items[index]));
}

static void rename_frames(struct build_matcher *matcher, enum ht_diff_side side)
{
	const struct matched_build *build = &matcher->builds[side];
	struct ht_stack_table *table = &build->profile->table;
	ht_for_each (ip, &table->ips) {
		uint32_t module = later_path(&matcher->modules, side, build->shared[ip->module]);
		bool has_moved = module != build->shared[ip->module];
		ip->module = has_moved ? own_string(matcher, side, module) : ip->module;
		for (uint32_t i = ip->first_frame; i < end_of_frames(ip); i++) {
			struct ht_frame *frame = &table->frames.items[i];
			const char *name = ht_string(&table->strings, frame->function);
			if (build->frame_lines[i] < matcher->lines.count)
				rename_frame(matcher, side, build->frame_lines[i], frame);
			else if (has_moved && ht_name_is_offset(name))
				frame->function = offset_name(matcher, "", module, name);
		}
	}
}

static void note_guesses(const struct build_matcher *matcher, struct ht_messages *notes)
{
	ht_for_each (line, &matcher->lines) {
		if (line->function || line->side != HT_BASE ||
		    (line->partner &&
		     matcher->lines.items[line->partner - 1].position == line->position))
			continue;
		ht_messages_add(notes,
				"%s has been rebuilt, and its functions without symbols were "
				"paired by what they allocate, which may be wrong; record builds "
				"with symbols to be sure",
				ht_base_name(shared_text(matcher, line->module)));
		return;
	}
}

void ht_match_builds(struct ht_profile *later, struct ht_profile *base, struct ht_messages *notes)
{
	struct build_matcher matcher = {
		.builds = { [HT_LATER].profile = later, [HT_BASE].profile = base }
	};
	struct ht_crate_renaming renaming = { main_crate(&matcher, base),
					      main_crate(&matcher, later) },
				 none = { 0 };
	bool is_one_program = later->processes.count == 1 && base->processes.count == 1;
	read_names(&matcher, &matcher.builds[HT_LATER], none);
	read_names(&matcher, &matcher.builds[HT_BASE],
		   is_one_program && renaming.to.length ? renaming : none);
	pair_modules_and_files(&matcher);
	compare_builds(&matcher);
	for (enum ht_diff_side side = 0; side < HT_SIDE_COUNT; side++)
		describe_lines(&matcher, side);
	align(&matcher);
	note_guesses(&matcher, notes);

	for (enum ht_diff_side side = 0; side < HT_SIDE_COUNT; side++) {
		rename_frames(&matcher, side);
		free(matcher.builds[side].shared);
		free(matcher.builds[side].stable_names);
		free(matcher.builds[side].frame_lines);
	}
	ht_interner_deinit(&matcher.strings);
	ht_interner_deinit(&matcher.line_keys);
	ht_index_map_deinit(&matcher.modules);
	ht_index_map_deinit(&matcher.files);
	ht_index_map_deinit(&matcher.offset_modules);
	ht_index_map_deinit(&matcher.same_modules);
	free(matcher.lines.items);
	free(matcher.line_names.items);
	ht_text_deinit(&matcher.scratch);
}
