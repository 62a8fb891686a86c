#include "preload/shim/allocators/shared_library.h"

#include <string.h>

#include "preload/shim/allocators/backend.h"
#include "preload/shim/allocators/entry_points.h"
#include "preload/shim/allocators/muting.h"
#include "preload/shim/allocators/unknown_entries.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/leaks/scanning.h"
#include "preload/shim/patch/barrier.h"
#include "preload/shim/patch/got.h"
#include "preload/shim/record/findings.h"

struct redirection_plan {
	const struct ht_image *allocator;
	struct ht_redirection items[HT_MAX_ENTRY_POINTS];
	size_t count;
	bool has_run;
	bool succeeded;
	bool is_second_copy; /* Another library has the wrappers of its own functions. */
};

const char *ht_shared_allocator_name(const struct ht_image *image)
{
	static const struct {
		const char *library;
		const char *function;
	} known[] = { { "libjemalloc", "mallocx" },
		      { "libtcmalloc", "tc_malloc" },
		      { "libmimalloc", "mi_malloc" },
		      { "libtbbmalloc", "scalable_malloc" } };
	for (size_t i = 0; i < HT_COUNT(known); i++)
		if (strncmp(image->soname, known[i].library, strlen(known[i].library)) == 0 &&
		    ht_image_export(image, known[i].function))
			return known[i].library + strlen("lib");
	return NULL;
}

/* NULL too if the symbol has been pointed elsewhere already. */
static ht_entry_function *own_function(const struct ht_image *image, const char *name)
{
	void *function = ht_image_export(image, name);
	return ht_image_holds(image, function, 1, PF_X) ? function : NULL;
}

/* A wrapper serves one allocator: the first, which is also the one that the loader prefers. */
static bool is_taken(const struct ht_entry_point *entry, const struct ht_image *allocator)
{
	struct ht_image owner;
	return *entry->original && !ht_image_holds(allocator, *entry->original, 1, PF_X) &&
	       ht_image_at(*entry->original, &owner) && ht_shared_allocator_name(&owner);
}

