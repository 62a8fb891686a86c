#include "analyzer/fold/blame.h"

static uint32_t ascend_past(const struct ht_folding *folding, struct ht_ascent *ascent,
			    unsigned flags)
{
	uint32_t span;
	do
		span = ht_ascend(folding, ascent);
	while (span && (ht_span_at(folding, span)->flags & flags));
	return span;
}

HT_ALWAYS_INLINE uint32_t next_own_code(const struct ht_folding *folding, struct ht_ascent *ascent)
{
	struct ht_ascent at = *ascent; /* A copy can stay in registers. */
	for (; at.trace; at = (struct ht_ascent){ ht_folding_caller(folding, at.trace), 0 }) {
		const struct ht_step *step = ht_folding_step(folding, at.trace);
		while (!step->is_plumbing && at.taken < step->count) {
			uint32_t span =
				folding->step_spans.items[step->first + step->count - ++at.taken];
			if (step->count == 1 || ht_is_own_code(ht_span_at(folding, span))) {
				*ascent = at;
				return span;
			}
		}
	}
	*ascent = at;
	return 0;
}

uint32_t ht_ascend_to_own_code(const struct ht_folding *folding, struct ht_ascent *ascent)
{
	return next_own_code(folding, ascent);
}

/* `nearest` lacks evidence, and `ascent` is just above it. */
static uint32_t find_evidence(const struct ht_folding *folding, uint32_t nearest,
			      struct ht_ascent *ascent)
{
	struct ht_ascent above = *ascent;
	uint32_t span = nearest;
	for (uint32_t passed = 0; ht_span_at(folding, span)->flags & HT_SPAN_LACKS_EVIDENCE;
	     passed++) {
		if (above.taken == ht_folding_step(folding, above.trace)->count) {
			struct ht_shortcut shortcut =
				folding->shortcuts[ht_folding_caller(folding, above.trace)];
			above = (struct ht_ascent){ shortcut.trace, 0 };
			passed += shortcut.passed;
		}
		if (passed >= HT_MAX_PASSED_FRAMES)
			return nearest;
		span = next_own_code(folding, &above);
	}
	if (!(ht_span_at(folding, span)->flags & HT_SPAN_IS_INFERRED))
		return nearest;
	*ascent = above;
	return span;
}

/* These are inlined so that the ascent stays in registers. */
HT_ALWAYS_INLINE uint32_t next_known_code(const struct ht_folding *folding,
					  struct ht_ascent *ascent)
{
	uint32_t span = next_own_code(folding, ascent);
	if (!folding->shortcuts || !(ht_span_at(folding, span)->flags & HT_SPAN_LACKS_EVIDENCE))
		return span;
	struct ht_ascent above = *ascent;
	span = find_evidence(folding, span, &above);
	*ascent = above;
	return span;
}

uint32_t ht_ascend_to_known_code(const struct ht_folding *folding, struct ht_ascent *ascent)
{
	return next_known_code(folding, ascent);
}

uint32_t ht_ascend_to_script(const struct ht_folding *folding, struct ht_ascent *ascent)
{
	uint32_t span;
	do
		span = ht_ascend(folding, ascent);
	while (span && !(ht_span_at(folding, span)->flags & HT_SPAN_IS_SCRIPT));
	return span;
}

/* Whether the span is only a part of its caller, which is then the better site. */
HT_ALWAYS_INLINE bool is_part_of_caller(const struct ht_folding *folding, uint32_t span,
					struct ht_ascent ascent)
{
	const struct ht_span *own = ht_span_at(folding, span);
	if (own->flags & HT_SPAN_IS_UNNAMED) {
		/* A stripped library's static back end for a wrapper such as sqlite3Malloc. */
		uint16_t flags = ht_span_at(folding, ht_ascend(folding, &ascent))->flags;
		return (flags & (HT_SPAN_IS_ALLOCATOR | HT_SPAN_IS_RUNTIME)) ==
		       HT_SPAN_IS_ALLOCATOR;
	}
	if (!(own->flags & HT_SPAN_IS_CLOSURE) || !own->line)
		return false;
	const struct ht_span *caller = ht_span_at(folding, next_own_code(folding, &ascent));
	return caller->file == own->file && caller->line == own->line;
}

