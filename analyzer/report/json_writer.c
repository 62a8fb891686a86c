#include "analyzer/report/json_writer.h"

#include <inttypes.h>

enum {
	INDENTED_LEVELS = 2
};

static void start_value(struct ht_json *json, const char *key)
{
	fputs(json->needs_comma ? "," : "", json->out);
	if (json->depth && json->depth <= INDENTED_LEVELS)
		fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
	else if (json->needs_comma)
		fputc(' ', json->out);
	if (key)
		fprintf(json->out, "\"%s\": ", key);
	json->needs_comma = true;
}

void ht_json_open(struct ht_json *json, const char *key, char bracket)
{
	start_value(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->needs_comma = false;
}

void ht_json_close(struct ht_json *json, char bracket)
{
	if (--json->depth < INDENTED_LEVELS && json->needs_comma)
		fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
	fprintf(json->out, "%c%s", bracket, json->depth ? "" : "\n");
	json->needs_comma = true;
}

void ht_json_integer(struct ht_json *json, const char *key, int64_t value)
{
	start_value(json, key);
	fprintf(json->out, "%" PRId64, value);
}

void ht_json_bool(struct ht_json *json, const char *key, bool value)
{
	start_value(json, key);
	fputs(value ? "true" : "false", json->out);
}

void ht_json_string(struct ht_json *json, const char *key, const char *value)
{
	start_value(json, key);
	fputs(value ? "\"" : "null", json->out);
	for (const char *at = value; at && *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc_unlocked('\\', json->out);
		if ((unsigned char)*at < ' ')
			fprintf(json->out, "\\u%04x", *at);
		else
			fputc_unlocked(*at, json->out);
	}
	fputs(value ? "\"" : "", json->out);
}
