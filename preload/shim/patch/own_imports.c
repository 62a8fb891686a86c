#include "preload/shim/patch/own_imports.h"

#include "preload/shim/base/real.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/patch/got.h"

struct import_binding {
	struct ht_image shim;
	void *c_library;
};

static void bind_to_c_library(struct ht_dynamic_function function, void *argument)
{
	const struct import_binding *binding = argument;
	if (function.address)
		return;
	struct ht_redirection item = { function.name, NULL,
				       dlsym(binding->c_library, function.name) };
	if (item.to && item.to != dlsym(RTLD_DEFAULT, function.name))
		ht_got_redirect(&binding->shim, (struct ht_redirections){ &item, 1 });
}

void ht_bypass_interposers(void)
{
	struct import_binding binding = { .c_library = ht_open_c_library() };
	if (binding.c_library && ht_image_at(&ht_real, &binding.shim))
		ht_image_visit_functions(&binding.shim, bind_to_c_library, &binding);
}
