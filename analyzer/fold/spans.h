/*
 * A span is what a report shows as one frame: a location in the code, a run of collapsed crates, or
 * a label. Equal locations are one span. Each name is demangled, shortened and classified once.
 */
#pragma once

#include "analyzer/fold/inferred.h"
#include "analyzer/fold/strings.h"
#include "analyzer/profile/patterns.h"

enum ht_span_kind {
	HT_SPAN_ROOT,
	HT_SPAN_RECURSION,
	HT_SPAN_REMAINDER,
	HT_SPAN_NO_STACK,
	/* The kinds above have one span each, whose index is the kind. */
	HT_SPAN_FRAME,
	HT_SPAN_COLLAPSED,
};

enum {
	HT_SPAN_IS_RUNTIME = 1 << 0,   /* The C library, or the language's standard library. */
	HT_SPAN_IS_ALLOCATOR = 1 << 1, /* Passes allocations on: a wrapper, or an --alloc-fn. */
	HT_SPAN_IS_STARTUP = 1 << 2,   /* Hidden if all of its callers are too. */
	HT_SPAN_IS_UNNAMED = 1 << 3,   /* It has no symbol. */
	HT_SPAN_IS_CLOSURE = 1 << 4,
	HT_SPAN_IS_INFERRED = 1 << 5, /* Its file is, and so is its crate if it is unnamed. */
	/* It is unnamed and has no file, in a module where other frames have an inferred one. */
	HT_SPAN_LACKS_EVIDENCE = 1 << 6,
	HT_SPAN_IS_SCRIPT = 1 << 7, /* Code that was generated from the user's script or class. */
	HT_SPAN_IS_POOLED =
		1 << 8, /* It stands for a file's unnamed functions in several builds. */
	HT_SPAN_ACTS_AS_WRAPPER = 1
				  << 9, /* It is an allocator by its behaviour, not by its name. */
	HT_SPAN_IS_OWN_SOURCE =
		1 << 10, /* It is a line that is neither a library's nor the system's. */
	HT_SPAN_SHARES_ADDRESS = 1 << 11, /* Somewhere it is inlined, or has a call inlined. */
};

/* The strings are printable, never NULL, and equal exactly if their pointers are. */
struct ht_span {
	const char *name;      /* Shortened, unless the rules ask for full names. */
	const char *full_name; /* Of the first, if several shorten to one name. */
	const char *file;
	const char *module;
	const char *crate; /* For C code in a shared library, the library. */
	uint32_t line;
	uint32_t function; /* The span that stands for every line of this one's function. */
	uint8_t kind;
	uint16_t flags;
};

/* What to print after the span's file. */
static inline const char *ht_span_mark(const struct ht_span *span)
{
	return span->flags & HT_SPAN_IS_INFERRED ? HT_INFERRED_MARK : "";
}

struct ht_naming_rules {
	struct ht_patterns alloc_functions; /* Globs. */
	bool full_names;
};

struct ht_spans {
	struct ht_span *items;
	size_t count;
	size_t capacity;
};

/* Fills spans, and returns an array, to free, with the span of each of the table's frames. */
uint32_t *ht_spans_from_table(const struct ht_stack_table *table, struct ht_string_pool *strings,
			      const struct ht_naming_rules *rules, struct ht_spans *spans);
/* Whether a pattern, which may be a glob, names the span's function with or without its scope. */
bool ht_span_has_name(const struct ht_span *span, const char *pattern);
/* Warns of each --alloc-fn that names no function. */
void ht_naming_rules_check(const struct ht_naming_rules *rules, const struct ht_spans *spans,
			   struct ht_messages *warnings);
/* Adds a span that has only a name, and returns its index. */
uint32_t ht_spans_add_label(struct ht_spans *spans, struct ht_string_pool *strings,
			    enum ht_span_kind kind, const char *name);
