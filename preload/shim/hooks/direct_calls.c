#include "preload/shim/hooks/direct_calls.h"

#include "preload/shim/base/real.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/patch/got.h"

void ht_catch_direct_calls(void)
{
	Dl_info self;
	void *c_library = ht_open_c_library();
	void *shim =
		dladdr(&ht_real, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	if (!c_library || !shim)
		return;

#define REDIRECTION(name) { #name, ht_real.name, dlsym(shim, #name) },
	const struct ht_redirection items[] = { HT_ALLOCATION_FUNCTIONS(REDIRECTION) };
	struct ht_redirections table = { items, HT_COUNT(items) };
	/*
	 * With a library in between, the plugin would change allocators, or a wrapper would loop.
	 */
	for (size_t i = 0; i < table.count; i++)
		if (!items[i].to || items[i].from != dlsym(c_library, items[i].name))
			return;
	struct ht_image image;
	if (ht_image_at(ht_real.malloc, &image))
		ht_got_redirect_definitions(&image, table);
}
