/*
 * jemalloc 5.2.0 to 5.3.1 reports its calls to hooks that we install. That turns its fast path off,
 * so this back end is for a jemalloc that cannot be redirected, as in a running process.
 */
#include "preload/shim/allocators/backend.h"
#include "preload/shim/allocators/jemalloc_frames.h"
#include "preload/shim/allocators/jemalloc_kinds.h"
#include "preload/shim/allocators/muting.h"
#include "preload/shim/allocators/shared_library.h"
#include "preload/shim/allocators/sizes.h"
#include "preload/shim/base/session.h"
#include "preload/shim/record/findings.h"
#include "preload/shim/record/record.h"
#include "preload/shim/transport/channel.h"

enum {
	MAX_INSTANCES = 32
};

enum {
	RELEASE_BY_REALLOC = 3,
	RESIZE_BY_XALLOCX = 2
};

struct jemalloc_instance {
	struct ht_jemalloc jemalloc;
	void *handle;
	struct ht_inner_function inner_malloc;
	struct ht_inner_function inner_realloc;
	struct ht_jemalloc_calibration calibration;
	_Atomic bool has_unknown_kind;
};

/* Changed only under the loader's lock. */
static struct jemalloc_instance instances[MAX_INSTANCES];
static size_t instance_count;

static HT_INLINE void record(const void *block, size_t size, ht_caller caller,
			     const uintptr_t *arguments, struct ht_inner_function *inner)
{
	ht_ensure_initialized();
	enum ht_mode mode = ht_mode(&ht_process.alloc_mode);
	bool needs_stack = mode == HT_MODE_SAMPLE ? ht_self.bytes_until_sample <= (int64_t)size
						  : mode != HT_MODE_OFF;
	ht_on_alloc(block, size,
		    needs_stack ? ht_jemalloc_caller(caller, arguments, inner) : caller);
}

static HT_INLINE struct ht_inner_function *inner_realloc(struct jemalloc_instance *instance)
{
	return instance->jemalloc.has_inner_realloc ? &instance->inner_realloc : NULL;
}

static HT_COLD void warn_of_unknown_kind(struct jemalloc_instance *instance)
{
	if (ht_is_traced() && !atomic_exchange(&instance->has_unknown_kind, true))
		ht_warn_of_allocator("jemalloc reports a kind of call that heaptrace does not know",
				     HT_BLOCKS_ARE_MISSING,
				     "use a newer heaptrace, or jemalloc 5.3");
}

static HT_INLINE void allocated(struct jemalloc_instance *instance, unsigned kind, void *block,
				uintptr_t result, const uintptr_t *arguments, ht_caller caller)
{
	if (ht_unlikely(!block) || ht_is_muted())
		return;
	size_t size = arguments[0];
	struct ht_inner_function *inner = NULL;
	if (kind == HT_JEMALLOC_IN_DOUBT)
		kind = ht_jemalloc_resolve_kind(&instance->calibration, size, (uintptr_t)block);
	switch (kind) {
	case HT_JEMALLOC_MALLOC:
		inner = &instance->inner_malloc;
		break;
	case HT_JEMALLOC_POSIX_MEMALIGN:
		if (result) /* The block is whatever the program's variable held. */
			return;
		size = arguments[2];
		break;
	case HT_JEMALLOC_ALIGNED_ALLOC:
	case HT_JEMALLOC_MEMALIGN:
		size = arguments[1];
		break;
	case HT_JEMALLOC_CALLOC:
		size *= arguments[1];
		break;
	case HT_JEMALLOC_RESIZE:
	case HT_JEMALLOC_LAST_RESIZE:
		/* jemalloc reports the release afterwards, which would overstate the peak. */
		ht_on_release((const void *)arguments[0]);
		size = arguments[1];
		inner = arguments[0] ? inner_realloc(instance) : NULL;
		break;
	case HT_JEMALLOC_VALLOC:
	case HT_JEMALLOC_SIZE_FIRST:
		break;
	default:
		warn_of_unknown_kind(instance);
		return;
	}
	record(block, size, caller, arguments, inner);
}

