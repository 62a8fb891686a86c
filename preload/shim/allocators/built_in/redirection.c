/*
 * The back end for an allocator that is linked into a module. It has the finder search for the
 * entry points (protocol/entry_search.h), and redirects them to the wrappers.
 */
#include <string.h>

#include "preload/shim/allocators/backend.h"
#include "preload/shim/allocators/built_in/trials.h"
#include "preload/shim/allocators/built_in/wrappers.h"
#include "preload/shim/allocators/muting.h"
#include "preload/shim/allocators/shared_library.h"
#include "preload/shim/base/message.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/transport/channel.h"
#include "preload/shim/unwind/modules.h"

/* A cause that has no remedy of its own gets the general one. */
static const struct ht_redirection_obstacle
	too_late = { "it was in use before tracing began", "trace the program from its start" },
	forbidden = { "HEAPTRACE_PATCH=0 forbids rewriting its code", "remove that setting" },
	refused = { "the system forbids rewriting its code", NULL },
	stale = { "its code in memory differs from its file",
		  "remove any breakpoints and probes from the allocator" },
	unreadable = { "its file could not be analyzed", NULL },
	sandboxed = { "its functions could not be tried in a sandbox",
		      "trace it once with /proc mounted and outside any sandbox, since the result "
		      "is cached" },
	filtered = { "the program has installed a seccomp filter", "load the library before that" },
	unverified = { "its entry points could not be identified", NULL },
	inlined = { "the compiler has inlined it into the program",
		    "compile the allocator by itself, without link-time optimization" },
	unmovable = { "one of its entry points leaves no room for a jump", NULL };

static enum ht_search_step ask(enum ht_search_step step)
{
	struct ht_entry_search *search = &ht_control->search;
	search->step = step;
	ht_post_request(&search->request);
	ht_futex_wake(&search->request.asked);
	return ht_await_answer(&search->request) ? search->step : HT_SEARCH_FAILED;
}

/* A breakpoint would make an entry point fail, and the plan without it would be cached. */
static const struct ht_redirection_obstacle *try_candidates(const struct dl_phdr_info *module,
							    struct ht_entry_candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++)
		if (!ht_is_unchanged(module, &candidates->items[i].function))
			return &stale;
	return ht_try_candidates(module, candidates) ? NULL : &sandboxed;
}

/* This and the next two return NULL on success. The plan is then in the control block. */
static const struct ht_redirection_obstacle *
find_plan(const struct ht_allocator_candidate *candidate)
{
	struct ht_entry_search *search = &ht_control->search;
	const struct dl_phdr_info *module = &candidate->image.info;
	if (!ht_modules_describe(module, &search->module))
		return &unreadable;
	search->family = candidate->family;
	const struct ht_redirection_obstacle *obstacle = NULL;
	enum ht_search_step step = ask(HT_SEARCH_BEGIN);
	while (step == HT_SEARCH_TRY) {
		obstacle = try_candidates(module, &search->candidates);
		step = ask(obstacle ? HT_SEARCH_CANNOT_TRY : HT_SEARCH_TRIED);
	}
	switch (step) {
	case HT_SEARCH_PLANNED:
		return NULL;
	case HT_SEARCH_FOUND_NOTHING:
		return &unverified;
	case HT_SEARCH_INLINED:
		return &inlined;
	case HT_SEARCH_CANNOT_MOVE:
		return &unmovable;
	case HT_SEARCH_SANDBOXED:
		return &filtered;
	default:
		return obstacle ? obstacle : &unreadable;
	}
}

static const struct ht_redirection_obstacle *install(const struct ht_allocator_candidate *candidate)
{
	const struct dl_phdr_info *module = &candidate->image.info;
	/* A copy, since the control block is zeroed if another thread ends the session. */
	static struct ht_entry_plan copy;
	const struct ht_entry_plan *plan = memcpy(&copy, &ht_control->search.plan, sizeof(copy));
	struct ht_detour_handler handlers[HT_ENTRY_KINDS];
	ht_choose_handlers(candidate->family, plan, handlers);
	ht_wrappers_expect_own_calls(module->dlpi_addr, plan);
	switch (ht_install_detours(module, plan, handlers)) {
	case HT_DETOURS_INSTALLED:
		ht_mute_hooks_below_malloc();
		return NULL;
	case HT_DETOURS_STALE:
		return &stale;
	default:
		return &refused;
	}
}

static const struct ht_redirection_obstacle *
redirect(const struct ht_allocator_candidate *candidate)
{
	if (candidate->has_run)
		return &too_late;
	if (!ht_settings.may_patch)
		return &forbidden;
	const struct ht_redirection_obstacle *obstacle = find_plan(candidate);
	return obstacle ? obstacle : install(candidate);
}

static void start_checks(const struct ht_allocator_candidate *candidate)
{
	char *names = ht_control->redirection.allocators;
	char name[128];
	ht_join(name, sizeof(name), ht_allocator_family_name(candidate->family), " in ",
		ht_image_name(&candidate->image));
	size_t length = strlen(names);
	if (!strstr(names, name))
		ht_join(names + length, sizeof(ht_control->redirection.allocators) - length,
			length ? " or " : "", name);
}

static enum ht_allocator_verdict examine(struct ht_allocator_candidate *candidate)
{
	if (candidate->family == HT_FAMILY_NONE || ht_shared_allocator_name(&candidate->image))
		return HT_ALLOCATOR_NOT_FOUND;
	const struct ht_redirection_obstacle *obstacle = redirect(candidate);
	if (obstacle) {
		candidate->obstacle = *obstacle;
		return HT_ALLOCATOR_NOT_FOUND;
	}
	start_checks(candidate);
	return ht_name_intercepted(candidate);
}

const struct ht_allocator_backend ht_redirection_backend = { .examine = examine };
