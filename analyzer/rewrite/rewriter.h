/* What the rewriting of raw streams and of interpreted recordings have in common. */
#pragma once

#include "analyzer/base/alloc.h"
#include "common/format/cursor.h"
#include "common/symbols/namer.h"

struct ht_rewriter {
	struct ht_namer *namer;
	struct ht_text out;
	uint64_t format;
	bool is_heaptrace;
	bool in_command; /* The `X` line is still open: heaptrack leaves newlines in arguments. */
	bool has_modules;
	bool has_improved;
	struct ht_index_map missing_modules; /* The strings of those with no matching file. */
	char *first_missing_module;

	/* Handles one line, given its first field. */
	struct ht_error *(*rewrite)(struct ht_rewriter *rewriter, struct ht_slice word,
				    struct ht_cursor *fields);
	void (*destroy)(struct ht_rewriter *rewriter); /* Releases only what it added. */
};

struct ht_rewriter *ht_raw_rewriter_create(void);
struct ht_rewriter *ht_interpreted_rewriter_create(void);

struct ht_error *ht_rewrite_line(struct ht_rewriter *rewriter, struct ht_cursor line);
/* Ends what the last line left open. */
void ht_rewriter_finish(struct ht_rewriter *rewriter);

/* Copies a record that needs no names, in the form that every reader accepts. */
void ht_rewriter_copy(struct ht_rewriter *rewriter, struct ht_slice word, struct ht_cursor *fields);
/* Appends a record of a letter and up to two numbers. */
void ht_rewriter_emit(struct ht_rewriter *rewriter, char letter, size_t count, uint64_t first,
		      uint64_t second);
/* Takes a string, which from format 3 on follows its length. */
bool ht_rewriter_string(const struct ht_rewriter *rewriter, struct ht_cursor *fields,
			struct ht_slice *ret);
/* Remembers that a module's frames stay unnamed for want of its file. */
void ht_rewriter_note_missing(struct ht_rewriter *rewriter, uint32_t string, const char *path);
struct ht_error *ht_damaged_record(struct ht_slice word);
