#include "preload/shim/lifecycle/thread_sanitizer.h"

#include <string.h>

#include "preload/shim/base/real.h"
#include "preload/shim/elf/image.h"

void __tsan_init(void) __attribute__((weak));

static bool has_sanitizer(const struct ht_image *program)
{
	static const char name[] = "ThreadSanitizer";
	if (!ht_image_export(program, "malloc") || !ht_image_export(program, "pthread_mutex_lock"))
		return false;
	for (size_t i = 0; i < ht_segment_count(&program->info); i++) {
		struct ht_segment segment = ht_segment_at(&program->info, i);
		if (segment.type == PT_LOAD && (segment.flags & (PF_R | PF_W)) == PF_R &&
		    memmem((const void *)segment.start, segment.file_size, name, sizeof(name)))
			return true;
	}
	return false;
}

void ht_start_thread_sanitizer(void)
{
	if (__tsan_init) {
		ht_has_thread_sanitizer = true;
		__tsan_init();
		return;
	}
	/* gcc's -static-libtsan does not export __tsan_init, but puts it first in the array. */
	struct ht_image program;
	ht_initializer *first = ht_first_preinitializer(_r_debug.r_map);
	if (first && ht_image_at(first, &program) && has_sanitizer(&program)) {
		ht_has_thread_sanitizer = true;
		first(0, NULL, NULL);
	}
}
