/*
 * Turns each trace into the spans that reports show: start-up frames hidden, crates collapsed.
 *
 * How an address is shown depends on its callers in only two ways, which make up its context:
 * whether the start-up frames are over, and whether rayon is the caller. So each pair of an address
 * and a context is worked out once, as a step, and a stack is the steps of its addresses in a row.
 *
 * The browser report folds stacks in the same way, in report/html/script/fold/.
 *
 * A folding only reads the profile. Labels such as "[rayon, std]" are made on demand, so functions
 * that take a folding that is not const may add spans, which moves the others.
 */
#pragma once

#include "analyzer/fold/crates.h"

struct ht_folding_rules {
	struct ht_naming_rules naming;
	struct ht_crate_rules crates;
	bool expand_recursion;
	bool show_startup;
};

/* What one address adds to a stack, given the context that its callers leave. */
struct ht_step {
	uint32_t first; /* In step_spans, outermost first. Collapsed frames are not yet joined. */
	uint16_t count;
	uint8_t next_context;
	bool is_known : 1;
	bool is_plumbing : 1;	 /* None of its spans is own code: see ht_is_own_code(). */
	bool lacks_evidence : 1; /* It has one span of own code, and that has no evidence. */
};

/* The way past a trace and its callers, as long as none has own code with evidence. */
struct ht_shortcut {
	uint32_t trace;	 /* The first that has, or 0. */
	uint32_t passed; /* Spans of own code, up to HT_MAX_PASSED_FRAMES. */
};

enum {
	HT_CONTEXT_STARTED = 1 << 0, /* Past the start-up frames. */
	HT_CONTEXT_RAYON = 1 << 1,   /* Called by rayon, directly or through std and crossbeam. */
	HT_CONTEXT_COUNT = 4,
	/* No step depends on this, but it is kept with the context: the stack has an own line. */
	HT_HAS_OWN_SOURCE = HT_CONTEXT_COUNT,
	/* A copy of its caller's context is kept there too, which saves a cache miss. */
	HT_CALLERS_CONTEXT_SHIFT = 3,
	/* Bounds each search past frames without evidence, as in a deep recursion. */
	HT_MAX_PASSED_FRAMES = 64,
	HT_MAX_LABEL_CRATES = 8,
	HT_MAX_LABEL_CRATE_BYTES = 100
};

struct ht_folding {
	const struct ht_profile *profile;
	struct ht_string_pool *strings;
	const struct ht_folding_rules *rules;
	struct ht_spans spans; /* Joining collapsed spans adds to it. */
	uint16_t span_flags;   /* Those that any frame has. */
	uint32_t *frame_spans; /* For each of the table's frames, before any folding. */

	uint8_t *contexts;	       /* For each trace. */
	struct ht_step *steps;	       /* For each ip and context. */
	uint32_t *callers;	       /* For each trace, or NULL: see ht_folding_caller(). */
	struct ht_shortcut *shortcuts; /* For each trace, or NULL if no span lacks evidence. */
	HT_ARRAY(uint32_t) step_spans;
	struct ht_index_map collapsed; /* By crate and context: its span, plus 1. */
	struct ht_index_map labels;    /* Collapsed spans, by name. */
	struct ht_index_map joined;    /* By the pair of spans. */
};

/* Borrows its arguments. `strings` must be a pool over this profile's strings. */
void ht_folding_init(struct ht_folding *folding, const struct ht_profile *profile,
		     struct ht_string_pool *strings, const struct ht_folding_rules *rules);
void ht_folding_deinit(struct ht_folding *folding);

static inline const struct ht_span *ht_span_at(const struct ht_folding *folding, uint32_t span)
{
	return &folding->spans.items[span];
}

static inline bool ht_is_collapsed(const struct ht_folding *folding, uint32_t span)
{
	return ht_span_at(folding, span)->kind == HT_SPAN_COLLAPSED;
}

/* Whether the span is outside the runtime, allocation wrappers and collapsed crates. */
static inline bool ht_is_own_code(const struct ht_span *span)
{
	return !(span->flags & (HT_SPAN_IS_RUNTIME | HT_SPAN_IS_ALLOCATOR)) &&
	       span->kind != HT_SPAN_COLLAPSED;
}

/* Whether the span is a line of the user's own source that could be a site. */
static inline bool ht_is_own_line(const struct ht_span *span)
{
	return (span->flags & (HT_SPAN_IS_OWN_SOURCE | HT_SPAN_IS_RUNTIME |
			       HT_SPAN_IS_ALLOCATOR)) == HT_SPAN_IS_OWN_SOURCE;
}

/* Whether the span's callees count as called by rayon. One without evidence changes nothing. */
static inline bool ht_span_passes_rayon_on(const struct ht_span *span, bool is_called_by_rayon)
{
	return span->flags & HT_SPAN_LACKS_EVIDENCE
		       ? is_called_by_rayon
		       : ht_crate_passes_rayon_on(span->crate, is_called_by_rayon);
}

static inline const struct ht_step *ht_folding_step(const struct ht_folding *folding,
						    uint32_t trace)
{
	uint32_t ip = folding->profile->table.traces.items[trace].ip;
	return &folding->steps[(size_t)ip * HT_CONTEXT_COUNT +
			       (folding->contexts[trace] >> HT_CALLERS_CONTEXT_SHIFT)];
}

/*
 * The trace whose spans come before this one's. That is its parent, except that frames without
 * evidence are left out between two frames of one collapsed crate.
 */
static inline uint32_t ht_folding_caller(const struct ht_folding *folding, uint32_t trace)
{
	return folding->callers ? folding->callers[trace]
				: folding->profile->table.traces.items[trace].parent;
}

/* The span itself, or the one that its crate collapses to. */
uint32_t ht_folding_collapse(struct ht_folding *folding, uint32_t span, bool is_called_by_rayon);
/* The collapsed span that is labelled with the crates of both. */
uint32_t ht_folding_join(struct ht_folding *folding, uint32_t a, uint32_t b);

/* Whether the stack has no frames, or only start-up frames. */
static inline bool ht_folding_is_lone(const struct ht_folding *folding, uint32_t trace)
{
	return !trace || !(folding->contexts[trace] & HT_CONTEXT_STARTED);
}

/* The span that stands for such a stack, or 0 for any other. */
uint32_t ht_folding_lone_span(struct ht_folding *folding, uint32_t trace);
/* The same for a stack that is known to be lone, before ht_folding_collapse(). */
uint32_t ht_folding_lone_frame(const struct ht_folding *folding, uint32_t trace);

/* A position in a stack, moving from callees to callers. */
struct ht_ascent {
	uint32_t trace;
	uint32_t taken; /* How many spans of that trace's step were returned. */
};

/* Returns the next span, or 0 after the outermost. */
static inline uint32_t ht_ascend(const struct ht_folding *folding, struct ht_ascent *ascent)
{
	while (ascent->trace) {
		const struct ht_step *step = ht_folding_step(folding, ascent->trace);
		if (ascent->taken < step->count)
			return folding->step_spans
				.items[step->first + step->count - ++ascent->taken];
		*ascent = (struct ht_ascent){ ht_folding_caller(folding, ascent->trace), 0 };
	}
	return 0;
}
