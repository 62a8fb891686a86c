/*
 * Chooses the frame of a stack that a report blames. The *origin* is the innermost frame that
 * allocates for itself: it is neither the runtime's, nor a wrapper, nor collapsed. The *site* is
 * the innermost such frame in the user's own source, or the origin if there is none.
 */
#pragma once

#include "analyzer/fold/folding.h"

/* The next span outside the runtime, allocation wrappers and collapsed crates, or 0. */
uint32_t ht_ascend_to_own_code(const struct ht_folding *folding, struct ht_ascent *ascent);

/* As ht_ascend_to_own_code(), but passes over frames without evidence if a caller has some. */
uint32_t ht_ascend_to_known_code(const struct ht_folding *folding, struct ht_ascent *ascent);
/* The next span of the user's scripts, or 0. */
uint32_t ht_ascend_to_script(const struct ht_folding *folding, struct ht_ascent *ascent);

/* These two leave *ret at the span's caller. */
uint32_t ht_folding_origin(struct ht_folding *folding, uint32_t trace, struct ht_ascent *ret);
uint32_t ht_folding_site(struct ht_folding *folding, uint32_t trace, struct ht_ascent *ret);
/*
 * The library function or wrapper that the site calls, or 0 if none is worth naming. `site` and
 * `above` are what ht_folding_site() has given for the trace.
 */
uint32_t ht_folding_via(const struct ht_folding *folding, uint32_t trace, uint32_t site,
			struct ht_ascent above);
/*
 * Where a bottom-up tree starts. That is the site, except with --pages-as-heap, where the library
 * function that made the mapping is kept, since it shows what the mapping is for.
 */
uint32_t ht_folding_innermost(struct ht_folding *folding, uint32_t trace, struct ht_ascent *ret);
