/* A list of lines for the user. Each is printable and held once, and their number is bounded. */
#pragma once

#include "analyzer/base/alloc.h"

struct ht_messages {
	char **items;
	size_t count;
	size_t capacity;
};

void ht_messages_add(struct ht_messages *messages, const char *format, ...) HT_PRINTF(2, 3);
void ht_messages_deinit(struct ht_messages *messages);
