/* The file name that the user asked for. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "preload/protocol/protocol.h"

/* Appends HEAPTRACE_OUTPUT, or what stands in for it, with its placeholders filled in. */
struct ht_error *ht_expand_output_name(const struct ht_start *start, struct ht_text *name);
