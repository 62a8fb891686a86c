/* The launcher's messages: whole lines on stderr, since stdout belongs to the program. */
#pragma once

#include "common/base/compiler.h"

/* Prints "heaptrace: " and the line, with any control characters made visible. */
void ht_say(const char *format, ...) HT_PRINTF(1, 2);
/* The same, indented in place of the prefix. */
void ht_say_more(const char *format, ...) HT_PRINTF(1, 2);
