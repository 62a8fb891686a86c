#include "analyzer/report/json_writer.h"

enum {
	INDENTED_LEVELS = 2
};

/* A page has millions of values, so this file avoids printf and the stream's lock. */
static void put_text(struct ht_json *json, const char *text)
{
	for (; *text; text++)
		putc_unlocked(*text, json->out);
}

static void start_value(struct ht_json *json, const char *key)
{
	if (json->needs_comma)
		putc_unlocked(',', json->out);
	if (json->depth && json->depth <= INDENTED_LEVELS)
		fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
	else if (json->needs_comma)
		putc_unlocked(' ', json->out);
	if (key) {
		putc_unlocked('"', json->out);
		put_text(json, key);
		put_text(json, "\": ");
	}
	json->needs_comma = true;
}

void ht_json_open(struct ht_json *json, const char *key, char bracket)
{
	start_value(json, key);
	putc_unlocked(bracket, json->out);
	json->depth++;
	json->needs_comma = false;
}

void ht_json_close(struct ht_json *json, char bracket)
{
	if (--json->depth < INDENTED_LEVELS && json->needs_comma)
		fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
	putc_unlocked(bracket, json->out);
	put_text(json, json->depth ? "" : "\n");
	json->needs_comma = true;
}

void ht_json_integer(struct ht_json *json, const char *key, int64_t value)
{
	start_value(json, key);
	char text[sizeof("-9223372036854775808")], *at = &text[sizeof(text) - 1];
	*at = '\0';
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	do
		*--at = (char)('0' + rest % 10);
	while (rest /= 10);
	if (value < 0)
		*--at = '-';
	put_text(json, at);
}

void ht_json_bool(struct ht_json *json, const char *key, bool value)
{
	start_value(json, key);
	put_text(json, value ? "true" : "false");
}

void ht_json_string(struct ht_json *json, const char *key, const char *value)
{
	start_value(json, key);
	put_text(json, value ? "\"" : "null");
	for (const char *at = value; at && *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc_unlocked('\\', json->out);
		if ((unsigned char)*at < ' ')
			fprintf(json->out, "\\u%04x", *at);
		else
			fputc_unlocked(*at, json->out);
	}
	put_text(json, value ? "\"" : "");
}
