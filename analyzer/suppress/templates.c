#include "analyzer/suppress/templates.h"

#include <ctype.h>
#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/profile/names.h"
#include "common/base/text.h"

#define LAMBDA "{lambda("
#define HASH_PREFIX "::h"

enum {
	HASH_DIGITS = 16
};

bool ht_template_matches(const char *template, const char *text)
{
	bool is_anchored = *template == '^';
	if (!*text)
		return false;
	/* Most templates are plain, and strstr() is much quicker to start than memmem(). */
	if (!is_anchored && !strpbrk(template, "*$"))
		return strstr(text, template);
	const char *end = text + strlen(text);
	for (template += is_anchored;; template ++, is_anchored = false) {
		size_t length = strcspn(template, "*$");
		const char *found = memmem(text, (size_t)(end - text), template, length);
		if (!found || (is_anchored && found != text))
			return false;
		text = found + length;
		template += length;
		if (*template == '$')
			return text == end;
		if (!*template || template[1] == '$')
			return true;
	}
}

/* Takes over the text. */
static char *if_changed(struct ht_text *text, const char *original)
{
	ht_must(!text->failed);
	if (text->length && strcmp(text->bytes, original) != 0)
		return text->bytes;
	ht_text_deinit(text);
	return NULL;
}

static bool is_hash_at_end(const char *at)
{
	if (!ht_starts_with(at, HASH_PREFIX))
		return false;
	at += strlen(HASH_PREFIX);
	return strspn(at, "0123456789abcdef") == HASH_DIGITS &&
	       (!at[HASH_DIGITS] || at[HASH_DIGITS] == '$');
}

char *ht_template_as_recorded(const char *template)
{
	struct ht_text text = { 0 };
	for (const char *at = template; *at; at++) {
		bool starts_word = at == template || at[-1] == '/' || at[-1] == '^';
		size_t dots = strspn(at, ".");
		if (starts_word && (dots == 1 || dots == 2) && at[dots] == '/' &&
		    (isalnum((unsigned char)at[dots + 1]) || at[dots + 1] == '.')) {
			text.length = 0;
			at += dots;
		} else if (!starts_word && dots == 2 && at[2] != '/') {
			/* Rust's older mangling writes `..` in the path of a type or trait. */
			ht_text_append(&text, "::", 2);
			at++;
		} else if (text.length && is_hash_at_end(at)) {
			ht_text_append(&text, "$", 1);
			break;
		} else {
			ht_text_append(&text, at, 1);
		}
	}
	return if_changed(&text, template);
}

/* Turns {lambda(int)#2} into 'lambda0'(int). Returns what follows, or NULL. */
static const char *append_lambda(struct ht_text *text, const char *at)
{
	const char *parameters = at + strlen(LAMBDA) - 1, *end = strstr(parameters, ")#");
	if (!end || memchr(parameters, '{', (size_t)(end - parameters)))
		return NULL;
	char *rest;
	unsigned long number = strtoul(end + 2, &rest, 10);
	if (*rest != '}')
		return NULL;
	if (number > 1)
		ht_text_printf(text, "'lambda%lu'", number - 2);
	else
		ht_text_printf(text, "'lambda'");
	ht_text_append(text, parameters, (size_t)(end + 1 - parameters));
	return rest + 1;
}

char *ht_name_as_in_llvm(const char *name)
{
	struct ht_text text = { 0 };
	if (!strstr(name, "> >") && !strstr(name, LAMBDA))
		return NULL;
	for (const char *at = name, *rest; *at;) {
		if (ht_starts_with(at, LAMBDA) && (rest = append_lambda(&text, at))) {
			at = rest;
			continue;
		}
		ht_text_append(&text, at, 1);
		at += ht_starts_with(at, "> >") ? 2 : 1;
	}
	return if_changed(&text, name);
}
