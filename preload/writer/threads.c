#include "preload/writer/threads.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/format/memory_words.h"
#include "preload/writer/failure.h"

enum {
	MAX_NAMES_READ = 4096
};

static struct ht_running_thread *look_up(struct ht_threads *threads, const struct ht_index_map *map,
					 uint32_t key)
{
	uint32_t index = ht_index_map_get(map, key);
	return index ? &threads->running.items[index - 1] : NULL;
}

struct ht_running_thread *ht_threads_find(struct ht_threads *threads, uint32_t number)
{
	return look_up(threads, &threads->by_number, number);
}

static void index_thread(struct ht_threads *threads, const struct ht_running_thread *thread)
{
	uint32_t index = (uint32_t)(thread - threads->running.items) + 1;
	ht_check_memory(ht_index_map_put(&threads->by_number, thread->identity.thread, index) &&
			ht_index_map_put(&threads->by_tid, thread->identity.tid, index));
}

static void forget(struct ht_threads *threads, struct ht_running_thread *thread)
{
	ht_index_map_remove(&threads->by_number, thread->identity.thread);
	ht_index_map_remove(&threads->by_tid, thread->identity.tid);
	const struct ht_running_thread *last = &threads->running.items[--threads->running.count];
	if (thread != last) {
		*thread = *last;
		index_thread(threads, thread);
	}
}

static void set_name(struct ht_threads *threads, struct ht_running_thread *thread, const char *name)
{
	struct ht_thread_note *identity = &thread->identity;
	if (strncmp(identity->name, name, sizeof(identity->name)) == 0)
		return;
	memcpy(identity->name, name, sizeof(identity->name));
	ht_output_text_line(threads->output, name, strnlen(name, sizeof(identity->name)),
			    "#thread-name %x ", identity->thread);
}

void ht_threads_start(struct ht_threads *threads, const struct ht_thread_note *note,
		      uint32_t creator, uint32_t trace)
{
	ht_output_line(threads->output, "#thread %x %x %x %x", note->thread, note->tid, creator,
		       trace);
	/* The id's last holder may have ended without a word. */
	uint32_t stale = ht_index_map_get(&threads->by_tid, note->tid);
	if (stale)
		forget(threads, &threads->running.items[stale - 1]);
	ht_check_memory(ht_array_push(
		&threads->running,
		(struct ht_running_thread){ .identity = { note->thread, note->tid, "" },
					    .creation_trace = trace,
					    .creator = creator }));
	struct ht_running_thread *thread = &threads->running.items[threads->running.count - 1];
	index_thread(threads, thread);

	/* It may have read its name just before its creator changed it. */
	const char *name = note->name;
	size_t kept = HT_COUNT(threads->early_names), count = threads->early_name_count;
	for (size_t i = count > kept ? count - kept : 0; i < count; i++) {
		struct ht_thread_note *early = &threads->early_names[i % kept];
		if (early->tid == note->tid) {
			early->tid = 0;
			name = early->name;
		}
	}
	set_name(threads, thread, name);
}

void ht_threads_rename(struct ht_threads *threads, const struct ht_thread_note *note)
{
	struct ht_running_thread *thread = look_up(threads, &threads->by_tid, note->tid);
	if (thread)
		set_name(threads, thread, note->name);
	else
		threads->early_names[threads->early_name_count++ % HT_COUNT(threads->early_names)] =
			*note;
}

static void write_used(struct ht_threads *threads, struct ht_running_thread *thread,
		       const struct ht_stack_probe *probe, bool is_last)
{
	uint64_t used = probe->used;
	struct ht_stack_note *stack = &thread->stack;
	if (!used || (used <= stack->used && !is_last))
		return;
	if (used > stack->used || thread->is_overstated)
		stack->used = used;
	thread->is_overstated = probe->may_overstate;
	bool may_overstate = probe->may_overstate || stack->origin == HT_STACK_SUPPLIED ||
			     stack->origin == HT_STACK_TOUCHED;
	enum ht_bound bound = may_overstate ? (is_last ? HT_BOUND_AT_MOST : HT_BOUND_ABOUT)
					    : (is_last ? HT_BOUND_EXACT : HT_BOUND_AT_LEAST);
	ht_output_line(threads->output, "#stack-used %x %" PRIx64 " %s", thread->identity.thread,
		       stack->used, ht_bound_word(bound));
}

void ht_threads_note_stack(struct ht_threads *threads, const struct ht_stack_note *note,
			   const struct ht_survey *survey)
{
	struct ht_running_thread *thread = ht_threads_find(threads, note->thread);
	if (!thread)
		return;
	struct ht_stack_probe probe = { .low = note->low, .high = note->low + note->size };
	if (note->used == HT_STACK_UNMEASURED)
		ht_survey_probe_stack(survey, &probe);
	else
		probe.used = note->used;
	if (note->used) {
		write_used(threads, thread, &probe, true);
		return;
	}
	thread->stack = *note;
	ht_output_line(threads->output, "#stack %x %" PRIx64, note->thread, note->size);
}

void ht_threads_end(struct ht_threads *threads, const struct ht_thread_note *note)
{
	struct ht_running_thread *thread = ht_threads_find(threads, note->thread);
	if (thread)
		set_name(threads, thread, note->name);
	ht_output_line(threads->output, "#thread-end %x", note->thread);
	/* The process's own stack stays, and is measured at the process's end. */
	if (thread && thread->stack.origin != HT_STACK_OF_PROCESS)
		forget(threads, thread);
}

void ht_threads_prepare_survey(const struct ht_threads *threads, struct ht_survey *survey)
{
	survey->stacks.count = 0;
	for (size_t i = 0; i < threads->running.count; i++) {
		const struct ht_stack_note *stack = &threads->running.items[i].stack;
		uint64_t high = stack->origin == HT_STACK_OF_PROCESS ? 0 : stack->low + stack->size;
		struct ht_stack_probe probe = { .low = stack->low,
						.high = high,
						.thread = stack->thread };
		if (stack->origin != HT_STACK_UNKNOWN)
			ht_check_memory(ht_array_push(&survey->stacks, probe));
	}
}

void ht_threads_write_survey(struct ht_threads *threads, const struct ht_survey *survey,
			     bool is_last)
{
	for (size_t i = 0; i < survey->stacks.count; i++) {
		const struct ht_stack_probe *probe = &survey->stacks.items[i];
		/* If it has ended meanwhile, the stack may have been another's. */
		struct ht_running_thread *thread = ht_threads_find(threads, probe->thread);
		if (thread)
			write_used(threads, thread, probe, is_last);
	}
}

void ht_threads_read_names(struct ht_threads *threads, int proc_fd)
{
	for (size_t i = 0; i < threads->running.count && i < MAX_NAMES_READ; i++) {
		struct ht_running_thread *thread = &threads->running.items[i];
		char path[32], name[sizeof(thread->identity.name)] = { 0 };
		snprintf(path, sizeof(path), "task/%u/comm", thread->identity.tid);
		HT_AUTO_CLOSE int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
		ssize_t size = fd < 0 ? 0 : read(fd, name, sizeof(name));
		if (size <= 0)
			continue;
		name[size - 1] = '\0';
		set_name(threads, thread, name);
	}
}
