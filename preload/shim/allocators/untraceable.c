/*
 * Recognises the allocators that we cannot intercept when they are linked into a module, and warns.
 */
#include <string.h>

#include "preload/shim/allocators/backend.h"
#include "preload/shim/record/findings.h"

/* How each entry of mimalloc's table of options begins. The table is writable data. */
struct mimalloc_option {
	long value;
	int state;
	int number;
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
		if (!first || first->number != 0 || !first->name)
			continue;
		for (size_t size = sizeof(*first); size <= LARGEST_ENTRY; size += WORD) {
			const struct mimalloc_option *second =
				(const struct mimalloc_option *)(at + size);
			if (second->number == 1 &&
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
	struct ht_segment constants = ht_find_segment(&image->info, PT_GNU_RELRO);
	uintptr_t lowest = constants.start + constants.size;
	for (size_t i = 0; i < ht_segment_count(&image->info); i++) {
		struct ht_segment data = ht_segment_at(&image->info, i);
		if (data.type == PT_LOAD && data.flags & PF_W &&
		    has_mimalloc_options(image, data.start > lowest ? data.start : lowest,
					 data.start + data.file_size))
			return true;
	}
	return false;
}

static bool has_constant(const struct ht_image *image, const char *text)
{
	for (size_t i = ht_segment_count(&image->info); i--;) {
		struct ht_segment segment = ht_segment_at(&image->info, i);
		if (segment.type == PT_LOAD && (segment.flags & (PF_R | PF_W)) == PF_R &&
		    memmem((const void *)segment.start, segment.file_size, text, strlen(text)))
			return true;
	}
	return false;
}

static bool has_tcmalloc(const struct ht_image *image)
{
	return ht_image_export(image, "tc_malloc") ||
	       (ht_image_export(image, "malloc") && ht_image_imports(image, "madvise") &&
		has_constant(image, "tcmalloc.current_total_thread_cache_bytes"));
}

static enum ht_allocator_verdict examine(const struct ht_allocator_candidate *candidate)
{
	const struct ht_image *image = &candidate->image;
	const char *file = ht_image_name(image);
	if (ht_image_export(image, "__sanitizer_get_allocated_size")) {
		ht_warn_of_allocator(
			file, " has a sanitizer that serves many calls itself, so those are "
			      "missing from this recording; build the program without -fsanitize");
		return HT_ALLOCATOR_UNTRACEABLE;
	}
	const char *name = has_tcmalloc(image)			       ? "tcmalloc"
			   : ht_image_export(image, "scalable_malloc") ? "tbbmalloc"
			   : has_mimalloc(image)		       ? "mimalloc"
								       : NULL;
	if (!name)
		return HT_ALLOCATOR_NOT_FOUND;
	ht_warn_of_allocator(file, " has a built-in ", name, " that cannot be traced",
			     HT_BLOCKS_ARE_MISSING, "link it with the shared ", name,
			     " or the system's malloc", HT_OR_REPORT_THEM);
	return HT_ALLOCATOR_UNTRACEABLE;
}

const struct ht_allocator_backend ht_untraceable_backend = { .examine = examine };
