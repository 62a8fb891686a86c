#include "preload/shim/allocators/recognition.h"

#include <string.h>

#include "preload/shim/elf/module_file.h"

/* How each entry of mimalloc's table of options begins. */
struct mimalloc_option {
	long value;
	int state_and_number[2]; /* Newer versions have only the number. */
	const char *name;
};

static bool has_mimalloc_options(const struct ht_image *image, uintptr_t start, uintptr_t end)
{
	enum {
		WORD = sizeof(void *),
		LARGEST_ENTRY = sizeof(struct mimalloc_option) + 2 * WORD
	};
	for (uintptr_t at = (start + WORD - 1) & -WORD; at + 2 * LARGEST_ENTRY <= end; at += WORD) {
		const struct mimalloc_option *first = (const struct mimalloc_option *)at;
		if (!first || first->state_and_number[1] != 0 || !first->name)
			continue;
		for (size_t size = sizeof(*first); size <= LARGEST_ENTRY; size += WORD) {
			const struct mimalloc_option *second =
				(const struct mimalloc_option *)(at + size);
			if ((second->state_and_number[0] == 1 ||
			     second->state_and_number[1] == 1) &&
			    ht_image_has_text_at(image, first->name, "show_errors") &&
			    ht_image_has_text_at(image, second->name, "show_stats"))
				return true;
		}
	}
	return false;
}

static bool has_mimalloc(const struct ht_image *image)
{
	/* Python has carried one since 3.13, but by default leaves it idle. */
	if (!ht_image_imports(image, "madvise") || !ht_image_imports(image, "mprotect") ||
	    ht_image_export(image, "PyMem_Malloc"))
		return false;
	for (size_t i = 0; i < ht_segment_count(&image->info); i++) {
		struct ht_segment data = ht_segment_at(&image->info, i);
		if (data.type == PT_LOAD && data.flags & PF_W &&
		    has_mimalloc_options(image, data.start, data.start + data.file_size))
			return true;
	}
	/* At a fixed address, an optimizer can make constants of the table, in any shape. */
	return !image->info.dlpi_addr && ht_image_imports(image, "pthread_key_create") &&
	       ht_module_has_constant(&image->info, "mimalloc_") &&
	       ht_module_has_constant(&image->info, "show_errors");
}

static bool has_tcmalloc(const struct ht_image *image)
{
	return ht_image_export(image, "tc_malloc") ||
	       (ht_image_export(image, "malloc") && ht_image_imports(image, "madvise") &&
		ht_module_has_constant(&image->info, "tcmalloc.current_total_thread_cache_bytes"));
}

bool ht_has_allocator(const struct ht_image *image, enum ht_allocator_family family,
		      struct ht_jemalloc *jemalloc)
{
	switch (family) {
	case HT_FAMILY_JEMALLOC:
		return ht_jemalloc_find(image, jemalloc);
	case HT_FAMILY_MIMALLOC:
		return has_mimalloc(image);
	case HT_FAMILY_TCMALLOC:
		return has_tcmalloc(image);
	case HT_FAMILY_TBBMALLOC:
		return ht_image_export(image, "scalable_malloc");
	default:
		return false;
	}
}

const char *ht_allocator_family_name(enum ht_allocator_family family)
{
	static const char *const names[HT_FAMILY_COUNT] = {
		[HT_FAMILY_JEMALLOC] = "jemalloc", [HT_FAMILY_MIMALLOC] = "mimalloc",
		[HT_FAMILY_TCMALLOC] = "tcmalloc", [HT_FAMILY_TBBMALLOC] = "tbbmalloc",
		[HT_FAMILY_OTHER] = "malloc",
	};
	return names[family];
}
