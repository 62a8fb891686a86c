/* Turns a record into its line. emit_hot.h does the same, faster, for the most frequent ones. */
#pragma once

#include "common/base/text.h"
#include "common/format/records.h"

/*
 * Appends the line, with its newline. Running out of memory sets out->failed.
 *
 * Text may hold any bytes, and is escaped. The exceptions are words and the strings that are
 * written with a length, such as that of HT_RECORD_STRING: those must be printable already.
 */
void ht_record_emit(struct ht_text *out, const struct ht_record *record);
