/*
 * The one place where the shim writes to memory that the loader has made read-only. Each function
 * unprotects the pages, writes, and protects them again.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ht_code_patch {
	void *address;
	const void *bytes;
	size_t size;
};

/*
 * Applies all the patches or, if a policy forbids writable code, none. They must lie in one segment
 * of code, which no other thread may be running.
 */
bool ht_patch_code(const struct ht_code_patch *patches, size_t count);

/*
 * Atomically replaces `old` with `new` in a word whose page has these PROT_ flags. If the program
 * has changed the word meanwhile, its value stays. Returns false if the page could not be made
 * writable.
 */
bool ht_patch_word(uintptr_t *word, int protection, uintptr_t old, uintptr_t new);

/* Turns pages from ht_map() into read-only code. Returns false if a policy forbids that. */
bool ht_make_executable(void *pages, size_t size);
