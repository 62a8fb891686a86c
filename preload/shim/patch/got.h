/*
 * Redirects the calls that a module makes through the loader, by changing the addresses in its
 * global offset table (GOT), its data and its symbols. No code is changed. To undo a redirection,
 * apply it again with `from` and `to` exchanged.
 */
#pragma once

#include "preload/shim/elf/image.h"

struct ht_redirection {
	const char *name;
	const void *from; /* NULL matches whatever a slot holds, as before lazy binding. */
	const void *to;
};

struct ht_redirections {
	const struct ht_redirection *items;
	size_t count;
};

/* These return false if some memory could not be made writable. */

/* Changes the slots, in the GOT or in data, that the loader has bound to these names. */
bool ht_got_redirect(const struct ht_image *image, struct ht_redirections table);
/* Changes the module's own symbols, and so whatever the loader binds to them from now on. */
bool ht_got_redirect_definitions(const struct ht_image *image, struct ht_redirections table);
/* Changes every word that holds a `from` in the data that became read-only after relocation. */
bool ht_got_redirect_relro(const struct ht_image *image, struct ht_redirections table,
			   size_t *changed);

/*
 * Changes every word of static data that holds a `from`. That catches the pointers that the module
 * has stored since it was loaded. A module that defines one of the functions is left alone. Needs
 * 256 KiB of stack.
 */
void ht_got_redirect_data(const struct ht_image *image, struct ht_redirections table);
