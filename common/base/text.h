/*
 * A growable byte buffer. Zero-initialize it. Running out of memory sets `failed` and drops the
 * append, so a caller checks once, after the last one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "common/base/compiler.h"

struct ht_text {
	char *bytes; /* NUL-terminated after each append. */
	size_t length;
	size_t capacity;
	bool failed;
};

bool ht_text_reserve(struct ht_text *text, size_t extra);
void ht_text_append(struct ht_text *text, const char *bytes, size_t length);
void ht_text_printf(struct ht_text *text, const char *format, ...) HT_PRINTF(2, 3);
/* Appends valid UTF-8 on one line: control characters and stray bytes become \xNN. */
void ht_text_append_printable(struct ht_text *text, const char *bytes, size_t length);
void ht_text_deinit(struct ht_text *text); /* Leaves it empty and usable. */

/* The length of the well-formed UTF-8 sequence at bytes, or 0. `available` is at least 1. */
size_t ht_utf8_length(const char *bytes, size_t available);

static inline const char *ht_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash && slash[1] ? slash + 1 : path;
}
