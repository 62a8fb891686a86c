#include "preload/shim/allocators/unknown_entries.h"

#include <string.h>

#include "preload/shim/allocators/entry_points.h"
#include "preload/shim/base/message.h"
#include "preload/shim/record/findings.h"

enum {
	MAX_UNKNOWN = 64
};

/* The name is a copy, since the library may be unloaded. */
struct unknown_entry {
	char name[80];
	const char *allocator;
};

static struct unknown_entry unknown[MAX_UNKNOWN];
static size_t unknown_count;

/* The words of a name are separated by underscores. `words` ends with NULL. */
static bool has_word(const char *name, const char *const *words)
{
	for (size_t length; *name; name += length + (name[length] == '_')) {
		length = strcspn(name, "_");
		for (const char *const *word = words; *word; word++)
			if (strlen(*word) == length && memcmp(name, *word, length) == 0)
				return true;
	}
	return false;
}

static bool has_prefix(const char *name, const char *const *prefixes)
{
	while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0)
		prefixes++;
	return *prefixes;
}

static bool may_allocate_or_release(const char *name)
{
	/* Not mi_heap_new or mi_heap_delete, which leave the blocks alone. */
	static const char *const operators[] = { "_Znw",      "_Zna",	   "_Zdl",
						 "_Zda",      "mi_new",	   "tc_new",
						 "tc_delete", "mi_delete", NULL };
	static const char *const queries[] = {
		"option",    "options",	  "stats",   "info",	 "print",   "usable", "good",
		"msize",     "register",  "hook",    "get",	 "set",	    "is",     "query",
		"nallocx",   "sallocx",	  "profile", "profiler", "version", "trim",   "allocation",
		"allocated", "allocator", "debug",   "conf",	 NULL
	};
	static const char *const verbs[] = {
		"alloc", "free", "memalign", "dup", "expand", "destroy"
	};
	if (has_prefix(name, operators))
		return true;
	/* The classes of C++, and their functions for C such as MallocExtension_GetStats. */
	if (strncmp(name, "_Z", 2) == 0 || (*name >= 'A' && *name <= 'Z'))
		return false;
	if (has_word(name, queries) || strstr(name, "alloc_size"))
		return false;
	for (size_t i = 0; i < HT_COUNT(verbs); i++)
		if (strstr(name, verbs[i]))
			return true;
	return false;
}

static bool is_listed(const char *name)
{
	for (size_t i = 0; i < ht_entry_point_count; i++)
		if (strcmp(ht_entry_points[i].name, name) == 0)
			return true;
	for (size_t i = 0; i < unknown_count; i++)
		if (strcmp(unknown[i].name, name) == 0)
			return true;
	return false;
}

static void consider(struct ht_dynamic_function function, void *allocator)
{
	if (!function.address || unknown_count == MAX_UNKNOWN ||
	    !may_allocate_or_release(function.name) || is_listed(function.name))
		return;
	struct unknown_entry *entry = &unknown[unknown_count++];
	ht_join(entry->name, sizeof(entry->name), function.name);
	entry->allocator = allocator;
}

static int check_loaded(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	struct ht_image module = ht_image_of(info);
	ht_unknown_entries_check(&module);
	return 0;
}

void ht_unknown_entries_collect(const struct ht_image *library, const char *allocator)
{
	ht_image_visit_functions(library, consider, (void *)allocator);
	if (unknown_count)
		dl_iterate_phdr(check_loaded, NULL);
}

void ht_unknown_entries_check(const struct ht_image *module)
{
	char names[256] = "";
	const char *allocator = NULL;
	for (const struct unknown_entry *entry = unknown; entry < unknown + unknown_count;
	     entry++) {
		size_t length = strlen(names);
		if (length + strlen(", ") + strlen(entry->name) >= sizeof(names) ||
		    !ht_image_imports(module, entry->name) || ht_image_is_shim(module))
			continue;
		ht_join(names + length, sizeof(names) - length, length ? ", " : "", entry->name);
		allocator = entry->allocator;
	}
	if (allocator)
		ht_warn_of_allocator(ht_image_name(module), " uses functions of ", allocator,
				     " that heaptrace does not know (", names,
				     "), so blocks may be missing or look leaked; ",
				     "use a newer heaptrace or an older ", allocator);
}
