/* The header's records and the `#word` extensions of heaptrace-format(5). */
#include <sys/param.h>

#include "analyzer/replay/replay.h"
#include "common/format/format.h"

enum {
	MAX_PAGE_SIZE = 1 << 30
};

static uint32_t read_text(struct ht_replay *replay, struct ht_cursor *fields)
{
	return ht_intern_printable(&replay->profile->table.strings, ht_cursor_rest(fields));
}

static struct ht_error *read_amount(struct ht_cursor *fields, const char *what, int64_t most,
				    int64_t *ret)
{
	uint64_t amount;
	struct ht_error *error = ht_read_number(fields, what, (uint64_t)most, &amount);
	if (!error)
		*ret = (int64_t)amount;
	return error;
}

static struct ht_error *read_message(struct ht_messages *messages, struct ht_cursor *fields)
{
	struct ht_slice text = ht_cursor_rest(fields);
	ht_messages_add(messages, "%.*s", (int)text.length, text.bytes);
	return NULL;
}

static struct ht_error *on_command(struct ht_replay *replay, struct ht_cursor *fields)
{
	replay->profile->command = read_text(replay, fields);
	return NULL;
}

static struct ht_error *on_system(struct ht_replay *replay, struct ht_cursor *fields)
{
	return read_amount(fields, "a page size", MAX_PAGE_SIZE, &replay->profile->page_size);
}

static struct ht_error *on_suppression(struct ht_replay *replay, struct ht_cursor *fields)
{
	if (!replay->query->no_embedded_suppressions)
		ht_suppressor_add_embedded(&replay->suppressor, fields);
	return NULL;
}

static struct ht_error *on_attached(struct ht_replay *replay, struct ht_cursor *fields)
{
	(void)fields;
	replay->profile->is_attached = true;
	return NULL;
}

static struct ht_error *on_rss(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_profile *profile = replay->profile;
	int64_t pages;
	struct ht_error *error = read_amount(fields, "a count of pages",
					     HT_MAX_AMOUNT / MAX(profile->page_size, 1), &pages);
	if (error || replay->window == HT_WINDOW_CLOSED)
		return error;
	replay->rss_bytes = pages * profile->page_size;
	if (replay->window == HT_WINDOW_BEFORE)
		return NULL;
	profile->totals.peak_rss_bytes = MAX(profile->totals.peak_rss_bytes, replay->rss_bytes);
	if (profile->timeline.points.count)
		ht_last(&profile->timeline.points)->rss_bytes = replay->rss_bytes;
	return NULL;
}

static struct ht_error *on_process(struct ht_replay *replay, struct ht_cursor *fields)
{
	return ht_read_number(fields, "a process id", UINT32_MAX, &replay->profile->pid);
}

static struct ht_error *on_sample(struct ht_replay *replay, struct ht_cursor *fields)
{
	if (replay->kinds.count)
		return ht_error_create("#sample comes after the first `a`; the file is damaged");
	return read_amount(fields, "a sampling interval", HT_MAX_AMOUNT,
			   &replay->profile->sample_bytes);
}

static struct ht_error *on_allocator(struct ht_replay *replay, struct ht_cursor *fields)
{
	return read_message(&replay->profile->allocators, fields);
}

static bool is_bound(const struct ht_time *time, struct ht_slice name, uint64_t *seen)
{
	return name.length && time->mark.length == name.length &&
	       !memcmp(time->mark.bytes, name.bytes, name.length) && ++*seen >= time->occurrence;
}

static struct ht_error *on_mark(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_profile *profile = replay->profile;
	struct ht_slice name = ht_cursor_rest(fields);
	if (replay->window == HT_WINDOW_CLOSED)
		return NULL;
	if (profile->timeline.marks.count < HT_MAX_MARKS)
		ht_push(&profile->timeline.marks,
			(struct ht_mark){
				.ms = replay->ms,
				.heap_bytes = profile->totals.costs.of[HT_COST_LEAKED],
				.name = ht_intern_printable(&profile->table.strings, name) });

	bool is_from = is_bound(&replay->query->from, name, &replay->from_marks_seen);
	bool is_to = is_bound(&replay->query->to, name, &replay->to_marks_seen);
	if (replay->window == HT_WINDOW_BEFORE && is_from) {
		replay->window = HT_WINDOW_OPEN;
		replay->opening_tick = replay->ticks;
		replay->sink.coming_tick(&replay->sink, replay->coming_ms);
	} else if (replay->window == HT_WINDOW_OPEN && is_to) {
		replay->window = HT_WINDOW_CLOSED;
	}
	return NULL;
}

