/* Expands the pattern that the user gave for the recording's file name. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "preload/protocol/protocol.h"

/* Expands HEAPTRACE_OUTPUT, or else heaptrack's variable or the default, and appends it. */
struct ht_error *ht_expand_output_name(const struct ht_start *start, struct ht_text *name);
