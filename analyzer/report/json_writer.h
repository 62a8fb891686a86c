/* Writes JSON, one member of the outer levels to a line. Set `out` and zero the rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct ht_json {
	FILE *out;
	unsigned depth;
	bool needs_comma;
};

/* In each, key is NULL inside an array. bracket is one of "{[" or "}]". */
void ht_json_open(struct ht_json *json, const char *key, char bracket);
void ht_json_close(struct ht_json *json, char bracket);
void ht_json_integer(struct ht_json *json, const char *key, int64_t value);
void ht_json_bool(struct ht_json *json, const char *key, bool value);
/* value is valid UTF-8, or NULL for null. */
void ht_json_string(struct ht_json *json, const char *key, const char *value);
