#include "analyzer/report/export/backtrace.h"

#include "analyzer/profile/names.h"

static bool is_hidden(const char *function)
{
	return !strcmp(function, "operator new(unsigned long)") ||
	       !strcmp(function, "operator new[](unsigned long)") ||
	       !strcmp(function, "operator new(unsigned int)") ||
	       !strcmp(function, "operator new[](unsigned int)");
}

static bool is_last_shown(const char *function)
{
	return !strcmp(function, "main") || !strcmp(function, "__libc_start_main") ||
	       !strcmp(function, "__static_initialization_and_destruction_0");
}

static void add_frames(struct ht_backtrace *backtrace, uint32_t trace, const struct ht_ip *ip)
{
	struct ht_folding *folding = backtrace->folding;
	const struct ht_step *step = ht_folding_step(folding, trace);
	const struct ht_frame *frames = ht_ip_frames(&folding->profile->table, ip);
	for (uint32_t i = 0; i < ip->frame_count; i++) {
		/* A step lacks the start-up frames, which are its outermost. */
		uint32_t span =
			i < step->count
				? folding->step_spans.items[step->first + step->count - 1 - i]
				: ht_folding_collapse(folding,
						      folding->frame_spans[ip->first_frame + i],
						      false);
		struct ht_backtrace_frame *last =
			backtrace->frames.count ? ht_last(&backtrace->frames) : NULL;
		if (!ht_is_collapsed(folding, span))
			ht_push(&backtrace->frames,
				(struct ht_backtrace_frame){ .ip = ip, .frame = &frames[i] });
		else if (last && last->collapsed)
			last->collapsed = ht_folding_join(folding, last->collapsed, span);
		else
			ht_push(&backtrace->frames,
				(struct ht_backtrace_frame){ .collapsed = span });
	}
}

void ht_backtrace_read(struct ht_backtrace *backtrace, uint32_t trace, size_t most)
{
	const struct ht_stack_table *table = &backtrace->folding->profile->table;
	backtrace->frames.count = 0;
	for (; trace && backtrace->frames.count <= most;
	     trace = ht_folding_caller(backtrace->folding, trace)) {
		const struct ht_ip *ip = &table->ips.items[table->traces.items[trace].ip];
		const char *function =
			ht_string(&table->strings, ht_ip_frames(table, ip)->function);
		if (!is_hidden(function))
			add_frames(backtrace, trace, ip);
		if (is_last_shown(function))
			break;
	}
	struct ht_backtrace_frame *frames = backtrace->frames.items;
	if (backtrace->frames.count > 1 && frames[0].collapsed)
		memmove(frames, frames + 1, --backtrace->frames.count * sizeof(*frames));
}

const char *ht_backtrace_name(struct ht_backtrace *backtrace,
			      const struct ht_backtrace_frame *frame)
{
	struct ht_string_pool *strings = backtrace->folding->strings;
	if (frame->collapsed)
		return ht_span_at(backtrace->folding, frame->collapsed)->name;
	uint32_t stored = frame->frame->function;
	uint32_t shown = ht_index_map_get(&backtrace->names, stored);
	if (shown || !stored)
		return ht_pool_string(strings, shown);

	HT_AUTO_FREE char *demangled = ht_name_demangle(ht_pool_string(strings, stored));
	const char *name = demangled ? demangled : ht_pool_string(strings, stored);
	struct ht_text shortened = { 0 };
	if (!backtrace->folding->rules->naming.full_names)
		ht_name_empty_generics(name, &shortened);
	shown = ht_pool_add(strings,
			    ht_slice_of(shortened.length ? ht_text_string(&shortened) : name));
	ht_text_deinit(&shortened);
	ht_map_put(&backtrace->names, stored, shown ? shown : stored);
	return ht_pool_string(strings, shown);
}

void ht_backtrace_deinit(struct ht_backtrace *backtrace)
{
	free(backtrace->frames.items);
	ht_index_map_deinit(&backtrace->names);
}