uint32_t ht_folding_origin(struct ht_folding *folding, uint32_t trace, struct ht_ascent *ret)
{
	struct ht_ascent at = { trace, 0 };
	uint32_t site;
	do
		site = next_known_code(folding, &at);
	while (site && is_part_of_caller(folding, site, at));
	*ret = at;
	/* With none of the user's code, try collapsed crates, then the runtime, then any frame. */
	static const unsigned unwanted[] = { HT_SPAN_IS_RUNTIME | HT_SPAN_IS_ALLOCATOR,
					     HT_SPAN_IS_ALLOCATOR, 0 };
	for (size_t i = 0; !site && i < HT_COUNT(unwanted); i++) {
		*ret = (struct ht_ascent){ trace, 0 };
		site = ascend_past(folding, ret, unwanted[i]);
	}
	return site ? site : ht_folding_lone_span(folding, trace);
}

uint32_t ht_folding_site(struct ht_folding *folding, uint32_t trace, struct ht_ascent *ret)
{
	if (!(folding->contexts[trace] & HT_HAS_OWN_SOURCE))
		return ht_folding_origin(folding, trace, ret);
	*ret = (struct ht_ascent){ trace, 0 };
	for (uint32_t span; (span = ht_ascend(folding, ret));)
		if (ht_is_own_line(ht_span_at(folding, span)) &&
		    !is_part_of_caller(folding, span, *ret))
			return span;
	return ht_folding_origin(folding, trace, ret);
}

/* Whether the frame tells something, as g_strdup and fopen do, and xmalloc and operator new do not.
 */
static bool is_worth_naming(const struct ht_span *span, bool is_called_by_own_line)
{
	if (span->flags & HT_SPAN_ACTS_AS_WRAPPER)
		return true;
	if (span->flags & HT_SPAN_IS_RUNTIME)
		return is_called_by_own_line && !strcmp(span->crate, "libc") &&
		       !(span->flags & (HT_SPAN_IS_ALLOCATOR | HT_SPAN_IS_UNNAMED));
	if (span->flags & HT_SPAN_IS_OWN_SOURCE)
		return false;
	return span->flags & HT_SPAN_IS_ALLOCATOR ? is_called_by_own_line
						  : !(span->flags & HT_SPAN_LACKS_EVIDENCE);
}

uint32_t ht_folding_via(const struct ht_folding *folding, uint32_t trace, uint32_t site,
			struct ht_ascent above)
{
	bool is_own = ht_is_own_line(ht_span_at(folding, site));
	uint32_t via = 0;
	struct ht_ascent ascent = { trace, 0 };
	for (uint32_t span; (span = ht_ascend(folding, &ascent)) &&
			    (ascent.trace != above.trace || ascent.taken != above.taken);) {
		const struct ht_span *frame = ht_span_at(folding, span);
		if (is_worth_naming(frame, is_own))
			via = frame->function;
		else if ((frame->flags & (HT_SPAN_IS_ALLOCATOR | HT_SPAN_IS_RUNTIME)) ==
				 HT_SPAN_IS_ALLOCATOR &&
			 (ht_span_at(folding, via)->flags & HT_SPAN_IS_UNNAMED))
			via = 0; /* That was only the back end of this wrapper. */
	}
	return via;
}

uint32_t ht_folding_innermost(struct ht_folding *folding, uint32_t trace, struct ht_ascent *ret)
{
	*ret = (struct ht_ascent){ trace, 0 };
	uint32_t span = folding->profile->counts_pages
				? ascend_past(folding, ret, HT_SPAN_IS_ALLOCATOR)
				: 0;
	return span ? span : ht_folding_site(folding, trace, ret);
}
