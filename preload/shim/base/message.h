/* Text without stdio, and the shim's lines on stderr. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Remembers which file stderr is. If the program reuses descriptor 2, nothing more is printed. */
void ht_message_init(void);

/* Prints "heaptrace: ", the given strings and a newline with one write. */
#define ht_say(...) ht_say_parts((const char *const[]){ __VA_ARGS__, NULL })
void ht_say_parts(const char *const *parts);

/* Concatenates, cutting the result to fit. Returns buffer. */
#define ht_join(buffer, size, ...) \
	ht_join_parts(buffer, size, (const char *const[]){ __VA_ARGS__, NULL })
char *ht_join_parts(char *buffer, size_t size, const char *const *parts);

struct ht_decimal {
	char text[24];
};

struct ht_decimal ht_decimal(uint64_t value);
/* Reads leading digits and moves *text past them. */
uint64_t ht_parse_decimal(const char **text);
const char *ht_error_text(int errnum);
