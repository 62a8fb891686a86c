#include "analyzer/profile/messages.h"

#include <stdarg.h>
#include <stdio.h>

enum {
	MAX_MESSAGES = 100,
	MAX_MESSAGE_BYTES = 2000
};

void ht_messages_add(struct ht_messages *messages, const char *format, ...)
{
	if (messages->count > MAX_MESSAGES)
		return;
	char line[MAX_MESSAGE_BYTES] = "further messages are left out";
	va_list args;
	va_start(args, format);
	if (messages->count < MAX_MESSAGES)
		vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	struct ht_text clean = { 0 };
	ht_text_append_printable(&clean, line, strlen(line));
	bool is_new = true;
	ht_for_each (message, messages)
		is_new &= strcmp(*message, ht_text_string(&clean)) != 0;
	if (is_new)
		ht_push(messages, ht_copy_string(ht_text_string(&clean)));
	ht_text_deinit(&clean);
}

void ht_messages_deinit(struct ht_messages *messages)
{
	ht_for_each (message, messages)
		free(*message);
	free(messages->items);
	*messages = (struct ht_messages){ 0 };
}
