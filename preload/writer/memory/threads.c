#include "preload/writer/memory/threads.h"

#include "common/format/memory_words.h"
#include "common/proc/file.h"
#include "preload/writer/base/failure.h"

enum {
	MAX_NAMES_READ = 4096
};

static struct ht_running_thread *look_up(struct ht_thread_table *threads,
					 const struct ht_index_map *map, uint32_t key)
{
	uint32_t index = ht_index_map_get(map, key);
	return index ? &threads->running.items[index - 1] : NULL;
}

struct ht_running_thread *ht_threads_find(struct ht_thread_table *threads, uint32_t number)
{
	return look_up(threads, &threads->by_number, number);
}

static void index_thread(struct ht_thread_table *threads, const struct ht_running_thread *thread)
{
	uint32_t index = (uint32_t)(thread - threads->running.items) + 1;
	ht_check_memory(ht_index_map_put(&threads->by_number, thread->identity.thread, index) &&
			ht_index_map_put(&threads->by_tid, thread->identity.tid, index));
}

static void forget(struct ht_thread_table *threads, struct ht_running_thread *thread)
{
	ht_index_map_remove(&threads->by_number, thread->identity.thread);
	ht_index_map_remove(&threads->by_tid, thread->identity.tid);
	const struct ht_running_thread *last = &threads->running.items[--threads->running.count];
	if (thread != last) {
		*thread = *last;
		index_thread(threads, thread);
	}
}

static void set_name(struct ht_thread_table *threads, struct ht_running_thread *thread,
		     const char *name)
{
	struct ht_thread_note *identity = &thread->identity;
	if (strncmp(identity->name, name, sizeof(identity->name)) == 0)
		return;
	memcpy(identity->name, name, sizeof(identity->name));
	ht_print_record(threads->output, HT_RECORD_THREAD_NAME,
			.thread_name = { identity->thread,
					 { name, strnlen(name, sizeof(identity->name)) } });
}

void ht_threads_note_spawn(struct ht_thread_table *threads, const struct ht_thread_note *note,
			   uint32_t creator, uint32_t trace)
{
	ht_check_memory(ht_index_map_put(&threads->spawn_creators, note->thread, creator) &&
			ht_index_map_put(&threads->spawn_traces, note->thread, trace));
}

static uint32_t take(struct ht_index_map *map, uint64_t key)
{
	uint32_t value = ht_index_map_get(map, key);
	ht_index_map_remove(map, key);
	return value;
}

void ht_threads_start(struct ht_thread_table *threads, const struct ht_thread_note *note)
{
	uint32_t creator = take(&threads->spawn_creators, note->thread);
	uint32_t trace = take(&threads->spawn_traces, note->thread);
	ht_print_record(threads->output, HT_RECORD_THREAD,
			.thread = { note->thread, note->tid, creator, trace });
	/* The last thread with this tid may have ended without sending a note. */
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

	/* The creator may have renamed the thread just after the note's name was read. */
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

void ht_threads_rename(struct ht_thread_table *threads, const struct ht_thread_note *note)
{
	struct ht_running_thread *thread = look_up(threads, &threads->by_tid, note->tid);
	if (thread)
		set_name(threads, thread, note->name);
	else
		threads->early_names[threads->early_name_count++ % HT_COUNT(threads->early_names)] =
			*note;
}

static void write_used(struct ht_thread_table *threads, struct ht_running_thread *thread,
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
	thread->bound = may_overstate ? (is_last ? HT_BOUND_AT_MOST : HT_BOUND_ABOUT)
				      : (is_last ? HT_BOUND_EXACT : HT_BOUND_AT_LEAST);
	ht_print_record(threads->output, HT_RECORD_STACK_USED,
			.stack_used = { thread->identity.thread, stack->used, thread->bound });
}

void ht_threads_note_stack(struct ht_thread_table *threads, const struct ht_stack_note *note,
			   const struct ht_reading_job *reading)
{
	struct ht_running_thread *thread = ht_threads_find(threads, note->thread);
	if (!thread)
		return;
	struct ht_stack_probe probe = { .low = note->low, .high = note->low + note->size };
	if (note->used == HT_STACK_UNMEASURED)
		ht_reading_probe_stack(reading, &probe);
	else
		probe.used = note->used;
	if (note->used) {
		write_used(threads, thread, &probe, true);
		return;
	}
	thread->stack = *note;
	ht_print_record(threads->output, HT_RECORD_STACK, .stack = { note->thread, note->size });
}

void ht_threads_end(struct ht_thread_table *threads, const struct ht_thread_note *note)
{
	struct ht_running_thread *thread = ht_threads_find(threads, note->thread);
	if (thread)
		set_name(threads, thread, note->name);
	ht_print_record(threads->output, HT_RECORD_THREAD_END, .thread_end = note->thread);
	/* The process's own stack stays, and is measured at the process's end. */
	if (thread && thread->stack.origin != HT_STACK_OF_PROCESS)
		forget(threads, thread);
}

void ht_threads_prepare_reading(const struct ht_thread_table *threads,
				struct ht_reading_job *reading)
{
	reading->stacks.count = 0;
	for (size_t i = 0; i < threads->running.count; i++) {
		const struct ht_stack_note *stack = &threads->running.items[i].stack;
		uint64_t high = stack->origin == HT_STACK_OF_PROCESS ? 0 : stack->low + stack->size;
		struct ht_stack_probe probe = { .low = stack->low,
						.high = high,
						.thread = stack->thread };
		if (stack->origin != HT_STACK_UNKNOWN)
			ht_check_memory(ht_array_push(&reading->stacks, probe));
	}
}

void ht_threads_write_reading(struct ht_thread_table *threads, const struct ht_reading_job *reading,
			      bool is_last)
{
	for (size_t i = 0; i < reading->stacks.count; i++) {
		const struct ht_stack_probe *probe = &reading->stacks.items[i];
		/* If it has ended meanwhile, the stack may have been another's. */
		struct ht_running_thread *thread = ht_threads_find(threads, probe->thread);
		if (thread)
			write_used(threads, thread, probe, is_last);
	}
}

void ht_threads_read_names(struct ht_thread_table *threads, int proc_fd)
{
	for (size_t i = 0; i < threads->running.count && i < MAX_NAMES_READ; i++) {
		struct ht_running_thread *thread = &threads->running.items[i];
		char path[32], name[sizeof(thread->identity.name)] = { 0 };
		snprintf(path, sizeof(path), "task/%u/comm", thread->identity.tid);
		if (ht_proc_read_value(proc_fd, path, name, sizeof(name)))
			set_name(threads, thread, name);
	}
}