static void on_alloc(struct jemalloc_instance *instance, unsigned kind, void *block,
		     uintptr_t result, const uintptr_t *arguments)
{
	allocated(instance, kind, block, result, arguments, HT_CALLER());
}

static void on_release(struct jemalloc_instance *instance, unsigned kind, void *block,
		       const uintptr_t *arguments)
{
	(void)instance;
	bool has_moved = kind >= RELEASE_BY_REALLOC && arguments[1];
	if (!has_moved && !ht_is_muted())
		ht_on_release(block);
}

static void on_resize_in_place(struct jemalloc_instance *instance, unsigned kind, void *block,
			       size_t old_usable, size_t usable, uintptr_t result,
			       const uintptr_t *arguments)
{
	(void)result;
	if (ht_is_muted())
		return;
	size_t size = arguments[1];
	bool is_xallocx = kind == RESIZE_BY_XALLOCX;
	if (is_xallocx && !(size = ht_xallocx_size(size, arguments[2], old_usable, usable)))
		return;
	ht_on_release(block);
	record(block, size, HT_CALLER(), arguments, is_xallocx ? NULL : inner_realloc(instance));
}

static struct jemalloc_instance *instance_for(const struct ht_jemalloc *jemalloc)
{
	/* An entry with the same address is of an unloaded module, or of an earlier session. */
	for (size_t i = 0; i < instance_count; i++)
		if (instances[i].jemalloc.install_hooks == jemalloc->install_hooks)
			return &instances[i];
	return instance_count < MAX_INSTANCES ? &instances[instance_count++] : NULL;
}

/* Returns false if jemalloc has no hooks, or refuses. */
static bool install_hooks(const struct ht_image *image, const struct ht_jemalloc *jemalloc)
{
	struct jemalloc_instance *instance =
		jemalloc->install_hooks ? instance_for(jemalloc) : NULL;
	if (!instance)
		return false;
	*instance = (struct jemalloc_instance){
		.jemalloc = *jemalloc,
		.inner_malloc = ht_inner_function_in(image, jemalloc),
		.inner_realloc = ht_inner_function_in(image, jemalloc),
		.calibration = ht_jemalloc_uncalibrated(jemalloc->has_pvalloc),
	};
	ht_mute_hooks_below_malloc();
	ht_control->scan.hints.reports_moves_early = true;

	struct {
		__typeof__(on_alloc) *alloc;
		__typeof__(on_release) *release;
		__typeof__(on_resize_in_place) *resize;
		struct jemalloc_instance *context;
	} hooks = { on_alloc, on_release, on_resize_in_place, instance };
	size_t size = sizeof(instance->handle);
	/* It takes only mutexes that are valid as zeros, so jemalloc need not be initialised. */
	return jemalloc->install_hooks(NULL, NULL, 0, (void *)&instance->handle, &size, &hooks,
				       sizeof(hooks)) == 0;
}

/* Gives jemalloc its fast path back. */
static void remove_all_hooks(void)
{
	for (struct jemalloc_instance *instance = instances; instance < instances + instance_count;
	     instance++) {
		struct ht_image image;
		struct ht_jemalloc loaded;
		ht_jemalloc_control *remove_hooks = instance->jemalloc.remove_hooks;
		if (instance->handle && ht_image_at(remove_hooks, &image) &&
		    ht_jemalloc_find(&image, &loaded) && loaded.remove_hooks == remove_hooks)
			remove_hooks(NULL, NULL, 0, NULL, NULL, (void *)&instance->handle,
				     sizeof(instance->handle));
		instance->handle = NULL;
	}
}

static enum ht_allocator_verdict examine(struct ht_allocator_candidate *candidate)
{
	/*
	 * The next back end does better with a shared library, unless pointers into it are in use.
	 */
	bool is_wanted = candidate->has_run || !ht_shared_allocator_name(&candidate->image);
	return is_wanted && install_hooks(&candidate->image, &candidate->jemalloc)
		       ? ht_name_intercepted(candidate)
		       : HT_ALLOCATOR_NOT_FOUND;
}

const struct ht_allocator_backend ht_jemalloc_backend = { .examine = examine,
							  .stop = remove_all_hooks };
