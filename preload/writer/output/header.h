/* The first lines of a recording. */
#pragma once

#include "common/base/text.h"
#include "preload/protocol/protocol.h"

void ht_append_header(struct ht_text *text, const struct ht_start *start);
