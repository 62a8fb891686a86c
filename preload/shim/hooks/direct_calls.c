#include "preload/shim/hooks/direct_calls.h"

#include "preload/shim/base/real.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/patch/got.h"

static void redirect(void *c_library, struct ht_redirections table)
{
	/*
	 * With a library in between, the plugin would change allocators, or a wrapper would loop.
	 */
	for (size_t i = 0; i < table.count; i++)
		if (!table.items[i].to ||
		    table.items[i].from != dlsym(c_library, table.items[i].name))
			return;
	struct ht_image image;
	if (ht_image_at(table.items[0].from, &image))
		ht_got_redirect_definitions(&image, table);
}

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
	redirect(c_library, (struct ht_redirections){ items, HT_COUNT(items) });
	/* Python programs install seccomp filters through ctypes.CDLL("libc.so.6"). */
	const struct ht_redirection installers[] = { REDIRECTION(prctl) REDIRECTION(syscall) };
	redirect(c_library, (struct ht_redirections){ installers, HT_COUNT(installers) });
}
