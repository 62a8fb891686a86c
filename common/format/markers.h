/*
 * A marker is a frame that stands for frames that a stack lacks. Its `i` record has one of these
 * numbers in place of an address, which says why they are missing.
 */
#pragma once

#include <stdint.h>

#include "common/format/format.h"

enum ht_marker {
	/* Each of these is a stack's outermost frame, and is named HT_CUT_FRAME_NAME. */
	HT_CUT_UNEXPLAINED,
	HT_CUT_TOO_DEEP,
	HT_CUT_NO_UNWIND_TABLE, /* For the frame after it, which has no frame pointer either. */
	HT_CUT_UNREADABLE,
	HT_CUT_TOO_EARLY, /* The unwinder had not been loaded. */
	HT_CUT_POOLED,	  /* The recording had reached its limit of distinct stacks. */
	/* The middle of a stack that is too deep. */
	HT_GAP_TOO_DEEP,
	HT_MARKER_COUNT
};

static inline const char *ht_marker_name(uint64_t marker)
{
	return marker == HT_GAP_TOO_DEEP ? "[frames omitted]" : HT_CUT_FRAME_NAME;
}
