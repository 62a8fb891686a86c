#include "common/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/array.h"

bool ht_text_reserve(struct ht_text *text, size_t extra)
{
	size_t wanted = text->length + extra + 1;
	if (wanted <= text->capacity || ht_array_grow(&text->bytes, &text->capacity, wanted, 1))
		return true;
	text->failed = true;
	return false;
}

void ht_text_append(struct ht_text *text, const char *bytes, size_t length)
{
	if (!ht_text_reserve(text, length))
		return;
	if (length)
		memcpy(text->bytes + text->length, bytes, length);
	text->length += length;
	text->bytes[text->length] = '\0';
}

void ht_text_printf(struct ht_text *text, const char *format, ...)
{
	size_t room = 128;
	while (ht_text_reserve(text, room)) {
		va_list args;
		va_start(args, format);
		int length = vsnprintf(text->bytes + text->length, room + 1, format, args);
		va_end(args);
		if (length >= 0 && (size_t)length <= room) {
			text->length += (size_t)length;
			return;
		}
		text->bytes[text->length] = '\0';
		if (length < 0) {
			text->failed = true;
			return;
		}
		room = (size_t)length;
	}
}

size_t ht_utf8_length(const char *bytes, size_t available)
{
	const unsigned char *at = (const unsigned char *)bytes;
	if (at[0] < 0x80)
		return 1;
	if (at[0] < 0xc2 || at[0] > 0xf4)
		return 0;
	size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
	if (length > available)
		return 0;
	/* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
	unsigned low = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
	unsigned high = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
	if (at[1] < low || at[1] > high)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((at[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

static size_t printable_length(const char *bytes, size_t available)
{
	const unsigned char *at = (const unsigned char *)bytes;
	size_t length = ht_utf8_length(bytes, available);
	bool is_control =
		at[0] < 0x20 || at[0] == 0x7f || (length == 2 && at[0] == 0xc2 && at[1] < 0xa0);
	return is_control ? 0 : length;
}

void ht_text_append_printable(struct ht_text *text, const char *bytes, size_t length)
{
	size_t start = 0;
	for (size_t at = 0; at < length;) {
		size_t step = printable_length(bytes + at, length - at);
		if (step) {
			at += step;
			continue;
		}
		ht_text_append(text, bytes + start, at - start);
		ht_text_printf(text, "\\x%02x", (unsigned char)bytes[at]);
		start = ++at;
	}
	ht_text_append(text, bytes + start, length - start);
}

void ht_text_deinit(struct ht_text *text)
{
	free(text->bytes);
	*text = (struct ht_text){ 0 };
}
