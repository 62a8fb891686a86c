/* Warns of an allocator that the back ends before this one could not intercept. */
#include "preload/shim/allocators/backend.h"
#include "preload/shim/record/findings.h"

static const char *remedy_for(const struct ht_allocator_candidate *candidate)
{
	if (candidate->obstacle.remedy)
		return candidate->obstacle.remedy;
	if (candidate->family != HT_FAMILY_OTHER)
		return "link it with the shared library or the system's malloc" HT_OR_REPORT_THEM;
	if (*candidate->image.info.dlpi_name)
		return "put libheaptrace.so before it in LD_PRELOAD";
	return "build it with the system's malloc" HT_OR_REPORT_THEM;
}

static enum ht_allocator_verdict examine(struct ht_allocator_candidate *candidate)
{
	const struct ht_image *image = &candidate->image;
	const char *file = ht_image_name(image);
	const char *name = ht_allocator_family_name(candidate->family);
	if (ht_image_export(image, "__sanitizer_get_allocated_size")) {
		ht_warn_of_allocator(
			file, " has a sanitizer that serves many calls itself, so those are "
			      "missing from this recording; build the program without -fsanitize");
		return HT_ALLOCATOR_UNTRACEABLE;
	}
	if (candidate->family == HT_FAMILY_NONE)
		return HT_ALLOCATOR_NOT_FOUND;
	bool is_known = candidate->family != HT_FAMILY_OTHER;
	ht_warn_of_allocator(file, is_known ? " has a built-in " : " has a ", name,
			     is_known ? "" : " of its own", " that cannot be traced, because ",
			     candidate->obstacle.cause, HT_BLOCKS_ARE_MISSING,
			     remedy_for(candidate));
	return HT_ALLOCATOR_UNTRACEABLE;
}

const struct ht_allocator_backend ht_untraceable_backend = { .examine = examine };
