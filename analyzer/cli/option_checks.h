/* What the parsed options ask for, and whether they go together. Each error is a usage error. */
#pragma once

#include "analyzer/cli/options.h"

/* Whether the figures are differences, as with --diff and --net. */
bool ht_options_show_change(const struct ht_analyzer_options *options);
/* Whether the output is the recording itself, and not a report on it. */
bool ht_options_save_recording(const struct ht_analyzer_options *options);
/* The option that asks for a report that only a scan can give, or NULL. */
const char *ht_options_scan_user(const struct ht_analyzer_options *options);

/* Of --fail-if. */
struct ht_error *ht_check_conditions(const struct ht_analyzer_options *options);
/* Call once the defaults and the outputs' formats have been filled in. */
struct ht_error *ht_check_combinations(const struct ht_analyzer_options *options);
