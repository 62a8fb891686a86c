#include "preload/writer/notes.h"

#include "preload/writer/base/clock.h"

static void write_mark(struct ht_output *output, const struct ht_mark_note *note, size_t size)
{
	uint64_t now_ns = ht_now_ns();
	size_t name_offset = offsetof(struct ht_mark_note, name);
	ht_print_tick(output, note->time_ns < now_ns ? note->time_ns : now_ns, 0);
	ht_print_record(output, HT_RECORD_MARK,
			.mark = { note->name, size > name_offset ? size - name_offset : 0 });
}

void ht_handle_note(struct ht_memory_tracker *memory, struct ht_output *output,
		    const struct ht_note_header *header, struct ht_call_origin origin)
{
	const void *payload = header + 1;
	switch ((enum ht_note_kind)header->kind) {
	case HT_NOTE_SPAWN:
		ht_threads_note_spawn(&memory->threads, payload, origin.thread, origin.trace);
		break;
	case HT_NOTE_THREAD_START:
		ht_threads_start(&memory->threads, payload);
		break;
	case HT_NOTE_THREAD_NESTED: /* It only tells the dispatcher whose ring this is. */
	case HT_NOTE_ZOOM:	    /* It is for another recording. */
		break;
	case HT_NOTE_THREAD_NAME:
		ht_threads_rename(&memory->threads, payload);
		break;
	case HT_NOTE_THREAD_STACK:
		ht_memory_note_stack(memory, payload);
		break;
	case HT_NOTE_THREAD_END:
		ht_threads_end(&memory->threads, payload);
		break;
	case HT_NOTE_PAGES:
		ht_memory_note_pages(memory, payload, origin);
		break;
	case HT_NOTE_ALLOCATOR:
		ht_print_record(output, HT_RECORD_ALLOCATOR,
				.allocator = { payload, header->size });
		break;
	case HT_NOTE_MARK:
		write_mark(output, payload, header->size);
		break;
	case HT_NOTE_WARNING:
		ht_print_record(output, HT_RECORD_WARNING, .warning = { payload, header->size });
		break;
	}
}
