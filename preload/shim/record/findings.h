/* What a recording says about allocators. It is kept, to be repeated in a forked child's. */
#pragma once

#include "preload/protocol/protocol.h"

/* Joins the strings and records them, unless that has been said before. */
#define ht_name_allocator(...) \
	ht_add_finding(HT_NOTE_ALLOCATOR, (const char *const[]){ __VA_ARGS__, NULL })
#define ht_warn_of_allocator(...) \
	ht_add_finding(HT_NOTE_WARNING, (const char *const[]){ __VA_ARGS__, NULL })
void ht_add_finding(enum ht_note_kind kind, const char *const *parts);

void ht_findings_repeat(void);
void ht_findings_forget(void);
