/* Finds what a function returns without running it, if all it does is to return an address. */
#pragma once

#include "preload/shim/elf/segments.h"

struct ht_getter {
	const char *text; /* NULL if the function does more, or the text is not in the module. */
	size_t length;
	bool is_constant; /* Neither the text nor the pointer to it can change. */
};

struct ht_getter ht_read_getter(const struct dl_phdr_info *module, const void *function);