/* Whether only one allocator defines this name, unlike malloc or operator new. */
static bool is_own_name(const char *name)
{
	static const char *const prefixes[] = { "mi_", "tc_", "scalable_", "__TBB_" };
	for (size_t i = 0; i < HT_COUNT(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return strstr(name, "allocx");
}

static void choose_entry_points(struct redirection_plan *plan, bool precedes_shim)
{
	const struct ht_image *allocator = plan->allocator;
	struct ht_image shim;
	ht_image_at(ht_entry_points, &shim);
	for (size_t i = 0; i < ht_entry_point_count; i++) {
		const struct ht_entry_point *entry = &ht_entry_points[i];
		ht_entry_function *original = own_function(allocator, entry->name);
		/* Our hooks see the names that we export. */
		if (!original || (!precedes_shim && ht_image_export(&shim, entry->name)))
			continue;
		if (is_taken(entry, allocator)) {
			plan->is_second_copy |= is_own_name(entry->name);
			continue;
		}
		*entry->original = original;
		plan->items[plan->count++] =
			(struct ht_redirection){ entry->name, original, entry->wrapper };
	}
	if (own_function(allocator, "xallocx"))
		ht_usable_size = own_function(allocator, "sallocx");
	if (own_function(allocator, "mi_heap_destroy"))
		ht_visit_heap = own_function(allocator, "mi_heap_visit_blocks");
}

/*
 * One entry point often calls another through the GOT, and the block must count only once. So the
 * allocator's own slots for its entry points are bound to the originals. Its slots for operator new
 * and free are left alone: it uses those as any library does, and they may lead elsewhere.
 */
static bool bind_to_itself(const struct redirection_plan *plan, bool precedes_shim)
{
	static struct ht_redirection items[HT_MAX_ENTRY_POINTS];
	size_t count = 0;
	for (const struct ht_redirection *item = plan->items; item < plan->items + plan->count;
	     item++)
		if (is_own_name(item->name))
			items[count++] = (struct ht_redirection){ item->name, NULL, item->from };
	/* jemalloc's operator new calls these. */
	static const char *const below_new[] = { "malloc", "aligned_alloc" };
	const struct ht_image *allocator = plan->allocator;
	bool serves_malloc =
		precedes_shim || own_function(allocator, "malloc") == ht_unmuted_malloc();
	for (size_t i = 0; i < HT_COUNT(below_new); i++) {
		const void *own = own_function(allocator, below_new[i]);
		if (own && serves_malloc && own_function(allocator, "mallocx"))
			items[count++] = (struct ht_redirection){ below_new[i], NULL, own };
	}
	return ht_got_redirect(plan->allocator, (struct ht_redirections){ items, count });
}

static int redirect_module(struct dl_phdr_info *module, size_t size, void *argument)
{
	(void)size;
	struct redirection_plan *plan = argument;
	struct ht_image image = ht_image_of(module);
	struct ht_redirections table = { plan->items, plan->count };
	size_t changed;
	plan->succeeded &= ht_got_redirect(&image, table);
	/* The loader keeps the program's malloc and free in variables of its own. */
	if (ht_module_is_loader(module))
		plan->succeeded &= ht_got_redirect_relro(&image, table, &changed);
	/* A running libtbb has already stored what dlsym gave it. */
	else if (plan->has_run)
		ht_got_redirect_data(&image, table);
	return 0;
}

/* An unknown malloc behind ours may call the wrappers, as that of TBB's proxy does. */
static void mute_unknown_malloc(void)
{
	struct ht_image owner;
	if (ht_image_at(ht_unmuted_malloc(), &owner) && !ht_shared_allocator_name(&owner))
		ht_mute_hooks_below_malloc();
}

static const struct redirection_plan *intercept(const struct ht_allocator_candidate *candidate)
{
	const struct ht_image *image = &candidate->image;
	bool precedes_shim = candidate->precedes_shim;
	/* Too large for the stack of a thread that calls dlopen. */
	static struct redirection_plan plan;
	plan.allocator = image;
	plan.count = 0;
	plan.has_run = candidate->has_run;
	plan.succeeded = true;
	plan.is_second_copy = false;
	mute_unknown_malloc();
	choose_entry_points(&plan, precedes_shim);
	ht_barrier_before_redirecting();
	dl_iterate_phdr(redirect_module, &plan);
	plan.succeeded &= bind_to_itself(&plan, precedes_shim);
	plan.succeeded &= ht_got_redirect_definitions(
		image, (struct ht_redirections){ plan.items, plan.count });
	return &plan;
}

static enum ht_allocator_verdict examine(struct ht_allocator_candidate *candidate)
{
	const struct ht_image *image = &candidate->image;
	const char *name = ht_shared_allocator_name(image), *file = ht_image_name(image);
	/* TBB's proxy only forwards to libtbbmalloc, where its calls are seen. */
	if (!name)
		return ht_image_export(image, "__TBB_malloc_proxy") &&
				       ht_image_imports(image, "scalable_malloc")
			       ? HT_ALLOCATOR_INTERCEPTED
			       : HT_ALLOCATOR_NOT_FOUND;
	const char *version = candidate->jemalloc.version;
	ht_scanning_add_allocator(&candidate->image);
	ht_name_allocator(name, *version ? " " : "", version, " in ", file);
	ht_unknown_entries_collect(image, name);
	const struct redirection_plan *plan = intercept(candidate);
	if (!plan->succeeded)
		ht_warn_of_allocator("Calls into ", file, " could not be redirected",
				     HT_BLOCKS_ARE_MISSING,
				     "let the program use mprotect, or run it without ", name);
	if (plan->is_second_copy)
		ht_warn_of_allocator(
			file, " is a second copy of ", name,
			", and only the first is traced, so blocks may be missing from ",
			"this recording; make the program load only one");
	return HT_ALLOCATOR_INTERCEPTED;
}

const struct ht_allocator_backend ht_shared_library_backend = { .examine = examine };
