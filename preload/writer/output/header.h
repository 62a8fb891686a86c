/* The first lines of a recording. */
#pragma once

#include "common/base/text.h"
#include "preload/writer/output/destination.h"

void ht_append_header(struct ht_text *text, const struct ht_destination *destination);
