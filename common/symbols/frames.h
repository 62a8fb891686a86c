/* The source-level frames at one address, innermost first. Zero-initialise the list. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/array.h"

struct ht_symbol;

/* A new field here must be added to worker_messages.c too. */
struct ht_named_frame {
	const char *function; /* Possibly mangled. NULL if unknown. */
	const char *file;     /* NULL if unknown. */
	uint32_t line;
	bool is_inferred; /* The file is a guess from the code, not from debug information. */
	char *built_name; /* If function points into no file, this is the same text, to free. */
};

/* How much is known, from least to most. */
enum ht_frame_detail {
	HT_DETAIL_NONE,
	HT_DETAIL_OFFSET,
	HT_DETAIL_FUNCTION,
	HT_DETAIL_LINE,
};

struct ht_named_frames {
	HT_ARRAY(struct ht_named_frame) list;
	HT_ARRAY(const char *) aliases; /* Borrowed; see aliases.h. */
	enum ht_frame_detail detail;
	/* For a variable: how many bytes from the address on have this name, or have none. */
	uint64_t extent;
	bool is_demangled;
	bool lacks_file; /* No file of the module's build was found. */
};

/* Takes over frame.built_name, even if memory runs out. */
bool ht_named_frames_push(struct ht_named_frames *frames, struct ht_named_frame frame);
/* Ignores NULL, and a lack of memory. */
void ht_named_frames_add_alias(struct ht_named_frames *frames, const char *name);
void ht_named_frames_clear(struct ht_named_frames *frames);
void ht_named_frames_deinit(struct ht_named_frames *frames);

/* Names a frame after a symbol, without its version or the suffixes that compilers add. */
void ht_named_frame_set_symbol(struct ht_named_frame *frame, const struct ht_symbol *symbol);
