/*
 * Finds a jemalloc without any symbol. The tree of names behind its mallctl() is data, so it
 * survives stripping and prefixing, and each leaf points at the function that serves it.
 */
#pragma once

#include "preload/shim/elf/image.h"

typedef int ht_jemalloc_control(void *thread, const size_t *path, size_t path_length, void *old,
				size_t *old_size, void *new, size_t new_size);

struct ht_jemalloc {
	/* Both are NULL for a version without hooks. */
	ht_jemalloc_control *install_hooks;
	ht_jemalloc_control *remove_hooks;
	char version[16];
	bool has_pvalloc;	/* If false, it may still have one; see jemalloc_kinds.h. */
	bool has_inner_realloc; /* From 5.3.0, realloc leaves its work to another function. */
};

bool ht_jemalloc_find(const struct ht_image *image, struct ht_jemalloc *jemalloc);
