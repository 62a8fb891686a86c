#include "preload/shim/allocators/muting.h"

#include "preload/shim/base/real.h"
#include "preload/shim/patch/barrier.h"
#include "preload/shim/patch/got.h"

#define FUNCTIONS_WITH_RESULT(X)                                                          \
	X(void *, malloc, (size_t size), (size))                                          \
	X(void *, calloc, (size_t count, size_t size), (count, size))                     \
	X(void *, realloc, (void *block, size_t size), (block, size))                     \
	X(int, posix_memalign, (void **block, size_t to, size_t size), (block, to, size)) \
	X(void *, aligned_alloc, (size_t to, size_t size), (to, size))                    \
	X(void *, memalign, (size_t to, size_t size), (to, size))                         \
	X(void *, valloc, (size_t size), (size))                                          \
	X(void *, pvalloc, (size_t size), (size))

_Atomic unsigned ht_muted_shim_calls;

static struct ht_real unmuted;

static bool mute(void)
{
	bool was_muted = ht_self.is_below_malloc;
	ht_self.is_below_malloc = true;
	return was_muted;
}

static void restore(const bool *was_muted)
{
	ht_self.is_below_malloc = *was_muted;
}

#define MUTE_THIS_SCOPE __attribute__((cleanup(restore), unused)) const bool was_muted = mute()

#define DEFINE(type, name, parameters, arguments) \
	static type muted_##name parameters       \
	{                                         \
		MUTE_THIS_SCOPE;                  \
		return unmuted.name arguments;    \
	}
FUNCTIONS_WITH_RESULT(DEFINE)

static void muted_free(void *block)
{
	MUTE_THIS_SCOPE;
	unmuted.free(block);
}

void ht_mute_hooks_below_malloc(void)
{
	struct ht_image image;
	if (unmuted.malloc || !ht_image_at(ht_real.malloc, &image) || ht_image_is_c_library(&image))
		return;
	unmuted = ht_real;
	ht_barrier_before_redirecting();
#define INSTALL(type, name, parameters, arguments) ht_real.name = muted_##name;
	FUNCTIONS_WITH_RESULT(INSTALL)
	ht_real.free = muted_free;
}

/* Releases need none of this: the second release of a block finds nothing. */
static struct ht_real hooks;

#define DEFINE_REENTRY(type, name, parameters, arguments)                              \
	static type reenter_##name parameters                                          \
	{                                                                              \
		return (ht_self.is_below_malloc ? unmuted.name : hooks.name)arguments; \
	}
FUNCTIONS_WITH_RESULT(DEFINE_REENTRY)

void ht_mute_reentry(const struct ht_image *library)
{
	struct ht_image shim;
	if (!ht_image_at(&hooks, &shim))
		return;
	ht_mute_hooks_below_malloc();
#define FIND_HOOK(type, name, parameters, arguments) hooks.name = ht_image_export(&shim, #name);
	FUNCTIONS_WITH_RESULT(FIND_HOOK)
	ht_barrier_before_redirecting();
#define REDIRECTION(type, name, parameters, arguments) { #name, NULL, reenter_##name },
	const struct ht_redirection items[] = { FUNCTIONS_WITH_RESULT(REDIRECTION) };
	ht_got_redirect(library, (struct ht_redirections){ items, HT_COUNT(items) });
}

const void *ht_unmuted_malloc(void)
{
	return unmuted.malloc ? unmuted.malloc : ht_real.malloc;
}
