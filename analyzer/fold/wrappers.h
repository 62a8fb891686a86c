/*
 * Recognises allocation wrappers by how they behave, so that they need no names. A wrapper is a
 * small function that allocates for others, which shows in one of two ways:
 *
 * - Its callers get different sizes, so they choose the size.
 * - It allocates large blocks for many callers, so it is a pool that they draw on.
 *
 * A function that allocates one small size for all of its callers is a constructor, and one whose
 * sizes vary alike for all of them follows its data. Both remain sites.
 */
#pragma once

#include "analyzer/fold/spans.h"

/* Sets HT_SPAN_IS_ALLOCATOR on the wrappers. frame_spans has the span of each of the frames. */
void ht_mark_wrappers(const struct ht_profile *profile, const uint32_t *frame_spans,
		      struct ht_spans *spans);
