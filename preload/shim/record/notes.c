#include "preload/shim/record/notes.h"

#include <string.h>
#include <time.h>

#include "preload/shim/record/threads.h"

void ht_record_note(enum ht_note_kind kind, const void *payload, size_t size,
		    const ht_caller *caller)
{
	struct ht_buffer_user user;
	struct ht_buffer *buffer =
		ht_is_traced() && ht_threads_rejoin() ? ht_threads_enter_buffer(&user) : NULL;
	if (!buffer)
		return;
	ht_buffer_write_note(buffer, kind, payload, size, caller);
	ht_buffer_leave(buffer);
}

void ht_record_text(enum ht_note_kind kind, const char *text)
{
	ht_record_note(kind, text, strlen(text), NULL);
}

void ht_record_mark(const char *name)
{
	struct ht_mark_note note;
	struct timespec now = { 0 };
	ht_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	note.time_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
	if (!name || !*name)
		name = "unnamed";
	size_t length = strnlen(name, sizeof(note.name));
	memcpy(note.name, name, length);
	ht_record_note(HT_NOTE_MARK, &note, offsetof(struct ht_mark_note, name) + length, NULL);
}
