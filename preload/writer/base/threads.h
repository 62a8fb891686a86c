/* Starts the writer's own threads, which nobody joins. */
#pragma once

#include <stddef.h>

/* The name, of at most 15 bytes, is what top -H shows. Returns 0, or an error number. */
int ht_start_thread(const char *name, size_t stack_bytes, void *(*run)(void *), void *argument);
