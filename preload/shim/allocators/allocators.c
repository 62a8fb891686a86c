#include "preload/shim/allocators/allocators.h"

#include "preload/shim/allocators/backend.h"
#include "preload/shim/allocators/muting.h"
#include "preload/shim/allocators/unknown_entries.h"
#include "preload/shim/base/private_heap.h"
#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/hooks/api.h"
#include "preload/shim/hooks/loader_calls.h"
#include "preload/shim/leaks/scanning.h"
#include "preload/shim/record/findings.h"
#include "preload/shim/transport/channel.h"

/* The first that recognises a module wins, so the better methods come first. */
static const struct ht_allocator_backend *const backends[] = {
#ifdef __x86_64__
	&ht_redirection_backend,
#endif
	&ht_jemalloc_backend,
	&ht_shared_library_backend,
	&ht_untraceable_backend,
};

struct examined_module {
	struct ht_image image;
	enum ht_allocator_verdict verdict;
};

struct allocator_search {
	bool has_passed_shim;
	struct examined_module
		first;		     /* The first to define malloc, which the program thus calls. */
	struct examined_module real; /* The one whose malloc ours forwards to. */
};

/* How many modules there were at the session's start; 0 until then. */
static size_t initial_module_count;

enum ht_allocator_verdict ht_name_intercepted(const struct ht_allocator_candidate *candidate)
{
	const char *version = candidate->jemalloc.version;
	if (candidate->family != HT_FAMILY_OTHER)
		ht_scanning_add_allocator(&candidate->image);
	ht_name_allocator(ht_allocator_family_name(candidate->family), *version ? " " : "", version,
			  " in ", ht_image_name(&candidate->image));
	return HT_ALLOCATOR_INTERCEPTED;
}

static enum ht_allocator_verdict ask_backends(struct ht_allocator_candidate *candidate)
{
	candidate->obstacle.cause = "heaptrace can rewrite only x86-64 code";
	enum ht_allocator_verdict verdict = HT_ALLOCATOR_NOT_FOUND;
	for (size_t i = 0; verdict == HT_ALLOCATOR_NOT_FOUND && i < HT_COUNT(backends); i++)
		verdict = backends[i]->examine(candidate);
	return verdict;
}

static enum ht_allocator_verdict examine(const struct ht_allocator_candidate *module)
{
	const struct ht_image *image = &module->image;
	ht_api_connect(image);
	if (ht_settings.libc_only || ht_image_is_shim(image) || ht_image_is_c_library(image))
		return HT_ALLOCATOR_NOT_FOUND;
	ht_unknown_entries_check(image);
	ht_scanning_examine_module(image);
	enum ht_allocator_verdict verdict = HT_ALLOCATOR_NOT_FOUND;
	for (unsigned family = HT_FAMILY_NONE + 1; family < HT_FAMILY_OTHER; family++) {
		struct ht_allocator_candidate candidate = *module;
		candidate.family = family;
		if (ht_has_allocator(image, family, &candidate.jemalloc)) {
			enum ht_allocator_verdict found = ask_backends(&candidate);
			verdict = verdict == HT_ALLOCATOR_INTERCEPTED ? verdict : found;
		}
	}
	/* A back end may still know the module, as a sanitizer's or as TBB's proxy. */
	struct ht_allocator_candidate plain = *module;
	return verdict == HT_ALLOCATOR_NOT_FOUND ? ask_backends(&plain) : verdict;
}

static bool may_be_running(void)
{
	return ht_session.is_attached || !ht_session.began_alone;
}

static int examine_initial_module(struct dl_phdr_info *info, size_t size, void *argument)
{
	(void)size;
	struct allocator_search *search = argument;
	struct ht_image image = ht_image_of(info);
	search->has_passed_shim |= ht_image_is_shim(&image);
	struct ht_allocator_candidate candidate = { .image = image,
						    .precedes_shim = !search->has_passed_shim,
						    .has_run = may_be_running() };
	struct examined_module module = { image, examine(&candidate) };
	if (!search->first.image.symbols && ht_image_export(&image, "malloc"))
		search->first = module;
	if (ht_image_holds(&image, ht_unmuted_malloc(), 1, PF_X))
		search->real = module;
	initial_module_count++;
	return 0;
}

/* Where the program's calls to malloc end up. */
enum malloc_route {
	ROUTE_TO_SHIM,
	ROUTE_TO_INTERCEPTED,
	ROUTE_UNSEEN
};

