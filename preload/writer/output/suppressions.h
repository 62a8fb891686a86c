/* The `S` records, for the suppressions that the program embeds. */
#pragma once

#include "common/base/text.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/output/output.h"

/* `rules` is the text of a suppression file. */
void ht_append_suppressions(struct ht_text *text, const char *rules);
/* As the file ends: those that were not known for the header, or a warning that they are missing.
 */
void ht_print_late_suppressions(struct ht_output *output, const struct ht_control *control);
