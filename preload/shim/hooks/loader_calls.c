#include "preload/shim/hooks/loader_calls.h"

#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/mappings/notes.h"
#include "preload/shim/record/notes.h"
#include "preload/shim/unwind/modules.h"

void ht_on_loader_alloc(ht_caller caller)
{
	static atomic_bool has_warned;
	if (ht_loader_is_adding_to_other_namespace() && !atomic_exchange(&has_warned, true))
		ht_record_text(HT_NOTE_WARNING,
			       "the program loaded libraries with dlmopen; they have a C library "
			       "of their own, and what they allocate is missing");
	if (ht_loader_is_adding()) {
		ht_pages_on_load(caller);
		ht_modules_scan();
	}
}

void ht_on_loader_free(const void *block)
{
	ht_modules_drop_by_name(block);
}

void ht_on_library_start(void)
{
	if (ht_dl_find_object || ht_session.sees_loader || ht_self.in_shim)
		return;
	/* The first test keeps the shim's own start-up code from starting a session too early. */
	if (!ht_session_is_connected() || !ht_is_traced())
		return;
	struct ht_shim_scope scope = ht_enter_shim();
	ht_modules_scan();
	ht_leave_shim(scope);
}

/* Only needed if the program has a malloc of its own, which the loader then uses. */
HT_EXPORT int dlclose(void *handle)
{
	bool is_traced = ht_is_traced();
	int result = ht_real.dlclose(handle);
	if (is_traced && !ht_session.sees_loader)
		ht_modules_drop_unloaded();
	return result;
}