static struct ht_error *read_thread(struct ht_replay *replay, struct ht_cursor *fields,
				    struct ht_thread **ret)
{
	uint64_t number;
	struct ht_error *error = ht_read_number(fields, "a thread", UINT32_MAX, &number);
	if (!error)
		*ret = ht_replay_thread(replay, (uint32_t)number);
	return error;
}

static struct ht_error *on_thread(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_thread *thread;
	uint64_t tid;
	uint64_t creator = 0;
	uint32_t trace = 0;
	struct ht_error *error = read_thread(replay, fields, &thread);
	if (!error)
		error = ht_read_number(fields, "a thread's id", UINT32_MAX, &tid);
	if (!error && !ht_cursor_at_end(fields))
		error = ht_read_number(fields, "a creating thread", UINT32_MAX, &creator);
	if (!error && !ht_cursor_at_end(fields))
		error = ht_read_index(fields, "a stack index", replay->profile->table.traces.count,
				      &trace);
	if (error)
		return error;
	thread->tid = (uint32_t)tid;
	thread->creator = (uint32_t)creator;
	thread->creation_trace = trace;
	return NULL;
}

static struct ht_error *on_thread_name(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_thread *thread;
	struct ht_error *error = read_thread(replay, fields, &thread);
	if (!error)
		thread->name = read_text(replay, fields);
	return error;
}

static struct ht_error *on_thread_end(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_thread *thread;
	struct ht_error *error = read_thread(replay, fields, &thread);
	if (!error && replay->window != HT_WINDOW_CLOSED)
		thread->end_ms = replay->ms;
	return error;
}

static struct ht_error *on_stack(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_thread *thread;
	struct ht_error *error = read_thread(replay, fields, &thread);
	return error ? error
		     : read_amount(fields, "a stack's size", HT_MAX_AMOUNT, &thread->stack_size);
}

static struct ht_error *on_stack_used(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_thread *thread;
	struct ht_error *error = read_thread(replay, fields, &thread);
	if (!error)
		error = read_amount(fields, "a stack's depth", HT_MAX_AMOUNT, &thread->stack_used);
	if (error)
		return error;
	struct ht_slice word = ht_cursor_word(fields);
	thread->stack_bound = HT_BOUND_ABOUT;
	for (enum ht_bound bound = 0; bound < HT_BOUND_COUNT; bound++)
		if (ht_slice_is(word, ht_bound_word(bound)))
			thread->stack_bound = bound;
	return NULL;
}

static struct ht_error *on_warning(struct ht_replay *replay, struct ht_cursor *fields)
{
	return read_message(&replay->profile->warnings, fields);
}

static struct ht_error *on_lost(struct ht_replay *replay, struct ht_cursor *fields)
{
	return read_amount(fields, "a count", HT_MAX_AMOUNT >> 16, &replay->profile->lost_events);
}

static struct ht_error *on_children(struct ht_replay *replay, struct ht_cursor *fields)
{
	uint64_t followed = 0;
	struct ht_error *error =
		read_amount(fields, "a count", UINT32_MAX, &replay->profile->children);
	ht_cursor_hex(fields, &followed);
	replay->profile->children_followed = followed != 0;
	return error;
}

static struct ht_error *on_end(struct ht_replay *replay, struct ht_cursor *fields)
{
	replay->profile->ending =
		ht_intern_printable(&replay->profile->table.strings, ht_cursor_word(fields));
	return NULL;
}

/* Handlers run whatever replay->window is, since names and warnings matter to any window. */
static const struct {
	const char *word;
	struct ht_error *(*handle)(struct ht_replay *replay, struct ht_cursor *fields);
} handlers[] = {
	{ "R", on_rss },
	{ "X", on_command },
	{ "I", on_system },
	{ "S", on_suppression },
	{ "A", on_attached },
	{ "#process", on_process },
	{ "#sample", on_sample },
	{ "#allocator", on_allocator },
	{ "#mark", on_mark },
	{ "#thread", on_thread },
	{ "#thread-name", on_thread_name },
	{ "#thread-end", on_thread_end },
	{ "#stack", on_stack },
	{ "#stack-used", on_stack_used },
	{ "#map", ht_on_map },
	{ "#unmap", ht_on_unmap },
	{ "#pages", ht_on_pages },
	{ "#area", ht_on_area },
	{ "#usage", ht_on_usage },
	{ "#memory", ht_on_memory },
	{ "#unsampled", ht_on_unsampled },
	{ "#warning", on_warning },
	{ "#lost", on_lost },
	{ "#children", on_children },
	{ "#end", on_end },
};

struct ht_error *ht_replay_record(struct ht_sink *sink, struct ht_slice word,
				  struct ht_cursor *fields)
{
	for (size_t i = 0; i < HT_COUNT(handlers); i++)
		if (ht_slice_is(word, handlers[i].word))
			return handlers[i].handle((struct ht_replay *)sink, fields);
	return NULL;
}
