/*
 * A program with ThreadSanitizer built in has a malloc that crashes until the program's
 * .preinit_array has run. The shim starts before that, and its dlopen makes the loader call malloc.
 */
#pragma once

/* Initializes ThreadSanitizer, if the program has it. The program's own call then does nothing. */
void ht_start_thread_sanitizer(void);