static enum malloc_route find_route(const struct examined_module *first)
{
	const struct ht_image *image = &first->image;
	if (first->verdict == HT_ALLOCATOR_INTERCEPTED)
		return ROUTE_TO_INTERCEPTED;
	__typeof__(malloc) *allocate = ht_image_export(image, "malloc");
	__typeof__(free) *release = ht_image_export(image, "free");
	/* In a running process the calls to a library's malloc have been redirected to ours. */
	if (!allocate || ht_image_is_shim(image) || ht_image_is_c_library(image) ||
	    (ht_session.is_attached && *image->info.dlpi_name))
		return ROUTE_TO_SHIM;
	if (first->verdict == HT_ALLOCATOR_UNTRACEABLE || !release || ht_session.is_attached)
		return ROUTE_UNSEEN;

	/*
	 * An unknown malloc may be only a wrapper, so make one call and see where it arrives. That
	 * is safe this early, since the loader has already called it on our behalf.
	 */
	unsigned calls = ht_muted_shim_calls;
	void *block = allocate(1);
	enum malloc_route route =
		calls != ht_muted_shim_calls ? ROUTE_TO_INTERCEPTED : ROUTE_UNSEEN;
	if (ht_is_private(block))
		route = ROUTE_TO_SHIM;
	release(block);
	return route;
}

/*
 * An unknown malloc that passes ours by is an allocator, though its module showed no sign of one.
 */
static bool intercept_unknown_malloc(const struct examined_module *first)
{
	struct ht_allocator_candidate candidate = { .image = first->image,
						    .has_run = may_be_running(),
						    .family = HT_FAMILY_OTHER };
	return first->verdict == HT_ALLOCATOR_NOT_FOUND &&
	       ask_backends(&candidate) == HT_ALLOCATOR_INTERCEPTED;
}

/* Names the allocator behind our own malloc, unless the program's calls are seen elsewhere. */
static void describe_malloc(const struct allocator_search *search)
{
	enum malloc_route route =
		ht_settings.libc_only ? ROUTE_TO_SHIM : find_route(&search->first);
	const char *scope = ht_settings.libc_only ? " alone (HEAPTRACE_ALLOCATORS=libc)" : "";
	const struct ht_image *real = &search->real.image;
	if (route == ROUTE_TO_INTERCEPTED ||
	    (route == ROUTE_UNSEEN && intercept_unknown_malloc(&search->first)))
		return;
	if (!real->symbols || ht_image_is_c_library(real))
		ht_name_allocator("glibc malloc", scope);
	else if (search->real.verdict != HT_ALLOCATOR_INTERCEPTED)
		ht_name_allocator("malloc in ", ht_image_name(real), scope);
}

/* Only if the library's calls to malloc surely lead to our hook, and will for good. */
static bool needs_reentry_muted(const struct allocator_search *search)
{
	const struct examined_module *real = &search->real;
	return real->image.symbols && real->verdict == HT_ALLOCATOR_NOT_FOUND &&
	       !ht_image_is_c_library(&real->image) && ht_image_is_shim(&search->first.image) &&
	       !ht_session.is_attached && !ht_settings.libc_only;
}

void ht_allocators_start(void)
{
	if (ht_settings.libc_only)
		ht_control->heap_is_partial = true;
	if (initial_module_count) {
		ht_findings_repeat();
		return;
	}
	struct allocator_search search = { 0 };
	dl_iterate_phdr(examine_initial_module, &search);
	describe_malloc(&search);
	if (needs_reentry_muted(&search))
		ht_mute_reentry(&search.real.image);
}

void ht_allocators_stop(void)
{
	for (size_t i = 0; i < HT_COUNT(backends); i++)
		if (backends[i]->stop)
			backends[i]->stop();
	ht_findings_forget();
	ht_api_reset();
	initial_module_count = 0;
}

/* Only dlopen runs constructors while there are other threads, and it holds the loader's lock. */
static bool is_initial_module(const struct ht_image *image)
{
	const struct link_map *module = _r_debug.r_map;
	for (size_t i = 0; module && i < initial_module_count; i++, module = module->l_next)
		if (module->l_ld == image->dynamic)
			return true;
	return false;
}

void __gmon_start__(void);

/*
 * The start-up code that compilers put in every library calls this, if it exists, for gprof's sake.
 * That is after relocation and before any constructor, which is the moment to examine what dlopen
 * has loaded.
 */
HT_EXPORT void __gmon_start__(void)
{
	struct ht_image image;
	ht_on_library_start();
	if (!initial_module_count || ht_self.in_shim || !ht_is_traced())
		return;
	if (!ht_image_at(__builtin_return_address(0), &image) || is_initial_module(&image))
		return;
	struct ht_shim_scope scope = ht_enter_shim();
	examine(&(struct ht_allocator_candidate){ .image = image });
	ht_leave_shim(scope);
}
