/*
 * The table of output formats. To add one, define `const struct ht_format ht_NAME_format` in a new
 * file under report/, and add a row here. --format, -o and --help all follow the table.
 */
#pragma once

#include "analyzer/report/format.h"

/* The first is the default. */
/* clang-format off */
#define HT_FORMATS(ROW) \
	ROW(text) \
	ROW(json) \
	ROW(html) \
	ROW(svg) \
	ROW(folded) \
	ROW(massif) \
	ROW(pprof) \
	ROW(heaptrack) \
	ROW(suppressions) \
	ROW(recording)
/* clang-format on */

#define HT_DECLARE_FORMAT(name) extern const struct ht_format ht_##name##_format;
HT_FORMATS(HT_DECLARE_FORMAT)

/* Ends with NULL. */
extern const struct ht_format *const ht_formats[];

/* Both return NULL if there is none. */
const struct ht_format *ht_format_named(const char *name);
const struct ht_format *ht_format_for_file(const char *path);
