#include "analyzer/rewrite/rewriter.h"

#include "common/format/boundaries.h"
#include "common/format/emit.h"
#include "common/format/format.h"
#include "common/format/tidy.h"

enum ht_record_type ht_rewriter_type_of(const struct ht_rewriter *rewriter, struct ht_cursor line)
{
	return ht_record_type_of(&rewriter->decoder, ht_cursor_word(&line));
}

struct ht_error *ht_rewriter_decode(struct ht_rewriter *rewriter, enum ht_record_type type,
				    struct ht_cursor line, struct ht_record *ret)
{
	struct ht_slice tag = ht_cursor_word(&line);
	struct ht_error *error = ht_record_decode(&rewriter->decoder, type, &line, ret);
	if (!error)
		return NULL;
	ht_must(error != &ht_no_memory);
	ht_error_destroy(error);
	return ht_error_create("a `%.*s` record is damaged", (int)tag.length, tag.bytes);
}

void ht_rewriter_look_ahead(struct ht_rewriter *rewriter, struct ht_cursor line,
			    uint64_t (*address_in)(struct ht_rewriter *, struct ht_cursor))
{
	enum {
		MAX_LINES_BETWEEN = 64 /* Beyond this, reading on costs more than it saves. */
	};
	struct ht_lookup *lookup = ht_namer_lookup(rewriter->namer);
	if (ht_lookup_is_expecting(lookup))
		return;
	for (size_t between = 0; line.at < rewriter->lines_end && between < MAX_LINES_BETWEEN;
	     line.at = (const char *)rawmemchr(line.at, '\n') + 1, between++) {
		enum ht_record_type type = ht_rewriter_type_of(rewriter, line);
		if (type == HT_RECORD_MODULE || type == HT_RECORD_UNLOAD ||
		    type == HT_RECORD_RAW_MODULE)
			return;
		uint64_t address = address_in(rewriter, line);
		if (address) {
			ht_lookup_expect(lookup, address);
			between = 0;
		}
	}
}

void ht_rewriter_note_missing(struct ht_rewriter *rewriter, uint32_t string, const char *path)
{
	/* The vDSO has a name, but no file. */
	if (!strchr(path, '/'))
		return;
	ht_map_put(&rewriter->missing_modules, string, 1);
	if (!rewriter->first_missing_module)
		rewriter->first_missing_module = ht_copy_string(path);
}

/* The output is in the current format, whatever the input's. Returns false if the line is junk. */
static bool rewrite_version(struct ht_rewriter *rewriter, struct ht_cursor line)
{
	struct ht_record record;
	ht_error_destroy(ht_rewriter_decode(rewriter, HT_RECORD_VERSION, line, &record));
	if (!rewriter->decoder.sound_fields)
		return false;
	record.version.format = HT_FORMAT_VERSION;
	ht_record_emit(&rewriter->out, &record);
	return true;
}

void ht_rewriter_copy(struct ht_rewriter *rewriter, enum ht_record_type type, struct ht_cursor line)
{
	if ((type == HT_RECORD_VERSION && rewrite_version(rewriter, line)) ||
	    !ht_tidy_line(&rewriter->out, line))
		return;
	rewriter->in_command = type == HT_RECORD_COMMAND && !rewriter->decoder.is_heaptrace;
	if (!rewriter->in_command)
		ht_text_append(&rewriter->out, "\n", 1);
}

void ht_rewriter_finish(struct ht_rewriter *rewriter)
{
	if (rewriter->in_command)
		ht_text_append(&rewriter->out, "\n", 1);
	rewriter->in_command = false;
}

struct ht_error *ht_rewrite_line(struct ht_rewriter *rewriter, struct ht_cursor line)
{
	if (ht_unlikely(rewriter->in_command)) {
		if (!ht_line_ends_command(&rewriter->decoder, line)) {
			/* The line joins the command, with the newline before it escaped. */
			struct ht_slice text = ht_cursor_rest(&line);
			ht_text_append_printable(&rewriter->out, "\n", 1);
			ht_text_append_printable(&rewriter->out, text.bytes, text.length);
			return NULL;
		}
		ht_rewriter_finish(rewriter);
	}
	return rewriter->rewrite(rewriter, line);
}
