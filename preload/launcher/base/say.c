#include "preload/launcher/base/say.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

static HT_PRINTF(2, 0) void say(const char *prefix, const char *format, va_list arguments)
{
	char *message;
	if (vasprintf(&message, format, arguments) < 0)
		message = NULL;
	struct ht_text line = { 0 };
	if (message)
		ht_text_append_printable(&line, message, strlen(message));
	fprintf(stderr, "%s%s\n", prefix, line.bytes ? line.bytes : "out of memory");
	ht_text_deinit(&line);
	free(message);
}

void ht_say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	say("heaptrace: ", format, arguments);
	va_end(arguments);
}

void ht_say_more(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	say("    ", format, arguments);
	va_end(arguments);
}
