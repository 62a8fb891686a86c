/*
 * A rewriter turns the lines of a recording, one at a time, into those of a named recording in
 * format 3. There is one for raw streams and one for interpreted recordings. Each decodes only the
 * records that it must change, and copies the rest, which the reader then checks.
 */
#pragma once

#include "analyzer/base/alloc.h"
#include "common/format/decode.h"
#include "common/symbols/namer.h"

struct ht_rewriter {
	struct ht_namer *namer;
	struct ht_decoder decoder;
	struct ht_text out;
	const char *lines_end; /* Whole lines follow the current one up to here. */
	bool in_command; /* The `X` line is still open: heaptrack leaves newlines in arguments. */
	bool has_modules;
	bool has_improved;		     /* Some frame has gained a name. */
	struct ht_index_map missing_modules; /* The strings of those with no matching file. */
	char *first_missing_module;

	struct ht_error *(*rewrite)(struct ht_rewriter *rewriter, struct ht_cursor line);
	void (*destroy)(struct ht_rewriter *rewriter); /* Releases only what it added. */
};

struct ht_error *ht_rewrite_line(struct ht_rewriter *rewriter, struct ht_cursor line);
/* Ends what the last line left open. */
void ht_rewriter_finish(struct ht_rewriter *rewriter);

/* The rest is for the two rewriters. */

enum ht_record_type ht_rewriter_type_of(const struct ht_rewriter *rewriter, struct ht_cursor line);
/* Decodes a line of a known type, or reports that it is damaged. */
struct ht_error *ht_rewriter_decode(struct ht_rewriter *rewriter, enum ht_record_type type,
				    struct ht_cursor line, struct ht_record *ret);
/* Copies a line that needs no names, in the form that every reader accepts. */
void ht_rewriter_copy(struct ht_rewriter *rewriter, enum ht_record_type type,
		      struct ht_cursor line);
/*
 * Announces the addresses of the lines from this one on, so that they are named together. It stops
 * at a line that may change the modules. address_in() returns 0 for a line that needs no name.
 */
void ht_rewriter_look_ahead(struct ht_rewriter *rewriter, struct ht_cursor line,
			    uint64_t (*address_in)(struct ht_rewriter *, struct ht_cursor));
/* Remembers that a module's frames stay unnamed because its file was not found. */
void ht_rewriter_note_missing(struct ht_rewriter *rewriter, uint32_t string, const char *path);
